"""What traffic aimed at the agent itself costs, beside what flood.pcap costs softflowd.

Exits 1 if any costs too much or says too much. The captures are simulated, and are files to read: their
checksums are not even filled in.
"""

import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from benchmarks.peers.captures import FILE_HEADER, find_or_generate
from benchmarks.peers.programs import PEERS, ROADWATCH, Run, measure
from benchmarks.peers.targets import MOST_MIB
from roadwatch.base.budgets import MIB
from roadwatch.bench.workloads import EPOCH
from roadwatch.decode.packet import SECOND
from roadwatch.errors import CheckError, InputError

PACKETS, PER_SECOND = 1_000_000, 50_000  # as in flood.pcap
MOST_SHARE = 2 / 3  # of the CPU time that softflowd needs for flood.pcap
MOST_ALERTS_PER_SECOND = 50
HEADINGS = "capture", "CPU s", "softflowd", "share", "whole", "incidents", "alerts", "output MiB", "peak MiB"
ROW = "{:<22}{:>7}{:>11}{:>7}{:>7}{:>11}{:>8}{:>12}{:>10}"

Numbers = NDArray[np.int64]
Frames = NDArray[np.uint8]  # one in each row

SOURCES, TARGETS = 0x0A100000, 0x0B000000
_LINK = "ffffffffffff 020000000000"
_SYN = f"{_LINK} 0800 45000028 00000000 40060000 00000000 00000000 9c4001bb 00000000 00000000 5002faf0 00000000"
_ARP_REPLY = f"020000000001 {_LINK[13:]} 0806 00010800 06040002 020000000000 00000000 020000000001 0a000001"
_WSMP = f"{_LINK} 88dc 03 00 20 06 038003 001400"


def _frames(template: str, count: int, fields: dict[tuple[int, int], Numbers | int]) -> Frames:
    """`fields` are keyed by offset and size."""
    frames = np.tile(np.frombuffer(bytes.fromhex(template), np.uint8), (count, 1))
    for (offset, size), values in fields.items():
        frames[:, offset : offset + size] = np.full(count, values, ">u4").view("u1").reshape(-1, 4)[:, -size:]
    return frames


def _tcp(
    src: Numbers, dst: Numbers, sport: Numbers | int = 40_000, dport: Numbers | int = 443, flags: int = 2
) -> Frames:
    return _frames(_SYN, len(src), {(26, 4): src, (30, 4): dst, (34, 2): sport, (36, 2): dport, (47, 1): flags})


# From the packets' numbers. The first two would share one bucket under a hash that XORs or adds a key's parts.
SHAPES: dict[str, Callable[[Numbers], Frames]] = {
    "colliding addresses": lambda n: _tcp(n << 12, n << 12 ^ 0x80000000, 4096, 4096),
    "colliding ports": lambda n: _tcp(SOURCES + (n >> 15), TARGETS - (n >> 15), n % 32_768, 65_535 - n % 32_768),
    "a probe from each": lambda n: _tcp(SOURCES + n, TARGETS + n, flags=0x29),
    "floods at once": lambda n: _tcp(SOURCES + n, TARGETS + np.random.default_rng(1).permutation(n) % 1000),
    "floods in turn": lambda n: _tcp(SOURCES + n, TARGETS + n // 1000),
    "scans in turn": lambda n: _tcp(SOURCES + n // 100, TARGETS + n // 100, dport=1 + n % 100),
    "an ARP claim from each": lambda n: _frames(_ARP_REPLY, len(n), {(8, 4): n, (24, 4): n, (28, 4): TARGETS + n % 50}),
    "a V2X frame from each": lambda n: _frames(_WSMP, len(n), {(8, 4): n}),
}


def write(path: Path, shape: str, packets: int = PACKETS) -> Path:
    numbers = np.arange(packets)
    frames = SHAPES[shape](numbers)
    headers = np.full((packets, 4), frames.shape[1], "<u4")
    headers[:, 0], headers[:, 1] = np.divmod(EPOCH * SECOND + numbers * SECOND // PER_SECOND, SECOND)
    path.write_bytes(FILE_HEADER + np.hstack([headers.view("u1"), frames]).tobytes())
    return path


def judge(shape: str, ours: Run, softflowd: Run) -> bool:
    """Prints the shape's row, and says whether it is within bounds. softflowd's run is of the flood."""
    *alerts, last = ours.output.splitlines()
    stats = json.loads(last)["stats"]
    if stats["decoder"]["decoded"] != PACKETS:
        raise CheckError(f"{shape}: not every packet reached the meter")
    share = ours.net_seconds / softflowd.net_seconds
    costs = ours.net_seconds, softflowd.net_seconds, share, ours.cpu_seconds / softflowd.cpu_seconds
    sizes = f"{len(ours.output) / MIB:.2f}", f"{ours.peak_mib:.1f}"
    row = ROW.format(shape, *(f"{cost:.2f}" for cost in costs), stats["incidents"]["total"], len(alerts), *sizes)
    print(row, flush=True)
    is_quiet = len(alerts) <= MOST_ALERTS_PER_SECOND * PACKETS / PER_SECOND
    return 0 < share <= MOST_SHARE and is_quiet and ours.peak_mib <= MOST_MIB


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.hostile", description=__doc__)
    parser.add_argument("--folder", type=Path, required=True, help="holds flood.pcap, which is written if absent")
    parser.add_argument("--repeats", type=int, default=3, choices=range(1, 100), metavar="N", help="default: 3")
    args = parser.parse_args()
    softflowd = PEERS["softflowd"]
    if not softflowd.is_installed():
        raise InputError(f"softflowd is not installed: {softflowd.how_to_install}")
    flood = find_or_generate(args.folder)["flood"]
    print("CPU time is without each program's start-up, except in the whole share. softflowd reads flood.pcap.\n")
    print(ROW.format(*HEADINGS))
    missed = []
    with TemporaryDirectory(dir=args.folder) as folder:
        for shape in SHAPES:
            # softflowd is run beside each, since a machine's speed drifts.
            runs = measure({"ours": ROADWATCH}, write(Path(folder, "hostile.pcap"), shape), args.repeats)
            runs |= measure({"theirs": softflowd}, flood, args.repeats)
            if not judge(shape, runs["ours"], runs["theirs"]):
                missed.append(shape)
    bounds = f"{MOST_SHARE:.2f} of softflowd's CPU time, {MOST_MIB} MiB and {MOST_ALERTS_PER_SECOND} alerts a second"
    print(f"\nMISS: {', '.join(missed)}; the most allowed is {bounds}" if missed else f"\nAll are within {bounds}.")
    return 1 if missed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (CheckError, InputError) as error:
        print(f"hostile: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, CheckError) else 2)
