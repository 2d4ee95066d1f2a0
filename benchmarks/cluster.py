"""How much faster two Dask workers meter than one. It needs a quiet machine with two cores or more.

python benchmarks/cluster.py [LABELS.csv...]

By default the captures are simulated. The time includes sending them to the workers, and the rows back.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from distributed import LocalCluster

from roadwatch_train.data.captures.examples import make_examples
from roadwatch_train.data.captures.labels import read_labels
from roadwatch_train.detector.fitting import DetectorSettings
from roadwatch_train.simulate import simulate
from roadwatch_train.workers.cluster import open_cluster

LEAST_RATIO = 1.7


def seconds_to_meter(captures, address):
    with open_cluster(address) as cluster:
        began = time.monotonic()
        make_examples(captures, DetectorSettings().rules, 0, cluster)
        return time.monotonic() - began


def on_workers(count, captures):
    with LocalCluster(n_workers=count, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as dask:
        seconds_to_meter(captures[:8], dask.scheduler_address)  # the workers import roadwatch
        seconds = seconds_to_meter(captures, dask.scheduler_address)
    print(f"{len(captures)} captures on {count} of Dask's workers: {seconds:.1f} s", flush=True)
    return seconds


def main():
    with TemporaryDirectory() as folder:
        listing = list(map(Path, sys.argv[1:])) or [simulate(Path(folder), seed=0, per_scene=2)]
        captures = [capture for path in listing for capture in read_labels(path)]
        ratio = on_workers(1, captures) / on_workers(2, captures)
    print(f"Two workers are {ratio:.2f} times as fast as one")
    return int(ratio < LEAST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
