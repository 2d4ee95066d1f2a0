"""Plays the captures of `baseline` on any executor, and from the cache where it can. Each folder is one task."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from roadwatch_export.stored.hashes import sha256_of
from roadwatch_train.baseline.records import Record, captured_records
from roadwatch_train.evaluate.replays import loaded
from roadwatch_train.run.executors import Executors
from roadwatch_train.workers.cache import pack_arrays, unpack_arrays
from roadwatch_train.workers.files import local_copy


def played(
    content: bytes, settings: dict[str, Any], executors: Executors, folders: Sequence[list[Path]]
) -> Iterator[Record]:
    keys = [("records", loaded(content).id, settings, [(file, sha256_of(file)) for file in one]) for one in folders]
    with executors.metering() as executor:
        for packed in executors.cache.map(executor, partial(_played, content, settings), folders, keys, "Playing"):
            arrays = unpack_arrays(packed)
            for length, minutes, values in zip(arrays, arrays, arrays, strict=True):
                yield Record(int(length), minutes, values)


def _played(content: bytes, settings: dict[str, Any], files: list[Path]) -> bytes:
    records = captured_records(list(map(local_copy, files)), loaded(content), settings)
    return pack_arrays(np.asarray(field) for record in records for field in record)
