"""The one way in for messages: bounds them, checks them, and stores a batch in one transaction."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic import ValidationError
from sqlalchemy import Connection, bindparam, func, select
from sqlalchemy.exc import InterfaceError, OperationalError, TimeoutError

from roadwatch import wire
from roadwatch.base.text import printable
from roadwatch_hub.hub import Hub, Message
from roadwatch_hub.ingest.states import UnitStates
from roadwatch_hub.store.database import count_up
from roadwatch_hub.store.tables import forgotten_units, units
from roadwatch_hub.values import HOUR, first_fault

BATCH = 4000
MESSAGE_BYTES = 2048  # toward a unit's rate, a larger message counts as several
DATABASE_DOWN = (OperationalError, InterfaceError, TimeoutError)  # no message is to blame for these

log = logging.getLogger(__name__)


class Parsed(NamedTuple):
    message: Message
    event: Any


class Skipped(NamedTuple):
    message: Message
    cause: str
    reason: str


class Intake:
    """For one thread."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._allowances: dict[tuple[str, str], tuple[float, float]] = {}  # what is left, and as of when
        self._charged = self._allowances.copy()

    def take(self, messages: Sequence[Message]) -> list[Skipped]:
        """When this returns, each message is stored or skipped. If it raises, hand it the same ones again."""
        skipped = []
        for start in range(0, len(messages), BATCH):
            self._charged = {}  # until the batch is stored, or each new try would count toward the units' rates
            checked = [self._check(message) for message in messages[start : start + BATCH]]
            good = [one for one in checked if isinstance(one, Parsed)]
            skipped += self._store_or_skip(good, [one for one in checked if isinstance(one, Skipped)])
            if len(self._allowances) > self._hub.settings.limits.units * len(wire.CHANNELS):
                self._allowances.clear()  # made-up names
            self._allowances |= self._charged
        return skipped

    def _check(self, message: Message) -> Parsed | Skipped:
        handler = self._hub.handlers.get(message.event_type)
        if not handler or not _is_name(message.unit):
            return Skipped(message, "bad", "the topic or the unit's name is not one that the hub takes")
        if len(message.payload) > wire.MAX_MESSAGE_BYTES:
            return Skipped(message, "too large", f"a message was over {wire.MAX_MESSAGE_BYTES // 1024} KiB")
        if message.source == "live" and not self._is_within_rate(message):
            return Skipped(message, "too many", "it sent more than limits.messages_per_hour allows")
        try:
            message.payload.decode()  # it is kept as text
            return Parsed(message, handler.parse(message))
        except Exception as error:  # whatever a message can provoke, it must not hold up the others
            reason = first_fault(error.errors()) if isinstance(error, ValidationError) else printable(str(error)[:200])
            return Skipped(message, "bad", f"bad {message.event_type}: {reason}")

    def _is_within_rate(self, message: Message) -> bool:
        limits, key = self._hub.settings.limits, (message.unit, message.event_type)
        left, then = self._charged.get(key) or self._allowances.get(key, (limits.burst, message.received))
        left = min(limits.burst, left + max(0, message.received - then) * limits.messages_per_hour / HOUR)
        cost = max(1, len(message.payload) / MESSAGE_BYTES)
        self._charged[key] = (left - cost if left >= cost else left, message.received)
        return left >= cost

    def _store_or_skip(self, good: list[Parsed], skipped: list[Skipped]) -> list[Skipped]:
        try:
            with self._hub.write() as db:
                all_skipped = skipped + self._store(db, good)
                _count(db, good, all_skipped)
            return all_skipped
        except Exception as error:
            if not good or (len(good) == 1 and isinstance(error, DATABASE_DOWN)):
                raise
            if len(good) > 1:  # halving finds the message to blame, or a size that the database takes
                return self._store_or_skip(good[: len(good) // 2], skipped) + self._store_or_skip(
                    good[len(good) // 2 :], []
                )
            message = good[0].message
            reason = f"{message.event_type} could not be stored: {printable(repr(error)[:200])}"
            log.warning("%s: %s", message.unit, reason)
            return self._store_or_skip([], [*skipped, Skipped(message, "bad", reason)])

    def _store(self, db: Connection, good: list[Parsed]) -> list[Skipped]:
        names = {message.unit for message, _ in good}
        states = UnitStates(db, names)
        most, forgotten = len(names), set()
        if len(states.rows) < len(names):
            known = db.execute(select(func.count()).select_from(units)).scalar_one()
            most = len(states.rows) + self._hub.settings.limits.units - known
            forgotten = set(db.scalars(select(forgotten_units.c.name).where(forgotten_units.c.name.in_(names))))
        skipped, by_type = [], defaultdict(list)
        for message, parsed in good:
            if message.source == "retained" and message.unit in forgotten and message.unit not in states.rows:
                continue
            if message.unit in states.rows or len(states.rows) < most:
                states.hear(message, parsed.event if isinstance(parsed, Parsed) else None)
                by_type[message.event_type].append(parsed)
            else:
                skipped.append(Skipped(message, "too many units", "the hub has as many units as limits.units allows"))
        states.save()
        for event_type, handler in self._hub.handlers.items():
            if handler.store and event_type in by_type:
                handler.store(self._hub, db, by_type[event_type])
        return skipped


def _is_name(name: str) -> bool:
    return 0 < len(name) <= 255 and name.isprintable() and name not in (".", "..")  # which no URL can hold


def _count(db: Connection, good: list[Parsed], skipped: list[Skipped]) -> None:
    """An import reports its own counts, and leaves these alone, so that a second one changes nothing."""
    skipped = [one for one in skipped if one.message.source != "file"]
    counts = Counter(one.cause for one in skipped)
    counts["taken"] = sum(message.source != "file" for message, _ in good) - counts["too many units"]
    for cause, count in (+counts).items():
        count_up(db, f"messages {cause}", count)
    by_unit = Counter(one.message.unit for one in skipped if _is_name(one.message.unit))
    if by_unit:
        reasons = {one.message.unit: one.reason for one in skipped}
        adding = (
            units.update().where(units.c.name == bindparam("unit")).values(skipped=units.c.skipped + bindparam("n"))
        )
        db.execute(adding, [{"unit": unit, "n": n, "skipped_why": reasons[unit]} for unit, n in by_unit.items()])
