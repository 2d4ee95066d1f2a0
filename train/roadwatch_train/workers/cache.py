"""Keeps tasks' results under a hash of all that they depend on, so that a second run does not compute them again."""

import hashlib
import json
import logging
import os
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from roadwatch.base.atomic import replacing
from roadwatch_train.workers.files import as_on_client
from roadwatch_train.workers.version import build_version

MOST_BYTES = 8 << 30  # beyond it the least recently used entries go
MOST_PER_TASK, LEAST_TASKS = 32, 64
DIGEST_BYTES = 32

Item = TypeVar("Item")

log = logging.getLogger("roadwatch")


def default_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "roadwatch", "metered")


class Cache:
    """With no folder it keeps nothing. An entry is a checksum, a line of the task's warnings, and its result.

    Warnings name files, so an entry that has any serves only its own item, and not a copy under another name.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._warned: set[str] = set()  # a run reads each capture many times

    def map(
        self, executor: Executor, task: Callable[[Item], bytes], items: Sequence[Item], keys: Sequence[Any], title: str
    ) -> Iterator[bytes]:
        """Each item's result, in order. The `repr` of its key must tell all that the result depends on."""
        is_kept = [self._find(key, item) is not None for key, item in zip(keys, items, strict=True)]
        missing = [item for item, kept in zip(items, is_kept, strict=True) if not kept]
        if any(is_kept):
            log.info("%s: %d of %d are in the cache", title.lower(), sum(is_kept), len(items))
        if missing:
            self._trim()
        size = min(MOST_PER_TASK, 1 + len(missing) // LEAST_TASKS)
        batches = [missing[at : at + size] for at in range(0, len(missing), size)]
        computed = chain.from_iterable(executor.map(partial(_entries, task), batches))
        steps = zip(items, keys, is_kept, strict=True)
        for item, key, kept in tqdm(steps, title, len(items), disable=None, leave=False):
            if kept:
                entry = self._find(key, item) or _entries(task, [item])[0]  # another run may have cleared it meanwhile
            else:
                entry = next(computed)
                self._write(_name_of(key) if entry.startswith(b"[]") else _name_of(key, item), entry)
            warnings, _, result = entry.partition(b"\n")
            for warning in json.loads(warnings):
                if warning not in self._warned:
                    self._warned.add(warning)
                    log.warning("%s", warning)
            yield result

    def _find(self, key: Any, item: Any) -> bytes | None:
        return self._read(_name_of(key)) or self._read(_name_of(key, item))

    def _trim(self) -> None:
        with suppress(OSError):
            files = [(file.stat(), file) for file in self._folder.glob("*.entry")] if self._folder else []
            total = 0
            for status, file in sorted(files, key=lambda one: -one[0].st_mtime):
                if (total := total + status.st_size) > MOST_BYTES:
                    file.unlink()

    def _read(self, name: str) -> bytes | None:
        if self._folder:
            with suppress(OSError):
                content = (path := self._folder / f"{name}.entry").read_bytes()
                if hashlib.sha256(entry := content[DIGEST_BYTES:]).digest() == content[:DIGEST_BYTES]:
                    path.touch()
                    return entry
        return None

    def _write(self, name: str, entry: bytes) -> None:
        if not self._folder:
            return
        try:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)  # the rows tell of the user's traffic
            with replacing(self._folder / f"{name}.entry") as draft:
                draft.write_bytes(hashlib.sha256(entry).digest() + entry)
        except OSError as error:
            log.warning("going on without the cache in %s: %s", self._folder, error.strerror)
            self._folder = None


def pack_arrays(arrays: Iterable[NDArray[Any]]) -> bytes:
    file = BytesIO()
    for array in arrays:
        np.save(file, array, allow_pickle=False)
    return zlib.compress(file.getbuffer(), level=1)


def unpack_arrays(packed: bytes) -> Iterator[NDArray[Any]]:
    file = BytesIO(content := zlib.decompress(packed))
    while file.tell() < len(content):
        yield np.load(file, allow_pickle=False)


def _name_of(*parts: Any) -> str:
    return hashlib.sha256(repr((build_version(), *parts)).encode()).hexdigest()


def _entries(task: Callable[[Item], bytes], items: Sequence[Item]) -> list[bytes]:
    """Warnings go with the result, so that the user sees them wherever and whenever the task ran."""
    entries, thread = [], threading.get_ident()
    warnings: list[str] = []

    def take(record: logging.LogRecord) -> bool:
        if record.thread == thread:
            warnings.append(as_on_client(record.getMessage()))
        return record.thread != thread

    log.addFilter(take)
    try:
        for item in items:
            result = task(item)
            entries.append(json.dumps(warnings).encode() + b"\n" + result)
            warnings.clear()
    finally:
        log.removeFilter(take)
    return entries
