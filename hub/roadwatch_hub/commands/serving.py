"""`roadwatch hub` with no action."""

import argparse
import logging
import shlex
import sys
import threading
import webbrowser
from dataclasses import replace
from urllib.parse import urlsplit

from roadwatch.config import values
from roadwatch.errors import InputError
from roadwatch_hub import server
from roadwatch_hub.accounts import audit, tokens, users
from roadwatch_hub.api.score import bundle_at
from roadwatch_hub.demo.folder import refuse_demo
from roadwatch_hub.demo.start import open_demo
from roadwatch_hub.folder import first_admin, open_hub, sole_use
from roadwatch_hub.hub import Hub
from roadwatch_hub.settings import FILE_NAME, Broker, Settings, Webhook, load_settings
from roadwatch_hub.store.database import upsert
from roadwatch_hub.store.tables import counters

log = logging.getLogger(__name__)


def serve(args: argparse.Namespace) -> None:
    settings = _settings(args)
    if settings.model:
        bundle_at(settings.model)
    with sole_use(args.data), server.bound_socket(settings.web) as listener:
        settings = replace(settings, web=replace(settings.web, port=listener.getsockname()[1]))
        if args.demo:
            hub = open_demo(args.data, settings)
        else:
            refuse_demo(args.data)
            hub = open_hub(args.data, settings)
        with hub.write() as db:  # for the links that `hub user` prints
            upsert(db, counters, [{"name": "port", "value": settings.web.port}])
        server.serve(hub, listener, lambda: _welcome(hub, args))


def _settings(args: argparse.Namespace) -> Settings:
    settings = load_settings(args.data)
    if args.port is not None:
        settings = replace(settings, web=replace(settings.web, port=args.port))
    if args.broker:
        settings = replace(settings, mqtt=_broker_at(args.broker, settings.mqtt))
    if args.demo and settings.mqtt.server:
        raise InputError("--demo would mix simulated units with the broker's; give it a folder of its own")
    return replace(settings, webhook=Webhook()) if args.demo else settings


def _broker_at(url: str, broker: Broker) -> Broker:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("mqtt", "mqtts") and "@" not in parts.netloc and not parts.path.strip("/"):
            return replace(broker, server=values.server(parts.hostname), port=parts.port, tls=parts.scheme == "mqtts")
    except ValueError:
        pass
    raise InputError(f"--broker takes mqtts://SERVER[:PORT] or mqtt://SERVER[:PORT]; a login belongs in {FILE_NAME}")


def _welcome(hub: Hub, args: argparse.Namespace) -> None:
    log.info("the hub is at %s", hub.url)
    if not hub.broker and not args.demo:
        log.info("no broker is set; to hear units, set mqtt.server in %s", hub.data / FILE_NAME)
    with hub.read() as db:
        admin = users.user_named(db, first_admin(db) or "")
    # The link is a secret, so it goes to a person, and not to a service's log.
    if args.open or args.demo or (sys.stdout.isatty() and not admin.has_password):
        link = tokens.login_link(hub, audit.HUB, admin.name, reset=False)
        print(f"Log in with this link, which works once: {link}", flush=True)
        if args.open:
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
    elif not admin.has_password:
        log.info("to log in, run `roadwatch hub user link %s --data %s`", admin.name, shlex.quote(str(hub.data)))
