"""Messages that wait in memory for the broker. Unlike alerts, they are not worth a place on the disk."""

import json
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from roadwatch import wire
from roadwatch.base.allowance import Allowance
from roadwatch.outputs.hub.metered import DAILY_BYTES

# How many of each type wait, in the order that they go. The oldest gives way.
ROOM = {"rollout": 8, "evidence": 8, "inventory": 1, "sightings": 8}
TRIES = 2  # since a broker may hang up on the message itself

log = logging.getLogger(__name__)


@dataclass
class Message:
    event_type: str
    line: str
    tries: int = 0


class Outbox:
    def __init__(self, *, metered: bool, clock: Callable[[], float] = time.monotonic) -> None:
        self._lock = threading.Lock()
        self._waiting = {event_type: deque[Message](maxlen=room) for event_type, room in ROOM.items()}
        limited = ("inventory", "sightings") if metered else ()
        self._allowances = {name: Allowance(DAILY_BYTES[name], DAILY_BYTES[name] / 4, clock) for name in limited}
        self._sending: Message | None = None

    def put(self, event: Mapping[str, Any]) -> None:
        line = json.dumps(event, separators=(",", ":"))
        if len(line) > wire.MAX_MESSAGE_BYTES:
            log.warning("mqtt output: left out %s of %d bytes, which no hub would take", event["event_type"], len(line))
            return
        with self._lock:
            waiting = self._waiting[event["event_type"]]
            # A request for pieces is repeated while the link is down, and each copy would draw them again.
            if not (waiting and waiting[-1].line == line):
                waiting.append(Message(event["event_type"], line))

    def next(self) -> Message | None:
        """It is given again unless `done` follows."""
        with self._lock:
            if self._sending is None or self._sending.tries >= TRIES:
                self._sending = next((one.popleft() for one in self._waiting.values() if self._may_go(one)), None)
            if self._sending:
                self._sending.tries += 1
            return self._sending

    def done(self) -> None:
        self._sending = None

    def _may_go(self, waiting: deque[Message]) -> bool:
        if not waiting:
            return False
        allowance = self._allowances.get(waiting[0].event_type)
        return allowance is None or allowance.spend(len(waiting[0].line))
