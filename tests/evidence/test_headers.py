"""What is kept of a frame: all its headers, and not one byte more."""

import numpy as np
import pytest
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_NOP, fragment
from scapy.layers.inet6 import (
    ICMPv6DestUnreach,
    ICMPv6EchoRequest,
    ICMPv6ND_NA,
    ICMPv6ND_RA,
    ICMPv6NDOptDstLLAddr,
    IPv6,
    IPv6ExtHdrFragment,
    IPv6ExtHdrHopByHop,
)
from scapy.layers.l2 import ARP, Dot1Q
from scapy.layers.sctp import SCTP

from roadwatch.capture.frames import ORIGIN
from support.captures import frames_of
from support.link_layers import CARRIERS, SENDER, ether
from support.recorded import ATTACKER, MARK, OTHER, VICTIM, recorded
from support.tunnels import TUNNELS

PAYLOAD = MARK * 40
V4, BACK4 = IP(src=ATTACKER, dst=VICTIM), IP(src=VICTIM, dst=ATTACKER)
V6, BACK6 = IPv6(src="2001:db8::1", dst="2001:db8::2"), IPv6(src="2001:db8::2", dst="2001:db8::1")
DATAGRAM = UDP(sport=40000, dport=53) / PAYLOAD
PACKETS = {
    "tcp with options": V4 / TCP(flags="PA", options=[("MSS", 1460)]) / PAYLOAD,
    "ip options": IP(src=ATTACKER, dst=VICTIM, options=[IPOption_NOP()] * 8) / DATAGRAM,
    "dhcp": IP(src="0.0.0.0", dst="255.255.255.255") / UDP(sport=68, dport=67) / PAYLOAD,
    "sctp": V4 / SCTP(sport=1, dport=2) / PAYLOAD,
    "ping": V4 / ICMP() / PAYLOAD,
    "ping6": V6 / ICMPv6EchoRequest(data=PAYLOAD),
    "error": BACK4 / ICMP(type=3, code=3) / V4 / DATAGRAM,
    "error6": BACK6 / ICMPv6DestUnreach(code=4) / V6 / DATAGRAM,
    "error about esp": BACK4 / ICMP(type=3, code=2) / IP(src=ATTACKER, dst=VICTIM, proto=50) / PAYLOAD,
    "error with no quote": BACK4 / ICMP(type=3) / PAYLOAD,
    "esp": IP(src=ATTACKER, dst=VICTIM, proto=50) / PAYLOAD,
    "first fragment": fragment(V4 / DATAGRAM, 24)[0],
    "later fragment": fragment(V4 / DATAGRAM, 24)[1],
    "later fragment6": V6 / IPv6ExtHdrFragment(offset=9, nh=17) / PAYLOAD,
    "extension": V6 / IPv6ExtHdrHopByHop() / DATAGRAM,
    "router advert": V6 / ICMPv6ND_RA() / PAYLOAD,
    "neighbour advert": V6 / ICMPv6ND_NA(tgt="2001:db8::1") / ICMPv6NDOptDstLLAddr(lladdr=SENDER) / PAYLOAD,
    "data on a tunnel's port": V4 / UDP(sport=40000, dport=4789) / PAYLOAD,
}


def kept(frame, **options):
    (packet,) = recorded(frames_of([frame], **options))
    assert packet.length == len(frame)
    return packet.data


@pytest.mark.parametrize("name", PACKETS)
def test_it_ends_where_the_payload_starts(name):
    frame = bytes(ether() / PACKETS[name])
    assert len(kept(frame)) == len(frame.rstrip(MARK))


@pytest.mark.parametrize("name", CARRIERS | TUNNELS)
def test_on_every_link_and_in_every_tunnel(name):
    carrier = (CARRIERS | TUNNELS)[name]
    for ip in (V4 / DATAGRAM, V6 / TCP(flags="PA") / PAYLOAD):
        frame = carrier.wrap(ip)
        assert len(kept(frame, link=carrier.link)) == frame.index(PAYLOAD)


@pytest.mark.parametrize("name", PACKETS)
def test_no_snap_length_lets_a_payload_through(name):
    frame = bytes(ether() / PACKETS[name])
    for snap in range(54, len(frame)):
        assert all(len(one.data) <= len(frame.rstrip(MARK)) for one in recorded(frames_of([frame], snap=snap)))


@pytest.mark.parametrize(
    "packet",
    [
        V4 / TCP(),
        IP(src=ATTACKER, dst=VICTIM, proto=6, flags="MF") / bytes(TCP())[:8],
        ARP(psrc=ATTACKER, pdst=VICTIM, hwsrc=SENDER),
    ],
    ids=["tcp", "half a header", "arp"],
)
def test_padding_is_left_out(packet):
    frame = bytes(ether() / packet)
    assert kept(frame + PAYLOAD) == frame


@pytest.mark.parametrize(
    "headers", [V4 / TCP(flags="PA"), V6 / UDP(), V4 / SCTP(), V4 / ICMP(), BACK4 / ICMP(type=3) / V4 / UDP()]
)
def test_no_checksum_tells_one_keystroke_from_another(headers):
    assert kept(bytes(ether() / headers / b"a")) == kept(bytes(ether() / headers / b"b"))


def test_an_error_about_a_third_host_loses_its_quote():
    frame = bytes(ether() / BACK4 / ICMP(type=11) / IP(src=ATTACKER, dst=OTHER) / DATAGRAM)
    assert len(kept(frame)) == 14 + 20 + 8


def test_the_tag_that_the_kernel_took_off_is_put_back():
    live = frames_of([ether() / V4 / TCP()])._replace(
        origins=np.array([(3, 0x8100, 7)], ORIGIN), interface_names={3: "eth0"}
    )
    ((_, _, interface, length, data),) = recorded(live)
    assert (interface, length, data) == ("eth0", 58, bytes(ether() / Dot1Q(vlan=7) / V4 / TCP()))
