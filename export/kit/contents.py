"""Which wheels each Debian package holds, what it takes from Debian, and the Python environment that they make."""

import re
import sys
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement

from . import wheels
from .sbom import metadata
from .wheels import ARMHF, OLDEST_GLIBC_MINOR, Architecture

ENVIRONMENT = Path("/usr/lib/roadwatch")
# One folder serves every Python, as Debian's own does: a compiled module has its Python's version in its name.
LIBRARIES = ENVIRONMENT / "lib/python3/site-packages"
# Debian 13 has no communityid, and too old a paho-mqtt.
NOT_FROM_DEBIAN = {"communityid", "paho-mqtt"}
# What we exclude as 1.21 is PyPI's build of it.
DEBIANS_OLDEST = {"onnxruntime": "1.21", "numpy": "1:2.0"}
# Tests, tools, headers, and onnxruntime's C library, which its Python module does not use.
UNUSED = re.compile(
    r"[^/]+\.data/(data|scripts|headers)/|numpy/(.*/)?(tests|f2py|distutils|include|_examples)/|.*\.(a|pyi|pxd|c|cpp|h)$"
    r"|greenlet/tests/|onnxruntime/(transformers|quantization|tools|datasets|capi/libonnxruntime\.so)"
)


class Contents(NamedTuple):
    wheels: list[Path]
    depends: list[str]


def gather(ours: Mapping[str, Path], architecture: Architecture, folder: Path) -> dict[str, Contents]:
    """By package. `ours` has our wheel for each Python."""
    system = [*_python_depends(architecture.pythons), f"libc6 (>= 2.{OLDEST_GLIBC_MINOR})", "passwd", "systemd"]
    if architecture.name == ARMHF.name:  # PyPI has neither numpy nor onnxruntime for it
        ((python, wheel),) = ours.items()
        needs = [one for one in map(Requirement, metadata(wheel).get_all("Requires-Dist", [])) if not one.marker]
        held = wheels.download(
            folder, architecture, python, *(str(one) for one in needs if one.name in NOT_FROM_DEBIAN)
        )
        debians = [_debian_depends(one) for one in needs if one.name not in NOT_FROM_DEBIAN]
        return {"roadwatch": Contents([wheel, *held], system + debians)}

    pins = folder.with_suffix(".txt")
    pins.touch()
    for python, wheel in ours.items():
        both = wheels.download(folder / "hub", architecture, python, f"--constraint={pins}", f"{wheel}[hub]")
        # Every Python gets the versions that the oldest got, and so does the agent without the hub.
        pins.write_text("".join(f"{about['Name']}=={about['Version']}\n" for about in map(metadata, both)))
        agent = wheels.download(folder / "agent", architecture, python, f"--constraint={pins}", wheel)
    hub = [wheel for wheel in both if not (folder / "agent" / wheel.name).exists()]
    system += ["libgcc-s1", "libstdc++6", "zlib1g"]  # what a manylinux wheel may expect
    return {"roadwatch": Contents(agent, system), "roadwatch-hub": Contents(hub, system)}


def unpack(held: list[Path], root: Path) -> None:
    for wheel in held:
        with zipfile.ZipFile(wheel) as archive:
            for name in archive.namelist():
                if name.endswith("/") or UNUSED.match(name):
                    continue
                path, content = root / LIBRARIES.relative_to("/") / name, archive.read(name)
                if not path.exists():
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(content)
                elif content.startswith(b"\x7fELF") and content != path.read_bytes() and not _is_shared_library(name):
                    sys.exit(f"{wheel.name} cannot share a folder with its build for another Python: {name} differs")


def make_environment(root: Path, architecture: Architecture) -> None:
    """As `venv` would, but for whichever of its Pythons the unit has."""
    top = root / ENVIRONMENT.relative_to("/")
    (top / "bin").mkdir()
    (top / "bin/python").symlink_to("../../../bin/python3")
    (top / "pyvenv.cfg").write_text("home = /usr/bin\ninclude-system-site-packages = false\n")
    for python in architecture.pythons:
        (top / f"lib/python{python}").symlink_to("python3")
    if architecture.name == ARMHF.name:  # Debian's libraries, and not those that pip has put in /usr/local
        (root / LIBRARIES.relative_to("/") / "debian.pth").write_text("/usr/lib/python3/dist-packages\n")


def _is_shared_library(name: str) -> bool:
    """A C library, which is the same to every Python."""
    return Path(name).name.startswith("lib")


def _python_depends(pythons: tuple[str, ...]) -> list[str]:
    minors = [int(python.split(".")[1]) for python in pythons]
    gaps = [minor for minor in range(min(minors), max(minors)) if minor not in minors]
    return [
        f"python3 (>= 3.{min(minors)})",
        f"python3 (<< 3.{max(minors) + 1})",
        *(f"python3 (<< 3.{gap}) | python3 (>= 3.{gap + 1})" for gap in gaps),
    ]


def _debian_depends(need: Requirement) -> str:
    (oldest,) = (one.version for one in need.specifier if one.operator == ">=")
    return f"python3-{need.name} (>= {DEBIANS_OLDEST.get(need.name, oldest)})"
