"""The core's own kinds of message, and its periodic tasks."""

from functools import partial

from pydantic import BaseModel
from sqlalchemy import Connection

from roadwatch_hub.hub import Feature, Handler, Hub, Message, Task
from roadwatch_hub.ingest.alerts import store_alerts
from roadwatch_hub.ingest.clocks import learn_boots
from roadwatch_hub.ingest.intake import Parsed
from roadwatch_hub.ingest.shapes import Alert, Alive, Heartbeat, InventoryEvent, Presence
from roadwatch_hub.ingest.states import notice_silence
from roadwatch_hub.retention import apply_retention
from roadwatch_hub.store.database import insert
from roadwatch_hub.store.tables import inventories


def _parse(shape: type[BaseModel], message: Message) -> Parsed:
    return Parsed(message, shape.model_validate_json(message.payload))


def _store_boots(hub: Hub, db: Connection, heartbeats: list[tuple[Message, Heartbeat]]) -> None:
    learn_boots(hub, db, heartbeats)


def _store_inventories(_hub: Hub, db: Connection, sent: list[tuple[Message, InventoryEvent]]) -> None:
    for message, event in sent:
        columns = {"at": event.timestamp, "inventory": event.inventory.model_dump()}
        is_later = inventories.c.at < event.timestamp if message.source == "file" else None
        adding = insert(db, inventories).values(unit=message.unit, **columns)
        db.execute(adding.on_conflict_do_update(index_elements=["unit"], set_=columns, where=is_later))


FEATURE = Feature(
    handlers=[
        Handler("stats", partial(_parse, Heartbeat), _store_boots),
        Handler("alert", partial(_parse, Alert), store_alerts),
        Handler("inventory", partial(_parse, InventoryEvent), _store_inventories),
        Handler("presence", partial(_parse, Presence)),
        Handler("alive", partial(_parse, Alive)),
    ],
    tasks=[Task(1, notice_silence), Task(600, apply_retention)],
)
