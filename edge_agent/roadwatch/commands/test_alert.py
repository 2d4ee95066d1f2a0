import argparse

from roadwatch.errors import CheckError
from roadwatch.service.control import ask
from roadwatch.service.layout import add_root_option
from roadwatch.text import printable


def configure(parser: argparse.ArgumentParser) -> None:
    add_root_option(parser)


def run(args: argparse.Namespace) -> int:
    failures = ask(args.layout, "test")
    if not failures:
        raise CheckError("no output is on")
    for name, failure in failures.items():
        print(f"{name}: {f'NOT DELIVERED, and still waiting: {printable(failure)}' if failure else 'delivered'}")
    return 1 if any(failures.values()) else 0
