"""Arm under user-mode QEMU, and how its events are compared with this machine's."""

import csv
import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.lab import wait_for
from support.shared_data import DATA

# The cores of a Raspberry Pi 3 and 2: QEMU's name for each, and its architecture, part number and features.
CORES = {
    "arm64": ("cortex-a53", 8, 0xD03, "fp asimd evtstrm crc32 cpuid"),
    "armhf": ("cortex-a7", 7, 0xC07, "half thumb fastmult vfp edsp neon vfpv3 tls vfpv4 idiva idivt vfpd32 lpae"),
}
BINFMT = "/proc/sys/fs/binfmt_misc"
# One process for all the captures, since imports are slow under emulation.
REPLAY_EACH = """
import sys
from roadwatch.cli import main
sys.exit(max(main(["replay", capture, "--format", "eve"]) for capture in sys.argv[1:]))
"""
# Replay loads neither the ring nor the libraries of outputs, filters and signatures.
LOAD_THE_REST = """
import roadwatch.capture.live.ring
from roadwatch.outputs.destinations import metrics, mqtt, syslog
from importlib.util import find_spec
assert find_spec("scapy")
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
key = Ed25519PrivateKey.generate()
key.public_key().verify(key.sign(b"bundle"), b"bundle")
print("verified")
"""
ROUNDING = 0.0011  # scores and weights are written with three decimals


def cpuinfo(architecture):
    """onnxruntime would read the host's, and crash."""
    _, version, part, features = CORES[architecture]
    return "".join(
        f"processor\t: {core}\nFeatures\t: {features}\nCPU implementer\t: 0x41\nCPU architecture: {version}\n"
        f"CPU variant\t: 0x0\nCPU part\t: {part:#x}\nCPU revision\t: 4\n\n"
        for core in range(os.cpu_count())
    )


@contextmanager
def running_arm():
    """Yields the start of a command under which Arm programs run. This machine's own handlers stay as they are."""
    if Path(BINFMT, "qemu-arm").exists():
        yield []
        return
    # Since Linux 6.7 a user namespace can have handlers of its own. This one lasts until `cat` has no more to read.
    with subprocess.Popen(["unshare", "--user", "--mount", "cat"], stdin=subprocess.PIPE) as holder:
        process = Path(f"/proc/{holder.pid}")
        wait_for(lambda: (process / "comm").read_text() == "cat\n")
        for name in ("uid_map", "gid_map"):
            (process / name).write_text("0 0 65536")
        inside = ["nsenter", "--user", "--mount", f"--target={holder.pid}"]
        script = f"""mount -t binfmt_misc none {BINFMT}
            for name in arm aarch64; do cat /usr/lib/binfmt.d/qemu-$name.conf > {BINFMT}/register; done"""
        subprocess.run([*inside, "sh", "-ec", script], check=True)
        yield inside


def leaves(value, path=""):
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {name: leaf for key, item in items for name, leaf in leaves(item, f"{path}/{key}").items()}


def assert_same_events(emulated, native):
    found, expected = (leaves([json.loads(line) for line in text.splitlines()]) for text in (emulated, native))
    assert found == pytest.approx(expected, abs=ROUNDING)


def real_captures(*sets):
    """The smallest of each class that has some substance."""
    labelled = []
    for name in sets:
        with (DATA / name / "labels.csv").open() as file:
            labelled += [(row["class"], DATA / name / row["file"]) for row in csv.DictReader(file)]
    labelled.sort(key=lambda item: (item[1].stat().st_size < 50_000, item[1].stat().st_size), reverse=True)
    return sorted(set(dict(labelled).values()))
