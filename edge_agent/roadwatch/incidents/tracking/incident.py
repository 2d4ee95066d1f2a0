# cython: annotation_typing=False, cdivision=False, wraparound=True
"""One incident: the evidence gathered on it, and what that says about who, whom and what."""

import math
from collections import Counter
from collections.abc import Hashable
from typing import Any, Generic, NamedTuple, TypeVar

from roadwatch.decode.packet import KIND_V2X, SECOND, Address, Tunnel
from roadwatch.decode.v2x_messages import message_protocol
from roadwatch.incidents.classes import ANOMALY, Family, Party
from roadwatch.incidents.protocols import is_arp
from roadwatch.incidents.roles import Roles
from roadwatch.incidents.tracking.hosts import Hosts, Peers, Senders
from roadwatch.incidents.tracking.rhythm import Rhythm
from roadwatch.models.scoring import Evidence

T = TypeVar("T", bound=Hashable)

MINUTE = 60 * SECOND
QUIET = 180 * SECOND  # outlasts a flow's idle timeout, so that late rows do not reopen an incident
PAUSE = 20 * SECOND  # longer than a lasting flow waits for its next row
SLOW_PAUSE = 30 * MINUTE  # the longest within a slow attack
LATE_ROUND = 1.5  # periods, after which a recurring incident is over
VOTE_MEMORY = 0.8  # of the votes so far, with each new row
OVERTURN = 1.5  # a class takes over once it has this many times the votes of the present one
FAIR_SHARE = 0.25  # of all votes, for the latest class to be the closing one too
ARP = -1  # in place of an IP protocol number
LONGEST_LEAD = 15 * SECOND  # an attack inside an old flow began no earlier than the flow's previous row
DOUBT = 1.2  # how fast a row's worth falls with its odds
LEAST_WORTH = 0.03
NEARLY = 0.01  # of two rows about as clear, the later one has the fuller windows


class Key(NamedTuple):
    """What the rows of one incident have in common."""

    family: Family
    party: Hashable
    tenant: int = 0


class TopCounter(Generic[T]):
    """Weights by value. Only the heaviest few values are kept; the rest count toward the total."""

    KEPT = 16
    __slots__ = "total", "weights"  # each candidate has eight

    def __init__(self) -> None:
        self.weights: dict[T, float] = {}
        self.total = 0.0

    def add(self, value: T | None, weight: float = 1) -> None:
        self.total += weight
        if value is None:
            return
        weights = self.weights
        if value not in weights and len(weights) == self.KEPT:
            del weights[min(weights, key=weights.__getitem__)]
        weights[value] = weights.get(value, 0) + weight

    def merge(self, other: "TopCounter[T]") -> None:
        self.total += other.total - sum(other.weights.values())
        for value, weight in other.weights.items():
            self.add(value, weight)

    def single(self, share: float = 0.9) -> T | None:
        """The one value that all but a few strays have."""
        return next((value for value, weight in self.weights.items() if weight >= share * self.total), None)


class Summary:
    """What an incident's rows add up to. It holds none of them, nor their bundle, so it may outlive the incident."""

    def __init__(self, key: Key, first: Evidence) -> None:
        self.key = key
        # Both monotonic, like the rows' times.
        self.last_seen = first.subject.last
        start = min(first.subject.start + first.subject.offset, self.last_seen)
        self.first_seen = max(start, self.last_seen - LONGEST_LEAD)
        self.flows = 0
        self._is_flood = key.family.party is Party.TARGET
        self.sources = Senders() if self._is_flood else Hosts()
        self.targets = Peers() if first.class_name == ANOMALY else Hosts()
        self.source_ports: TopCounter[int] = TopCounter()
        self.target_ports: TopCounter[int] = TopCounter()
        self._target_port_rows: TopCounter[int] = TopCounter()
        self.protocols: TopCounter[int] = TopCounter()
        self.macs: TopCounter[int] = TopCounter()
        self.radio_protocols: TopCounter[str] = TopCounter()
        self.tunnels: TopCounter[Tunnel] = TopCounter()
        self.classes: Counter[str] = Counter()  # by how much of the traffic was of each
        self.rounds = Rhythm(self.last_seen, QUIET, repeats=2)
        self.bursts = Rhythm(self.last_seen, PAUSE, repeats=3)  # which are alike by chance more often
        self._accused_weight = 0.0
        self._impersonated: TopCounter[Address] = TopCounter()

    def add(self, evidence: Evidence, roles: Roles) -> None:
        subject = evidence.subject
        self.flows += subject.flows
        self._note_traffic(subject.last, subject.last)
        # A flood's rows are a sample, and late ones of a packet each can outnumber them. So they count by packets.
        weight, own_weight = (max(1, subject.weight), max(1, subject.own_weight)) if self._is_flood else (1, 1)
        self.classes[evidence.class_name] += weight
        self.macs.add(roles.mac)
        if subject.tenant:
            self.tunnels.add(subject.tunnel)
        if subject.kind == KIND_V2X:
            self.radio_protocols.add(message_protocol(subject.message_type))
            return
        self.protocols.add(ARP if is_arp(subject) else subject.proto, weight)
        if subject.src_port or subject.dst_port or not self._is_flood:  # a flood's fragments and errors have no ports
            self.source_ports.add(subject.src_port or None, weight)
            self.target_ports.add(subject.dst_port or None, weight)
            self._target_port_rows.add(subject.dst_port or None)
        if roles.target:
            self.targets.add(roles.target)
        if roles.impersonated:  # a server that limits its answers leaves that host's later requests looking plain
            self._impersonated.add(roles.impersonated, weight)
        is_forged = roles.source in self._impersonated.weights
        self.sources.add(None if is_forged else roles.source, own_weight, weight)
        self._accused_weight += weight * roles.accused

    def merge(self, later: "Summary") -> None:
        self.first_seen = min(self.first_seen, later.first_seen)
        self.flows += later.flows
        self._note_traffic(later.rounds.start, later.last_seen)
        self.classes += later.classes
        self._accused_weight += later._accused_weight
        self.sources.merge(later.sources)
        self.targets.merge(later.targets)
        for ours, theirs in zip(self._counters(), later._counters(), strict=True):
            ours.merge(theirs)

    def backdate(self, span: int) -> None:
        """Make all of it that much longer ago."""
        self.first_seen -= span
        self.last_seen -= span
        self.rounds.backdate(span)
        self.bursts.backdate(span)

    def _counters(self) -> list[TopCounter[Any]]:
        ports = self.source_ports, self.target_ports, self._target_port_rows
        return [*ports, self.protocols, self.macs, self.radio_protocols, self.tunnels, self._impersonated]

    def _note_traffic(self, first: int, last: int) -> None:
        self.last_seen = max(self.last_seen, last)
        self.rounds.note(first, last)
        self.bursts.note(first, last)

    @property
    def attacker(self) -> Address | None:
        """Whoever mostly replies is never one."""
        return self.sources.single if self._accused_weight > self.sources.total / 2 else None

    @property
    def victim(self) -> Address | None:
        return self.targets.single

    @property
    def target_port(self) -> int | None:
        """A second victim's service is no stray, however few its rows."""
        ports = self.target_ports
        has_others = sum(weight >= Hosts.ENOUGH_ROWS for weight in ports.weights.values()) > 1
        port, rows = ports.single(), self._target_port_rows
        # One row may stand for thousands of a crowd's flows, whose ports it does not tell.
        is_chance = self.attacker is None and rows.total >= Hosts.ENOUGH_ROWS and rows.weights.get(port or 0, 0) < 2
        return None if is_chance or (has_others and self.victim is None) else port

    @property
    def period(self) -> int | None:
        return self.rounds.period or self.bursts.period


class Incident:
    def __init__(self, key: Key, first: Evidence) -> None:
        self.family = key.family
        self.summary = Summary(key, first)
        self.class_name = first.class_name
        self.latest = first
        self.clearest: dict[str, Evidence] = {}  # by class
        self.rows = 0
        self.sure_rows = 0.0  # a less sure row counts for a part of one
        self.seconds = 0  # that had a row, counted from the first
        self.minutes = 0  # that had a row, as bits; the latest row's is the lowest
        self.spells = 1  # of rows, each too weak to open an incident, that were put together
        self.confidence = first.score
        self._counted_until = 0
        self._votes: dict[str, float] = {}

    def add(self, evidence: Evidence, roles: Roles) -> None:
        subject = evidence.subject
        passed = subject.time // MINUTE - self.latest.subject.time // MINUTE
        self.minutes = (self.minutes << min(max(passed, 0), 8) | 1) & 0xFF
        self.latest = evidence
        self.rows += 1
        self.sure_rows += _part_of_a_sure_row(evidence)
        if subject.time >= self._counted_until:
            self.seconds += 1
            self._counted_until = subject.time + SECOND
        self.confidence += (evidence.score - self.confidence) * max(1 - VOTE_MEMORY, 1 / self.rows)
        self._vote(evidence)
        self.summary.add(evidence, roles)

    def merge(self, later: "Incident") -> None:
        self.latest = max(later.latest, self.latest, key=lambda evidence: evidence.subject.time)
        self.rows += later.rows
        self.sure_rows += later.sure_rows
        self.seconds += later.seconds
        self.confidence += (later.confidence - self.confidence) * later.rows / self.rows
        for evidence in later.clearest.values():
            self._vote(evidence)
        self.summary.merge(later.summary)

    def backdate(self, span: int) -> None:
        """Make it that much longer ago in monotonic time. Its packet times stay as they are."""
        row = self.latest.subject
        row = row._replace(time=row.time - span, last=row.last - span, offset=row.offset - span)
        self.latest = self.latest._replace(subject=row)
        self.summary.backdate(span)

    def conclude(self) -> None:
        """Take the class of the attack as a whole, unless the latest rows' class is a fair part of it."""
        classes = self.summary.classes
        if classes[self.class_name] < FAIR_SHARE * classes.total():
            self.class_name = max(self.clearest, key=classes.__getitem__)

    def _vote(self, evidence: Evidence) -> None:
        name = evidence.class_name
        self._votes = {other: votes * VOTE_MEMORY for other, votes in self._votes.items()}
        self._votes[name] = self._votes.get(name, 0) + evidence.certainty
        if self._votes[name] > OVERTURN * self._votes[self.class_name]:
            self.class_name = name
        if name not in self.clearest or evidence.certainty >= self.clearest[name].certainty - NEARLY:
            self.clearest[name] = evidence

    @property
    def best_evidence(self) -> Evidence:
        return self.clearest[self.class_name]

    @property
    def ends_at(self) -> int:
        """When it is over, if no more rows come. One that has come back before is waited for."""
        rounds = self.summary.rounds
        is_slow = self.spells > 1 or 0 < rounds.interval <= SLOW_PAUSE
        patience = max(SLOW_PAUSE if is_slow else QUIET, round(LATE_ROUND * (rounds.period or 0)))
        return self.latest.subject.time + patience


def _part_of_a_sure_row(evidence: Evidence) -> float:
    score, sure = evidence.score, evidence.bundle.manifest.thresholds.sure
    if score >= sure:
        return 1
    return max(LEAST_WORTH, math.pow(score / (1 - score) * (1 - sure) / sure, DOUBT))
