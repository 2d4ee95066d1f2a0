"""A copy of a Debian image, booted with a real systemd in a test host's network."""

import json
import os
import subprocess
from pathlib import Path

import psutil

from support.lab import TOOLS, find_program, wait_for


class Container:
    def __init__(self, host, image, program):
        self.program = program
        self.root = host.lab.folder / "container"
        subprocess.run(["cp", "-a", image.resolve(), self.root], check=True)
        cgroups = _own_cgroups(host.lab)
        options = "--register=no --keep-unit --link-journal=no --resolv-conf=off --console=read-only --quiet --boot"
        network = f"--network-namespace-path=/run/netns/{host.name}"
        nspawn = subprocess.Popen(
            [find_program("systemd-nspawn"), "-D", self.root, network, *options.split()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            env=os.environ | {"LD_LIBRARY_PATH": ":".join(map(str, TOOLS.glob("usr/lib/*/systemd")))},
            preexec_fn=lambda: [(group / "cgroup.procs").write_text("0") for group in cgroups],
        )
        host.lab.callback(nspawn.wait)
        self.init = wait_for(lambda: [one for one in psutil.Process(nspawn.pid).children() if _is_systemd(one)])[0]
        host.lab.callback(self.init.kill)
        wait_for(lambda: self.attempt("systemctl is-system-running").stdout.strip() in ("running", "degraded"), 90)

    def attempt(self, script):
        command = ["nsenter", "--all", "--target", str(self.init.pid), "sh", "-ec", script]
        return subprocess.run(command, env={"PATH": "/usr/sbin:/usr/bin"}, capture_output=True, text=True, timeout=200)

    def run(self, script):
        done = self.attempt(script)
        assert done.returncode == 0, done.stdout + done.stderr + self.attempt("journalctl -n 30").stdout
        return done.stdout.strip()

    def refused(self, script, code):
        done = self.attempt(script)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr

    def stats(self):
        return json.loads(self.attempt(f"{self.program} status --json").stdout)["stats"]

    def show(self, name):
        return self.run(f"systemctl show roadwatch --value --property {name}")

    def journal(self):
        return self.run("journalctl --unit roadwatch --output cat")


def _is_systemd(process):
    try:
        return process.name() == "systemd"
    except psutil.NoSuchProcess:
        return False


def _own_cgroups(lab):
    """Fresh ones below the test's, since the container's systemd leaves its own behind."""
    groups = []
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        for mount in {"name=systemd": ["systemd"], "": ["unified", "."]}.get(controllers, []):
            parent = Path("/sys/fs/cgroup", mount, path.lstrip("/"))
            if (parent / "cgroup.procs").exists():
                groups.append(parent / lab.folder.name)
    for group in groups:
        group.mkdir()
        lab.callback(lambda top=group: [Path(folder).rmdir() for folder, _, _ in os.walk(top, topdown=False)])
    return groups
