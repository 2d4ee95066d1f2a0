"""Reports declared traffic that passes its ceiling: one Anomaly for each declaration, unless the models name it."""

from roadwatch.decode.packet import SECOND
from roadwatch.events import Reason
from roadwatch.incidents.classes import ANOMALY, attack_class
from roadwatch.incidents.source import Batch, EvidenceSource, Report
from roadwatch.incidents.tracking.candidates import OpeningRule
from roadwatch.incidents.tracking.incident import QUIET, Incident, Key
from roadwatch.meter.batch import Subject
from roadwatch.models.scoring import Evidence

GRACE = 10 * SECOND  # for the models to name the traffic first


class OverLimitSource(EvidenceSource):
    """Each period of GRACE gives one row of evidence: that of its busiest flow. Its reason's text is its key."""

    def __init__(self, report: Report) -> None:
        super().__init__(OpeningRule(lambda candidate: candidate.rows), report)
        self._waiting: dict[str, tuple[int, Evidence]] = {}  # with when it is due; soonest first
        self._named_until: dict[str, int] = {}

    def observe(self, batch: Batch) -> None:
        for place, subject, text in batch.over_ceiling:
            self.advance(subject.time)
            if subject in batch.reported:
                self._named_until[text] = subject.time + QUIET
                self._waiting.pop(text, None)
            elif text not in self._named_until:
                due, busiest = self._waiting.get(text, (subject.time + GRACE, None))
                if busiest is None or _packets(subject) > _packets(busiest.subject):
                    values = batch.rows.values[place].copy()
                    self._waiting[text] = due, Evidence(subject, ANOMALY, 1, 1, values, batch.bundle)

    def reasons(self, incident: Incident) -> list[Reason]:
        return [Reason(feature="expected", value=1, usual=0, weight=1, text=str(incident.summary.key.party))]

    def advance(self, now: int) -> None:
        if self._named_until or self._waiting:
            self._named_until = {text: until for text, until in self._named_until.items() if until > now}
            for text in [text for text, (due, _) in self._waiting.items() if due <= now]:
                self._release(text, now)
        super().advance(now)

    def finish(self, now: int) -> None:
        for text in list(self._waiting):
            self._release(text, now)
        super().finish(now)

    def _release(self, text: str, now: int) -> None:
        due, evidence = self._waiting.pop(text)
        late = evidence._replace(subject=evidence.subject._replace(time=min(due, now)))
        self.tracker.add(late, Key(attack_class(ANOMALY).family, text))


def _packets(subject: Subject) -> int:
    return subject.packets + subject.packets_back
