"""A trace is what joining needs to know of an incident or a sighting. Traces with one key may be one campaign."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import ip_address, ip_network
from typing import Any

from roadwatch.base.addresses import SUBNET, IpAddress, is_public, may_be_from_outside, subnet_of
from roadwatch.incidents.classes import attack_class
from roadwatch_hub.values import DAY

MOMENT = 60  # seconds
LONGEST = 8 * DAY  # of a trace, so that one unit's wrong clock cannot bridge all of a key's campaigns
CLOCK_SLACK = 300  # seconds by which a unit's clock may be ahead
FLOODS = "Attempted Denial of Service"


@dataclass(slots=True, eq=False)
class Trace:
    key: str | None  # a public attacker's subnet, or a private attacker's address
    unit: str
    source: str | None
    target: str | None
    first_seen: float
    last_seen: float
    # Of an incident:
    incident: int | None = None
    class_name: str | None = None
    moment: str | None = None
    # Of a sighting:
    sighting: int | None = None  # its row, if it has one
    services: Sequence[str] = ()

    campaign: int | None = None

    def moment_keys(self) -> list[str]:
        """Its own in the middle."""
        return [f"{int(self.first_seen // MOMENT) + step} {self.class_name}" for step in (-1, 0, 1)]


def trace_of(incident: Mapping[str, Any], now: float) -> Trace | None:
    """None for an incident that says nothing of other sites."""
    if incident["test"] or incident["status"] == "muted" or incident["clock"] == "unset":
        return None
    source, target, name = incident["attacker"], incident["victim"], incident["class_name"]
    key = source and key_of(source, target)
    if source and not key and not _is_wide(source):
        return None
    last = min(max(incident["last_seen"], incident["first_seen"]), now + CLOCK_SLACK)
    first = min(max(incident["first_seen"], last - LONGEST), last)
    trace = Trace(key, incident["unit"], source if key else None, target, first, last, incident["id"], name)
    # Strangers scan and guess all day, and so often at the same moment.
    if not key or (attack_class(name).family.category == FLOODS and not is_private_key(key)):
        trace.moment = trace.moment_keys()[1]
    return trace


def key_of(source: str, target: str | None) -> str | None:
    """None for a MAC, for a prefix wider than a subnet, and for an address that each site may have for itself."""
    address, key = _parsed(source)
    if address is None or key:
        return key
    is_one_host = "/" not in source
    return str(address) if is_one_host and may_be_from_outside(address, _parsed(target or "")[0]) else None


def is_private_key(key: str) -> bool:
    return "/" not in key


@lru_cache(maxsize=4096)
def _parsed(text: str) -> tuple[IpAddress | None, str | None]:
    """An address or the first of a prefix, and its key if it is public."""
    try:
        network = ip_network(text) if "/" in text else None
        address = network.network_address if network else ip_address(text)
    except ValueError:
        return None, None
    is_narrow = network is None or network.prefixlen >= SUBNET[address.version]
    return address, subnet_of(address) if is_narrow and is_public(address) else None


def _is_wide(source: str) -> bool:
    """A public prefix of many subnets, which names no attacker."""
    address, _ = _parsed(source)
    return address is not None and is_public(address)
