"""One connection to a broker, over paho's client. Each call returns once the broker has answered, or raises."""

import select
import socket
import time
from collections.abc import Callable, Mapping
from typing import Any

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from roadwatch import wire
from roadwatch.config.settings import Mqtt
from roadwatch.outputs.connections import TIMEOUT_SECONDS, connect, read_password
from roadwatch.outputs.delivery import RefusalError
from roadwatch.outputs.own_traffic import OwnTraffic

IN_FLIGHT = 10
LARGEST_PACKET = 1 << 28
LARGEST_INCOMING = wire.MAX_MESSAGE_BYTES + 4096  # a packet, with its topic
PUBLISH_FRAMING = 10  # bytes at most, beside the topic and the payload
# The reasons for hanging up that concern one message: not authorized, and a bad topic, size or payload.
MESSAGE_FAULTS = {0x87, 0x90, 0x95, 0x99}


class _Client(paho.Client):
    """What paho has no public way to do."""

    open_socket: Callable[[], socket.socket]

    def _create_socket(self) -> socket.socket:
        # The meter must know the socket's port before it connects.
        connection = self.open_socket()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a ping waits for a delayed ACK
        return connection

    def _sock_recv(self, bufsize: int) -> bytes:
        # paho asks for all of a packet at once, which a broker could make 256 MiB long.
        if bufsize > LARGEST_INCOMING:
            raise ConnectionError("the broker sent too large a packet")
        return super()._sock_recv(bufsize)

    def ping(self) -> None:
        self._send_pingreq()
        self._last_msg_out = paho.time_func()  # or paho would send its own as well

    def has_ping_answer(self) -> bool:
        return not self._ping_t


class Connection:
    """A clean session, since the spool remembers what is unsent."""

    def __init__(self, settings: Mqtt, client_id: str, own: OwnTraffic, hear: Callable[[str, bytes], None]) -> None:
        self.in_flight = IN_FLIGHT
        self.largest_packet = LARGEST_PACKET
        self._settings = settings
        self._failure: str | None = None
        self._unanswered: dict[int, str] = {}  # lines by packet id, in the order sent
        self._refused: list[str] = []
        self._refusal = ""
        protocol = paho.MQTTv5 if settings.protocol == "5" else paho.MQTTv311
        self._client = client = _Client(
            CallbackAPIVersion.VERSION2, client_id, protocol=protocol, reconnect_on_failure=False
        )
        client.open_socket = lambda: connect(settings, own)
        client.on_connect, client.on_publish = self._on_connect, self._on_publish
        client.on_disconnect = self._on_disconnect
        client.on_message = lambda _client, _data, message: hear(message.topic, bytes(message.payload))

    def open(self, keepalive: int, will: tuple[str, str] | None) -> None:
        """`will` is a topic and a line."""
        settings, client, properties = self._settings, self._client, None
        if settings.username:
            password = read_password(settings.password_file) if settings.password_file else None
            client.username_pw_set(settings.username, password)  # type: ignore[arg-type]  # bytes pass as they are
        if will:
            client.will_set(*will, retain=True)
        if settings.protocol == "5":
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.MaximumPacketSize = LARGEST_INCOMING
        client.connect(settings.server, settings.server_port, keepalive, properties=properties)
        self._wait_until(client.is_connected)

    def subscribe(self, topics: list[str]) -> None:
        """The one call that does not wait."""
        self._client.subscribe([(topic, 0) for topic in topics])

    def fits(self, topic: str, line: str) -> bool:
        return len(f"{topic}{line}".encode()) + PUBLISH_FRAMING <= self.largest_packet

    def publish(self, topics: Mapping[str, str]) -> None:
        """Each line on its topic, at QoS 1. Raises RefusalError with those that the broker turns down."""
        self._refused = []
        for line, topic in topics.items():
            self._unanswered[self._client.publish(topic, line, qos=1).mid] = line
        try:
            self._wait_until(lambda: not self._unanswered)
        except OSError:
            if not self._refused:  # a broker may hang up as it refuses
                raise
        if self._refused:
            raise RefusalError(self._refusal, self._refused)

    def publish_unqueued(self, topic: str, line: str, *, retain: bool) -> None:
        """QoS 0 has no acknowledgement, but the answer to a ping shows that the broker has read all before it."""
        self._cork(True)  # so that both go in one segment
        self._client.publish(topic, line, retain=retain)
        self._client.ping()
        self._cork(False)
        self._wait_until(self._client.has_ping_answer)

    def has_input(self) -> bool:
        link = self._client.socket()
        return bool(link and (getattr(link, "pending", int)() or select.select([link], [], [], 0)[0]))

    def run(self, seconds: float = 0) -> None:
        """Reads what has come, and keeps the connection alive."""
        try:
            code = self._client.loop(seconds)
        except OSError:
            raise
        except Exception as error:  # paho raises many kinds on a packet that it dislikes, even on some valid ones
            raise ConnectionError(f"the broker sent a packet that cannot be read ({type(error).__name__})") from error
        if self._failure or code:
            raise ConnectionError(
                self._failure or f"the connection to the broker ended ({paho.error_string(code).rstrip('.')})"
            )

    def disconnect(self) -> None:
        """In good order, which withdraws the will."""
        self._client.disconnect()

    def close(self) -> None:
        if link := self._client.socket():
            link.close()

    def _cork(self, is_on: bool) -> None:
        if isinstance(link := self._client.socket(), socket.socket):
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, is_on)

    def _wait_until(self, is_done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not is_done():
            if time.monotonic() > deadline:
                raise TimeoutError("the broker does not answer")
            self.run(1)

    def _on_connect(self, _client: Any, _data: Any, _flags: Any, reason: ReasonCode, properties: Any) -> None:
        self.in_flight = max(1, min(IN_FLIGHT, getattr(properties, "ReceiveMaximum", IN_FLIGHT)))
        self.largest_packet = getattr(properties, "MaximumPacketSize", LARGEST_PACKET)
        if reason.is_failure:
            self._failure = f"the broker refused the connection: {reason}"
        elif getattr(properties, "MaximumQoS", 1) < 1:
            self._failure = "the broker allows QoS 0 only, and alerts need QoS 1"

    def _on_publish(self, _client: Any, _data: Any, packet: int, reason: ReasonCode, _properties: Any) -> None:
        if packet in self._unanswered:  # paho also calls this when it has sent a message at QoS 0
            self._answer(packet, reason)

    def _on_disconnect(self, _client: Any, _data: Any, flags: Any, reason: ReasonCode, _properties: Any) -> None:
        if flags.is_disconnect_packet_from_server:
            self._failure = f"the broker ended the connection: {reason}"
            if reason.value in MESSAGE_FAULTS and self._unanswered and not self._refused:
                self._answer(next(iter(self._unanswered)), reason)  # brokers answer in order

    def _answer(self, packet: int, reason: ReasonCode) -> None:
        line = self._unanswered.pop(packet)
        if reason.is_failure:
            self._refused.append(line)
            self._refusal = f"the broker refused a message: {reason}"
