"""The log of who did what. An entry is written in the transaction of the action itself."""

from pydantic import BaseModel
from sqlalchemy import Connection, select

from roadwatch_hub.hub import Hub
from roadwatch_hub.store.database import page_of
from roadwatch_hub.store.tables import audit_log
from roadwatch_hub.values import Page, Paging, Time

HUB = "(hub)"  # in place of a user, for what the hub does by itself
COMMAND_LINE = "(command line)"


class Entry(BaseModel):
    id: int
    at: Time
    user: str
    action: str
    subject: str
    detail: str


def record(hub: Hub, db: Connection, user: str, action: str, subject: str, detail: str = "") -> None:
    db.execute(audit_log.insert().values(at=hub.now(), user=user, action=action, subject=subject, detail=detail))


def list_entries(hub: Hub, paging: Paging) -> Page[Entry]:
    with hub.read() as db:
        return page_of(db, select(audit_log).order_by(audit_log.c.id.desc()), paging, Entry)
