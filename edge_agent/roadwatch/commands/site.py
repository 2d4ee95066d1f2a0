import argparse
import json
from pathlib import Path
from typing import Any

from roadwatch.control import NotRunningError, ask
from roadwatch.errors import InputError
from roadwatch.install.paths import add_root_option
from roadwatch.outputs.text.site_text import site_text


def configure(parser: argparse.ArgumentParser) -> None:
    where = parser.add_mutually_exclusive_group()
    where.add_argument("folder", nargs="?", type=Path, metavar="DIR", help="that of `replay --site`, not the service's")
    where.add_argument("--site", type=Path, metavar="DIR", help="the same as DIR")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--json", action="store_true", help="print the inventory as one JSON object")
    action.add_argument("--forget", action="store_true", help="drop all that was learnt, and start again")
    add_root_option(parser)


def run(args: argparse.Namespace) -> int:
    path = args.folder or args.site
    if path and not path.is_dir():
        raise InputError(f"{path}: no such folder; `roadwatch replay --site DIR` makes one")
    listing = _from_folder(path, args.forget) if path else _from_service(args)
    if args.forget:
        print("What was learnt of the site is forgotten. Learning starts again.")
    else:
        print(json.dumps(listing) if args.json else site_text(listing))
    return 0


def _from_service(args: argparse.Namespace) -> Any:
    try:
        return ask(args.layout.socket, "forget" if args.forget else "site")
    except NotRunningError:
        try:
            return _from_folder(args.layout.site, args.forget)
        except PermissionError:
            raise InputError(f"the agent is not running, and {args.layout.site} is private; use sudo") from None


def _from_folder(path: Path, forget: bool) -> Any:
    # Imported here, so that asking the service does without numpy.
    from roadwatch.site.folder import SiteFolder

    folder = SiteFolder(path)
    if forget:
        return folder.forget_unless_held()
    from roadwatch.detector import Detector
    from roadwatch.models.bundle import load_bundle

    site = Detector(load_bundle(), host="").site
    try:
        faults = site.start(folder.read())
    except ValueError as error:
        faults = [str(error)]
    if faults:
        raise InputError(f"{folder.file}: {'; '.join(faults)}")
    return site.listing()
