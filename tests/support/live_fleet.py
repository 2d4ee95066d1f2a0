"""A centre with Mosquitto and a real hub, and units on links of their own, all under the shipped access list."""

import json
import re
import ssl
import sys
from pathlib import Path

import httpx
from paho.mqtt.client import CallbackAPIVersion, Client, MQTTv5

from roadwatch import wire
from roadwatch.install.places import DATA
from support.fleet import PASSWORD, Broker, make_certificates, secure_mqtt
from support.lab import PEER_IP, LiveAgent, wait_for

HUB_ACCOUNT = "roadwatch-hub"


class Centre:
    def __init__(self, lab, names):
        self.lab, self.host, self.units = lab, lab.host("centre"), {}
        self.host.ip(f"address add {PEER_IP}/32 dev lo")
        make_certificates(lab.folder, PEER_IP)
        self.broker = Broker(self.host, secure_at=PEER_IP, rules=DATA / "mosquitto.acl", accounts=[HUB_ACCOUNT, *names])

    def start_hub(self):
        data = self.lab.folder / "hub"
        data.mkdir()
        (data / "hub.toml").write_text(secure_mqtt(PEER_IP, self.lab.folder, HUB_ACCOUNT))
        self.host.start(sys.executable, "-m", "roadwatch", "hub", "--data", data, "--port", 8700)
        wait_for(lambda: self.host.is_listening("127.0.0.1", 8700), 90)
        headers = {"Authorization": f"Bearer {(data / 'admin-token').read_text().strip()}"}
        client = httpx.Client(base_url="http://127.0.0.1:8700", headers=headers, timeout=60, trust_env=False)
        self._client = self.lab.enter_context(client)

    def request(self, method, path, **options):
        with self.host.entered():
            return self._client.request(method, path, **options)

    def get(self, path):
        return self.request("GET", path).raise_for_status().json()

    def listed(self, field):
        """Of each unit that the hub knows."""
        return {unit["name"]: unit[field] for unit in self.get("/api/units")["items"]}

    def add_unit(self, name, top="", mqtt=""):
        """It is not started yet. Its `address` is its own, and the centre's end of its link has its name."""
        host, net = self.lab.host(name), f"10.77.{len(self.units) + 1}"
        host.ip(f"link add eth0 type veth peer name {name} netns {self.host.name}")
        # One segment to a frame, and no ARP, as on a modem's link.
        for end, device, address in ((host, "eth0", f"{net}.1"), (self.host, name, f"{net}.2")):
            end.ip(f"address add {address}/24 dev {device}", f"link set dev {device} gso_max_segs 1 up")
        self.host.ip(f"neighbour replace {net}.1 dev {name} lladdr {_mac(host, 'eth0')}")
        config = f'host = "{name}"\n{top}\n{secure_mqtt(PEER_IP, self.lab.folder, name)}hub = true\n{mqtt}\n'
        unit = self.units[name] = LiveAgent(host, config, name)
        unit.name, unit.address, unit.gateway = name, f"{net}.1", f"{net}.2"
        self.link_up(unit)
        return unit

    def link_up(self, unit):
        unit.host.ip("link set eth0 up", f"route add {PEER_IP} via {unit.gateway}")
        unit.host.ip(f"neighbour replace {unit.gateway} dev eth0 lladdr {_mac(self.host, unit.name)}")


class Account:
    """Someone who logs in to the broker."""

    def __init__(self, host, name):
        folder, self.heard, self._answers = host.lab.folder, [], []
        context = ssl.create_default_context(cafile=folder / "ca.pem")
        context.load_cert_chain(folder / "unit.pem", folder / "unit.key")
        self._client = client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
        client.tls_set_context(context)
        client.username_pw_set(name, PASSWORD)
        client.on_publish = lambda _client, _data, _packet, reason, _more: self._answers.append(reason)
        client.on_message = lambda _client, _data, message: self.heard.append(message.topic)
        with host.entered():
            client.connect(PEER_IP, 8883)
        host.lab.callback(client.disconnect)
        client.subscribe("#")
        self.may_publish("nowhere")

    def may_publish(self, topic, message=None):
        self._client.publish(topic, json.dumps(message), qos=1)
        wait_for(lambda: self._client.loop(0.1) or self._answers)
        return not self._answers.pop().is_failure

    def force(self, unit, step, content, is_done):
        """Orders a file and sends it unasked, as whoever had stolen the hub's account could."""
        kind, pieces = "bundle" if content.startswith(b"PK") else "declarations", list(wire.pieces_of(content))
        order = wire.Order(rollout=99, step=step, sha256=pieces[0]["sha256"], size=len(content))

        def send_again():
            self.may_publish(wire.topic("roadwatch", unit, wire.ORDERS[kind]), wire.message("order", order))
            for piece in pieces:
                self.may_publish(wire.topic("roadwatch", unit, wire.PIECES), wire.message("piece", piece))
            return is_done()

        wait_for(send_again, 90)


def bytes_on_the_wire(host):
    """In both directions, with Ethernet's headers."""
    with host.entered():
        fields = re.search(r"eth0:(.*)", Path("/proc/thread-self/net/dev").read_text())[1].split()
    return int(fields[0]) + int(fields[8])


def _mac(host, device):
    return re.search(r"link/ether (\S+)", host.details(device))[1]
