"""A unit's own learning of its site's ranges. docs/reference/anomaly-score.md describes the method.

Ranges change only at the end of a day, so each day is judged by those before it, and nothing can excuse itself.
"""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roadwatch.meter.batch import Rows
from roadwatch.meter.features import BASELINE_FEATURES, DEFINITION_VERSION, FEATURES
from roadwatch.meter.settings import FlowRules
from roadwatch.models.baseline_limits import BaselineLimits
from roadwatch.site.ranges.day import Day
from roadwatch.site.ranges.highest import Highest, excess
from roadwatch.site.ranges.method import (
    ALARMS_PER_YEAR,
    DAY,
    REACHED,
    SUSTAINED,
    TYPICAL,
    YEAR,
    limit_fields,
    margin,
    sustained,
)
from roadwatch.site.ranges.saving import Part, highest_arrays, restore_highest

FORMAT_VERSION = 1
# Three times the ranges. What follows an outage, which the days that were tried may not have had, comes near that.
LEAST = TYPICAL + math.log(3)  # of a threshold
STEADY = TYPICAL + math.log(4)  # a day whose sustained departures stay within this shows the site to be steady
TRIED_DAYS = 7  # that set the threshold
GENERATION = 32  # days. Two are kept, so that a value is forgotten when it has not come for a month or two.
RELEARNING = 3  # ends of days, until a feature whose meaning has changed is judged again
SMALL_CHANGE = 1.5  # times, in a timeout or in when rows are made. The threshold has room for that.
WINDOWS = {"burst_window": ".burst.", "recent_window": ".recent.", "long_window": ".long."}


class RangeLearner:
    def __init__(self) -> None:
        # Set for captures: the time between a saved state's last packet and the next is then a silence, as it would be
        # within one capture. A unit was switched off for that time.
        self.bridges_gaps = False
        self._start_again()

    def _start_again(self) -> None:
        self.limits: BaselineLimits | None = None  # none until the first day has ended
        self.is_judging = False
        self._day = Day()
        # Each is this generation's and the one before's. What departs is ranked by day, not by minute.
        self._ordinary = [Highest(REACHED), Highest(REACHED)]
        self._departing = [Highest(REACHED), Highest(REACHED)]
        self._days = 0
        self._levels: list[float] = []  # the highest sustained departure of each day that was tried
        self._rules: FlowRules | None = None
        self._judged_from = dict.fromkeys(BASELINE_FEATURES, 0)  # in days

    def learn(
        self, rows: Rows, learnable: NDArray[np.bool_], attack_begins: NDArray[np.bool_]
    ) -> Iterator[tuple[int, NDArray[np.float32], BaselineLimits]]:
        """Yields the stretches that are to be judged: the first row's index, each row's excess, and by what limits."""
        start = 0
        while True:
            subjects, values, limits = rows.subjects[start:], rows.values[start:], self.limits
            beyond = excess(values, limits) if limits else np.zeros(len(values), np.float32)
            threshold = limits.threshold if limits and self.is_judging else np.inf
            taken = self._day.feed(
                subjects, values, learnable[start:], attack_begins[start:], beyond + TYPICAL, threshold
            )
            if limits and self.is_judging:
                yield start, beyond[:taken], limits
            if taken == len(values):
                return
            start += taken
            self._end_day()

    def advance(self, now: int) -> None:
        while self._day.advance(now):
            self._end_day()

    def finish(self) -> None:
        self._day.release()
        if self._day.minutes >= DAY:
            self._end_day()

    def follow_rules(self, rules: FlowRules) -> None:
        """Rows come under these from now on. What a bundle's models read of them makes no difference."""
        if rules is self._rules:
            return
        former, self._rules = asdict(self._rules or rules), rules
        numbers = {name: value for name, value in asdict(rules).items() if type(value) in (int, float)}
        factors = {name: max(value / former[name], former[name] / value) for name, value in numbers.items()}
        spans = [span for name, span in WINDOWS.items() if factors.pop(name) > 1]
        if stale := [one.name for one in FEATURES if any(span in one.left + one.right for span in spans)]:
            self._relearn(stale)
        if max(factors.values()) > SMALL_CHANGE:  # flows are cut otherwise, which may move any feature: try them first
            self.is_judging, self._levels = False, []

    def progress(self) -> dict[str, Any]:
        """While it is not judging, `judges_in_seconds` is the soonest that it may."""
        waiting = (1 if self.limits else 2) * DAY - self._day.minutes
        return {
            "judging": self.is_judging,
            "learnt_seconds": 60 * (self._days * DAY + self._day.minutes),
            "judges_in_seconds": 0 if self.is_judging else 60 * waiting,
            "kinds": len(self.limits.highs) - 1 if self.limits else len(self._day.ordinary),
        }

    def saved(self) -> Part:
        header = {
            "feature_version": DEFINITION_VERSION,
            "rules": self._rules and asdict(self._rules),
            "judged_from": self._judged_from,
            "days": self._days,
            "stamp": self._day.stamp,
            "levels": self._levels,
            "judging": self.is_judging,
        }
        part = {
            "version": np.array(FORMAT_VERSION),
            "header": np.array(json.dumps(header).encode()),
            "minutes": self._day.levels[: self._day.minutes].copy(),
        }
        return part | highest_arrays(self._highest())

    def restore(self, part: Part) -> None:
        """An empty part starts again. So does a damaged one, which raises ValueError."""
        self._start_again()
        try:
            if part:
                self._restore(part)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            self._start_again()
            raise ValueError(f"its ranges cannot be read ({error})") from error

    def _restore(self, part: Mapping[str, NDArray[Any]]) -> None:
        if part["version"] != FORMAT_VERSION:
            raise ValueError(f"their format is {part['version']}, and this roadwatch reads {FORMAT_VERSION}")
        header, minutes = json.loads(part["header"].item()), part["minutes"]
        if header["feature_version"] != DEFINITION_VERSION:
            return
        self._days, self.is_judging = int(header["days"]), bool(header["judging"])
        self._levels = [float(level) for level in header["levels"][-TRIED_DAYS:]]
        self._rules = header["rules"] and FlowRules(**header["rules"])
        if self._days < 0 or len(minutes) > DAY or not np.isfinite([*minutes, *self._levels]).all():
            raise ValueError("a value is out of range")
        self._day.levels[: len(minutes)], self._day.minutes = minutes, len(minutes)
        self._day.stamp = header["stamp"] if self.bridges_gaps else 0
        stored = header["judged_from"]
        self._judged_from = {name: int(stored.get(name, self._days + RELEARNING)) for name in BASELINE_FEATURES}
        restore_highest(self._highest(), part, list(stored))
        self._set_limits()

    def _highest(self) -> list[Highest]:
        return [self._day.ordinary, self._day.departing, *self._ordinary, *self._departing]

    def _relearn(self, features: list[str]) -> None:
        self._day.release()
        is_stale = np.array([name in features for name in BASELINE_FEATURES])
        for one in self._highest():
            one.tops[: len(one), :, is_stale] = 0
        self._judged_from |= {name: self._days + RELEARNING for name in features if name in self._judged_from}
        self._set_limits()

    def _end_day(self) -> None:
        if self.limits and np.count_nonzero(self._day.levels) >= SUSTAINED:  # a silent day shows nothing
            level = float(sustained(self._day.levels).max())
            if level <= (self.limits.threshold if self.is_judging else STEADY):
                self.is_judging, self._levels = True, [*self._levels, min(level, STEADY)][-TRIED_DAYS:]
        self._days += 1
        self._ordinary[0].merge(self._day.ordinary)
        self._departing[0].merge(self._day.departing)
        self._day.begin()
        if self._days % GENERATION == 0 and len(self._ordinary[0]):  # a link that is down forgets nothing
            for generations in (self._ordinary, self._departing):
                generations.reverse()
                generations[0].clear()
        self._set_limits()

    def _set_limits(self) -> None:
        highest = [Highest(REACHED), Highest(REACHED)]
        for both, generations in zip(highest, (self._ordinary, self._departing), strict=True):
            for one in generations:
                both.merge(one)
        allowed = ALARMS_PER_YEAR * max(1, len(self._levels)) * DAY / YEAR
        features = [name for name, day in self._judged_from.items() if day <= self._days]
        fields = limit_fields(highest, features, max(LEAST, max(self._levels, default=0) + margin(allowed)))
        self.limits = BaselineLimits(fields, is_learnt=True) if fields["kinds"] else None
        self.is_judging &= self.limits is not None
