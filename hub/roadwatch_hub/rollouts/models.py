"""What the rollouts' queries return and their actions take. A `reason` may hold a unit's own words."""

from typing import Literal, get_args

from pydantic import BaseModel, Field

from roadwatch import wire
from roadwatch_hub.fleet.models import UnitState
from roadwatch_hub.values import Name, Paging, Time

RolloutState = Literal["trial", "spreading", "done", "rolled back"]
UNDER_WAY = ("trial", "spreading")
# `waiting` has had no order yet. `superseded` took a later rollout before it answered.
MemberState = Literal["waiting", "ordered", "fetching", "trial", "kept", "undone", "refused", "superseded"]
MEMBER_STATES: tuple[MemberState, ...] = get_args(MemberState)


class NewRollout(BaseModel):
    group: Name | None = Field(default=None, description="The default is the whole fleet.")
    first: int = Field(default=3, ge=1, le=100, description="How many healthy units try it first.")
    first_units: list[Name] = Field(default=[], max_length=100, description="Those units, if you would choose them.")
    trial_seconds: int = Field(default=3600, ge=1, le=7 * 86_400, description="How long each stage is watched.")
    extra_incidents: int = Field(
        default=3, ge=0, le=10_000, description="A unit is noisy with more than this, plus twice its usual incidents."
    )


class Rollout(BaseModel):
    id: int
    kind: wire.Kind
    name: str = Field(description="The bundle's id, or the number of declarations.")
    sha256: str
    size: int
    group: str | None
    left_out: int = Field(description="Units of the group on which rollouts are not turned on.")
    trial_seconds: int
    extra_incidents: int
    state: RolloutState
    reason: str = Field(description="Why it was rolled back.")
    user: str
    created: Time
    changed: Time
    units: dict[MemberState, int] = Field(default={}, description="How many are in each state.")


class Member(BaseModel):
    unit: str
    unit_state: UnitState
    first: bool
    state: MemberState
    step: wire.Step | None = Field(description="What it has been told to do, until it has answered for good.")
    reason: str = Field(description="Why it refused, or how it fared badly.")
    installed: Time | None
    changed: Time


class MemberFilter(Paging):
    state: MemberState | None = None
