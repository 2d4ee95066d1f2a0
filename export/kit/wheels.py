"""Cross-builds our wheel and gathers its dependencies, for the offline kit and the Debian packages alike."""

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

CHECKOUT = Path(__file__).resolve().parents[2]
# Raspberry Pi OS takes its Python from these Debian releases.
RELEASES = {"3.11": "bookworm", "3.13": "trixie"}
OLDEST_GLIBC_MINOR = 36  # bookworm's


class Architecture(NamedTuple):
    name: str  # Debian's
    machine: str  # in a wheel's name
    triplet: str
    pythons: tuple[str, ...] = tuple(RELEASES)
    flags: str = ""

    @property
    def compiler(self) -> str:
        return f"{self.triplet}-gcc"


AMD64 = Architecture("amd64", "x86_64", "x86_64-linux-gnu")
ARM64 = Architecture("arm64", "aarch64", "aarch64-linux-gnu")
# Only Debian 13 has onnxruntime for it. Its Python has a 64-bit time_t, which an older compiler must be told.
ARMHF = Architecture("armhf", "armv7l", "arm-linux-gnueabihf", ("3.13",), "-D_TIME_BITS=64 -D_FILE_OFFSET_BITS=64")


def options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--out", type=Path, default=CHECKOUT / "dist", metavar="DIR")
    parser.add_argument("--work", type=Path, default=CHECKOUT / "build/roots", metavar="DIR", help="keeps Pythons")
    parser.add_argument("--mirror", default="http://deb.debian.org/debian", metavar="URL", help="Debian's packages")
    return parser


def require_tools(architectures: Iterable[Architecture]) -> None:
    programs = {"mmdebstrap": "mmdebstrap"}
    programs |= {
        one.compiler: f"gcc-{one.triplet.replace('_', '-')} libc6-dev-{one.name}-cross" for one in architectures
    }
    if missing := [packages for program, packages in programs.items() if not shutil.which(program)]:
        sys.exit(f"first run `apt install {' '.join(missing)}`")


def scratch_folder(work: Path) -> TemporaryDirectory[str]:
    work.mkdir(parents=True, exist_ok=True)
    return TemporaryDirectory(dir=work.resolve())


def unpack_sdist(scratch: Path) -> Path:
    """A copy of the sources without the checkout's own build products, but for Cython's C, which serves everywhere."""
    run(sys.executable, "-m", "build", "--sdist", "--no-isolation", "--outdir", scratch, CHECKOUT)
    (sdist,) = scratch.glob("*.tar.gz")
    run("tar", "-xf", sdist, "-C", scratch)
    source = scratch / sdist.name.removesuffix(".tar.gz")
    # Making the sdist has just brought it up to date.
    shutil.copytree(CHECKOUT / "build/cython", source / "build/cython", copy_function=shutil.copy, dirs_exist_ok=True)
    return source


def debian_python(work: Path, architecture: Architecture, python: str, mirror: str) -> Path:
    """Debian's Python, unpacked: its headers for the compiler, and the rest for a test under emulation."""
    root = work.resolve() / f"{architecture.name}-{python}"
    if not root.exists():
        with scratch_folder(work) as folder:
            draft = Path(folder, "root")
            packages = f"python{python},libpython{python}-dev,libstdc++6"
            choices = ["--variant=extract", f"--arch={architecture.name}", f"--include={packages}"]
            mode = "chrootless" if os.geteuid() else "root"
            run("mmdebstrap", *choices, f"--mode={mode}", RELEASES[python], draft, mirror)
            draft.rename(root)
    return root


def cross_build(source: Path, architecture: Architecture, python: str, args: argparse.Namespace) -> Path:
    print(f"building for {architecture.name} and Python {python}", file=sys.stderr)
    root = debian_python(args.work, architecture, python, args.mirror)
    digits, compiler = python.replace(".", ""), architecture.compiler
    objects, out = source / "build", source.parent / root.name
    for stale in [*objects.glob("lib.*"), *objects.glob("temp.*")]:
        shutil.rmtree(stale)
    headers = f"-I{root}/usr/include/python{python} -idirafter {root}/usr/include"
    target = {
        "CC": f"ccache {compiler}" if shutil.which("ccache") else compiler,
        "CFLAGS": f"-DNDEBUG -fwrapv {architecture.flags} {headers}",
        "CPPFLAGS": "",
        "LDFLAGS": "",
        "LDSHARED": f"{compiler} -shared -s",
        "SETUPTOOLS_EXT_SUFFIX": f".cpython-{digits}-{architecture.triplet}.so",
        "_PYTHON_HOST_PLATFORM": f"linux-{architecture.machine}",
    }
    tags = f"--python-tag=cp{digits}", f"--abi-tag=cp{digits}"
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", out, source, **target)
    # setuptools names a wheel after the Python that built it.
    run(sys.executable, "-m", "wheel", "tags", "--remove", *tags, *out.glob("*.whl"))
    (wheel,) = out.glob("*.whl")
    return wheel


def download(folder: Path, architecture: Architecture, python: str, *wanted: str | Path) -> list[Path]:
    """Fetches the wanted wheels and all that they need. Returns every wheel in the folder."""
    glibcs = [f"manylinux_2_{minor}" for minor in range(OLDEST_GLIBC_MINOR, 16, -1)]
    platforms = [f"--platform={system}_{architecture.machine}" for system in ["linux", *glibcs, "manylinux2014"]]
    choices = ["--only-binary=:all:", f"--python-version={python}", *platforms, f"--dest={folder}"]
    run(sys.executable, "-m", "pip", "download", *choices, *wanted)
    return sorted(folder.glob("*.whl"))


def checksums(folder: Path, files: Iterable[Path], algorithm: str = "sha256") -> str:
    """As `sha256sum --check` reads them in that folder."""
    return "".join(
        f"{hashlib.new(algorithm, path.read_bytes()).hexdigest()}  {path.relative_to(folder)}\n"
        for path in sorted(files)
    )


def run(*command: str | Path, **environment: str) -> None:
    """Silent unless it fails."""
    done = subprocess.run(command, env=os.environ | environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode:
        sys.exit(f"{done.stdout.decode(errors='replace')}\nfailed: {' '.join(map(str, command))}")
