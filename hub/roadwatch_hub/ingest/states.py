"""Follows each unit's state from its messages and from their absence, and keeps its history."""

from collections.abc import Callable, Collection
from typing import Any

from sqlalchemy import Connection, Select, bindparam, select

from roadwatch import wire
from roadwatch_hub.hub import Hub, Message
from roadwatch_hub.ingest.shapes import Alive, Event, Heartbeat, Presence, Stats
from roadwatch_hub.store.batches import dictionaries, insert_rows, update_rows
from roadwatch_hub.store.database import upsert
from roadwatch_hub.store.tables import heartbeats, unit_periods, units
from roadwatch_hub.values import DAY

Row = dict[str, Any]
HEARD_STEP_SECONDS = 5  # `last_heard` moves in such steps, so that a busy unit's row is not written for each alert
LONGEST_HEARTBEAT_SECONDS = 3600
MAX_PROBLEMS, MAX_PROBLEM_LENGTH = 20, 300
PERIOD_COLUMNS = ("state", "version", "bundle")


class UnitStates:
    """Holds some units' rows for the length of one transaction."""

    def __init__(self, db: Connection, names: Collection[str]) -> None:
        self._db = db
        rows = dictionaries(db.execute(select(units).where(units.c.name.in_(names))))
        self._stored = {row["name"]: row for row in rows}
        self.rows: dict[str, Row] = {name: row.copy() for name, row in self._stored.items()}
        self._heartbeats: dict[str, str] = {}
        self._periods: dict[str, list[Row]] = {}

    def hear(self, message: Message, event: object) -> None:
        """`event` is what the message holds, if it is of the core's kinds."""
        is_live = message.source == "live"
        at = min(event.timestamp, message.received) if isinstance(event, Event) and not is_live else message.received
        row = self.rows.get(message.unit) or self._add(message.unit, at)
        if isinstance(event, Heartbeat) and _is_stale(row, event, message):
            return
        if isinstance(event, Presence) and event.presence.state != "online":
            row["presence"] = event.presence.state
            self._enter(row, "off" if row["presence"] == "stopped" else "silent", message.received)
            return
        is_back = self._note_life(row, message, event, at)
        was = row["version"], row["bundle"]
        if isinstance(event, Heartbeat):
            row |= _from_heartbeat(row, event)
            self._heartbeats[message.unit] = message.payload.decode()
        state = (row["health"] or "healthy") if is_back or row["state"] not in ("silent", "off") else row["state"]
        # The broker's copy may be a month old, and says nothing of the time since.
        since = message.received if message.source == "retained" else at
        self._enter(row, state, since, anyway=was != (row["version"], row["bundle"]))

    def fall_silent(self, row: Row) -> None:
        if row["state"] != "off":
            self._enter(row, "silent", row["last_heard"] + row["silent_after"])

    def mark_unknown(self, row: Row, until: float) -> None:
        state = row["state"]
        self._enter(row, "unknown", row["last_heard"] + row["silent_after"])
        self._enter(row, state, until)

    def save(self) -> None:
        insert_rows(self._db, units, [row for name, row in self.rows.items() if name not in self._stored])
        update_rows(self._db, units, [(row, self.rows[name]) for name, row in self._stored.items()])
        upsert(self._db, heartbeats, [{"unit": name, "event": event} for name, event in self._heartbeats.items()])
        if self._periods:
            present = (unit_periods.c.unit == bindparam("name")) & unit_periods.c.ended.is_(None)
            ends = [{"name": name, "ended": periods[0]["began"]} for name, periods in self._periods.items()]
            self._db.execute(unit_periods.delete().where(present, unit_periods.c.began == bindparam("ended")), ends)
            self._db.execute(unit_periods.update().where(present), ends)
            self._db.execute(unit_periods.insert(), [one for periods in self._periods.values() for one in periods])

    def _note_life(self, row: Row, message: Message, event: object, at: float) -> bool:
        """Returns whether the message shows that the unit is running."""
        is_live, is_retained = message.source == "live", message.source == "retained"
        is_news = is_live or row["last_heard"] < at < message.received
        # An alert does not undo a last will, since it may have waited at the broker.
        if isinstance(event, Presence) or (isinstance(event, Heartbeat | Alive) and is_news and not is_retained):
            row["presence"] = "online"
        if not is_news:
            return False
        if message.source == "file" and at > row["last_heard"] + row["silent_after"]:
            self.fall_silent(row)  # for the gap before this line
        if at > row["last_heard"] + (0 if isinstance(event, Heartbeat) else HEARD_STEP_SECONDS):
            row["last_heard"] = at
        is_outdated = is_retained and at + row["silent_after"] <= message.received
        return row["presence"] == "online" and not is_outdated

    def _add(self, name: str, at: float) -> Row:
        row = {column.name: column.default.arg if column.default else None for column in units.c}  # type: ignore[attr-defined]
        row.update(name=name, state_since=at, first_heard=at, last_heard=at, silent_after=wire.SILENT_SECONDS)
        self.rows[name] = row
        return row

    def _enter(self, row: Row, state: str, at: float, *, anyway: bool = False) -> None:
        if state == row["state"] and not anyway:
            return
        periods = self._periods.setdefault(row["name"], [])
        at = max(at, row["period_began"] or at)
        row.update(state=state, state_since=row["state_since"] if state == row["state"] else at, period_began=at)
        if periods and periods[-1]["began"] == at:
            periods.pop()
        elif periods:
            periods[-1]["ended"] = at
        problems = row["problems"] if state in ("unhealthy", "blind") else []
        period = {"unit": row["name"], "began": at, "ended": None, "problems": problems}
        periods.append(period | {name: row[name] for name in PERIOD_COLUMNS})


def notice_silence(hub: Hub, among: Collection[str] | None = None) -> None:
    now = hub.now()
    # With no broker there is nothing to wait for.
    had_its_time = units.c.silent_after < (now - hub.listening_since if hub.broker else now)
    _change_each(hub, _overdue(now).where(had_its_time), UnitStates.fall_silent, among)


def note_absence(hub: Hub) -> None:
    """At the hub's start. While it was away, a unit may have been watching or dead."""
    back = hub.listening_since
    _change_each(hub, _overdue(back), lambda states, row: states.mark_unknown(row, back))


def _overdue(at: float) -> Select[Any]:
    is_awake = units.c.state.not_in(("silent", "off"))
    return select(units.c.name).where(is_awake, units.c.last_heard + units.c.silent_after < at)


def _change_each(
    hub: Hub, overdue: Select[Any], change: Callable[[UnitStates, Row], None], among: Collection[str] | None = None
) -> None:
    with hub.read() as db:
        names = [name for name in db.scalars(overdue) if among is None or name in among]
    for start in range(0, len(names), 1000):
        with hub.write() as db:
            states = UnitStates(db, db.scalars(overdue.where(units.c.name.in_(names[start : start + 1000]))).all())
            for row in states.rows.values():
                change(states, row)
            states.save()


def _is_stale(row: Row, heartbeat: Heartbeat, message: Message) -> bool:
    if message.source == "file" and heartbeat.timestamp > message.received + DAY:
        return True  # or every later file would seem older
    if row["heartbeat_at"] is None or heartbeat.timestamp > row["heartbeat_at"]:
        return False
    if message.source != "live":
        return True
    # A live one with an earlier time is from a clock that went back, unless its uptime went back just as far.
    earlier = row["heartbeat_at"] - heartbeat.timestamp
    return bool(earlier > 2 and abs((row["uptime"] or 0) - (heartbeat.stats.uptime or 0) - earlier) <= 2)


def _from_heartbeat(row: Row, heartbeat: Heartbeat) -> Row:
    stats = heartbeat.stats
    is_blind = bool(stats.blindness and stats.blindness.blind)
    problems = stats.health.problems if stats.health else stats.blindness.reasons if stats.blindness else ()
    return {
        "heartbeat_at": heartbeat.timestamp,
        "uptime": stats.uptime,
        "health": "blind" if is_blind else "unhealthy" if stats.health and not stats.health.healthy else "healthy",
        "problems": [problem[:MAX_PROBLEM_LENGTH] for problem in problems[:MAX_PROBLEMS]],
        "version": stats.version,
        "bundle": stats.bundle.id if stats.bundle else None,
        "silent_after": _silent_after(row, stats),
    } | (stats.unit.position.model_dump() if stats.unit and stats.unit.position else {})


def _silent_after(row: Row, stats: Stats) -> int:
    if stats.unit:
        return wire.silent_after({"unit": stats.unit.model_dump()})
    # A unit that does not say how often it reports shows it.
    gap = (stats.uptime or 0) - (row["uptime"] or 0) if row["uptime"] is not None else 0
    return max(wire.SILENT_SECONDS, 3 * gap) if gap <= LONGEST_HEARTBEAT_SECONDS + 1 else wire.SILENT_SECONDS
