"""Keeps the report's page quick. A large fleet's month takes seconds, so it is worked out in the background."""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

from roadwatch_hub.hub import Hub
from roadwatch_hub.report.figures import Report, monthly_report

WAIT_SECONDS = 0.15
KEPT = 8
REST = 30  # times as long as a report took, before it is worked out again


@dataclass
class _Entry:
    work: Future[None] | None = None
    report: Report | None = None
    fresh_until: float = 0


class RecentReports:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._lock = threading.Lock()
        self._entries: dict[tuple[str, str | None], _Entry] = {}
        self._worker = ThreadPoolExecutor(1, "report")

    def get(self, month: str, group: str | None) -> Report | None:
        """The latest that there is, which says when it was made. None while the first is being worked out."""
        with self._lock:
            entry = self._entries[month, group] = self._entries.pop((month, group), _Entry())
            if len(self._entries) > KEPT and (dropped := self._entries.pop(next(iter(self._entries))).work):
                dropped.cancel()
            if not entry.work and time.monotonic() >= entry.fresh_until:
                entry.work = self._worker.submit(self._make, entry, month, group)
            work = entry.work
        if work and wait([work], WAIT_SECONDS).done:
            entry.work = None
            work.result()  # raises what it raised
        return entry.report

    def _make(self, entry: _Entry, month: str, group: str | None) -> None:
        began = time.monotonic()
        entry.report = monthly_report(self._hub, month, group)
        if (took := time.monotonic() - began) > WAIT_SECONDS:
            entry.fresh_until = time.monotonic() + REST * took
