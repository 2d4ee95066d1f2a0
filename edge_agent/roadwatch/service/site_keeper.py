"""Keeps what is learnt on disk, and tells the hub of the inventory. Only its own thread waits for the disk."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from roadwatch.detector import Detector
from roadwatch.errors import CheckError, InputError
from roadwatch.events import time_text
from roadwatch.service.loop_calls import LoopCalls
from roadwatch.service.steady_clock import wall_clock
from roadwatch.site.folder import SiteFolder
from roadwatch.site.state import SiteState

LOOK_SECONDS = 600
# Looks after a start at which it is saved. A vehicle's power may be cut within the hour, every time.
EARLY_SAVES, SAVE_EVERY = (1, 3), 6
TELL_SECONDS = 86_400  # if nothing has changed
TOLD_DEVICES, TOLD_CONNECTIONS = 64, 96
CLOSING_SECONDS = 3

log = logging.getLogger(__name__)


def is_saved_at(look: int) -> bool:
    return look in EARLY_SAVES or look % SAVE_EVERY == 0


class SiteKeeper:
    def __init__(
        self, folder: Path | None, detector: Detector, calls: LoopCalls, send: Callable[[Any], object]
    ) -> None:
        """With no folder, what is learnt lasts as long as the process. `send` is called on the capturing thread."""
        self.notes: list[str] = []
        self.problems: list[str] = []
        self._folder = folder and SiteFolder(folder)
        self._detector, self._site, self._calls, self._send = detector, detector.site, calls, send
        self._writing = threading.Lock()  # from taking a state until it is on disk, so that none overtakes another
        self._may_write = True
        self._told: object = None
        self._told_at = 0.0

    def begin(self, is_enabled: bool) -> None:
        """On the capturing thread, before its loop."""
        if is_enabled:
            self._load(self._site.start)
        threading.Thread(target=self._keep, name="site", daemon=True).start()

    def close(self) -> None:
        """On the capturing thread, after its loop."""
        if self._writing.acquire(timeout=CLOSING_SECONDS):  # for good
            self._write(self._site.saved())

    def configure(self, is_enabled: bool) -> None:
        with self._writing:
            if is_enabled and not self._site.learners:
                self._load(lambda state: self._calls.ask(lambda: self._site.start(state)))
                self._calls.ask(self.tell_hub)
            elif self._site.learners and not is_enabled:
                self._write(self._calls.ask(self._site.saved))
                self._calls.ask(self._site.stop)
                self.notes, self.problems = [], []

    def listing(self) -> dict[str, Any]:
        if not (listing := self._calls.ask(self._site.listing)):
            raise InputError("this unit does not learn its site: `enabled` is false under [site]")
        return listing

    def forget(self) -> None:
        with self._writing:
            if self._folder:
                self._folder.forget()
            if self._site.learners:
                self._calls.ask(lambda: self._site.start({}))
                self._calls.ask(self.tell_hub)
            self._may_write, self.notes, self.problems = True, [], []
        log.info("what was learnt of the site is forgotten")

    def tell_hub(self) -> None:
        """On the capturing thread."""
        listing = self._site.listing(TOLD_DEVICES, TOLD_CONNECTIONS)
        listing.pop("ranges", None)
        gist = {name: value for name, value in listing.items() if not name.endswith("_seconds")}
        if listing and (gist != self._told or time.monotonic() - self._told_at >= TELL_SECONDS):
            self._told, self._told_at = gist, time.monotonic()
            event = {"timestamp": time_text(wall_clock()), "event_type": "inventory", "host": self._detector.host}
            self._send(event | {"inventory": listing})

    def _keep(self) -> None:
        looks = 0
        while True:
            with suppress(CheckError):  # the capturing thread is busy, or has ended
                self._calls.ask(self.tell_hub)
            time.sleep(LOOK_SECONDS)
            looks += 1
            if is_saved_at(looks):
                with self._writing, suppress(CheckError):
                    self._write(self._calls.ask(self._site.saved))

    def _load(self, start: Callable[[SiteState], list[str]]) -> None:
        try:
            note = self._folder.load(start) if self._folder else "; ".join(start({}))
            self._may_write, self.notes = True, [note] if note else []
        except OSError as error:  # what is there may be sound, so it must not be written over
            start({})
            self._may_write = False
            self._complain("read", error, "; this run learns afresh and saves nothing")

    def _write(self, state: SiteState) -> None:
        if self._folder and state and self._may_write:
            try:
                self._folder.save(state)
                self.problems = []
            except (OSError, InputError) as error:
                self._complain("write", error)

    def _complain(self, verb: str, error: Exception, outcome: str = "") -> None:
        where = self._folder and self._folder.file
        self.problems = [f"cannot {verb} the site's state in {where}: {getattr(error, 'strerror', error)}{outcome}"]
        log.warning("%s", self.problems[0])
