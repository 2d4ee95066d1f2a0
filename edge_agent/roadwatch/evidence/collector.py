"""Gives alerts their facts, and hands their incidents' packets to a sink. It opens nothing.

A batch is recorded after the meter has had it, and up to the time of each alert in turn. So an alert's facts are of
the packets before it, however those were batched.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from roadwatch.capture.frames import Frames
from roadwatch.decode.packet import SECOND, Address, Packets
from roadwatch.events import Alert
from roadwatch.evidence.facts import Findings, findings_of
from roadwatch.evidence.parties import POISONING, Parties, parties_of
from roadwatch.evidence.pcapng import pcapng_bytes
from roadwatch.evidence.recorder import MAX_WATCHES, Recorder
from roadwatch.evidence.watch import Watch
from roadwatch.incidents.classes import OF_THE_INVENTORY, attack_class
from roadwatch.incidents.tracking.incident import Incident

GUESSING = attack_class("Dictionary Attack").family
MAX_SPOOFED = 8
END_OF_TIME = (1 << 63) - 1
# Packets are handed over ever more seldom, so that a long incident is sampled all along, and costs few writes.
FIRST_WAIT, GROWTH = 2 * SECOND, 3


class Excerpt(NamedTuple):
    """More packets for an incident's evidence."""

    incident: str
    is_first: bool  # whatever is stored under its id is from another run
    pcapng: bytes


Sink = Callable[[Excerpt], object]


class Report(NamedTuple):
    """An alert, and its incident as it was then."""

    until: int  # the monotonic time before which packets count toward it
    alert: Alert
    parties: Parties
    spoofed: list[Address]
    is_guessing: bool


def report_of(now: int, alert: Alert, incident: Incident) -> Report:
    spoofed = incident.summary.targets.listed[:MAX_SPOOFED] if incident.family is POISONING else []
    # What the inventory reports is often one packet of that very moment.
    until = now + (incident.class_name in OF_THE_INVENTORY)
    return Report(until, alert, parties_of(incident), spoofed, incident.family is GUESSING)


@dataclass
class _Followed:
    opened_at: int
    due: int  # to hand over what its watch has kept
    watch: Watch | None = None  # None while it has given way to a busier incident
    findings: Findings | None = None


class Collector:
    def __init__(self) -> None:
        self.sink: Sink | None = None
        self._recorder = Recorder()
        self._followed: dict[str, _Followed] = {}
        self._names: Mapping[int, str] = {}
        self._clock_correction = 0
        self._batch: tuple[Packets, Frames | None] | None = None
        self._next = 0  # in the batch
        self._next_due = END_OF_TIME

    def begin(self, packets: Packets, frames: Frames | None, clock_state: object) -> None:
        """Before the meter is given the packets. `complete` must follow while they are valid."""
        self._batch, self._next = (packets, frames), 0
        self._names = (frames and frames.interface_names) or self._names
        self._recorder.set_clock(clock_state)

    def complete(self, reports: list[Report], clock_correction: int, now: int) -> list[Alert]:
        """The reports are in order of time."""
        self._clock_correction = clock_correction
        for report in reports:
            self._hand_over_until(report.until)
            self._record(report.until)
            self._add_facts(report)
        self._hand_over_until(now)
        self._record(END_OF_TIME)
        self._batch = None
        return [report.alert for report in reports]

    def _record(self, until: int) -> None:
        if self._batch:
            self._next = self._recorder.record(*self._batch, self._next, until)

    def _hand_over_until(self, now: int) -> None:
        while self._next_due <= now:
            self._record(self._next_due)
            for incident, one in self._followed.items():
                if one.due == self._next_due:
                    one.due = one.opened_at + GROWTH * (one.due - one.opened_at)
                    self._hand_over(incident, one.watch)
            self._next_due = min((one.due for one in self._followed.values()), default=END_OF_TIME)

    def _add_facts(self, report: Report) -> None:
        now, details = report.until, report.alert["roadwatch"]
        incident, is_over = details["incident"], details["state"] == "close"
        followed = self._followed.setdefault(incident, _Followed(now, now + FIRST_WAIT))
        self._next_due = min(self._next_due, followed.due)
        is_new = followed.watch is None
        watch = followed.watch = followed.watch or self._new_watch(report.is_guessing)
        self._recorder.follow(watch, report.parties)
        findings = findings_of(watch, self._recorder, self._names, report.spoofed, self._clock_correction)
        if not followed.findings or findings.packets >= followed.findings.packets:  # a new watch knows only the history
            followed.findings = findings
        followed.findings.add_to(report.alert)
        if is_new or is_over:
            self._hand_over(incident, watch, is_first=details["sequence"] == 1)
        if is_over:
            self._recorder.drop(watch)
            del self._followed[incident]

    def _new_watch(self, counts_sessions: bool) -> Watch:
        watches = {incident: one.watch for incident, one in self._followed.items() if one.watch}
        if len(watches) == MAX_WATCHES:
            idlest = min(watches, key=lambda incident: watches[incident].last_seen)
            self._hand_over(idlest, watches[idlest])
            self._recorder.drop(watches[idlest])
            self._followed[idlest].watch = None
        return Watch(counts_sessions)

    def _hand_over(self, incident: str, watch: Watch | None, *, is_first: bool = False) -> None:
        packets = watch.hand_over(self._names) if watch else []
        if self.sink and (packets or is_first):
            corrected = (one._replace(time=max(0, one.time + self._clock_correction)) for one in packets)
            self.sink(Excerpt(incident, is_first, pcapng_bytes(corrected)))
