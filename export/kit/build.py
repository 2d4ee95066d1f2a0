"""Cross-builds the offline kit for aarch64: our wheels, every dependency, and the installer."""

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from roadwatch import __version__

CHECKOUT = Path(__file__).resolve().parents[2]
# Raspberry Pi OS takes its Python from these Debian releases.
RELEASES = {"3.11": "bookworm", "3.13": "trixie"}
OLDEST_GLIBC_MINOR = 36  # bookworm's
PLATFORMS = ["manylinux2014_aarch64", *(f"manylinux_2_{minor}_aarch64" for minor in range(17, OLDEST_GLIBC_MINOR + 1))]
COMPILER = "aarch64-linux-gnu-gcc"
PROGRAMS = {COMPILER: "gcc-aarch64-linux-gnu libc6-dev-arm64-cross", "mmdebstrap": "mmdebstrap"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=CHECKOUT / "dist", metavar="DIR")
    parser.add_argument("--work", type=Path, default=CHECKOUT / "build/kit", metavar="DIR", help="keeps arm64 roots")
    parser.add_argument("--mirror", default="http://deb.debian.org/debian", metavar="URL", help="Debian's packages")
    args = parser.parse_args()
    if missing := [packages for program, packages in PROGRAMS.items() if not shutil.which(program)]:
        sys.exit(f"kit: first run `apt install {' '.join(missing)}`")

    work = args.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=work) as folder:
        scratch = Path(folder)
        kit, source = scratch / f"roadwatch-{__version__}-aarch64", unpack_sdist(scratch)
        for python, release in RELEASES.items():
            print(f"kit: building for Python {python}", file=sys.stderr)
            wheel = cross_build(source, python, debian_root(work / python, python, release, args.mirror))
            download(wheel, python, kit / "wheels")
        shutil.copy(Path(__file__).with_name("install.py"), kit / "install")
        write_checksums(kit)
        args.out.mkdir(parents=True, exist_ok=True)
        print(shutil.move(pack(kit), args.out / f"{kit.name}.tar.gz"))


def unpack_sdist(scratch: Path) -> Path:
    """A copy of the sources without the checkout's own build products."""
    run(sys.executable, "-m", "build", "--sdist", "--no-isolation", "--outdir", scratch, CHECKOUT)
    (sdist,) = scratch.glob("*.tar.gz")
    run("tar", "-xf", sdist, "-C", scratch)
    return scratch / sdist.name.removesuffix(".tar.gz")


def debian_root(root: Path, python: str, release: str, mirror: str) -> Path:
    """Debian's arm64 Python, unpacked: its headers for the compiler, and the rest for a test under emulation."""
    if not root.exists():
        with TemporaryDirectory(dir=root.parent) as folder:
            draft = Path(folder, "root")
            packages = f"python{python},libpython{python}-dev,libstdc++6"
            options = ["--variant=extract", "--arch=arm64", f"--include={packages}"]
            run("mmdebstrap", *options, f"--mode={'chrootless' if os.geteuid() else 'root'}", release, draft, mirror)
            draft.rename(root)
    return root


def cross_build(source: Path, python: str, root: Path) -> Path:
    digits = python.replace(".", "")
    objects, out = source / "build", source.parent / python
    # Keep Cython's C, which serves every Python, and nothing that was compiled from it.
    for stale in [*objects.glob("lib.*"), *objects.glob("temp.*")]:
        shutil.rmtree(stale)
    target = {
        "CC": f"ccache {COMPILER}" if shutil.which("ccache") else COMPILER,
        "CFLAGS": f"-DNDEBUG -fwrapv -I{root}/usr/include/python{python} -idirafter {root}/usr/include",
        "CPPFLAGS": "",
        "LDFLAGS": "",
        "LDSHARED": f"{COMPILER} -shared -s",
        "SETUPTOOLS_EXT_SUFFIX": f".cpython-{digits}-aarch64-linux-gnu.so",
        "_PYTHON_HOST_PLATFORM": "linux-aarch64",
    }
    tags = f"--python-tag=cp{digits}", f"--abi-tag=cp{digits}"
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", out, source, **target)
    # setuptools names a wheel after the Python that built it.
    run(sys.executable, "-m", "wheel", "tags", "--remove", *tags, *out.glob("*.whl"))
    (wheel,) = out.glob("*.whl")
    return wheel


def download(wheel: Path, python: str, wheels: Path) -> None:
    """Our wheel, all that it needs, and a pip to install them with."""
    platforms = [f"--platform={platform}" for platform in ["linux_aarch64", *PLATFORMS]]
    options = ["--only-binary=:all:", f"--python-version={python}", *platforms, f"--dest={wheels}"]
    run(sys.executable, "-m", "pip", "download", *options, wheel, "pip")


def write_checksums(kit: Path) -> None:
    lines = [
        f"{hashlib.sha256(wheel.read_bytes()).hexdigest()}  wheels/{wheel.name}\n"
        for wheel in sorted(kit.glob("wheels/*"))
    ]
    (kit / "SHA256SUMS").write_text("".join(lines))


def pack(kit: Path) -> Path:
    def owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
        mode = 0o755 if member.isdir() or member.name.endswith("/install") else 0o644
        member.uid, member.gid, member.uname, member.gname, member.mode = 0, 0, "root", "root", mode
        return member

    path = kit.with_name(f"{kit.name}.tar.gz")
    with tarfile.open(path, "w:gz", compresslevel=1) as archive:  # wheels are compressed already
        archive.add(kit, kit.name, filter=owned_by_root)
    return path


def run(*command: str | Path, **environment: str) -> None:
    """Silent unless it fails."""
    done = subprocess.run(command, env=os.environ | environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode:
        sys.exit(f"{done.stdout.decode(errors='replace')}\nkit: failed: {' '.join(map(str, command))}")


if __name__ == "__main__":
    main()
