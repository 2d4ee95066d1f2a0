"""Executors on this machine."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context
from typing import Any

from roadwatch.base.children import follow_parent
from roadwatch.errors import CheckError


class OnDemand(Executor):
    """Runs a task in the thread that asks for its result, where Ctrl-C can end it."""

    def submit(self, task: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return _Deferred(partial(task, *args, **kwargs))


class _Deferred(Future[Any]):
    def __init__(self, task: Callable[[], Any]) -> None:
        super().__init__()
        self._task = task

    def result(self, timeout: float | None = None) -> Any:
        return self._task()


@contextmanager
def processes(jobs: int) -> Iterator[Executor]:
    if jobs == 1:
        yield OnDemand()
        return
    pool = ProcessPoolExecutor(jobs, get_context("spawn"), follow_parent)
    try:
        yield pool
    except BrokenProcessPool as error:
        raise CheckError("a worker process was killed, perhaps for want of memory; try fewer --jobs") from error
    finally:
        pool.shutdown(cancel_futures=True)
