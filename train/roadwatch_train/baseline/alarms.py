"""How many Anomaly incidents a record would have raised, and the threshold that keeps them to a number.

A sample does not say whose a row is, so all rows count as one source's. That errs toward more incidents.
"""

import math

import numpy as np

from roadwatch.incidents.tracking.incident import MINUTE, QUIET
from roadwatch.meter.batch import Values
from roadwatch.site.baseline import Baseline
from roadwatch.site.ranges.method import OUT_OF, Levels, margin, sustained
from roadwatch_train.baseline.records import Record

STEP = 0.01


class Backtest:
    """Records, as a baseline would have judged them."""

    def __init__(self, baseline: Baseline) -> None:
        self.minutes = 0
        self._baseline = baseline
        self._levels = [np.zeros(1, np.float32)]
        self._worst: tuple[float, Values] | None = None

    @property
    def levels(self) -> Levels:
        return np.concatenate(self._levels)

    def add(self, record: Record) -> None:
        self.minutes += record.length
        if not len(record.values):
            return
        departures = self._baseline.departures(record.values)
        levels = sustained_levels(record, departures)
        self._levels.append(levels)
        if self._worst is None or levels.max() > self._worst[0]:
            during = (levels.argmax() - OUT_OF < record.minutes) & (record.minutes <= levels.argmax())
            self._worst = levels.max(), record.values[(departures * during).argmax()].copy()

    def worst_text(self) -> str:
        """The reasons for the highest sustained departure."""
        reasons = self._baseline.reasons(self._worst[1]) if self._worst else []
        return " / ".join(reason["text"] for reason in reasons)


def sustained_levels(record: Record, departures: Levels) -> Levels:
    """For each minute, the highest threshold at which an incident would open then."""
    by_minute = np.zeros(record.length, np.float32)
    np.maximum.at(by_minute, record.minutes, departures)
    return sustained(by_minute)


def alarms(levels: Levels, threshold: float) -> int:
    above = np.flatnonzero(levels > threshold)
    return int(np.count_nonzero(np.diff(above, prepend=-math.inf) > QUIET // MINUTE))


def threshold_for(levels: Levels, allowed: float, floor: float) -> float:
    """`allowed` alarms are expected in as long as `levels` lasts. `floor` is the least that counts as a departure."""
    # From above, because a low threshold also gives few alarms: one that never ends.
    threshold = max(floor, float(levels.max()))
    while threshold - STEP > floor and alarms(levels, threshold - STEP) <= allowed:
        threshold -= STEP
    return threshold + margin(allowed)
