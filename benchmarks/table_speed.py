"""Rows a second of `roadwatch flows` and `roadwatch score`, with start-up included, by CPU time and by the clock.

    python benchmarks/table_speed.py [ROWS]

The capture is a simulated flood in which each packet is a flow.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from roadwatch.bench import workloads


def rates(rows: int, *arguments: str | Path) -> str:
    before, start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run([sys.executable, "-m", "roadwatch", *arguments], check=True, **quiet)
    cpu, wall = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, time.perf_counter() - start
    return f"{arguments[0]} {rows / cpu:9,.0f} by CPU {rows / wall:9,.0f} by the clock"


def main(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        capture = workloads.write(Path(folder, "flood.pcap"), workloads.flood(packets=rows, per_second=1000))
        for suffix in ("csv", "csv.gz", "parquet"):
            table = Path(folder, f"flows.{suffix}")
            print(f"{suffix:8}", rates(rows, "flows", capture, "--out", table), rates(rows, "score", table), sep="   ")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 300_000)
