"""What the queries return and the actions take. Every text that came from a unit is untrusted."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

from roadwatch_hub.values import Line, Name, Paging, Prose, Time

UnitState = Literal["silent", "blind", "unhealthy", "healthy", "off"]  # what needs attention first
UNIT_STATES: tuple[UnitState, ...] = get_args(UnitState)
PeriodState = UnitState | Literal["unknown"]
Status = Literal["new", "acknowledged", "muted", "real", "false"]  # the last two are closed
Verdict = Literal["real", "false"]
Latitude = Annotated[float, Field(ge=-90, le=90)]
Longitude = Annotated[float, Field(ge=-180, le=180)]
ClassName = Annotated[Name | None, Field(alias="class")]


class Model(BaseModel):
    """The API says `class`, which Python keeps for itself."""

    model_config = ConfigDict(populate_by_name=True)


class Unit(Model):
    name: str
    group: str
    note: str
    simulated: bool
    state: UnitState
    state_since: Time
    problems: list[str] = Field(description="By its latest heartbeat.")
    first_heard: Time
    last_heard: Time
    version: str | None
    bundle: str | None
    latitude: float | None
    longitude: float | None
    skipped: int = Field(description="Its messages that were bad, too large or too many.")
    skipped_why: str | None
    new_incidents: int


class Device(Model):
    mac: Line
    addresses: list[Line] = []
    roles: list[Line] = []
    steady: bool = False
    state: Line = "known"


class SiteConnection(Model):
    client: Line
    server: Line
    service: Line
    state: Line = "known"


class Inventory(Model):
    judging: bool = False
    learnt_seconds: int = Field(default=0, ge=0, lt=2**31)
    judges_in_seconds: int = Field(default=0, ge=0, lt=2**31)
    open_link: bool = Field(default=False, description="Devices come and go, so none is listed.")
    device_count: int = 0
    connection_count: int = 0
    devices: list[Device] = []
    connections: list[SiteConnection] = []


class UnitDetail(Unit):
    stats: dict[str, Any] = Field(description="Those of its latest heartbeat.")
    inventory: Inventory | None = Field(description="What it has learnt of its site.")


class UnitFilter(Paging):
    q: Line = Field(default="", description="Part of a name, group, note, version or bundle.")
    state: UnitState | Literal["attention"] | None = Field(default=None, description="attention: not healthy or off.")
    group: Line | None = None
    version: Line | None = None
    bundle: Line | None = None


class UnitChange(Model):
    """Only what is given is changed."""

    model_config = ConfigDict(extra="forbid")

    group: Line = ""
    note: Prose = ""
    latitude: Latitude | None = None
    longitude: Longitude | None = None


class Period(Model):
    began: Time
    ended: Time | None
    state: PeriodState = Field(description="unknown: the hub was not running.")
    problems: list[str]
    version: str | None
    bundle: str | None


class Place(Model):
    name: str
    state: UnitState
    latitude: float
    longitude: float


class Overview(Model):
    """Each table counts units."""

    units: int
    simulated: int
    states: dict[UnitState, int]
    groups: dict[str, int]
    versions: dict[str, int]
    bundles: dict[str, int]
    new_incidents: int
    broker_problem: str | None
    messages: dict[str, int] = Field(description="How many were taken in, and how many were skipped, by cause.")


class Incident(Model):
    id: int
    unit: str
    key: str = Field(description="The unit's own id for it: roadwatch.incident in its events.")
    class_name: str = Field(alias="class")
    severity: int = Field(description="1 is the worst.")
    confidence: float
    ongoing: bool = Field(description="Whether the unit has yet to report its end.")
    first_seen: Time
    last_seen: Time
    clock: Literal["set", "unset", "placed"] = Field(
        description="placed: the unit's clock was not set, and the hub worked the times out. unset: it cannot yet."
    )
    attacker: str | None = Field(description="An address, a MAC or a prefix; null if there are many.")
    victim: str | None
    test: bool
    received: Time
    status: Status
    acknowledged_at: Time | None
    closed_at: Time | None


class Step(Model):
    """In an incident's timeline: an event of the unit's, or what a user did."""

    at: Time
    user: str | None
    action: str = Field(description="open, update or close; acknowledge, comment, real, false or reopen.")
    text: str


class IncidentDetail(Incident):
    group: str
    simulated: bool
    event: dict[str, Any] = Field(description="Its latest event, as the unit sent it.")
    timeline: list[Step]


class IncidentFilter(Paging, Model):
    q: Line = Field(
        default="", description="An address, its start or an IPv4 prefix; part of a class, unit or group; a key; #ID."
    )
    status: Status | Literal["open", "closed"] | None = Field(default=None, description="open: new or acknowledged.")
    class_name: ClassName = None
    severity: int | None = Field(default=None, ge=1, le=255, description="This one or worse.")
    unit: Name | None = None
    group: Line | None = None
    attacker: Name | None = None
    ongoing: bool | None = None
    since: Time | None = Field(default=None, description="First seen then or later.")
    until: Time | None = Field(default=None, description="First seen before then.")


class Bar(Model):
    start: Time
    end: Time
    count: int


class NewMute(Model):
    """For one unit or one group. With no class and no attacker, it covers all their incidents."""

    model_config = ConfigDict(extra="forbid")

    unit: Name | None = None
    group: Name | None = None
    class_name: ClassName = None
    attacker: Name | None = None
    hours: float = Field(gt=0, le=366 * 24, description="Until it expires.")
    reason: Prose = ""


class Mute(Model):
    id: int
    unit: str | None
    group: str | None
    class_name: ClassName
    attacker: str | None
    created: Time
    expires: Time
    user: str
    reason: str
