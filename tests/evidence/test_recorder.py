from ipaddress import ip_network

import pytest
from scapy.layers.inet import IP, TCP
from scapy.layers.inet6 import IPv6

from roadwatch.decode.packet import from_ip
from roadwatch.evidence.parties import Parties, Side
from roadwatch.evidence.recorder import Recorder
from roadwatch.evidence.watch import Watch
from roadwatch.meter.decode import Decoder
from support.captures import frames_of
from support.link_layers import ether

PREFIXES = "10.1.0.0/16", "10.1.2.0/23", "10.1.2.0/24", "10.1.2.32/27", "2001:db8::/48", "2001:db8::/64", "fd00::/112"


@pytest.mark.parametrize("prefix", [ip_network(text) for text in PREFIXES], ids=str)
def test_a_watch_gets_the_packets_of_a_whole_prefix_and_its_named_hosts(prefix):
    named, beside = prefix[0] - 1000, prefix[-1] + 1
    mask = divmod((1 << 128) - prefix.num_addresses, 1 << 64)
    hosts = Side((from_ip(prefix[1]), from_ip(named)), (from_ip(prefix[0]), mask))
    recorder, watch = Recorder(), Watch(False)
    recorder.follow(watch, Parties(hosts, hosts, 0, 0, frozenset({6}), False, False, 0, 0, 0, False))
    header = IP if prefix.version == 4 else IPv6
    for host, counted in ((prefix[0], 1), (prefix[1], 2), (prefix[-1], 3), (named, 4), (beside, 4)):
        frames = frames_of([ether() / header(src=str(host), dst=str(host)) / TCP()])
        recorder.record(Decoder().decode(frames), frames, 0, 2**62)
        assert watch.packets == counted, host
