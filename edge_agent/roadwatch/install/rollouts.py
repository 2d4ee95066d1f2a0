"""Carries out one order of a rollout, as root, since the service may not write the bundle store.

It trusts neither the hub nor the service. It installs only what an enrolled key has signed, and only if that is newer
than all that the unit has had. It takes back only what is still on trial, and then only to what that replaced.

Standard input is a line of JSON, `{"kind": ..., "order": ...}`, and then the file if it has been fetched. Standard
output is the report.
"""

import argparse
import fcntl
import hashlib
import json
import sys
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import BinaryIO, Literal

from roadwatch import wire
from roadwatch.base.atomic import write_durably
from roadwatch.base.system_clock import EARLIEST
from roadwatch.config.reader import load_config
from roadwatch.errors import CheckError, InputError
from roadwatch.install.dates import SECOND
from roadwatch.install.paths import Layout, add_root_option
from roadwatch.install.places import make_store
from roadwatch.install.rollout_stores import NOTHING, BundleStore, DeclarationStore, Store

FORMAT_VERSION = 1
TRIAL_SECONDS = 30 * 86_400  # after which a hub can no longer undo it
RENEW = "to send it all the same, sign it again with --renew"


@dataclass(frozen=True)
class Latest:
    """The last file of a kind that a rollout brought."""

    sha256: str = NOTHING
    state: Literal["installing", "trial", "kept", "undone"] = "kept"
    replaced: str = NOTHING
    since: int = 0  # epoch seconds

    @classmethod
    def read(cls, path: Path) -> "Latest":
        if not path.exists():
            return cls()
        try:
            fields = json.loads(path.read_bytes())
            if fields.pop("format") == FORMAT_VERSION:
                return cls(**fields)
        except (ValueError, LookupError, TypeError, AttributeError):
            pass
        raise InputError(f"{path}: is damaged, or needs a newer roadwatch; delete it")

    def write(self, path: Path) -> None:
        write_durably(path, json.dumps({"format": FORMAT_VERSION} | asdict(self)).encode())

    def is_on_trial(self, sha256: str) -> bool:
        is_recent = time.time() < self.since + TRIAL_SECONDS
        return self.sha256 == sha256 and self.state in ("installing", "trial") and is_recent


def carry_out(order: wire.Order, content: bytes, store: Store, record: Path) -> wire.RolloutState:
    """It may be repeated, and so finishes what a power cut interrupted."""
    latest, sha256 = Latest.read(record), order["sha256"]
    state: wire.RolloutState
    if order["step"] == "undo":
        state = "undone"
        if store.in_use() == sha256:
            if not latest.is_on_trial(sha256):
                raise CheckError("it is not on trial, so only root on the unit can take it back")
            store.undo(latest.replaced)
    else:
        if store.in_use() != sha256:
            if latest.sha256 == sha256 and latest.state != "installing":
                raise CheckError(f"this unit has had it and given it up; {RENEW}")
            if not content:
                return "fetching"
            latest = _install(sha256, content, store, latest, record)
        state = "trial" if order["step"] == "try" and latest.is_on_trial(sha256) else "kept"
    if latest.sha256 == sha256 and latest.state != state:
        replace(latest, state=state).write(record)
    return state


def _install(sha256: str, content: bytes, store: Store, former: Latest, record: Path) -> Latest:
    if hashlib.sha256(content).hexdigest() != sha256:
        raise CheckError("the file is not the one that the order names")
    dates, is_in_use = store.check(content)
    newest, was_interrupted = store.newest(), former.sha256 == sha256
    if not (dates > newest or is_in_use or (dates == newest and was_interrupted)):
        raise CheckError(
            f"it is older than one that this unit has had, or as old. It is {dates}, and that one is {newest}; {RENEW}"
        )
    now = int(time.time())
    # With a clock that is plainly wrong, a trial must still end.
    latest = Latest(sha256, "installing", store.in_use(), now if now >= EARLIEST else dates.bundle // SECOND)
    if not is_in_use:  # or there is nothing to go back to
        latest.write(record)
    try:
        store.install(content)
    except (CheckError, InputError):
        former.write(record)
        raise
    return Latest() if is_in_use else latest


def answer(request: BinaryIO, layout: Layout, config_path: Path) -> wire.RolloutReport:
    """Raises ValueError if the request is none."""
    match json.loads(request.readline(1024)):
        case {"kind": "bundle" | "declarations" as kind, "order": unchecked}:
            order = wire.order_of(unchecked, kind)
        case _:
            raise ValueError("not a request")
    content = request.read(order["size"])
    try:
        config = load_config(config_path)
        if not config.mqtt.rollouts:
            raise CheckError(f"rollouts are not turned on in {config_path}")
        make_store(layout)
        (lock_path := layout.bundles / "rollout.lock").touch(0o600)
        with lock_path.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            store = (BundleStore if kind == "bundle" else DeclarationStore)(layout, config)
            state = carry_out(order, content, store, layout.bundles / f"rollout-{kind}.json")
    except (CheckError, InputError, OSError) as error:
        return {"rollout": order["rollout"], "state": "refused", "reason": str(error)}
    return {"rollout": order["rollout"], "state": state}


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--config", type=Path, required=True)
    add_root_option(parser)
    args = parser.parse_args()
    print(json.dumps(answer(sys.stdin.buffer, args.layout, args.config)))
