"""A limit on what may be spent in a day: a token bucket."""

import time
from collections.abc import Callable

DAY = 86_400


class Allowance:
    def __init__(self, daily: float, at_once: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._daily, self._at_once, self._clock = daily, at_once, clock
        self._left, self._counted_at = at_once, clock()

    def spend(self, amount: float) -> bool:
        """Says whether anything was left. It may be overdrawn, so that no amount is too large ever to pass."""
        now = self._clock()
        self._left = min(self._at_once, self._left + self._daily * (now - self._counted_at) / DAY)
        self._counted_at = now
        if self._left <= 0:
            return False
        self._left -= amount
        return True
