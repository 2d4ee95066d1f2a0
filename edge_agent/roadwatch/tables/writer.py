"""Writes finished flows as CSV, gzipped or not, or as Parquet."""

import gzip
import io
import logging
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, NamedTuple, TextIO

from roadwatch.base.file_kinds import FileKind
from roadwatch.base.text import csv_text
from roadwatch.errors import InputError
from roadwatch.meter.batch import Rows
from roadwatch.tables import parquet
from roadwatch.tables.cells import feature_cells
from roadwatch.tables.flows import LEADING_COLUMNS, leading_cells
from roadwatch.tables.reader import GZIP_MAGIC
from roadwatch.tables.rows import MAX_ROW_CHARACTERS

LEADING_CELLS = "%s,%d,%s,%d,%s,%.6f,%d,%d,%d,%d"  # no field can hold a comma
LABEL_COLUMN = "label"
QUICKEST = 1  # of gzip's levels; these rows are mostly zeros, so it saves most of what the others would
OTHER_FORMS = ".tsv", ".json", ".jsonl", ".xlsx", ".zip", ".bz2", ".xz", ".zst", ".pq", ".parquet", ".feather", ".arrow"

log = logging.getLogger("roadwatch")


class Flows(NamedTuple):
    rows: Rows
    labels: Sequence[str] | None = None


def write_table(path: Path, name: Path, columns: Sequence[str], batches: Iterable[Flows]) -> None:
    """`name` is the one that the file will have, and so tells its form."""
    if name.name.lower().removesuffix(".gz").endswith(OTHER_FORMS) and not parquet.is_parquet(name):
        log.warning("%s is written as CSV, whatever its name says; the other forms are .csv.gz and .parquet", name)
    if parquet.is_parquet(name):
        _write_parquet(path, columns, batches)
        return
    with path.open("wb") as file:
        stream = gzip.GzipFile("", "wb", QUICKEST, file, mtime=0) if name.suffix.lower() == ".gz" else file
        with io.TextIOWrapper(stream, "utf-8", newline="") as out:
            write_csv(out, columns, batches)


def write_csv(out: TextIO, columns: Sequence[str], batches: Iterable[Flows]) -> None:
    out.write(",".join(columns) + "\n")
    for rows, labels in batches:
        leading = map(LEADING_CELLS.__mod__, zip(*leading_cells(rows.subjects), strict=True))
        last = {label: f",{csv_cell(label)}\n" for label in set(labels or ())}
        ends = ["\n"] * len(rows.values) if labels is None else map(last.__getitem__, labels)
        out.write("".join(map("".join, zip(leading, feature_cells(rows.values), ends, strict=True))))


def csv_cell(text: str) -> str:
    """Quoted if need be, and no formula."""
    cell = csv_text(text)
    return '"' + cell.replace('"', '""') + '"' if "," in cell or '"' in cell else cell


def _write_parquet(path: Path, columns: Sequence[str], batches: Iterable[Flows]) -> None:
    """By way of parts, since polars cannot add to a file."""
    parquet.require_polars()
    import polars as pl

    schema: dict[str, type[pl.DataType]] = dict.fromkeys(columns, pl.Float32) | dict.fromkeys(LEADING_COLUMNS, pl.Int64)
    schema |= {name: pl.String for name in ("src_ip", "dest_ip", "proto", LABEL_COLUMN) if name in schema}
    schema["start"] = pl.Float64
    with TemporaryDirectory(prefix="roadwatch-flows-") as folder:
        parts = [Path(folder, "0")]
        pl.DataFrame(schema=schema).write_parquet(parts[0])
        for rows, labels in batches:
            cells = [*leading_cells(rows.subjects), *rows.values.T, *([] if labels is None else [labels])]
            parts.append(Path(folder, str(len(parts))))
            pl.DataFrame(cells, schema, orient="col").write_parquet(parts[-1], compression="lz4", statistics=False)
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
