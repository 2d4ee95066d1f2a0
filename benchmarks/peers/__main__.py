"""Runs roadwatch beside its peers, prints the ratios, and exits 1 if a target is missed or a peer is missing."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.peers import captures, targets
from benchmarks.peers.programs import PEERS, ROADWATCH, Run
from benchmarks.peers.targets import LONGER, Check
from roadwatch.errors import CheckError, InputError

ROW = "{:<11}{:<11}{:>8}{:>12}{:>10}{:>22}"


def main() -> int:
    args = _parse_arguments()
    paths = captures.find_or_generate(args.folder, args.generator)
    peers = [name for name in args.peers if PEERS[name].is_installed()]
    checks = [
        Check(False, f"{name} is not installed, so nothing was compared with it: {PEERS[name].how_to_install}")
        for name in args.peers
        if name not in peers
    ]
    print(ROW.format("capture", "program", "CPU s", "packets/s", "peak MiB", "roadwatch/this, CPU"))
    for name, path in paths.items():
        checks += _compare(name, path, peers, args)
    print()
    for check in checks:
        print("ok  " if check.met else "MISS", check.text)
    if left_out := [name for name in PEERS if name not in args.peers] + ["the longer captures"] * args.short:
        print("Left out, and so not checked:", ", ".join(left_out))
    return 0 if all(check.met for check in checks) else 1


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    parser.add_argument("--folder", type=Path, required=True, help="holds mixed.pcap and flood.pcap; needs 3 GB free")
    parser.add_argument("--generator", type=Path, required=True, help="the script that writes them where absent")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="default: all")
    parser.add_argument("--short", action="store_true", help="leave out the captures ten times as long")
    parser.add_argument("--repeats", type=int, default=3, metavar="N", help="of roadwatch and softflowd; default: 3")
    args = parser.parse_args()
    if args.repeats < 1:
        parser.error("--repeats must be at least 1")
    return args


def _compare(name: str, path: Path, peers: list[str], args: argparse.Namespace) -> Iterator[Check]:
    first_stamp, _ = captures.time_span(path)  # which also brings the file into the page cache
    ours = ROADWATCH.run(path, args.repeats)
    packets = targets.packets(ours)
    _print_row(name, "roadwatch", ours, packets)
    theirs = {}
    for peer in peers:
        # Only softflowd's run is short enough for noise to matter.
        theirs[peer] = PEERS[peer].run(path, args.repeats if peer == "softflowd" else 1)
        _print_row(name, peer, theirs[peer], packets, f"{ours.cpu_seconds / theirs[peer].cpu_seconds:.3f}")
    yield targets.check_incidents(name, ours, first_stamp)
    yield targets.check_memory(name, ours)
    yield from targets.check_leads(name, ours, theirs)
    if not args.short:
        with captures.lengthened(path, LONGER) as longer:
            # Minutes of peers have passed since the first run, and a machine's speed drifts.
            short, long = (ROADWATCH.run(capture, args.repeats) for capture in (path, longer))
        _print_row(f"{name} x1", "roadwatch", short, packets)
        _print_row(f"{name} x{LONGER}", "roadwatch", long, targets.packets(long))
        yield from targets.check_growth(name, short, long)


def _print_row(capture: str, program: str, run: Run, packets: int, ratio: str = "") -> None:
    figures = f"{run.cpu_seconds:.2f}", f"{packets / run.cpu_seconds:,.0f}", f"{run.peak_mib:.1f}"
    print(ROW.format(capture, program, *figures, ratio).rstrip(), flush=True)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (CheckError, InputError) as error:
        print(f"peers: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, CheckError) else 2)
