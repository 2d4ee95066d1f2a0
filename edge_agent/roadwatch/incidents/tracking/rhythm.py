# cython: annotation_typing=False, cdivision=False, wraparound=True
"""Tells when an incident's traffic comes in rounds at a steady period, as a poller's or a nightly audit's does."""

from roadwatch.decode.packet import SECOND

TOLERANCE = 0.1  # of a period
JITTER = 2 * SECOND  # a round's first row is not always that of its first packet


class Rhythm:
    def __init__(self, start: int, pause: int, repeats: int) -> None:
        """A silence longer than `pause` ends a round. It takes `repeats` equal intervals in a row to make a rhythm."""
        self.rounds = 1
        self.start = self._last = start  # of the present round
        self.interval = 0  # between the starts of the last two rounds
        self.period: int | None = None  # once there has been a rhythm
        self._pause, self._repeats, self._alike = pause, repeats, 0

    def note(self, first: int, last: int) -> None:
        """There was traffic from one time to the other."""
        if first - self._last > self._pause:
            interval = first - self.start
            is_alike = abs(interval - self.interval) <= TOLERANCE * interval + JITTER
            self._alike = self._alike + 1 if is_alike else 1
            if self._alike >= self._repeats:
                self.period = interval
            self.rounds, self.start, self.interval = self.rounds + 1, first, interval
        self._last = max(self._last, last)

    def backdate(self, span: int) -> None:
        self.start -= span
        self._last -= span
