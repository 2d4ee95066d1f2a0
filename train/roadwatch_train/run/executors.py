"""Where each stage's tasks run. Tasks and results can be pickled and share no state, so any executor will do."""

import argparse
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import partial
from typing import NamedTuple

from joblib import cpu_count

from roadwatch.errors import InputError
from roadwatch_train.workers.cache import Cache, default_folder
from roadwatch_train.workers.local import OnDemand, processes

__all__ = ["LOCAL", "Executors", "OnDemand", "executors_for"]

MOST_FITS_AT_ONCE = 3  # each holds a copy of the rows


class Executors(NamedTuple):
    """Each is opened for its stage alone, so that its workers' memory is free for the next."""

    metering: Callable[[], AbstractContextManager[Executor]]
    detector: Callable[[], AbstractContextManager[Executor]]
    study: Callable[[], AbstractContextManager[Executor]]
    cache: Cache = Cache()


def executors_for(args: argparse.Namespace) -> Executors:
    """As the options of `add_worker_options` ask."""
    cache = Cache(None if args.no_cache else default_folder())
    if args.cluster is None:
        return _on_cores(args.jobs or cpu_count())._replace(cache=cache)
    if not args.cluster.strip():
        raise InputError("--cluster needs the scheduler's address, such as tcp://192.0.2.10:8786")
    try:
        from roadwatch_train.workers.cluster import open_cluster
    except ModuleNotFoundError as error:
        raise InputError("--cluster needs Dask: run `pip install '.[cluster]'` in the roadwatch checkout") from error
    cluster = partial(open_cluster, args.cluster)
    return Executors(cluster, cluster, cluster, cache)


def _on_cores(jobs: int) -> Executors:
    return Executors(
        metering=partial(processes, jobs),
        detector=partial(ThreadPoolExecutor, min(MOST_FITS_AT_ONCE, jobs)),  # threads share the examples
        study=OnDemand,  # most of its fits already take every core that they may
    )


LOCAL = _on_cores(cpu_count())
