"""What is known about each class of attack: how its rows are grouped, how it is reported, and what to do about it."""

import zlib
from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from roadwatch.incidents import protocols
from roadwatch.meter.batch import Subject

ANOMALY = "Anomaly"
DHCP_STARVATION = "DHCP Starvation"
PING_SWEEP = "Ping Sweep"
NEW_DEVICE = "New Device"
NEW_CONNECTION = "New Connection"
ROGUE_SERVER = "Rogue Server"
DEVICE_SILENT = "Device Silent"
OF_THE_INVENTORY = NEW_DEVICE, NEW_CONNECTION, ROGUE_SERVER, DEVICE_SILENT  # no model gives them


class Party(StrEnum):
    """Whom all the rows of one incident have in common."""

    SOURCE = "source"
    TARGET = "target"
    MAC = "MAC"


class Family(NamedTuple):
    """Classes of one family share an incident, whose class may move between them."""

    name: str  # incident ids are hashed from it
    party: Party
    category: str  # one of Suricata's classifications
    severity: int  # 1 is the worst


class AttackClass(NamedTuple):
    signature_id: int
    family: Family
    is_possible: Callable[[Subject], bool]  # for a row, going by its protocol alone
    advice: str


_PROBING = Family("probing", Party.SOURCE, "Attempted Information Leak", 2)
_PACKET_FLOOD = Family("packet flood", Party.TARGET, "Attempted Denial of Service", 1)
_EXHAUSTION = Family("exhaustion", Party.TARGET, "Attempted Denial of Service", 1)
_GUESSING = Family("guessing", Party.SOURCE, "Attempted User Privilege Gain", 1)
_POISONING = Family("poisoning", Party.MAC, "Potentially Bad Traffic", 1)
_RADIO_FLOOD = Family("radio flood", Party.MAC, "Attempted Denial of Service", 1)
_SYBIL = Family("invention", Party.TARGET, "Potentially Bad Traffic", 2)  # the target is the radio channel
_STARVATION = Family("starvation", Party.TARGET, "Attempted Denial of Service", 1)
_TUNNELLING = Family("tunnelling", Party.SOURCE, "Potential Corporate Privacy Violation", 1)
_ANOMALY = Family("departure", Party.SOURCE, "Unknown Traffic", 3)

# Collectors filter by signature id, so a class keeps its own for good, and a new one takes the next that is free.
TEST_SIGNATURE_ID = 9100000
KNOWN_CLASSES = {
    "Port Scan": AttackClass(
        9100001,
        _PROBING,
        protocols.is_ip_but_not_icmp,
        "Check that the source is no decoy and not your scanner before you block it. Close unused ports.",
    ),
    PING_SWEEP: AttackClass(
        9100002,
        _PROBING,
        protocols.has_addresses,
        "Find out who owns the source. If it is on your own segment, it may be compromised.",
    ),
    "OS Scan": AttackClass(
        9100003,
        _PROBING,
        protocols.is_ip,
        "Check that the source is no decoy and not your scanner before you block it. Patch the target.",
    ),
    "Vulnerability Scan": AttackClass(
        9100004,
        _PROBING,
        protocols.is_tcp_or_udp,
        "Block the source unless it is your scanner, and read the target's service logs.",
    ),
    "ICMP Flood": AttackClass(9100005, _PACKET_FLOOD, protocols.is_icmp, "Rate-limit ICMP upstream of the target."),
    "SYN Flood": AttackClass(
        9100006,
        _PACKET_FLOOD,
        protocols.is_tcp,
        "Turn on SYN cookies on the target and filter upstream. Sources may be forged.",
    ),
    "UDP Flood": AttackClass(
        9100007, _PACKET_FLOOD, protocols.is_udp, "Drop or rate-limit this UDP traffic upstream. Sources may be forged."
    ),
    "DNS Flood": AttackClass(
        9100008,
        _PACKET_FLOOD,
        protocols.is_dns_query,
        "Rate-limit queries, and let only your own clients reach the resolver. Sources may be forged.",
    ),
    "Reflection Flood": AttackClass(
        9100009,
        _PACKET_FLOOD,
        protocols.is_ip_reply,
        "Have the carrier drop this source port. The senders are abused third parties.",
    ),
    "Connection Flood": AttackClass(
        9100010, _EXHAUSTION, protocols.is_tcp, "Limit connections and requests per client, and block the sources."
    ),
    "Slowloris": AttackClass(
        9100011,
        _EXHAUSTION,
        protocols.is_tcp,
        "Limit open connections per client, and shorten the service's request timeouts.",
    ),
    "Dictionary Attack": AttackClass(
        9100012,
        _GUESSING,
        protocols.may_take_passwords,
        "Block the source, look for a login that succeeded, and change to keys.",
    ),
    "ARP Spoofing": AttackClass(
        9100013,
        _POISONING,
        protocols.is_arp,
        "Find the switch port of this MAC and disconnect it. Treat traffic as intercepted.",
    ),
    "V2X Flood": AttackClass(
        9100014,
        _RADIO_FLOOD,
        protocols.is_radio,
        "Look for a faulty or hostile radio within range, and check that SPaT is received.",
    ),
    "V2X Sybil": AttackClass(
        9100015,
        _SYBIL,
        protocols.is_radio,
        "Distrust vehicle counts and priority requests here, and look for the transmitter.",
    ),
    ANOMALY: AttackClass(
        9100016,
        _ANOMALY,
        protocols.anything,
        "Find out what changed. If it is intended, dismiss it, declare it or raise its ceiling.",
    ),
    "IP Flood": AttackClass(
        9100017,
        _PACKET_FLOOD,
        protocols.is_other_ip,
        "Drop this protocol upstream, unless the target uses it. Sources may be forged.",
    ),
    DHCP_STARVATION: AttackClass(
        9100018,
        _STARVATION,
        protocols.is_dhcp_request,
        "Find the switch port that asks, limit its MACs and DHCP requests, and free the false leases.",
    ),
    "Covert Tunnel": AttackClass(
        9100019,
        _TUNNELLING,
        protocols.is_dns_query_or_icmp,
        "Isolate the source and find the program that sends this. The target may be only its resolver.",
    ),
    "ND Spoofing": AttackClass(
        9100020,
        _POISONING,
        protocols.is_neighbour_discovery,
        "Find the switch port of this MAC, disconnect it, and turn on RA Guard. Treat traffic as intercepted.",
    ),
    NEW_DEVICE: AttackClass(
        9100021,
        Family("new device", Party.MAC, "Potentially Bad Traffic", 2),
        protocols.anything,
        "Check whether work is going on here, and find this MAC's switch port. If it belongs here, dismiss this.",
    ),
    NEW_CONNECTION: AttackClass(
        9100022,
        Family("new connection", Party.SOURCE, "Unknown Traffic", 2),
        protocols.anything,
        "Find out which program or person made this connection, and who owns its far end. If intended, dismiss this.",
    ),
    ROGUE_SERVER: AttackClass(
        9100023,
        Family("rogue server", Party.MAC, "Potentially Bad Traffic", 1),
        protocols.anything,
        "Unless this MAC is your new router, disconnect it, and check the gateway and resolver that hosts were given.",
    ),
    DEVICE_SILENT: AttackClass(
        9100024,
        Family("silence", Party.MAC, "Misc activity", 2),
        protocols.anything,
        "Check the device's power and cable, and whether the cabinet was opened. If it was removed, dismiss this.",
    ),
}


def advice_for(name: str, several_sources: bool) -> str:
    known = attack_class(name)
    if several_sources and known.family is _PROBING:
        return (
            "All sources but one may be forged decoys. Trace the real one by its MAC or upstream; close unused ports."
        )
    return known.advice


def is_possible(name: str, row: Subject) -> bool:
    return attack_class(name).is_possible(row)


def attack_class(name: str) -> AttackClass:
    """A class of the user's own is grouped by target, which suits one attacker and many alike."""
    return KNOWN_CLASSES.get(name) or AttackClass(
        9_200_000 + zlib.crc32(name.encode(errors="backslashreplace")) % 100_000,
        Family(name, Party.TARGET, "Misc Attack", 2),
        protocols.anything,
        "Look at the traffic between these hosts, and at the target's logs.",
    )
