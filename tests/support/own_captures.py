"""Made-up captures of a user's network, for `train --from`."""

import struct

import numpy as np

from support.captures import START, write_pcap

SECOND = 10**6
TCP, UDP = 6, 17


def frame(source, target, protocol, body):
    """Between two hosts of 10.7.0.0/24, by their last numbers."""
    link = bytes([2, 0, 0, 0, 0, target, 2, 0, 0, 0, 0, source, 8, 0])
    addresses = bytes([10, 7, 0, source, 10, 7, 0, target])
    return link + struct.pack(">BBHHHBBH", 0x45, 0, 20 + len(body), 0, 0, 64, protocol, 0) + addresses + body


def tcp(source, target, ports, flags):
    return frame(source, target, TCP, struct.pack(">HHIIBBHHH", *ports, 1, 1, 0x50, flags, 29200, 0, 0))


def write(path, timed):
    times, frames = zip(*sorted(timed), strict=True)
    return write_pcap(path, frames, times=[START + int(time * SECOND) for time in times])


def camera_check(path, seed):
    """A recorder tries the ports of 24 channels every half minute, and most are not in use. It looks like a scan."""
    random, timed = np.random.default_rng(seed), []
    for round_ in range(6):
        for channel in range(24):
            time, ports = (
                30 * round_ + 0.4 * channel + random.random() / 10,
                (int(random.integers(32768, 60000)), 8000 + channel),
            )
            timed.append((time, tcp(5, 9, ports, 0x02)))
            timed.append((time + 0.001, tcp(9, 5, ports[::-1], 0x14)))
    return write(path, timed)


def door_knock(path, seed):
    """An attack of no known class: one host sends another large, unanswered datagrams, two or three a second."""
    random = np.random.default_rng(seed)
    port, size, gap = int(random.integers(20000, 30000)), int(random.integers(900, 1000)), random.uniform(0.3, 0.5)
    timed = [
        (gap * number, frame(66, 9, UDP, struct.pack(">HHHH", 40000 + number // 5, port, 8 + size, 0) + bytes(size)))
        for number in range(200)
    ]
    return write(path, timed)
