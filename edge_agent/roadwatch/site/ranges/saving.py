"""Highest values as the arrays of a site's state. docs/reference/formats.md describes the format."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roadwatch.meter.features import BASELINE_FEATURES
from roadwatch.site.ranges.highest import Highest

Part = dict[str, NDArray[Any]]


def highest_arrays(highest: Sequence[Highest]) -> Part:
    """Copies, of the slots that are in use."""
    return {
        f"{name}{number}": getattr(one, name)[: len(one)].copy()
        for number, one in enumerate(highest)
        for name in ("kinds", "counts", "tops")
    }


def restore_highest(highest: Sequence[Highest], part: Mapping[str, NDArray[Any]], features: list[str]) -> None:
    """`features` name the stored columns. One that is not among them starts at 0."""
    columns = [features.index(name) if name in features else -1 for name in BASELINE_FEATURES]
    for number, one in enumerate(highest):
        kinds, counts, tops = (part[f"{name}{number}"] for name in ("kinds", "counts", "tops"))
        if tops.shape[1:] != (one.tops.shape[1], len(features)) or not (np.isfinite(tops) & (tops >= 0)).all():
            raise ValueError("their parts do not agree")
        for kind, count, values in zip(kinds, counts, np.pad(tops, [(0, 0), (0, 0), (0, 1)]), strict=True):
            one.put(kind, count, values[:, columns])
