"""A bundle whose inputs the meter lacks. It scores tables like the one that it was trained on, and never packets."""

from typing import Any

from roadwatch.meter.features import Feature, Operation
from roadwatch.meter.settings import NO_METER, FlowRules


def check_table(table: Any, features: list[str], rules: FlowRules) -> None:
    """Of a manifest's `table`. docs/reference/bundles.md has its fields."""
    if not (rules.dialect == NO_METER and isinstance(table, dict) and table.keys() == {"obstacle", "categories"}):
        raise ValueError(f"the dialect {NO_METER!r} goes with a table that has an obstacle and categories")
    for name, pair in table["categories"].items():
        if name not in features or not isinstance(pair, list) or [type(one) for one in pair] != [str, str]:
            raise ValueError("each of a table's categories must be a feature's, and name a column and its text")


def table_features(table: dict[str, Any], features: list[str]) -> tuple[Feature, ...]:
    """Their meaning is unknown, so a reason can only quote the column."""

    def feature(name: str) -> Feature:
        if name not in table["categories"]:
            return Feature(name, "count", "flow.column", Operation.COPY, "", _quoted(name) + " was {}")
        column, category = (text.replace("|", "/") for text in table["categories"][name])
        phrase = "|".join(f"{column} {verb} {category or 'empty'}" for verb in ("was", "was not"))
        return Feature(name, "flag", "flow.column", Operation.COPY, "", phrase)

    return tuple(map(feature, features))


def _quoted(name: str) -> str:
    """For `str.format`."""
    return name.replace("{", "{{").replace("}", "}}")
