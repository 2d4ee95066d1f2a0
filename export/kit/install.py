#!/usr/bin/python3
"""Installs roadwatch from this kit, then its service. It needs no compiler, no network, and no pip or python3-venv."""

# This file must still parse on an old Python, in order to say that it is too old.
import argparse
import hashlib
import os
import platform
import subprocess
import sys
import venv
from pathlib import Path
from typing import NoReturn

KIT = Path(__file__).resolve().parent
WHEELS = KIT / "wheels"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", default="/opt/roadwatch", metavar="DIR", help="default: %(default)s")
    parser.add_argument("--no-service", action="store_true", help="do not run `roadwatch install`")
    parser.add_argument("--no-compile", action="store_true", help="write no bytecode, which slows every start")
    parser.add_argument("--trust", action="append", default=[], metavar="KEY", help="passed to `roadwatch install`")
    args = parser.parse_args()
    if args.trust and args.no_service:
        parser.error("--trust is for the service, which --no-service leaves out")
    if not args.no_service and os.geteuid() != 0:
        refuse("the service needs root: use sudo, or --no-service with a --prefix of your own")
    prefix = Path(args.prefix).resolve()
    check_wheels()
    wheel = wheel_for_this_machine()
    check_prefix(prefix)

    os.umask(0o022)  # the service's user must read it all, and write none of it
    for link in prefix.glob("bin/python*"):  # venv would keep them, though they lead to another Python or to none
        link.unlink()
    venv.create(prefix, symlinks=True, with_pip=False)
    if pip_install(prefix, wheel, compile_bytecode=not args.no_compile) != 0:
        refuse(f"pip failed, so {prefix} is incomplete; mend the cause above and run this again")
    program = prefix / "bin/roadwatch"
    print(f"installed {program}", flush=True)
    return 0 if args.no_service else subprocess.call([program, "install", *(f"--trust={key}" for key in args.trust)])


def check_wheels() -> None:
    """A bad copy must not get as far as replacing part of a working installation."""
    for line in (KIT / "SHA256SUMS").read_text().splitlines():
        digest, name = line.split()
        if not (KIT / name).is_file() or hashlib.sha256((KIT / name).read_bytes()).hexdigest() != digest:
            refuse(f"{name} is missing or damaged; copy the kit again")


def wheel_for_this_machine() -> Path:
    # Raspberry Pi OS in 32 bits runs a 64-bit kernel, which calls itself aarch64.
    if sys.maxsize < 2**32:
        refuse("this is a 32-bit system: use the armhf package on Debian 13, or install a 64-bit OS")
    if platform.machine() != "aarch64":
        refuse(f"this kit is for aarch64, and this machine is {platform.machine()}")
    by_python = {"3." + wheel.name.split("-")[2][3:]: wheel for wheel in WHEELS.glob("roadwatch-*.whl")}
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    if python not in by_python:
        refuse(f"this kit is for Python {' or '.join(sorted(by_python))}, and {sys.executable} is {python}")
    return by_python[python]


def check_prefix(prefix: Path) -> None:
    if prefix.exists() and any(prefix.iterdir()) and not (prefix / "pyvenv.cfg").exists():
        refuse(f"{prefix} holds other files; choose an empty or new folder")


def pip_install(prefix: Path, wheel: Path, compile_bytecode: bool) -> int:
    pip = max(WHEELS.glob("pip-*.whl")) / "pip"  # it runs from inside its wheel
    options = ["--quiet", "--no-index", "--no-cache-dir", "--disable-pip-version-check", "--root-user-action=ignore"]
    options += ["--force-reinstall", "--compile" if compile_bytecode else "--no-compile"]
    # The unit's own pip settings may name an index, or another place to install to.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
    return subprocess.call(
        [prefix / "bin/python", "-I", pip, "install", *options, "--find-links", WHEELS.as_uri(), wheel],
        env={**environment, "PIP_CONFIG_FILE": os.devnull},
    )


def refuse(cause: str) -> NoReturn:
    print(f"install: {cause}", file=sys.stderr)
    sys.exit(2)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except OSError as error:
        refuse(f"{error.filename}: {error.strerror}" if error.filename else str(error))
