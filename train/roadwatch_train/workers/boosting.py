"""Fits boosted trees in this process, or by XGBoost's distributed training where the rows outgrow one worker."""

import logging
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Protocol

import xgboost
from numpy.typing import NDArray
from xgboost.collective import CommunicatorContext
from xgboost.tracker import RabitTracker

from roadwatch.errors import CheckError

ATTEMPTS = 3
PATIENCE = 300  # seconds that a worker waits for the others

log = logging.getLogger("roadwatch")


class Workers(Protocol):
    client: Any

    def workers(self) -> list[str]: ...
    def wait_for_a_worker(self) -> None: ...
    def submit_to(self, worker: str, task: Callable[..., Any], *args: Any) -> Any: ...


_CLUSTER: ContextVar[Workers | None] = ContextVar("cluster", default=None)


def boost(
    parameters: dict[str, Any], rounds: int, values: NDArray[Any], labels: NDArray[Any], weights: NDArray[Any] | None
) -> xgboost.Booster:
    if cluster := _CLUSTER.get():
        return _boost_together(cluster, parameters, rounds, (values, labels, weights))
    binning = {name: parameters[name] for name in ("max_bin", "nthread") if name in parameters}
    rows = xgboost.QuantileDMatrix(values, labels, weight=weights, **binning)
    return xgboost.train(parameters, rows, rounds).copy()  # the copy leaves the training buffers behind


def spread_over(cluster: Workers, task: Callable[[], Any]) -> Any:
    """Runs the task here. Each `boost` in it deals its rows out to the cluster's workers."""
    token = _CLUSTER.set(cluster)
    try:
        return task()
    finally:
        _CLUSTER.reset(token)


def _boost_together(cluster: Workers, parameters: dict[str, Any], rounds: int, rows: Any) -> xgboost.Booster:
    """XGBoost cannot go on without one of its workers, so it starts again with those that there are."""
    for _ in range(ATTEMPTS):
        cluster.wait_for_a_worker()
        workers = cluster.workers()[: len(rows[0])]
        log.info("XGBoost is spreading %s rows over %d workers", f"{len(rows[0]):,}", len(workers))
        fits: list[Any] = []
        try:
            tracker = cluster.client.run(_start_tracker, len(workers), workers=workers[:1])[workers[0]]
            for rank, worker in enumerate(workers):
                share = [None if column is None else column[rank :: len(workers)].copy() for column in rows]
                meeting = tracker | {"dmlc_task_id": f"{rank:06}", "dmlc_timeout": PATIENCE}
                fits.append(cluster.submit_to(worker, _boost_share, meeting, parameters, rounds, share))
            while not all(fit.done() for fit in fits):
                if not set(workers) <= set(cluster.workers()):
                    raise ConnectionError("a worker was lost")
                time.sleep(0.05)
            return xgboost.Booster(model_file=fits[0].result())
        except (OSError, xgboost.core.XGBoostError) as error:
            why = str(error).partition("\n")[0]
            log.warning("the distributed fit failed (%s)", why)
        finally:
            cluster.client.cancel(fits)
    raise CheckError(f"XGBoost's distributed training failed {ATTEMPTS} times: {why}")


def _start_tracker(workers: int, dask_worker: Any) -> dict[str, Any]:
    """On a worker, since workers can reach each other and need not be able to reach the client."""
    tracker = RabitTracker(workers, dask_worker.ip, sortby="task")
    tracker.start()
    threading.Thread(target=tracker.wait_for, daemon=True).start()
    return dict(tracker.worker_args())


def _boost_share(meeting: dict[str, Any], parameters: dict[str, Any], rounds: int, share: Any) -> bytearray:
    with CommunicatorContext(**meeting):
        return boost(parameters, rounds, *share).save_raw()
