"""Looking incidents up."""

import json
import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

from sqlalchemy import Connection, Double, func, literal, select, union_all

from roadwatch_hub.errors import NotFoundError
from roadwatch_hub.fleet.models import Bar, Incident, IncidentDetail, IncidentFilter, Step
from roadwatch_hub.fleet.search import PLACE_INDEXES, Search, class_names
from roadwatch_hub.hub import Hub
from roadwatch_hub.store.tables import events, incidents, notes, units
from roadwatch_hub.values import DAY, HOUR, LATEST_TIME, Page, seconds_of

FEW = 20_000  # incidents, which are quicker to sort than to come upon in order of time
MAX_BARS = 60
MAX_STEPS = 200  # of an incident's events, the latest


def list_incidents(hub: Hub, wanted: IncidentFilter) -> Page[Incident]:
    """The latest first."""
    order = incidents.c.first_seen, incidents.c.id
    with hub.database.snapshot() as db:
        search = Search(db, wanted)
        total = sum(db.execute(part).scalar_one() for part in search.parts(func.count()))
        found = (union_all(*search.parts(*order)) if total <= FEW else search.by_time(*order)).subquery()
        latest = select(found.c.id).order_by(found.c.first_seen.desc(), found.c.id.desc()).offset(wanted.offset)
        ids = db.scalars(latest.limit(wanted.limit)).all() if wanted.offset < total else []
        rows = db.execute(select(incidents).where(incidents.c.id.in_(ids)).order_by(*(one.desc() for one in order)))
        return Page(total=total, items=[Incident(**row) for row in rows.mappings()])


def timeline(hub: Hub, wanted: IncidentFilter) -> list[Bar]:
    """How many began in each hour, day or week of the filter's span, which is the last 30 days unless it is given."""
    until = hub.now() if wanted.until is None else wanted.until
    since = max(0, until - 30 * DAY) if wanted.since is None else wanted.since
    if since >= until:
        return []
    least = (until - since) / MAX_BARS
    width = next((step for step in (HOUR, 6 * HOUR, DAY, 7 * DAY) if least <= step), math.ceil(least / DAY) * DAY)
    edges = [min(step * width, LATEST_TIME - 1) for step in range(int(since // width), math.ceil(until / width) + 1)]
    counted = [wanted.since or edges[0], *edges[1:-1], wanted.until or edges[-1]]
    with hub.read() as db:
        counts = _count_between(db, Search(db, wanted.model_copy(update={"since": None, "until": None})), counted)
    return [Bar(start=start, end=end, count=n) for (start, end), n in zip(pairwise(edges), counts, strict=True)]


def _count_between(db: Connection, search: Search, edges: list[float]) -> Sequence[int]:
    began = incidents.c.first_seen
    if search.index in PLACE_INDEXES:
        found = union_all(*search.parts(began)).limit(FEW + 1)
        if db.execute(select(func.count()).select_from(found.subquery())).scalar_one() <= FEW:
            times = sorted(db.scalars(found))
            return [bisect_left(times, end) - bisect_left(times, start) for start, end in pairwise(edges)]
    spans = [select(literal(a, Double).label("start"), literal(b, Double).label("end")) for a, b in pairwise(edges)]
    bars = union_all(*spans).subquery()
    within = search.by_time(func.count()).where(began >= bars.c.start, began < bars.c.end).scalar_subquery()
    return db.scalars(select(within).select_from(bars).order_by(bars.c.start)).all()


def list_classes(hub: Hub) -> list[str]:
    with hub.read() as db:
        return class_names(db)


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
