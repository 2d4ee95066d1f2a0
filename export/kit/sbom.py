"""A CycloneDX bill of materials for what the kit or a package holds."""

import hashlib
import json
import zipfile
from collections.abc import Iterable
from importlib.metadata import PackageMetadata, PathDistribution
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from roadwatch import __version__


def metadata(wheel: Path) -> PackageMetadata:
    with zipfile.ZipFile(wheel) as archive:
        (folder,) = (path for path in zipfile.Path(archive).iterdir() if path.name.endswith(".dist-info"))
        return PathDistribution(folder).metadata


def licence(wheel: Path) -> str | None:
    """As the wheel declares it, in whichever of the three ways."""
    about = metadata(wheel)
    classes = [one.split(" :: ")[-1] for one in about.get_all("Classifier", []) if one.startswith("License :: ")]
    stated = [*about.get_all("License-Expression", []), *classes, *about.get_all("License", [])]
    return stated[0].splitlines()[0] if stated else None


def sbom(purl: str, wheels: Iterable[Path], needed: Iterable[str] = ()) -> str:
    """`needed` are the Debian packages that it depends on, whose versions are the unit's own."""
    components = [*map(_wheel, wheels), *map(_needed, needed)]
    whole = _component(purl.split("@")[0].split("/")[-1], purl, type="application", version=__version__)
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.5",
        "version": 1,
        "metadata": {"component": whole},
        "components": components,
        "dependencies": [{"ref": purl, "dependsOn": [one["bom-ref"] for one in components]}],
    }
    return json.dumps(document, indent=2) + "\n"


def _wheel(wheel: Path) -> dict[str, Any]:
    about = metadata(wheel)
    name, version = canonicalize_name(about["Name"]), about["Version"]
    index = "generic" if name == "roadwatch" else "pypi"  # ours is not on PyPI
    with zipfile.ZipFile(wheel) as archive:
        # auditwheel copies the C libraries that a wheel needs into such a folder.
        libraries = [
            {"type": "file", "name": path, "hashes": _hashes(archive.read(path))}
            for path in archive.namelist()
            if path.partition("/")[0].endswith(".libs") and not path.endswith("/")
        ]
    return _component(
        name,
        f"pkg:{index}/{name}@{version}?file_name={wheel.name}",
        version=version,
        hashes=_hashes(wheel.read_bytes()),
        licenses=[{"license": {"name": stated}}] if (stated := licence(wheel)) else [],
        components=libraries,
    )


def _needed(name: str) -> dict[str, Any]:
    vendor = "roadwatch" if name == "roadwatch" else "debian"
    return _component(name, f"pkg:deb/{vendor}/{name}", description="A dependency, which apt installs")


def _component(name: str, purl: str, **more: object) -> dict[str, Any]:
    return {"type": "library", "name": name, "bom-ref": purl, "purl": purl.replace("+", "%2B"), **more}


def _hashes(content: bytes) -> list[dict[str, str]]:
    return [{"alg": "SHA-256", "content": hashlib.sha256(content).hexdigest()}]
