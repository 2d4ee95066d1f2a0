"""`roadwatch hub import`, `backup` and `restore`."""

import argparse
from pathlib import Path

from roadwatch.base.text import printable
from roadwatch.errors import InputError
from roadwatch_hub import folder
from roadwatch_hub.accounts import audit
from roadwatch_hub.demo.folder import refuse_demo
from roadwatch_hub.hub import SQLITE_FILE, Hub
from roadwatch_hub.ingest.files import eve_files, import_files
from roadwatch_hub.settings import FILE_NAME, load_settings
from roadwatch_hub.store import backup


def existing_hub(data: Path) -> Hub:
    """A mistyped folder must not become a new hub, with an empty backup."""
    if not (data / SQLITE_FILE).exists() and not load_settings(data).database:
        raise InputError(f"{data}: holds no hub; start one there with `roadwatch hub --data DIR`")
    return folder.open_hub(data)


def import_eve(args: argparse.Namespace) -> None:
    refuse_demo(args.data)
    files = eve_files(args.files)
    tally = import_files(folder.open_hub(args.data), files)
    print(f"Alerts: {tally.taken['alert']:,}, of which {tally.new_alerts:,} new")
    print(f"Heartbeats and other events: {tally.taken.total() - tally.taken['alert']:,}")
    print(f"New units: {tally.new_units:,}")
    if tally.foreign:
        print(f"Other programs' events, left out: {tally.foreign:,}")
    if tally.bad:
        print(f"Bad lines, skipped: {tally.bad:,}")


def back_up(args: argparse.Namespace) -> None:
    hub = existing_hub(args.data)
    backup.back_up(hub.database, args.file)
    with hub.write() as db:
        audit.record(hub, db, audit.COMMAND_LINE, "back up", printable(args.file.name))
    print(printable(f"Backed up to {args.file}. The settings in {args.data / FILE_NAME} are not in it."))


def restore(args: argparse.Namespace) -> None:
    refuse_demo(args.data)
    folder.restore(args.data, args.file, replace=args.replace)
    print(printable(f"Restored. Passwords and tokens are as they were, and {args.data / folder.TOKEN_FILE} is new."))
