"""Finds table files, and hands over their header and their cells."""

import csv
import gzip
import itertools
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from roadwatch.errors import InputError
from roadwatch.tables.header import SEPARATORS, TITLE_LINES
from roadwatch.tables.reader import open_text, open_unpacked
from roadwatch.tables.rows import MAX_ROW_CHARACTERS, LongRowError, RowReader

SUFFIXES = (".csv", ".csv.gz", ".tsv", ".tsv.gz", ".parquet")
UNREAD_SUFFIXES = (".xlsx", ".xls", ".ods", ".zip", ".csv.bz2", ".csv.xz", ".csv.zst")
BATCH_ROWS = 50_000
ROW, SURPLUS = "\0row", "\0surplus"  # no header can collide with these


class Header(NamedTuple):
    cells: list[str]
    line: int  # 0 in a Parquet file
    separator: str
    line_end: str = "\n"


def table_files(paths: Sequence[Path]) -> list[Path]:
    files: dict[Path, Path] = {}
    for path in paths:
        found = [file for file in sorted(path.rglob("*")) if _is_table(file)] if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path}: holds no CSV, gzipped CSV or Parquet file")
        files |= {file.resolve(): file for file in found}
    return list(files.values())


def other_sheets(paths: Sequence[Path]) -> list[Path]:
    """Files in these folders that may well hold flows, and should not be passed over in silence."""
    return [file for path in paths for file in sorted(path.rglob("*")) if _is_table(file, UNREAD_SUFFIXES)]


def find_header(path: Path, wanted: Callable[[list[str]], bool]) -> Header | None:
    """The first line that is a header also shows the separator."""
    with _reading(path):
        if _is_parquet(path):
            cells = list(pl.read_parquet_schema(path))
            return Header(cells, 0, ",") if wanted(cells) else None
        with open_text(path) as file:
            for number, line in enumerate(itertools.islice(RowReader(file), TITLE_LINES), start=1):
                if "\0" in line:
                    raise InputError(f'{path}: is not UTF-8 text; save a table as "CSV UTF-8", or name a labels.csv')
                for separator in SEPARATORS:
                    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                    if wanted(cells):
                        return Header(cells, number, separator, "\r" if line.endswith("\r") else "\n")
    return None


def cell_batches(path: Path, header: Header) -> Iterator[pl.DataFrame]:
    """Trimmed text, null where empty, in columns named by position. ROW is the line; SURPLUS is past the header."""
    positions = [str(position) for position in range(len(header.cells))]
    with _reading(path):
        if _is_parquet(path):
            cells = pl.scan_parquet(path, glob=False).select(
                *(pl.nth(int(position)).cast(pl.String).alias(position) for position in positions),
                pl.lit(None, pl.String).alias(SURPLUS),
            )
        else:
            _check_row_lengths(path, header)
            cells = pl.scan_csv(
                path,
                glob=False,
                has_header=False,
                skip_lines=header.line - 1,
                separator=header.separator,
                eol_char=header.line_end,
                schema=dict.fromkeys([*positions, SURPLUS], pl.String),
                missing_columns="insert",
                truncate_ragged_lines=True,
                encoding="utf8-lossy",  # the dash in one published file's labels is not UTF-8
            )
        text = pl.all().str.strip_chars()
        cells = cells.select(pl.when(text != "").then(text)).with_row_index(ROW, offset=header.line or 1)
        yield from cells.filter(pl.col(ROW) > header.line).collect_batches(chunk_size=BATCH_ROWS)


def _check_row_lengths(path: Path, header: Header) -> None:
    """polars sets no limit on a row. This finds the rows' ends as it does, at many times the speed of a RowReader."""
    lines, quotes, row_line, row_length = 0, 0, 1, 0
    with open_unpacked(path) as file:
        # A row within one block is short enough, so only those that cross blocks are measured.
        while block := file.read(MAX_ROW_CHARACTERS):
            codes = np.frombuffer(block, np.uint8)
            line_ends, marks = (np.flatnonzero(codes == ord(character)) for character in (header.line_end, '"'))
            if (title_lines := header.line - 1 - lines) > 0:  # their quotes mean nothing
                marks = marks[np.searchsorted(line_ends, marks) >= title_lines]
            row_ends = np.flatnonzero((quotes + np.searchsorted(marks, line_ends)) % 2 == 0)  # indices of line_ends
            row_length += int(line_ends[row_ends[0]]) + 1 if len(row_ends) else len(block)
            if row_length > MAX_ROW_CHARACTERS:
                raise LongRowError(row_line)
            if len(row_ends):
                row_line, row_length = lines + int(row_ends[-1]) + 2, len(block) - int(line_ends[row_ends[-1]]) - 1
            lines, quotes = lines + len(line_ends), quotes + len(marks)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, csv.Error, gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read as a table ({str(error).splitlines()[0][:200]})") from error


def _is_table(file: Path, suffixes: tuple[str, ...] = SUFFIXES) -> bool:
    return file.is_file() and file.name.lower().endswith(suffixes) and not file.name.startswith((".", "~$"))


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"
