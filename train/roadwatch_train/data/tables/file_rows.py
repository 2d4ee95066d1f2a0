"""One file's rows on their way into the sample: labelled, checked, and with their numbers parsed."""

from pathlib import Path

import polars as pl

from roadwatch.errors import InputError
from roadwatch.tables.columns import LABEL
from roadwatch.tables.header import Header
from roadwatch.tables.reader import TOTALS, naming_faults
from roadwatch_train.data.dataset import Audit
from roadwatch_train.data.tables import cell_numbers
from roadwatch_train.data.tables.files import ROW, SURPLUS, cell_batches, trimmed
from roadwatch_train.data.tables.labels import check_count, written_label
from roadwatch_train.data.tables.layout import Layout
from roadwatch_train.data.tables.sampling import DRAW, Sample


class RowParser:
    """For all the files of a run, so that a column is of one kind in each."""

    def __init__(self, sample: Sample, audit: Audit) -> None:
        self._sample, self._audit = sample, audit
        self._labels: set[str] = set()
        self.holds_numbers: dict[str, bool] = {}  # by each of `Layout.others`, once a cell has shown it

    def read(self, number: int, path: Path, header: Header, layout: Layout) -> int:
        """Gives the number of rows, sampled or not."""
        count, mark = 0, None
        for stored in cell_batches(path, header):
            with naming_faults(path, pl.exceptions.PolarsError):
                rows = self._labelled(stored, header, layout)
                count += len(rows)
                cells = _named(self._sample.admitted(rows), layout)
            labelled = cells.filter(pl.col(LABEL).is_not_null())
            numeric = [*layout.numeric, *(name for name in layout.others if self._is_numeric(labelled[name]))]
            if numeric and len(cells):
                mark = mark or _decimal_mark(path, header, labelled[numeric])
                cells = cells.with_columns(_numbers(path, cells, numeric, mark or "."))
            if len(cells):
                self._sample.add(number, cells)
        return count

    def joined(self, batches: list[pl.DataFrame]) -> pl.DataFrame:
        """A column that was still empty in the first batches is text there."""

        def numeric(rows: pl.DataFrame) -> list[pl.Expr]:
            late = (name for name, kind in rows.schema.items() if kind == pl.String and self.holds_numbers.get(name))
            return [pl.lit(float("nan"), pl.Float32).alias(name) for name in late]

        return pl.concat(rows.with_columns(numeric(rows)) for rows in batches)

    def _is_numeric(self, cells: pl.Series) -> bool:
        if cells.name not in self.holds_numbers and (found := cell_numbers.holds_numbers(cells)) is not None:
            self.holds_numbers[cells.name] = found
        return self.holds_numbers.get(cells.name, False)

    def _labelled(self, cells: pl.DataFrame, header: Header, layout: Layout) -> pl.DataFrame:
        label = cells.select(trimmed(pl.nth(layout.label + 1))).to_series()
        empty = label.is_null()
        if empty.any():
            empty = cells.select(pl.all_horizontal(trimmed(pl.exclude(ROW)).is_null())).to_series()
        again = (label == header.cells[layout.label].strip()).fill_null(False)
        totals = cells.select(trimmed(pl.nth(1)).str.to_lowercase().is_in(TOTALS).fill_null(False)).to_series()
        self._audit.add("dropped", int(totals.sum()), "rows of totals", "they are no flows")
        self._audit.add("dropped", int(empty.sum()), "empty rows", "they hold nothing")
        self._audit.add("dropped", int(again.sum()), "repeated header rows", "they are no flows")
        if surplus := cells.filter(trimmed(pl.col(SURPLUS)).is_not_null())[ROW].head(1).to_list():
            raise InputError(f"line {surplus[0]}: has more cells than the header")
        if layout.detail is not None:
            detail = cells.select(trimmed(pl.nth(layout.detail + 1))).to_series()
            pairs = label.fill_null("") + "\0" + detail.fill_null("")
            written = {pair: written_label(*pair.split("\0", 1)) or None for pair in pairs.unique()}
            label = pairs.replace_strict(written, return_dtype=pl.String)
        self._labels.update(label.drop_nulls().unique())
        check_count(self._labels)
        return cells.with_columns(label.alias(LABEL)).filter(~(empty | again | totals))


def _named(rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    places = [(name, str(at)) for at, name in enumerate(layout.names) if name]
    cells = rows.select(ROW, DRAW, LABEL, *(trimmed(pl.col(at)) for _, at in places))
    first = dict(reversed(places))
    for name, at in places:
        if at != first[name] and not cells[at].equals(cells[first[name]]):
            raise InputError(f"has two columns named {name!r}, and they differ")
    return cells.select(ROW, DRAW, LABEL, *(pl.col(at).alias(name) for name, at in places if at == first[name]))


def _decimal_mark(path: Path, header: Header, cells: pl.DataFrame) -> str | None:
    mark = cell_numbers.mark_of(cells)
    if not mark and cell_numbers.has_ambiguous(cells, header.separator):
        raise InputError(
            f"{path}: numbers such as 1.234 or 1,234 could be thousands or fractions, and no cell shows which; "
            "save the table with commas between cells and no digit grouping"
        )
    return mark


def _numbers(path: Path, cells: pl.DataFrame, names: list[str], mark: str) -> pl.DataFrame:
    numbers = cell_numbers.to_numbers(cells[names], mark)
    for column in filter(pl.Series.has_nulls, numbers):
        # A row with no label, such as a total or a line cut short, is dropped later whatever it holds.
        faulty = cells.filter(column.is_null() & cells[LABEL].is_not_null())
        if len(faulty):
            raise InputError(
                f"{path}, line {faulty[ROW][0]}: {column.name} is {faulty[column.name][0]!r}, which is no number "
                f"(this file's decimal mark is {mark!r}); mend it, or name the column in --ignore-columns"
            )
    return numbers.select(pl.all().cast(pl.Float32).fill_null(float("nan")))
