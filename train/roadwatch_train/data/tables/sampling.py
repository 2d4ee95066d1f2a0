"""Holds a bounded random sample of rows that go by once. Each row draws a number, and the lowest draws stay."""

import numpy as np
import polars as pl

from roadwatch.tables.columns import LABEL

DRAW = "\0draw"
MOST_ROWS, MOST_CELLS = 2_000_000, 100_000_000  # by default; training on so many stays within 4 GiB
RESERVED = 0.1  # of the sample is shared evenly among the labels, so that a rare one keeps all its rows
SLACK = 1.2  # the sample is thinned when it has grown by this much


def default_size(columns: int) -> int:
    return min(MOST_ROWS, MOST_CELLS // columns)


class Sample:
    def __init__(self, size: int | None, seed: int) -> None:
        self._size, self._random = size, np.random.default_rng(seed)
        self._batches: list[tuple[int, pl.DataFrame]] = []  # each with its file's number
        self._held = 0
        self._rate = 1.0  # draws below it stay
        self._rates: dict[str, float] = {}  # by label, for those that were there at the last thinning

    def admitted(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Those that may stay, with their DRAW. Only they need be parsed, and then added."""
        return self._staying(rows.with_columns(pl.Series(DRAW, self._random.random(len(rows)))))

    def add(self, file: int, rows: pl.DataFrame) -> None:
        self._batches.append((file, rows))
        self._held += len(rows)
        if self._size and self._held > SLACK * self._size:
            self._thin(self._size)

    def finish(self) -> dict[int, list[pl.DataFrame]]:
        """The batches of each file."""
        if self._size and self._held > self._size:
            self._thin(self._size)
        files: dict[int, list[pl.DataFrame]] = {}
        for file, rows in self._batches:
            files.setdefault(file, []).append(rows.drop(DRAW))
        self._batches = []
        return files

    def _staying(self, rows: pl.DataFrame) -> pl.DataFrame:
        if not self._rates:
            return rows
        return rows.filter(pl.col(DRAW) < pl.col(LABEL).fill_null("").replace_strict(self._rates, default=1.0))

    def _thin(self, size: int) -> None:
        draws = pl.concat(rows.select(pl.col(LABEL).fill_null(""), DRAW) for _, rows in self._batches)
        ordered = {label: np.sort(rows[DRAW].to_numpy()) for (label,), rows in draws.group_by(LABEL)}
        least = max(1, int(RESERVED * size) // len(ordered))
        others = np.concatenate([own[least:] for own in ordered.values()])
        room = max(0, size - (len(draws) - len(others)))
        if room < len(others):
            self._rate = min(self._rate, float(np.partition(others, room)[room]))
        for label, own in ordered.items():
            reserved = float(own[least]) if len(own) > least else 1.0
            self._rates[label] = min(self._rates.get(label, 1.0), max(self._rate, reserved))
        for index, (file, rows) in enumerate(self._batches):  # in place, so that only one batch is held twice
            self._batches[index] = file, self._staying(rows)
        self._held = sum(len(rows) for _, rows in self._batches)
