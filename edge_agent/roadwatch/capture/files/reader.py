"""Opens each source in turn, checks that it is a capture, and reads it in batches."""

import contextlib
import io
import logging
import os
import stat
import sys
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from pathlib import Path

import numpy as np

from roadwatch.capture.files.formats import MAGIC_BYTES, parser_for, why_no_capture
from roadwatch.capture.files.parser import Parser
from roadwatch.capture.files.stream import DamageError, Stream
from roadwatch.capture.files.timestamps import TimestampRepair
from roadwatch.capture.frames import FRAME, Frames
from roadwatch.capture.links import READABLE_LINKS, describe_unreadable
from roadwatch.errors import InputError

STDIN = "-"
# Each batch has a fixed cost in the models, whose code the meter has pushed out of the cache. Larger ones gain no more.
BATCH_BYTES = 384 << 10
BATCH_FRAMES = 6144
CHECK_BYTES = 4096

log = logging.getLogger("roadwatch")


def read_frames(
    sources: Iterable[str | os.PathLike[str]],
    *,
    progress: bool = False,
    batch_bytes: int = BATCH_BYTES,
    counts: Counter[str] | None = None,
) -> Iterator[Frames]:
    """The frames of the sources, one source after another, in batches that are never empty. "-" is standard input.

    A source that cannot be used raises InputError: from this call if it is a file, and when its turn comes if it is a
    pipe. One that is cut short or damaged is read up to that point, with a warning. `counts` gathers `damaged`,
    `bytes_read` and `bytes_unread`.
    """
    if batch_bytes < 1:
        raise ValueError(f"batch_bytes must be positive, not {batch_bytes}")
    paths = [os.fspath(source) for source in sources]
    sizes = [_check(path) for path in paths]
    total = None if None in sizes else sum(filter(None, sizes))
    return _read_all(paths, total, progress, batch_bytes, Counter() if counts is None else counts)


def _read_all(
    paths: list[str], total: int | None, progress: bool, batch_bytes: int, counts: Counter[str]
) -> Iterator[Frames]:
    time = 0
    with _progress_bar(total, progress) as advance:
        for path in paths:
            repair = TimestampRepair()
            with _open(path) as file:
                capture = _Capture(path, Stream(file, advance))
                capture.parser.time = time
                yield from repair.apply(capture.batches(batch_bytes))
                counts.update(capture.counters())
            time = capture.parser.time
            if repair.replaced:
                log.warning("%s: wild time stamps, each replaced by the one before: %d", _name(path), repair.replaced)
            if capture.damage:
                log.warning("%s: %s; read the %d packets before that", _name(path), capture.damage, capture.packets)


class _Capture:
    """One open source."""

    def __init__(self, path: str, stream: Stream) -> None:
        self._path = path
        self._stream = stream
        self.parser = self._choose_parser()
        self.packets = 0
        self._position = 0  # up to which it has been parsed
        self.damage: str | None = None

    def batches(self, batch_bytes: int) -> Iterator[Frames]:
        try:
            yield from self._parse(batch_bytes)
        except DamageError as error:
            self.damage = str(error)
        self._require_readable_link()

    def counters(self) -> dict[str, int]:
        if not self.damage:
            return {"damaged": 0, "bytes_read": self._position, "bytes_unread": 0}
        read = self._position if self.packets else 0  # a file's header is of no use alone
        return {"damaged": 1, "bytes_read": read, "bytes_unread": self._stream.whole_size() - read}

    def _choose_parser(self) -> Parser:
        try:
            self._stream.unzip_if_gzip()
            if parser := parser_for(self._stream.peek(MAGIC_BYTES)):
                return parser
            start = memoryview(bytearray(CHECK_BYTES))
            raise _refusal(self._path, why_no_capture(bytes(start[: self._stream.readinto(start)])))
        except DamageError as error:
            raise _refusal(self._path, str(error)) from error

    def _parse(self, batch_bytes: int) -> Iterator[Frames]:
        buffer = memoryview(bytearray(batch_bytes))
        records = np.empty(BATCH_FRAMES, FRAME)
        held = 0
        while arrived := self._stream.readinto(buffer[held:]):
            data = buffer[: held + arrived]
            count = BATCH_FRAMES
            while count == BATCH_FRAMES:
                count, used = self.parser.parse(data, records)
                if self.parser.links_are_final:
                    self._require_readable_link()
                if count:
                    self.packets += count
                    yield Frames(data[:used], records[:count])
                data = data[used:]
                self._position += used
            if self.parser.damage and self._position == 0:
                raise _refusal(self._path, self.parser.damage)
            if self.parser.damage:
                raise DamageError(f"damaged at byte {self._position} ({self.parser.damage})")
            if self.parser.wanted > len(buffer):
                buffer = memoryview(bytearray(self.parser.wanted))
            held = len(data)
            buffer[:held] = data
        if held:
            raise DamageError(f"cut short at byte {self._position + held}")

    def _require_readable_link(self) -> None:
        links = self.parser.used_links or self.parser.declared_links
        if links and links.isdisjoint(READABLE_LINKS):
            first_few = ", ".join(describe_unreadable(link) for link in sorted(links)[:8])
            raise _refusal(self._path, f"cannot read link type {first_few}")


def _check(path: str) -> int | None:
    """Refuse a file that cannot be used, and return its size. A pipe has none, and cannot be read twice."""
    if path == STDIN:
        if sys.stdin is None or sys.stdin.isatty():
            raise _refusal(path, "nothing is piped to it")
        return None
    try:
        status = Path(path).stat()
    except OSError as error:
        raise _refusal(path, str(error.strerror)) from error
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
        return None
    with _open(path) as file, contextlib.closing(Stream(file, _ignore)) as stream:
        capture = _Capture(path, stream)
        for _ in capture.batches(CHECK_BYTES):
            if not capture.parser.used_links.isdisjoint(READABLE_LINKS):
                break
    return status.st_size


def _open(path: str) -> io.FileIO:
    try:
        return io.FileIO(sys.stdin.fileno(), closefd=False) if path == STDIN else io.FileIO(path)
    except OSError as error:
        raise _refusal(path, str(error.strerror)) from error


@contextlib.contextmanager
def _progress_bar(total: int | None, wanted: bool) -> Generator[Callable[[int], object]]:
    if not (wanted and sys.stderr and sys.stderr.isatty()):
        yield _ignore
        return
    from tqdm.contrib.logging import tqdm_logging_redirect

    with tqdm_logging_redirect(total=total, unit="B", unit_scale=True, leave=False) as bar:
        yield bar.update


def _ignore(_count: int) -> None:
    pass


def _refusal(path: str, cause: str) -> InputError:
    return InputError(f"{_name(path)}: {cause}")


def _name(path: str) -> str:
    if path == STDIN:
        return "standard input"
    return path if path and path.isprintable() else repr(path)
