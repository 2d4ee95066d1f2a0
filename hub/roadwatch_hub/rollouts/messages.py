"""The orders and pieces that go to units, and the reports that come back."""

import math
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import BaseModel, Field
from sqlalchemy import Connection, select

from roadwatch import wire
from roadwatch.base.text import printable
from roadwatch_hub.errors import UnavailableError
from roadwatch_hub.hub import Hub, Message
from roadwatch_hub.rollouts.tables import rollout_orders, rollout_pieces, rollout_units, rollouts
from roadwatch_hub.store.database import upsert
from roadwatch_hub.store.rows import AnyRow
from roadwatch_hub.store.tables import units
from roadwatch_hub.values import Id

ORDERS_AT_ONCE = 500
WINDOW_BYTES = wire.PIECES_AT_ONCE * wire.PIECE_BYTES
SPARE_REQUESTS = 50  # for pieces, beyond twice what a file takes
LAST_ANSWERS = {"try": ("kept", "refused"), "keep": ("kept", "refused"), "undo": ("undone", "refused")}

member = rollout_units.c


class Report(BaseModel):
    rollout: Id
    state: wire.RolloutState
    offset: int = Field(default=0, ge=0, lt=2**31)
    reason: str = Field(default="", max_length=1000)


class ReportEvent(BaseModel):
    rollout: Report


class Reported(NamedTuple):
    unit: str
    report: Report


def parse_report(message: Message) -> Reported:
    if message.source == "file":
        raise ValueError("it counts only from the unit itself")
    return Reported(message.unit, ReportEvent.model_validate_json(message.payload).rollout)


def store_reports(hub: Hub, db: Connection, reports: list[Reported]) -> None:
    for unit, report in _without_stale_requests(reports):
        is_it = (member.rollout == report.rollout) & (member.unit == unit)
        query = select(rollout_units, rollouts.c.kind, rollouts.c.sha256, rollouts.c.size).join(rollouts)
        if row := db.execute(query.where(is_it, member.step.is_not(None))).first():
            changes = (
                _fetching(hub, db, row, report.offset) if report.state == "fetching" else _answer(hub, row, report)
            )
            if changes:
                db.execute(rollout_units.update().where(is_it).values(**changes, changed=hub.now()))
            if changes.get("state") == "kept":
                _supersede_earlier(db, row)


def send_orders(hub: Hub) -> None:
    """Has the broker retain each unit's one order of each kind, and none once the unit has answered for good."""
    if hub.broker_problem:
        return
    query = select(member.unit, rollouts.c.kind, member.rollout, member.step, rollouts.c.sha256, rollouts.c.size)
    with hub.read() as db:
        # The last one counts: an undoing if there is one, and else the latest rollout's.
        open_orders = (
            query.join(rollouts).where(member.step.in_(LAST_ANSWERS)).order_by(member.step == "undo", member.rollout)
        )
        wanted = {(row.unit, row.kind): row for row in db.execute(open_orders)}
        retained = {(row.unit, row.kind): row for row in db.execute(select(rollout_orders))}

    def is_retained(row: AnyRow) -> bool:
        sent = retained.get((row.unit, row.kind))
        # One that was sent on an earlier connection may not have arrived, or the broker may have lost it.
        return bool(sent and (sent.rollout, sent.step) == (row.rollout, row.step) and sent.sent >= hub.listening_since)

    due = [row for row in wanted.values() if not is_retained(row)][:ORDERS_AT_ONCE]
    spent = [key for key in retained if key not in wanted][:ORDERS_AT_ONCE]
    if not due and not spent:
        return
    with suppress(UnavailableError), hub.write() as db:
        for row in due:
            order = wire.Order(rollout=row.rollout, step=row.step, sha256=row.sha256, size=row.size)
            hub.publish(row.unit, wire.ORDERS[row.kind], wire.message("order", order), retain=True)
        sent = [{"unit": row.unit, "kind": row.kind, "rollout": row.rollout, "step": row.step} for row in due]
        upsert(db, rollout_orders, [one | {"sent": hub.now()} for one in sent])
        for unit, kind in spent:
            hub.publish(unit, wire.ORDERS[kind], None, retain=True)
            db.execute(rollout_orders.delete().where(rollout_orders.c.unit == unit, rollout_orders.c.kind == kind))


def _without_stale_requests(reports: list[Reported]) -> list[Reported]:
    """A unit keeps asking for pieces while the hub is away, and the broker keeps each request. Only the last counts."""
    last = {(one.unit, one.report.rollout): one for one in reports}
    return [one for one in reports if one.report.state != "fetching" or one is last[one.unit, one.report.rollout]]


def _fetching(hub: Hub, db: Connection, row: AnyRow, offset: int) -> dict[str, Any]:
    if row.step == "undo" or row.state == "trial":  # a late one
        return {}
    if row.requests >= 2 * math.ceil(row.size / WINDOW_BYTES) + SPARE_REQUESTS:
        return {"state": "refused", "step": None, "reason": "it asked for the file too often, and never got all of it"}
    piece = rollout_pieces.c
    query = select(piece.offset, piece.data).where(piece.rollout == row.rollout, piece.offset >= offset)
    with suppress(UnavailableError):  # it asks again
        for start, data in db.execute(query.order_by(piece.offset).limit(wire.PIECES_AT_ONCE)).all():
            body = wire.Piece(sha256=row.sha256, size=row.size, offset=start, data=data)
            hub.publish(row.unit, wire.PIECES, wire.message("piece", body))
    # Its order may be days old, so its problems of now are the ones that the file is not to blame for.
    problems = db.scalar(select(units.c.problems).where(units.c.name == row.unit))
    return {"state": "fetching", "requests": row.requests + 1, "problems_before": problems}


def _answer(hub: Hub, row: AnyRow, report: Report) -> dict[str, Any]:
    installed = row.installed or (hub.now() if report.state in ("trial", "kept") else None)
    if report.state in LAST_ANSWERS[row.step]:
        reason = printable(report.reason) if report.state == "refused" else row.reason
        return {"state": report.state, "step": None, "reason": reason, "installed": installed}
    return {"state": "trial", "installed": installed} if report.state == "trial" and row.state != "trial" else {}


def _supersede_earlier(db: Connection, row: AnyRow) -> None:
    earlier = select(rollouts.c.id).where(rollouts.c.kind == row.kind, rollouts.c.id < row.rollout)
    unanswered = rollout_units.update().where(member.unit == row.unit, member.step.is_not(None))
    db.execute(unanswered.where(member.rollout.in_(earlier)).values(state="superseded", step=None))
