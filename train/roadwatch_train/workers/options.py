"""The options that say where a command's work runs. Nothing heavy is imported, so that threads can still be set."""

import argparse
import os
from collections.abc import Callable

MOST_JOBS = 1024
# OpenMP (XGBoost, LightGBM, scikit-learn), joblib and Polars each size their threads by one of these as they load.
THREAD_COUNTS = "OMP_NUM_THREADS", "LOKY_MAX_CPU_COUNT", "POLARS_MAX_THREADS"


def add_worker_options(parser: argparse.ArgumentParser, default_jobs: int | None = None) -> None:
    add = parser.add_argument_group("where the work runs").add_argument
    add(
        "--jobs",
        type=between(1, MOST_JOBS),
        default=default_jobs,
        metavar="N",
        help=f"cores of this machine to use; default: {default_jobs or 'all'}",
    )
    add("--cluster", metavar="ADDRESS", help="of a Dask scheduler, whose workers need no shared folder")
    add("--no-cache", action="store_true", help="neither read nor fill the cache in ~/.cache/roadwatch")


def limit_threads(jobs: int | None) -> None:
    """Call it before the numerical libraries are imported."""
    # By default idle threads spin. On a busy machine they then take the cores from the thread that they wait for.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads have no such setting, and our matrices are small
    if jobs:
        os.environ.update(dict.fromkeys(THREAD_COUNTS, str(jobs)))


def between(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"{text} is not between {least:,} and {most:,}")
        return int(text)

    return number
