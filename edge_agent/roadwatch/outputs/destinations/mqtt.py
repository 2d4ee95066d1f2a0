"""MQTT. An alert goes at QoS 1, and counts as delivered once the broker has acknowledged it.

Heartbeats and presence are retained and go at QoS 0. Each then replaces the one before, and takes no alert's place
in the queue that the broker keeps for an absent subscriber.
"""

import hashlib
import json
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, MQTTv5, MQTTv311, error_string
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from roadwatch import wire
from roadwatch.config.settings import Mqtt
from roadwatch.events import PresenceState, presence_event
from roadwatch.outputs.connections import (
    TIMEOUT_SECONDS,
    HandshakeError,
    connect,
    read_password,
    tls_context,
    warn_if_public,
)
from roadwatch.outputs.delivery import Destination, OutputContext, RefusalError
from roadwatch.outputs.destinations.mqtt_client import LARGEST_INCOMING, MqttClient
from roadwatch.outputs.hub import metered
from roadwatch.outputs.hub.conversation import Conversation
from roadwatch.outputs.hub.unsaved import UnsavedAlerts
from roadwatch.outputs.own_traffic import OwnTraffic

KEEPALIVE_SECONDS = 120
IN_FLIGHT = 10
LARGEST_PACKET = 1 << 28
PUBLISH_FRAMING = 10  # bytes at most, beside the topic and the payload
# The reasons for hanging up that concern one message: not authorized, and a bad topic, size or payload.
MESSAGE_FAULTS = {0x87, 0x90, 0x95, 0x99}
HUB_SECONDS = 0.5  # given to the hub's messages at a time, so that no alert waits long behind them
FOLLOW_UP_SECONDS = 3  # after a message from the hub, in which more is likely
ALIVE = '{"event_type":"alive"}'

log = logging.getLogger(__name__)


def create(settings: Mqtt, context: OutputContext) -> Destination:
    rollouts = context.rollouts if settings.rollouts else None
    hub = Conversation(context.state / "evidence", rollouts, metered=settings.metered) if settings.hub else None
    return MqttBroker(settings, context.host, context.own, hub)


def topic_of(line: str, prefix: str) -> str:
    event = json.loads(line)
    return wire.topic(prefix, event["host"], wire.CHANNELS.get(event["event_type"], "alerts"))


def default_client_id(host: str) -> str:
    """Units that share a host name must not push each other off the broker. Every broker takes 23 such characters."""
    machine = b""
    with suppress(OSError):
        machine = Path("/etc/machine-id").read_bytes()
    return "roadwatch" + hashlib.sha256(b"roadwatch" + machine + host.encode()).hexdigest()[:14]


class MqttBroker(Destination):
    """Each connection is a clean session with a client of its own, since the spool remembers what is unsent."""

    uses_host = True

    def __init__(self, settings: Mqtt, host: str, own: OwnTraffic, hub: Conversation | None = None) -> None:
        self._settings = settings
        self._host = host
        self._own = own
        self._hub = hub
        self._unsaved = UnsavedAlerts()
        self._heartbeats = metered.Heartbeats() if settings.metered else None
        self._retains = True  # or the broker takes neither presence nor retained heartbeats
        self._reaches_hub = False  # the broker lets the unit use the hub's topics
        self._published_at = 0.0
        self._failure: str | None = None
        self._unanswered: dict[int, str] = {}  # lines by packet id, in the order sent
        self._refused: list[str] = []
        self._refusal = ""
        self._largest_packet = LARGEST_PACKET

    def check(self) -> None:
        if self._settings.tls:
            tls_context(self._settings)
        self._password()
        warn_if_public(self._settings.key_file, self._settings.password_file)

    def open(self) -> None:
        self.longest_pause = metered.RETRY_SECONDS if self._settings.metered else None
        try:
            self._connect(retains=True, reaches_hub=True)
        except ConnectionError:
            self._connect_as_allowed()
        except OSError as error:
            if not isinstance(error, HandshakeError):  # the try cost next to nothing
                self.longest_pause = None
            raise
        if self._heartbeats:
            self._heartbeats.note_connection()

    def deliver(self, lines: Sequence[str]) -> None:
        topics = {line: topic_of(line, self._settings.topic) for line in lines}
        room = self._largest_packet - PUBLISH_FRAMING
        if large := [line for line in lines if len(f"{topics[line]}{line}".encode()) > room]:
            raise RefusalError(f"the broker takes no message over {self._largest_packet:,} bytes", large)
        alerts = [line for line in lines if topics[line].endswith("/alerts")]
        self._publish_alerts(alerts, topics)
        # Apart from the alerts, so that none of those is blamed if the broker hangs up.
        for line in lines:
            if self._heartbeats and topics[line].endswith("/stats"):
                if self._heartbeats.is_due(heartbeat := json.loads(line)):
                    self._publish_unqueued(topics[line], line, retain=True)
                    self._heartbeats.note_sent(heartbeat)
            elif line not in alerts:
                self._publish_unqueued(topics[line], line, retain=True)

    def offer(self, event: Mapping[str, Any]) -> None:
        if self._hub:
            self._hub.outbox.put(event)

    def keep_alive(self) -> None:
        self._run_client(0)
        deadline = time.monotonic() + HUB_SECONDS
        while self._reaches_hub and time.monotonic() < deadline:
            if self._client.has_input():
                self._run_client(0)
            elif self._heartbeats and time.monotonic() - self._published_at >= wire.ALIVE_SECONDS:
                self._publish_unqueued(self._topic("alive"), ALIVE)
            elif self._hub and (message := self._hub.next_message()):
                self._publish_for_hub(message.event_type, message.line)
                self._hub.outbox.done()
            else:
                break

    def finish(self) -> None:
        if self._retains:
            self.deliver([self._presence("stopped")])
        self._client.disconnect()  # which withdraws the will

    def close(self) -> None:
        if connection := self._client.socket():
            connection.close()

    def _connect_as_allowed(self) -> None:
        """Some brokers hang up on a retained message, or on a topic outside their access rules."""
        self._reconnect(retains=False, reaches_hub=False)
        try:
            return self._reconnect(retains=True, reaches_hub=True)  # or it was chance
        except ConnectionError as error:
            cause = error
        if self._hub or self._heartbeats:
            with suppress(ConnectionError):
                self._reconnect(retains=True, reaches_hub=False)
                return log.warning("mqtt output: going on without the hub's topics, since %s", cause)
        log.warning("mqtt output: going on with no last will and nothing retained, since %s", cause)
        return self._reconnect(retains=False, reaches_hub=False)

    def _reconnect(self, *, retains: bool, reaches_hub: bool) -> None:
        self.close()
        self._connect(retains=retains, reaches_hub=reaches_hub)

    def _connect(self, *, retains: bool, reaches_hub: bool) -> None:
        settings, self._retains, self._reaches_hub = self._settings, retains, reaches_hub
        self._failure, self._unanswered, self._refused = None, {}, []
        self._client = client = MqttClient(
            CallbackAPIVersion.VERSION2,
            settings.client_id or default_client_id(self._host),
            protocol=MQTTv5 if settings.protocol == "5" else MQTTv311,
            reconnect_on_failure=False,
        )
        client.open_socket = lambda: connect(settings, self._own)
        client.on_connect, client.on_publish = self._on_connect, self._on_publish
        client.on_disconnect, client.on_message = self._on_disconnect, self._on_message
        if settings.username:
            client.username_pw_set(settings.username, self._password())  # type: ignore[arg-type]  # bytes pass as they are
        if retains:
            will = self._presence("lost")
            client.will_set(topic_of(will, settings.topic), will, retain=True)
        properties = None
        if settings.protocol == "5":
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.MaximumPacketSize = LARGEST_INCOMING
        keepalive = metered.KEEPALIVE_SECONDS if settings.metered else KEEPALIVE_SECONDS
        client.connect(settings.server, settings.server_port, keepalive, properties=properties)
        self._wait_until(client.is_connected)
        self._send_unsaved_again()
        if self._hub and reaches_hub:
            client.subscribe([(self._topic(channel), 0) for channel in self._hub.channels()])
        if self._heartbeats and reaches_hub:
            self._publish_unqueued(self._topic("alive"), ALIVE)  # now, in case the broker hangs up on it
        if retains:
            self.deliver([self._presence("online")])

    def _send_unsaved_again(self) -> None:
        lines = self._unsaved.to_send_again(time.monotonic())
        for start in range(0, len(lines), self.batch):
            some = lines[start : start + self.batch]
            with suppress(RefusalError):  # they were delivered once, and must not hold up new alerts
                self._publish_alerts(some, {line: topic_of(line, self._settings.topic) for line in some})
            self._refused = []

    def _topic(self, channel: str) -> str:
        return wire.topic(self._settings.topic, self._host, channel)

    def _presence(self, state: PresenceState) -> str:
        return json.dumps(presence_event(state, time.time_ns() // 1000, self._host))

    def _publish_alerts(self, alerts: list[str], topics: dict[str, str]) -> None:
        for line in alerts:
            self._unanswered[self._client.publish(topics[line], line, qos=1).mid] = line
        try:
            self._wait_until(lambda: not self._unanswered)
        except OSError:
            if not self._refused:  # a broker may hang up as it refuses
                raise
        if self._refused:
            raise RefusalError(self._refusal, self._refused)
        if alerts and self._hub:
            self._unsaved.note_answer(alerts, time.monotonic())

    def _publish_unqueued(self, topic: str, line: str, *, retain: bool = False) -> None:
        """At QoS 0, so that the broker queues it for no one who is away."""
        self._published_at = time.monotonic()
        self._client.publish_and_ping(topic, line, retain=retain and self._retains)
        self._wait_until(self._client.has_ping_answer)
        self._unsaved.note_answer((), time.monotonic())

    def _publish_for_hub(self, event_type: str, line: str) -> None:
        topic = self._topic(wire.CHANNELS[event_type])
        if len(topic) + len(line) + PUBLISH_FRAMING > self._largest_packet:
            log.warning("mqtt output: left out %s, which is larger than the broker takes", event_type)
        elif event_type in ("inventory", "sightings"):
            self._publish_unqueued(topic, line, retain=event_type == "inventory")
        else:  # an answer, which a hub that restarts must not miss
            self._wait_until(self._client.publish(topic, line, qos=1).is_published)

    def _password(self) -> bytes | None:
        return read_password(self._settings.password_file) if self._settings.password_file else None

    def _wait_until(self, is_done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not is_done():
            if time.monotonic() > deadline:
                raise TimeoutError("the broker does not answer")
            self._run_client(1)

    def _run_client(self, seconds: float) -> None:
        code = self._client.loop(seconds)
        if self._failure or code:
            raise ConnectionError(
                self._failure or f"the connection to the broker ended ({error_string(code).rstrip('.')})"
            )

    def _on_connect(self, _client: Client, _data: Any, _flags: Any, reason: ReasonCode, properties: Any) -> None:
        self.batch = max(1, min(IN_FLIGHT, getattr(properties, "ReceiveMaximum", IN_FLIGHT)))
        self._largest_packet = getattr(properties, "MaximumPacketSize", LARGEST_PACKET)
        if reason.is_failure:
            self._failure = f"the broker refused the connection: {reason}"
        elif getattr(properties, "MaximumQoS", 1) < 1:
            self._failure = "the broker allows QoS 0 only, and alerts need QoS 1"

    def _on_message(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        if self._hub:
            self.busy_until = time.monotonic() + FOLLOW_UP_SECONDS
            self._hub.hear(message.topic.removeprefix(self._topic("")), bytes(message.payload))

    def _on_publish(self, _client: Client, _data: Any, packet: int, reason: ReasonCode, _properties: Any) -> None:
        if packet in self._unanswered:  # paho also calls this when it has sent a message at QoS 0
            self._answer(packet, reason)

    def _on_disconnect(self, _client: Client, _data: Any, flags: Any, reason: ReasonCode, _properties: Any) -> None:
        if flags.is_disconnect_packet_from_server:
            self._failure = f"the broker ended the connection: {reason}"
            if reason.value in MESSAGE_FAULTS and self._unanswered and not self._refused:
                self._answer(next(iter(self._unanswered)), reason)  # brokers answer in order

    def _answer(self, packet: int, reason: ReasonCode) -> None:
        line = self._unanswered.pop(packet)
        if reason.is_failure:
            self._refused.append(line)
            self._refusal = f"the broker refused a message: {reason}"
