"""Incidents and mutes."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from roadwatch_hub.fleet import incidents, judging, mutes
from roadwatch_hub.fleet.models import Bar, Incident, IncidentDetail, IncidentFilter, Mute, NewMute, Verdict
from roadwatch_hub.values import MAX_PAGE, Id, Page, Paging, Prose
from roadwatch_hub.web.access import Operator, TheHub, Viewer

router = APIRouter(prefix="/api", tags=["incidents"])
Filter = Annotated[IncidentFilter, Query()]


class Remark(BaseModel):
    text: Prose = ""


class Closing(Remark):
    verdict: Verdict


class Several(Remark):
    ids: list[Id] = Field(max_length=MAX_PAGE)


class SeveralClosing(Several, Closing):
    pass


@router.get("/incidents")
def list_incidents(hub: TheHub, _user: Viewer, wanted: Filter) -> Page[Incident]:
    """The latest first. For the same attacker elsewhere, filter by `attacker`."""
    return incidents.list_incidents(hub, wanted)


@router.get("/incidents/timeline")
def timeline(hub: TheHub, _user: Viewer, wanted: Filter) -> list[Bar]:
    """How many began in each hour, day or week. The span is the last 30 days unless it is given."""
    return incidents.timeline(hub, wanted)


@router.get("/incidents/classes")
def list_classes(hub: TheHub, _user: Viewer) -> list[str]:
    """The classes that units have reported."""
    return incidents.list_classes(hub)


@router.post("/incidents/acknowledge", status_code=204)
def acknowledge_several(hub: TheHub, user: Operator, asked: Several) -> None:
    judging.acknowledge(hub, user.name, asked.ids, asked.text)


@router.post("/incidents/close", status_code=204)
def close_several(hub: TheHub, user: Operator, asked: SeveralClosing) -> None:
    judging.close(hub, user.name, asked.ids, asked.verdict, asked.text)


@router.get("/incidents/{incident}")
def get_incident(hub: TheHub, _user: Viewer, incident: int) -> IncidentDetail:
    """With its latest event, which holds its facts, reasons and advice, and its timeline."""
    return incidents.get_incident(hub, incident)


@router.post("/incidents/{incident}/acknowledge")
def acknowledge(hub: TheHub, user: Operator, incident: int, remark: Remark | None = None) -> IncidentDetail:
    judging.acknowledge(hub, user.name, [incident], remark.text if remark else "")
    return incidents.get_incident(hub, incident)


@router.post("/incidents/{incident}/comments")
def comment(hub: TheHub, user: Operator, incident: int, remark: Remark) -> IncidentDetail:
    judging.comment(hub, user.name, [incident], remark.text)
    return incidents.get_incident(hub, incident)


@router.post("/incidents/{incident}/close")
def close(hub: TheHub, user: Operator, incident: int, closing: Closing) -> IncidentDetail:
    judging.close(hub, user.name, [incident], closing.verdict, closing.text)
    return incidents.get_incident(hub, incident)


@router.post("/incidents/{incident}/reopen")
def reopen(hub: TheHub, user: Operator, incident: int, remark: Remark | None = None) -> IncidentDetail:
    judging.reopen(hub, user.name, [incident], remark.text if remark else "")
    return incidents.get_incident(hub, incident)


@router.get("/mutes")
def list_mutes(hub: TheHub, _user: Viewer, paging: Annotated[Paging, Query()]) -> Page[Mute]:
    """Those in force."""
    return mutes.list_mutes(hub, paging)


@router.post("/mutes", status_code=201)
def add_mute(hub: TheHub, user: Operator, new: NewMute) -> Mute:
    """Incidents that it covers get the status `muted` in place of `new`, both those there now and those to come."""
    return mutes.add_mute(hub, user.name, new)


@router.delete("/mutes/{mute}", status_code=204)
def end_mute(hub: TheHub, user: Operator, mute: Id) -> None:
    mutes.end_mute(hub, user.name, mute)
