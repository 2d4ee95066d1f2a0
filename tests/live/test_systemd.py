"""The service's whole life under a real systemd, in a container that has a test host's network."""

import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from roadwatch.cli import main
from roadwatch.install import signatures, unit_limits
from roadwatch.install.declarations import sign_declarations
from support.container import Container
from support.fleet import (
    Broker,
    SyslogListener,
    bundle_variant,
    declaration,
    make_certificates,
    secure_mqtt,
    signed_bundle,
    tls_keys,
)
from support.lab import PEER_IP, PREPARED, UNIT_IP, alerts_in, ids_of, read_events, wait_for
from support.live_fleet import Account
from support.poller import check_dismissal

pytestmark = pytest.mark.live

PROJECT = Path(__file__).parents[2]
ROADWATCH = "/opt/roadwatch/bin/roadwatch"
CONFIG = f"""host = "rsu-17"
[capture]
filter = "not udp port 9000"
[metrics]
enabled = true
[syslog]
server = "{PEER_IP}"
{tls_keys("/etc/roadwatch")}
{secure_mqtt(PEER_IP, "/etc/roadwatch")}
"""


@pytest.fixture
def wheels(need):
    need("systemd-nspawn", "nsenter", "mosquitto", "openssl")
    if not (PREPARED / "ready").exists():
        pytest.skip("needs the container that tests/live/prepare.sh builds")
    if sys.version_info[:2] != (3, 11):
        pytest.skip("needs Python 3.11, as the container has, to build the wheel")
    folder = PREPARED / "wheels"
    for old in folder.glob("roadwatch-*"):
        old.unlink()
    command = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-build-isolation", "--wheel-dir", folder, PROJECT]
    subprocess.run(command, check=True)
    return folder


def test_the_life_of_the_service(wheels, lab):
    unit, peer = lab.pair()
    box = Container(unit, PREPARED / "container", ROADWATCH)
    install(box, wheels, lab)
    check_sandbox(box)
    broker, syslog = reload_with_every_output(box, lab, peer)
    alert_through_every_output(box, unit, peer, broker, syslog)
    update_and_roll_back(box, lab)
    dismiss_a_poller(box, peer)
    hang(box)
    restart_with_bad_files(box)
    roll_out(box, lab, peer)
    read_as_the_group(box)
    uninstall(box)


def install(box, wheels, lab):
    shutil.copytree(wheels, box.root / "srv/wheels")
    assert main(["keygen", "--out", str(lab.folder / "fleet")]) == 0
    shutil.copy(lab.folder / "fleet.pub", box.root / "srv")
    manual = (PROJECT / "docs/operate/install-with-pip.md").read_text()
    box.run("cd /srv\n" + re.search(r"^python3 -m venv .*\n.*pip install .*", manual, re.M)[0])  # with no route out

    at_home = box.refused("cp -a /opt/roadwatch /home/env; /home/env/bin/python -m roadwatch install", 2)
    assert "could not read /home/env" in at_home
    writable = box.refused(f"chmod o+w /opt/roadwatch/lib; {ROADWATCH} install", 2)
    assert not (box.root / "etc/roadwatch").exists()
    box.run(writable.split("mend it: ")[1])

    override = box.root / "etc/systemd/system/roadwatch.service.d/test.conf"
    override.parent.mkdir()
    override.write_text("[Service]\nAmbientCapabilities=\n")
    assert "did not become ready" in box.refused(f"{ROADWATCH} install", 1)
    override.write_text("[Service]\nRestartSec=1\n")

    assert "is healthy" in box.run(f"umask 077; {ROADWATCH} install --trust /srv/fleet.pub")
    assert box.run("systemctl is-enabled roadwatch; systemctl is-active roadwatch").split() == ["enabled", "active"]
    assert [one["name"] for one in box.stats()["outputs"]] == ["journal", "eve"]
    assert box.run("tail -qn +2 /proc/net/tcp /proc/net/udp") == ""


def check_sandbox(box):
    report = box.run("systemd-analyze security --threshold=20 roadwatch")
    print(report.splitlines()[-1])
    status = box.run(f"cat /proc/{box.show('MainPID')}/status")
    assert re.search(r"^CapEff:\s+0+2000$", status, re.M)  # CAP_NET_RAW
    assert re.search(rf"^Uid:\s+{box.run('id -u roadwatch')}\s", status, re.M)
    assert re.search(r"^Seccomp:\s+2$", status, re.M)
    assert "adjtimex" in box.show("SystemCallFilter").split()
    assert (box.show("MemoryMax"), box.show("Nice")) == (str(unit_limits.MEMORY_MAX_MIB << 20), "10")
    unenforced = "does not enforce a memory cap" in box.run(f"{ROADWATCH} status")
    assert unenforced == (box.stats()["memory"]["cap_bytes"] != unit_limits.MEMORY_MAX_MIB << 20)

    stranger, member = (f"setpriv --reuid 4000 --regid {gid} --clear-groups {ROADWATCH}" for gid in (4000, "roadwatch"))
    assert "use sudo" in box.refused(f"{stranger} status", 2)
    assert "is healthy" in box.run(f"{member} status")
    assert "only root" in box.refused(f"{member} test-alert", 2)


def reload_with_every_output(box, lab, peer):
    make_certificates(lab.folder, PEER_IP)
    broker = Broker(peer, secure_at=PEER_IP)
    with peer.entered():
        syslog = SyslogListener(PEER_IP, 6514, lab.folder)
    lab.callback(syslog.close)
    for name in ("ca.pem", "unit.pem", "unit.key", "password"):
        shutil.copy(lab.folder / name, box.root / "etc/roadwatch")
    (box.root / "etc/roadwatch/roadwatch.toml").write_text(CONFIG)
    process = box.show("MainPID")

    box.refused("systemctl reload roadwatch", 1)
    assert "key_file cannot be read: Permission denied" in box.refused(f"{ROADWATCH} status", 1)
    assert len(box.stats()["outputs"]) == 2
    box.run("cd /etc/roadwatch; chgrp roadwatch unit.key password; chmod 640 unit.key password")
    box.run("systemctl reload roadwatch")
    assert box.show("MainPID") == process
    return broker, syslog


def alert_through_every_output(box, unit, peer, broker, syslog):
    names = ["journal", "eve", "syslog", "mqtt", "metrics"]
    assert box.run(f"{ROADWATCH} test-alert").splitlines() == [f"{name}: delivered" for name in names]

    # From the unit: what the peer sent just before its scan could be taken for a part of it, and be dismissed with it.
    peer.listen(9000)
    peer.listen(9001)
    before = box.stats()["decoder"]["pkts"]
    unit.send(PEER_IP, 2000, 9000)
    unit.send(PEER_IP, 200, 9001)
    wait_for(lambda: box.stats()["decoder"]["pkts"] >= before + 200)
    assert box.stats()["decoder"]["pkts"] < before + 300

    peer.try_ports(UNIT_IP, range(1, 401))
    wait_for(lambda: f"open: Port Scan from {PEER_IP} on {UNIT_IP}" in box.run("journalctl -u roadwatch -p warning"))
    eve = box.root / "var/log/roadwatch/eve.json"
    wait_for(lambda: ids_of(read_events(eve)) == ids_of(syslog.events()) == ids_of(broker.received()))
    assert {"Test Alert", "Port Scan"} <= {one["roadwatch"]["class"] for one in alerts_in(read_events(eve))}
    text = unit.fetch("http://127.0.0.1:9464/metrics")
    assert b"\nroadwatch_test_alerts_total 1.0\n" in text
    assert re.search(rb"\nroadwatch_incidents_open [1-9]", text)
    assert "horse" not in box.journal() + eve.read_text() + box.run(f"{ROADWATCH} status --json")


def update_and_roll_back(box, lab):
    srv = box.root / "srv"
    (srv / "unsigned").write_bytes(bundle_variant("unsigned"))
    for name, rules in (("one", {}), ("two", {"linger": 4.0})):
        (srv / name).write_bytes(bundle_variant(name, **rules))
        assert main(["sign", str(srv / name), "--key", str(lab.folder / "fleet.key")]) == 0
    tampered = bytearray((srv / "two").read_bytes())
    tampered[len(tampered) // 2] ^= 1
    (srv / "tampered").write_bytes(tampered)
    process, packaged = box.show("MainPID"), box.stats()

    assert "is not signed" in box.refused(f"{ROADWATCH} update /srv/unsigned", 1)
    assert "changed after signing" in box.refused(f"{ROADWATCH} update /srv/tampered", 1)
    assert box.stats()["bundle"] == packaged["bundle"]
    said = box.run(f"{ROADWATCH} update /srv/one")
    one = box.stats()["bundle"]["id"]
    assert one in said
    assert one != packaged["bundle"]["id"]

    # Root can read the key, and the service cannot.
    failed = box.refused(f"chmod 600 /etc/roadwatch/trusted-keys/*; {ROADWATCH} update /srv/two", 1)
    assert "nothing was changed" in failed
    box.run("chmod 644 /etc/roadwatch/trusted-keys/*; systemctl reload roadwatch")
    assert box.stats()["bundle"]["id"] == one

    box.run(f"{ROADWATCH} update /srv/two")
    assert box.stats()["bundle"]["id"] not in (one, packaged["bundle"]["id"])
    box.run(f"{ROADWATCH} rollback")
    after = box.stats()
    assert after["bundle"] == {"id": one, "source": "current", "fallback": False}
    assert (box.show("MainPID"), after["capture"]["kernel_drops"]) == (process, 0)
    assert after["incidents"]["open"] >= packaged["incidents"]["open"] >= 1
    box.run(f"{ROADWATCH} update /srv/two")


def dismiss_a_poller(box, peer):
    eve = box.root / "var/log/roadwatch/eve.json"
    check_dismissal(lambda words: box.run(f"{ROADWATCH} {words}"), peer, lambda: read_events(eve))


def hang(box):
    assert (box.show("NRestarts"), box.show("WatchdogUSec")) == ("0", f"{unit_limits.WATCHDOG_SECONDS}s")
    hung = box.show("MainPID")
    box.run(f"kill -{signal.SIGSTOP.value} {hung}")
    wait_for(lambda: box.show("NRestarts") == "1" and box.show("ActiveState") == "active", 90)
    assert box.show("MainPID") != hung
    assert "Watchdog timeout" in box.journal()
    assert box.stats()["bundle"]["source"] == "current"


def restart_with_bad_files(box):
    config = box.root / "etc/roadwatch/roadwatch.toml"
    config.write_text("hots = 1")
    box.run("printf x | dd of=/var/lib/roadwatch-bundles/current.bundle bs=1 seek=9 conv=notrunc")
    box.run("systemctl restart roadwatch")
    status = box.refused(f"{ROADWATCH} status", 1)
    assert "on rsu-17" in status
    assert "unknown key 'hots'" in status
    assert "the previous one is in use" in status
    assert "the previous one is in use" in box.run("journalctl -u roadwatch -p err")
    assert "unknown key 'hots'" in box.refused(f"{ROADWATCH} install", 2)

    config.write_text(CONFIG)
    box.run(f"{ROADWATCH} rollback")
    box.run("/opt/roadwatch/bin/pip install --no-index --no-deps --force-reinstall /srv/wheels/roadwatch-*")
    assert "on rsu-17 is healthy" in box.run(f"{ROADWATCH} install")
    assert config.read_text() == CONFIG


def roll_out(box, lab, peer):
    """The service may not write the store, so this goes through root's installer."""
    config, key = box.root / "etc/roadwatch/roadwatch.toml", signatures.load_private_key(lab.folder / "fleet.key")
    config.write_text(CONFIG + "hub = true\nrollouts = true\n")
    box.run("systemctl reload roadwatch")
    hub, before = Account(peer, "unit"), box.stats()["bundle"]["id"]
    bundle = signed_bundle(key, "rolled out", time.time_ns() // 1000)
    hub.force("rsu-17", "try", bundle, lambda: "rollout 99 of bundle: trial" in box.journal())
    assert box.stats()["bundle"]["id"] != before
    hub.force("rsu-17", "undo", bundle, lambda: "rollout 99 of bundle: undone" in box.journal())
    assert box.stats()["bundle"]["id"] == before
    hub.force("rsu-17", "keep", sign_declarations(declaration("polling"), "", key), lambda: box.stats()["expected"])
    assert box.run("stat -c %U /var/lib/roadwatch-bundles/* | sort -u") == "root"
    print(box.run("systemd-analyze security --threshold=30 roadwatch-rollout@0").splitlines()[-1])
    config.write_text(CONFIG)
    box.run("systemctl reload roadwatch")


def read_as_the_group(box):
    """Also where the state folder is closed to it, as version 0.1.0 left it."""
    box.run("systemctl stop roadwatch; chmod 700 /var/lib/roadwatch; systemctl start roadwatch")
    files = box.run("find /var/lib/roadwatch -type f -size +0").split()
    evidence = [name for name in files if name.startswith("/var/lib/roadwatch/evidence/")]

    def readable_by(group):
        user = f"setpriv --reuid 4000 --regid {group} --clear-groups"
        return box.run(f"for name in {' '.join(files)}; do {user} test ! -r $name || echo $name; done").split()

    assert 0 < len(evidence) < len(files)
    assert (readable_by("roadwatch"), readable_by(4000)) == (evidence, [])


def uninstall(box):
    process = box.show("MainPID")
    assert "/etc/roadwatch" in box.run(f"{ROADWATCH} uninstall")
    assert box.show("LoadState") == "not-found"
    box.refused(f"test -e /proc/{process}", 1)
    assert "not running" in box.refused(f"{ROADWATCH} status", 1)
    assert (box.root / "etc/roadwatch/roadwatch.toml").read_text() == CONFIG
    box.run(f"{ROADWATCH} uninstall --purge")
    assert box.run("find /etc /var /run -name '*roadwatch*' -not -path '/run/systemd/*'") == ""
    box.refused("id roadwatch", 1)
