"""Finds table files, and hands over their header and their cells, in fixed memory."""

import codecs
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from roadwatch.tables import parquet
from roadwatch.tables.header import TITLE_LINES, Header, possible_headers
from roadwatch.tables.reader import naming_faults, open_text, open_unpacked
from roadwatch.tables.rows import MAX_ROW_CHARACTERS, LongRowError, RowReader

BATCH_ROWS = 50_000
BLOCK_BYTES = 8 << 20
ROW, SURPLUS = "\0row", "\0surplus"  # no header can collide with these


def find_header(path: Path, wanted: Callable[[list[str]], bool]) -> Header | None:
    """The first line that is a header also shows the separator."""
    with naming_faults(path):
        if parquet.is_parquet(path):
            cells = parquet.column_names(path)
            return Header(cells, 0) if wanted(cells) else None
        with open_text(path) as file:
            lines = enumerate(itertools.islice(RowReader(file), TITLE_LINES), start=1)
            headers = (header for number, line in lines for header in possible_headers(line, number))
            return next((header for header in headers if wanted(header.cells)), None)


def cell_batches(path: Path, header: Header) -> Iterator[pl.DataFrame]:
    """Cells as they are stored, in columns named by position. ROW is the line; SURPLUS is past the header."""
    positions, done = [str(position) for position in range(len(header.cells))], header.line
    with naming_faults(path, pl.exceptions.PolarsError):
        if parquet.is_parquet(path):
            named = [pl.nth(int(position)).alias(position) for position in positions]
            frames = (frame.select(*named, pl.lit(None, pl.String).alias(SURPLUS)) for frame in parquet.frames(path))
        else:
            frames = (_parsed(block, header, [*positions, SURPLUS]) for block in _blocks(path, header))
        for frame in frames:
            cells, done = frame.with_row_index(ROW, offset=done + 1), done + len(frame)
            if header.has_comments:
                cells = cells.filter(~pl.col(positions[0]).str.starts_with("#").fill_null(False))
            yield from cells.iter_slices(BATCH_ROWS)


def trimmed(cells: pl.Expr) -> pl.Expr:
    """As text, and null where empty."""
    text = cells.cast(pl.String).str.strip_chars()
    return pl.when(text != "").then(text)


def _parsed(block: bytes, header: Header, names: list[str]) -> pl.DataFrame:
    if header.has_gaps:
        block = header.without_gaps(block.decode(errors="replace")).encode()
    return pl.read_csv(
        (header.separator.join(names) + header.line_end).encode() + block,
        separator=header.separator,
        eol_char=header.line_end,
        infer_schema=False,
        truncate_ragged_lines=True,
        encoding="utf8-lossy",  # the dash in one published file's labels is not UTF-8
    )


def _blocks(path: Path, header: Header) -> Iterator[bytes]:
    """Whole rows below the header. polars sets no limit on a row, so this finds their ends as it does."""
    line_end = header.line_end.encode()
    held, whole, lines, row_line, quotes = bytearray(), 0, header.line, header.line + 1, 0
    for piece in _after_lines(path, header.line, line_end):
        codes = np.frombuffer(piece, np.uint8)
        line_ends, marks = (np.flatnonzero(codes == ord(character)) for character in (line_end, b'"'))
        row_ends = np.flatnonzero((quotes + np.searchsorted(marks, line_ends)) % 2 == 0)  # indices of line_ends
        # A row within one piece is short enough, so only the one that reaches into this piece is measured.
        if len(held) - whole + (int(line_ends[row_ends[0]]) + 1 if len(row_ends) else len(piece)) > MAX_ROW_CHARACTERS:
            raise LongRowError(row_line)
        if len(row_ends):
            whole, row_line = len(held) + int(line_ends[row_ends[-1]]) + 1, lines + int(row_ends[-1]) + 2
        held += piece
        lines, quotes = lines + len(line_ends), quotes + len(marks)
        if whole >= BLOCK_BYTES:
            yield bytes(held[:whole])
            held, whole = held[whole:], 0
    if held:
        yield bytes(held)


def _after_lines(path: Path, count: int, line_end: bytes) -> Iterator[bytes]:
    with open_unpacked(path) as file:
        piece = file.read(MAX_ROW_CHARACTERS).removeprefix(codecs.BOM_UTF8)
        while piece:
            *skipped, rest = piece.split(line_end, count)
            if not (count := count - len(skipped)):
                yield rest
            piece = file.read(MAX_ROW_CHARACTERS)
