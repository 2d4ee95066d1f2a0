"""Parquet files, by way of polars, which only a workstation has."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from roadwatch.errors import InputError

if TYPE_CHECKING:
    import polars as pl

MAGIC = b"PAR1"
BATCH_ROWS = 50_000


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


def require_polars() -> None:
    if not find_spec("polars"):
        raise InputError("Parquet needs polars: run `pip install '.[train]'` in the roadwatch checkout, or use CSV")


def column_names(path: Path) -> list[str]:
    with _reading(path) as table:
        return table.collect_schema().names()


def frames(path: Path, rows: int = BATCH_ROWS) -> "Iterator[pl.DataFrame]":
    """Each column holds what a CSV cell could: a duration is in seconds, and lists and bytes are empty."""
    import polars.selectors as cs

    with _reading(path) as table:
        seconds = cs.duration().dt.total_microseconds() / 1e6
        table = table.with_columns(seconds, **dict.fromkeys(cs.expand_selector(table, cs.nested() | cs.binary())))
        yield from table.collect_batches(chunk_size=rows)


def first_row(path: Path) -> "pl.DataFrame":
    with _reading(path) as table:
        return table.head(1).collect()


@contextmanager
def _reading(path: Path) -> "Iterator[pl.LazyFrame]":
    require_polars()
    import polars as pl

    path.stat()  # polars' own error would not name a missing file plainly
    try:
        yield pl.scan_parquet(path, glob=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"cannot be read as a table ({str(error).splitlines()[0][:200]})") from error
