"""The rollouts' API, and their part in the hub."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, UploadFile

from roadwatch_hub.hub import Feature, Handler, Task
from roadwatch_hub.rollouts import actions, messages, stages
from roadwatch_hub.rollouts.models import Member, MemberFilter, NewRollout, Rollout
from roadwatch_hub.values import HOUR, Page, Paging
from roadwatch_hub.web.access import Admin, Operator, TheHub, Viewer

router = APIRouter(prefix="/api/rollouts", tags=["rollouts"])


class Upload(NewRollout):
    file: UploadFile


@router.get("")
def list_rollouts(hub: TheHub, _user: Viewer, paging: Annotated[Paging, Query()]) -> Page[Rollout]:
    """The latest first."""
    return actions.list_rollouts(hub, paging)


@router.post("", status_code=201)
def start_rollout(
    hub: TheHub, user: Admin, upload: Annotated[Upload, Form(media_type="multipart/form-data")]
) -> Rollout:
    """`file` is a bundle or a TOML file of declarations, signed by `roadwatch sign`."""
    new = NewRollout(**upload.model_dump(exclude={"file"}))
    return actions.start_rollout(hub, user.name, upload.file.file.read(actions.LARGEST_FILE + 1), new)


@router.get("/{number}")
def get_rollout(hub: TheHub, _user: Viewer, number: int) -> Rollout:
    return actions.get_rollout(hub, number)


@router.get("/{number}/units")
def list_members(hub: TheHub, _user: Viewer, number: int, wanted: Annotated[MemberFilter, Query()]) -> Page[Member]:
    """Those that refused it or fared badly come first."""
    return actions.list_members(hub, number, wanted)


@router.post("/{number}/roll-back")
def roll_back(hub: TheHub, user: Operator, number: int) -> Rollout:
    """Halts a rollout that is under way. Each unit that has it on trial goes back to what it had."""
    actions.roll_back(hub, user.name, number)
    return actions.get_rollout(hub, number)


@router.post("/{number}/proceed")
def proceed(hub: TheHub, user: Admin, number: int) -> Rollout:
    """Ends the present stage without waiting: from `trial` to `spreading`, or from there to `done`."""
    actions.proceed(hub, user.name, number)
    return actions.get_rollout(hub, number)


FEATURE = Feature(
    routers=[router],
    handlers=[Handler("rollout", messages.parse_report, messages.store_reports)],
    tasks=[Task(1, stages.advance), Task(1, messages.send_orders), Task(HOUR, stages.forget_old)],
)
