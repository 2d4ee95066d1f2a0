"""Writes finished flows as CSV, gzipped or not, or as Parquet."""

import gzip
import logging
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, NamedTuple, cast

from roadwatch.base.file_kinds import FileKind
from roadwatch.base.text import csv_text
from roadwatch.errors import InputError
from roadwatch.meter.batch import Rows, join_rows
from roadwatch.tables import parquet
from roadwatch.tables.cells import csv_lines
from roadwatch.tables.flows import LEADING_COLUMNS, leading_cells
from roadwatch.tables.reader import GZIP_MAGIC
from roadwatch.tables.rows import MAX_ROW_CHARACTERS

LABEL_COLUMN = "label"
QUICKEST = 1  # of gzip's levels; these rows are mostly zeros, so it saves most of what the others would
PART_ROWS = 8192  # of Parquet, kept in memory
OTHER_FORMS = ".tsv", ".json", ".jsonl", ".xlsx", ".zip", ".bz2", ".xz", ".zst", ".pq", ".parquet", ".feather", ".arrow"

log = logging.getLogger("roadwatch")


class Flows(NamedTuple):
    rows: Rows
    labels: Sequence[str] | None = None


Write = Callable[[Flows], object]


@contextmanager
def writing_table(path: Path, name: Path, columns: Sequence[str]) -> Iterator[Write]:
    """`name` is the one that the file will have, and so tells its form."""
    if name.name.lower().removesuffix(".gz").endswith(OTHER_FORMS) and not parquet.is_parquet(name):
        log.warning("%s is written as CSV, whatever its name says; the other forms are .csv.gz and .parquet", name)
    if parquet.is_parquet(name):
        with _writing_parquet(path, columns) as write:
            yield write
        return
    with (
        path.open("wb") as file,
        gzip.GzipFile("", "wb", QUICKEST, file, mtime=0) if name.suffix.lower() == ".gz" else file as out,
    ):
        yield start_csv(cast(BinaryIO, out), columns)


def start_csv(out: BinaryIO, columns: Sequence[str]) -> Write:
    out.write(",".join(columns).encode() + b"\n")
    return partial(_write_csv, out)


def _write_csv(out: BinaryIO, flows: Flows) -> None:
    columns = [*leading_cells(flows.rows.subjects), flows.rows.values]  # no leading cell can hold a comma
    if flows.labels is not None:
        cells = {label: csv_cell(label) for label in set(flows.labels)}
        columns.append([cells[label] for label in flows.labels])
    out.write(csv_lines(columns))


def csv_cell(text: str) -> str:
    """Quoted if need be, and no formula."""
    cell = csv_text(text)
    return '"' + cell.replace('"', '""') + '"' if "," in cell or '"' in cell else cell


@contextmanager
def _writing_parquet(path: Path, columns: Sequence[str]) -> Iterator[Write]:
    """By way of parts, since polars cannot add to a file."""
    parquet.require_polars()
    import polars as pl

    schema: dict[str, type[pl.DataType]] = dict.fromkeys(columns, pl.Float32) | dict.fromkeys(LEADING_COLUMNS, pl.Int64)
    schema |= {name: pl.String for name in ("src_ip", "dest_ip", "proto", LABEL_COLUMN) if name in schema}
    schema["start"] = pl.Float64
    waiting: list[Rows] = []
    labels: list[str] = []

    def write(flows: Flows) -> None:
        waiting.append(flows.rows.copy())
        labels.extend(flows.labels or ())
        if sum(len(rows.values) for rows in waiting) >= PART_ROWS:
            write_part()

    def write_part() -> None:
        rows = join_rows(waiting)
        cells = [*leading_cells(rows.subjects), *rows.values.T, *([labels] if LABEL_COLUMN in schema else [])]
        parts.append(Path(folder, str(len(parts))))
        pl.DataFrame(cells, schema, orient="col").write_parquet(parts[-1], compression="lz4", statistics=False)
        waiting.clear()
        labels.clear()

    with TemporaryDirectory(prefix="roadwatch-flows-") as folder:
        parts = [Path(folder, "0")]
        pl.DataFrame(schema=schema).write_parquet(parts[0])
        yield write
        if waiting:
            write_part()
        with path.open("wb") as file:
            pl.scan_parquet(parts, glob=False).sink_parquet(file, row_group_size=parquet.BATCH_ROWS)


def _start(file: BinaryIO) -> bytes:
    """Of the table as CSV, whichever form it has: its header, and more only if it has rows."""
    start = file.read(MAX_ROW_CHARACTERS)
    if start.startswith(GZIP_MAGIC):
        with suppress(zlib.error):
            return zlib.decompressobj(wbits=31).decompress(start, MAX_ROW_CHARACTERS)
    if start.startswith(parquet.MAGIC):
        with suppress(InputError):
            return parquet.first_row(Path(file.name)).write_csv().encode()
    return start


def has_rows(table: Path) -> bool:
    if not table.is_file():
        return False
    with table.open("rb") as file:
        return b"\n" in _start(file).rstrip()


TABLE_FILE = FileKind(
    "a table that `flows` wrote", lambda file: _start(file).startswith(",".join(LEADING_COLUMNS).encode())
)
