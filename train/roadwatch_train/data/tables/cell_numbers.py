"""Numbers from whole columns of text, by the rules of roadwatch.tables.numbers."""

from itertools import chain

import polars as pl

from roadwatch.tables.numbers import LOOKALIKES, SPACERS, UNDEFINED, WRITTEN_WITH, decimal_mark, is_ambiguous

MOSTLY = 0.5


def mark_of(cells: pl.DataFrame) -> str | None:
    return decimal_mark(chain.from_iterable(_marked(cells).iter_rows()))


def has_ambiguous(cells: pl.DataFrame, separator: str) -> bool:
    return any(is_ambiguous(cell, separator) for row in _marked(cells).iter_rows() for cell in row)


def _marked(cells: pl.DataFrame) -> pl.DataFrame:
    return cells.filter(pl.any_horizontal(pl.all().str.contains("[.,]"), False)).fill_null("")


def holds_numbers(cells: pl.Series) -> bool | None:
    """Whether most of the cells that are not empty do, so that a stray word is refused. None if all are empty."""
    defined = cells.filter(~cells.str.to_lowercase().is_in(UNDEFINED)).to_frame("cells")
    if not len(defined):
        return None
    return any(to_numbers(defined, mark)["cells"].count() > MOSTLY * len(defined) for mark in WRITTEN_WITH)


def to_numbers(cells: pl.DataFrame, mark: str) -> pl.DataFrame:
    """NaN where a cell is empty or says so, and null where it is no number."""
    numbers = cells.cast(pl.Float64, strict=False)
    unusual = [column.name for column in numbers if mark != "." or column.has_nulls()]
    if not unusual:
        return numbers
    text = pl.all().str.replace_all(f"[{SPACERS}]", "").str.replace_many(LOOKALIKES)
    text = text.str.replace(r"^\((.*)\)$", "-${1}")
    cell = pl.all()
    plain = cell.str.replace_all("," if mark == "." else ".", "", literal=True).str.replace(",", ".", literal=True)
    parsed = (
        pl.when(cell.is_null() | cell.str.to_lowercase().is_in(UNDEFINED))
        .then(float("nan"))
        .when(cell.str.contains(WRITTEN_WITH[mark].pattern) | ~cell.str.contains("[.,]"))
        .then(plain.cast(pl.Float64, strict=False))
    )
    return numbers.with_columns(cells[unusual].select(text).select(parsed.name.keep()))
