"""The offline kit, under user-mode QEMU as a Cortex-A53. `make test-kit` builds it and runs these."""

import os
import shlex
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import pytest

from support.emulation import LOAD_THE_REST, REPLAY_EACH, assert_same_events, cpuinfo, real_captures
from support.shared_data import needs_shared

CHECKOUT = Path(__file__).resolve().parents[2]
KIT = CHECKOUT / f"dist/roadwatch-{version('roadwatch')}-aarch64.tar.gz"
ROOTS = CHECKOUT / "build/roots"
QEMU = shutil.which("qemu-aarch64-static")
pytestmark = [
    pytest.mark.skipif(not QEMU, reason="qemu-user-static is not installed"),
    pytest.mark.skipif(not KIT.exists(), reason="there is no kit: run `make kit`"),
]


class Unit(NamedTuple):
    python: str
    prefix: Path


def run(*command):
    # No compiler or other program is on the path, and pip's settings must not be heeded.
    environment = {"PATH": "/nonexistent", "ORT_DISABLE_TELEMETRY": "1", "PIP_TARGET": os.devnull}
    return subprocess.run(command, env=environment, cwd="/", capture_output=True, text=True)


def output_of(*command):
    done = run(*command)
    assert done.returncode == 0, done.stderr
    return done.stdout


def emulated_python(python):
    """A program that starts Debian's arm64 Python, also through a link and from an emulated process."""
    root = ROOTS / f"arm64-{python}"
    (root / "proc").mkdir(exist_ok=True)
    (root / "proc/cpuinfo").write_text(cpuinfo("arm64"))
    if not os.path.lexists(root / "lib"):
        (root / "lib").symlink_to("usr/lib")
    assert not (root / f"usr/lib/python{python}/ensurepip/__init__.py").exists()
    qemu = shlex.join([QEMU, "-cpu", "cortex-a53", "-L", str(root)])
    wrapper = root / "usr/bin/emulated-python"
    wrapper.write_text(f'#!/bin/sh\nexec {qemu} -0 "$0" {shlex.quote(f"{root}/usr/bin/python{python}")} "$@"\n')
    wrapper.chmod(0o755)
    return wrapper


def unpack(folder):
    subprocess.run(["tar", "-xf", KIT, "-C", folder, "--strip-components=1"], check=True)
    return folder


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("the kit"))


@pytest.fixture(scope="module", params=["3.11", "3.13"])
def unit(request, kit, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("opt") / "roadwatch"
    output_of(emulated_python(request.param), kit / "install", "--prefix", prefix, "--no-service", "--no-compile")
    return Unit(request.param, prefix)


def test_the_installed_program_is_arm_and_gives_the_same_events(unit, flood_capture):
    assert list(unit.prefix.rglob(f"meter.cpython-{unit.python.replace('.', '')}-aarch64-linux-gnu.so"))
    arguments = "replay", flood_capture, "--format", "eve"
    native = output_of(sys.executable, "-m", "roadwatch", *arguments)
    assert "SYN Flood" in native
    assert_same_events(output_of(unit.prefix / "bin/roadwatch", *arguments), native)


@needs_shared
def test_real_captures_give_the_same_incidents(unit):
    captures = real_captures("captures")
    native = output_of(sys.executable, "-c", REPLAY_EACH, *captures)
    incidents = native.count('"state": "open"')
    print(f"Python {unit.python}: {incidents} incidents in {len(captures)} captures")
    assert incidents >= len(captures) / 2
    assert_same_events(output_of(unit.prefix / "bin/python", "-c", REPLAY_EACH, *captures), native)


def test_the_services_compiled_parts_load(unit):
    assert output_of(unit.prefix / "bin/python", "-c", LOAD_THE_REST) == "verified\n"


def test_only_its_owner_can_change_the_installation(unit):
    modes = {path.stat().st_mode & 0o777 for path in unit.prefix.rglob("*") if not path.is_symlink()}
    assert modes == {0o644, 0o755}


def test_a_folder_of_other_files_is_left_alone(kit, tmp_path):
    (tmp_path / "notes.txt").touch()
    done = run(emulated_python("3.11"), kit / "install", "--prefix", tmp_path, "--no-service")
    assert (done.returncode, [path.name for path in tmp_path.iterdir()]) == (2, ["notes.txt"])
    assert "holds other files" in done.stderr


def test_a_damaged_kit_installs_nothing(tmp_path):
    wheel = min(unpack(tmp_path).glob("wheels/*"))
    os.truncate(wheel, 100)
    done = run(sys.executable, tmp_path / "install", "--prefix", tmp_path / "prefix", "--no-service")
    assert (done.returncode, (tmp_path / "prefix").exists()) == (2, False)
    assert f"{wheel.name} is missing or damaged" in done.stderr


@pytest.mark.skipif(os.uname().machine == "aarch64", reason="this machine is one that the kit serves")
def test_another_architecture_is_refused(kit, tmp_path):
    done = run(sys.executable, kit / "install", "--prefix", tmp_path / "prefix", "--no-service")
    assert (done.returncode, (tmp_path / "prefix").exists()) == (2, False)
    assert "this kit is for aarch64" in done.stderr
