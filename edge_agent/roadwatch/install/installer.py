"""Puts the service on a system, or into an image of one, and takes it off again."""

import logging
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from roadwatch.base.atomic import make_folder, write_durably
from roadwatch.capture.live.kernel_filter import compile_filter
from roadwatch.config.reader import load_config
from roadwatch.control import USER
from roadwatch.errors import CheckError, InputError
from roadwatch.install import unit_limits
from roadwatch.install.environment import START_AFRESH, check_environment, check_only_root_changes, running_environment
from roadwatch.install.paths import ENVIRONMENT, ROLLOUT_SOCKET, SYSTEM, UNIT, Layout
from roadwatch.install.places import DATA, SAMPLE_CONFIG, make_places
from roadwatch.install.signatures import key_id, load_public_key, public_pem, trusted_key_path
from roadwatch.outputs.queues.reserve import remove_empty_reserves

PACKAGED_UNITS = "usr/lib/systemd/system"  # where the Debian package has its own

log = logging.getLogger(__name__)


def unit_text(python: Path, unit: str = UNIT) -> str:
    if not re.fullmatch(r"[\w./+-]+", str(python), re.ASCII):
        raise InputError(f"a unit file cannot name {str(python)!r} plainly; {START_AFRESH}")
    values = vars(unit_limits) | {"PYTHON": python}
    return re.sub(r"@([A-Z_]+)@", lambda name: str(values[name[1]]), (DATA / unit).read_text())


def install(layout: Layout, trust: Sequence[Path]) -> None:
    """Everything is checked before anything is written."""
    _require_root_and_systemd(layout)
    files = {} if _is_packaged(layout) else _service_files(layout)
    if os.geteuid() == 0:  # an image built without root gets its owners later
        for folder in (layout.keys, layout.bundles):
            check_only_root_changes(folder, layout.root)
    keys = [load_public_key(path) for path in trust]
    compile_filter(load_config(layout.existing_config).capture.filter)

    make_places(layout)
    for key in keys:
        write_durably(trusted_key_path(layout.keys, key_id(key)), public_pem(key))
        log.info("trusting key %s", key_id(key))
    if files:
        _add_service(layout, files)
    if layout.is_system:
        _start()


def operators_folders(layout: Layout) -> list[Path]:
    """What only a purge deletes."""
    return [layout.config.parent, layout.unit.with_suffix(".service.d"), layout.bundles, layout.state, layout.logs]


def uninstall(layout: Layout, *, purge: bool) -> list[Path]:
    """Returns the folders that it kept, since they hold something of the operator's."""
    _require_root_and_systemd(layout)
    if _is_packaged(layout):
        raise InputError(f"the service is the Debian package's; use `apt {'purge' if purge else 'remove'} roadwatch`")
    if layout.is_system and layout.unit.exists():
        _run("systemctl", "stop", UNIT)
        subprocess.run(["systemctl", "stop", ROLLOUT_SOCKET], capture_output=True)  # older installs have none
    for path in (layout.enabling_link, *layout.units, layout.account, layout.last_good_config, layout.running_mark):
        path.unlink(missing_ok=True)
    if layout.config.exists() and layout.config.read_bytes() == SAMPLE_CONFIG.read_bytes():
        layout.config.unlink()
    remove_empty_reserves(layout.state)
    kept = []
    for folder in operators_folders(layout):
        if not purge and not all(path.is_dir() for path in folder.rglob("*")):
            kept.append(folder)
        elif folder.exists():
            shutil.rmtree(folder)
    if layout.is_system:
        _run("systemctl", "daemon-reload")
        subprocess.run(["systemctl", "reset-failed", UNIT], capture_output=True)
    # While files of the user's remain, its number must not pass to another.
    if not kept and _has_user(layout):
        _run("userdel", *([] if layout.is_system else ["--prefix", str(layout.root)]), USER)
    return kept


def _is_packaged(layout: Layout) -> bool:
    return (layout.root / PACKAGED_UNITS / UNIT).exists()


def _service_files(layout: Layout) -> dict[Path, bytes]:
    python = _checked_python(layout)
    units = {path: unit_text(python, path.name).encode() for path in layout.units}
    return units | {layout.account: (DATA / "roadwatch.sysusers").read_bytes()}


def _add_service(layout: Layout, files: dict[Path, bytes]) -> None:
    for path in (layout.enabling_link, *files):
        make_folder(path.parent)
    for path in filter(Path.is_symlink, layout.units):  # masked, or linked to a file that is not ours to write
        path.unlink()
    for path, content in files.items():
        write_durably(path, content)
    _create_user(layout)
    layout.enabling_link.unlink(missing_ok=True)
    layout.enabling_link.symlink_to(SYSTEM.unit)


def _require_root_and_systemd(layout: Layout) -> None:
    if layout.is_system and os.geteuid() != 0:
        raise InputError("only root can change the system's services; use sudo")
    if layout.is_system and not Path("/run/systemd/system").is_dir():
        raise InputError("systemd is not running here; use `roadwatch run`, or --root DIR to build an image")


def _checked_python(layout: Layout) -> Path:
    """The interpreter's path as the service will see it."""
    if layout.is_system:
        check_environment(running_environment())
        return Path(sys.executable)
    environment = layout.root / ENVIRONMENT.relative_to("/")
    if environment.exists():
        check_environment([environment], layout.root)
    else:
        log.warning("%s is not there yet; the service needs roadwatch installed in it", environment)
    return ENVIRONMENT / "bin/python"


def _create_user(layout: Layout) -> None:
    if layout.is_system or (os.geteuid() == 0 and shutil.which("systemd-sysusers")):
        _run("systemd-sysusers", *([] if layout.is_system else [f"--root={layout.root}"]), layout.account.name)
    else:
        log.warning("the user %s is not in the image yet; run `systemd-sysusers --root %s` as root", USER, layout.root)


def _has_user(layout: Layout) -> bool:
    accounts = layout.root / "etc/passwd"
    return accounts.exists() and f"\n{USER}:".encode() in b"\n" + accounts.read_bytes()


def _start() -> None:
    _run("systemctl", "daemon-reload")
    try:
        _run("systemctl", "restart", UNIT)  # returns once the service says that it is ready
    except CheckError:
        subprocess.run(["journalctl", "--unit", UNIT, "--lines", "15", "--no-pager"], stdout=sys.stderr)
        raise CheckError("the service did not become ready; systemd keeps trying, and its log is above") from None


def _run(*command: str) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise CheckError(f"`{' '.join(command)}` failed: {done.stderr.strip()}")
