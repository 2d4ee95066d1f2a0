"""Evidence and sightings of `roadwatch run`. The incident is ordinary traffic that passes a low ceiling."""

import json
import socket
import stat

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Dot1Q, Ether

from roadwatch.evidence.pcapng import packets_in
from support.fleet import Broker
from support.lab import PEER_IP, UNIT_IP, LiveAgent, alerts_in, wait_for
from support.recorded import MARK

pytestmark = pytest.mark.live

DECLARED = f"[[expected]]\nname = 'feed'\nfrom = ['{PEER_IP}']\npackets_per_minute = 10\n"


@pytest.mark.parametrize("enabled", [True, False])
def test_an_alert_names_its_interface_and_vlan_and_only_headers_reach_the_disk(lab, enabled):
    unit, peer = lab.pair()
    agent = LiveAgent(unit, DECLARED + ("" if enabled else "[evidence]\nenabled = false")).start("--interface", "eth0")
    link = Ether(src="02:00:00:00:00:02", dst="02:00:00:00:00:01") / Dot1Q(vlan=7)
    frame = bytes(link / IP(src=PEER_IP, dst=UNIT_IP) / UDP(sport=40000, dport=9000) / (MARK * 32))
    with peer.entered(), socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as sender:
        for _ in range(40):
            sender.sendto(frame, ("eth0", 0))
    wait_for(lambda: agent.stats()["decoder"]["pkts"] >= 40)
    agent.stop()
    alert = alerts_in(agent.printed())[0]
    assert (alert["in_iface"], alert["vlan"], alert["ether"]) == ("eth0", [7], {"src_mac": link.src})
    assert agent.layout.evidence.exists() == enabled
    if enabled:
        path = agent.layout.evidence / f"{alert['roadwatch']['incident']}.pcapng"
        kept = {(one.interface, one.length, one.data) for one in packets_in(path.read_bytes())}
        assert (kept, stat.S_IMODE(path.stat().st_mode)) == ({("eth0", len(frame), frame[:44] + b"\xff\xff")}, 0o640)
    assert not any(MARK * 4 in path.read_bytes() for path in agent.layout.root.rglob("*") if path.is_file())


def test_sightings_go_to_the_broker_alone(lab, need):
    need("mosquitto")
    unit, peer = lab.pair()
    unit.ip("address add 192.0.2.1 peer 198.51.100.2 dev eth0")
    peer.ip("address add 198.51.100.2 peer 192.0.2.1 dev eth0")
    Broker(unit)
    listener, heard = Client(CallbackAPIVersion.VERSION2), {}
    listener.on_message = lambda _client, _data, message: heard.update({message.topic: json.loads(message.payload)})
    with unit.entered():
        listener.connect("127.0.0.1")
    listener.subscribe("#")
    listener.loop_start()
    lab.callback(lambda: (listener.disconnect(), listener.loop_stop()))
    config = "host = 'rsu'\n[mqtt]\nserver = '127.0.0.1'\ntls = false\nhub = true"
    agent = LiveAgent(unit, config).start("--interface", "eth0")
    wait_for(lambda: heard)
    peer.try_ports("192.0.2.1", [8080])
    wait_for(lambda: agent.stats()["rows"]["scored"])
    agent.stop()
    event = wait_for(lambda: heard.get("roadwatch/rsu/sightings"))
    (sighting,) = event["sightings"]["items"]
    assert (sighting["src_ip"], sighting["services"]) == ("198.51.100.2", ["tcp/8080"])
    assert "sightings" not in {one["event_type"] for one in [*agent.printed(), *agent.filed()]}
