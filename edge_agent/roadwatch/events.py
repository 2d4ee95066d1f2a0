"""The schema of the events that roadwatch reports, as Suricata EVE. docs/reference/events.md describes each field.

It needs only the standard library, so that a program which reads events loads no model.
"""

from datetime import UTC, datetime, timedelta
from typing import Literal, NotRequired, TypedDict

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
State = Literal["open", "update", "close"]
PresenceState = Literal["online", "stopped", "lost"]
Counts = dict[str, int]  # a group of the statistics; whatever counts a thing names it


class Reason(TypedDict):
    feature: str
    value: float
    usual: float
    weight: float  # its share of all that spoke for the class
    text: str
    seconds: NotRequired[float]  # that `value` covers, up to `reasons_at`


class Signature(TypedDict):
    action: Literal["allowed"]
    gid: int
    signature_id: int
    rev: int
    severity: int  # 1 is the worst
    signature: str
    category: str


class ExampleFlow(TypedDict):
    src_ip: str
    src_port: NotRequired[int]
    dest_ip: str
    dest_port: NotRequired[int]
    proto: str
    start: str
    community_id: NotRequired[str]


class Session(TypedDict):
    src_ip: str
    src_port: int
    start: str
    seconds: float
    bytes: int


class Facts(TypedDict, total=False):
    """Counted from the incident's packets."""

    packets_per_second: float  # toward the victim, at their fastest
    bits_per_second: float
    packets_per_minute: int  # in the busiest one, in the busier direction
    source_count: int
    port_count: int
    ports_tried: str  # the lowest ranges, such as "21-23,80"
    ports_answered: list[int]
    services: list[str]  # as in a declaration, such as "udp/161"
    rightful_mac: str  # of a spoofed address
    rightful_macs: dict[str, str]  # by address, where several were spoofed
    session_lasted: bool  # after guessing, as a successful login would
    session: Session


Details = TypedDict(
    "Details",
    {
        "incident": str,
        "state": State,
        "class": str,
        "test": NotRequired[bool],  # only from `roadwatch test-alert`
        "confidence": float,
        "first_seen": str,
        "last_seen": str,
        "flows": int,
        "anomaly_score": float,
        "sequence": int,
        "model": str,
        "advice": str,
        "reasons": list[Reason],
        "closed_by": NotRequired[Literal["dismissal", "power cut", "crash"]],  # where it did not simply end
        "reasons_at": NotRequired[str],
        "facts": NotRequired[Facts],
        "sources": NotRequired[list[str]],  # the busiest first, where `src_ip` is left out or is not the only one
        "targets": NotRequired[list[str]],
        "more_sources": NotRequired[bool],  # than are listed
        "more_targets": NotRequired[bool],
        "src_net": NotRequired[str],
        "dest_net": NotRequired[str],
        "example_flow": NotRequired[ExampleFlow],  # the one that the reasons are about
        "rounds": NotRequired[int],  # if it has come back
        "recurring": NotRequired[bool],
        "period": NotRequired[int],  # seconds
    },
)


class TunnelFields(TypedDict):
    """The outermost tunnel that the packets came in. Its sender could have made up all that was inside."""

    type: str
    src_ip: str
    dest_ip: str
    depth: int
    id: NotRequired[int]
    senders: NotRequired[list[str]]  # where there were several


class Parties(TypedDict, total=False):
    """Each is given only where the incident has just one."""

    src_ip: str
    src_port: int
    dest_ip: str
    dest_port: int
    community_id: str
    proto: str
    ether: dict[Literal["src_mac"], str]
    tunnel: TunnelFields
    in_iface: str
    vlan: list[int]  # the outer tag first


class Boot(TypedDict, total=False):
    """In the live agent's events alone."""

    boot_id: str
    clock_set: bool
    booted_at: str  # by the clock that gave the event's other times


class Alert(Parties, Boot):
    timestamp: str
    event_type: Literal["alert"]
    host: str
    alert: Signature
    roadwatch: Details


class ExpectedStats(TypedDict):
    name: str
    packets: int
    packets_over: int
    rows_excused: int
    ceiling: int
    peak: int
    lifted: bool


class AnomalyStats(TypedDict):
    looking: bool
    rows: int
    shed: int


class Progress(TypedDict):
    judging: bool
    learnt_seconds: int
    judges_in_seconds: int


class RangesStats(Progress):
    kinds: int


class SiteStats(Progress):
    """Its own progress is the inventory's."""

    devices: int
    connections: int
    held_back: int
    put_off: int
    ranges: RangesStats


class BundleStats(TypedDict):
    id: str
    source: str
    fallback: bool


class InterfaceStats(TypedDict):
    name: str
    state: str
    up: bool
    packets: int
    for_unit: int
    for_others: int
    silent: bool
    optional: bool


class OutputStats(TypedDict):
    name: str
    sent: int
    waiting: int
    dropped: int
    error: str | None


class UnitStats(TypedDict):
    heartbeat_seconds: int
    metered: bool
    hub: bool
    rollouts: bool
    position: NotRequired[dict[Literal["latitude", "longitude"], float]]


class Health(TypedDict):
    healthy: bool
    own_traffic_only: bool
    problems: list[str]
    notes: list[str]


class Blindness(TypedDict):
    blind: bool
    unjudged_ratio: float
    reasons: list[str]


class Stats(TypedDict):
    decoder: Counts
    flow: Counts
    windows: Counts
    rows: Counts
    replies: Counts
    clock: Counts
    v2x: Counts
    v2x_messages: Counts
    expected: list[ExpectedStats]
    anomaly: AnomalyStats
    incidents: Counts
    blindness: NotRequired[Blindness]  # in every event; the detector's own counters lack it
    site: NotRequired[SiteStats]  # only while it learns
    files: NotRequired[Counts]  # only in a replay of damaged input
    # The rest are the live agent's alone.
    uptime: NotRequired[int]
    version: NotRequired[str]
    unit: NotRequired[UnitStats]
    bundle: NotRequired[BundleStats]
    capture: NotRequired[Counts]
    interfaces: NotRequired[list[InterfaceStats]]
    outputs: NotRequired[list[OutputStats]]
    memory: NotRequired[Counts]
    sample: NotRequired[Counts]
    evidence: NotRequired[Counts]
    health: NotRequired[Health]


class StatsEvent(Boot):
    timestamp: str
    event_type: Literal["stats"]
    host: str
    stats: Stats
    part: NotRequired[Counts]  # where it is too long for one syslog message


class Sighting(TypedDict):
    src_ip: str
    dest_ip: str  # the first that it tried
    services: list[str]
    seconds_ago: int  # when it began, before the event's timestamp


class Sightings(TypedDict):
    items: list[Sighting]
    left_out: int


class SightingsEvent(Boot):
    """Sent over MQTT alone."""

    timestamp: str
    event_type: Literal["sightings"]
    host: str
    sightings: Sightings


class Presence(TypedDict):
    state: PresenceState


class PresenceEvent(TypedDict):
    """Sent over MQTT alone."""

    timestamp: str
    event_type: Literal["presence"]
    host: str
    presence: Presence


Event = Alert | StatsEvent


def time_text(microseconds: int) -> str:
    return (EPOCH + timedelta(microseconds=microseconds)).strftime("%Y-%m-%dT%H:%M:%S.%f%z")


def stats_event(stats: Stats, stamp: int, host: str) -> StatsEvent:
    return {"timestamp": time_text(stamp), "event_type": "stats", "host": host, "stats": stats}


def sightings_event(sightings: Sightings, stamp: int, host: str) -> SightingsEvent:
    return {"timestamp": time_text(stamp), "event_type": "sightings", "host": host, "sightings": sightings}


def presence_event(state: PresenceState, stamp: int, host: str) -> PresenceEvent:
    return {"timestamp": time_text(stamp), "event_type": "presence", "host": host, "presence": {"state": state}}
