"""The `roadwatch` program: finds the command, runs it, and turns failures into one line and an exit code."""

import argparse
import atexit
import gc
import importlib
import io
import logging
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType

from roadwatch import __version__
from roadwatch.base.signals import ending_cleanly
from roadwatch.base.text import printable
from roadwatch.errors import CheckError, InputError

# Only the chosen command is imported. Workstation commands join through the entry points of this name.
ENTRY_POINTS = "roadwatch.commands"
UNIT_COMMANDS = {
    "replay": "find the incidents in capture files",
    "flows": "write one row per flow in capture files",
    "score": "score the rows of a flow table",
    "inspect": "show what a bundle is",
    "bench": "measure this machine against the budgets",
    "run": "watch live interfaces",
    "install": "install and start the systemd service",
    "uninstall": "stop and remove the service",
    "status": "say whether the running agent is healthy, and what it has seen",
    "site": "show what the unit has learnt of its site, or make it start again",
    "incidents": "list the unit's recent incidents, or show one in full",
    "dismiss": "declare an incident's traffic as expected, for a time",
    "test-alert": "send a marked alert through every output",
    "update": "give the service a signed bundle",
    "rollback": "return the service to the bundle before",
    "keygen": "make a key pair for signing bundles",
    "sign": "sign a bundle",
}
WORKSTATION_COMMANDS = {
    "simulate": "write labelled, simulated captures",
    "train": "train and cross-validate models",
    "export": "turn a training run into a verified bundle",
    "evaluate": "score a bundle on labelled captures or tables",
    "baseline": "adapt a bundle to a site's ordinary traffic",
    "hub": "serve the fleet's pages and API",
}

log = logging.getLogger("roadwatch")


class _PlainLines(logging.Formatter):
    """Messages quote file names and cells, which must not steer the terminal."""

    def format(self, record: logging.LogRecord) -> str:
        return "\n  ".join(map(printable, super().format(record).split("\n")))


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a class may be named outside the locale's encoding
    handler = logging.StreamHandler()
    handler.setFormatter(_PlainLines("roadwatch: %(message)s"))
    logging.basicConfig(handlers=[handler])
    log.setLevel(logging.INFO)
    try:
        with ending_cleanly():
            code = _dispatch(list(sys.argv[1:] if argv is None else argv), owns_process=argv is None)
            sys.stdout.flush()
        return code
    except CheckError as error:
        log.error("%s", error)
        return 1
    except BrokenPipeError:
        # Python flushes standard output once more on exit, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except InputError as error:
        log.error("%s", error)
        return 2
    except OSError as error:
        log.error("%s", f"{error.filename}: {error.strerror}" if error.filename else error)
        return 2


def _dispatch(argv: list[str], *, owns_process: bool) -> int:
    summaries = UNIT_COMMANDS | WORKSTATION_COMMANDS
    parser = argparse.ArgumentParser(prog="roadwatch", description="A passive, header-only intrusion detector.")
    parser.add_argument("--version", action="version", version=f"roadwatch {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary in summaries.items():
        command_parser = commands.add_parser(name, help=summary, description=summary)
        if argv[:1] == [name]:
            load = _import_for_good if owns_process and name in UNIT_COMMANDS else importlib.import_module
            command = load(_module_of(name))
            command.configure(command_parser)
    try:
        args = parser.parse_args(argv)
    finally:
        sys.stdout.flush()  # --help exits from here, perhaps into a closed pipe
    if args.command is None:
        parser.error("name a command")
    with _naming_the_extra(args.command):  # a command loads its libraries only once it runs
        return int(command.run(args))


def _import_for_good(module: str) -> ModuleType:
    """Looking for garbage among the modules, as they load and again at the end, would take a fifth of the start-up."""
    gc.disable()
    command = importlib.import_module(module)
    gc.freeze()
    gc.enable()
    atexit.register(gc.freeze)
    return command


def _module_of(name: str) -> str:
    if name in UNIT_COMMANDS:
        # The agent multiplies no matrices, and numpy's idle worker threads would cost start-up time.
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        return f"roadwatch.commands.{name.replace('-', '_')}"
    from importlib.metadata import entry_points

    with _naming_the_extra(name):
        return str(entry_points(group=ENTRY_POINTS)[name].load().__name__)


@contextmanager
def _naming_the_extra(name: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if name in UNIT_COMMANDS:
            raise
        whose, extra = ("hub's", "hub") if name == "hub" else ("workstation's", "train")
        debian = "install the Debian package roadwatch-hub, or " if name == "hub" else ""
        raise InputError(
            f"{name} needs the {whose} packages ({error.name} is missing): "
            f"{debian}run `pip install '.[{extra}]'` in the roadwatch checkout"
        ) from error
