"""Trains on a made-up NetFlow table of 20 million rows and 45 columns, and exits 1 if that takes over 4 GiB.

    python benchmarks/large_table.py [--rows N] [--models A,B] [--parquet]

The table takes 3 GB of the temporary folder. Scores on it mean nothing.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.foreign_tables import NETFLOW_2

MAX_GIB = 4
BLOCK_ROWS = 250_000
CLASSES = {"Benign": 0.8, "DDoS": 0.15, "Scanning": 0.04999, "Worms": 0.00001}


def block(random: np.random.Generator) -> pl.DataFrame:
    kinds = random.choice(len(CLASSES), BLOCK_ROWS, p=list(CLASSES.values()))
    hosts = pl.Series([f"192.168.100.{number}" for number in range(100, 250)])
    cells = {
        name: hosts.gather(random.integers(len(hosts), size=BLOCK_ROWS))
        if name.endswith("_ADDR")
        else random.integers(100, size=BLOCK_ROWS) + 70 * (kinds == 1 + at % 3)
        for at, name in enumerate(NETFLOW_2.split(","))
    }
    return pl.DataFrame(cells | {"Label": np.minimum(kinds, 1), "Attack": pl.Series(list(CLASSES)).gather(kinds)})


def write_table(folder: Path, rows: int, *, as_parquet: bool) -> Path:
    random, table = np.random.default_rng(0), folder / "flows.csv"
    with table.open("wb") as file:
        for done in range(0, rows, BLOCK_ROWS):
            block(random).head(rows - done).write_csv(file, include_header=not done)
    if not as_parquet:
        return table
    pl.scan_csv(table).sink_parquet(table.with_suffix(".parquet"))
    return table.with_suffix(".parquet")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--models", default="xgboost")
    parser.add_argument("--parquet", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        table = write_table(Path(folder), args.rows, as_parquet=args.parquet)
        command = [sys.executable, "-m", "roadwatch", "train", table, "--out", Path(folder, "run")]
        began = time.monotonic()
        _, status, usage = os.wait4(subprocess.Popen([*command, "--models", args.models]).pid, 0)
    gib, cpu = usage.ru_maxrss / 2**20, usage.ru_utime + usage.ru_stime
    print(f"{args.rows:,} rows: {gib:.2f} GiB at the peak, {cpu:.0f} s of CPU, {time.monotonic() - began:.0f} s")
    return int(bool(status) or gib > MAX_GIB)


if __name__ == "__main__":
    sys.exit(main())
