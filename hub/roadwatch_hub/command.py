"""`roadwatch hub`."""

import argparse
from pathlib import Path


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--port", type=int, metavar="N")


def run(args: argparse.Namespace) -> int:
    from dataclasses import replace

    from roadwatch_hub.accounts import audit, tokens
    from roadwatch_hub.folder import ADMIN, open_hub
    from roadwatch_hub.server import serve

    hub = open_hub(args.data)
    hub.settings = replace(hub.settings, web=replace(hub.settings.web, port=args.port or hub.settings.web.port))
    print(tokens.login_link(hub, audit.HUB, ADMIN), flush=True)
    serve(hub)
    return 0
