"""Places in time the incidents that a unit reported before its clock was set.

Each event says when its unit booted, by the same clock as its other times. Once the hub knows when that boot really
was, the difference is the clock's error.
"""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, literal_column, select

from roadwatch_hub.hub import Hub, Message
from roadwatch_hub.ingest.shapes import Event, Heartbeat
from roadwatch_hub.store.tables import boots, incidents
from roadwatch_hub.values import LATEST_TIME

TRANSIT_SECONDS = 5  # a smaller error may be the message's time on the way


def learn_boots(hub: Hub, db: Connection, events: Iterable[tuple[Message, Event]]) -> dict[tuple[str, str], float]:
    """Returns the true start of those of the events' boots for which it is known, by unit and boot."""
    told: dict[tuple[str, str], float | None] = {}
    for message, event in events:
        if event.boot_id and told.get((message.unit, event.boot_id)) is None:
            told[message.unit, event.boot_id] = _true_start(message, event)
    if not told:
        return {}
    rows = db.execute(select(boots.c.unit, boots.c.boot, boots.c.began).where(boots.c.boot.in_({b for _, b in told})))
    known = {(unit, boot): began for unit, boot, began in rows}
    if new := {key: began for key, began in told.items() if began is not None and key not in known}:
        now = hub.now()
        added = [{"unit": unit, "boot": boot, "began": began, "received": now} for (unit, boot), began in new.items()]
        db.execute(boots.insert(), added)
        _place_stored(hub, db, new)
    return known | new


def placed(incident: dict[str, Any], boot_began: float) -> dict[str, Any]:
    """The columns that change when the true start of an incident's boot is known."""
    error = boot_began - incident["boot_began"]
    times = {name: min(max(incident[name] + error, 0), LATEST_TIME - 1) for name in ("first_seen", "last_seen")}
    return times | {"boot_began": boot_began, "clock": "placed"}


def _true_start(message: Message, event: Event) -> float | None:
    if event.clock_set or event.booted_at is None:
        return event.booted_at
    if isinstance(event, Heartbeat) and message.source == "live":  # unlike an alert, it never waits in a queue
        error = message.received - event.timestamp
        return event.booted_at + (error if abs(error) > TRANSIT_SECONDS else 0)
    return None


def _place_stored(hub: Hub, db: Connection, starts: dict[tuple[str, str], float]) -> None:
    is_unset = incidents.c.clock == literal_column("'unset'")  # spelt out, so that the partial index is used
    waiting = db.execute(select(incidents).where(is_unset, incidents.c.boot.in_({boot for _, boot in starts})))
    moved = []
    for row in [dict(row) for row in waiting.mappings() if (row["unit"], row["boot"]) in starts]:
        changes = placed(row, starts[row["unit"], row["boot"]])
        db.execute(incidents.update().where(incidents.c.id == row["id"]).values(changes))
        moved.append(row | changes)
    hub.tell_of_incidents(db, moved)
