"""The built Debian packages, and clean Debian images to install them in."""

import hashlib
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from packaging.utils import canonicalize_name

from roadwatch import __version__

CHECKOUT = Path(__file__).parents[2]
DIST, IMAGES = CHECKOUT / os.environ.get("DEBS", "dist"), CHECKOUT / "build/images"
# Debian's libraries go without bytecode, which takes minutes to make under emulation. The package's own is made.
HOOKS = [
    '--essential-hook=chroot "$1" sh -c "dpkg-divert --no-rename /usr/bin/py3compile; ln -s true /usr/bin/py3compile"',
    '--customize-hook=chroot "$1" sh -c "rm /usr/bin/py3compile; dpkg-divert --rename --remove /usr/bin/py3compile"',
]


def deb(package, architecture):
    path = DIST / f"{package}_{__version__}-1_{architecture}.deb"
    if not path.exists():
        pytest.skip(f"there is no {path.name}: run `make debs`")
    return path


def depends(path):
    return subprocess.check_output(["dpkg-deb", "--field", path, "Depends"], text=True).strip().split(", ")


def files_in(path):
    sums = subprocess.check_output(["dpkg-deb", "--info", path, "md5sums"], text=True)
    return [line.split(maxsplit=1)[1] for line in sums.splitlines()]


def check_lintian(path):
    done = subprocess.run(["lintian", "--fail-on=error", path], capture_output=True, text=True)
    print(done.stdout)
    assert done.returncode == 0, done.stderr


def check_files(path):
    """The checksums cover the package and its bill, which names each distribution that is in it or that it needs."""
    bill = path.with_suffix(".cdx.json")
    checked = subprocess.check_output(["sha256sum", "--check", "SHA256SUMS"], cwd=DIST, text=True)
    assert {f"{path.name}: OK", f"{bill.name}: OK"} <= set(checked.splitlines())
    held = re.findall(r"/([^/\n]+)-([^/\n]+)\.dist-info/METADATA", "\n".join(files_in(path)))
    expected = {(canonicalize_name(name), version) for name, version in held}
    expected |= {(need.split()[0], None) for need in depends(path)}
    assert held
    assert {(one["name"], one.get("version")) for one in json.loads(bill.read_text())["components"]} == expected


def image(release, architecture, needs, inside=()):
    """The least Debian that boots and has apt, plus what a package needs, since its copies have no network."""
    packages = ",".join(sorted({"systemd-sysv", *(need.split()[0] for need in needs)}))
    root = IMAGES / f"{release}-{architecture}-{hashlib.sha256(packages.encode()).hexdigest()[:8]}"
    if not root.exists():
        draft = root.with_suffix(".draft")
        shutil.rmtree(draft, ignore_errors=True)
        IMAGES.mkdir(parents=True, exist_ok=True)
        options = ["--quiet", "--mode=root", "--variant=apt", f"--arch={architecture}", f"--include={packages}", *HOOKS]
        options += ["--skip=check/qemu,chroot/mount/proc,chroot/mount/sys", "--dpkgopt=force-unsafe-io"]
        subprocess.run([*inside, "mmdebstrap", *options, release, draft, "http://deb.debian.org/debian"], check=True)
        draft.rename(root)
    return root
