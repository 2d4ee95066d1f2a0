"""Runs the hub: the web server, the session with the broker, and the periodic tasks."""

import gc
import logging
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from ipaddress import ip_address

import uvicorn

from roadwatch.errors import InputError
from roadwatch_hub.hub import Hub, Task
from roadwatch_hub.ingest.broker import BrokerSession
from roadwatch_hub.ingest.states import note_absence
from roadwatch_hub.settings import Web
from roadwatch_hub.web.app import create_app

log = logging.getLogger(__name__)


def bound_socket(web: Web) -> socket.socket:
    """Bound before anything slow is done, so that a port in use is told at once."""
    listener = socket.socket(socket.AF_INET6 if ":" in web.address else socket.AF_INET, proto=socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((web.address, web.port))
    except OSError as error:
        listener.close()
        raise InputError(f"cannot listen on {web.address} port {web.port}: {error.strerror}") from None
    return listener


def serve(hub: Hub, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    """Until a signal ends it."""
    web = hub.settings.web
    config = uvicorn.Config(
        create_app(hub),
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,  # a login link holds a secret
        server_header=False,
        timeout_graceful_shutdown=5,
        ssl_certfile=web.cert_file,
        ssl_keyfile=web.key_file,
    )
    try:
        config.load()
    except OSError as error:
        raise InputError(f"web.cert_file or web.key_file cannot be used: {error.strerror}") from None
    if not web.cert_file and not web.url.startswith("https:") and not ip_address(web.address).is_loopback:
        log.warning("passwords will cross the network in the clear; set web.cert_file, or put a TLS proxy in front")
    gc.freeze()  # or each batch of messages sets off a walk through all that was imported
    with suppress(KeyboardInterrupt), working(hub):
        listener.listen()
        on_ready()
        uvicorn.Server(config).run([listener])


@contextmanager
def working(hub: Hub) -> Iterator[None]:
    """All but the web server."""
    stopping = threading.Event()
    session = BrokerSession(hub) if hub.settings.mqtt.server else None
    if session:
        note_absence(hub)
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
