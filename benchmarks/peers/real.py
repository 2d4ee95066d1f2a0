"""The real workload: ordinary captures one after another, each with its own bytes and pacing."""

import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

from roadwatch.bench.workloads import EPOCH
from roadwatch.capture.files import read_frames
from roadwatch.decode.packet import SECOND
from roadwatch.errors import InputError

RECORD_HEADER = struct.Struct("<4I")
ETHERNET = 1  # A pcap file has one link type, so frames of other types are left out.
FEWEST_PACKETS = 2_000_000  # or start-up would drown the time
PAUSE = 300 * SECOND  # between two captures, so that their hosts are not taken for each other's
LONGEST_SILENCE = 3600 * SECOND  # Some captures hold clock steps of years.


def joined(sources: Sequence[Path], fewest_packets: int = FEWEST_PACKETS) -> Iterator[bytes]:
    """pcap records. All the captures are repeated equally often, until there are enough packets."""
    now, packets = EPOCH * SECOND, 0
    while packets < fewest_packets:
        for source in sources:
            for gap, length, frame in _frames(source):
                now, packets = now + gap, packets + 1
                yield RECORD_HEADER.pack(*divmod(now, SECOND), len(frame), length) + frame
        if not packets:
            raise InputError("the ordinary captures hold no Ethernet frame")


def _frames(source: Path) -> Iterator[tuple[int, int, bytes]]:
    """Each with the time since the one before, which is never negative, and its length on the wire."""
    previous = None
    for data, records, *_ in read_frames([source]):
        for time, offset, captured, length, link in records.tolist():
            if link == ETHERNET:
                gap = PAUSE if previous is None else min(max(time - previous, 0), LONGEST_SILENCE)
                yield gap, length, bytes(data[offset : offset + captured])
                previous = time
