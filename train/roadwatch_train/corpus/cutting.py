"""Copies a run of a capture's packets without their payloads, and hashes it whatever its container."""

import gzip
import hashlib
import struct
from collections.abc import Iterator, Sequence
from itertools import dropwhile, islice
from pathlib import Path
from typing import NamedTuple

from roadwatch.capture.files import read_frames
from roadwatch.decode.packet import SECOND
from roadwatch.errors import InputError
from roadwatch_train.corpus.headers import header_length

HASHED_BYTES = 14  # of each packet. The corpus was not all cut by one rule, but each rule kept so many.
PCAP_START = struct.pack("<IHHiII", 0xA1B2C3D4, 2, 4, 0, 0, 262_144)


class Packet(NamedTuple):
    time: int  # microseconds
    length: int  # on the wire
    link: int
    headers: bytes


def cut_packets(capture: Path) -> Iterator[Packet]:
    for frames in read_frames([capture]):
        for time, offset, captured, length, link in frames.records.tolist():
            frame = bytes(frames.data[offset : offset + captured])
            yield Packet(time, length, link, frame[: header_length(link, frame)])


def excerpt(capture: Path, first_time: int, count: int) -> list[Packet]:
    return list(islice(dropwhile(lambda packet: packet.time != first_time, cut_packets(capture)), count))


def hash_of(packets: Sequence[Packet]) -> str:
    digest = hashlib.sha256()
    for packet in packets:
        start = packet.headers[:HASHED_BYTES]
        digest.update(struct.pack("<qIB", packet.time, packet.length, len(start)) + start)
    return digest.hexdigest()


def as_pcap(packets: Sequence[Packet], *, gzipped: bool) -> bytes:
    if len({packet.link for packet in packets}) > 1:
        raise InputError("it mixes link types")
    records = (
        struct.pack("<IIII", *divmod(one.time, SECOND), len(one.headers), one.length) + one.headers for one in packets
    )
    content = b"".join([PCAP_START, struct.pack("<I", packets[0].link), *records])
    return gzip.compress(content, mtime=0) if gzipped else content
