"""How little a unit sends over a metered link. docs/operate/metered-links.md adds it up."""

import time
from collections.abc import Callable

from roadwatch.base.allowance import Allowance
from roadwatch.events import StatsEvent
from roadwatch.wire import kind_of_problem

KEEPALIVE_SECONDS = 190  # a broker gives the unit up after one and a half of these
RETRY_SECONDS = 1800  # at most, while the broker is reached but turns the unit away
HEARTBEAT_SECONDS = 7200
CHANGES_A_DAY, CHANGES_AT_ONCE = 12, 6  # of health, that each get a heartbeat at once
DAILY_BYTES = {"sightings": 36_000, "inventory": 15_000, "evidence": 4 << 20}


class Heartbeats:
    """Picks the heartbeats that are worth their bytes."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._changes = Allowance(CHANGES_A_DAY, CHANGES_AT_ONCE, clock)
        self._sent_at = 0.0
        self._setup: object = None
        self._health: object = None
        self._is_fresh_connection = True

    def note_connection(self) -> None:
        self._is_fresh_connection = True

    def is_due(self, event: StatsEvent) -> bool:
        is_first, self._is_fresh_connection = self._is_fresh_connection, False
        if is_first and any(one["error"] for one in event["stats"]["outputs"] if one["name"] == "mqtt"):
            return False  # it tells of the outage that has just ended
        if _setup_of(event) != self._setup or self._clock() - self._sent_at >= HEARTBEAT_SECONDS:
            return True
        return _health_of(event) != self._health and self._changes.spend(1)

    def note_sent(self, event: StatsEvent) -> None:
        if _setup_of(event) != self._setup:  # a rollout's trial must hear of trouble, however much came before
            self._changes = Allowance(CHANGES_A_DAY, CHANGES_AT_ONCE, self._clock)
        self._sent_at, self._setup, self._health = self._clock(), _setup_of(event), _health_of(event)


def _setup_of(event: StatsEvent) -> object:
    stats = event["stats"]
    return stats["bundle"], stats["unit"], event.get("clock_set"), [one["name"] for one in stats["expected"]]


def _health_of(event: StatsEvent) -> object:
    return [kind_of_problem(problem) for problem in event["stats"]["health"]["problems"]]
