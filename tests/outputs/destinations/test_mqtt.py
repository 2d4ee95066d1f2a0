"""The MQTT output against a scripted MQTT 5 broker on loopback. tests/live has it against Mosquitto."""

import json
import socket
import struct
import threading
from contextlib import suppress

import pytest
from paho.mqtt.properties import VariableByteIntegers

from roadwatch.config.settings import Mqtt
from roadwatch.outputs import delivery
from roadwatch.outputs.delivery import DeliveryWorker
from roadwatch.outputs.destinations.mqtt import MqttBroker
from roadwatch.outputs.hub.conversation import Conversation
from roadwatch.outputs.own_traffic import OwnTraffic
from roadwatch.outputs.queues.spool import Spool
from support.lab import wait_for

CONNECT, PUBLISH, SUBSCRIBE, PING = 1, 3, 8, 12
AT_LEAST_ONCE = 0x02
NOT_AUTHORIZED, TOO_LARGE, SHUTTING_DOWN = 0x87, 0x95, 0x8B


def acknowledge(packet, code=0):
    return b"\x40\x04" + packet + bytes([code, 0])


def disconnect(code):
    return bytes([0xE0, 2, code, 0])


class ScriptedBroker:
    """Takes every message but those of the host `bad`, to which `refuse` gives the answer."""

    def __init__(self, refuse, hangs_up, properties):
        self.refuse, self._hangs_up, self._properties = refuse, hangs_up, properties
        self.taken, self.sizes, self.topics, self.queued, self.speakers = set(), [], [], [], set()
        self.refuses_presence = lambda: False
        self.on_subscribe = b""
        self.listener = socket.create_server(("127.0.0.1", 0))
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        with suppress(OSError):
            while True:
                with self.listener.accept()[0] as link, link.makefile("rb") as stream, suppress(OSError):
                    self._talk(link, stream)
                    link.shutdown(socket.SHUT_WR)
                    stream.read()

    def _talk(self, link, stream):
        while header := stream.read(2):
            while header[-1] & 0x80:
                header += stream.read(1)
            body = stream.read(VariableByteIntegers.decode(header[1:])[0])
            if header[0] >> 4 == CONNECT:
                link.sendall(bytes([0x20, 3 + len(self._properties), 0, 0, len(self._properties)]) + self._properties)
            elif header[0] >> 4 == SUBSCRIBE:
                link.sendall(self.on_subscribe)
            elif header[0] >> 4 == PING:
                link.sendall(b"\xd0\0")
            elif header[0] >> 4 == PUBLISH:
                self.sizes.append(len(header + body))
                end = 2 + int.from_bytes(body[:2])
                (_, speaker, topic), rest = body[2:end].decode().split("/"), body[end:]
                self.speakers.add(speaker)
                if topic == "presence" and self.refuses_presence():
                    link.sendall(disconnect(NOT_AUTHORIZED))
                    return
                self.topics.append(topic)
                if not header[0] & AT_LEAST_ONCE:
                    continue
                packet, event = rest[:2], json.loads(rest[3:])
                if topic != "alerts":
                    self.queued.append(topic)
                    link.sendall(acknowledge(packet))
                elif event["host"] == "bad" and self.refuse:
                    link.sendall(self.refuse(packet))
                    if self._hangs_up:
                        return
                else:
                    self.taken.add(event["roadwatch"]["incident"])
                    link.sendall(acknowledge(packet))


@pytest.fixture
def connect(tmp_path, monkeypatch, request):
    monkeypatch.setattr(delivery, "FIRST_RETRY", 0.005)
    monkeypatch.setattr(delivery, "KEEP_ALIVE_SECONDS", 0.02)

    def start(hosts, refuse=None, hangs_up=False, properties=b"", presence_refusals=0, on_subscribe=None, for_hub=()):
        broker, spool = ScriptedBroker(refuse, hangs_up, properties), Spool(tmp_path, 1)
        refusals = iter([True] * presence_refusals)
        broker.refuses_presence = lambda: next(refusals, False)
        for number, host in enumerate(hosts, 1):
            spool.put(json.dumps({"host": host, "event_type": "alert", "roadwatch": {"incident": number}}))
        broker.on_subscribe = on_subscribe
        hub = Conversation(tmp_path, None, metered=False) if on_subscribe is not None else None
        settings = Mqtt(server="127.0.0.1", port=broker.listener.getsockname()[1], tls=False)
        for event in for_hub:
            hub.outbox.put(event)
        worker = DeliveryWorker("mqtt", spool, MqttBroker(settings, "unit", OwnTraffic(), hub))
        for ending in (broker.listener.close, lambda: worker.join(5), worker.stop):
            request.addfinalizer(ending)
        return broker, worker

    return start


@pytest.mark.parametrize(
    ("refuse", "hangs_up", "cause"),
    [
        (lambda packet: acknowledge(packet, NOT_AUTHORIZED), False, "Not authorized"),
        (lambda packet: acknowledge(packet, NOT_AUTHORIZED), True, "Not authorized"),
        (lambda _: disconnect(TOO_LARGE), True, "Packet too large"),
    ],
)
def test_a_refused_alert_holds_up_no_other_and_is_not_lost(connect, tmp_path, refuse, hangs_up, cause):
    broker, worker = connect(["good", "bad", "good", "bad", *["good"] * 20], refuse, hangs_up)
    wait_for(lambda: worker.report()["waiting"] == 2)
    assert broker.taken == set(range(1, 25)) - {2, 4}
    assert worker.report()["error"] == f"the broker refused a message: {cause}"
    worker.queue.flush(5)
    wait_for(lambda: len(list(tmp_path.iterdir())) == 2)

    broker.refuse = None
    worker.retry_now()
    wait_for(lambda: worker.report() == {"name": worker.name, "sent": 24, "waiting": 0, "dropped": 0, "error": None})


def test_alerts_from_before_a_unit_was_renamed_go_under_its_new_name(connect):
    broker, _ = connect(["former-name"])
    wait_for(lambda: broker.taken)
    assert broker.speakers == {"unit"}


def test_refused_alerts_are_offered_again_unasked(connect, monkeypatch):
    monkeypatch.setattr(delivery, "RETRY_REFUSED_SECONDS", 0.05)
    broker, worker = connect(["bad"], lambda packet: acknowledge(packet, NOT_AUTHORIZED))
    wait_for(lambda: worker.failures)
    broker.refuse = None
    wait_for(lambda: broker.taken == {1})


def test_no_packet_is_larger_than_the_broker_allows(connect):
    broker, worker = connect(["long" * 30, "short"], properties=struct.pack("!BI", 0x27, 200))
    wait_for(lambda: worker.report()["waiting"] == 1)
    assert (broker.taken, worker.report()["error"]) == ({2}, "the broker takes no message over 200 bytes")
    assert max(broker.sizes) <= 200


def test_nothing_is_sent_above_the_brokers_highest_qos(connect):
    broker, worker = connect(["good"], properties=b"\x24\x00")
    wait_for(lambda: worker.failures)
    assert (broker.sizes, worker.report()["error"]) == ([], "the broker allows QoS 0 only, and alerts need QoS 1")


def test_a_broker_that_goes_away_blames_no_alert_and_its_reason_is_told(connect):
    _, worker = connect(["bad"], lambda _: disconnect(SHUTTING_DOWN), hangs_up=True)
    wait_for(lambda: worker.failures)
    assert worker.report()["error"] == "the broker ended the connection: Server shutting down"
    assert not worker.queue.has_refused()


@pytest.mark.parametrize(("refusals", "topics"), [(1, ["presence", "alerts"]), (99, ["alerts"])])
def test_a_broker_that_hangs_up_on_presence_still_gets_alerts_and_once_may_be_chance(connect, refusals, topics):
    broker, worker = connect(["good"], presence_refusals=refusals)
    wait_for(lambda: worker.report()["sent"])
    assert (broker.topics, worker.failures) == (topics, 0)


@pytest.mark.parametrize(
    "answer",
    [disconnect(NOT_AUTHORIZED), b"\x30\xff\xff\xff\x7f", b"\x30\x0d\0\1t\x09\x26\0\1k\0\3\xef\xbb\xbf"],
    ids=["hangs up", "256 MiB", "a property that paho refuses"],
)
def test_a_broker_that_spoils_the_hubs_topics_still_gets_presence_and_alerts(connect, caplog, answer):
    broker, worker = connect(["good"], on_subscribe=answer)
    wait_for(lambda: worker.report()["sent"], 10)
    assert (broker.topics[-2:], worker.failures) == (["presence", "alerts"], 0)
    assert "going on without the hub's topics" in caplog.text


def test_a_digest_waits_at_the_broker_for_a_hub_that_is_away(connect):
    broker, _ = connect([], on_subscribe=b"", for_hub=[{"event_type": "inventory"}, {"event_type": "sightings"}])
    assert wait_for(lambda: broker.queued) == ["sightings"]


@pytest.mark.parametrize(("crashed", "goodbye"), [(False, ["presence"]), (True, [])])
def test_an_agent_that_crashes_does_not_say_that_it_stopped(connect, crashed, goodbye):
    broker, worker = connect(["good"])
    wait_for(lambda: worker.report()["sent"])
    worker.stop(crashed=crashed)
    worker.join(5)
    assert broker.topics == ["presence", "alerts", *goodbye]
