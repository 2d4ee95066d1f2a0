"""Takes in the units' digests of sightings."""

from collections import Counter
from typing import Annotated

from pydantic import BaseModel, Field, IPvAnyAddress, StringConstraints
from sqlalchemy import Connection, select

from roadwatch_hub.campaigns.changes import Changes
from roadwatch_hub.campaigns.joining import join
from roadwatch_hub.campaigns.tables import digests
from roadwatch_hub.campaigns.traces import CLOCK_SLACK, Trace, key_of
from roadwatch_hub.fleet.mutes import MutesInForce
from roadwatch_hub.hub import Hub, Message
from roadwatch_hub.ingest.intake import Parsed
from roadwatch_hub.ingest.shapes import Event
from roadwatch_hub.values import DAY

KEPT_FOR = 3 * DAY  # a digest, and its sightings that are in no campaign
MAX_DIGESTS = 240  # of one unit in that time; an honest one sends one an hour, and one as it stops

Service = Annotated[str, StringConstraints(pattern=r"^(icmp|(tcp|udp)/[0-9]{1,5})$")]


class Sighting(BaseModel):
    src_ip: IPvAnyAddress
    dest_ip: IPvAnyAddress
    services: list[Service] = Field(max_length=8)
    seconds_ago: int = Field(ge=0, le=DAY)


class Digest(BaseModel):
    items: list[Sighting] = Field(max_length=32)


class DigestEvent(Event):
    sightings: Digest


def parse_digest(message: Message) -> Parsed:
    event = DigestEvent.model_validate_json(message.payload)
    if any("%" in f"{one.src_ip}{one.dest_ip}" for one in event.sightings.items):  # any text may follow it
        raise ValueError("an address has a zone")
    return Parsed(message, event)


def store_digests(hub: Hub, db: Connection, sent: list[tuple[Message, DigestEvent]]) -> None:
    now, names = hub.now(), {message.unit for message, _ in sent}
    known = {(row.unit, row.sent) for row in db.execute(select(digests).where(digests.c.unit.in_(names)))}
    counts, mutes = Counter(unit for unit, _ in known), MutesInForce(db, now)
    added, traces = [], []
    for message, event in sent:
        unit = message.unit
        if (unit, event.timestamp) in known or counts[unit] >= MAX_DIGESTS:
            continue
        known.add((unit, event.timestamp))
        counts[unit] += 1
        added.append({"unit": unit, "sent": event.timestamp, "received": now})
        end = min(event.timestamp if event.clock_set else message.received, now + CLOCK_SLACK)
        for one in event.sightings.items:
            source, target, at = str(one.src_ip), str(one.dest_ip), max(0, end - one.seconds_ago)
            key = key_of(source, target)
            if key and not mutes.cover({"unit": unit, "class_name": "Port Scan", "attacker": source}):
                traces.append(Trace(key, unit, source, target, at, at, services=one.services))
    if added:
        db.execute(digests.insert(), added)
        join(Changes(hub, db), traces)
