"""A thread that carries one backlog to one destination, however slow or dead that is."""

import logging
import random
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from roadwatch.outputs.backlog import Backlog

FIRST_RETRY, LAST_RETRY = 1.0, 30.0  # seconds
TEND_SECONDS = 1.0

log = logging.getLogger(__name__)


class Destination:
    """Any method may block or raise. After a failure it is closed, and opened again later."""

    batch = 1  # lines to a delivery
    open_means_working = False  # or only a delivery shows that a failure is over

    def check(self) -> None:
        """Raise if the settings cannot work, without reaching out to the network."""

    def open(self) -> None:
        pass

    def deliver(self, lines: Sequence[str]) -> None:
        """Return only once these EVE lines have arrived."""
        raise NotImplementedError

    def tend(self) -> None:
        """Called every so often while there is nothing to deliver."""

    def close(self) -> None:
        pass


class Courier:
    def __init__(self, name: str, backlog: Backlog, destination: Destination) -> None:
        self.name = name
        self.backlog = backlog
        self.destination: Destination | None = destination
        self.failures = 0
        self._sent = 0
        self._error: str | None = None
        self._pause = FIRST_RETRY
        self._stopping = False
        self._nudged = threading.Event()
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)
        self._thread.start()

    def redirect(self, destination: Destination | None) -> None:
        """What waits goes to the new destination. With none, it goes on waiting."""
        self.destination = destination
        self.nudge()

    def nudge(self) -> None:
        """Cut short any pause before the next try."""
        self._pause = FIRST_RETRY
        self._nudged.set()
        with self.backlog.changed:
            self.backlog.changed.notify_all()

    def report(self) -> dict[str, Any]:
        error = "; ".join(filter(None, [self._error, self.backlog.error])) or None
        return {"sent": self._sent, "waiting": len(self.backlog), "dropped": self.backlog.dropped, "error": error}

    def stop(self) -> None:
        """End once all is delivered, or at the next failure."""
        self._stopping = True
        self.nudge()

    def join(self, seconds: float) -> None:
        self._thread.join(max(0, seconds))

    def _work(self) -> None:
        while True:
            self._nudged.clear()
            last_try, destination = self._stopping, self.destination
            if destination is not None and (not last_try or self.backlog.has_any()):
                self._try(destination)
            if last_try:
                return
            # At random, so that a fleet does not come back to its broker all at once.
            self._nudged.wait(self._pause * random.uniform(0.5, 1))
            self._pause = min(2 * self._pause, LAST_RETRY)

    def _try(self, destination: Destination) -> None:
        try:
            destination.open()
            self._serve(destination)
        except Exception as error:  # libraries have errors of their own, and none may end this thread
            self._note(describe(error))
            self.failures += 1
        with suppress(Exception):
            destination.close()

    def _serve(self, destination: Destination) -> None:
        if destination.open_means_working and not self.backlog.has_any():
            self._note(None)
        while destination is self.destination:
            if lines := self.backlog.oldest(destination.batch):
                try:
                    destination.deliver(list(lines.values()))
                except Exception:
                    self.backlog.drop_heartbeat()  # one that is refused must not hold up the alerts behind it
                    raise
                self._sent += len(lines)
                self._pause = FIRST_RETRY
                self._note(None)
                self.backlog.remove(lines)
            elif self._stopping and not self.backlog.has_any():
                return
            else:
                with self.backlog.changed:
                    if not self.backlog.has_any() and not self._stopping:
                        self.backlog.changed.wait(TEND_SECONDS)
                destination.tend()

    def _note(self, error: str | None) -> None:
        if error and error != self._error:
            log.warning("%s output: %s; trying again", self.name, error)
        elif self._error and not error:
            log.info("%s output works again", self.name)
        self._error = error


def describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) or type(error).__name__
