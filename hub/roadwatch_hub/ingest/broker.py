"""The hub's session with the broker. The broker keeps each alert until the hub has stored and acknowledged it."""

import logging
import secrets
import threading
import time
from collections.abc import Callable
from typing import Any

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties, VariableByteIntegers
from paho.mqtt.reasoncodes import ReasonCode
from sqlalchemy import select

from roadwatch import wire
from roadwatch.config.settings import Mqtt
from roadwatch.errors import InputError
from roadwatch.outputs.connections import read_password, tls_context
from roadwatch_hub.hub import Hub, Message
from roadwatch_hub.ingest.intake import BATCH, Intake
from roadwatch_hub.store.database import count_up
from roadwatch_hub.store.tables import counters

KEEPALIVE_SECONDS = 60
NEVER_EXPIRES = 0xFFFFFFFF
UNACKNOWLEDGED = 2 * BATCH  # that the broker may send ahead
GATHER_SECONDS = 0.2  # for a batch, whose messages share one write to disk
SHORTEST_PAUSE, LONGEST_PAUSE, STOP_SECONDS = 0.25, 5.0, 10
# The broker drops a larger packet itself. One that is only somewhat too large reaches the hub, to be counted.
LARGEST_PACKET = 16 * wire.MAX_MESSAGE_BYTES
QOS_BITS, RETAIN_BIT = 0b110, 0b1  # in a PUBLISH packet's first byte

log = logging.getLogger(__name__)


class _Client(Client):
    on_published: Callable[[str, bytes, bool, int | None], None]

    def _handle_publish(self) -> MQTTErrorCode:
        """Skips the message's properties. paho raises on some valid ones, with which a unit could block the session."""
        flags, packet = self._in_packet["command"], self._in_packet["packet"]
        topic_end = 2 + int.from_bytes(packet[:2])
        number = int.from_bytes(packet[topic_end : topic_end + 2]) if flags & QOS_BITS else None
        start = topic_end if number is None else topic_end + 2
        start += sum(VariableByteIntegers.decode(packet[start : start + 4]))  # type: ignore[no-untyped-call]
        payload = bytes(packet[start : start + wire.MAX_MESSAGE_BYTES + 1])
        self.on_published(packet[2:topic_end].decode(errors="replace"), payload, bool(flags & RETAIN_BIT), number)
        return MQTTErrorCode.MQTT_ERR_SUCCESS


class BrokerSession:
    """One thread reads a batch, stores it and acknowledges it, in turn. Meanwhile the next waits in the socket."""

    def __init__(self, hub: Hub) -> None:
        self._hub, self._settings = hub, hub.settings.mqtt
        self._port = self._settings.port or (Mqtt.TLS_PORT if self._settings.tls else Mqtt.PORT)
        self.problem: str | None = "the broker has not answered yet"
        self._ending = ""  # why the broker ends this connection, if it says
        self._intake = Intake(hub)
        self._batch: list[Message] = []
        self._owed: list[int] = []  # the packets to acknowledge
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="broker", daemon=True)
        self._client = self._make_client()

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(STOP_SECONDS)

    def publish(self, topic: str, payload: bytes, *, retain: bool) -> None:
        self._client.publish(topic, payload, qos=1, retain=retain)

    def _run(self) -> None:
        asked = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        asked.SessionExpiryInterval, asked.ReceiveMaximum = NEVER_EXPIRES, UNACKNOWLEDGED
        asked.MaximumPacketSize = LARGEST_PACKET
        pause = SHORTEST_PAUSE
        while not self._stopping.is_set():
            self._ending, self._owed = "", []  # a packet's number means nothing on a later connection
            try:
                self._client.connect(
                    self._settings.server, self._port, KEEPALIVE_SECONDS, clean_start=False, properties=asked
                )
                self._converse()
            except Exception as error:  # whatever it was, the hub must go on listening
                self._ending = str(getattr(error, "strerror", None) or error)
            pause = min(2 * pause, LONGEST_PAUSE) if self.problem else SHORTEST_PAUSE
            self._note_problem(self._ending or "the connection ended")
            self._stopping.wait(pause)

    def _converse(self) -> None:
        is_connected = True
        while is_connected and not self._stopping.is_set():
            is_connected = self._read_batch()
            if self._store_batch() and is_connected:
                for packet in self._owed:
                    self._client.ack(packet, 1)
                self._owed = []
        self._client.disconnect()
        self._client.loop_write()

    def _read_batch(self) -> bool:
        """Returns whether the connection lasts."""
        deadline = time.monotonic() + GATHER_SECONDS
        while len(self._batch) < BATCH and (left := deadline - time.monotonic()) > 0:
            if self._client.loop(left):
                return False
        return True

    def _store_batch(self) -> bool:
        while self._batch and not self._stopping.is_set():
            try:
                self._intake.take(self._batch)
                self._batch = []
            except Exception as error:
                log.error("cannot store messages, so they wait at the broker: %s", getattr(error, "orig", error))
                self._stopping.wait(LONGEST_PAUSE)
                self._hub.listening_since = self._hub.now()
        return not self._batch

    def _make_client(self) -> Client:
        settings = self._settings
        client = _Client(
            CallbackAPIVersion.VERSION2, self._client_id(), protocol=MQTTv5, manual_ack=True, reconnect_on_failure=False
        )
        client.on_socket_register_write = lambda *_: None  # so that another thread's `publish` only queues
        client.on_connect, client.on_published = self._on_connect, self._on_published
        client.on_subscribe, client.on_disconnect = self._on_subscribe, self._on_disconnect
        try:
            if settings.tls:
                files = Mqtt(ca_file=settings.ca_file, cert_file=settings.cert_file, key_file=settings.key_file)
                client.tls_set_context(tls_context(files))
            if settings.username:
                password = read_password(settings.password_file) if settings.password_file else None
                client.username_pw_set(settings.username, password)  # type: ignore[arg-type]  # bytes pass as they are
        except OSError as error:
            raise InputError(f"mqtt: {error}") from None
        return client

    def _client_id(self) -> str:
        """It is kept with the data, so that a trial hub cannot take the real one's session, and its alerts."""
        with self._hub.write() as db:
            number = db.scalar(select(counters.c.value).where(counters.c.name == "client id"))
            return (
                self._settings.client_id
                or f"roadwatchhub{number or count_up(db, 'client id', secrets.randbits(44)):011x}"
            )

    def _note_problem(self, problem: str) -> None:
        problem = f"{self._settings.server} port {self._port}: {problem}"
        if problem != self.problem and not self._stopping.is_set():
            log.warning("broker %s", problem)
        self.problem = problem

    def _on_connect(self, client: Client, _data: Any, _flags: Any, reason: ReasonCode, _properties: Any) -> None:
        if reason.is_failure:
            self._ending = f"it refused the connection: {reason}"
        else:
            client.subscribe(f"{self._settings.topic}/+/+", qos=1)

    def _on_subscribe(self, _client: Client, _data: Any, _packet: int, reasons: list[ReasonCode], _more: Any) -> None:
        if reasons[0].value != 1:
            self._note_problem(f"it refused a subscription at QoS 1: {reasons[0]}")
        else:
            self.problem, self._hub.listening_since = None, self._hub.now()
            log.info("listening to the broker at %s port %d", self._settings.server, self._port)

    def _on_disconnect(self, _client: Client, _data: Any, flags: Any, reason: ReasonCode, _properties: Any) -> None:
        if flags.is_disconnect_packet_from_server:
            self._ending = f"it ended the connection: {reason}"

    def _on_published(self, topic: str, payload: bytes, is_retained: bool, packet: int | None) -> None:
        if payload:  # an empty one only clears what the broker retains
            unit, event_type = wire.sender_of(topic, self._settings.topic) or ("", "")
            self._batch.append(
                Message(unit, event_type, payload, self._hub.now(), "retained" if is_retained else "live")
            )
        if packet is not None:
            self._owed.append(packet)
