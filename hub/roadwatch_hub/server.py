"""Runs the hub: the web server, the session with the broker, and the periodic tasks."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from roadwatch_hub.hub import Hub, Task
from roadwatch_hub.ingest.broker import BrokerSession
from roadwatch_hub.web.app import create_app

log = logging.getLogger(__name__)


def serve(hub: Hub) -> None:
    web = hub.settings.web
    with working(hub):
        uvicorn.run(create_app(hub), host=web.address, port=web.port, lifespan="off", log_config=None)


@contextmanager
def working(hub: Hub) -> Iterator[None]:
    """All but the web server."""
    stopping = threading.Event()
    session = BrokerSession(hub) if hub.settings.mqtt.server else None
    if session:
        hub.broker = session
        session.start()
    for task in (task for feature in hub.features for task in feature.tasks):
        threading.Thread(target=_repeat, args=(hub, task, stopping), daemon=True).start()
    try:
        yield
    finally:
        stopping.set()
        if session:
            session.stop()


def _repeat(hub: Hub, task: Task, stopping: threading.Event) -> None:
    while not stopping.is_set():
        try:
            task.run(hub)
        except Exception:
            log.exception("a periodic task failed, and will be tried again")
        stopping.wait(task.seconds)
