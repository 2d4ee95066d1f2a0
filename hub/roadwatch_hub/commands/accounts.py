"""`roadwatch hub user` and `token`. Whoever can write to the hub's folder is its admin."""

import argparse
import logging
from dataclasses import replace

from roadwatch.base.text import printable
from roadwatch_hub.accounts import tokens, users
from roadwatch_hub.accounts.audit import COMMAND_LINE
from roadwatch_hub.commands.data import existing_hub
from roadwatch_hub.folder import open_hub
from roadwatch_hub.hub import Hub
from roadwatch_hub.store.database import counter_values
from roadwatch_hub.values import Paging, iso

ALL = Paging.model_construct(limit=2**31, offset=0)

log = logging.getLogger(__name__)


def list_users(args: argparse.Namespace) -> None:
    for user in users.list_users(existing_hub(args.data), ALL).items:
        print(f"{user.name:24} {user.role:9}{'' if user.has_password else ' no password yet'}".rstrip())


def add_user(args: argparse.Namespace) -> None:
    hub = open_hub(args.data)
    users.add_user(hub, COMMAND_LINE, args.name, args.role)
    _print_link(hub, args.name)


def login_link(args: argparse.Namespace) -> None:
    _print_link(existing_hub(args.data), args.name)


def set_role(args: argparse.Namespace) -> None:
    users.set_role(existing_hub(args.data), COMMAND_LINE, args.name, args.role)


def remove_user(args: argparse.Namespace) -> None:
    users.remove_user(existing_hub(args.data), COMMAND_LINE, args.name)


def list_tokens(args: argparse.Namespace) -> None:
    for token in tokens.list_tokens(existing_hub(args.data), ALL).items:
        lasts = f"until {iso(token.expires)[:10]}" if token.expires else "no expiry"
        print(f"{token.id:<6} {token.user:24} {lasts:17} {printable(token.label)}".rstrip())


def add_token(args: argparse.Namespace) -> None:
    print(tokens.add_token(existing_hub(args.data), COMMAND_LINE, args.name, printable(args.label), args.days).token)


def revoke_token(args: argparse.Namespace) -> None:
    tokens.revoke_token(existing_hub(args.data), COMMAND_LINE, args.id)


def _print_link(hub: Hub, name: str) -> None:
    with hub.read() as db:
        port = counter_values(db).get("port", hub.settings.web.port)  # as it was last started, perhaps with --port
    hub.settings = replace(hub.settings, web=replace(hub.settings.web, port=port))
    print(tokens.login_link(hub, COMMAND_LINE, name))
    log.info("this link logs %s in once, within a day, to choose a password", name)
