"""Follows a hub's orders: fetches the file piece by piece, hands it to root's installer, and reports.

Nothing here decides what may be installed; install/rollouts.py does. The file goes by way of the disk, so it takes no
memory and a download outlasts a restart.
"""

import hashlib
import json
import logging
import os
import shutil
import socket
import subprocess
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from roadwatch import wire
from roadwatch.base.allowance import Allowance
from roadwatch.base.atomic import make_folder
from roadwatch.base.children import module_command
from roadwatch.errors import CheckError, InputError
from roadwatch.install.declarations import installed_declarations
from roadwatch.install.paths import Layout
from roadwatch.outputs.hub.conversation import Reply
from roadwatch.service.configuration import Options
from roadwatch.site.declaration import Declaration

FIRST_WAIT, LAST_WAIT = 20, 1800  # seconds, for pieces, before they are asked for again
INSTALLER_SECONDS = 600
BYTES_A_DAY = 48 << 20  # so that a stolen broker cannot wear the flash out
ORDERS_A_DAY, ORDERS_AT_ONCE = 200, 40  # or keep the installer, and the checking of signatures, running without end
MAX_REASON = 500  # characters

Installer = Callable[[wire.Kind, wire.Order, Path | None], wire.RolloutReport]

log = logging.getLogger(__name__)


def rolled_out_declarations(layout: Layout, problems: dict[str, str]) -> tuple[Declaration, ...]:
    """If they are refused, as when their key is withdrawn, there are none and `problems` says why."""
    try:
        declarations = installed_declarations(layout)
    except (CheckError, InputError, OSError) as error:
        problems["declarations"] = f"the declarations of a rollout were refused: {error}"
        log.error("%s", problems["declarations"])
        return ()
    problems.pop("declarations", None)
    return declarations


def installer_of(options: Options, *, supervised: bool) -> Installer:
    """systemd starts it as root for each connection to its socket. Run by hand, the agent's own rights must do."""

    def ask(kind: wire.Kind, order: wire.Order, file: Path | None) -> wire.RolloutReport:
        with ExitStack() as stack:
            if supervised:
                channel = stack.enter_context(socket.socket(socket.AF_UNIX))
                channel.connect(str(options.layout.rollout_socket))
            else:
                channel, theirs = map(stack.enter_context, socket.socketpair())
                command = [*module_command("roadwatch.install.rollouts"), "--config", str(options.config)]
                command += ["--root", str(options.layout.root)]
                stack.enter_context(subprocess.Popen(command, stdin=theirs.fileno(), stdout=theirs.fileno()))
                stack.callback(channel.close)  # before the wait for the child, which may be reading it
                theirs.close()
            channel.settimeout(INSTALLER_SECONDS)
            with channel.makefile("wb") as request:
                request.write(json.dumps({"kind": kind, "order": order}).encode() + b"\n")
                if file:
                    shutil.copyfileobj(stack.enter_context(file.open("rb")), request)
            channel.shutdown(socket.SHUT_WR)
            with channel.makefile("rb") as reply:
                if not (line := reply.readline(wire.MAX_MESSAGE_BYTES)):
                    raise OSError("it ended without an answer")
            report: wire.RolloutReport = json.loads(line)
            return report

    return ask


class Rollouts:
    def __init__(self, folder: Path, installer: Installer, on_declarations: Callable[[], None]) -> None:
        self._followers = {
            "bundle": _Follower("bundle", folder / "bundle", installer, lambda: None),  # the store is watched anyway
            "declarations": _Follower("declarations", folder / "declarations", installer, on_declarations),
        }

    def take_order(self, kind: wire.Kind, order: wire.Order | None, reply: Reply) -> None:
        self._followers[kind].take_order(order, reply)

    def take_piece(self, piece: wire.Piece, content: bytes) -> None:
        for follower in self._followers.values():
            follower.take_piece(piece, content)


class _Follower:
    """A thread, started by the first order, that works on the latest order of one kind."""

    def __init__(self, kind: wire.Kind, folder: Path, installer: Installer, on_change: Callable[[], None]) -> None:
        self._kind, self._folder, self._installer, self._on_change = kind, folder, installer, on_change
        self._changed = threading.Condition()
        self._order: wire.Order | None = None
        self._reply: Reply = lambda _: None
        self._is_news = False  # the order has come, or come again, since it was last looked at
        self._wanted = range(0)  # offsets
        self._pieces: dict[int, bytes] = {}  # by offset
        self._allowance = Allowance(BYTES_A_DAY, BYTES_A_DAY)
        self._orders = Allowance(ORDERS_A_DAY, ORDERS_AT_ONCE)
        self._thread = threading.Thread(target=self._work, name=f"rollout {kind}", daemon=True)

    def take_order(self, order: wire.Order | None, reply: Reply) -> None:
        with self._changed:
            self._order, self._reply, self._is_news = order, reply, True
            self._changed.notify()
            if self._thread.ident is None:
                self._thread.start()

    def take_piece(self, piece: wire.Piece, content: bytes) -> None:
        with self._changed:
            order = self._order
            is_ordered = order and (piece["sha256"], piece["size"]) == (order["sha256"], order["size"])
            if is_ordered and piece["offset"] in self._wanted:
                self._pieces[piece["offset"]] = content
                self._changed.notify()

    def _work(self) -> None:
        answered: tuple[wire.Order, wire.RolloutReport] | None = None
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._is_news)
                order, self._is_news = self._order, False
            if order is None:
                self._discard_downloads()
            elif answered and answered[0] == order:  # it comes again with each connection
                self._report(answered[1])
            elif not self._orders.spend(1):
                self._report({"rollout": order["rollout"], "state": "refused", "reason": "too many orders have come"})
            elif report := self._outcome_of(order):
                answered = order, report
                self._report(report)

    def _outcome_of(self, order: wire.Order) -> wire.RolloutReport | None:
        """None if another order came first."""
        try:
            report = self._ask_installer(order, None)
            if report["state"] == "fetching":
                if not (file := self._fetch(order)):
                    return None
                report = self._ask_installer(order, file)
            self._on_change()
        except (OSError, ValueError, CheckError, InputError) as error:
            report = {"rollout": order["rollout"], "state": "refused", "reason": str(error)}
        self._discard_downloads()
        if "reason" in report:
            report["reason"] = report["reason"][:MAX_REASON]
            log.warning("rollout %d: refused: %s", order["rollout"], report["reason"])
        else:
            log.info("rollout %d of %s: %s", order["rollout"], self._kind, report["state"])
        return report

    def _ask_installer(self, order: wire.Order, file: Path | None) -> wire.RolloutReport:
        try:
            return self._installer(self._kind, order, file)
        except OSError as error:
            raise CheckError(f"the installer failed ({error}); run `roadwatch install` on the unit again") from error

    def _fetch(self, order: wire.Order) -> Path | None:
        path, wait = self._folder / order["sha256"], FIRST_WAIT
        if not path.exists():
            self._discard_downloads()
            make_folder(self._folder, 0o700)
        with path.open("a+b") as file:
            # A power cut may have left part of a piece.
            offset = file.truncate(min(path.stat().st_size, order["size"]) // wire.PIECE_BYTES * wire.PIECE_BYTES)
            while offset < order["size"]:
                if (content := self._pieces_from(offset, order, wait)) is None:
                    return None
                if not self._allowance.spend(len(content)):
                    raise CheckError("the unit has fetched all that it may in a day")
                offset += file.write(content)
                file.flush()
                wait = FIRST_WAIT if content else min(2 * wait, LAST_WAIT)
            os.fsync(file.fileno())
            file.seek(0)
            if hashlib.file_digest(file, "sha256").hexdigest() != order["sha256"]:
                raise CheckError("the file was damaged on its way; start the rollout again")
        return path

    def _pieces_from(self, offset: int, order: wire.Order, seconds: float) -> bytes | None:
        """As many as come in time with no gap, or None if another order comes."""
        end = min(offset + wire.PIECES_AT_ONCE * wire.PIECE_BYTES, order["size"])
        with self._changed:
            if self._order != order:
                return None
            self._wanted, self._pieces, self._is_news = range(offset, end, wire.PIECE_BYTES), {}, False
            self._report({"rollout": order["rollout"], "state": "fetching", "offset": offset})
            self._changed.wait_for(lambda: self._is_news or len(self._pieces) == len(self._wanted), seconds)
            pieces, self._wanted, self._pieces = self._pieces, range(0), {}
            if self._order != order:
                return None
        content = b""
        while piece := pieces.pop(offset + len(content), None):
            content += piece
        return content

    def _report(self, report: wire.RolloutReport) -> None:
        self._reply(wire.message("rollout", report))

    def _discard_downloads(self) -> None:
        with suppress(OSError):
            shutil.rmtree(self._folder)
