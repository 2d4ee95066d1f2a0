"""What an alert reports, in words. The intake checks only part of an alert, so a further field of the wrong kind is
left out here."""

from collections.abc import Sequence
from typing import Annotated, Any, TypeVar, cast

from pydantic import BaseModel, Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from roadwatch.base.text import duration_text
from roadwatch.events import Alert
from roadwatch.outputs.text.facts import worded_facts
from roadwatch.outputs.text.summary import counted
from roadwatch_hub.ingest import shapes
from roadwatch_hub.ingest.shapes import Count
from roadwatch_hub.values import Line

T = TypeVar("T")
MAX_LISTED = 32


def _or_none(value: Any, check: ValidatorFunctionWrapHandler) -> Any:
    try:
        return check(value)
    except ValidationError:
        return None


IfValid = Annotated[T | None, WrapValidator(_or_none)]
Amount = Annotated[float, Field(ge=0, lt=1e15)]
Numbers = Annotated[list[Count], Field(max_length=MAX_LISTED)]
_RANGE = "[0-9]{1,5}(-[0-9]{1,5})?"


class Session(BaseModel):
    src_ip: Line
    src_port: Count
    start: Line
    seconds: Amount
    bytes: Count


class Facts(BaseModel):
    packets_per_second: IfValid[Amount] = None
    bits_per_second: Amount = 0
    source_count: IfValid[Count] = None
    port_count: Count = 0
    ports_tried: IfValid[Annotated[str, Field(pattern=rf"^{_RANGE}(,{_RANGE})*$")]] = None
    ports_answered: IfValid[Numbers] = None
    rightful_mac: IfValid[Line] = None
    rightful_macs: IfValid[Annotated[dict[Line, Line], Field(max_length=MAX_LISTED)]] = None
    session_lasted: IfValid[bool] = None
    session: IfValid[Session] = None


class Tunnel(BaseModel):
    type: Line
    src_ip: Line
    dest_ip: Line


class Details(shapes.Details):
    more_sources: IfValid[bool] = None
    more_targets: IfValid[bool] = None
    rounds: IfValid[Count] = None
    period: IfValid[Amount] = None
    model: IfValid[Line] = None
    facts: IfValid[Facts] = None


class Reported(shapes.Alert):
    roadwatch: Details
    proto: IfValid[Line] = None
    dest_port: IfValid[Count] = None
    in_iface: IfValid[Line] = None
    vlan: IfValid[Numbers] = None
    tunnel: IfValid[Tunnel] = None

    @property
    def mac(self) -> str | None:
        return self.ether.src_mac if self.ether else None

    @property
    def facts(self) -> Facts:
        return self.roadwatch.facts or Facts()

    def source(self, most: int = 3) -> str | None:
        details = self.roadwatch
        one = self.src_ip or self.mac
        return _party(one, details.sources, details.more_sources, details.src_net, most)

    def target(self, most: int = 3) -> str | None:
        details = self.roadwatch
        return _party(self.dest_ip, details.targets, details.more_targets, details.dest_net, most)

    def table(self) -> dict[str, str]:
        """Each fact under its label."""
        details, tunnel = self.roadwatch, self.tunnel
        rows = {
            "From": self.source(MAX_LISTED),
            "To": self.target(MAX_LISTED),
            "Protocol": " ".join(filter(None, [self.proto, f"port {self.dest_port}" if self.dest_port else ""])),
            **dict(worded_facts(cast(Alert, self.model_dump(exclude_none=True)))),
            "Size": details.flows and counted(details.flows, "flow"),
            "Rounds": details.rounds and f"{details.rounds:,}",
            "Comes back": details.period and f"Every {duration_text(details.period)}",
            "Inside a tunnel": tunnel and f"{tunnel.type} from {tunnel.src_ip} to {tunnel.dest_ip}",
        }
        return {label: text for label, text in rows.items() if isinstance(text, str) and text}


def listed(items: Sequence[object], most: int, *, has_more: bool = False) -> str:
    *first, last = [*map(str, items[:most]), *["others"] * (has_more or len(items) > most)] or [""]
    return f"{', '.join(first)} and {last}" if first else last


def _party(one: str | None, several: Sequence[str], more: bool | None, prefix: str | None, most: int) -> str | None:
    if one and len(several) < 2:
        return one
    if prefix:
        return f"many addresses in {prefix}"
    if several:
        return listed(several, most, has_more=bool(more))
    return "many addresses" if more else None
