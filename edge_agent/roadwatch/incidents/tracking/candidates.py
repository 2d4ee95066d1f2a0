"""Evidence that has not yet opened an incident, and the rule by which it does."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from roadwatch.incidents.classes import Party
from roadwatch.incidents.roles import Roles
from roadwatch.incidents.tracking.incident import MINUTE, SLOW_PAUSE, Incident, Key
from roadwatch.models.scoring import Evidence

MAX_CANDIDATES = 256  # with recent rows, and as many again without


class OpeningRule(NamedTuple):
    """When a candidate becomes an incident."""

    strength: Callable[[Incident], float]  # of its evidence; 1 is enough
    second_incident: float = 1  # the strength needed between hosts that already share one, or on a flood's victim
    forget_after: int = MINUTE  # with no row
    on_a_prefix: float | None = None  # the strength needed where the rows of many neighbours are put together
    slow_strength: Callable[[Incident], float] | None = None  # of one attacker's spells of rows, put together


class Candidates:
    def __init__(self, rule: OpeningRule) -> None:
        self.evicted = 0
        self._rule = rule
        # Both least recently used first. They are apart, so that a flood of new candidates pushes no slow one out.
        self._recent: dict[Key, Incident] = {}
        self._earlier: dict[Key, Incident] = {}

    def recent(self) -> Iterable[Incident]:
        return self._recent.values()

    def add(self, key: Key, evidence: Evidence, roles: Roles) -> Incident:
        candidate = self._recent.pop(key, None) or Incident(key, evidence)
        candidate.add(evidence, roles)
        self._keep(self._recent, candidate)
        return candidate

    def slow_attack(self, candidate: Incident) -> Incident | None:
        """The candidate together with its earlier spells, if those are enough."""
        earlier, strength = self._earlier.get(candidate.summary.key), self._rule.slow_strength
        if not (earlier and strength and strength(earlier) >= 1):
            return None
        earlier.merge(candidate)
        return earlier

    def discard(self, key: Key) -> None:
        self._recent.pop(key, None)
        self._earlier.pop(key, None)

    def advance(self, now: int) -> None:
        while self._recent and (stale := _pop_older(self._recent, now - self._rule.forget_after)):
            if self._rule.slow_strength and stale.family.party is not Party.TARGET:  # there is no slow flood
                self._add_spell(stale)
        while self._earlier and _pop_older(self._earlier, now - SLOW_PAUSE - self._rule.forget_after):
            pass

    def _add_spell(self, spell: Incident) -> None:
        earlier = self._earlier.pop(spell.summary.key, None)
        if earlier and spell.latest.subject.time - earlier.latest.subject.time <= SLOW_PAUSE:
            earlier.merge(spell)
            earlier.spells += 1
            spell = earlier
        self._keep(self._earlier, spell)

    def _keep(self, table: dict[Key, Incident], candidate: Incident) -> None:
        table[candidate.summary.key] = candidate
        if len(table) > MAX_CANDIDATES:
            del table[next(iter(table))]
            self.evicted += 1


def _pop_older(table: dict[Key, Incident], time: int) -> Incident | None:
    stalest = next(iter(table.values()))
    return table.pop(stalest.summary.key) if stalest.latest.subject.time < time else None
