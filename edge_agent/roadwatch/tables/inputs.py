"""From a table's cells to a model's inputs, whether they come from a file, a data frame or dictionaries."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roadwatch.errors import InputError
from roadwatch.meter.batch import Values
from roadwatch.tables.columns import identifying_names, plain_name, standard_names
from roadwatch.tables.numbers import UNDEFINED, decimal_mark, to_number

Cells = Sequence[Any] | NDArray[Any]  # of one column: numbers, their text, or None
NO_CATEGORY = {*UNDEFINED, "nan", "(empty)"}


def category_of(cell: object) -> str:
    text = unicodedata.normalize("NFKC", str(cell)).strip().casefold()
    return "" if text in NO_CATEGORY else text


def category_feature(column: str, category: str) -> str:
    return f"{column}={category}"


@dataclass(frozen=True)
class Inputs:
    features: Sequence[str]
    undefined_is_zero: bool = False  # as in training, for other meters' tables, which leave cells empty
    # By feature: a column of text, and the category for which the feature is 1. Other features are columns of numbers.
    categories: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @cached_property
    def numeric(self) -> list[str]:
        return [name for name in self.features if name not in self.categories]

    @cached_property
    def textual(self) -> list[str]:
        return list(dict.fromkeys(column for column, _ in self.categories.values()))

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(self.numeric + self.textual))

    def places(self, header: Sequence[str]) -> dict[str, list[int]]:
        """Where the header has each of the columns. It may have one twice, or not at all."""
        standard: dict[str, list[int]] = {}
        plain: dict[str, list[int]] = {}
        for at, (cell, name) in enumerate(zip(header, standard_names(list(header)), strict=True)):
            standard.setdefault(name, []).append(at)
            plain.setdefault(plain_name(cell), []).append(at)
        standard = {name: [at] for name, at in identifying_names(list(header)).items()} | standard
        found = {name: standard.get(name) or plain.get(plain_name(name)) for name in self.columns}
        return {name: places for name, places in found.items() if places}

    def lack(self, places: Mapping[str, object]) -> InputError:
        missing = [name for name in self.columns if name not in places]
        hint = "; a bundle scores only the kind of table that it was trained on" * (len(missing) > len(places))
        if not places:
            return InputError(f"has none of the bundle's columns, such as {missing[0]!r}{hint}")
        listed = ", ".join(map(repr, missing[:5])) + ", ..." * (len(missing) > 5)
        return InputError(f"lacks {len(missing)} of the bundle's {len(self.columns)} columns: {listed}{hint}")


class CellReader:
    """Reads the batches under one header. `place` is what an error calls a row: "line" or "row"."""

    def __init__(self, inputs: Inputs, header: Sequence[str], place: str, separator: str = ",") -> None:
        places = inputs.places(header)
        if len(places) < len(inputs.columns):
            raise inputs.lack(places)
        self.inputs, self._header, self._place, self._separator = inputs, header, place, separator
        self.numeric_at = [places[name][0] for name in inputs.numeric]
        self.text_at = {name: places[name][0] for name in inputs.textual}
        self.copies = [(first, other) for first, *others in places.values() for other in others]
        self.mark: str | None = None
        self.zeroed: Counter[str] = Counter()  # by feature

    @property
    def has_decimal_points(self) -> bool:
        return self.mark == "." or (self.mark is None and self._separator == ",")

    def values(self, rows: Sequence[int], column: Callable[[int], Cells]) -> Values:
        """`rows` are their numbers, and `column` gives the cells under one place in the header."""
        for first, other in self.copies:
            for row, one, another in zip(rows, column(first), column(other), strict=True):
                if str(one).strip() != str(another).strip():
                    raise InputError(f"{self._place} {row}: the two columns named {self._name(first)!r} differ")
        columns = [column(at) for at in self.numeric_at]
        textual = [cells for cells in columns if not isinstance(cells, np.ndarray) or cells.dtype.kind in "OU"]
        by_row = (cell for row in zip(*textual, strict=True) for cell in row if isinstance(cell, str))
        self.mark = self.mark or decimal_mark(by_row)
        numbers = np.empty((len(columns), len(rows)), np.float32)
        with np.errstate(over="ignore"):
            for position, (at, cells) in enumerate(zip(self.numeric_at, columns, strict=True)):
                numbers[position] = self._numbers(rows, at, cells)
        return self.completed(np.ascontiguousarray(numbers.T), rows, column)

    def completed(self, numbers: Values, rows: Sequence[int], column: Callable[[int], Cells]) -> Values:
        """The inputs, from the numeric columns as they were parsed."""
        inputs = self.inputs
        if not np.isfinite(numbers).all():
            undefined = ~np.isfinite(numbers)
            if not inputs.undefined_is_zero:
                row, position = np.argwhere(undefined)[0]
                at = self.numeric_at[position]
                raise self._fault(rows[row], at, column(at)[row], "is not a finite number")
            self.zeroed += Counter(dict(zip(inputs.numeric, undefined.sum(axis=0).tolist(), strict=True)))
            numbers[undefined] = 0
        if not inputs.categories:
            return numbers
        found = {name: np.array(list(map(category_of, column(at))), object) for name, at in self.text_at.items()}
        features = dict(zip(inputs.numeric, numbers.T, strict=True))
        features |= {feature: found[name] == category for feature, (name, category) in inputs.categories.items()}
        return np.stack([features[name] for name in inputs.features], axis=1, dtype=np.float32)

    def _numbers(self, rows: Sequence[int], at: int, cells: Cells) -> NDArray[Any]:
        if isinstance(cells, np.ndarray) and cells.ndim == 1 and cells.dtype.kind in "fiu":
            return cells
        if self.has_decimal_points or not any(isinstance(cell, str) for cell in cells):
            with suppress(ValueError, TypeError, OverflowError):
                if (numbers := np.array(cells, np.float64)).ndim == 1:
                    return numbers
        parsed: dict[str, float] = {}
        for row, cell in zip(rows, cells, strict=True):
            if (text := str(cell)) not in parsed:
                mark = self.mark if isinstance(cell, str) else "."
                try:
                    parsed[text] = to_number(text, mark, self._separator)
                except ValueError as error:
                    raise self._fault(row, at, cell, str(error)) from None
        return np.array([parsed[str(cell)] for cell in cells])

    def _name(self, at: int) -> str:
        return self._header[at].strip()

    def _fault(self, row: int, at: int, cell: object, why: str) -> InputError:
        return InputError(f"{self._place} {row}, column {self._name(at)!r}: {str(cell).strip()[:40]!r} {why}")
