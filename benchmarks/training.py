"""Times `roadwatch train --models tree,xgboost` on a table of ACI-IoT-2023's size, and on a tenth of it.

    python benchmarks/training.py TABLES

The rows are those of TABLES, drawn again and perturbed. They are for timing only: scores on them mean nothing.
Exits 1 if the full size misses its limits, or costs far more than ten times the tenth.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

ACI_ROWS = 1_231_411
MAX_SECONDS, MAX_GIB = 600, 6
MAX_GROWTH = 15  # for ten times the rows; sorting makes a tree a little worse than linear
BLOCK_ROWS = 100_000
NOISE = 0.05
KEPT = ("id", "Src Port", "Dst Port", "Protocol", "ICMP Code", "ICMP Type", "Attempted Category")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gib: float


def write_table(real: pl.DataFrame, rows: int, path: Path) -> None:
    random = np.random.default_rng(0)
    measured = [name for name, kind in real.schema.items() if kind.is_numeric() and name not in KEPT]
    with path.open("wb") as file:
        for done in range(0, rows, BLOCK_ROWS):
            size = min(BLOCK_ROWS, rows - done)
            block = real[random.integers(len(real), size=size)]
            noisy = {name: block[name] * random.lognormal(0, NOISE, size) for name in measured}
            block = block.with_columns(
                pl.col("Timestamp") + pl.Series(random.integers(60 * 10**6, size=size)).cast(pl.Duration("us")),
                *(
                    column.round().cast(pl.Int64) if block[name].dtype.is_integer() else column
                    for name, column in noisy.items()
                ),
            )
            block.write_csv(file, include_header=not done)


def measure(table: Path, run: Path) -> Cost:
    began = time.monotonic()
    command = [sys.executable, "-m", "roadwatch", "train", str(table), "--out", str(run), "--models", "tree,xgboost"]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit("training failed")
    return Cost(time.monotonic() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", type=Path, help="a folder of the improved CIC-IDS2017's CSV files")
    parser.add_argument("--rows", type=int, default=ACI_ROWS, help="default: %(default)s")
    args = parser.parse_args()
    files = sorted(args.tables.glob("*.csv*"))
    real = pl.concat([pl.read_csv(file, infer_schema_length=None) for file in files], how="vertical_relaxed")
    real = real.with_columns(pl.col("Timestamp").str.to_datetime("%F %T%.f", time_unit="us"))
    costs = []
    print(f"{'rows':>10} {'seconds':>8} {'CPU s':>8} {'GiB':>6}")
    for rows in (args.rows // 10, args.rows):
        with tempfile.TemporaryDirectory() as folder:
            write_table(real, rows, Path(folder, "table.csv"))
            costs.append(cost := measure(Path(folder, "table.csv"), Path(folder, "run")))
        print(f"{rows:>10,} {cost.seconds:>8.0f} {cost.cpu_seconds:>8.0f} {cost.gib:>6.2f}", flush=True)
    growth = Cost(*(whole / tenth for tenth, whole in zip(*costs, strict=True)))
    print(f"{'growth':>10} {growth.seconds:>8.1f} {growth.cpu_seconds:>8.1f} {growth.gib:>6.1f}")
    return int(costs[1].seconds > MAX_SECONDS or costs[1].gib > MAX_GIB or max(growth) > MAX_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
