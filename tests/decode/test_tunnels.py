"""The headers of tunnels, one packet at a time."""

import random
import shutil
import subprocess

import pytest
from scapy.contrib.geneve import GENEVE
from scapy.contrib.gtp import GTP_U_Header
from scapy.layers.inet import IP, TCP, UDP, fragment
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import GRE
from scapy.layers.vxlan import VXLAN

from roadwatch.capture.live.kernel_filter import TUNNEL_PORTS
from roadwatch.decode.packet import SECOND, TUNNEL_NAMES
from roadwatch.meter.decode import Decoder
from support.captures import START, decode, frames_of, write_pcap
from support.link_layers import CARRIERS, ether
from support.traffic import address
from support.tunnels import FAR, NEAR, TUNNELS, UNDERLAY, framed, gre, gtp, outer, udp, vxlan

PROBE = IP(src="10.0.0.1", dst="10.0.0.2") / TCP(sport=40000, dport=443) / bytes(9)
PROBE6 = IPv6(src="fd00::1", dst="fd00::2") / UDP(sport=40000, dport=443) / bytes(9)
ANSWER = IP(src="10.0.0.2", dst="10.0.0.1") / TCP(sport=443, dport=40000, flags="SA")
BACK = {"src": FAR, "dst": NEAR}


def sent(*packets, **options):
    return decode([UNDERLAY / packet for packet in packets], **options)


@pytest.mark.parametrize("name", TUNNELS)
@pytest.mark.parametrize("ip", [PROBE, PROBE6], ids=["ipv4", "ipv6"])
def test_the_record_is_the_inner_packets(name, ip):
    carrier, decoder = TUNNELS[name], Decoder()
    packets = decoder.decode(frames_of([carrier.wrap(ip)]))
    assert packets["tenant"][0] != 0
    packets["tenant"] = packets["tunnel"] = packets["link_sequence"] = packets["network"] = packets["transport"] = 0
    plain = CARRIERS["ethernet" if carrier.names_sender else "raw 101"]
    assert packets.tolist() == decode([plain.wrap(ip)], link=plain.link).tolist()
    outermost = {"ipv4": "ipv6" not in name, "ipv6": "ipv6" in name, "unwrapped": 1, "decoded": 1}
    assert outermost.items() <= decoder.counters().items()


@pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")
def test_wireshark_finds_the_same_inner_packets(tmp_path):
    links = [CARRIERS[name] for name in ("trustsec", "802.1cb", "hsr", "pbb", "e-tag")]
    tunnels = [one for name, one in TUNNELS.items() if name != "erspan iii ip"]  # it reads only ERSPAN's Ethernet
    frames = [carrier.wrap(PROBE) for carrier in (*tunnels, *links)]
    command = ["tshark", "-r", write_pcap(tmp_path / "all.pcap", frames), "-dudp.port==8472,vxlan", "-Tfields"]
    ports = subprocess.run([*command, "-etcp.dstport"], capture_output=True, text=True, check=True).stdout.splitlines()
    assert [index for index, port in enumerate(ports) if port != "443"] == []
    assert len(ports) == len(frames)


@pytest.mark.parametrize(
    ("name", "kind", "number", "depth"),
    [
        ("in ipv4", "IP-in-IP", 0, 1),
        ("gre with all fields", "GRE", 9, 1),
        ("erspan i", "ERSPAN", 0, 1),
        ("erspan ii", "ERSPAN", 5, 1),
        ("erspan iii platform", "ERSPAN", 5, 1),
        ("geneve", "Geneve", 42, 1),
        ("gtp", "GTP-U", 7, 1),
        ("tzsp", "TZSP", 0, 1),
        ("gtp in vxlan", "VXLAN", 42, 2),
    ],
)
def test_the_outermost_tunnel_is_named(name, kind, number, depth):
    (tunnel,) = decode([TUNNELS[name].wrap(PROBE)])["tunnel"].tolist()
    assert tunnel == (address(NEAR), address(FAR), number, TUNNEL_NAMES.index(kind), depth)


def nvgre(key):
    return outer() / GRE(proto=0x6558, key_present=1, key=key) / framed(PROBE)


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        (gtp(PROBE, teid=1), gtp(ANSWER, teid=2, **BACK), True),
        (gre(PROBE), gre(ANSWER, **BACK), True),
        (vxlan(PROBE), vxlan(ANSWER, src="203.0.113.9"), True),
        (nvgre(0x500001), nvgre(0x500002) / b"x", True),
        (nvgre(1), nvgre(2), False),
        (vxlan(PROBE, vni=1), vxlan(PROBE, vni=2), False),
        (gre(PROBE, key_present=1, key=1), gre(PROBE, key_present=1, key=2), False),
        (gre(PROBE), gre(PROBE, src="203.0.113.9"), False),
        (gtp(PROBE), gtp(PROBE, src="203.0.113.9"), False),
        (gre(PROBE), outer() / PROBE, False),
        (vxlan(gtp(PROBE), vni=1), vxlan(gtp(PROBE), vni=2), False),
    ],
    ids=lambda value: "",
)
def test_what_makes_a_tenant(one, other, is_same):
    first, second = sent(one, other, times=[START, START + SECOND])["tenant"]
    assert first and second
    assert (first == second) == is_same


@pytest.mark.parametrize(
    "packet",
    [
        *(udp(port, filling * 90) for port in TUNNEL_PORTS for filling in (b"", b"\x00", b"\xff", b"text ")),
        udp(4789, bytes(VXLAN(flags=8)) + b"x" * 60),
        udp(4789, bytes(VXLAN(flags=0)) + framed(PROBE)),
        udp(4790, bytes(VXLAN(flags=12, NextProtocol=4)) + framed(PROBE)),
        udp(6081, bytes(GENEVE(proto=0x6558, oam=1)) + framed(PROBE)),
        udp(2152, GTP_U_Header(gtp_type=26) / bytes(PROBE)),
        udp(2152, GTP_U_Header(gtp_type=255, length=999) / bytes(PROBE)),
        udp(2152, bytes.fromhex("34ff003d0000000700000085") + bytes(8) + bytes(PROBE)),  # an extension of no length
        outer() / UDP(sport=4789, dport=50000) / (bytes(VXLAN(flags=8)) + framed(PROBE)),
        outer() / GRE(proto=0x2001) / bytes(PROBE),
        outer() / GRE(proto=0x88BE, seqnum_present=1) / (b"\x70" + bytes(7) + framed(PROBE)),
        IP(src=NEAR, dst=FAR, proto=4) / bytes(PROBE6),
        *fragment(vxlan(PROBE / bytes(99)), 120),
    ],
    ids=lambda packet: "",
)
def test_what_is_no_whole_tunnel_is_its_outer_packet(packet):
    assert sent(packet)[["src", "dst", "tenant"]].tolist() == [(address(NEAR), address(FAR), 0)]


@pytest.mark.parametrize("name", TUNNELS)
def test_a_tunnel_cut_before_the_inner_addresses_is_its_outer_packet(name):
    frame = TUNNELS[name].wrap(PROBE)
    inner_end = frame.index(bytes(PROBE)) + 20
    for size in range(54, len(frame) + 1):
        (packet,) = decode([frame], snap=size)
        assert packet["kind"] != 0
        assert (packet["src"].tolist() == address("10.0.0.1")) == (size >= inner_end)


def test_four_tunnels_are_opened_and_no_more():
    nests = [PROBE]
    for _ in range(6):
        nests.append(gre(nests[-1]))
    packets = sent(*nests)
    assert packets["tunnel"]["depth"].tolist() == [0, 1, 2, 3, 4, 4, 4]
    assert packets["proto"].tolist() == [6] * 5 + [47] * 2


def test_what_a_mirror_carries_is_counted_as_it_would_be_plain():
    spanning_tree = udp(4789, bytes(VXLAN(flags=8, vni=42) / ether(type=38)) + b"\x42\x42\x03" + bytes(35))
    corrupt = udp(37008, bytes.fromhex("0100000111010101") + framed(PROBE))
    tzsp = [TUNNELS["tzsp"].wrap(one) for one in (PROBE, ANSWER)]
    decoder = Decoder()
    decoder.decode(frames_of([UNDERLAY / vxlan(PROBE), UNDERLAY / spanning_tree, *tzsp, UNDERLAY / corrupt]))
    assert {"decoded": 3, "skipped_not_ip": 1, "invalid_checksum": 1}.items() <= decoder.counters().items()


@pytest.mark.parametrize("name", TUNNELS)
def test_a_corrupted_tunnel_is_counted_once(name):
    generator, frames = random.Random(name), []
    for frame in map(bytearray, [TUNNELS[name].wrap(PROBE)] * 500):
        frame[generator.randrange(34, len(frame))] = generator.choice([0, 255, generator.randrange(256)])
        frames.append(frame)
    decoder = Decoder()
    decoder.decode(frames_of(frames))
    counts = decoder.counters()
    assert 0 < counts["unwrapped"] <= counts["decoded"] == 500 - counts["invalid"] - counts["skipped"]
