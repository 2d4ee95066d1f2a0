"""Rollouts: the list, starting one, and one's progress."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response, UploadFile

from roadwatch_hub.fleet import units
from roadwatch_hub.pages.render import MAX_CHOICES, Field, go_to, page, wanted_by
from roadwatch_hub.rollouts import actions
from roadwatch_hub.rollouts.models import MemberFilter, NewRollout
from roadwatch_hub.values import Paging
from roadwatch_hub.web.access import Admin, Operator, TheHub, Viewer

ROLLOUTS_SHOWN = 10  # each has all its units counted
Number = Annotated[int, Form()]

router = APIRouter(prefix="/rollouts", include_in_schema=False)


@router.get("")
def rollout_list(request: Request, hub: TheHub, _: Viewer) -> Response:
    wanted = wanted_by(request, Paging, limit=ROLLOUTS_SHOWN)
    found, groups = actions.list_rollouts(hub, wanted), list(units.list_groups(hub))[:MAX_CHOICES]
    return page(request, "rollouts", rollouts=found, wanted=wanted, groups=groups, usual=NewRollout())


@router.post("")
def start_rollout(
    hub: TheHub,
    by: Admin,
    file: UploadFile,
    first: Number,
    trial_seconds: Number,
    extra_incidents: Number,
    group: Field = "",
    first_units: Field = "",
) -> Response:
    new = NewRollout(
        group=group or None,
        first=first,
        first_units=list(filter(None, map(str.strip, first_units.splitlines()))),
        trial_seconds=trial_seconds,
        extra_incidents=extra_incidents,
    )
    started = actions.start_rollout(hub, by.name, file.file.read(actions.LARGEST_FILE + 1), new)
    return go_to(f"/rollouts/{started.id}")


@router.get("/{number}")
def rollout(request: Request, hub: TheHub, _: Viewer, number: int) -> Response:
    found, wanted = actions.get_rollout(hub, number), wanted_by(request, MemberFilter)
    return page(request, "rollout", rollout=found, members=actions.list_members(hub, number, wanted), wanted=wanted)


@router.post("/{number}/roll-back")
def roll_back(hub: TheHub, by: Operator, number: int) -> Response:
    actions.roll_back(hub, by.name, number)
    return go_to(f"/rollouts/{number}")


@router.post("/{number}/proceed")
def proceed(hub: TheHub, by: Admin, number: int) -> Response:
    actions.proceed(hub, by.name, number)
    return go_to(f"/rollouts/{number}")
