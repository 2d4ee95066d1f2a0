"""Rows a CPU second of `roadwatch flows` and `roadwatch score`, with start-up. Exits 1 if either is too slow on CSV.

The first capture is a simulated flood, in which each packet is a flow and each row an attack.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.peers.programs import Run, run_once
from roadwatch.bench import workloads

FLOOD_ROWS, FEWEST_ROWS_PER_SECOND = 1_000_000, 200_000
ROW = "{:<12}{:<9}{:>11}{:>10}{:>10}{:>10}{:>10}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.table_speed", description=__doc__)
    parser.add_argument("captures", nargs="*", type=Path, metavar="CAPTURE", help="more, such as real.pcap")
    parser.add_argument("--forms", nargs="+", choices=["csv.gz", "parquet"], default=[], help="to time beside CSV")
    parser.add_argument("--repeats", type=int, default=3, choices=range(1, 100), metavar="N", help="the least counts")
    args = parser.parse_args()
    print(ROW.format("capture", "form", "rows", "flows", "peak MiB", "score", "peak MiB"))
    is_met = True
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        flood = workloads.write(folder / "flood.pcap", workloads.flood(FLOOD_ROWS, per_second=1000))
        for capture in flood, *args.captures:
            for form in "csv", *args.forms:
                table = folder / f"flows.{form}"
                flows = _least(["flows", str(capture), "--out", str(table)], folder, args.repeats)
                score = _least(["score", str(table)], folder, args.repeats)
                rows = score.output.count("\n") - 1
                figures = (f"{one:,.0f}" for run in (flows, score) for one in (rows / run.cpu_seconds, run.peak_mib))
                print(ROW.format(capture.name, form, f"{rows:,}", *figures), flush=True)
                is_met &= form != "csv" or rows / max(flows.cpu_seconds, score.cpu_seconds) >= FEWEST_ROWS_PER_SECOND
    print(f"\n{'ok' if is_met else 'MISS'}: at least {FEWEST_ROWS_PER_SECOND:,} rows of CSV a second")
    return 0 if is_met else 1


def _least(arguments: list[str], folder: Path, repeats: int) -> Run:
    runs = (run_once([sys.executable, "-m", "roadwatch", *arguments], folder) for _ in range(repeats))
    return min(runs, key=lambda run: run.cpu_seconds)


if __name__ == "__main__":
    sys.exit(main())
