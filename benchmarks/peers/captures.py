"""The benchmark captures, and the variants made from them."""

import os
import struct
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.peers import real, simulated
from benchmarks.peers.real import RECORD_HEADER
from roadwatch.base.atomic import replacing
from roadwatch.bench.workloads import SNAP
from roadwatch.capture.files import read_frames
from roadwatch.decode.packet import SECOND

SIMULATED: dict[str, Callable[[], Iterable[bytes]]] = {"mixed": simulated.mixed, "flood": simulated.flood}
WHOLE = 65_535  # a snap length that cuts nothing
ADDRESS_OFFSETS = (26, 30)  # in an untagged Ethernet frame
SERVER_NETWORK = 2  # the second byte of every server's address


def _file_header(snap: int) -> bytes:
    return struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, snap, real.ETHERNET)


FILE_HEADER = _file_header(WHOLE)


def find_or_generate(folder: Path) -> dict[str, Path]:
    """The simulated workloads, by name."""
    return {name: _find_or_write(folder / f"{name}.pcap", records, SNAP) for name, records in SIMULATED.items()}


def find_or_join(folder: Path, ordinary: Path) -> Path | None:
    """The real workload, unless it is absent and so are the captures that it is made from."""
    path, sources = folder / "real.pcap", sorted(ordinary.glob("**/*.pcap*"))
    return _find_or_write(path, lambda: real.joined(sources)) if sources or path.exists() else None


def _find_or_write(path: Path, records: Callable[[], Iterable[bytes]], snap: int = WHOLE) -> Path:
    if not path.exists():
        print(f"writing {path}", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        # An interrupted run must not leave a short capture for the next to measure.
        with replacing(path) as draft, draft.open("wb") as file:
            file.write(_file_header(snap))
            file.writelines(records())
    return path


@contextmanager
def emptied(capture: Path) -> Iterator[Path]:
    """With no packet, so that reading it costs a program its start-up alone."""
    with _beside(capture) as path:
        path.write_bytes(FILE_HEADER)
        yield path


def time_span(capture: Path) -> tuple[int, int]:
    """The first and last time stamp, in microseconds."""
    ends = [frames.records["time"][[0, -1]].tolist() for frames in read_frames([capture])]
    return ends[0][0], ends[-1][1]


@contextmanager
def padded(capture: Path) -> Iterator[Path]:
    """With zeros for the bytes that were cut off, since Suricata takes a cut packet for an invalid one."""
    with _beside(capture) as path:
        with path.open("wb") as file:
            file.write(FILE_HEADER)
            for data, records, *_ in read_frames([capture]):
                for time, offset, captured, length, _ in records.tolist():
                    file.write(RECORD_HEADER.pack(*divmod(time, SECOND), length, length))
                    file.write(bytes(data[offset : offset + captured]).ljust(length, b"\0"))
        yield path


@contextmanager
def lengthened(capture: Path, times: int) -> Iterator[Path]:
    """Repeated end to end. Each lap has clients of its own, so that state kept for every address would show."""
    first, last = time_span(capture)
    lap_seconds = -((first - last) // SECOND)
    with _beside(capture) as path:
        with path.open("wb") as file:
            file.write(FILE_HEADER)
            for lap in range(times):
                file.writelines(_shifted(capture, lap * lap_seconds, lap))
            os.fsync(file.fileno())  # or it would be written back during the measurement
        yield path


def _shifted(capture: Path, seconds: int, networks: int) -> Iterator[bytes]:
    for frames in read_frames([capture]):
        data, starts = np.array(frames.data), frames.records["offset"].astype(np.intp)
        headers = starts - RECORD_HEADER.size
        stamps = (frames.records["time"] // SECOND + seconds).astype("<u4")
        data[headers[:, None] + np.arange(4)] = stamps.view("u1").reshape(-1, 4)
        for offset in ADDRESS_OFFSETS:
            addresses = starts + offset
            data[addresses[data[addresses + 1] != SERVER_NETWORK]] += networks
        yield data[headers[0] :].tobytes()


@contextmanager
def _beside(capture: Path) -> Iterator[Path]:
    # Gigabytes do not belong in /tmp, which may be memory.
    with TemporaryDirectory(dir=capture.parent) as folder:
        yield Path(folder, capture.name)
