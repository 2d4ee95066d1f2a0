"""Writing captures and decoding packets, for tests. Give scapy explicit addresses, or it asks the network for them."""

import struct

import numpy as np

from roadwatch.capture.files import read_frames
from roadwatch.capture.frames import FRAME, Frames
from roadwatch.decode.packet import PACKET, SECOND
from roadwatch.meter.decode import Decoder

ETHERNET = 1
START = 1_700_000_000 * SECOND
PLAIN_MAGIC, NANOSECOND_MAGIC, MODIFIED_MAGIC = 0xA1B2C3D4, 0xA1B23C4D, 0xA1B2CD34


def _timed(packets, times):
    frames = [bytes(packet) for packet in packets]
    if times is None:
        times = [START + 1000 * index for index in range(len(frames))]
    return list(zip(times, frames, strict=True))


def pcap_bytes(packets, *, times=None, link=ETHERNET, snap=None, order="<", magic=PLAIN_MAGIC):
    """`packets` are scapy packets or bytes. `times` are microseconds; by default, 1 ms apart from START."""
    parts = [struct.pack(f"{order}IHHiIII", magic, 2, 4, 0, 0, snap or 262144, link)]
    for time, frame in _timed(packets, times):
        seconds, fraction = divmod(time, SECOND)
        if magic == NANOSECOND_MAGIC:
            fraction = fraction * 1000 + 999
        parts.append(struct.pack(f"{order}IIII", seconds, fraction, len(frame[:snap]), len(frame)))
        parts += [bytes(8 if magic == MODIFIED_MAGIC else 0), frame[:snap]]
    return b"".join(parts)


def write_pcap(path, packets, **options):
    path.write_bytes(pcap_bytes(packets, **options))
    return path


def frames_of(packets, *, times=None, link=ETHERNET, snap=None):
    """One batch, as a capture source would hand it over."""
    data = bytearray()
    records = []
    for time, frame in _timed(packets, times):
        records.append((time, len(data), len(frame[:snap]), len(frame), link))
        data += frame[:snap]
    return Frames(memoryview(data), np.array(records, FRAME))


def decode(packets, **options):
    """Without where the layers lie in the frame, which the tests of evidence cover."""
    records = Decoder().decode(frames_of(packets, **options))
    records["network"] = records["transport"] = 0
    return records


def decode_files(paths, **options):
    """The packets of capture files, and the decoder's counters."""
    decoder = Decoder()
    batches = [decoder.decode(frames).copy() for frames in read_frames(paths, **options)]
    return np.concatenate([np.empty(0, PACKET), *batches], dtype=PACKET), decoder.counters()


def read_records(paths, **options):
    """Every frame of capture files as (time, link type, wire length, bytes)."""
    return [
        (time, link, length, bytes(frames.data[offset : offset + captured]))
        for frames in read_frames(paths, **options)
        for time, offset, captured, length, link in frames.records.tolist()
    ]
