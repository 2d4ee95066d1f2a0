"""What an operator does with incidents. Each action takes all the incidents that it is given, or none."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, func, select

from roadwatch_hub.accounts import audit
from roadwatch_hub.errors import NotFoundError, RequestError
from roadwatch_hub.fleet.models import Status, Verdict
from roadwatch_hub.hub import Hub
from roadwatch_hub.store.tables import incidents, notes
from roadwatch_hub.values import MAX_PAGE

MAX_COMMENT = 4000


def acknowledge(hub: Hub, by: str, ids: Sequence[int], text: str = "") -> None:
    """Leaves alone those that are acknowledged or closed already."""
    _act(hub, by, ids, "acknowledge", text, ("new", "muted"), status="acknowledged", acknowledged_at=_first_look(hub))


def comment(hub: Hub, by: str, ids: Sequence[int], text: str) -> None:
    if not text.strip():
        raise RequestError("the comment is empty")
    _act(hub, by, ids, "comment", text, ("new", "acknowledged", "muted", "real", "false"))


def close(hub: Hub, by: str, ids: Sequence[int], verdict: Verdict, text: str = "") -> None:
    before: Sequence[Status] = ("new", "acknowledged", "muted", "false" if verdict == "real" else "real")
    _act(hub, by, ids, verdict, text, before, status=verdict, acknowledged_at=_first_look(hub), closed_at=hub.now())


def reopen(hub: Hub, by: str, ids: Sequence[int], text: str = "") -> None:
    _act(hub, by, ids, "reopen", text, ("real", "false"), status="acknowledged", closed_at=None)


def _first_look(hub: Hub) -> Any:
    return func.coalesce(incidents.c.acknowledged_at, hub.now())


def _act(
    hub: Hub, by: str, ids: Sequence[int], action: str, text: str, before: Sequence[Status], **changes: Any
) -> None:
    if len(text) > MAX_COMMENT or "\0" in text:
        raise RequestError(f"a comment is text of at most {MAX_COMMENT:,} characters")
    with hub.write() as db:
        chosen = [incident for incident, status in _statuses(db, ids).items() if status in before]
        if changes:
            db.execute(incidents.update().where(incidents.c.id.in_(chosen)).values(changes))
        for incident in chosen:
            db.execute(notes.insert().values(incident=incident, at=hub.now(), user=by, action=action, text=text))
            logged = f"close as {action}" if action in ("real", "false") else action
            audit.record(hub, db, by, logged, f"incident {incident}", text)
        for feature in hub.features:
            if action == "false" and feature.on_false:
                feature.on_false(hub, db, by, chosen)


def _statuses(db: Connection, ids: Sequence[int]) -> dict[int, Status]:
    if len(ids) > MAX_PAGE:
        raise RequestError(f"choose at most {MAX_PAGE:,} incidents at once")
    possible = [incident for incident in ids if 0 <= incident < 2**63]
    rows = db.execute(select(incidents.c.id, incidents.c.status).where(incidents.c.id.in_(possible)))
    found = dict(rows.all())
    if missing := set(ids) - set(found):
        raise NotFoundError(f"there is no incident {min(missing)}")
    return found
