"""Reads a model's inputs from a CSV or Parquet table, a batch of rows at a time."""

import csv
import gzip
import io
import itertools
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple, TextIO, cast

import numpy as np

from roadwatch.capture.files.formats import MAGIC_BYTES, parser_for
from roadwatch.errors import InputError
from roadwatch.meter.batch import Values
from roadwatch.tables import parquet
from roadwatch.tables.header import TITLE_LINES, Header, possible_headers
from roadwatch.tables.inputs import CellReader, Inputs
from roadwatch.tables.plain_lines import split_lines
from roadwatch.tables.records import BATCH_ROWS, FRAME_ROWS, frame_column
from roadwatch.tables.rows import MAX_ROW_CHARACTERS, RowReader, lines_of

STANDARD_INPUT = Path("-")
GZIP_MAGIC = b"\x1f\x8b"
BATCH_CHARACTERS = MAX_ROW_CHARACTERS // 2
CELL_CHARACTERS = 4  # roughly, with its separator
TOTALS = {"total", "totals", "grand total", "sum"}  # a spreadsheet's last row, which is no flow
FENCE = "```"  # ends a table that was pasted from Markdown


class Batch(NamedTuple):
    lines: Sequence[int]  # in a Parquet file, the rows from 1
    texts: list[list[str]]  # the cells of each column that was asked for
    values: Values


class CsvTable:
    def __init__(self, file: TextIO, inputs: Inputs) -> None:
        self._reader = RowReader(file)
        self._header = _find_header(self._reader, inputs)
        self.names = self._header.cells
        self.cells = CellReader(inputs, self.names, "line", self._header.separator)

    def batches(self, text_at: Sequence[int] = ()) -> Iterator[Batch]:
        """`text_at` are the places in the header of the columns to hand over as text."""
        reader, header = self._reader, self._header
        while text := reader.next_text(min(BATCH_ROWS * len(self.names) * CELL_CHARACTERS, BATCH_CHARACTERS)):
            if header.has_comments or header.has_gaps:
                text = "".join(map(header.tidied, lines_of(text)))
            if batch := self._plain_batch(text, text_at):
                reader.count(len(batch.lines))
                yield batch
                continue
            reader.put_back(lines := lines_of(text))
            if rows := dict(self._rows(reader.line + len(lines))):
                numbers, columns = list(rows), list(zip(*rows.values(), strict=False))
                values = self.cells.values(numbers, columns.__getitem__)
                yield Batch(numbers, [[cell.strip() for cell in columns[at]] for at in text_at], values)

    def _plain_batch(self, text: str, text_at: Sequence[int]) -> Batch | None:
        """Several times as quick as `_rows`, where the lines are as a program writes them."""
        cells = self.cells
        separator, mark = self._header.separator, "." if cells.has_decimal_points else cells.mark
        if not (mark and mark != separator and cells.numeric_at):
            return None
        places = list({0, *text_at, *cells.text_at.values(), *itertools.chain(*cells.copies)})
        try:
            values, texts = split_lines(text, separator, mark, len(self.names), cells.numeric_at, places)
        except ValueError:
            return None
        column = dict(zip(places, texts, strict=True)).__getitem__
        if not TOTALS.isdisjoint(map(str.casefold, column(0))):
            return None
        if any(column(one) != column(other) for one, other in cells.copies):
            return None
        if not (cells.inputs.undefined_is_zero or np.isfinite(values).all()):
            return None
        if cells.mark is None and (values != values.round()).any():
            cells.mark = "."
        numbers = range(self._reader.line + 1, self._reader.line + 1 + len(values))
        return Batch(numbers, list(map(column, text_at)), cells.completed(values, numbers, column))

    def _rows(self, last_line: int) -> Iterator[tuple[int, list[str]]]:
        names, reader = self.names, self._reader
        width = max(at for at, name in enumerate(names) if name.strip()) + 1
        first = [*self.cells.numeric_at, *self.cells.text_at.values()][0]
        for row in reader.rows(self._header.separator, strict=True):
            if any(map(str.strip, row)) and not _is_total(row[0]) and row != [FENCE]:
                if len(row) < width or any(map(str.strip, row[len(names) :])):
                    raise InputError(f"line {reader.line} has {len(row)} cells, and the header has {width}")
                if row[first].strip() != names[first].strip():  # joined files repeat their header
                    yield reader.line, row
            if reader.line >= last_line:
                return


class ParquetTable:
    def __init__(self, path: Path, inputs: Inputs) -> None:
        self._path = path
        self.names = parquet.column_names(path)
        self.cells = CellReader(inputs, self.names, "row")

    def batches(self, text_at: Sequence[int] = ()) -> Iterator[Batch]:
        done = 0
        for frame in parquet.frames(self._path, FRAME_ROWS):
            numbers = range(done + 1, (done := done + len(frame)) + 1)
            texts = [frame.to_series(at).cast(str).fill_null("").str.strip_chars().to_list() for at in text_at]
            yield Batch(numbers, texts, self.cells.values(numbers, partial(frame_column, frame)))


@contextmanager
def open_unpacked(path: Path) -> Iterator[BinaryIO]:
    is_piped = path == STANDARD_INPUT
    with open(sys.stdin.fileno() if is_piped else path, "rb", closefd=not is_piped) as file:
        start = file.peek()
        if start.startswith(parquet.MAGIC + b"\x15"):
            raise InputError("is Parquet, which is read only from a file whose name ends in .parquet")
        unpacked = gzip.open(file) if start.startswith(GZIP_MAGIC) else file  # noqa: SIM115
        if parser_for(unpacked.peek(MAGIC_BYTES)[:MAGIC_BYTES]):
            raise InputError(
                "is a capture, not a table: `train` and `evaluate` take a labels.csv that lists it, "
                "and `score` takes the table that `flows` makes of it"
            )
        yield cast(BinaryIO, unpacked)


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    with open_unpacked(path) as file, io.TextIOWrapper(file, "utf-8-sig", "replace", newline="") as text:
        yield text


@contextmanager
def naming_faults(path: Path, *others: type[Exception]) -> Iterator[None]:
    name = "standard input" if path == STANDARD_INPUT else path
    faults: tuple[type[Exception], ...] = (csv.Error, gzip.BadGzipFile, EOFError, zlib.error, *others)
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    except faults as error:
        raise InputError(f"{name}: cannot be read as a table ({str(error).splitlines()[0][:200]})") from error


@contextmanager
def open_table(path: Path, inputs: Inputs) -> Iterator[CsvTable | ParquetTable]:
    with naming_faults(path):
        if parquet.is_parquet(path):
            yield ParquetTable(path, inputs)
        else:
            with open_text(path) as file:
                yield CsvTable(file, inputs)


def _is_total(first_cell: str) -> bool:
    return first_cell.strip().casefold() in TOTALS


def _find_header(reader: RowReader, inputs: Inputs) -> Header:
    """The first line that names every column also shows the separator."""
    most: dict[str, list[int]] = {}
    for line in itertools.islice(reader, TITLE_LINES):
        for header in possible_headers(line, reader.line):
            most = max(most, inputs.places(header.cells), key=len)
            if len(most) == len(inputs.columns):
                if header.line < reader.line:
                    reader.count(-1)
                    reader.put_back([line])
                return header
    raise inputs.lack(most) if reader.line else InputError("is empty")
