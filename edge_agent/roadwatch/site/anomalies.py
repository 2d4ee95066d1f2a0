"""Turns sustained departures from a site's ranges into Anomaly incidents.

The ranges are those of the bundle's baseline, or where it has none, those that the unit has learnt.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from roadwatch.events import Counts, Reason
from roadwatch.incidents.attack_hosts import RecentAttackHosts
from roadwatch.incidents.classes import ANOMALY
from roadwatch.incidents.source import Batch, EvidenceSource, Report
from roadwatch.incidents.tracking.candidates import OpeningRule
from roadwatch.incidents.tracking.incident import MINUTE, Incident
from roadwatch.meter.batch import Subject
from roadwatch.meter.settings import NATIVE
from roadwatch.models.row_kinds import is_comparable
from roadwatch.models.scoring import Evidence
from roadwatch.site.baseline import Baseline, baseline_of, score_of
from roadwatch.site.ranges.budget import DepartureBudget
from roadwatch.site.ranges.learner import RangeLearner
from roadwatch.site.ranges.method import OUT_OF, SUSTAINED
from roadwatch.site.ranges.outages import is_live_traffic

OPENING = OpeningRule(
    lambda candidate: (candidate.minutes % (1 << OUT_OF)).bit_count() / SUSTAINED,
    forget_after=(OUT_OF - SUSTAINED + 2) * MINUTE,
)


class AnomalySource(EvidenceSource):
    def __init__(
        self,
        report: Report,
        suppresses: Callable[[Subject, str], bool],
        learner: RangeLearner | None = None,
        is_left_to_inventory: Callable[[Subject], bool] = lambda row: False,
    ) -> None:
        """`is_left_to_inventory` tells the rows of which learnt ranges say nothing, such as those of visitors."""
        super().__init__(OPENING, report)
        self._suppresses, self.learner, self._is_left_to_inventory = suppresses, learner, is_left_to_inventory
        self._attacked = RecentAttackHosts()
        self._budget = DepartureBudget()
        self._rows = 0

    def observe(self, batch: Batch) -> None:
        rules, baseline = batch.bundle.manifest.rules, baseline_of(batch.bundle)
        if not (baseline or self.learner) or rules.dialect != NATIVE:
            return
        self._attacked.note(batch.attack_hosts)
        touched, attack_begins = self._attacked.follow(batch.rows.subjects)
        usable = is_comparable(batch.rows.subjects) & ~touched
        if baseline:
            self._judge(batch, usable, 0, baseline.excess(batch.rows.values), baseline)
        if self.learner:
            self.learner.follow_rules(rules)
            usable &= is_live_traffic(batch.rows.subjects, batch.rows.values)
            learnable = usable & _unsuspected(batch) if batch.suspected else usable
            for start, excess, limits in self.learner.learn(batch.rows, learnable, attack_begins):
                if not baseline:
                    self._judge(batch, usable, start, excess, Baseline(batch.bundle, limits))

    def advance(self, now: int) -> None:
        if self.learner:
            self.learner.advance(now)
        super().advance(now)

    def finish(self, now: int) -> None:
        if self.learner:
            self.learner.advance(now)
            self.learner.finish()
        super().finish(now)

    def reasons(self, incident: Incident) -> list[Reason]:
        evidence = incident.best_evidence
        baseline = baseline_of(evidence.bundle)  # the one that scored it, which may have been replaced since
        return baseline.reasons(evidence.values, evidence.counts) if baseline else []

    def counters(self) -> dict[str, Counts]:
        return {"anomaly": {"rows": self._rows, "shed": self._budget.shed}} | super().counters()

    def _judge(
        self, batch: Batch, usable: NDArray[np.bool_], start: int, excess: NDArray[np.float32], baseline: Baseline
    ) -> None:
        """`excess` is of the rows from `start` on."""
        rows, stretch = batch.rows, slice(start, start + len(excess))
        places = ((excess > baseline.least_excess) & usable[stretch]).nonzero()[0]
        if not len(places) or not len(places := self._budget.admit(rows.subjects[stretch], places, excess)):
            return
        departures = baseline.departures(rows.values[stretch][places])
        departs = departures > baseline.threshold
        declared = batch.suppressed | {subject for _, subject, _ in batch.over_ceiling}
        bundle = replace(batch.bundle, baseline_limits=baseline.limits)  # evidence carries what can explain it
        for place, departure in zip((start + places[departs]).tolist(), departures[departs].tolist(), strict=True):
            subject = Subject(*rows.subjects[place].tolist())
            is_left = baseline.limits.is_learnt and self._is_left_to_inventory(subject)
            if not (is_left or subject in declared or self._suppresses(subject, ANOMALY)):
                self._rows += 1
                score, values, counts = score_of(departure), rows.values[place].copy(), rows.counts_of(place)
                self.tracker.add(Evidence(subject, ANOMALY, score, score, values, bundle, counts=counts))


def _unsuspected(batch: Batch) -> NDArray[np.bool_]:
    """The rows that the models took for no attack, whether or not it was declared or has opened an incident."""
    times = batch.rows.subjects["time"]
    suspected = np.array(sorted(subject.time for subject in batch.suspected))
    unsuspected: NDArray[np.bool_] = suspected.take(suspected.searchsorted(times), mode="clip") != times
    return unsuspected
