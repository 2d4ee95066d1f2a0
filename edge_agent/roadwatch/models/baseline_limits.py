"""A site's highest values for each kind of row, as a manifest holds them. docs/reference/formats.md has the format."""

from typing import Any

import numpy as np

from roadwatch.errors import InputError
from roadwatch.meter.features import FEATURES
from roadwatch.meter.settings import NATIVE
from roadwatch.models.manifest import Manifest
from roadwatch.models.row_kinds import KIND_FLAGS, KINDS
from roadwatch.models.session import columns_of

FORMAT_VERSION = 1
MOST_DEPARTURE = 1000  # a logarithm, so far more than any row has
# Added to a value and to its limit. A few retries in an outage are many times the usual, yet amount to nothing.
SLACK = np.array([{"bytes": 1000, "count": 10, "seconds": 60}.get(one.unit, 1) for one in FEATURES], np.float32)
# A unit judges after two days, which may have had no outage. So it allows for more packets and bytes.
_IS_VOLUME = [
    one.unit == "bytes" or (one.unit == "count" and one.left.endswith(("packets", "packets_back", "messages", "turns")))
    for one in FEATURES
]
LEARNT_SLACK = np.where(_IS_VOLUME, 5 * SLACK, SLACK)


class BaselineLimits:
    def __init__(self, fields: dict[str, Any], *, is_learnt: bool = False) -> None:
        """`is_learnt` marks a unit's own ranges, which have no forest fitted to the same site."""
        self.is_learnt, self.slack = is_learnt, LEARNT_SLACK if is_learnt else SLACK
        if fields["format"] != FORMAT_VERSION:
            raise ValueError(f"its format is {fields['format']!r}, and this roadwatch reads {FORMAT_VERSION}")
        self.threshold = float(fields["threshold"])
        kinds, columns = fields["kinds"], columns_of(fields["features"])
        # The last row is for kinds that the site does not have. A feature newer than the baseline has no limit.
        self.highs = np.full((len(kinds) + 1, len(FEATURES)), np.finfo(np.float32).max)
        with np.errstate(over="raise"):
            self.highs[:-1, columns] = [kind["highs"] for kind in kinds]
        self.highs[-1] = self.highs[:-1].max(axis=0)
        if not (0 < self.threshold < MOST_DEPARTURE and (self.highs >= 0).all() and np.isfinite(self.highs).all()):
            raise ValueError("it has a value out of range")
        self.row_of = np.full(KINDS, len(kinds))
        for row, kind in enumerate(kinds):
            self.row_of[sum(1 << KIND_FLAGS.index(flag) for flag in kind["flags"])] = row


def limits_of(manifest: Manifest) -> BaselineLimits | None:
    if manifest.baseline is None:
        return None
    try:
        if manifest.rules.dialect != NATIVE:
            raise ValueError("it needs roadwatch's own features")
        return BaselineLimits(manifest.baseline)
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"the bundle's baseline cannot be used ({str(error)[:200]}); make it again") from error
