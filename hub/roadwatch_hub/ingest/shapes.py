"""What the hub needs of each event, and so checks. Other fields are kept as they came, and stay unchecked."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from roadwatch_hub.fleet.models import Inventory, Latitude, Longitude
from roadwatch_hub.values import Line, Name, Prose, Time

Count = Annotated[int, Field(ge=0, lt=2**62)]
Share = Annotated[float, Field(ge=0, le=1)]


class Event(BaseModel):
    timestamp: Time
    # These are absent from a replay, whose times are taken as they are.
    boot_id: Name | None = None
    booted_at: Time | None = None
    clock_set: bool = True


class Reason(BaseModel):
    text: Prose


class Details(BaseModel):
    incident: Name
    sequence: Count
    state: Literal["open", "update", "close"]
    class_name: Name = Field(alias="class")
    confidence: Share
    first_seen: Time
    last_seen: Time
    test: bool = False
    flows: Count = 0
    advice: Prose = ""
    reasons: tuple[Reason, ...] = ()
    sources: tuple[Name, ...] = ()
    targets: tuple[Name, ...] = ()
    src_net: Name | None = None
    dest_net: Name | None = None


class Signature(BaseModel):
    severity: int = Field(ge=1, le=255)


class Ether(BaseModel):
    src_mac: Name | None = None


class Alert(Event):
    event_type: Literal["alert"]
    alert: Signature
    roadwatch: Details
    src_ip: Name | None = None
    dest_ip: Name | None = None
    ether: Ether | None = None


class Health(BaseModel):
    healthy: bool
    problems: tuple[Prose, ...] = ()


class Blindness(BaseModel):
    blind: bool
    reasons: tuple[Prose, ...] = ()


class Bundle(BaseModel):
    id: Line


class Position(BaseModel):
    latitude: Latitude
    longitude: Longitude


class UnitSettings(BaseModel):
    heartbeat_seconds: Count | None = None
    metered: bool = False
    position: Position | None = None


class Stats(BaseModel):
    health: Health | None = None
    blindness: Blindness | None = None
    bundle: Bundle | None = None
    unit: UnitSettings | None = None
    version: Line | None = None
    uptime: Count | None = None


class Heartbeat(Event):
    event_type: Literal["stats"]
    stats: Stats


class PresenceState(BaseModel):
    state: Literal["online", "stopped", "lost"]


class Presence(Event):
    event_type: Literal["presence"]
    presence: PresenceState


class Alive(BaseModel):
    event_type: Literal["alive"]


class InventoryEvent(Event):
    event_type: Literal["inventory"]
    inventory: Inventory
