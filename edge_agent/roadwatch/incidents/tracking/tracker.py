"""Gathers evidence into incidents, and decides when each is reported. It holds no rules about attacks.

Rows of one family that share a party form a candidate, and so do those whose parties share a prefix. Once it meets the
rule it opens, is updated at a bounded rate, and closes after a quiet spell. Timers fire in order of packet time, so
reports do not depend on batches.
"""

import math
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from roadwatch.decode.packet import SECOND
from roadwatch.events import State
from roadwatch.incidents.classes import Party, attack_class
from roadwatch.incidents.roles import Roles, roles_of
from roadwatch.incidents.tracking import grouping
from roadwatch.incidents.tracking.candidates import Candidates, OpeningRule
from roadwatch.incidents.tracking.hosts import MANY
from roadwatch.incidents.tracking.incident import MINUTE, PAUSE, QUIET, Incident, Key, Summary
from roadwatch.meter.batch import Subject
from roadwatch.meter.settings import LONGEST_SILENCE
from roadwatch.models.scoring import Evidence

UPDATE_EVERY = 60 * SECOND
FIRST_CHANGE_GAP = SECOND // 2  # between reports of a changed class or party; it doubles each time
MAX_OPEN = 128  # beyond it, each family has one more incident, for all the rest
MAX_ON_ONE_VICTIM = 4  # floods of one family; further attackers are named in the last
MAX_REMEMBERED = 128  # closed incidents, which may come back
REMEMBERED_FOR = 8 * 24 * 60 * MINUTE  # so that a weekly round is known


@dataclass(eq=False)
class OpenIncident:
    """An open incident, and what has been said about it."""

    incident: Incident
    identity: Hashable  # made from the traffic alone, so that a replay of it gives the same
    reported_at: int  # monotonic, like `due`
    sequence: int = 0
    reported_rows: int = 0
    reported_as: Hashable = None
    change_gap: int = FIRST_CHANGE_GAP
    due: int = 0

    def class_and_parties(self) -> Hashable:
        summary = self.incident.summary
        named = min(len(summary.sources.named), MANY), min(len(summary.targets.named), MANY)
        return self.incident.class_name, summary.attacker, summary.victim, named, summary.period is None


class ClosedIncident(NamedTuple):
    summary: Summary
    identity: Hashable
    sequence: int


class IncidentTracker:
    def __init__(self, rule: OpeningRule, report: Callable[[OpenIncident, State, int], None]) -> None:
        """`report` is called with an open incident, its state, and the monotonic time."""
        self._rule = rule
        self._on_report = report
        self._candidates = Candidates(rule)
        self._ongoing: list[OpenIncident] = []
        self._by_key: dict[Key, list[OpenIncident]] = {}  # only a flood's victim has several
        self._closed: deque[ClosedIncident] = deque(maxlen=MAX_REMEMBERED)
        self._next_due = math.inf
        self._newest: Subject | None = None  # the row with the latest packet
        self._counts = {"total": 0, "pooled": 0}

    def counters(self) -> dict[str, int]:
        return self._counts | {"candidates_evicted": self._candidates.evicted, "open": len(self._ongoing)}

    def add(self, evidence: Evidence, key: Key | None = None) -> Incident | None:
        """Returns the open incident that the row is now part of, if any. `key` is in place of its family's."""
        row, family = evidence.subject, attack_class(evidence.class_name).family
        self.advance(row.time)
        self._note_time(row)
        roles = roles_of(evidence, family)
        key = key or grouping.key_of(family, roles, row)
        # An attacker is not the victim of the replies that it draws.
        if key is None or (
            row.reply_only and family.party is Party.TARGET and self._are_at_odds(row.dst, row.src, row)
        ):
            return None
        ongoing = self._of_party(key, roles, row)
        prefix_key = grouping.prefix_key_of(key, roles, row) if self._rule.on_a_prefix and not ongoing else None
        if ongoing := ongoing or self._of_prefix(prefix_key, roles) or self._of_service(row):
            ongoing.incident.add(evidence, roles)
            self._schedule(ongoing, row.time)
            return ongoing.incident
        candidate = self._candidates.add(key, evidence, roles)
        is_convincing = self._is_convincing(candidate)
        if prefix_key and key not in self._by_key:
            group = self._candidates.add(prefix_key, evidence, roles)
            if grouping.is_on_a_prefix(group.summary) and (is_convincing or self._is_convincing_on_a_prefix(group)):
                return self._open_on_a_prefix(group, row.time).incident
        convincing = candidate if is_convincing else self._candidates.slow_attack(candidate)
        return convincing and self._open(convincing, row.time).incident

    def advance(self, now: int) -> None:
        self._candidates.advance(now)
        while self._ongoing and self._next_due <= now:
            ongoing = min(self._ongoing, key=lambda ongoing: ongoing.due)
            if ongoing.due <= now and ongoing.due == ongoing.incident.ends_at:
                self._close(ongoing, ongoing.due)
            elif ongoing.due <= now:
                self._report(ongoing, "update", ongoing.due)
            self._next_due = min((ongoing.due for ongoing in self._ongoing), default=math.inf)

    def finish(self, now: int) -> None:
        self.advance(now)
        while self._ongoing:
            self._close(self._ongoing[0], now)

    def close_early(self, is_meant: Callable[[OpenIncident], bool], now: int) -> None:
        for ongoing in list(filter(is_meant, self._ongoing)):
            self._close(ongoing, now)

    def _note_time(self, row: Subject) -> None:
        """The meter's clock cuts a long silence short, and the part that it skips comes off the rows' offset."""
        before = self._newest or row
        if row.last - before.last >= LONGEST_SILENCE * SECOND and row.offset < before.offset:
            self._allow_for_silence(before.offset - row.offset, row.time)
        if row.last >= before.last:
            self._newest = row

    def _allow_for_silence(self, skipped: int, now: int) -> None:
        self._candidates.advance(now + skipped)
        for ongoing in [one for one in self._ongoing if one.incident.ends_at <= now + skipped]:
            self._close(ongoing, now)
        for closed in self._closed:
            closed.summary.backdate(skipped)
        for ongoing in self._ongoing:
            ongoing.incident.backdate(skipped)
            ongoing.reported_at -= skipped
            self._schedule(ongoing, now)

    def _of_party(self, key: Key, roles: Roles, row: Subject) -> OpenIncident | None:
        found = self._by_key.get(key, [])
        if key.family.party is Party.TARGET and found:
            own = [one for one in found if roles.source and one.incident.summary.attacker == roles.source]
            found = own or [one for one in found if grouping.is_part_of_flood(one.incident.summary, roles, row)]
        return found[0] if found else None

    def _of_prefix(self, key: Key | None, roles: Roles) -> OpenIncident | None:
        if key and (host := grouping.party_host(key.family, roles)):
            for ongoing in self._by_key.get(key, ()):
                if grouping.party_hosts(ongoing.incident.summary).is_near(host):
                    return ongoing
        return None

    def _of_service(self, row: Subject) -> OpenIncident | None:
        """What one host does to one service is one attack, whichever family a row of it is taken for."""
        for ongoing in () if row.reply_only else self._between(row.src, row.dst, row):
            summary = ongoing.incident.summary
            if (summary.attacker, summary.victim, summary.target_ports.single()) == (row.src, row.dst, row.dst_port):
                return ongoing
        return None

    def _between(self, source: Hashable, target: Hashable, row: Subject) -> Iterator[OpenIncident]:
        """The incidents of one host on another that are going on at the time of a row, and in its tenant."""
        for ongoing in self._ongoing:
            summary = ongoing.incident.summary
            is_theirs = source in summary.sources.shares and target in summary.targets.shares
            if is_theirs and summary.key.tenant == row.tenant and row.last - summary.last_seen <= QUIET:
                yield ongoing

    def _are_at_odds(self, source: Hashable, target: Hashable, row: Subject) -> bool:
        return any(self._between(source, target, row))

    def _is_convincing(self, candidate: Incident) -> bool:
        strength, row, summary = self._rule.strength(candidate), candidate.latest.subject, candidate.summary
        if strength < 1:
            return False
        floods = [one.incident for one in self._by_key.get(summary.key, [])]
        if strength < self._rule.second_incident:
            is_flooded = any(summary.first_seen - flood.summary.last_seen <= PAUSE for flood in floods)
            return not (is_flooded or self._are_at_odds(row.src, row.dst, row))
        if any(grouping.is_bystander(candidate, flood) for flood in floods):
            self._candidates.discard(summary.key)  # or its packets would hide those of a real attacker to come
            return False
        return True

    def _is_convincing_on_a_prefix(self, group: Incident) -> bool:
        return self._rule.strength(group) >= (self._rule.on_a_prefix or math.inf)

    def _open_on_a_prefix(self, group: Incident, now: int) -> OpenIncident:
        """An incident that the first few of its rows opened on one host grows into that of the prefix."""
        key = group.summary.key
        members = [
            self._by_key.get(key._replace(party=host), []) for host in grouping.party_hosts(group.summary).shares
        ]
        begun = (
            one for found in members for one in found if one.incident.summary.first_seen >= group.summary.first_seen
        )
        ongoing = next(iter(self._by_key.get(key, [])), None) or next(begun, None)
        return self._join(ongoing, group, now) if ongoing else self._open(group, now)

    def _open(self, incident: Incident, now: int) -> OpenIncident:
        key = incident.summary.key
        ongoing = next((one for one in self._ongoing if grouping.are_one_attack(one.incident, incident)), None)
        if ongoing is None and len(self._by_key.get(key, [])) >= MAX_ON_ONE_VICTIM:
            ongoing = self._by_key[key][-1]
        if ongoing is None and not self._make_room(now):
            self._counts["pooled"] += 1
            key = Key(incident.family, None, bool(key.tenant))
            ongoing = next(iter(self._by_key.get(key, [])), None)
        if ongoing:
            return self._join(ongoing, incident, now)
        self._candidates.discard(incident.summary.key)
        ongoing = self._next_round(incident, now) or self._first_round(incident, now)
        self._ongoing.append(ongoing)
        self._by_key.setdefault(key, []).append(ongoing)
        # Decoys keep pace with the scanner. Without them, the first alert would blame whichever of them came first.
        for other in [one for one in self._candidates.recent() if _keeps_pace(incident, one)]:
            self._take_in(ongoing, other)
        self._report(ongoing, "open", now)
        return ongoing

    def _first_round(self, incident: Incident, now: int) -> OpenIncident:
        self._counts["total"] += 1
        family, party, tenant = incident.summary.key
        identity = family.name, (tenant, party) if tenant else party, now - incident.latest.subject.offset
        return OpenIncident(incident, identity, reported_at=now)

    def _next_round(self, incident: Incident, now: int) -> OpenIncident | None:
        for closed in self._closed:
            if now - closed.summary.last_seen <= REMEMBERED_FOR and grouping.is_next_round(closed.summary, incident):
                self._closed.remove(closed)
                closed.summary.merge(incident.summary)
                incident.summary = closed.summary
                return OpenIncident(incident, closed.identity, reported_at=now, sequence=closed.sequence)
        return None

    def _make_room(self, now: int) -> bool:
        """An incident that only waits for its next round gives way, and is remembered."""
        if len(self._ongoing) >= MAX_OPEN:
            idlest = min(self._ongoing, key=lambda ongoing: ongoing.incident.latest.subject.time)
            if now - idlest.incident.latest.subject.time > QUIET:
                self._close(idlest, now)
        return len(self._ongoing) < MAX_OPEN

    def _join(self, ongoing: OpenIncident, candidate: Incident, now: int) -> OpenIncident:
        self._take_in(ongoing, candidate)
        self._schedule(ongoing, now)
        return ongoing

    def _take_in(self, ongoing: OpenIncident, candidate: Incident) -> None:
        key = candidate.summary.key
        self._candidates.discard(key)
        ongoing.incident.merge(candidate)
        if len(self._by_key) < 4 * MAX_OPEN and ongoing not in self._by_key.setdefault(key, []):
            self._by_key[key].append(ongoing)

    def _report(self, ongoing: OpenIncident, state: State, now: int) -> None:
        if state == "update" and ongoing.class_and_parties() != ongoing.reported_as:
            ongoing.change_gap = min(2 * ongoing.change_gap, UPDATE_EVERY)
        ongoing.incident.summary.sources.announce()
        ongoing.incident.summary.targets.announce()
        ongoing.sequence += 1
        ongoing.reported_at, ongoing.reported_rows = now, ongoing.incident.rows
        ongoing.reported_as = ongoing.class_and_parties()
        self._on_report(ongoing, state, now)
        self._schedule(ongoing, now)

    def _schedule(self, ongoing: OpenIncident, now: int) -> None:
        if ongoing.class_and_parties() != ongoing.reported_as:
            ongoing.due = max(now, ongoing.reported_at + ongoing.change_gap)
        elif ongoing.incident.rows > ongoing.reported_rows:
            ongoing.due = max(now, ongoing.reported_at + UPDATE_EVERY)
        else:
            ongoing.due = ongoing.incident.ends_at
        self._next_due = min(self._next_due, ongoing.due)

    def _close(self, ongoing: OpenIncident, now: int) -> None:
        ongoing.incident.conclude()
        self._report(ongoing, "close", now)
        self._ongoing.remove(ongoing)
        others = ((key, [one for one in found if one is not ongoing]) for key, found in self._by_key.items())
        self._by_key = {key: found for key, found in others if found}
        while self._closed and now - self._closed[0].summary.last_seen > REMEMBERED_FOR:
            self._closed.popleft()
        self._closed.append(ClosedIncident(ongoing.incident.summary, ongoing.identity, ongoing.sequence))


def _keeps_pace(incident: Incident, other: Incident) -> bool:
    if other.rows < max(2, incident.rows - 1):
        return False
    is_one_host = len(other.summary.sources.shares) == 1 and other.summary.key.party == other.summary.sources.first
    return is_one_host and grouping.are_one_attack(incident, other)
