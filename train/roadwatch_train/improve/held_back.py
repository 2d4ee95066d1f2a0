"""The part of the user's ordinary traffic that a trial is not fitted to, so that its false alarms can be counted."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from roadwatch_train.data.captures.labels import Capture
from roadwatch_train.evaluate.evaluation import DAY
from roadwatch_train.evaluate.intervals import poisson
from roadwatch_train.evaluate.matching import Outcome
from roadwatch_train.improve.rows import Lesson

EVERY = 4  # one capture in so many is held back; of fewer captures, that share of each one's time


class HeldBack:
    def __init__(self, captures: Sequence[Capture], lessons: Sequence[Lesson]) -> None:
        ordinary = {one: lesson.times for one, lesson in zip(captures, lessons, strict=True) if not one.attacks}
        self.is_whole = len(ordinary) >= EVERY
        if self.is_whole:
            self._starts = dict.fromkeys(list(ordinary)[EVERY - 1 :: EVERY], -math.inf)
        else:
            self._starts = {one: times.max() - np.ptp(times) / EVERY for one, times in ordinary.items() if len(times)}
        self.captures = self._starts.keys()
        self.rest = [
            lesson.where(lesson.times < self._starts.get(one, math.inf))
            for one, lesson in zip(captures, lessons, strict=True)
        ]

    def false_alarms(self, outcomes: Sequence[Outcome]) -> dict[str, Any]:
        held = [outcome for outcome in outcomes if outcome.capture in self._starts]
        count = sum(one.last >= self._starts[outcome.capture] for outcome in held for one in outcome.unmatched)
        days = sum(outcome.observed.seconds for outcome in held) / DAY / (1 if self.is_whole else EVERY)
        return {"false": int(count), "days": days, "per_day": poisson(int(count), days)}
