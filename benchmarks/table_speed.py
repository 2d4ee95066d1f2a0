"""Rows a second of `roadwatch flows` and `roadwatch score`, by CPU time and with start-up included.

    python benchmarks/table_speed.py [ROWS]

The capture is a simulated flood in which each packet is a flow.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from roadwatch.bench import workloads


def cpu_seconds(*arguments: str | Path) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run([sys.executable, "-m", "roadwatch", *arguments], check=True, **quiet)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        capture = workloads.write(Path(folder, "flood.pcap"), workloads.flood(packets=rows, per_second=1000))
        for suffix in ("csv", "csv.gz", "parquet"):
            table = Path(folder, f"flows.{suffix}")
            written, scored = rows / cpu_seconds("flows", capture, "--out", table), rows / cpu_seconds("score", table)
            print(f"{suffix:8} flows {written:9,.0f} rows/s   score {scored:9,.0f} rows/s")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 300_000)
