"""The inventory's incidents. Each is about one entry, and lasts as long as that entry does what was reported."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from roadwatch.decode.packet import KIND_ARP, SECOND, Address, mac_text, protocol_name, to_ip
from roadwatch.events import Alert, Reason, State
from roadwatch.incidents.classes import DEVICE_SILENT, NEW_CONNECTION, attack_class
from roadwatch.incidents.roles import Roles
from roadwatch.incidents.tracking.incident import Incident, Key
from roadwatch.incidents.tracking.tracker import OpenIncident
from roadwatch.meter.batch import SUBJECT, Subject
from roadwatch.models.bundle import Bundle
from roadwatch.models.scoring import Evidence
from roadwatch.site.inventory.clock import HOUR, MINUTE, SiteClock

QUIET = HOUR  # after which it is over; also the time between updates
BURST, INTERVAL = 8, 10 * MINUTE  # incidents of one class at once, and between further ones
MAX_OPEN = MAX_REMEMBERED = 32
NOWHERE: Address = 0, 0
NO_ROW = Subject(*np.zeros((), SUBJECT).item())._replace(kind=KIND_ARP)
NO_FEATURES = np.zeros(0, np.float32)


class Finding(NamedTuple):
    class_name: str
    key: Hashable  # of its entry
    subject: Subject  # who and what, in the form of a row; without times
    reasons: list[Reason]
    since: int  # monotonic
    heard: Callable[[], int]  # when it was last so


@dataclass
class _Open:
    finding: Finding
    ongoing: OpenIncident
    heard: int = 0


def reason(feature: str, text: str, value: float = 1, usual: float = 0) -> Reason:
    return Reason(feature=feature, value=value, usual=usual, weight=1, text=text)


def dismissed_by(alert: Alert) -> Hashable:
    """What a dismissal of this alert covers."""
    if (name := alert["roadwatch"]["class"]) == NEW_CONNECTION:
        return name, alert.get("src_ip"), alert.get("dest_ip"), alert.get("proto"), alert.get("dest_port")
    return name, alert.get("ether", {}).get("src_mac")


class Findings:
    def __init__(
        self, clock: SiteClock, bundle: Callable[[], Bundle], report: Callable[[OpenIncident, State, int], None]
    ) -> None:
        self.total = self.held_back = 0
        self.clock = clock
        self._bundle, self._on_report = bundle, report
        self._open: dict[tuple[str, Hashable], _Open] = {}
        self._closed: dict[tuple[str, Hashable], tuple[Hashable, int]] = {}  # their identities and sequences
        self._spent_until: dict[str, int] = {}
        self._dismissed: set[Hashable] = set()

    def __len__(self) -> int:
        return len(self._open)

    def is_open(self, class_name: str, key: Hashable) -> bool:
        return (class_name, key) in self._open

    def reasons(self, incident: Incident) -> list[Reason]:
        return next(one.finding.reasons for one in self._open.values() if one.ongoing.incident is incident)

    def dismiss(self, alerts: Sequence[Alert]) -> None:
        self._dismissed = set(map(dismissed_by, alerts))
        for name, key in [at for at, one in self._open.items() if self.is_dismissed(at[0], one.finding.subject)]:
            self.close(name, key)

    def is_dismissed(self, class_name: str, row: Subject) -> bool:
        if not self._dismissed:
            return False
        if class_name != NEW_CONNECTION:
            return (class_name, mac_text(row.mac)) in self._dismissed
        ends = str(to_ip(row.src)), str(to_ip(row.dst))
        return (class_name, *ends, protocol_name(row.proto), row.dst_port or None) in self._dismissed

    def report(self, finding: Finding) -> None:
        """Opens its incident. One that is open is updated if it has come to know a device's address."""
        if one := self._open.get((finding.class_name, finding.key)):
            if one.finding.subject.src == NOWHERE != finding.subject.src:
                one.finding, one.ongoing.incident, one.heard = finding, self._incident(finding), 0
                self._tell(one, "update")
        elif not self.is_dismissed(finding.class_name, finding.subject) and self._has_room(finding.class_name):
            self._begin(finding)

    def close(self, class_name: str, key: Hashable) -> None:
        if one := self._open.get((class_name, key)):
            self._tell(one, "close")
            del self._open[class_name, key]
            self._closed[class_name, key] = one.ongoing.identity, one.ongoing.sequence
            if len(self._closed) > MAX_REMEMBERED:
                del self._closed[next(iter(self._closed))]

    def take_in(self, class_name: str, key: Hashable) -> None:
        """Closes its incident, and says why, or it would seem to have ended."""
        if one := self._open.get((class_name, key)):
            learnt = reason("learnt", "it has lasted for days, so it is now taken as part of the site")
            one.finding = one.finding._replace(reasons=[learnt, *one.finding.reasons[:2]])
            self.close(class_name, key)

    def close_all(self) -> None:
        for class_name, key in list(self._open):
            self.close(class_name, key)

    def tend(self) -> None:
        for (class_name, key), one in list(self._open.items()):
            if self.clock.now - self._last_seen(one) >= QUIET * SECOND:
                self.close(class_name, key)
            elif self.clock.now - one.ongoing.reported_at >= QUIET * SECOND:
                self._tell(one, "update")

    def _has_room(self, class_name: str) -> bool:
        now, spent_until = self.clock.now, self._spent_until.get(class_name, 0)
        is_crowded = sum(name == class_name for name, _ in self._open) >= MAX_OPEN
        if is_crowded or spent_until - now > (BURST - 1) * INTERVAL * SECOND:
            self.held_back += 1
            return False
        self._spent_until[class_name] = max(spent_until, now) + INTERVAL * SECOND
        return True

    def _begin(self, finding: Finding) -> None:
        now, at = self.clock.now, (finding.class_name, finding.key)
        self.total += at not in self._closed
        identity, sequence = self._closed.pop(at, ((*at, now - self.clock.offset), 0))
        self._open[at] = _Open(finding, OpenIncident(self._incident(finding), identity, now, sequence))
        self._tell(self._open[at], "open")

    def _incident(self, finding: Finding) -> Incident:
        name, now, offset = finding.class_name, self.clock.now, self.clock.offset
        row = finding.subject._replace(time=now, last=finding.since, offset=offset, start=finding.since - offset)
        source, target = (None if host == NOWHERE else host for host in (row.src, row.dst))
        evidence = Evidence(row, name, 1, 1, NO_FEATURES, self._bundle())
        incident = Incident(Key(attack_class(name).family, source or row.mac), evidence)
        incident.add(evidence, Roles(source, name != DEVICE_SILENT, target, row.mac or None))
        if name != NEW_CONNECTION and not row.proto:  # a device as such has no protocol
            incident.summary.protocols.weights.clear()
        return incident

    def _last_seen(self, one: _Open) -> int:
        """Brings its times up to date."""
        incident = one.ongoing.incident
        row = incident.latest.subject
        if row.offset > self.clock.offset:  # monotonic time has cut a silence short
            incident.backdate(row.offset - self.clock.offset)
        else:
            incident.latest = incident.latest._replace(subject=row._replace(offset=self.clock.offset))
        if (heard := one.finding.heard()) > one.heard:
            one.heard, incident.summary.last_seen = heard, max(heard, incident.summary.last_seen)
        return incident.summary.last_seen

    def _tell(self, one: _Open, state: State) -> None:
        self._last_seen(one)
        one.ongoing.sequence += 1
        one.ongoing.reported_at = self.clock.now
        self._on_report(one.ongoing, state, self.clock.now)
