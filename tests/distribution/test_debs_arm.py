"""The Arm packages, installed by Debian's own apt under user-mode QEMU. `make test-debs-all` runs these."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest

from support.debs import check_files, check_lintian, deb, depends, image
from support.emulation import CORES, LOAD_THE_REST, REPLAY_EACH, assert_same_events, cpuinfo, real_captures, running_arm
from support.shared_data import needs_shared

PYTHON = "/usr/lib/roadwatch/bin/python"
# onnxruntime asks these about the processor. Installing must do without them, as it does in an image's chroot.
AS_ON_A_BOARD = "mount -t sysfs none sys; mount --bind srv/cpuinfo proc/cpuinfo;"
PACKAGES = [("roadwatch", "arm64"), ("roadwatch-hub", "arm64"), ("roadwatch", "armhf")]


class Unit:
    """A copy of an image, with no network and no running systemd."""

    def __init__(self, root, architecture, inside):
        self.root, self.architecture, self.inside = root, architecture, inside
        (root / "srv/cpuinfo").write_text(cpuinfo(architecture))

    def put(self, path):
        name = f"srv/{path.parent.name}-{path.name}"
        shutil.copy(path, self.root / name)
        return f"/{name}"

    def run(self, *command, mounts=AS_ON_A_BOARD):
        script = f"mount --rbind /dev dev; mount -t proc none proc; {mounts} exec chroot . "
        own = ["unshare", "--mount", "--net", "--pid", "--fork", f"--wd={self.root}"]
        environment = {
            "PATH": "/usr/sbin:/usr/bin",
            "QEMU_CPU": CORES[self.architecture][0],
            "ORT_DISABLE_TELEMETRY": "1",
        }
        command = [*self.inside, *own, "sh", "-ec", script + shlex.join(command)]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done


@pytest.fixture(scope="module", params=["bookworm-arm64", "trixie-armhf"])
def unit(request, tmp_path_factory):
    if os.geteuid() != 0:
        pytest.skip("needs root, to install")
    release, architecture = request.param.split("-")
    package, root = deb("roadwatch", architecture), tmp_path_factory.mktemp(architecture) / "root"
    with running_arm() as inside:
        subprocess.run(["cp", "-a", image(release, architecture, depends(package), inside), root], check=True)
        unit = Unit(root, architecture, inside)
        unit.run("apt-get", "install", "--yes", unit.put(package), mounts="")
        yield unit
    shutil.rmtree(root)


def check_replay(unit, captures):
    native = subprocess.check_output([sys.executable, "-c", REPLAY_EACH, *captures], text=True)
    emulated = unit.run(PYTHON, "-c", REPLAY_EACH, *map(unit.put, captures))
    assert_same_events(emulated.stdout, native)
    assert "onnx" not in emulated.stderr
    return native


def test_the_service_is_ready_for_the_next_boot(unit):
    assert unit.run("systemctl", "is-enabled", "roadwatch").stdout == "enabled\n"
    assert "/var/lib/roadwatch" in unit.run("getent", "passwd", "roadwatch").stdout
    assert (unit.root / "etc/roadwatch/roadwatch.toml").exists()
    assert unit.run(PYTHON, "-c", LOAD_THE_REST).stdout == "verified\n"


def test_a_simulated_flood_gives_the_same_events(unit, flood_capture):
    assert "SYN Flood" in check_replay(unit, [flood_capture])


@needs_shared
def test_real_captures_give_the_same_events(unit):
    captures = real_captures("captures", "attacks")
    events = check_replay(unit, captures)
    incidents = events.count('"state": "open"')
    print(f"{unit.architecture}: {len(events.splitlines())} events, {incidents} incidents, {len(captures)} captures")
    assert incidents >= len(captures) / 2


@pytest.mark.parametrize(("package", "architecture"), PACKAGES)
def test_lintian_the_checksums_and_the_bill_of_materials(package, architecture):
    check_files(deb(package, architecture))
    check_lintian(deb(package, architecture))
