"""A thread that carries one queue to one destination, however slow or dead that is."""

import logging
import random
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from roadwatch.config.settings import Output
from roadwatch.events import OutputStats, Stats
from roadwatch.outputs.hub.conversation import Rollouts
from roadwatch.outputs.own_traffic import OwnTraffic
from roadwatch.outputs.queues.output_queue import OutputQueue

FIRST_RETRY, LAST_RETRY = 1.0, 30.0  # seconds
KEEP_ALIVE_SECONDS, BUSY_SECONDS = 1.0, 0.02
RETRY_REFUSED_SECONDS = 300

log = logging.getLogger(__name__)


class RefusalError(ConnectionError):
    """The destination turned down these lines, and may well take others."""

    def __init__(self, reason: str, lines: Collection[str]) -> None:
        super().__init__(reason)
        self.lines = lines


@dataclass(frozen=True)
class OutputContext:
    """What outputs need beside their settings."""

    state: Path
    logs: Path
    style: str  # of standard output
    own: OwnTraffic
    stats: Callable[[], Stats]
    on_stdout_closed: Callable[[], None]
    print_only: bool = False  # `state` is another agent's
    rollouts: Rollouts | None = None
    # Fanout fills these in for each output that it creates.
    host: str = ""
    in_use: Output | None = None  # the settings of the one that it is to replace


class Destination:
    """Any method may block or raise. After a failure it is closed, and opened again later."""

    batch = 1  # lines to a delivery
    is_on_disk = False  # the unit's own
    uses_host = False  # so it is created again when the unit's name changes
    open_means_working = False  # or only a delivery shows that a failure is over
    longest_pause: float | None = None  # between two tries, if it is not LAST_RETRY
    busy_until = 0.0  # on the monotonic clock; till then `keep_alive` is called much more often

    def check(self) -> None:
        """Raise if the settings cannot work, without reaching out to the network."""

    def open(self) -> None:
        pass

    def deliver(self, lines: Sequence[str]) -> None:
        """Return only once these EVE lines have arrived."""
        raise NotImplementedError

    def offer(self, event: Mapping[str, Any]) -> None:
        """Take an event that is meant for a hub alone. Called on the capturing thread, so it must not block."""

    def keep_alive(self) -> None:
        """Called every so often while there is nothing to deliver."""

    def finish(self) -> None:
        """Called before `close` when the output ends in good order: not after a failure, nor when the agent crashes."""

    def close(self) -> None:
        pass


class DeliveryWorker:
    def __init__(self, name: str, queue: OutputQueue, destination: Destination | None) -> None:
        self.name = name
        self.queue = queue
        self.destination = destination
        self.failures = 0
        self._sent = 0
        self._error: str | None = None
        self._refusal: str | None = None  # of the alerts that were last refused
        self._retry_refused_at = 0.0
        self._pause = FIRST_RETRY
        self._stopping = False
        self._crashed = False
        self._woken = threading.Event()
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)
        self._thread.start()

    def redirect(self, destination: Destination | None) -> None:
        """What waits goes to the new destination. With none, it goes on waiting."""
        self.destination = destination
        self.retry_now()

    def retry_now(self) -> None:
        """Cut short any pause before the next try, of refused alerts too."""
        self.queue.retry_refused()
        self._wake()

    def report(self) -> OutputStats:
        refusal = self._refusal if self.queue.has_refused() else None
        errors = [self._error, refusal, self.queue.error, self.queue.reserve_error]
        if self.destination is None:
            errors = [f"it is turned off, but alerts wait for it ({len(self.queue):,})" if len(self.queue) else None]
        error = "; ".join(dict.fromkeys(filter(None, errors))) or None
        return OutputStats(
            name=self.name, sent=self._sent, waiting=len(self.queue), dropped=self.queue.dropped, error=error
        )

    def stop(self, *, crashed: bool = False) -> None:
        """End once all is delivered, or at the next failure."""
        self._crashed, self._stopping = crashed, True
        self._wake()

    def join(self, seconds: float) -> None:
        self._thread.join(max(0, seconds))

    def _wake(self) -> None:
        self._pause = FIRST_RETRY
        self._woken.set()
        with self.queue.changed:
            self.queue.changed.notify_all()

    def _work(self) -> None:
        while True:
            self._woken.clear()
            last_try, destination = self._stopping, self.destination
            if destination is not None and (not last_try or self.queue.has_any()):
                self._try(destination)
            if last_try:
                return
            if self.destination is None:
                self.queue.forget_deleted()
            # At random, so that a fleet does not come back to its broker all at once.
            pause = min(self._pause, (destination and destination.longest_pause) or LAST_RETRY)
            self._pause = 2 * pause
            self._woken.wait(pause * random.uniform(0.5, 1))

    def _try(self, destination: Destination) -> None:
        try:
            destination.open()
            self._serve(destination)
            if not self._crashed:
                destination.finish()
        except Exception as error:  # libraries have errors of their own, and none may end this thread
            self._note(describe(error))
            self.failures += 1
        with suppress(Exception):
            destination.close()

    def _serve(self, destination: Destination) -> None:
        if destination.open_means_working and not self.queue.has_any():
            self._note(None)
        while destination is self.destination:
            if lines := self.queue.oldest(destination.batch):
                self._deliver(destination, lines)
            elif self._stopping and not self.queue.has_any():
                return
            elif time.monotonic() >= self._retry_refused_at and self.queue.has_refused():
                self.queue.retry_refused()
            else:
                is_busy = time.monotonic() < destination.busy_until
                with self.queue.changed:
                    if not self.queue.has_any() and not self._stopping:
                        self.queue.changed.wait(BUSY_SECONDS if is_busy else KEEP_ALIVE_SECONDS)
                destination.keep_alive()

    def _deliver(self, destination: Destination, lines: dict[int, str]) -> None:
        try:
            destination.deliver(list(lines.values()))
        except Exception as error:
            # What is refused must not hold up the alerts behind it.
            self.queue.drop_heartbeat()
            if isinstance(error, RefusalError):
                self._refusal, self._retry_refused_at = str(error), time.monotonic() + RETRY_REFUSED_SECONDS
                self.queue.mark_refused(
                    number for number, line in lines.items() if line in error.lines and self.queue.holds(number)
                )
            raise
        self._sent += len(lines)
        self._pause = FIRST_RETRY
        self._note(None)
        self.queue.remove(lines)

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
