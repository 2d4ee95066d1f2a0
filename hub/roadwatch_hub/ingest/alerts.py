"""Stores alerts as incidents and their events. An event counts once, however often and in whatever order it comes."""

from typing import Any

from sqlalchemy import Connection, select

from roadwatch_hub.fleet.mutes import MutesInForce
from roadwatch_hub.hub import Hub, Message
from roadwatch_hub.ingest.clocks import learn_boots, placed
from roadwatch_hub.ingest.shapes import Alert
from roadwatch_hub.store.batches import dictionaries, insert_rows, update_rows
from roadwatch_hub.store.database import count_up
from roadwatch_hub.store.tables import events, incidents
from roadwatch_hub.values import LATEST_TIME

Row = dict[str, Any]


def store_alerts(hub: Hub, db: Connection, alerts: list[tuple[Message, Alert]]) -> None:
    boots = learn_boots(hub, db, alerts)
    keys = {alert.roadwatch.incident for _, alert in alerts}
    stored = {row["id"]: row for row in dictionaries(db.execute(select(incidents).where(incidents.c.key.in_(keys))))}
    known = {(row["unit"], row["key"]): row.copy() for row in stored.values()}
    seen = _stored_events(db, known, alerts)
    last_id = first_id = count_up(db, "incidents", 0)
    mutes = MutesInForce(db, hub.now())
    changed: dict[int, Row] = {}
    new_events = []
    for message, alert in alerts:
        key, sequence = alert.roadwatch.incident, alert.roadwatch.sequence
        if not (row := known.get((message.unit, key))):
            last_id += 1
            row = known[message.unit, key] = _new_incident(last_id, message, key)
        if (row["id"], sequence) in seen:
            continue
        seen.add((row["id"], sequence))
        new_events.append({"incident": row["id"], "sequence": sequence, "event": message.payload.decode()})
        changed[row["id"]] = row
        row["event_bytes"] += len(message.payload)
        if sequence > row["sequence"]:
            _bring_up_to_date(row, alert, mutes)
            if row["clock"] == "unset" and (message.unit, row["boot"]) in boots:
                row |= placed(row, boots[message.unit, row["boot"]])
    if new_events:
        count_up(db, "incidents", last_id - first_id)
        count_up(db, "events", len(new_events))
        insert_rows(db, incidents, [row for number, row in changed.items() if number not in stored])
        update_rows(db, incidents, [(stored[number], row) for number, row in changed.items() if number in stored])
        insert_rows(db, events, new_events)
        hub.tell_of_incidents(db, list(changed.values()))


def _stored_events(
    db: Connection, known: dict[tuple[str, str], Row], alerts: list[tuple[Message, Alert]]
) -> set[tuple[int, int]]:
    """Only an event that is no later than its incident's latest can be there already."""
    doubtful = {
        row["id"]
        for message, alert in alerts
        if (row := known.get((message.unit, alert.roadwatch.incident))) and alert.roadwatch.sequence <= row["sequence"]
    }
    query = select(events.c.incident, events.c.sequence).where(events.c.incident.in_(doubtful))
    return {(incident, sequence) for incident, sequence in db.execute(query)} if doubtful else set()


def _new_incident(number: int, message: Message, key: str) -> Row:
    known = {"id": number, "unit": message.unit, "key": key, "received": message.received}
    return known | {"sequence": -1, "event_bytes": 0, "status": "new", "acknowledged_at": None, "closed_at": None}


def _bring_up_to_date(row: Row, alert: Alert, mutes: MutesInForce) -> None:
    details, was = alert.roadwatch, (row.get("class_name"), row.get("attacker"))
    if row["status"] == "real" and not row["ongoing"] and details.state != "close":  # the attack has come back
        row.update(status="new", closed_at=None)
    row.update(
        sequence=details.sequence,
        class_name=details.class_name,
        severity=alert.alert.severity,
        confidence=details.confidence,
        ongoing=details.state != "close",
        attacker=alert.src_ip or (alert.ether and alert.ether.src_mac) or details.src_net,
        victim=alert.dest_ip or details.dest_net,
        test=details.test,
    )
    if row.get("boot") not in (None, alert.boot_id):
        # Closed at the next start, after a power cut. What that start says of its clock does not hold for these times.
        row["last_seen"] = min(row["first_seen"] + max(details.last_seen - details.first_seen, 0), LATEST_TIME - 1)
    else:
        row.update(first_seen=details.first_seen, last_seen=details.last_seen)
        is_set = alert.clock_set or alert.booted_at is None
        row.update(boot=alert.boot_id, boot_began=alert.booted_at, clock="set" if is_set else "unset")
    # A muted one comes to the inbox if it outlasts its mute, or turns out to be something else.
    if row["status"] in ("new", "muted") and (row["ongoing"] or was != (row["class_name"], row["attacker"])):
        row["status"] = "muted" if mutes.cover(row) else "new"
