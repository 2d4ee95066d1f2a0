"""MQTT. An alert goes at QoS 1, and counts as delivered once the broker has acknowledged it.

Heartbeats and presence are retained and go at QoS 0. Each then replaces the one before, and takes no alert's place
in the queue that the broker keeps for an absent subscriber.
"""

import hashlib
import json
import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from roadwatch import wire
from roadwatch.config.settings import Mqtt
from roadwatch.events import PresenceState, presence_event
from roadwatch.outputs.connections import (
    HandshakeError,
    read_password,
    tls_context,
    warn_if_public,
)
from roadwatch.outputs.delivery import Destination, OutputContext, RefusalError
from roadwatch.outputs.destinations.mqtt_connection import Connection
from roadwatch.outputs.hub import metered
from roadwatch.outputs.hub.conversation import Conversation
from roadwatch.outputs.hub.unsaved import UnsavedAlerts
from roadwatch.outputs.own_traffic import OwnTraffic

KEEPALIVE_SECONDS = 120
HUB_SECONDS = 0.5  # given to the hub's messages at a time, so that no alert waits long behind them
FOLLOW_UP_SECONDS = 3  # after a message from the hub, in which more is likely
ALIVE = '{"event_type":"alive"}'

log = logging.getLogger(__name__)


def create(settings: Mqtt, context: OutputContext) -> Destination:
    rollouts = context.rollouts if settings.rollouts else None
    hub = Conversation(context.state / "evidence", rollouts, metered=settings.metered) if settings.hub else None
    return MqttBroker(settings, context.host, context.own, hub)


def default_client_id(host: str) -> str:
    """Units that share a host name must not push each other off the broker. Every broker takes 23 such characters."""
    machine = b""
    with suppress(OSError):
        machine = Path("/etc/machine-id").read_bytes()
    return "roadwatch" + hashlib.sha256(b"roadwatch" + machine + host.encode()).hexdigest()[:14]


class MqttBroker(Destination):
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

    def check(self) -> None:
        if self._settings.tls:
            tls_context(self._settings)
        if self._settings.password_file:
            read_password(self._settings.password_file)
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
        topics = self._topics_of(lines)
        if large := [line for line in lines if not self._connection.fits(topics[line], line)]:
            raise RefusalError(f"the broker takes no message over {self._connection.largest_packet:,} bytes", large)
        alerts = {line: topic for line, topic in topics.items() if topic.endswith("/alerts")}
        self._connection.publish(alerts)
        if alerts and self._hub:
            self._unsaved.note_answer(alerts, time.monotonic())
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
        self._connection.run()
        deadline = time.monotonic() + HUB_SECONDS
        while self._reaches_hub and time.monotonic() < deadline:
            if self._connection.has_input():
                self._connection.run()
            elif self._heartbeats and time.monotonic() - self._published_at >= wire.ALIVE_SECONDS:
                self._publish_unqueued(self._topic("alive"), ALIVE)
            elif self._hub and (message := self._hub.next_message()):
                self._publish_for_hub(message.event_type, message.line)
                self._hub.outbox.done()
            else:
                break

    def finish(self) -> None:
        if self._hub:
            self.keep_alive()  # which sends the last digest of sightings
        if self._retains:
            self.deliver([self._presence("stopped")])
        self._connection.disconnect()

    def close(self) -> None:
        self._connection.close()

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
        self._connection = Connection(
            settings, settings.client_id or default_client_id(self._host), self._own, self._hear
        )
        will = (self._topic("presence"), self._presence("lost")) if retains else None
        self._connection.open(metered.KEEPALIVE_SECONDS if settings.metered else KEEPALIVE_SECONDS, will)
        self.batch = self._connection.in_flight
        self._send_unsaved_again()
        if self._hub and reaches_hub:
            self._connection.subscribe([self._topic(channel) for channel in self._hub.channels()])
        if self._heartbeats and reaches_hub:
            self._publish_unqueued(self._topic("alive"), ALIVE)  # now, in case the broker hangs up on it
        if retains:
            self.deliver([self._presence("online")])

    def _send_unsaved_again(self) -> None:
        lines = self._unsaved.to_send_again(time.monotonic())
        for start in range(0, len(lines), self.batch):
            with suppress(RefusalError):  # they were delivered once, and must not hold up new alerts
                self._connection.publish(self._topics_of(lines[start : start + self.batch]))

    def _topics_of(self, lines: Sequence[str]) -> dict[str, str]:
        """Under the unit's present name, since a broker may take nothing under the one that a waiting alert has."""
        return {line: self._topic(wire.CHANNELS.get(json.loads(line)["event_type"], "alerts")) for line in lines}

    def _topic(self, channel: str) -> str:
        return wire.topic(self._settings.topic, self._host, channel)

    def _presence(self, state: PresenceState) -> str:
        return json.dumps(presence_event(state, time.time_ns() // 1000, self._host))

    def _publish_unqueued(self, topic: str, line: str, *, retain: bool = False) -> None:
        """At QoS 0, so that the broker queues it for no one who is away."""
        self._published_at = time.monotonic()
        self._connection.publish_unqueued(topic, line, retain=retain and self._retains)
        self._unsaved.note_answer((), time.monotonic())

    def _publish_for_hub(self, event_type: str, line: str) -> None:
        topic = self._topic(wire.CHANNELS[event_type])
        if not self._connection.fits(topic, line):
            log.warning("mqtt output: left out %s, which is larger than the broker takes", event_type)
        elif event_type == "inventory":
            self._publish_unqueued(topic, line, retain=True)
        else:  # an answer or a digest, which a hub that is away must not miss
            try:
                self._connection.publish({line: topic})
            except RefusalError as error:
                log.warning("mqtt output: %s: %s", topic, error)

    def _hear(self, topic: str, payload: bytes) -> None:
        if self._hub:
            self.busy_until = time.monotonic() + FOLLOW_UP_SECONDS
            self._hub.hear(topic.removeprefix(self._topic("")), payload)
