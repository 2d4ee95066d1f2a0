"""The options of `roadwatch hub`. What they do is in `commands`, which is slow to import."""

import argparse
import importlib
import logging
from pathlib import Path
from typing import Any

from roadwatch.errors import InputError

ROLES = ("viewer", "operator", "admin")
DATA_HELP = "the hub's folder, with its settings in hub.toml; it is made if need be"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, metavar="DIR", help=DATA_HELP)
    parser.add_argument("--port", type=_within(0, 65535), metavar="N", help="to listen on, in place of 8700")
    parser.add_argument("--broker", metavar="URL", help="mqtts://SERVER[:PORT], or mqtt://SERVER without TLS")
    parser.add_argument("--demo", action="store_true", help="fill the hub from simulated units")
    parser.add_argument("--open", action="store_true", help="open the pages in a browser, logged in")
    parser.set_defaults(action="serving.serve")
    actions = parser.add_subparsers(metavar="ACTION", help="with none, it serves")

    importing = _action(actions, "import", "data.import_eve", "take in units' EVE files")
    importing.add_argument("files", type=Path, nargs="+", metavar="EVE", help="gzipped or not; a folder; or -")
    backup = _action(actions, "backup", "data.back_up", "copy the database to one file, while the hub runs")
    backup.add_argument("file", type=Path, metavar="FILE")
    restore = _action(actions, "restore", "data.restore", "fill the database from a backup")
    restore.add_argument("file", type=Path, metavar="FILE")
    restore.add_argument("--replace", action="store_true", help="delete what the hub holds now")
    _configure_users(actions.add_parser("user", help="manage users").add_subparsers(metavar="ACTION", required=True))
    _configure_tokens(actions.add_parser("token", help="manage tokens").add_subparsers(metavar="ACTION", required=True))


def _configure_users(actions: Any) -> None:
    _action(actions, "list", "accounts.list_users", "list the users")
    add = _action(actions, "add", "accounts.add_user", "add a user, and print a link for their first login")
    link = _action(actions, "link", "accounts.login_link", "print a login link, with which to choose a new password")
    role = _action(actions, "role", "accounts.set_role", "change a user's role")
    remove = _action(actions, "remove", "accounts.remove_user", "remove a user and their tokens")
    for parser in (add, link, role, remove):
        parser.add_argument("name", metavar="NAME")
    add.add_argument("--role", choices=ROLES, default="viewer", help="the default is viewer")
    role.add_argument("role", choices=ROLES)


def _configure_tokens(actions: Any) -> None:
    _action(actions, "list", "accounts.list_tokens", "list the API's tokens")
    add = _action(actions, "add", "accounts.add_token", "print a new token, which has its user's role")
    add.add_argument("name", metavar="USER")
    add.add_argument("--label", default="", help="what it is for")
    add.add_argument("--days", type=_within(1, 3650), metavar="N", help="until it expires; the default is never")
    revoke = _action(actions, "revoke", "accounts.revoke_token", "end a token")
    revoke.add_argument("id", type=_within(1, 2**63 - 1), metavar="ID")


def run(args: argparse.Namespace) -> int:
    if args.data is None:
        raise InputError("name the hub's folder with --data DIR")
    if args.data.exists() and not args.data.is_dir():
        raise InputError(f"{args.data}: is not a folder")
    from sqlalchemy.exc import DatabaseError

    logging.getLogger(__package__).setLevel(logging.INFO)
    module, function = args.action.split(".")
    try:
        getattr(importlib.import_module(f"{__package__}.commands.{module}"), function)(args)
    except DatabaseError as error:
        raise InputError(f"{args.data}: the database failed: {' '.join(str(error.orig).split())}") from None
    return 0


def _action(actions: Any, name: str, function: str, summary: str) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = actions.add_parser(name, help=summary, description=summary)
    parser.add_argument("--data", type=Path, metavar="DIR", default=argparse.SUPPRESS, help="the hub's folder")
    parser.set_defaults(action=function)
    return parser


def _within(low: int, high: int) -> Any:
    def number(text: str) -> int:
        if not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(f"must be from {low} to {high}")
        return int(text)

    return number
