"""Which class a row is given, and whom each class accuses."""

import pytest

from roadwatch.decode.packet import ICMP, ICMPV6, KIND_ARP, KIND_V2X, TCP, UDP
from roadwatch.incidents.classes import ANOMALY, KNOWN_CLASSES, OF_THE_INVENTORY, is_possible
from support.made_up_evidence import endings, row, scored
from support.traffic import CLIENT, SERVER

PROBES = {"Port Scan", "Ping Sweep", "OS Scan"}
NO_LOGIN = PROBES | {"Vulnerability Scan"}
ON_PORTS = NO_LOGIN | {"Dictionary Attack"}
EVERYONE = "255.255.255.255"


@pytest.mark.parametrize(
    ("fields", "classes"),
    [
        ({"proto": TCP}, ON_PORTS | {"SYN Flood", "Connection Flood", "Slowloris"}),
        ({"proto": UDP}, ON_PORTS | {"UDP Flood"}),
        ({"proto": UDP, "dst_port": 53}, NO_LOGIN | {"UDP Flood", "DNS Flood", "Covert Tunnel"}),
        ({"proto": TCP, "dst_port": 853}, NO_LOGIN | {"SYN Flood", "Connection Flood", "Slowloris"}),
        ({"proto": UDP, "dst_port": 67}, ON_PORTS | {"UDP Flood", "DHCP Starvation"}),
        ({"proto": UDP, "src_port": 53, "reply_only": 1}, ON_PORTS | {"UDP Flood", "Reflection Flood"}),
        ({"proto": ICMP}, {"Ping Sweep", "OS Scan", "ICMP Flood", "Covert Tunnel"}),
        ({"proto": 47}, PROBES | {"IP Flood"}),
        ({"kind": KIND_ARP, "reply_only": 1}, {"Ping Sweep", "ARP Spoofing"}),
        ({"kind": KIND_ARP, "proto": ICMPV6}, {"Ping Sweep", "ND Spoofing"}),
        ({"kind": KIND_V2X}, {"V2X Flood", "V2X Sybil"}),
    ],
)
def test_the_classes_that_each_protocol_allows(fields, classes):
    subject = row(0, "", **fields).subject
    anywhere = {ANOMALY, *OF_THE_INVENTORY, "Mine"}
    assert {name for name in [*KNOWN_CLASSES, "Mine"] if is_possible(name, subject)} == classes | anywhere


def test_a_row_is_named_by_its_likeliest_possible_class_and_keeps_its_score():
    chances = {"Benign": 0.05, "SYN Flood": 0.8, "UDP Flood": 0.1, "Port Scan": 0.05}
    alerts = scored([row(i, chances, proto=UDP) for i in range(9)])
    assert endings(alerts) == [("UDP Flood", CLIENT, SERVER)]
    assert alerts[0]["roadwatch"]["confidence"] == 0.95


def test_a_row_whose_possible_classes_have_next_to_no_chance_is_no_evidence():
    assert scored([row(i, {"ICMP Flood": 0.99, "Ping Sweep": 0.01}, kind=KIND_ARP) for i in range(50)]) == []


def test_an_nd_spoofer_is_named_by_its_mac():
    alerts = scored(
        [row(i, "ND Spoofing", "fe80::1", "fe80::2", kind=KIND_ARP, proto=ICMPV6, mac=12) for i in range(9)]
    )
    assert endings(alerts) == [("ND Spoofing", None, "fe80::1")]
    assert (alerts[-1]["proto"], alerts[-1]["ether"]) == ("IPv6-ICMP", {"src_mac": "00:00:00:00:00:0c"})


def test_a_tunnel_is_from_the_host_that_asks_and_names_no_mac():
    alerts = scored([row(i, "Covert Tunnel", proto=UDP, dst_port=53, mac=12) for i in range(9)])
    assert endings(alerts) == [("Covert Tunnel", CLIENT, SERVER)]
    assert "ether" not in alerts[-1]


def requests(src="0.0.0.0", dst=EVERYONE, src_port=68, **fields):
    return [row(i, "DHCP Starvation", src, dst, proto=UDP, src_port=src_port, dst_port=67, **fields) for i in range(30)]


@pytest.mark.parametrize("taken_for", ["Benign", "Ping Sweep", "UDP Flood"])
@pytest.mark.parametrize("mac", [0, 12])
def test_the_server_that_answers_is_the_victim_of_starvation_and_never_an_attacker(taken_for, mac):
    offers = [row(i + 3.5, taken_for, SERVER, EVERYONE, proto=UDP, src_port=67, dst_port=68) for i in range(20)]
    checks = [row(i + 3.6, "Ping Sweep", SERVER, f"192.0.2.{100 + i}", kind=KIND_ARP) for i in range(20)]
    rows = requests(mac=mac) + offers + checks
    alerts = scored(rows)
    assert endings(alerts) == [("DHCP Starvation", None, SERVER)]
    assert alerts[-1].get("ether") == ({"src_mac": "00:00:00:00:00:0c"} if mac else None)
    assert scored(rows, size=1) == alerts


def test_starvation_that_nobody_answers_has_no_victim():
    assert endings(scored(requests())) == [("DHCP Starvation", None, None)]


def test_a_relay_is_not_blamed_for_the_requests_that_it_passes_on():
    alerts = scored(requests(CLIENT, SERVER, 67, packets_back=5, mac=12))
    assert endings(alerts) == [("DHCP Starvation", None, SERVER)]
    assert "ether" not in alerts[-1]


def test_hosts_that_have_no_address_yet_are_not_one_attacker():
    assert scored([row(i, "Ping Sweep", "0.0.0.0", f"10.0.0.{i}", kind=KIND_ARP, mac=i + 1) for i in range(40)]) == []


@pytest.mark.parametrize(("answer", "attacker"), [(110, CLIENT), (3000, None)])
def test_the_host_in_whose_name_large_answers_are_drawn_is_not_blamed(answer, attacker):
    rows = [row(i, "DNS Flood", proto=UDP, dst_port=53, bytes=40, bytes_back=answer * (i < 2)) for i in range(90)]
    alerts = scored(rows)
    assert endings(alerts) == [("DNS Flood", attacker, SERVER)]
    assert {(alert.get("src_ip"), "sources" in alert["roadwatch"]) for alert in alerts} == {(attacker, False)}
