"""A model's inputs from rows that are already in memory: dictionaries, or a pandas or polars data frame."""

import struct
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import groupby, islice
from operator import itemgetter
from typing import Any, cast

import numpy as np

from roadwatch.errors import InputError
from roadwatch.meter.batch import Values
from roadwatch.tables.inputs import CellReader, Cells, Inputs

BATCH_ROWS = 1024
FRAME_ROWS = 8192  # more, since a data frame is read by column


def input_batches(rows: Any, inputs: Inputs) -> Iterator[Values]:
    """Errors count the rows from 0."""
    if isinstance(rows, str | bytes | Mapping) or not isinstance(rows, Iterable):
        raise InputError(f"rows must be dictionaries in a list, or a data frame; these are a {type(rows).__name__}")
    return _of_frame(rows, inputs) if hasattr(rows, "columns") else _of_dictionaries(rows, inputs)


def frame_column(frame: Any, at: int) -> Cells:
    column = frame.iloc[:, at] if hasattr(frame, "iloc") else frame.to_series(at)
    cells = column.to_numpy()
    return cast(Cells, cells / np.timedelta64(1, "s") if cells.dtype.kind == "m" else cells)  # as from Parquet


def _of_frame(frame: Any, inputs: Inputs) -> Iterator[Values]:
    reader = _reader(inputs, frame.columns, "the data frame")
    for start in range(0, len(frame), FRAME_ROWS):
        part = (frame.iloc if hasattr(frame, "iloc") else frame)[start : start + FRAME_ROWS]
        yield reader.values(range(start, start + len(part)), partial(frame_column, part))


def _of_dictionaries(rows: Iterable[Any], inputs: Inputs) -> Iterator[Values]:
    done = 0
    for names, alike in groupby(rows, _names):
        if names is None:
            raise InputError(f"row {done} is no dictionary of columns and their values")
        reader = _reader(inputs, names, f"row {done}")
        while batch := [tuple(row.values()) for row in islice(alike, BATCH_ROWS)]:
            yield _of_tuples(reader, range(done, done + len(batch)), batch)
            done += len(batch)


def _of_tuples(reader: CellReader, numbers: range, rows: list[tuple[Any, ...]]) -> Values:
    """Where every input is a number already, packing each row is several times as quick as reading each column."""
    if len(reader.numeric_at) > 1 and not reader.copies:
        pack, pick = struct.Struct(f"{len(reader.numeric_at)}f").pack, itemgetter(*reader.numeric_at)
        try:
            packed = bytearray().join([pack(*pick(row)) for row in rows])
        except (struct.error, OverflowError):
            pass
        else:
            values = np.frombuffer(packed, np.float32).reshape(len(rows), -1)
            return reader.completed(values, numbers, lambda at: [row[at] for row in rows])
    return reader.values(numbers, list(zip(*rows, strict=True)).__getitem__)


def _names(row: object) -> tuple[object, ...] | None:
    return tuple(row) if isinstance(row, Mapping) else None


def _reader(inputs: Inputs, names: Iterable[object], whose: str) -> CellReader:
    try:
        return CellReader(inputs, [str(name) for name in names], "row")
    except InputError as error:
        raise InputError(f"{whose} {error}") from None
