"""The hub's session with the broker. The broker keeps each alert until the hub has stored and acknowledged it."""

import logging
import queue
import secrets
import sys
import threading
from contextlib import suppress
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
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
UNACKNOWLEDGED = 4 * BATCH  # that the broker may send ahead
# The broker drops a larger packet itself. One that is only somewhat too large reaches the hub, to be counted.
LARGEST_PACKET = 16 * wire.MAX_MESSAGE_BYTES

log = logging.getLogger(__name__)


class Delivery(NamedTuple):
    message: Message | None  # None for an empty one, which only clears what the broker retains
    packet: int
    qos: int
    connection: int  # a packet's number means nothing on a later connection


class BrokerSession:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._settings = hub, hub.settings.mqtt
        self._port = self._settings.port or (Mqtt.TLS_PORT if self._settings.tls else Mqtt.PORT)
        self.problem: str | None = "the broker has not answered yet"
        self._deliveries: queue.Queue[Delivery] = queue.Queue(2 * UNACKNOWLEDGED)
        self._connection = 0
        self._acknowledging = threading.Lock()
        self._stopping = threading.Event()
        self._storer = threading.Thread(target=self._store_forever, name="store", daemon=True)
        self._client = self._make_client()

    def start(self) -> None:
        asked = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        asked.SessionExpiryInterval, asked.ReceiveMaximum = NEVER_EXPIRES, UNACKNOWLEDGED
        asked.MaximumPacketSize = LARGEST_PACKET
        self._client.connect_async(
            self._settings.server, self._port, KEEPALIVE_SECONDS, clean_start=False, properties=asked
        )
        self._storer.start()
        self._client.loop_start()

    def stop(self) -> None:
        self._stopping.set()
        self._storer.join()
        self._client.disconnect()
        self._client.loop_stop()

    def publish(self, topic: str, payload: bytes, *, retain: bool) -> None:
        self._client.publish(topic, payload, qos=1, retain=retain)

    def _make_client(self) -> Client:
        settings = self._settings
        client = Client(CallbackAPIVersion.VERSION2, self._client_id(), protocol=MQTTv5, manual_ack=True)
        client.reconnect_delay_set(1, 10)
        client.on_connect, client.on_connect_fail = self._on_connect, self._on_connect_fail
        client.on_subscribe, client.on_disconnect = self._on_subscribe, self._on_disconnect
        client.on_message = self._on_message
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
            self._note_problem(f"it refused the connection: {reason}")
        else:
            client.subscribe(f"{self._settings.topic}/+/+", qos=1)

    def _on_subscribe(self, _client: Client, _data: Any, _packet: int, reasons: list[ReasonCode], _more: Any) -> None:
        if reasons[0].value != 1:
            self._note_problem(f"it refused a subscription at QoS 1: {reasons[0]}")
        else:
            self.problem, self._hub.listening_since = None, self._hub.now()
            log.info("listening to the broker at %s port %d", self._settings.server, self._port)

    def _on_connect_fail(self, _client: Client, _data: Any) -> None:
        error = sys.exception()  # paho calls this while it handles the failure, and passes nothing
        self._note_problem(str(getattr(error, "strerror", None) or error))

    def _on_disconnect(self, _client: Client, _data: Any, _flags: Any, reason: ReasonCode, _properties: Any) -> None:
        with self._acknowledging:
            self._connection += 1
        if "refused" not in (self.problem or ""):
            self._note_problem(f"the connection ended: {reason}")

    def _on_message(self, _client: Client, _data: Any, packet: MQTTMessage) -> None:
        unit, event_type = wire.sender_of(packet.topic, self._settings.topic) or ("", "")
        payload = bytes(packet.payload[: wire.MAX_MESSAGE_BYTES + 1])
        message = Message(unit, event_type, payload, self._hub.now(), "retained" if packet.retain else "live")
        delivery = Delivery(message if payload else None, packet.mid, packet.qos, self._connection)
        while not self._stopping.is_set():
            with suppress(queue.Full):
                return self._deliveries.put(delivery, timeout=0.2)

    def _store_forever(self) -> None:
        intake = Intake(self._hub)
        batch: list[Delivery] = []
        while not self._stopping.is_set():
            batch = batch or self._next_batch()
            try:
                intake.take([one.message for one in batch if one.message])
            except Exception as error:
                log.error("cannot store messages, so they wait at the broker: %s", getattr(error, "orig", error))
                self._stopping.wait(5)
                continue
            with self._acknowledging:
                for one in batch:
                    if one.connection == self._connection:
                        self._client.ack(one.packet, one.qos)
            batch = []

    def _next_batch(self) -> list[Delivery]:
        batch: list[Delivery] = []
        with suppress(queue.Empty):
            batch.append(self._deliveries.get(timeout=0.2))
            if self._deliveries.qsize() < BATCH:
                self._stopping.wait(0.05)  # so that more share the write to disk
            while len(batch) < BATCH:
                batch.append(self._deliveries.get_nowait())
        return batch
