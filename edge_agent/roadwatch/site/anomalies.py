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
from roadwatch.meter.batch import Rows, Subject
from roadwatch.meter.settings import NATIVE
from roadwatch.models.row_kinds import is_comparable
from roadwatch.models.scoring import Evidence
from roadwatch.models.session import columns_of
from roadwatch.site.baseline import Baseline, baseline_of, score_of
from roadwatch.site.ranges.budget import DepartureBudget
from roadwatch.site.ranges.learner import RangeLearner
from roadwatch.site.ranges.method import OUT_OF, SUSTAINED

OPENING = OpeningRule(
    lambda candidate: (candidate.minutes % (1 << OUT_OF)).bit_count() / SUSTAINED,
    forget_after=(OUT_OF - SUSTAINED + 2) * MINUTE,
)
OUTCOME = columns_of([f"flow_{one}" for one in ("refused", "handshake", "completed", "dns", "answered")])
REFUSALS = columns_of(["flow_packets_back", "flow_duration", "flow_packet_rate_back"])
REFUSAL_SECONDS = 60  # a flow that has been refused less often than this, over its life, has got over its outage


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
            usable &= _is_live_traffic(batch.rows)
            for start, excess, limits in self.learner.learn(batch.rows, usable & _unsuspected(batch), attack_begins):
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
        places = np.flatnonzero((excess > baseline.least_excess) & usable[stretch])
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


def _is_live_traffic(rows: Rows) -> NDArray[np.bool_]:
    """Learnt ranges leave out what an outage makes, since a unit's first days may have had none.

    That is flows which are refused or never connect, look-ups with no answer, and the last row of a flow that has timed
    out, which would make three minutes of retries look like five.
    """
    was_refused, has_handshake, is_completed, is_dns, is_answered = (rows.values[:, OUTCOME] > 0).T
    packets_back, duration, rate_back = rows.values[:, REFUSALS].T
    # A stream that is days old has few refusals for its age. If it was never answered, all that comes back is one.
    is_refused = was_refused & ((packets_back * REFUSAL_SECONDS > duration) | (~is_answered & (rate_back > 0)))
    has_failed = is_refused | (has_handshake & ~is_completed) | (is_dns & ~is_answered)
    is_live: NDArray[np.bool_] = ~has_failed & (rows.subjects["time"] - rows.subjects["last"] <= MINUTE)
    return is_live


def _unsuspected(batch: Batch) -> NDArray[np.bool_]:
    """The rows that the models took for no attack, whether or not it was declared or has opened an incident."""
    unsuspected = np.ones(len(batch.rows.subjects), bool)
    if batch.suspected:
        unsuspected &= ~np.isin(batch.rows.subjects["time"], [subject.time for subject in batch.suspected], kind="sort")
    return unsuspected
