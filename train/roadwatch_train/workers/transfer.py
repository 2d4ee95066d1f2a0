"""Brings the client's files to a cluster's workers. Each worker asks for what it needs, when it needs it.

Nothing is placed on a worker beforehand, so one that replaces a killed worker simply asks again.
"""

import hashlib
import shutil
import threading
import uuid
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from distributed import Client, Queue, get_worker

from roadwatch.errors import InputError
from roadwatch_train.workers.files import Files

CHUNK_BYTES = 16 << 20  # each passes through the scheduler
PATIENCE = 600  # seconds, after which the client is taken to be gone


class FileServer(threading.Thread):
    """On the client. It gives out only the files in `offered`."""

    def __init__(self, client: Client) -> None:
        super().__init__(name=f"roadwatch-{uuid.uuid4().hex}", daemon=True)
        self.offered: set[str] = set()
        self._client, self._requests = client, Queue(self.name, client)
        self._replies: dict[str, Queue] = {}

    def run(self) -> None:
        with suppress(OSError, CancelledError):  # the scheduler is gone, which the tasks' own failure will say
            while request := self._requests.get():
                path, offset, reply_to = request
                if reply_to not in self._replies:
                    self._replies[reply_to] = Queue(reply_to, self._client)
                self._replies[reply_to].put(self._chunk(path, offset))

    def stop(self) -> None:
        self._requests.put(None)
        self.join()
        for queue in (self._requests, *self._replies.values()):
            queue.close()
        self._client.run(_remove_copies, self.name, on_error="ignore")

    def _chunk(self, path: str, offset: int) -> bytes | str:
        """Text says why not."""
        if path not in self.offered:
            return "no task was given this file"
        try:
            with Path(path).open("rb") as file:
                file.seek(offset)
                return file.read(CHUNK_BYTES)
        except OSError as error:
            return str(error.strerror)


class Fetcher(Files):
    """On a worker, for one task."""

    def __init__(self, server: str) -> None:
        self._server = server
        self._folder = _folder_of(get_worker(), server)
        self._originals: dict[Path, Path] = {}

    def local_copy(self, path: Path) -> Path:
        copy = self._folder / hashlib.sha256(bytes(path)).hexdigest()[:24] / path.name
        self._originals[copy] = path
        if not copy.exists():
            self._download(path, copy)
        return copy

    def as_on_client(self, message: str) -> str:
        for copy, original in self._originals.items():
            message = message.replace(str(copy), str(original))
        return message

    def _download(self, path: Path, copy: Path) -> None:
        copy.parent.mkdir(parents=True, exist_ok=True)
        draft = copy.with_name(uuid.uuid4().hex)  # another thread may want the same file
        requests, replies = _queues(self._server, threading.get_ident())
        with draft.open("wb") as file:
            while True:
                requests.put([str(path), file.tell(), replies.name])
                if isinstance(chunk := replies.get(PATIENCE), str):
                    raise InputError(f"{path}: {chunk}")
                if file.write(chunk) < CHUNK_BYTES:
                    break
        draft.replace(copy)


@lru_cache(maxsize=256)
def _queues(server: str, thread: int) -> tuple[Queue, Queue]:
    """A thread's requests and its replies. Opening a queue costs the scheduler as much as a small file does."""
    return Queue(server), Queue()


def _folder_of(worker: Any, server: str) -> Path:
    return Path(worker.local_directory, server)


def _remove_copies(server: str, dask_worker: Any) -> None:
    shutil.rmtree(_folder_of(dask_worker, server), ignore_errors=True)
