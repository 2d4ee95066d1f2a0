"""The site's age, which is how long it has been watched, and the timers that run by packet time."""

import heapq
from collections.abc import Callable
from itertools import count

from roadwatch.decode.packet import SECOND

MINUTE, HOUR, DAY = 60, 3600, 86_400  # of age, which is in seconds
LEARNING = 2 * DAY  # so that a daily job is seen twice
LONGEST_SILENCE = 2 * DAY  # a longer step in the packets' times is taken for a clock that was set


class SiteClock:
    """`now` is monotonic, and `now - offset` is the packet time. Both are in microseconds."""

    def __init__(self, age: int = 0) -> None:
        self.now = self.offset = 0
        self.age = age
        self._aged_until = 0
        self._timers: list[tuple[int, int, Callable[[], object]]] = []
        self._order = count()

    @property
    def is_judging(self) -> bool:
        return self.age >= LEARNING

    @property
    def next_timer(self) -> int:
        return self._timers[0][0] if self._timers else 0

    def start_ageing(self) -> None:
        """Time counts from the first traffic, so that a unit learns nothing from an empty link."""
        self._aged_until = self._aged_until or self.now

    def move_to(self, now: int, offset: int) -> None:
        self.now, self.offset = now, offset
        if self._aged_until:
            seconds = (now - self._aged_until) // SECOND
            self.age += seconds
            self._aged_until += seconds * SECOND

    def run_until(self, now: int, offset: int) -> None:
        while self._timers and self._timers[0][0] <= now:
            due, _, action = heapq.heappop(self._timers)
            self.move_to(due, offset)
            action()
        self.move_to(now, offset)

    def add_silence(self, microseconds: int) -> None:
        """One that monotonic time has skipped."""
        if self._aged_until and 0 < microseconds <= LONGEST_SILENCE * SECOND:
            self.age += microseconds // SECOND

    def after(self, seconds: float, action: Callable[[], object]) -> None:
        heapq.heappush(self._timers, (self.now + max(1, round(seconds * SECOND)), next(self._order), action))

    def age_at(self, time: int) -> int:
        return self.age - (self.now - time) // SECOND

    def time_at(self, age: int) -> int:
        return self.now - (self.age - age) * SECOND
