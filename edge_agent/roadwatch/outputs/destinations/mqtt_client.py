"""paho's client, with the few things that it has no public way to do."""

import select
import socket
from collections.abc import Callable

from paho.mqtt.client import Client

from roadwatch import wire

LARGEST_INCOMING = wire.MAX_MESSAGE_BYTES + 4096  # a packet, with its topic


class MqttClient(Client):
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

    def publish_and_ping(self, topic: str, line: str, *, retain: bool) -> None:
        """QoS 0 has no acknowledgement, but the answer to a ping shows that the broker has read all before it."""
        self._cork(True)  # so that both go in one segment
        self.publish(topic, line, retain=retain)
        self._send_pingreq()
        self._cork(False)

    def has_ping_answer(self) -> bool:
        return not self._ping_t

    def has_input(self) -> bool:
        connection = self.socket()
        return bool(connection and (getattr(connection, "pending", int)() or select.select([connection], [], [], 0)[0]))

    def _cork(self, is_on: bool) -> None:
        if isinstance(connection := self.socket(), socket.socket):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, is_on)
