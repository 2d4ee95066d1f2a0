"""The rules for ranges and thresholds, which a unit and `roadwatch baseline` share."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from roadwatch.meter.features import BASELINE_FEATURES
from roadwatch.models.baseline_limits import FORMAT_VERSION
from roadwatch.models.row_kinds import flags_of
from roadwatch.models.session import columns_of
from roadwatch.site.ranges.highest import Highest

Levels = NDArray[np.float32]

DAY = 24 * 60  # minutes
YEAR = 365 * DAY
LONGEST_WATCHED = 3 * DAY  # of a silence in a capture; beyond it, the capture's clock was set
ALARMS_PER_YEAR = 4.0  # false ones, on each unit
# A host must depart in this many minutes out of so many in a row.
SUSTAINED, OUT_OF = 4, 5
# A value counts once it has been reached in this many different minutes, so that one odd moment widens nothing.
REACHED = SUSTAINED - 1
# Where the data is too short to show so rare an alarm, each rise by this is taken to make them e times rarer.
TAIL = 0.15
TYPICAL = 0.6  # the forest's part of a departure, for ranges that have no forest


def sustained(by_minute: Levels) -> Levels:
    """From each minute's highest departure, the highest threshold at which an incident would open in that minute."""
    padded = np.concatenate([np.zeros(OUT_OF - 1, np.float32), by_minute])
    return np.sort(sliding_window_view(padded, OUT_OF), axis=1)[:, -SUSTAINED]


def margin(allowed: float) -> float:
    """What is added to a threshold that was tried for as long as `allowed` false alarms should take."""
    return TAIL * math.log(1 + 1 / allowed)


def limit_fields(highest: Sequence[Highest], features: list[str], threshold: float = 1) -> dict[str, Any]:
    """For `BaselineLimits`: the highest values that any of `highest` has had often enough."""
    highs: dict[int, NDArray[np.float32]] = {}
    columns = columns_of(features, BASELINE_FEATURES)
    for one in highest:
        for slot in np.flatnonzero(one.counts == REACHED):
            kind, reached = int(one.kinds[slot]), one.tops[slot, REACHED - 1, columns]
            highs[kind] = np.maximum(highs.get(kind, reached), reached)
    kinds = [{"flags": flags_of(kind), "highs": highs[kind]} for kind in sorted(highs)]
    return {"format": FORMAT_VERSION, "threshold": threshold, "features": features, "kinds": kinds}
