"""The inbox, one incident, and mutes."""

import re
from ipaddress import ip_network
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Request, Response

from roadwatch.base.addresses import is_public
from roadwatch_hub.campaigns.queries import campaign_of_incident
from roadwatch_hub.errors import RequestError
from roadwatch_hub.evidence import fetching
from roadwatch_hub.fleet import judging, mutes, units
from roadwatch_hub.fleet.incidents import get_incident, list_classes, list_incidents, timeline
from roadwatch_hub.fleet.models import IncidentFilter, NewMute
from roadwatch_hub.pages import words
from roadwatch_hub.pages.render import MAX_CHOICES, Field, go_to, page, wanted_by
from roadwatch_hub.summaries.feature import summarize
from roadwatch_hub.summaries.meanings import MEANINGS
from roadwatch_hub.summaries.plain import of_incident
from roadwatch_hub.summaries.reported import Reported
from roadwatch_hub.values import DAY, HOUR, Paging
from roadwatch_hub.web.access import Operator, TheHub, Viewer

CLASSES = sorted(MEANINGS)
PERIODS = {"1": "In the last day", "7": "In the last week", "30": "In the last 30 days"}
BAR_LENGTHS = {HOUR: "an hour", DAY: "a day", 7 * DAY: "a week"}
ELSEWHERE = 6

router = APIRouter(include_in_schema=False)


@router.get("/incidents")
def inbox(request: Request, hub: TheHub, _: Viewer, period: str = "") -> Response:
    """`period` is the last so many days, or the start and end of one of the timeline's bars."""
    defaults: dict[str, Any] = {"status": "open"}
    if period in PERIODS:
        defaults["since"] = hub.now() - int(period) * DAY
    elif bar := re.fullmatch(r"([0-9]{1,10})-([0-9]{1,10})", period):
        defaults |= {"since": bar[1], "until": bar[2]}
    elif period:
        raise RequestError("choose a period from the list")
    wanted = wanted_by(request, IncidentFilter, **defaults)
    chosen_bar = {period: f"From {words.utc(wanted.since or 0, '%-d %b, %H:%M UTC')}"} if "until" in defaults else {}
    found, bars = list_incidents(hub, wanted), timeline(hub, wanted)
    if found.items and not period and not any(bar.count for bar in bars):  # all are old, as from an imported file
        bars = timeline(hub, wanted.model_copy(update={"until": found.items[0].first_seen + 1}))
    width = round(bars[0].end - bars[0].start) if bars else DAY
    return page(
        request,
        "inbox",
        wanted=wanted,
        incidents=found,
        bars=bars,
        bar_length=BAR_LENGTHS.get(width) or words.span(width),
        classes=list_classes(hub)[:MAX_CHOICES],
        groups=list(units.list_groups(hub))[:MAX_CHOICES],
        periods=PERIODS | chosen_bar,
    )


@router.post("/incidents")
def judge(
    hub: TheHub,
    by: Operator,
    action: Annotated[Literal["acknowledge", "comment", "real", "false", "reopen"], Form()],
    ids: Annotated[list[int], Form(default_factory=list)],
    text: Field = "",
    back: Field = "",
) -> Response:
    if not ids:
        raise RequestError("tick at least one incident")
    text = text.replace("\r\n", "\n").strip()
    if action == "real" or action == "false":
        judging.close(hub, by.name, ids, action, text)
    else:
        act = {"acknowledge": judging.acknowledge, "comment": judging.comment, "reopen": judging.reopen}[action]
        act(hub, by.name, ids, text)
    return go_to(back)


@router.get("/incidents/{number}")
def incident(request: Request, hub: TheHub, _: Viewer, number: int) -> Response:
    found = get_incident(hub, number)
    same = list_incidents(hub, IncidentFilter(attacker=found.attacker, limit=ELSEWHERE + 1)) if found.attacker else None
    return page(
        request,
        "incident",
        incident=found,
        alert=Reported.model_validate(found.event),
        summary=summarize(hub, of_incident(found)),
        campaign=campaign_of_incident(hub, number),
        is_reused=bool(found.attacker and _is_reused(found.attacker)),
        evidence=fetching.get_evidence(hub, number),
        elsewhere=[one for one in same.items if one.id != number][:ELSEWHERE] if same else [],
        same_source=same.total if same else 0,
    )


@router.post("/incidents/{number}/evidence")
def fetch_evidence(hub: TheHub, by: Operator, number: int) -> Response:
    fetching.request_evidence(hub, by.name, number)
    return go_to(f"/incidents/{number}#evidence")


@router.get("/mutes")
def mute_list(request: Request, hub: TheHub, _: Viewer) -> Response:
    wanted, groups = wanted_by(request, Paging), list(units.list_groups(hub))[:MAX_CHOICES]
    return page(request, "mutes", mutes=mutes.list_mutes(hub, wanted), wanted=wanted, groups=groups, classes=CLASSES)


@router.post("/mutes")
def add_mute(
    hub: TheHub,
    by: Operator,
    where: Annotated[str, Form(pattern="^(unit|group):")],
    hours: Annotated[float, Form()],
    class_name: Annotated[str, Form(alias="class")] = "",
    attacker: Field = "",
    reason: Field = "",
    back: Field = "/mutes",
) -> Response:
    kind, _, name = where.partition(":")
    scope = {kind: name, "class": class_name or None, "attacker": attacker.strip() or None}
    mutes.add_mute(hub, by.name, NewMute.model_validate(scope | {"hours": hours, "reason": reason}))
    return go_to(back)


@router.post("/mutes/{mute}/end")
def end_mute(hub: TheHub, by: Operator, mute: int) -> Response:
    mutes.end_mute(hub, by.name, mute)
    return go_to("/mutes")


def _is_reused(attacker: str) -> bool:
    """Whether other sites may have another device at this address."""
    try:
        return not is_public(ip_network(attacker, strict=False).network_address)
    except ValueError:  # a MAC
        return False
