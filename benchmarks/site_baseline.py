"""Site baselines on real, week-long captures of one device each: `python -m benchmarks.site_baseline FOLDER`.

Each device's baseline is made from its first four days, and the rest is replayed with it: once as it is, and then with
each of several simulated behaviours laid over it.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from ipaddress import ip_address
from pathlib import Path

import numpy as np

from roadwatch.decode.packet import ICMP, KIND_IP, PACKET, SECOND, TCP, UDP, Address, Packets, from_ip
from roadwatch.detector import Detector
from roadwatch.incidents.classes import ANOMALY
from roadwatch.models.bundle import DEFAULT_BUNDLE, Bundle, parse_bundle
from roadwatch_train.baseline.fitting import fit_baseline
from roadwatch_train.baseline.records import Unit, joined
from roadwatch_train.data.captures.traffic import read_packets

DAY = 86_400 * SECOND
LEARNING = 4 * DAY
SECONDS = 600
NEW_HOST = from_ip(ip_address("203.0.113.99"))
SYN, ACK, PUSH, FIN = 0x02, 0x10, 0x18, 0x11
UPLOAD = "upload 50 kB/s"


def sent(times, src: Address, dst: Address, proto: int, ports=(0, 0), **fields) -> Packets:
    packets = np.zeros(len(times), PACKET)
    header = {"src": src, "dst": dst, "kind": KIND_IP, "proto": proto, "src_port": ports[0], "dst_port": ports[1]}
    for name, value in (header | fields | {"time": np.round(np.asarray(times) * SECOND)}).items():
        packets[name] = value
    return packets


def connection(client, server, ports, times, size, *, answer=0, download=False) -> list[Packets]:
    """A message at each of `times`, acknowledged or answered, between a handshake and a close."""
    ends = (client, server, TCP, ports), (server, client, TCP, ports[::-1])
    start, end = times[0] - 0.05, times[-1] + 0.05
    script = [
        *((0, [start], SYN, 0), (1, [start + 0.02], SYN | ACK, 0), (0, [start + 0.021], ACK, 0)),
        (download, times, PUSH, size),
        (not download, times + 0.02, PUSH, answer) if answer else (not download, times[1::2] + 0.02, ACK, 0),
        *((0, [end], FIN, 0), (1, [end + 0.02], FIN, 0), (0, [end + 0.021], ACK, 0)),
    ]
    return [
        sent(when, *ends[side], tcp_flags=flags, payload=payload, window=64240, header_length=20)
        for side, when, flags, payload in script
    ]


def _transfer(rate: int, **options) -> Callable[[Address], list[Packets]]:
    return lambda device: connection(
        device, NEW_HOST, (50123, 443), np.arange(1, SECONDS, 1400 / rate), 1400, **options
    )


def _calls(device: Address, gap: int) -> list[Packets]:
    starts = range(1, SECONDS, gap)
    calls = (connection(device, NEW_HOST, (40000 + at, 443), np.array([at]), 300 + at, answer=900) for at in starts)
    return [packets for call in calls for packets in call]


def _exchange(device: Address, proto: int, gap: float, ports=(0, 0), icmp_type=0, **fields) -> list[Packets]:
    times = np.arange(1, SECONDS, gap)
    asks = sent(times, device, NEW_HOST, proto, ports, icmp_type=icmp_type, **fields)
    return [asks, sent(times + 0.02, NEW_HOST, device, proto, ports[::-1], **fields)]


# Each lasts ten minutes, between the device and a host that it has never talked to.
BEHAVIOURS: dict[str, Callable[[Address], list[Packets]]] = {
    UPLOAD: _transfer(50_000),
    "upload 5 kB/s": _transfer(5000),
    "upload 500 B/s": _transfer(500),
    "download 50 kB/s": _transfer(50_000, download=True),
    "a call every 5 s": lambda device: _calls(device, 5),
    "a call a minute": lambda device: _calls(device, 60),
    "UDP at 5 Hz": lambda device: _exchange(device, UDP, 0.2, (50123, 40404), payload=200),
    "DNS tunnel": lambda device: _exchange(device, UDP, 0.5, (50123, 53), payload=220),
    "ICMP tunnel": lambda device: _exchange(device, ICMP, 1, icmp_type=8, payload=1000),
}


def laid_over(packets: Packets, behaviour: str, device: Address, start: int) -> Packets:
    extra = np.concatenate(BEHAVIOURS[behaviour](device), dtype=PACKET)
    extra["time"] += start
    both = np.concatenate([packets, extra], dtype=PACKET)
    return both[np.argsort(both["time"], kind="stable")]


def opened(bundle: Bundle, packets: Packets) -> list[dict]:
    detector = Detector(bundle, host="")
    return [
        event for event in detector.feed_packets(packets) + detector.finish() if event["roadwatch"]["state"] == "open"
    ]


@dataclass
class Result:
    rows: int
    factor: float
    days: float  # replayed
    false_alarms: int
    found: dict[str, tuple[str, float] | None]  # by behaviour: as what, and after how many seconds


def measure(capture: Path, content: bytes, behaviours=tuple(BEHAVIOURS)) -> Result:
    packets = read_packets(capture)
    split = int(packets["time"][0]) + LEARNING
    unit = Unit(parse_bundle(content, "the bundle"), {"host": ""})
    unit.play([packets[packets["time"] < split]])
    unit.stop()
    adapted, summary = fit_baseline(content, [joined(unit.chunks)], 4)
    bundle = parse_bundle(adapted, "the baseline")

    # From the start, so that connections are as old as they would be on a unit that had kept running.
    later = [event for event in opened(bundle, packets) if stamp_of(event) >= split]
    false_alarms = sum(event["roadwatch"]["class"] == ANOMALY for event in later)
    device, start = busiest_client(packets), split + DAY
    around = packets[abs(packets["time"] - start) < DAY // 24]
    found = {}
    for name in behaviours:
        ours = [
            event
            for event in opened(bundle, laid_over(around, name, device, start))
            if event.get("dest_ip") == "203.0.113.99"
        ]
        found[name] = (ours[0]["roadwatch"]["class"], (stamp_of(ours[0]) - start) / SECOND) if ours else None
    return Result(summary.rows, summary.factor, (packets["time"][-1] - split) / DAY, false_alarms, found)


def busiest_client(packets: Packets) -> Address:
    senders, counts = np.unique(packets["src"][packets["tcp_flags"] == SYN], return_counts=True)
    return senders[counts.argmax()].tolist()


def stamp_of(event: dict) -> float:
    return datetime.fromisoformat(event["timestamp"]).timestamp() * SECOND


def _table(results: dict[str, Result]) -> Iterator[list[str]]:
    yield ["", *results]
    yield ["---", *["--:"] * len(results)]
    yield ["Rows learnt from", *(f"{one.rows:,}" for one in results.values())]
    yield ["Threshold, times the highest", *(f"{one.factor:.1f}" for one in results.values())]
    yield ["Days replayed", *(f"{one.days:.1f}" for one in results.values())]
    yield ["False Anomaly incidents", *(str(one.false_alarms) for one in results.values())]
    for name in BEHAVIOURS:
        yield [f"{name} (simulated)", *(outcome_text(one.found[name]) for one in results.values())]


def outcome_text(found: tuple[str, float] | None) -> str:
    return "missed" if found is None else f"{found[1]:.0f} s" + f" as {found[0]}" * (found[0] != ANOMALY)


def table_text(rows: Iterator[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", type=Path, default=DEFAULT_BUNDLE)
    args = parser.parse_args()
    results = {path.stem: measure(path, args.model.read_bytes()) for path in sorted(args.folder.glob("*.pcap"))}
    print(table_text(_table(results)))


if __name__ == "__main__":
    main()
