"""Turns the rows that the bundle's models take for attacks into incidents."""

from collections.abc import Callable

from roadwatch.events import Counts, Reason
from roadwatch.incidents.attack_hosts import hosts_of
from roadwatch.incidents.classes import is_possible
from roadwatch.incidents.dhcp import DhcpServers
from roadwatch.incidents.reasons.choice import reasons_for
from roadwatch.incidents.source import Batch, EvidenceSource, Report
from roadwatch.incidents.tracking.candidates import OpeningRule
from roadwatch.incidents.tracking.incident import Incident
from roadwatch.meter.batch import Subject
from roadwatch.meter.settings import NATIVE
from roadwatch.models.budget import ClassifierBudget
from roadwatch.models.scoring import find_evidence

SURE_ROWS = 3  # open an incident, and so do as many less sure ones as are worth that
SURE_SPELLS = 12  # a slow attack has spells of a row or two, minutes apart

OPENING = OpeningRule(
    lambda one: one.sure_rows / SURE_ROWS,
    second_incident=5,  # a few rows of a known attack are often taken for another family's
    on_a_prefix=3,  # a network has more stray rows than one host
    slow_strength=lambda one: min(one.spells, one.sure_rows) / SURE_SPELLS,
)


class ModelSource(EvidenceSource):
    def __init__(self, report: Report, suppresses: Callable[[Subject, str], bool]) -> None:
        super().__init__(OPENING, report)
        self._suppresses = suppresses
        self._budget = ClassifierBudget()
        self._dhcp = DhcpServers()
        self._reported = 0

    def observe(self, batch: Batch) -> None:
        self._dhcp.note(batch.rows.subjects)
        # CICFlowMeter's rules hide protocols and replies, so nothing can be ruled out of their rows.
        is_native = batch.bundle.manifest.rules.dialect == NATIVE
        found = find_evidence(batch.bundle, batch.rows, self._budget, is_possible if is_native else None)
        for suspect in found:
            batch.suspected.append(suspect.subject)
            if not (evidence := self._dhcp.explain(suspect)):
                continue
            if self._suppresses(evidence.subject, evidence.class_name):
                batch.suppressed.add(evidence.subject)
            elif incident := self.tracker.add(evidence):
                self._reported += 1
                batch.reported.add(evidence.subject)
                batch.attack_hosts += hosts_of(incident)

    def reasons(self, incident: Incident) -> list[Reason]:
        evidence = incident.best_evidence
        return reasons_for(evidence.bundle, evidence.values, evidence.class_name, evidence.counts)

    def counters(self) -> dict[str, Counts]:
        # The meter counted every row that it made as scored.
        shed = self._budget.shed
        rows = {"scored": -shed, "shed": shed, "over_budget": shed, "reported": self._reported}
        return {"rows": rows} | super().counters()
