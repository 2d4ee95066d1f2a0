"""Decoded packets as numpy sees them. packet.pxd has the same layout and documents the fields."""

from ipaddress import IPv4Address, IPv6Address

import numpy as np
from numpy.typing import NDArray

KIND_NONE, KIND_IP, KIND_ARP, KIND_V2X = range(4)
UNREAD_WSMP, UNREAD_GEONET, BY_GEONET_HEADER = 1, 2, 0x10
BY_PSID, BY_WSMP_PORT, BY_BTP_PORT = (number << 29 for number in (1, 2, 3))
TO_GROUP, FIRST_FRAGMENT, LATER_FRAGMENT, QUOTES, ARP_REPLY, FLAGS_UNSEEN = (1 << bit for bit in range(6))
ICMP, TCP, UDP, ICMPV6 = 1, 6, 17, 58
SECOND = 1_000_000
IPV4_MAPPED = 0xFFFF << 32
TUNNEL_NAMES = ("none", "IP-in-IP", "GRE", "ERSPAN", "VXLAN", "Geneve", "GTP-U", "TZSP")  # by kind
_PROTOCOL_NAMES = {
    ICMP: "ICMP",
    2: "IGMP",
    TCP: "TCP",
    UDP: "UDP",
    47: "GRE",
    50: "ESP",
    ICMPV6: "IPv6-ICMP",
    132: "SCTP",
}

ADDRESS = np.dtype([("high", "u8"), ("low", "u8")], align=True)
TUNNEL = np.dtype([("src", ADDRESS), ("dst", ADDRESS), ("id", "u4"), ("kind", "u1"), ("depth", "u1")], align=True)
PART = np.dtype([("start", "u2"), ("size", "u2")], align=True)
PACKET = np.dtype(
    [
        ("time", "i8"),
        *((name, ADDRESS) for name in ("src", "dst", "quoted_dst")),
        ("tunnel", TUNNEL),
        *((name, "u8") for name in ("tenant", "src_mac", "claimed_mac", "target_mac")),
        *((name, "u4") for name in ("link_sequence", "payload", "fragment_id", "message_type")),
        *((name, "u2") for name in ("src_port", "dst_port", "window")),
        *((name, "u1") for name in ("kind", "marks", "proto", "header_length", "tcp_flags")),
        *((name, "u1") for name in ("icmp_type", "icmp_code", "quoted_proto", "quoted_icmp_type", "advert_flags")),
        *((name, PART) for name in ("network", "transport")),
    ],
    align=True,
)

Packets = NDArray[np.void]
Address = tuple[int, int]
Tunnel = tuple[Address, Address, int, int, int]  # one record of TUNNEL


def to_ip(address: Address) -> IPv4Address | IPv6Address:
    ip = IPv6Address(address[0] << 64 | address[1])
    return ip.ipv4_mapped or ip


def from_ip(ip: IPv4Address | IPv6Address) -> Address:
    return divmod(int(ip) | (IPV4_MAPPED if ip.version == 4 else 0), 1 << 64)


def mac_text(mac: int) -> str:
    return mac.to_bytes(6).hex(":")


def protocol_name(number: int) -> str:
    """As Suricata spells it."""
    return _PROTOCOL_NAMES.get(number, str(number))
