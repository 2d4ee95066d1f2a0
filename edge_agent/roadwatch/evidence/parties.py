"""Which packets are an incident's own: those between its parties, of its protocols and its service."""

from ipaddress import IPv4Network, IPv6Network
from typing import NamedTuple

from roadwatch.decode.packet import KIND_V2X, SECOND, Address, from_ip
from roadwatch.incidents.classes import PING_SWEEP, Party, attack_class
from roadwatch.incidents.protocols import is_neighbour_discovery
from roadwatch.incidents.tracking.hosts import Hosts
from roadwatch.incidents.tracking.incident import ARP, Incident

PROBING = attack_class(PING_SWEEP).family
PACKET_FLOOD = attack_class("SYN Flood").family
POISONING = attack_class("ARP Spoofing").family
FIRST_ROW_AFTER = 2 * SECOND  # an attack's first packets may draw no evidence


class Side(NamedTuple):
    hosts: tuple[Address, ...] = ()
    prefix: tuple[Address, Address] | None = None  # a network and its mask
    is_crowd: bool = False  # there are more than can be named


class Parties(NamedTuple):
    sources: Side
    targets: Side
    tenant: int
    mac: int  # the attacker's, if it is known by that; or 0
    protocols: frozenset[int]  # of IP
    arp: bool  # or neighbour discovery
    radio: bool
    src_port: int  # 0 for any
    dst_port: int
    onset: int  # monotonic. Whoever was talking to the victim before it is not of the crowd.
    is_packet_flood: bool  # nor, then, is whoever the victim sends data to over TCP


def parties_of(incident: Incident) -> Parties:
    summary, row = incident.summary, incident.latest.subject
    is_flood = incident.family.party is Party.TARGET
    sources, targets = _side(summary.sources), _side(summary.targets)
    if is_flood:
        # Forged sources fill any prefix, and so would take in the victim's own clients.
        is_crowd = summary.attacker is None and (summary.sources.has_more or not sources.hosts)
        sources = Side(sources.hosts, is_crowd=is_crowd)
        # A DHCP server is asked at a group's address.
        targets = Side(tuple(dict.fromkeys([*targets.hosts, incident.best_evidence.subject.dst])), targets.prefix)
    else:
        sources = sources._replace(is_crowd=False)
    protocols = set(summary.protocols.weights)
    is_arp = ARP in protocols or any(is_neighbour_discovery(one.subject) for one in incident.clearest.values())
    if not protocols and row.kind != KIND_V2X:  # it is about a device as such
        protocols, is_arp = set(range(256)), True
    has_address = incident.family.party is not Party.MAC and summary.attacker is not None
    tries_ports = incident.family is PROBING and summary.victim is not None
    return Parties(
        sources,
        targets,
        row.tenant,
        mac=0 if has_address else summary.macs.single() or 0,
        protocols=frozenset(() if incident.family is POISONING else protocols - {ARP}),
        arp=is_arp,
        radio=row.kind == KIND_V2X,
        src_port=(summary.source_ports.single() or 0) if sources.is_crowd else 0,
        dst_port=0 if tries_ports else summary.target_port or 0,
        onset=summary.first_seen - FIRST_ROW_AFTER,
        is_packet_flood=incident.family is PACKET_FLOOD,
    )


def _side(hosts: Hosts) -> Side:
    if single := hosts.single:
        return Side((single,))
    prefix = hosts.prefix
    return Side(tuple(hosts.named), _masked(prefix) if prefix else None, is_crowd=hosts.has_more and not prefix)


def _masked(prefix: IPv4Network | IPv6Network) -> tuple[Address, Address]:
    return from_ip(prefix.network_address), divmod((1 << 128) - prefix.num_addresses, 1 << 64)
