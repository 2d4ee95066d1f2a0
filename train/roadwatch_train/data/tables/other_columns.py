"""Inputs from the columns that no meter of ours has: a foreign table's, and those added to a known one."""

import polars as pl

from roadwatch.models.manifest import BENIGN
from roadwatch.tables.inputs import category_feature, category_of
from roadwatch_train.data.dataset import Column, Role
from roadwatch_train.data.tables.clocks import YEAR_2000, YEAR_2100

MOST_CATEGORIES = 16  # of one column; its rarer texts are told apart from these, but not from each other
MOSTLY, NEARLY_ALL = 0.5, 0.9
ADDRESS = r"^((\d{1,3}\.){3}\d{1,3}|[0-9a-f]{0,4}(:[0-9a-f]{0,4}){2,7})$"  # or a MAC, or a time of day

Inputs = list[tuple[Column, pl.Series]]


def inputs_from(cells: pl.Series, labels: pl.Series, role: Role, *, is_trusted: bool) -> Inputs:
    """Text gives a flag for each category. Unless the column is trusted, its cells may show another role."""
    name = cells.name
    if cells.dtype == pl.Float32:
        return [(Column(name, name, role if is_trusted else _role_of_numbers(cells) or role), cells)]
    texts = cells.fill_null("")
    texts = texts.replace_strict({text: category_of(text) for text in texts.unique()}, return_dtype=pl.String)
    if not is_trusted and (other := _role_of_text(texts, labels)):
        return [(Column(name, name, other), texts.rank("dense").cast(pl.Float32))]
    counts = texts.rename("text").value_counts().sort("count", "text", descending=[True, False])
    features = {category_feature(name, category): category for category in counts["text"].head(MOST_CATEGORIES).sort()}
    return [
        (Column(feature, name, role, category), (texts == category).alias(feature))
        for feature, category in features.items()
    ]


def _role_of_numbers(cells: pl.Series) -> Role | None:
    if any(cells.is_between(YEAR_2000 * unit, YEAR_2100 * unit).all() for unit in (1e0, 1e3, 1e6, 1e9)):
        return Role.CLOCK
    counts_rows = cells.is_sorted() and cells.n_unique() > NEARLY_ALL * len(cells)
    return Role.IDENTIFIER if counts_rows else None


def _role_of_text(texts: pl.Series, labels: pl.Series) -> Role | None:
    defined = texts.filter(texts != "")
    if defined.str.contains(ADDRESS).sum() > MOSTLY * len(defined) or texts.n_unique() > MOSTLY * len(texts):
        return Role.IDENTIFIER
    benign, attacks = (set(texts.filter(side).unique()) for side in (labels == BENIGN, labels != BENIGN))
    return Role.LABEL if benign.isdisjoint(attacks) else None
