"""Mutes. A muted incident is stored like any other, but stays out of the inbox."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, select, union_all

from roadwatch_hub.accounts import audit
from roadwatch_hub.errors import NotFoundError, RequestError
from roadwatch_hub.fleet.models import IncidentFilter, Mute, NewMute
from roadwatch_hub.fleet.search import Search
from roadwatch_hub.hub import Hub
from roadwatch_hub.store.database import page_of
from roadwatch_hub.store.tables import incidents, mutes, units
from roadwatch_hub.values import HOUR, Page, Paging

SCOPE = {"unit", "group", "class_name", "attacker"}


def add_mute(hub: Hub, by: str, new: NewMute) -> Mute:
    """It also mutes the incidents that it covers and that nobody has looked at yet."""
    if (new.unit is None) == (new.group is None):
        raise RequestError("a mute is for one unit or for one group")
    now, scope = hub.now(), new.model_dump(include=SCOPE, exclude_none=True)
    with hub.write() as db:
        if not db.scalar(select(units.c.name).where((units.c.name == new.unit) | (units.c.group == new.group))):
            raise NotFoundError(f"there is no unit {new.unit!r}" if new.unit else f"there is no group {new.group!r}")
        row = scope | {"created": now, "expires": now + new.hours * HOUR, "user": by, "reason": new.reason}
        mute = Mute(**db.execute(mutes.insert().values(row).returning(mutes)).mappings().one())
        covered = union_all(*Search(db, IncidentFilter(status="new", **scope)).parts(incidents.c.id))
        db.execute(incidents.update().where(incidents.c.id.in_(covered)).values(status="muted"))
        audit.record(hub, db, by, "mute", f"mute {mute.id}", new.model_dump_json(by_alias=True, exclude_defaults=True))
    return mute


def end_mute(hub: Hub, by: str, mute: int) -> None:
    with hub.write() as db:
        ending = mutes.update().where(mutes.c.id == mute, mutes.c.expires > hub.now()).values(expires=hub.now())
        if not 0 <= mute < 2**63 or not db.execute(ending).rowcount:
            raise NotFoundError(f"there is no mute {mute} in force")
        audit.record(hub, db, by, "end mute", f"mute {mute}")


def list_mutes(hub: Hub, paging: Paging) -> Page[Mute]:
    """Those in force, the first to expire first."""
    with hub.read() as db:
        query = select(mutes).where(mutes.c.expires > hub.now()).order_by(mutes.c.expires, mutes.c.id)
        return page_of(db, query, paging, Mute)


class MutesInForce:
    def __init__(self, db: Connection, now: float) -> None:
        members = (units.c.name == mutes.c.unit) | (units.c.group == mutes.c.group)
        query = select(units.c.name, mutes.c.class_name, mutes.c.attacker).join_from(mutes, units, members)
        self._scopes = {tuple(row) for row in db.execute(query.where(mutes.c.expires > now))}

    def cover(self, incident: Mapping[str, Any]) -> bool:
        return bool(self._scopes) and any(
            (incident["unit"], class_name, attacker) in self._scopes
            for class_name in (incident["class_name"], None)
            for attacker in (incident["attacker"], None)
        )
