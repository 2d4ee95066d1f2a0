"""Writes the service's evidence on a thread of its own, so that a slow disk never holds up capture."""

import logging
import threading
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from roadwatch.base.atomic import make_folder
from roadwatch.errors import InputError
from roadwatch.evidence.collector import Excerpt, Sink
from roadwatch.evidence.folder import EvidenceFolder
from roadwatch.install.paths import STATE_MODE

MAX_WAITING_BYTES = 256 << 10
CLOSING_SECONDS = 3
RETRY_SECONDS = 60

log = logging.getLogger(__name__)


class EvidenceStore:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._folder: EvidenceFolder | None = None
        self._error: str | None = None
        self._unwritten: Excerpt | None = None
        self._waiting: SimpleQueue[Excerpt | None] = SimpleQueue()
        # Each count is changed by one thread alone.
        self._bytes_in = self._bytes_out = self._refused = self._failed = 0
        self._counts = {"files": 0, "stored_bytes": 0, "removed": 0}
        self._writer = threading.Thread(target=self._write_all, name="evidence", daemon=True)

    def sink(self) -> Sink:
        """Nothing runs until one is asked for."""
        if self._writer.ident is None:
            self._writer.start()
        return self._put

    def close(self) -> None:
        if self._writer.is_alive():
            self._waiting.put(None)
            self._writer.join(CLOSING_SECONDS)

    def problems(self) -> list[str]:
        return [self._error] if self._error else []

    def counters(self) -> dict[str, int]:
        return self._counts | {"excerpts_lost": self._refused + self._failed}

    def _put(self, excerpt: Excerpt) -> None:
        if self._bytes_in - self._bytes_out > MAX_WAITING_BYTES:
            self._refused += 1
        else:
            self._bytes_in += len(excerpt.pcapng)
            self._waiting.put(excerpt)

    def _write_all(self) -> None:
        with suppress(OSError, InputError):  # the first incident will show what is wrong
            if self._path.is_dir():
                self._counts = self._opened().counters()
        while excerpt := self._next():
            self._failed += not self._write(excerpt)
            self._bytes_out += len(excerpt.pcapng)

    def _next(self) -> Excerpt | None:
        """Meanwhile the last failure is tried again, or the unit would stay unhealthy until its next incident."""
        while self._unwritten:
            try:
                return self._waiting.get(timeout=RETRY_SECONDS)
            except Empty:
                self._write(self._unwritten)
        return self._waiting.get()

    def _write(self, excerpt: Excerpt) -> bool:
        try:
            folder = self._opened()
            folder.add(excerpt)
        except (OSError, InputError) as error:
            text = f"cannot keep evidence in {self._path}: {getattr(error, 'strerror', error)}"
            if text != self._error:
                log.warning("%s", text)
            self._error, self._unwritten = text, excerpt
            return False
        self._counts, self._error, self._unwritten = folder.counters(), None, None
        return True

    def _opened(self) -> EvidenceFolder:
        if self._folder is None:
            make_folder(self._path.parent, STATE_MODE)
            folder = EvidenceFolder(self._path)
            folder.adopt()
            self._folder = folder
        return self._folder
