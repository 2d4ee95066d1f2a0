"""The narrowest `[[expected]]` table that covers an incident, worked out from its alert."""

import json
import math
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from roadwatch.config.expected import declarations_of
from roadwatch.errors import InputError
from roadwatch.events import Alert
from roadwatch.incidents.classes import ANOMALY, KNOWN_CLASSES, Party, attack_class
from roadwatch.site.declaration import Declaration, Range

Table = dict[str, Any]

HEADROOM = 2  # times the most that was seen, as the manual advises for any ceiling
LEAST_CEILING = 30  # packets a minute, which leaves room for a few retries and ARP requests
MOST_CEILING = 1_000_000_000
# Any declaration covers its hosts' ARP requests, so for those ICMP stands in as the least that can be named.
SERVICES = {"TCP": "tcp", "UDP": "udp", "ICMP": "icmp", "IPv6-ICMP": "icmp", "ARP": "icmp"}


def covering_table(alert: Alert, name: str) -> Table:
    """Raises InputError if the incident has no sender that can be named."""
    class_name = alert["roadwatch"]["class"]
    family = attack_class(class_name).family
    senders = _senders(alert)
    if family.party is Party.MAC or not senders:
        if not (mac := alert.get("ether", {}).get("src_mac")) or family.party is not Party.MAC:
            raise InputError(
                "it has no sender that can be named, so a dismissal would hide anyone who did the same; "
                "if you know its senders, declare them in the configuration"
            )
        where: Table = {"from": [mac]}
    else:
        where = {"from": senders, "to": _targets(alert), "ports": _ports(alert)}
    # The models give one attack's rows any class of its family, and the site's ranges would report the rest.
    classes = [class_name, *(other for other, known in KNOWN_CLASSES.items() if known.family is family), ANOMALY]
    table = {"name": name, **where, "classes": _each_once(classes), "packets_per_minute": ceiling_for(_peak(alert))}
    return {key: value for key, value in table.items() if value}


def ceiling_for(peak: float) -> int:
    return min(max(math.ceil(HEADROOM * peak), LEAST_CEILING), MOST_CEILING)


def declaration_of(table: Table) -> Declaration:
    return declarations_of([table])[0]


def overlap(table: Table, other: Table) -> bool:
    """Whether they have the same senders, and a packet could count toward both ceilings."""
    one, two = declaration_of(table), declaration_of(other)
    is_same_sender = set(table["from"]) == set(other["from"])
    return is_same_sender and _meet(one.targets, two.targets) and _meet(one.ports, two.ports)


def joined(table: Table, earlier: Table, peak: int) -> Table:
    """One that covers both, and the `peak` of packets a minute that the earlier has had."""
    # A list that is left out stands for anything.
    lists = [key for key in ("to", "ports", "classes") if key in table and key in earlier]
    return {
        "name": table["name"],
        "from": table["from"],
        **{key: _each_once([*table[key], *earlier[key]]) for key in lists},
        "packets_per_minute": max(table["packets_per_minute"], earlier["packets_per_minute"], ceiling_for(peak)),
    }


def table_text(table: Table) -> str:
    """As the configuration would have it. These values are the same in JSON as in TOML."""
    return "\n".join(
        ["[[expected]]", *(f"{key} = {json.dumps(one, ensure_ascii=False)}" for key, one in table.items())]
    )


def _senders(alert: Alert) -> list[str]:
    details = alert["roadwatch"]
    if "src_ip" in alert:
        return [alert["src_ip"]]
    if "more_sources" not in details:
        return details.get("sources", [])
    # A flood's forged sources fill any prefix.
    is_flood = attack_class(details["class"]).family.party is Party.TARGET
    return [details["src_net"]] if "src_net" in details and not is_flood else []


def _targets(alert: Alert) -> list[str]:
    """Empty for any host."""
    details = alert["roadwatch"]
    if "more_targets" in details and "dest_ip" not in alert:
        return [details["dest_net"]] if "dest_net" in details else []
    return _each_once([*([alert["dest_ip"]] if "dest_ip" in alert else []), *details.get("targets", [])])


def _ports(alert: Alert) -> list[str]:
    """Empty for any port."""
    facts = alert["roadwatch"].get("facts", {})
    if services := facts.get("services"):
        gaps = _wide_gaps(facts.get("ports_tried", ""), facts.get("port_count", 0))
        return [part for service in services for part in _without(service, gaps)]
    if not (service := SERVICES.get(alert.get("proto", ""))):
        return []
    return [f"{service}/{alert['dest_port']}" if "dest_port" in alert and service != "icmp" else service]


def _wide_gaps(tried: str, count: int) -> list[Range]:
    """The ports on both sides of each. A narrow gap may only be packets that the unit missed."""
    ranges = [_range_of(text) for text in tried.split(",") if text]
    return [(before, after) for (_, before), (after, _) in pairwise(ranges) if after - before > count]


def _without(service: str, gaps: list[Range]) -> list[str]:
    """A visit to one far port must not stretch a scan's range over all the ports between."""
    protocol, _, ports = service.partition("/")
    if not ports:
        return [service]
    first, last = _range_of(ports)
    ends = [first, *(port for gap in gaps if first <= gap[0] and gap[1] <= last for port in gap), last]
    ranges = zip(ends[::2], ends[1::2], strict=True)
    return [f"{protocol}/{low}-{high}" if low < high else f"{protocol}/{low}" for low, high in ranges]


def _range_of(text: str) -> Range:
    ports = text.split("-")
    return int(ports[0]), int(ports[-1])


def _peak(alert: Alert) -> float:
    """Each flow has a packet at least, which is all that is known of an incident with no facts."""
    details = alert["roadwatch"]
    return details.get("facts", {}).get("packets_per_minute") or details["flows"] / details.get("rounds", 1)


def _meet(ranges: Iterable[Range], others: tuple[Range, ...]) -> bool:
    return any(first <= end and start <= last for first, last in ranges for start, end in others)


def _each_once(items: list[str]) -> list[str]:
    return list(dict.fromkeys(items))
