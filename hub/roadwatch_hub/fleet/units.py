"""Looking units up, and what an operator may change of them."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, case, func, or_, select

from roadwatch_hub.accounts import audit
from roadwatch_hub.errors import NotFoundError
from roadwatch_hub.fleet.models import (
    UNIT_STATES,
    Overview,
    Period,
    Place,
    Unit,
    UnitChange,
    UnitDetail,
    UnitFilter,
)
from roadwatch_hub.hub import Hub
from roadwatch_hub.store.database import counter_values, insert, page_of
from roadwatch_hub.store.tables import forgotten_units, heartbeats, incidents, inventories, unit_periods, units
from roadwatch_hub.values import Page, Paging

NEEDING_ATTENTION = ("silent", "blind", "unhealthy")

_is_new_here = (incidents.c.unit == units.c.name) & (incidents.c.status == "new")
UNITS = select(units, select(func.count()).where(_is_new_here).scalar_subquery().label("new_incidents"))


def list_units(hub: Hub, wanted: UnitFilter) -> Page[Unit]:
    """Those that need attention come first."""
    order = case({state: rank for rank, state in enumerate(UNIT_STATES)}, value=units.c.state), units.c.name
    with hub.read() as db:
        # The names first, so that incidents are counted for one page of units only.
        names = page_of(db, select(units.c.name).where(*_conditions(wanted)).order_by(*order), wanted, dict)
        rows = db.execute(UNITS.where(units.c.name.in_([one["name"] for one in names.items])).order_by(*order))
        return Page(total=names.total, items=[Unit(**row) for row in rows.mappings()])


def list_places(hub: Hub, wanted: UnitFilter) -> list[Place]:
    """Every such unit that has a position, for a map. It is not paged."""
    query = select(units.c.name, units.c.state, units.c.latitude, units.c.longitude).where(*_conditions(wanted))
    with hub.read() as db:
        rows = db.execute(query.where(units.c.latitude.is_not(None), units.c.longitude.is_not(None)))
        return [Place(name=name, state=state, latitude=north, longitude=east) for name, state, north, east in rows]


def get_unit(hub: Hub, name: str) -> UnitDetail:
    with hub.read() as db:
        require_units(db, [name])
        row = db.execute(UNITS.where(units.c.name == name)).mappings().one()
        event = db.scalar(select(heartbeats.c.event).where(heartbeats.c.unit == name))
        inventory = db.scalar(select(inventories.c.inventory).where(inventories.c.unit == name))
    return UnitDetail(**row, stats=json.loads(event)["stats"] if event else {}, inventory=inventory)


def unit_history(hub: Hub, name: str, paging: Paging) -> Page[Period]:
    """The latest first."""
    query = select(unit_periods).where(unit_periods.c.unit == name)
    with hub.read() as db:
        require_units(db, [name])
        return page_of(db, query.order_by(unit_periods.c.began.desc(), unit_periods.c.id.desc()), paging, Period)


def list_groups(hub: Hub) -> dict[str, int]:
    """How many units each has."""
    query = select(units.c.group, func.count()).where(units.c.group != "").group_by(units.c.group)
    with hub.read() as db:
        return dict(db.execute(query.order_by(units.c.group)).all())


def overview(hub: Hub) -> Overview:
    def units_by(column: str) -> dict[Any, int]:
        rows = db.execute(select(units.c[column], func.count()).group_by(units.c[column]).order_by(units.c[column]))
        return dict(Counter({value: count for value, count in rows if value}).most_common())

    groups = list_groups(hub)
    with hub.read() as db:
        states = dict.fromkeys(UNIT_STATES, 0) | units_by("state")
        counts = counter_values(db)
        return Overview(
            units=sum(states.values()),
            simulated=units_by("simulated").get(True, 0),
            states=states,
            groups=groups,
            versions=units_by("version"),
            bundles=units_by("bundle"),
            new_incidents=db.execute(select(func.count()).where(incidents.c.status == "new")).scalar_one(),
            broker_problem=hub.broker_problem,
            messages={name.removeprefix("messages "): n for name, n in counts.items() if name.startswith("messages ")},
        )


def change_units(hub: Hub, by: str, names: Sequence[str], change: UnitChange) -> None:
    changes = change.model_dump(exclude_unset=True)
    with hub.write() as db:
        require_units(db, names)
        if changes:
            db.execute(units.update().where(units.c.name.in_(names)).values(changes))
            for name in names:
                audit.record(hub, db, by, "change unit", name, json.dumps(changes, ensure_ascii=False))


def forget_unit(hub: Hub, by: str, name: str) -> None:
    """Deletes it with its incidents and history. It comes back if it is heard again."""
    with hub.write() as db:
        require_units(db, [name])
        db.execute(units.delete().where(units.c.name == name))
        db.execute(insert(db, forgotten_units).values(name=name).on_conflict_do_nothing())
        audit.record(hub, db, by, "forget unit", name)


def require_units(db: Connection, names: Sequence[str]) -> None:
    if missing := set(names) - set(db.scalars(select(units.c.name).where(units.c.name.in_(names)))):
        raise NotFoundError(f"there is no unit {min(missing)!r}")


def _conditions(wanted: UnitFilter) -> list[ColumnElement[bool]]:
    exact = {name: getattr(wanted, name) for name in ("group", "version", "bundle")}
    conditions = [units.c[name] == value for name, value in exact.items() if value is not None]
    if wanted.state:
        conditions.append(units.c.state.in_(NEEDING_ATTENTION if wanted.state == "attention" else [wanted.state]))
    if text := wanted.q.strip():
        searched = ("name", "group", "note", "version", "bundle")
        conditions.append(or_(*(units.c[name].icontains(text, autoescape=True) for name in searched)))
    return conditions
