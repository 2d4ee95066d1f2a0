"""The fleet, one unit, and groups."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Form, Request, Response

from roadwatch_hub.campaigns.queries import CampaignFilter, list_campaigns
from roadwatch_hub.errors import RequestError
from roadwatch_hub.fleet import units
from roadwatch_hub.fleet.incidents import list_incidents
from roadwatch_hub.fleet.models import IncidentFilter, Period, PeriodState, UnitChange, UnitFilter
from roadwatch_hub.pages import words
from roadwatch_hub.pages.fleet_map import draw_map
from roadwatch_hub.pages.render import Field, go_to, link, page, wanted_by
from roadwatch_hub.values import DAY, Name, Page, Paging
from roadwatch_hub.web.access import Admin, Operator, TheHub, Viewer

STATES = {"attention": "Needs attention"} | {state: name for state, (name, _) in words.UNIT_STATES.items()}
HISTORY_DAYS, HISTORY_ROWS, HISTORY_DRAWN = 30, 10, 500
UNIT_ROWS, MAX_MOVED = 25, 10_000

router = APIRouter(include_in_schema=False)


class Stretch(NamedTuple):
    start: float  # per cent of the time that is drawn
    length: float
    state: PeriodState


@router.get("/")
def fleet(request: Request, hub: TheHub, _: Viewer, area: str = "") -> Response:
    wanted = wanted_by(request, UnitFilter, UNIT_ROWS)
    recent = list_incidents(hub, IncidentFilter(status="new", since=hub.now() - DAY))
    return page(
        request,
        "fleet",
        wanted=wanted,
        is_filtered=any((wanted.q, wanted.state, wanted.group, wanted.version, wanted.bundle)),
        states=STATES,
        overview=units.overview(hub),
        units=units.list_units(hub, wanted),
        troubled=units.list_units(hub, UnitFilter(state="attention", limit=3)),
        latest=sorted(recent.items, key=lambda incident: incident.severity)[:2],
        campaigns=list_campaigns(hub, CampaignFilter(active=True, limit=2)).items,
        map=draw_map(units.list_places(hub, wanted), area),
    )


@router.get("/unit")
def unit(request: Request, hub: TheHub, _: Viewer, name: Name) -> Response:
    """The name is not part of the path, since a browser would rewrite one such as `a/../b`."""
    found, wanted = units.get_unit(hub, name), wanted_by(request, Paging, HISTORY_ROWS)
    periods, now = units.unit_history(hub, name, Paging(limit=HISTORY_DRAWN)).items, hub.now()
    drawn_from = max(now - HISTORY_DAYS * DAY, periods[-1].began if periods else now)
    return page(
        request,
        "unit",
        unit=found,
        wanted=wanted,
        notes=_notes(found.stats),
        history=units.unit_history(hub, name, wanted),
        stretches=list(_stretches(periods, drawn_from, now)),
        drawn_from=drawn_from,
        incidents=list_incidents(hub, IncidentFilter(unit=name, limit=8)),
    )


@router.post("/unit")
def change_unit(
    hub: TheHub,
    by: Operator,
    name: Annotated[Name, Form()],
    group: Field = "",
    note: Field = "",
    latitude: Annotated[float | None, Form()] = None,
    longitude: Annotated[float | None, Form()] = None,
) -> Response:
    if (latitude is None) != (longitude is None):
        raise RequestError("give both the latitude and the longitude, or neither")
    change = UnitChange(group=group.strip(), note=note.strip(), latitude=latitude, longitude=longitude)
    units.change_units(hub, by.name, [name], change)
    return go_to(link("/unit", name=name, saved=1))


@router.post("/unit/forget")
def forget_unit(hub: TheHub, by: Admin, name: Annotated[Name, Form()]) -> Response:
    units.forget_unit(hub, by.name, name)
    return go_to("/")


@router.get("/groups")
def groups(request: Request, hub: TheHub, _: Viewer) -> Response:
    wanted, counts = wanted_by(request, Paging), list(units.list_groups(hub).items())
    found = Page[tuple[str, int]](total=len(counts), items=counts[wanted.offset : wanted.offset + wanted.limit])
    return page(request, "groups", groups=found, wanted=wanted)


@router.post("/groups")
def move_to_group(
    hub: TheHub,
    by: Operator,
    names: Annotated[list[Name], Form(default_factory=list)],
    lines: Annotated[str, Form(pattern=r"^[^\x00]*$")] = "",
    group: Field = "",
    back: Field = "",
) -> Response:
    chosen = list(dict.fromkeys([*names, *filter(None, map(str.strip, lines.splitlines()))]))
    if not 0 < len(chosen) <= MAX_MOVED:
        raise RequestError(f"choose from 1 to {MAX_MOVED:,} units")
    units.change_units(hub, by.name, chosen, UnitChange(group=group.strip()))
    return go_to(back)


def _notes(stats: dict[str, Any]) -> list[str]:
    """The intake does not check them."""
    match stats:
        case {"health": {"notes": list(notes)}}:
            return [note[:300] for note in notes[:10] if isinstance(note, str)]
    return []


def _stretches(periods: Sequence[Period], start: float, end: float) -> Iterator[Stretch]:
    """Those of trouble come last, and so lie on top: the shortest is still wide enough to see."""
    for period in sorted(periods, key=lambda period: period.state in units.NEEDING_ATTENTION):
        began, ended = max(period.began, start), min(period.ended or end, end)
        if ended > began:
            length = max(100 * (ended - began) / (end - start), 0.4)
            yield Stretch(
                round(min(100 * (began - start) / (end - start), 100 - length), 2), round(length, 2), period.state
            )
