"""The Unix socket through which commands talk to the running agent.

A request is one line: a word, and then any arguments as a JSON object. The reply is one line of JSON.
"""

import inspect
import json
import logging
import os
import socket
import struct
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from roadwatch.errors import CheckError, InputError

USER = "roadwatch"  # the service's account, and its group
OPEN_TO_GROUP = {"status", "incidents", "site"}  # the rest are for root and the service's own user
REQUEST_SECONDS = 2
MAX_CLIENTS = 4
MAX_REQUEST_BYTES = 4096

log = logging.getLogger(__name__)


class NotRunningError(CheckError):
    pass


def ask(path: Path, request: str, seconds: float = 80, **arguments: Any) -> Any:
    """The agent's handler of `request` is called with `arguments`."""
    line = (f"{request} {json.dumps(arguments)}\n" if arguments else f"{request}\n").encode()
    if len(line) > MAX_REQUEST_BYTES:
        raise InputError(f"the arguments are longer than {MAX_REQUEST_BYTES:,} bytes")
    with socket.socket(socket.AF_UNIX) as channel:
        channel.settimeout(seconds)
        try:
            channel.connect(str(path))
            channel.sendall(line)
            reply = json.loads(channel.makefile("rb").readline())
        except (FileNotFoundError, ConnectionRefusedError):
            raise NotRunningError("the agent is not running; see `systemctl status roadwatch`") from None
        except PermissionError:
            raise InputError(f"{path} is open to root and the group {USER} only; use sudo") from None
        except (OSError, ValueError):
            raise CheckError("the agent does not answer; see `journalctl -u roadwatch`") from None
    if "error" in reply:
        raise (InputError if reply["bad_input"] else CheckError)(reply["error"])
    return reply["result"]


class ControlServer:
    """The caller holds the lock on the socket's folder, so a socket that is already there is a dead one."""

    def __init__(self, path: Path, handlers: Mapping[str, Callable[..., Any]]) -> None:
        self._path = path
        self._handlers = handlers
        self._free_slots = threading.Semaphore(MAX_CLIENTS)
        self._path.unlink(missing_ok=True)
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.bind(str(self._path))
        self._path.chmod(0o660)
        self._socket.listen()
        threading.Thread(target=self._accept_for_ever, name="control", daemon=True).start()

    def close(self) -> None:
        self._path.unlink(missing_ok=True)

    def _accept_for_ever(self) -> None:
        while self._free_slots.acquire():
            try:
                threading.Thread(target=self._answer, args=[self._socket.accept()[0]], daemon=True).start()
            except (OSError, RuntimeError):  # out of descriptors or threads for now
                self._free_slots.release()
                time.sleep(1)

    def _answer(self, channel: socket.socket) -> None:
        with channel, suppress(OSError):
            try:
                channel.settimeout(REQUEST_SECONDS)
                _, user, _ = struct.unpack("iII", channel.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
                line = channel.makefile("rb").readline(MAX_REQUEST_BYTES).decode(errors="replace").strip()
                channel.sendall(json.dumps(self._reply(line, user)).encode() + b"\n")
            finally:
                self._free_slots.release()

    def _reply(self, line: str, user: int) -> dict[str, Any]:
        request, _, arguments = line.partition(" ")
        try:
            if request not in self._handlers:
                raise InputError("the running agent does not know this request; restart it")
            if request not in OPEN_TO_GROUP and user not in (0, os.geteuid()):
                raise InputError("only root may do that; use sudo")
            return {"result": _call(self._handlers[request], arguments)}
        except (InputError, CheckError) as error:
            return {"error": str(error), "bad_input": isinstance(error, InputError)}
        except Exception as error:
            log.exception("%s failed", request)
            return {"error": f"{request} failed: {error}", "bad_input": False}


def _call(handler: Callable[..., Any], text: str) -> Any:
    try:
        arguments = json.loads(text or "{}")
        inspect.signature(handler).bind(**arguments)
    except (ValueError, TypeError, RecursionError):
        raise InputError("the running agent does not know these arguments; restart it") from None
    return handler(**arguments)
