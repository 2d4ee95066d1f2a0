"""What a row's protocol is. Each class of attack names the test that its rows must pass."""

from roadwatch.decode.packet import ICMP, ICMPV6, KIND_ARP, KIND_IP, KIND_V2X, TCP, UDP, protocol_name
from roadwatch.meter.batch import Subject

DNS_PORT, DNS_OVER_TLS_PORT = 53, 853
DHCP_PORTS = {67: 68, 547: 546}  # a server's or relay's, and its clients', for IPv4 and IPv6


def service_name(proto: int, port: int, last_port: int = 0) -> str:
    """As a declaration has it."""
    if proto in (ICMP, ICMPV6):
        return "icmp"
    return f"{protocol_name(proto).lower()}/{port}" + (f"-{last_port}" if last_port > port else "")


def anything(row: Subject) -> bool:
    return True


def is_radio(row: Subject) -> bool:
    return row.kind == KIND_V2X


def has_addresses(row: Subject) -> bool:
    return row.kind != KIND_V2X


def is_arp(row: Subject) -> bool:
    return row.kind == KIND_ARP and row.proto != ICMPV6


def is_neighbour_discovery(row: Subject) -> bool:
    return row.kind == KIND_ARP and row.proto == ICMPV6


def is_ip(row: Subject) -> bool:
    return row.kind == KIND_IP


def is_tcp(row: Subject) -> bool:
    return is_ip(row) and row.proto == TCP


def is_udp(row: Subject) -> bool:
    return is_ip(row) and row.proto == UDP


def is_icmp(row: Subject) -> bool:
    return is_ip(row) and row.proto in (ICMP, ICMPV6)


def is_tcp_or_udp(row: Subject) -> bool:
    return is_ip(row) and row.proto in (TCP, UDP)


def is_ip_but_not_icmp(row: Subject) -> bool:
    return is_ip(row) and not is_icmp(row)


def is_other_ip(row: Subject) -> bool:
    return is_ip_but_not_icmp(row) and not is_tcp_or_udp(row)


def is_dhcp_answer(row: Subject) -> bool:
    return is_udp(row) and DHCP_PORTS.get(row.src_port) == row.dst_port


def is_dhcp_request(row: Subject) -> bool:
    return is_udp(row) and row.dst_port in DHCP_PORTS


def is_reply(row: Subject) -> bool:
    """A DHCP answer goes to another address than the request came from, so the meter cannot pair the two."""
    return bool(row.reply_only) or is_dhcp_answer(row)


def is_ip_reply(row: Subject) -> bool:
    return is_ip(row) and is_reply(row)


def is_dns_query(row: Subject) -> bool:
    return is_tcp_or_udp(row) and row.dst_port == DNS_PORT and not row.reply_only


def may_take_passwords(row: Subject) -> bool:
    return is_tcp_or_udp(row) and row.dst_port not in (DNS_PORT, DNS_OVER_TLS_PORT)


def is_dns_query_or_icmp(row: Subject) -> bool:
    return is_dns_query(row) or is_icmp(row)
