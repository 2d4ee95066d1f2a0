"""The facts in an alert, from what a watch has counted. docs/reference/events.md describes them."""

import math
import struct
from collections.abc import Mapping
from ipaddress import IPv6Address
from typing import NamedTuple

import numpy as np

from roadwatch.decode.packet import SECOND, Address, mac_text, to_ip
from roadwatch.events import Alert, Facts, Session, time_text
from roadwatch.evidence.pcapng import ETHERNET, Headers
from roadwatch.evidence.recorder import Recorder
from roadwatch.evidence.watch import Watch
from roadwatch.incidents.protocols import service_name
from roadwatch.incidents.tracking.hosts import SUBNET, prefix_of

MAX_RANGES = 24
VLAN_TYPES = 0x8100, 0x88A8, 0x9100
FIRST_ETHERTYPE_AT = {ETHERNET: 12, 113: 14}  # by link type; the second is Linux's cooked header


class Findings(NamedTuple):
    packets: int  # that they rest on
    facts: Facts
    interface: str
    vlan: list[int]
    attacker_mac: int

    def add_to(self, alert: Alert) -> None:
        if self.interface:
            alert["in_iface"] = self.interface
        if self.vlan:
            alert["vlan"] = list(self.vlan)
        if self.attacker_mac and "src_ip" in alert:
            alert["ether"] = {"src_mac": mac_text(self.attacker_mac)}
        if self.facts:
            alert["roadwatch"]["facts"] = self.facts.copy()


def findings_of(
    watch: Watch, recorder: Recorder, names: Mapping[int, str], spoofed: list[Address], clock_correction: int
) -> Findings:
    facts = _speed(watch) | _source_count(watch) | _ports(watch) | _services(watch) | _session(watch, clock_correction)
    owners = {str(to_ip(one)): mac_text(mac) for one in spoofed if (mac := _rightful_mac(one, watch, recorder))}
    if owners and len(spoofed) == 1:
        (facts["rightful_mac"],) = owners.values()
    elif owners:
        facts["rightful_macs"] = owners
    first = watch.first_packet(names)
    interface, vlan = (first.interface, _vlan(first)) if first else ("", [])
    return Findings(watch.packets, facts, interface, vlan, _attacker_mac(watch, recorder))


def _speed(watch: Watch) -> Facts:
    packets, size = watch.speed()
    facts: Facts = {"packets_per_minute": watch.busiest_minute()} if watch.packets else {}
    if packets:
        facts |= {"packets_per_second": _rounded(packets), "bits_per_second": _rounded(8 * size)}
    return facts


def _services(watch: Watch) -> Facts:
    services = [service_name(*one) for one in watch.services()]
    return {"services": services} if services else {}


def _source_count(watch: Watch) -> Facts:
    if not watch.packets:
        return {}
    if watch.parties.mac:  # whatever addresses it claims
        return {"source_count": 1}
    sources = watch.parties.sources
    if sources.hosts and not (sources.is_crowd or sources.prefix):
        return {"source_count": len(sources.hosts)}
    registers, skipped, new = watch.senders()
    counted = _distinct(registers)
    # Those that the history left out may have come again, and one that it forgot seems new twice.
    return {"source_count": max(len(sources.hosts), round(_rounded(min(counted + skipped, max(counted, new)))))}


def _distinct(registers: bytes) -> float:
    """HyperLogLog's estimate, with its correction for small counts."""
    size, empty = len(registers), registers.count(0)
    count = 0.7213 / (1 + 1.079 / size) * size**2 / float(np.exp2(-np.frombuffer(registers, "u1").astype(float)).sum())
    return size * math.log(size / empty) if count <= 2.5 * size and empty else count


def _ports(watch: Watch) -> Facts:
    bits, answered = watch.ports()
    tried = np.unpackbits(np.frombuffer(bits, "u1"), bitorder="little").view(bool)
    edges = np.flatnonzero(np.diff(tried, prepend=False, append=False))[: 2 * MAX_RANGES].reshape(-1, 2).tolist()
    if not edges:
        return {}
    ranges = ",".join(f"{first}-{end - 1}" if end - first > 1 else str(first) for first, end in edges)
    return {"port_count": int(np.count_nonzero(tried)), "ports_tried": ranges, "ports_answered": answered}


def _session(watch: Watch, clock_correction: int) -> Facts:
    count, lasting = watch.sessions()
    if not lasting:
        return {"session_lasted": False} if count else {}
    client, port, start, length, size = lasting
    when, seconds = time_text(start + clock_correction), round(length / SECOND, 1)
    session = Session(src_ip=str(to_ip(client)), src_port=port, start=when, seconds=seconds, bytes=size)
    return {"session_lasted": True, "session": session}


def _rightful_mac(address: Address, watch: Watch, recorder: Recorder) -> int | None:
    tenant = watch.parties.tenant
    users = [*recorder.claimants(address, tenant), *recorder.senders(address, tenant)]
    return next((mac for mac in users if mac != watch.parties.mac), None)


def _attacker_mac(watch: Watch, recorder: Recorder) -> int:
    """0 unless it is on the link. The packets of any other host come with a router's MAC."""
    parties, (mac, is_unrouted) = watch.parties, watch.sender()
    if len(parties.sources.hosts) != 1 or parties.sources.is_crowd:
        return 0
    (attacker,) = parties.sources.hosts
    subnet, address = prefix_of(attacker, SUBNET), to_ip(attacker)
    is_neighbour = is_unrouted and any(prefix_of(host, SUBNET) == subnet for host in parties.targets.hosts)
    is_link_local = isinstance(address, IPv6Address) and address.is_link_local
    return mac if is_neighbour or is_link_local or mac in recorder.claimants(attacker, parties.tenant) else 0


def _vlan(packet: Headers) -> list[int]:
    """The outer tag first. One that only gives a priority has the id 0."""
    start = FIRST_ETHERTYPE_AT.get(packet.link, len(packet.data))
    tags = []
    for at in range(start, len(packet.data) - 3, 4):
        kind, tag = struct.unpack_from(">HH", packet.data, at)
        if kind not in VLAN_TYPES:
            break
        tags.append(tag & 0x0FFF)
    return [tag for tag in tags if tag]


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
