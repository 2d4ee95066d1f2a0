"""Labelled rows, whether they came from flow tables or from captures, and the record of what was done to them."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from roadwatch.meter.batch import Values

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Scores = NDArray[np.float64]
Json = dict[str, Any]


class Role(Enum):
    """What a column is, which decides the protocols that may use it. The value says why others leave it out."""

    METERED = "is measured by the meter"
    UNMETERED = "cannot be reproduced by the meter"
    WINDOW = "is derived from neighbouring rows"
    ZERO_FLAG = "is study 2's added flag"
    CLOCK = "can hold the time of the flow"
    ADDRESS = "identifies a host"
    SOURCE_PORT = "identifies a flow"
    DEST_PORT = "identifies a port"
    ADDED = "was added to a known table, so the meter lacks it"
    TABLE = "is not measured by the meter"  # another meter's, or one that the user asked for
    IDENTIFIER = "has cells that identify a flow or a host"
    LABEL = "is derived from the label"


class Column(NamedTuple):
    name: str
    group: str
    role: Role
    category: str | None = None  # it is 1 where the column `group` has this text


@dataclass
class Audit:
    entries: list[Json] = field(default_factory=list)

    def add(self, action: str, count: int, what: str, why: str) -> None:
        """Like entries add up, and one that counts nothing is not kept."""
        for entry in self.entries:
            if (entry["action"], entry["what"], entry["why"]) == (action, what, why):
                entry["count"] += int(count)
                return
        if count:
            self.entries.append({"action": action, "count": int(count), "what": what, "why": why})

    def dropped(self) -> list[str]:
        return [f"{entry['count']:,} {entry['what']}" for entry in self.entries if entry["action"] == "dropped"]


@dataclass(frozen=True)
class Dataset:
    values: Values  # always finite
    columns: list[Column]
    labels: Indices  # into `classes`
    classes: list[str]  # Benign comes first
    # Never a model's input. Always `file` and `row`. Where known: `start` and `end` in microseconds, `day`,
    # `direction`. For captures: `network`, and either the `part` that it is in or a `group` to keep together.
    context: pl.DataFrame
    source: Json  # the dialect, and all else that gives the columns their meaning
    files: list[Json]
    audit: Audit

    def take(self, rows: Indices, names: list[str]) -> Values:
        known = [column.name for column in self.columns]
        return self.values[np.ix_(rows, np.array([known.index(name) for name in names], np.intp))]

    def names(self, *roles: Role) -> list[str]:
        return [column.name for column in self.columns if column.role in roles]

    def obstacle(self, features: list[str]) -> str | None:
        """Why a model of these columns cannot run on packets; None if it can."""
        if not self.source["rules"]:
            if self.source["is_foreign"]:
                return "roadwatch's meter does not measure this table's columns"
            return "the table's header is not that of a CICFlowMeter build whose flows the meter can cut"
        faulty = [column for column in self.columns if column.name in features and column.role is not Role.METERED]
        if not faulty:
            return None
        more = f", and the meter lacks {len(faulty) - 1} more of the inputs" * (len(faulty) > 1)
        return f"the input {faulty[0].name!r} {faulty[0].role.value}{more}"

    def reading(self, features: list[str]) -> Json | None:
        """How `score` gets these columns from a table. None if it cannot, since training derived some of them."""
        used = [column for column in self.columns if column.name in features]
        if any(column.role in (Role.WINDOW, Role.ZERO_FLAG) for column in used):
            return None
        return {"categories": {one.name: [one.group, one.category] for one in used if one.category is not None}}

    def counts(self, rows: Indices | slice) -> dict[str, int]:
        return dict(
            zip(self.classes, np.bincount(self.labels[rows], minlength=len(self.classes)).tolist(), strict=True)
        )


def fingerprints(values: Values) -> NDArray[np.uint64]:
    """Equal for equal rows."""
    return pl.from_numpy(values, orient="row").hash_rows().to_numpy()
