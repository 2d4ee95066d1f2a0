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


class BaselineLimits:
    def __init__(self, fields: dict[str, Any], *, has_forest: bool = True) -> None:
        """`has_forest` says that the bundle's anomaly model was fitted to the same site."""
        self.has_forest = has_forest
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
