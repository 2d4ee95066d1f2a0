"""The two simulated workloads. Both are seeded and cut at 128 bytes. They are files to read, never to send."""

import random
import struct
from collections.abc import Iterator

from roadwatch.bench.workloads import ACK, EPOCH, FIN, PSH, SNAP, SYN
from roadwatch.decode.packet import TCP, UDP

CLIENT_MAC, SERVER_MAC = bytes.fromhex("020000000001"), bytes.fromhex("020000000002")
HANDSHAKE = [(True, SYN), (False, SYN | ACK), (True, ACK)]
TEARDOWN = [(True, FIN | ACK), (False, FIN | ACK), (True, ACK)]

Endpoint = tuple[int, int]  # address, port


def checksum(data: bytes) -> int:
    total = sum(struct.unpack(f"!{len(data) // 2}H", data))
    total = (total & 0xFFFF) + (total >> 16)
    return ~((total & 0xFFFF) + (total >> 16)) & 0xFFFF


def record(
    micros: int,
    client: Endpoint,
    server: Endpoint,
    protocol: int,
    *,
    forward: bool = True,
    payload: int = 0,
    flags: int = 0,
    seq: int = 0,
    ack: int = 0,
) -> bytes:
    """One pcap record. The payload is zeros, so a checksum of the header alone is valid."""
    (src, sport), (dst, dport) = (client, server) if forward else (server, client)
    if protocol == TCP:
        l4 = struct.pack("!HHIIBBHHH", sport, dport, seq % 2**32, ack % 2**32, 0x50, flags, 64240, 0, 0)
        at = 16
    else:
        l4 = struct.pack("!HHHH", sport, dport, 8 + payload, 0)
        at = 6
    pseudo = struct.pack("!IIHH", src, dst, protocol, len(l4) + payload)
    l4 = l4[:at] + struct.pack("!H", checksum(pseudo + l4) or 0xFFFF) + l4[at + 2 :]
    length = 20 + len(l4) + payload
    ip = struct.pack("!BBHHHBBHII", 0x45, 0, length, micros & 0xFFFF, 0x4000, 64, protocol, 0, src, dst)
    ip = ip[:10] + struct.pack("!H", checksum(ip)) + ip[12:]
    macs = SERVER_MAC + CLIENT_MAC if forward else CLIENT_MAC + SERVER_MAC
    wire = 14 + length
    frame = (macs + b"\x08\x00" + ip + l4).ljust(min(wire, SNAP), b"\0")
    return struct.pack("<4I", EPOCH + micros // 10**6, micros % 10**6, len(frame), wire) + frame


def conversation(rng: random.Random, port: int, count: int) -> Iterator[tuple[int, bytes]]:
    client = (0x0A010000 + rng.randrange(1, 501), port)
    address = 0x0A020000 + rng.randrange(1, 51)
    tcp = rng.random() < 0.75
    protocol = TCP if tcp else UDP
    server = (address, rng.choice([443, 443, 80, 22, 1883, 8883] if tcp else [53, 123, 161, 1516]))
    duration = int(min(100, count * rng.uniform(0.005, 0.3)) * 1e6)
    start = rng.randrange(600 * 10**6 - duration)
    times = sorted(rng.sample(range(start, start + duration), count))
    seq = {True: rng.getrandbits(32), False: rng.getrandbits(32)}
    for i, micros in enumerate(times):
        forward = i == 0 or (i != 1 and rng.random() < 0.5)
        payload = rng.choice([0, 0, 40, 120, 500, 1460]) if tcp else rng.randrange(20, 400)
        flags = PSH | ACK if payload else ACK
        if tcp and not 3 <= i < count - 3:
            (forward, flags), payload = HANDSHAKE[i] if i < 3 else TEARDOWN[i - count], 0
        ack = seq[not forward] if i else 0
        data = record(
            micros, client, server, protocol, forward=forward, payload=payload, flags=flags, seq=seq[forward], ack=ack
        )
        yield micros, data
        seq[forward] += payload + bool(flags & (SYN | FIN))


def mixed(packets: int = 2_000_000, flows: int = 60_000) -> list[bytes]:
    """The pcap records of ordinary flows, over 600 s."""
    rng = random.Random(1)
    weights = [min(rng.paretovariate(1.3), 400) for _ in range(flows)]
    scale = (packets - 8 * flows) / sum(weights)
    counts = [8 + int(weight * scale) for weight in weights]
    for i in range(packets - sum(counts)):
        counts[i % flows] += 1
    timed = [item for i, count in enumerate(counts) for item in conversation(rng, 2000 + i, count)]
    return [data for _, data in sorted(timed, key=lambda item: item[0])]


def flood(packets: int = 1_000_000) -> Iterator[bytes]:
    """The pcap records of SYNs to one host, each from a new address, at 50,000 a second."""
    rng = random.Random(2)
    for i, source in enumerate(rng.sample(range(0x0A100000, 0x0B000000), packets)):
        client = (source, rng.randrange(1024, 65536))
        yield record(i * 20, client, (0x0A020001, 443), TCP, flags=SYN, seq=rng.getrandbits(32))
