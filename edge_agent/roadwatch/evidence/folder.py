"""A folder of evidence, with a file for each incident. Each file is capped, and so are all together."""

import logging
import os
import re
from pathlib import Path

from roadwatch.base.atomic import make_folder, write_durably
from roadwatch.errors import InputError
from roadwatch.evidence.collector import Excerpt
from roadwatch.evidence.pcapng import packets_in, pcapng_bytes

MAX_FILE_BYTES = 256 << 10
MAX_TOTAL_BYTES = 32 << 20
MAX_FILES = 2000
FOLDER_MODE, FILE_MODE = 0o750, 0o640
NAME = re.compile(r"[0-9a-f]{16}\.pcapng")

log = logging.getLogger(__name__)


class EvidenceFolder:
    """It removes only files that it has written or adopted: those that were added to longest ago."""

    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_dir():
            raise InputError(f"{path}: is a file; name a folder for the evidence")
        make_folder(path, FOLDER_MODE)
        if not os.access(path, os.W_OK | os.X_OK):
            raise InputError(f"{path}: cannot write evidence there")
        self.path = path
        self.removed = 0
        self._sizes: dict[str, int] = {}  # in order of writing, since a unit's clock may step

    def adopt(self) -> None:
        """Count what earlier runs left toward the cap."""
        for draft in self.path.glob(".*.part"):  # left by a power cut
            draft.unlink()
        found = {path.name: path.stat() for path in self.path.iterdir() if NAME.fullmatch(path.name)}
        self._sizes = {name: found[name].st_size for name in sorted(found, key=lambda name: found[name].st_mtime)}

    def add(self, excerpt: Excerpt) -> None:
        path = self.path / f"{excerpt.incident}.pcapng"
        stored = path.read_bytes() if not excerpt.is_first and path.exists() else b""
        # What is stored comes first, so that the cap falls on the new packets.
        packets = dict.fromkeys([*packets_in(stored), *packets_in(excerpt.pcapng)])
        content = pcapng_bytes(sorted(packets_in(pcapng_bytes(packets, MAX_FILE_BYTES)), key=lambda one: one.time))
        if content != stored:
            self._sizes.pop(path.name, None)
            self._make_room(len(content))
            self._sizes[path.name] = len(content)
            make_folder(self.path, FOLDER_MODE)  # an operator may have cleared it away
            write_durably(path, content, FILE_MODE)

    def counters(self) -> dict[str, int]:
        return {"files": len(self._sizes), "stored_bytes": sum(self._sizes.values()), "removed": self.removed}

    def _make_room(self, size: int) -> None:
        while self._sizes and (len(self._sizes) >= MAX_FILES or sum(self._sizes.values()) + size > MAX_TOTAL_BYTES):
            oldest = next(iter(self._sizes))
            (self.path / oldest).unlink(missing_ok=True)
            del self._sizes[oldest]
            if not self.removed:
                log.warning("%s is full, so the oldest evidence is being removed", self.path)
            self.removed += 1
