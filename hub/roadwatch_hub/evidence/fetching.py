"""Asks a unit for an incident's evidence, again and again until it answers, and puts the pieces together."""

import hashlib
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field
from sqlalchemy import Connection, func, select

from roadwatch import wire
from roadwatch.base.text import printable
from roadwatch_hub.accounts import audit
from roadwatch_hub.errors import ConflictError, NotFoundError, UnavailableError
from roadwatch_hub.evidence.tables import evidence
from roadwatch_hub.fleet.unit_settings import has_setting_on
from roadwatch_hub.hub import Hub, Message
from roadwatch_hub.store.database import upsert
from roadwatch_hub.store.rows import AnyRow
from roadwatch_hub.store.tables import heartbeats, incidents, units
from roadwatch_hub.values import DAY, Name, Time

RETRY_SECONDS, TRIES = 60, 5  # while the unit can be heard
PATIENCE_DAYS = 7  # for one that is away
PCAPNG = b"\n\r\r\n"


class Evidence(BaseModel):
    state: Literal["none", "requested", "fetched", "failed"] = Field(default="none", description="Of the last request.")
    reason: str = Field(default="", description="Why it failed, or with `none`, why it cannot be asked for.")
    requested: Time | None = None
    fetched: Time | None = None
    size: int | None = Field(default=None, description="Of the file, if the hub has one.")


class Reply(BaseModel):
    incident: Name
    piece: dict[str, Any] | None = None
    error: str = Field(default="the unit sent nothing", max_length=300)


class ReplyEvent(BaseModel):
    evidence: Reply


class Replied(NamedTuple):
    unit: str
    reply: Reply
    content: bytes


def get_evidence(hub: Hub, incident: int) -> Evidence:
    column = evidence.c
    query = select(
        column.state, column.reason, column.requested, column.fetched, func.length(column.content).label("size")
    )
    with hub.read() as db:
        obstacle = _obstacle(_incident(db, incident))
        row = db.execute(query.where(column.incident == incident)).mappings().first()
    return Evidence(**row) if row else Evidence(reason=obstacle)


def request_evidence(hub: Hub, by: str, incident: int) -> Evidence:
    """Also for one that is fetched already, since an open incident's evidence grows."""
    with hub.write() as db:
        if obstacle := _obstacle(_incident(db, incident)):
            raise ConflictError(obstacle)
        _request(hub, db, by, incident)
    send_requests(hub)
    return get_evidence(hub, incident)


def request_for_training(hub: Hub, db: Connection, by: str, false_incidents: list[int]) -> None:
    """Before the unit deletes it. A metered link is spent only on what somebody asks for."""
    is_fetched = evidence.c.incident.in_(false_incidents) & evidence.c.content.is_not(None)
    for incident in sorted(set(false_incidents) - set(db.scalars(select(evidence.c.incident).where(is_fetched)))):
        found = _incident(db, incident)
        if not _obstacle(found) and not has_setting_on(found.event, "metered"):
            _request(hub, db, by, incident)


def evidence_file(hub: Hub, incident: int) -> tuple[str, bytes]:
    """A name that is safe for a file, and the pcapng."""
    with hub.read() as db:
        key = _incident(db, incident).key
        if not (content := db.scalar(select(evidence.c.content).where(evidence.c.incident == incident))):
            raise NotFoundError(f"the evidence of incident {incident} has not been fetched")
    return f"{key}.pcapng", content


def send_requests(hub: Hub) -> None:
    now, column = hub.now(), evidence.c
    is_awake, is_old = units.c.state.not_in(("silent", "off")), column.requested < now - PATIENCE_DAYS * DAY
    due = (
        select(column.incident, column.tries, incidents.c.unit, incidents.c.key, is_old.label("is_old"))
        .select_from(evidence.join(incidents).join(units))
        .where(column.state == "requested", column.next_try <= now, is_awake | is_old)
    )
    with hub.read() as db:
        if not db.execute(due).first():
            return
    with hub.write() as db, suppress(UnavailableError):
        for row in db.execute(due).all():
            changes: dict[str, Any] = {"tries": row.tries + 1, "next_try": now + RETRY_SECONDS}
            if row.is_old or row.tries >= TRIES:
                changes = _failed("the unit did not answer")
            else:
                hub.publish(row.unit, wire.REQUESTS, wire.message("request", wire.EvidenceRequest(evidence=row.key)))
            db.execute(evidence.update().where(column.incident == row.incident).values(changes))


def parse_reply(message: Message) -> Replied:
    reply = ReplyEvent.model_validate_json(message.payload).evidence
    return Replied(message.unit, reply, wire.bytes_of(reply.piece, wire.MAX_EVIDENCE_BYTES) if reply.piece else b"")


def store_replies(hub: Hub, db: Connection, replies: list[Replied]) -> None:
    """What nobody asked that unit for is dropped."""
    asked = select(evidence.c.incident, evidence.c.partial).join(incidents).where(evidence.c.state == "requested")
    for unit, reply, content in replies:
        if row := db.execute(asked.where(incidents.c.key == reply.incident, incidents.c.unit == unit)).first():
            changes = _with_piece(hub, row.partial, reply.piece, content) if reply.piece else _failed(reply.error)
            if changes:
                db.execute(evidence.update().where(evidence.c.incident == row.incident).values(changes))


def _request(hub: Hub, db: Connection, by: str, incident: int) -> None:
    if db.scalar(select(evidence.c.state).where(evidence.c.incident == incident)) != "requested":
        fresh = {"state": "requested", "reason": "", "requested": hub.now(), "tries": 0, "next_try": 0}
        upsert(db, evidence, [{"incident": incident, "partial": b""} | fresh])
        audit.record(hub, db, by, "request evidence", f"incident {incident}")


def _with_piece(hub: Hub, partial: bytes, piece: dict[str, Any], content: bytes) -> dict[str, Any]:
    if piece["offset"] not in (0, len(partial)):  # a repeat, or one after a gap
        return {}
    partial = partial[: piece["offset"]] + content
    if len(partial) < piece["size"]:
        return {"partial": partial, "next_try": hub.now() + RETRY_SECONDS}
    if hashlib.sha256(partial).hexdigest() != piece["sha256"] or not partial.startswith(PCAPNG):
        return _failed("what the unit sent is not a whole pcapng file")
    return {"state": "fetched", "partial": b"", "content": partial, "fetched": hub.now()}


def _failed(reason: str) -> dict[str, Any]:
    return {"state": "failed", "reason": printable(reason), "partial": b""}


def _incident(db: Connection, incident: int) -> AnyRow:
    query = select(incidents.c.key, incidents.c.test, heartbeats.c.event).select_from(incidents)
    query = query.outerjoin(heartbeats, heartbeats.c.unit == incidents.c.unit).where(incidents.c.id == incident)
    if not 0 <= incident < 2**63 or not (row := db.execute(query).first()):
        raise NotFoundError(f"there is no incident {incident}")
    return row


def _obstacle(incident: AnyRow) -> str:
    if incident.test or not wire.INCIDENT.fullmatch(incident.key):
        return "this incident has no evidence"
    if not has_setting_on(incident.event, "hub"):
        return "the unit sends no evidence until its configuration has `hub = true` under [mqtt]"
    return ""
