"""The bytes of a file or pipe, unzipped if need be, handed over as soon as they arrive."""

import contextlib
import io
import os
import select
import stat
import zlib
from collections.abc import Callable, Generator, Iterator

GZIP_MAGIC = b"\x1f\x8b"
GZIP_FRAMING = zlib.MAX_WBITS | 16
ZIPPED_CHUNK = 64 << 10
UNZIPPED_CHUNK = 256 << 10


class DamageError(Exception):
    """The input cannot be read past this point."""

    def __init__(self, message: str, lost_bytes: int = 0) -> None:
        super().__init__(message)
        self.lost_bytes = lost_bytes  # of gzip data, read but not unzipped


class Stream:
    def __init__(self, file: io.FileIO, on_read: Callable[[int], object]) -> None:
        self._file = file
        self._on_read = on_read
        self._bytes = 0  # handed over
        self._file_bytes = self._lost_bytes = 0  # read from the file; and those of them that could not be unzipped
        self._unzipped: Iterator[bytes] | None = None
        self._held = memoryview(b"")

    def unzip_if_gzip(self) -> None:
        if self.peek(len(GZIP_MAGIC)) == GZIP_MAGIC:
            self._unzipped = filter(None, _unzip(bytes(self._held), self._read_chunk))
            self._held = memoryview(b"")

    def peek(self, count: int) -> bytes:
        """The next bytes, which stay unread. Fewer than `count` only at the end."""
        while len(self._held) < count:
            chunk = next(self._unzipped, b"") if self._unzipped else self._read_chunk()
            if not chunk:
                break
            self._held = memoryview(bytes(self._held) + chunk)
        return bytes(self._held[:count])

    def readinto(self, buffer: memoryview) -> int:
        """Waits only while there is nothing at all to hand over. 0 is the end."""
        if not self._held and self._unzipped:
            try:
                self._held = memoryview(next(self._unzipped, b""))
            except DamageError as error:
                self._lost_bytes = error.lost_bytes
                raise
        if self._held or self._unzipped:
            count = min(len(buffer), len(self._held))
            buffer[:count] = self._held[:count]
            self._held = self._held[count:]
        else:
            count = self._read_file(buffer)
        self._bytes += count
        return count

    def close(self) -> None:
        """Unzipping that was left unfinished refers back to this, so its buffers would wait for the collector."""
        self._unzipped = None

    def whole_size(self) -> int:
        """The bytes that there were to hand over, once damage has stopped the reader. Of a pipe, only those so far."""
        status = os.fstat(self._file.fileno())
        if not stat.S_ISREG(status.st_mode):
            return self._bytes
        if self._unzipped:
            rest = memoryview(bytearray(UNZIPPED_CHUNK))
            with contextlib.suppress(DamageError):
                while self.readinto(rest):
                    pass
        # What follows damaged gzip data cannot be unzipped, and is taken to be packed as tightly as the rest.
        sound = self._file_bytes - self._lost_bytes
        return max(self._bytes, self._bytes * status.st_size // max(sound, 1)) if self._unzipped else status.st_size

    def _read_chunk(self) -> bytes:
        chunk = memoryview(bytearray(ZIPPED_CHUNK))
        return bytes(chunk[: self._read_file(chunk)])

    def _read_file(self, buffer: memoryview) -> int:
        try:
            # The program that started this one may have left standard input non-blocking.
            while (count := self._file.readinto(buffer)) is None:
                select.select([self._file], [], [])
        except OSError as error:
            raise DamageError(f"unreadable ({error.strerror})") from error
        self._on_read(count)
        self._file_bytes += count
        return count


# The gzip module is not used because it drops the good bytes that it decoded together with the bad ones.
def _unzip(zipped: bytes, read: Callable[[], bytes]) -> Iterator[bytes]:
    while zipped := zipped or read():
        if zipped := zipped.lstrip(b"\0"):  # members may be followed by padding
            zipped = yield from _unzip_member(zipped, read)


def _unzip_member(zipped: bytes, read: Callable[[], bytes]) -> Generator[bytes, None, bytes]:
    """Returns what was read beyond the member's end."""
    inflater = zlib.decompressobj(GZIP_FRAMING)
    while True:
        checkpoint = inflater.copy()
        try:
            chunk = inflater.decompress(zipped, UNZIPPED_CHUNK)
        except zlib.error as error:
            at = 0
            with contextlib.suppress(zlib.error):
                for at in range(len(zipped)):
                    yield checkpoint.decompress(zipped[at : at + 1])
            raise DamageError(f"damaged gzip data ({str(error).rpartition(': ')[2]})", len(zipped) - at) from error
        yield chunk
        if inflater.eof:
            return inflater.unused_data
        zipped = inflater.unconsumed_tail
        drained = not zipped and len(chunk) < UNZIPPED_CHUNK
        if drained and not (zipped := read()):
            raise DamageError("gzip data cut short")
