"""The hub itself, which every query, action and task is handed, and how a feature joins it."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from fastapi import APIRouter, Request, Response
from sqlalchemy import Connection

from roadwatch import wire
from roadwatch_hub.errors import UnavailableError
from roadwatch_hub.settings import Settings
from roadwatch_hub.store.database import Database

SQLITE_FILE = "hub.sqlite"


class Message(NamedTuple):
    unit: str  # from the topic, whatever the payload claims
    event_type: str  # from the topic too
    payload: bytes
    received: float
    source: Literal["live", "retained", "file"] = "live"  # all but the first may be old


@dataclass(frozen=True)
class Handler:
    """Takes the messages of one of wire.CHANNELS. A message may come twice, late or out of order."""

    event_type: str
    parse: Callable[[Message], Any]  # raises ValueError for a bad message, which is then counted and skipped
    store: Callable[["Hub", Connection, list[Any]], None] | None = None  # a batch, whose units are stored by then


class Task(NamedTuple):
    """Runs at the start and then every so often, in a thread of its own. A failure is logged."""

    seconds: float
    run: Callable[["Hub"], object]


@dataclass(frozen=True)
class Feature:
    routers: Sequence[APIRouter] = ()
    handlers: Sequence[Handler] = ()
    tasks: Sequence[Task] = ()
    # Given the rows of `incidents` that a batch added or changed, in that batch's transaction.
    on_incidents: Callable[["Hub", Connection, list[dict[str, Any]]], None] | None = None
    # Given who closed incidents as false, and their ids, in that transaction.
    on_false: Callable[["Hub", Connection, str, list[int]], None] | None = None
    # Answers a refused request outside /api, given its status and the reason.
    error_page: Callable[[Request, int, str], Response] | None = None


class Publisher(Protocol):
    @property
    def problem(self) -> str | None: ...

    def publish(self, topic: str, payload: bytes, *, retain: bool) -> None: ...


class Hub:
    def __init__(
        self, data: Path, settings: Settings, features: Sequence[Feature], now: Callable[[], float] = time.time
    ) -> None:
        self.data, self.settings, self.features, self.now = data, settings, features, now
        self.database = Database(settings.database or data / SQLITE_FILE)
        self.read, self.write = self.database.read, self.database.write
        self.handlers = {handler.event_type: handler for feature in features for handler in feature.handlers}
        self.broker: Publisher | None = None
        self.listening_since = now()  # no unit is called silent for a time in which the hub could not hear it

    @property
    def url(self) -> str:
        """Where people reach the hub, for links."""
        web = self.settings.web
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(web.address, web.address)
        place = f"[{host}]:{web.port}" if ":" in host else f"{host}:{web.port}"
        return web.url.rstrip("/") or f"{'https' if web.cert_file else 'http'}://{place}"

    @property
    def broker_problem(self) -> str | None:
        """Why no unit can be heard or reached now, if that is so."""
        return self.broker.problem if self.broker else "no broker is set"

    def publish(self, unit: str, channel: str, message: Mapping[str, Any] | None, *, retain: bool = False) -> None:
        """Sends at QoS 1, from any thread and without waiting. None clears what the broker retains."""
        if not self.broker or self.broker_problem:
            raise UnavailableError(f"units cannot be reached: {self.broker_problem}")
        payload = b"" if message is None else json.dumps(message).encode()
        self.broker.publish(wire.topic(self.settings.mqtt.topic, unit, channel), payload, retain=retain)

    def tell_of_incidents(self, db: Connection, rows: list[dict[str, Any]]) -> None:
        for feature in self.features:
            if rows and feature.on_incidents:
                feature.on_incidents(self, db, rows)
