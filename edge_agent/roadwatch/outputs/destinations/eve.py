"""The EVE file, rotated so that it and its predecessors never outgrow a cap. It holds whole lines only."""

import os
from collections.abc import Sequence
from contextlib import suppress
from io import FileIO
from pathlib import Path

from roadwatch.base.atomic import make_folder
from roadwatch.base.budgets import MIB
from roadwatch.config.settings import MAX_EVE_FILES, Eve
from roadwatch.outputs.delivery import Destination, OutputContext

LONGEST_LINE = 64 * 1024


def create(settings: Eve, context: OutputContext) -> Destination:
    return EveFile(settings, context.logs)


class EveFile(Destination):
    """The file is opened for each line, so it may be moved or deleted at any time."""

    is_on_disk = True

    def __init__(self, settings: Eve, default_folder: Path) -> None:
        self._settings = settings
        self._path = settings.path or default_folder / "eve.json"

    def check(self) -> None:
        self._opened().close()

    def open(self) -> None:
        with self._opened() as file:
            _cut_torn_line(file)

    def deliver(self, lines: Sequence[str]) -> None:
        data = f"{lines[0]}\n".encode()
        with suppress(FileNotFoundError):
            if self._path.stat().st_size + len(data) > self._settings.file_mib * MIB:
                self._rotate()
        with self._opened() as file:
            try:
                while data:
                    data = data[file.write(data) :]
            except OSError:
                _cut_torn_line(file)
                raise

    def _opened(self) -> FileIO:
        make_folder(self._path.parent, 0o750)
        file = FileIO(self._path, "a+", opener=lambda name, flags: os.open(name, flags, 0o640))
        if not self._path.is_file():
            file.close()
            raise OSError(f"{self._path}: not a regular file, so it cannot be rotated")
        return file

    def _rotate(self) -> None:
        names = [self._path, *(self._path.with_name(f"{self._path.name}.{age}") for age in range(1, MAX_EVE_FILES))]
        for name in names[self._settings.files - 1 :]:
            name.unlink(missing_ok=True)
        for age in reversed(range(self._settings.files - 1)):
            with suppress(FileNotFoundError):
                names[age].replace(names[age + 1])


def _cut_torn_line(file: FileIO) -> None:
    """What a full disk or a power cut left of an event would spoil the next one too."""
    start = file.seek(max(0, file.seek(0, os.SEEK_END) - LONGEST_LINE))
    whole, newline, torn = file.readall().rpartition(b"\n")
    if not torn:
        return
    if torn.startswith((b"{", b"\0")):
        file.truncate(start + len(whole + newline))
    else:
        file.write(b"\n")  # not ours to cut
