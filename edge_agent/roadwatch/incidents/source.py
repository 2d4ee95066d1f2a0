"""The interface of all that turns rows into incidents. The detector holds a list of such sources."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from roadwatch.events import Counts, Reason, State
from roadwatch.incidents.attack_hosts import AttackHost
from roadwatch.incidents.tracking.candidates import OpeningRule
from roadwatch.incidents.tracking.incident import Incident
from roadwatch.incidents.tracking.tracker import IncidentTracker, OpenIncident
from roadwatch.meter.batch import Rows, Subject
from roadwatch.models.bundle import Bundle

Report = Callable[["EvidenceSource", OpenIncident, State, int], None]  # the last is the monotonic time


@dataclass
class Batch:
    """Rows, and what is known of them so far. Each source sees what the earlier ones added."""

    rows: Rows
    bundle: Bundle
    over_ceiling: list[tuple[int, Subject, str]]  # each row's index, and which declaration's ceiling was passed
    suspected: list[Subject] = field(default_factory=list)  # that the models take for an attack
    suppressed: set[Subject] = field(default_factory=set)  # by a declaration
    reported: set[Subject] = field(default_factory=set)  # as part of a recognised attack
    attack_hosts: list[AttackHost] = field(default_factory=list)


class EvidenceSource(ABC):
    """Each has its own tracker, so that it can neither absorb nor delay another source's incident."""

    def __init__(self, rule: OpeningRule, report: Report) -> None:
        self.tracker = IncidentTracker(rule, partial(report, self))

    @abstractmethod
    def observe(self, batch: Batch) -> None:
        """Give the tracker the evidence that these rows hold."""

    @abstractmethod
    def reasons(self, incident: Incident) -> list[Reason]:
        """Why one of its incidents was raised."""

    def advance(self, now: int) -> None:
        self.tracker.advance(now)

    def finish(self, now: int) -> None:
        self.tracker.finish(now)

    def counters(self) -> dict[str, Counts]:
        """By group of the statistics. The detector adds them to the others of the same name."""
        return {"incidents": self.tracker.counters()}
