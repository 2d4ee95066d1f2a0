"""Runs roadwatch beside its peers, prints the ratios, and exits 1 if a target is missed or a peer is missing."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.peers import captures, targets
from benchmarks.peers.programs import PEERS, ROADWATCH, Run, measure
from benchmarks.peers.targets import LONGER, Check
from roadwatch.errors import CheckError, InputError

ROW = "{:<11}{:<11}{:>8}{:>10}{:>12}{:>10}{:>16}{:>18}"
COLUMNS = "CPU s", "start-up", "packets/s", "peak MiB", "roadwatch/this", "without start-up"


def main() -> int:
    args = _parse_arguments()
    paths = captures.find_or_generate(args.folder)
    if real := captures.find_or_join(args.folder, args.ordinary):
        paths["real"] = real
    peers = [name for name in args.peers if PEERS[name].is_installed()]
    checks = [
        Check(False, f"{name} is not installed, so nothing was compared with it: {PEERS[name].how_to_install}")
        for name in args.peers
        if name not in peers
    ]
    print(ROW.format("capture", "program", *COLUMNS))
    for name, path in paths.items():
        checks += _compare(name, path, peers, args)
    print()
    for check in checks:
        print("ok  " if check.met else "MISS", check.text)
    left_out = [name for name in PEERS if name not in args.peers] + ["the longer captures"] * args.short
    if left_out := left_out + [f"the real workload, as {args.ordinary} holds no capture"] * (not real):
        print("Left out, and so not checked:", ", ".join(left_out))
    return 0 if all(check.met for check in checks) else 1


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    parser.add_argument("--folder", type=Path, required=True, help="keeps the workloads; needs 3 GB free")
    parser.add_argument("--ordinary", type=Path, required=True, help="real ordinary captures, to make real.pcap from")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="default: all")
    parser.add_argument("--short", action="store_true", help="leave out the captures ten times as long")
    parser.add_argument("--repeats", type=int, default=5, metavar="N", help="of roadwatch and softflowd; default: 5")
    args = parser.parse_args()
    if args.repeats < 1:
        parser.error("--repeats must be at least 1")
    return args


def _compare(name: str, path: Path, peers: list[str], args: argparse.Namespace) -> Iterator[Check]:
    first_stamp, _ = captures.time_span(path)  # which also brings the file into the page cache
    # Only softflowd's run is short enough for noise and start-up to matter.
    quick = {"roadwatch": ROADWATCH} | {peer: PEERS[peer] for peer in peers if peer == "softflowd"}
    runs = measure(quick, path, args.repeats)
    if name in captures.SIMULATED:
        runs |= {peer: PEERS[peer].run(path, 1) for peer in peers if peer not in quick}
    ours = runs.pop("roadwatch")
    packets = targets.packets(ours)
    _print_row(name, "roadwatch", ours, packets)
    for peer, run in runs.items():
        _print_row(name, peer, run, packets, ours)
    if "softflowd" in runs:
        yield targets.check_share(name, ours, runs["softflowd"])
    yield targets.check_memory(name, ours)
    if name not in captures.SIMULATED:
        return  # Its networks share addresses, so its incidents say nothing of any one of them.
    yield targets.check_incidents(name, ours, first_stamp)
    yield from targets.check_leads(name, ours, runs)
    if not args.short:
        with captures.lengthened(path, LONGER) as longer:
            # Minutes of peers have passed since the first run, and a machine's speed drifts.
            short, long = (ROADWATCH.run(capture, args.repeats) for capture in (path, longer))
        _print_row(f"{name} x1", "roadwatch", short, packets)
        _print_row(f"{name} x{LONGER}", "roadwatch", long, targets.packets(long))
        yield from targets.check_growth(name, short, long)


def _print_row(capture: str, program: str, run: Run, packets: int, ours: Run | None = None) -> None:
    start_up = f"{run.start_up_seconds:.3f}" if run.start_up_seconds else ""
    figures = f"{run.cpu_seconds:.3f}", start_up, f"{packets / run.cpu_seconds:,.0f}", f"{run.peak_mib:.1f}"
    whole = f"{ours.cpu_seconds / run.cpu_seconds:.3f}" if ours else ""
    net = f"{ours.net_seconds / run.net_seconds:.3f}" if ours and start_up else ""
    print(ROW.format(capture, program, *figures, whole, net).rstrip(), flush=True)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (CheckError, InputError) as error:
        print(f"peers: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, CheckError) else 2)
