"""An executor on a Dask cluster that shares no folder with the client. Dask runs a killed worker's tasks again."""

import hashlib
import logging
import pickle
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from distributed import Client, KilledWorker

from roadwatch.errors import CheckError, InputError
from roadwatch_train.workers.files import FILES, as_on_client, local_copy
from roadwatch_train.workers.local import OnDemand
from roadwatch_train.workers.transfer import Fetcher, FileServer
from roadwatch_train.workers.version import code_version

CONNECT_SECONDS = 10
INLINE_BYTES = 64 << 10  # a larger argument goes to each worker once, as a file, and not with every task
WORKING_COPIES = 4  # of its rows that a fit holds at its peak

log = logging.getLogger("roadwatch")


class _Packed(NamedTuple):
    """A pickled function or argument. Dask itself trusts its peers with pickles, and none of these is kept."""

    content: bytes | Path
    size: int

    def unpacked(self) -> Any:
        if isinstance(self.content, bytes):
            return pickle.loads(self.content)
        with local_copy(self.content).open("rb") as file:
            return pickle.load(file)


class _Packer(pickle.Pickler):
    """Notes the paths that it meets, since those are the files that a worker may ask for."""

    def __init__(self, file: BytesIO, paths: set[str]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._paths = paths

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Path):
            self._paths.add(str(value))
        return NotImplemented


class Cluster(Executor):
    def __init__(self, client: Client, server: FileServer, folder: Path) -> None:
        self.client = client
        self._server, self._folder = server, folder
        self._dask = client.get_executor(pure=False)

    def submit(self, task: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return self._submit_all(partial(task, **kwargs), [args])[0]

    def map(self, task: Callable[..., Any], *iterables: Iterable[Any], **_: Any) -> Iterator[Any]:  # type: ignore[override]
        futures = self._submit_all(task, zip(*iterables, strict=False))
        return (futures.pop(0).result() for _ in range(len(futures)))

    def submit_to(self, worker: str, task: Callable[..., Any], *args: Any) -> Any:
        """A Dask future of a task that no other worker may take."""
        parts = [self._packed(part) for part in (task, *args)]
        return self.client.submit(partial(_run, self._server.name, parts), workers=[worker], pure=False)

    def workers(self) -> list[str]:
        return sorted(self.client.nthreads())

    def wait_for_a_worker(self) -> None:
        if not self.workers():
            log.warning("the cluster has no worker; waiting for one")
            while not self.workers():
                time.sleep(0.5)

    def _submit_all(self, task: Callable[..., Any], calls: Iterable[tuple[Any, ...]]) -> list[Future[Any]]:
        """A task whose rows outgrow a worker stays on the client, from where XGBoost spreads them over all."""
        packed, memory, futures = self._packed(task), self._worker_memory(), []
        for args in calls:
            parts = [packed, *map(self._packed, args)]
            if sum(part.size for part in parts) * WORKING_COPIES <= memory:
                futures.append(self._dask.submit(partial(_run, self._server.name, parts)))
            else:
                from roadwatch_train.workers.boosting import spread_over  # evaluate does without XGBoost

                futures.append(OnDemand().submit(spread_over, self, partial(task, *args)))
        return futures

    def _packed(self, value: Any) -> _Packed:
        _Packer(file := BytesIO(), self._server.offered).dump(value)
        if (size := file.tell()) <= INLINE_BYTES:
            return _Packed(file.getvalue(), size)
        path = self._folder / hashlib.sha256(file.getbuffer()).hexdigest()
        if not path.exists():
            path.write_bytes(file.getbuffer())
        self._server.offered.add(str(path))
        return _Packed(path, size)

    def _worker_memory(self) -> float:
        """For one task, on the smallest worker."""
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        limits = [worker["memory_limit"] / worker["nthreads"] for worker in workers if worker["memory_limit"]]
        return float(min(limits, default=float("inf")))


@contextmanager
def open_cluster(address: str) -> Iterator[Cluster]:
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"--cluster {address}: no Dask scheduler answers there ({error})") from error
    with client, TemporaryDirectory(prefix="roadwatch-") as folder:
        server = FileServer(client)
        cluster = Cluster(client, server, Path(folder))
        cluster.wait_for_a_worker()
        for worker, version in client.run(code_version, on_error="return").items():
            if version != code_version():
                raise InputError(f"the worker {worker} does not have this roadwatch; install the same one everywhere")
        server.start()
        try:
            yield cluster
        except KilledWorker as error:
            raise CheckError("one task ended several workers in turn; give each worker more memory") from error
        except CancelledError as error:
            raise CheckError(f"the connection to the scheduler at {address} was lost") from error
        finally:
            if client.status == "running":
                server.stop()


def _run(server: str, parts: list[_Packed]) -> Any:
    FILES.set(Fetcher(server))
    task, *args = (part.unpacked() for part in parts)
    try:
        return task(*args)
    except InputError as error:
        raise type(error)(as_on_client(str(error))) from None
