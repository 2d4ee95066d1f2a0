"""The alerts that the broker has acknowledged, but may not have on its disk yet.

Mosquitto saves its queues only every so often, so a crash takes the latest alerts with it. They are sent again on
the next connection, and the hub drops those that it has.
"""

from collections.abc import Iterable

SAVING_SECONDS = 30  # docs/hub/set-up.md has the broker save more often than this
MAX_CHARACTERS = 1 << 20


class UnsavedAlerts:
    def __init__(self) -> None:
        self._acknowledged: dict[str, float] = {}  # when, by line; the oldest first
        self._characters = 0

    def note_answer(self, lines: Iterable[str], now: float) -> None:
        """The broker has answered, so it lived long enough to save what it acknowledged well before now."""
        for line in lines:
            self._characters += len(line) if self._acknowledged.pop(line, None) is None else 0
            self._acknowledged[line] = now
        while oldest := next(iter(self._acknowledged), None):
            if self._acknowledged[oldest] > now - SAVING_SECONDS and self._characters <= MAX_CHARACTERS:
                break
            del self._acknowledged[oldest]
            self._characters -= len(oldest)

    def to_send_again(self, now: float) -> list[str]:
        """For a new connection. Its broker may be a new one, so their time starts again."""
        self._acknowledged = dict.fromkeys(self._acknowledged, now)
        return list(self._acknowledged)
