import argparse
from pathlib import Path

from roadwatch.service.layout import add_root_option
from roadwatch.service.updates import update


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, metavar="BUNDLE", help="signed by a key that this unit trusts")
    add_root_option(parser)


def run(args: argparse.Namespace) -> int:
    print(f"Updated to bundle {update(args.bundle, args.layout).bundle.id}.")
    return 0
