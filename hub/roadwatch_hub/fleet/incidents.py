"""Looking incidents up."""

import json
import math
from itertools import pairwise

from sqlalchemy import ColumnElement, Connection, func, or_, select

from roadwatch_hub.errors import NotFoundError
from roadwatch_hub.fleet.models import Bar, Incident, IncidentDetail, IncidentFilter, Step
from roadwatch_hub.hub import Hub
from roadwatch_hub.store.database import page_of
from roadwatch_hub.store.tables import events, incidents, notes, units
from roadwatch_hub.values import DAY, HOUR, Page, seconds_of

STATUSES = {"open": ("new", "acknowledged"), "closed": ("real", "false")}
MAX_STEPS = 200  # of an incident's events, the latest


def list_incidents(hub: Hub, wanted: IncidentFilter) -> Page[Incident]:
    """The latest first."""
    with hub.read() as db:
        query = select(incidents).where(*conditions(db, wanted))
        return page_of(db, query.order_by(incidents.c.first_seen.desc(), incidents.c.id.desc()), wanted, Incident)


def timeline(hub: Hub, wanted: IncidentFilter) -> list[Bar]:
    """How many began in each hour, day or week of the filter's span, which is the last 30 days unless it is given."""
    until = wanted.until or hub.now()
    since = wanted.since or max(0, until - 30 * DAY)
    span = until - since
    width = next(
        (step for step in (HOUR, 6 * HOUR, DAY, 7 * DAY) if span <= 60 * step), math.ceil(span / 60 / DAY) * DAY
    )
    edges = [step * width for step in range(int(since // width), math.ceil(until / width) + 1)]
    with hub.read() as db:
        counting = select(func.count()).select_from(incidents).where(*conditions(db, wanted))
        began = incidents.c.first_seen
        return [
            Bar(start=start, end=end, count=db.execute(counting.where(began >= start, began < end)).scalar_one())
            for start, end in pairwise(edges)
        ]


def list_classes(hub: Hub) -> list[str]:
    with hub.read() as db:
        return list(db.scalars(select(incidents.c.class_name).distinct().order_by(incidents.c.class_name)))


def get_incident(hub: Hub, incident: int) -> IncidentDetail:
    query = select(incidents, units.c.group, units.c.simulated).join(units).where(incidents.c.id == incident)
    sent = select(events.c.event).where(events.c.incident == incident).order_by(events.c.sequence.desc())
    with hub.read() as db:
        if not 0 <= incident < 2**63 or not (row := db.execute(query).mappings().first()):
            raise NotFoundError(f"there is no incident {incident}")
        alerts = [json.loads(event) for event in db.scalars(sent.limit(MAX_STEPS))]
        done = db.execute(select(notes).where(notes.c.incident == incident).order_by(notes.c.id)).mappings().all()
    steps = []
    for alert in reversed(alerts):
        details = alert["roadwatch"]
        # Counted from the incident's start, since the unit's clock may have been set between two events.
        age = max(0, float(seconds_of(alert["timestamp"])) - float(seconds_of(details["first_seen"])))
        steps.append(Step(at=row["first_seen"] + age, user=None, action=details["state"], text=details["class"]))
    steps = sorted([*steps, *(Step(**note) for note in done)], key=lambda step: step.at)
    return IncidentDetail(**row, event=alerts[0], timeline=steps)


def conditions(db: Connection, wanted: IncidentFilter) -> list[ColumnElement[bool]]:
    column = incidents.c
    exact = {name: getattr(wanted, name) for name in ("class_name", "unit", "attacker", "ongoing")}
    found = [column[name] == value for name, value in exact.items() if value is not None]
    if wanted.status:
        found.append(column.status.in_(STATUSES.get(wanted.status, [wanted.status])))
    if wanted.severity:
        found.append(column.severity <= wanted.severity)
    if wanted.group is not None:
        found.append(column.unit.in_(select(units.c.name).where(units.c.group == wanted.group)))
    if wanted.since is not None:
        found.append(column.first_seen >= wanted.since)
    if wanted.until is not None:
        found.append(column.first_seen < wanted.until)
    if text := wanted.q.strip():
        found.append(
            or_(*(column[name].icontains(text, autoescape=True) for name in ("unit", "class_name", "attacker")))
        )
    return found
