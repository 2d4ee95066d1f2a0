"""Works a month's figures out. A month runs in UTC, and an incident belongs to the one in which it began."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from pydantic import BaseModel, Field, StringConstraints
from sqlalchemy import ColumnElement, Connection, case, func, select

from roadwatch_hub.hub import Hub
from roadwatch_hub.store.tables import incidents, unit_periods, units
from roadwatch_hub.values import HOUR, Time

Month = Annotated[str, StringConstraints(pattern=r"^2[01][0-9]{2}-(0[1-9]|1[0-2])$")]
_WATCHING = ("healthy", "unhealthy")
_COUNTED_AS = {"new": "open", "acknowledged": "open", "muted": "muted", "real": "real", "false": "false"}

# From its arrival at the hub, since nobody could have seen it sooner.
_WAIT = incidents.c.acknowledged_at - incidents.c.received


class IncidentFigures(BaseModel):
    name: str
    incidents: int = 0
    open: int = 0
    muted: int = 0
    real: int = 0
    false: int = 0
    acknowledged: int = Field(default=0, description="Closing an incident acknowledges it too.")
    mean_seconds_to_acknowledge: float | None = None


class Figures(IncidentFigures):
    group: str = ""
    units: int = 0
    coverage: float | None = Field(description="Hours watching, as a share of those watching, blind or silent.")
    hours_watching: float = 0
    hours_blind: float = 0
    hours_silent: float = 0
    hours_off: float = 0
    hours_unknown: float = Field(default=0, description="In which the hub was not running.")


class Report(BaseModel):
    month: str
    group: str | None
    made: Time
    complete: bool = Field(description="Whether the month is over.")
    simulated: bool
    fleet: Figures
    median_seconds_to_acknowledge: float | None
    classes: list[IncidentFigures]
    groups: list[Figures]
    units: list[Figures]


def month_of(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m")


def bounds_of(month: str) -> tuple[float, float]:
    start = datetime.strptime(month, "%Y-%m").replace(tzinfo=UTC)
    return start.timestamp(), (start + timedelta(days=31)).replace(day=1).timestamp()


def monthly_report(hub: Hub, month: str, group: str | None = None) -> Report:
    now, (start, end) = hub.now(), bounds_of(month)
    chosen = [] if group is None else [units.c.group == group]
    of_month = [incidents.c.first_seen >= start, incidents.c.first_seen < end, ~incidents.c.test]
    of_month += [incidents.c.unit.in_(select(units.c.name).where(*chosen))] if chosen else []
    with hub.read() as db:
        known = db.execute(select(units.c.name, units.c.group, units.c.simulated).where(*chosen)).all()
        by_unit, by_class = _incident_sums(db, "unit", of_month), _incident_sums(db, "class_name", of_month)
        _add_hours(db, by_unit, start, min(end, now))
        median = _median_wait(db, of_month, sum(sums["acknowledged"] for sums in by_class.values()))
    fleet: Counter[str] = Counter()
    by_group: defaultdict[str, Counter[str]] = defaultdict(Counter)
    rows = []
    for name, its_group, _ in sorted(known):
        if sums := by_unit.get(name):
            sums["units"] = 1
            fleet.update(sums)
            by_group[its_group].update(sums)
            rows.append(_figures(name, sums, its_group))
    classes = [IncidentFigures(name=name, **_with_mean(sums)) for name, sums in sorted(by_class.items())]
    return Report(
        month=month,
        group=group,
        made=now,
        complete=end <= now,
        simulated=any(simulated for _, _, simulated in known),
        fleet=_figures("", fleet),
        median_seconds_to_acknowledge=median,
        classes=sorted(classes, key=lambda one: -one.incidents),
        groups=[_figures(name, sums, name) for name, sums in sorted(by_group.items())],
        units=rows,
    )


def _incident_sums(db: Connection, by: str, of_month: list[ColumnElement[bool]]) -> defaultdict[str, Counter[str]]:
    keys = incidents.c[by], incidents.c.status
    query = select(*keys, func.count(), func.count(_WAIT), func.sum(_WAIT)).where(*of_month).group_by(*keys)
    sums: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for name, status, count, acknowledged, waited in db.execute(query):
        counts = {"incidents": count, _COUNTED_AS[status]: count, "acknowledged": acknowledged, "waited": waited or 0}
        sums[name].update(counts)
    return sums


def _add_hours(db: Connection, by_unit: defaultdict[str, Counter[str]], start: float, end: float) -> None:
    period = unit_periods.c
    began, ended = (
        case((period.began > start, period.began), else_=start),
        case((period.ended < end, period.ended), else_=end),
    )
    query = select(period.unit, period.state, func.sum(ended - began)).where(ended > began)
    for name, state, seconds in db.execute(query.group_by(period.unit, period.state)):
        by_unit[name]["hours_watching" if state in _WATCHING else f"hours_{state}"] += seconds / HOUR


def _median_wait(db: Connection, of_month: list[ColumnElement[bool]], count: int) -> float | None:
    ordered = select(_WAIT).where(*of_month, incidents.c.acknowledged_at.is_not(None)).order_by(_WAIT)
    middle = db.scalars(ordered.offset((count - 1) // 2).limit(2 - count % 2)).all() if count else []
    return sum(middle) / len(middle) if middle else None


def _with_mean(sums: Mapping[str, float]) -> dict[str, Any]:
    mean = sums["waited"] / sums["acknowledged"] if sums["acknowledged"] else None
    return {**sums, "mean_seconds_to_acknowledge": mean}


def _figures(name: str, sums: Counter[str], group: str = "") -> Figures:
    due = sums["hours_watching"] + sums["hours_blind"] + sums["hours_silent"]
    return Figures(name=name, group=group, coverage=sums["hours_watching"] / due if due else None, **_with_mean(sums))
