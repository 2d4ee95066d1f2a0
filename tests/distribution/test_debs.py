"""The amd64 packages: their files, and their whole life under a real systemd. `make test-debs` runs these."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from export.kit.wheels import RELEASES, checksums
from support.container import Container
from support.debs import CHECKOUT, check_files, check_lintian, deb, depends, files_in, image
from support.lab import PEER_IP, UNIT_IP, Lab, wait_for

# A built checkout of an earlier release, to upgrade from.
EARLIER = Path(os.environ.get("EARLIER_CHECKOUT", CHECKOUT))
APT = "apt-get --yes --quiet"
# The broker is not there, so alerts wait in the spool.
CONFIG = f'host = "rsu-17"\n[mqtt]\nserver = "{PEER_IP}"\ntls = false\n'
# The kit's own installer, which is told that this is its machine.
KIT_INSTALL = """python3 -c 'import platform, runpy
platform.machine = lambda: "aarch64"
runpy.run_path("/srv/kit/install", run_name="__main__")' --no-compile"""
TRACES = "find /etc /opt /usr /var -name '*roadwatch*'; getent passwd | grep roadwatch; getent group | grep roadwatch"

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, for a container")


@pytest.fixture
def lab():
    with Lab() as made:
        yield made


def boot(host, python):
    needs = depends(deb("roadwatch", "amd64"))
    if f".cpython-{python.replace('.', '')}-" not in " ".join(files_in(deb("roadwatch", "amd64"))):
        pytest.skip(f"the packages were built without Python {python}")
    box = Container(host, image(RELEASES[python], "amd64", needs), "roadwatch")
    for package in ("roadwatch", "roadwatch-hub"):
        shutil.copy(deb(package, "amd64"), box.root / f"srv/{package}.deb")
    assert box.run("command -v gcc cc pip pip3 || true") == ""
    return box


def use(box):
    """Gives the unit a key, settings, a bundle and an unsent alert, all made by the release that it runs."""
    shutil.copy(next(box.root.glob("**/site-packages/roadwatch/default.bundle")), box.root / "srv/site.bundle")
    box.run(f"cd /srv; {box.program} keygen; {box.program} sign site.bundle")
    assert "is healthy" in box.run(f"{box.program} install --trust /srv/roadwatch.pub")
    (box.root / "etc/roadwatch/roadwatch.toml").write_text(CONFIG)
    box.run(f"systemctl reload roadwatch; {box.program} update /srv/site.bundle")
    box.attempt(f"{box.program} test-alert")
    assert box.stats()["bundle"]["source"] == "current"
    assert unsent(box) >= 1


def unsent(box):
    return next(output["waiting"] for output in box.stats()["outputs"] if output["name"] == "mqtt")


def operators_files(box):
    return box.run("find /etc/roadwatch /var/lib/roadwatch-bundles -type f | sort | xargs sha256sum")


def check_upgrade(box, command):
    files, bundle, waiting, process = operators_files(box), box.stats()["bundle"], unsent(box), box.show("MainPID")
    said = box.run(command)
    box.program = "roadwatch"
    assert box.show("MainPID") not in (process, "0")
    assert "on rsu-17" in box.attempt("roadwatch status").stdout
    assert (operators_files(box), box.stats()["bundle"]) == (files, bundle)
    assert unsent(box) >= waiting
    return said


def with_next_revision(box, package):
    """A copy whose control file alone is changed, which saves packing it again."""
    box_path = box.root / f"srv/{package}-2.deb"
    script = f"""cp {package}.deb {box_path}; dpkg-deb --control {package}.deb control
        sed -i '/^Version\\|^Depends/s/-1\\b/-2/' control/control
        tar -cJf control.tar.xz -C control .; ar r {box_path} control.tar.xz; rm -r control control.tar.xz"""
    subprocess.run(["sh", "-ec", script], cwd=box.root / "srv", check=True)
    return f"/srv/{box_path.name}"


@needs_root
@pytest.mark.parametrize("python", RELEASES)
def test_install_upgrade_remove_and_purge(lab, python):
    unit, peer = lab.pair()
    box = boot(unit, python)
    box.run(f"{APT} install /srv/roadwatch.deb")
    assert "is healthy" in box.run("roadwatch status")
    assert box.run("systemctl is-enabled roadwatch; systemctl is-active roadwatch-rollout.socket") == "enabled\nactive"
    box.run("systemd-analyze security --threshold=20 roadwatch")
    assert box.run("dpkg --verify roadwatch") == ""
    peer.try_ports(UNIT_IP, range(1, 401))
    wait_for(lambda: f"Port Scan from {PEER_IP}" in box.journal())

    assert "apt remove roadwatch" in box.refused("roadwatch uninstall", 2)
    use(box)
    assert box.show("FragmentPath").endswith("/lib/systemd/system/roadwatch.service")

    box.run(f"{APT} install /srv/roadwatch-hub.deb")
    wait_for(lambda: hub_answers(unit), 90)
    assert b"password" in unit.fetch("http://127.0.0.1:8700/login")
    assert "http://" in box.run(
        "runuser -u roadwatch-hub -- roadwatch hub user link admin --data /var/lib/roadwatch-hub"
    )
    token = box.run("cat /var/lib/roadwatch-hub/admin-token")

    cut_short = with_next_revision(box, "roadwatch")
    box.run(f"truncate --size=1M {cut_short}")
    assert "Unpacking" in box.refused(f"dpkg --install {cut_short}", 1)
    assert box.run("dpkg-query --showformat='${Status}' --show roadwatch") == "install ok installed"
    assert box.stats()["bundle"]["source"] == "current"

    box.run("systemctl stop roadwatch")  # which saves what it has learnt
    learnt = box.run("ls /var/lib/roadwatch/site")
    box.run("systemctl start roadwatch")
    newer = " ".join(with_next_revision(box, package) for package in ("roadwatch", "roadwatch-hub"))
    assert "-2) over (" in check_upgrade(box, f"{APT} install {newer}")
    assert box.run("ls /var/lib/roadwatch/site") == learnt != ""
    wait_for(lambda: hub_answers(unit), 90)
    assert box.run("cat /var/lib/roadwatch-hub/admin-token") == token

    box.run("systemctl disable --now roadwatch; dpkg-reconfigure roadwatch")
    assert (box.show("UnitFileState"), box.show("ActiveState")) == ("disabled", "inactive")
    box.run("systemctl enable --now roadwatch")
    process = box.show("MainPID")
    box.run("dpkg-trigger --by-package python3-minimal /usr/bin/python3; dpkg --triggers-only --pending")
    assert box.show("MainPID") not in (process, "0")

    files = operators_files(box)
    box.run(f"{APT} remove roadwatch")
    assert box.run("systemctl list-units --state=active --no-legend 'roadwatch*'") == ""
    assert not (box.root / "usr/lib/roadwatch").exists()
    assert operators_files(box) == files
    assert (box.root / "var/lib/roadwatch-hub/hub.sqlite").exists()

    box.run(f"{APT} install /srv/roadwatch.deb")
    assert box.stats()["bundle"]["source"] == "current"

    # Units keep their logs off the flash in this way.
    box.run("mount -t tmpfs none /var/log/roadwatch; touch /var/log/roadwatch/eve.json")
    box.run("dpkg --purge roadwatch roadwatch-hub")
    assert box.run("ls /var/log/roadwatch; umount /var/log/roadwatch; rm -r /var/log/roadwatch") == ""
    assert box.attempt(TRACES).stdout == ""


def hub_answers(host):
    try:
        return host.fetch("http://127.0.0.1:8700/healthz")
    except OSError:
        return False


@needs_root
@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="needs Python 3.11, as the container has, to build a wheel")
def test_the_package_takes_over_from_the_kit(lab):
    box = boot(lab.pair()[0], "3.11")
    kit = box.root / "srv/kit"
    gather = ["wheel", "--quiet", "--no-build-isolation", f"--wheel-dir={kit}/wheels", EARLIER, "pip"]
    subprocess.run([sys.executable, "-m", "pip", *gather], check=True)
    shutil.copy(EARLIER / "export/kit/install.py", kit / "install")
    (kit / "SHA256SUMS").write_text(checksums(kit, kit.glob("wheels/*")))
    box.run(KIT_INSTALL)
    box.program = "/opt/roadwatch/bin/roadwatch"
    use(box)
    override = box.root / "etc/systemd/system/roadwatch.service.d/override.conf"
    override.parent.mkdir()
    override.write_text("[Service]\nNice=7\n")

    assert "taken over" in check_upgrade(box, f"{APT} install /srv/roadwatch.deb")
    assert "/usr/lib/roadwatch/bin/python" in box.run(f"cat /proc/{box.show('MainPID')}/cmdline")
    box.run("rm -r /opt/roadwatch; systemctl stop roadwatch; systemctl start multi-user.target")
    wait_for(lambda: box.show("ActiveState") == "active")
    assert box.show("Nice") == "7"
    box.run(f"{APT} purge roadwatch")
    assert box.attempt(TRACES).stdout == ""


@pytest.mark.parametrize("package", ["roadwatch", "roadwatch-hub"])
def test_lintian_reports_no_error(package):
    check_lintian(deb(package, "amd64"))


@pytest.mark.parametrize("package", ["roadwatch", "roadwatch-hub"])
def test_the_checksums_and_the_bill_of_materials_are_right(package):
    check_files(deb(package, "amd64"))
