"""Cross-builds the Debian packages, each with its bill of materials, and their checksums."""

import gzip
import os
import re
import shutil
import sys
from email.utils import formatdate
from pathlib import Path
from typing import NamedTuple

from roadwatch import __version__
from roadwatch.install import installer
from roadwatch.install.package import INSTALLED_MARK
from roadwatch.install.paths import ENVIRONMENT as KITS_ENVIRONMENT
from roadwatch.install.paths import SYSTEM
from roadwatch.install.places import DATA

from . import contents, wheels
from .contents import ENVIRONMENT, LIBRARIES, Contents
from .sbom import licence, metadata, sbom
from .wheels import AMD64, ARM64, ARMHF, CHECKOUT, Architecture

TEMPLATES = Path(__file__).with_name("debian")
ARCHITECTURES = {one.name: one for one in (AMD64, ARM64, ARMHF)}
PYTHON = ENVIRONMENT / "bin/python"


class Package(NamedTuple):
    name: str
    units: list[str]
    folders: list[Path]  # which a purge deletes
    configure: str  # a command for postinst
    examples: list[str]


AGENT = Package(
    "roadwatch",
    [unit.name for unit in SYSTEM.units],
    installer.operators_folders(SYSTEM),
    f"{PYTHON} -I -m roadwatch.install.package",
    ["roadwatch.toml", "bus.toml", "cabinet.toml"],
)
HUB = Package(
    "roadwatch-hub",
    ["roadwatch-hub.service"],
    [Path("/var/lib/roadwatch-hub"), Path("/etc/systemd/system/roadwatch-hub.service.d")],
    "",  # the hub makes its own folder, and migrates its own database
    ["mosquitto.acl"],
)


def main() -> None:
    parser = wheels.options(__doc__)
    parser.add_argument("--arch", action="append", choices=ARCHITECTURES, help="only this one; may be repeated")
    parser.add_argument("--python", choices=wheels.RELEASES, help="only for this Python, which makes smaller packages")
    parser.add_argument("--revision", type=int, default=1, metavar="N", help="raise it to ship newer dependencies")
    parser.add_argument(
        "--maintainer", default="roadwatch maintainers <roadwatch@example.org>", metavar="'NAME <MAIL>'"
    )
    args = parser.parse_args()
    chosen = [ARCHITECTURES[name] for name in dict.fromkeys(args.arch or ARCHITECTURES)]
    if args.python:
        if unserved := [one.name for one in chosen if args.python not in one.pythons]:
            parser.error(f"{unserved[0]} cannot have Python {args.python}; choose others with --arch")
        chosen = [one._replace(pythons=(args.python,)) for one in chosen]
    wheels.require_tools(chosen)
    os.umask(0o022)
    args.out.mkdir(parents=True, exist_ok=True)
    values = {"VERSION": f"{__version__}-{args.revision}", "MAINTAINER": args.maintainer, "DATE": formatdate()}

    with wheels.scratch_folder(args.work) as folder:
        source = wheels.unpack_sdist(Path(folder))
        for architecture in chosen:
            ours = {python: wheels.cross_build(source, architecture, python, args) for python in architecture.pythons}
            gathered = contents.gather(ours, architecture, Path(folder, architecture.name))
            for package in (one for one in (AGENT, HUB) if one.name in gathered):
                root = Path(folder, f"{package.name}_{values['VERSION']}_{architecture.name}")
                print(build(package, gathered[package.name], architecture, values, root, args.out))
    made = [*args.out.glob("roadwatch*.deb"), *args.out.glob("roadwatch*.cdx.json")]
    (args.out / "SHA256SUMS").write_text(wheels.checksums(args.out, made))


def build(
    package: Package, held: Contents, architecture: Architecture, values: dict[str, str], root: Path, out: Path
) -> Path:
    print(f"packing {root.name}", file=sys.stderr)
    depends = held.depends if package is AGENT else [f"{AGENT.name} (= {values['VERSION']})", *held.depends]
    values = values | {
        "PACKAGE": package.name,
        "ARCHITECTURE": architecture.name,
        "DEPENDS": ", ".join(depends),
        "ENVIRONMENT": str(ENVIRONMENT),
        "LIBRARIES": str(LIBRARIES),
        "CONFIGURE": package.configure,
        "STARTED": " ".join(unit for unit in package.units if "@" not in unit),
        "FOLDERS": " ".join(map(str, package.folders)),
        "INSTALLED_MARK": INSTALLED_MARK,
        "LICENCES": "\n".join(dict.fromkeys(map(_credit, held.wheels))),
    }
    contents.unpack(held.wheels, root)
    if package is AGENT:
        contents.make_environment(root, architecture)
        _write(root / "usr/bin/roadwatch", _filled("roadwatch", values), 0o755)
    for unit in package.units:
        _write(root / installer.PACKAGED_UNITS / unit, _unit_text(unit))
    _write(root / f"usr/lib/sysusers.d/{package.name}.conf", (DATA / f"{package.name}.sysusers").read_text())

    purl = f"pkg:deb/roadwatch/{package.name}@{values['VERSION']}?arch={architecture.name}"
    bill = sbom(purl, held.wheels, dict.fromkeys(need.split()[0] for need in depends))
    _add_documents(package, values, bill, root)
    if architecture.name != ARMHF.name:  # whose only binaries are ours
        _write(root / "usr/share/lintian/overrides" / package.name, _filled("lintian-overrides", values))
    _add_control(package, values, root)
    deb = out / f"{root.name}.deb"
    wheels.run("dpkg-deb", "--root-owner-group", "-Zxz", "-z1", "--build", root, root.with_name(deb.name))
    shutil.move(root.with_name(deb.name), deb)
    deb.with_suffix(".cdx.json").write_text(bill)
    return deb


def _unit_text(unit: str) -> str:
    """The unit that `roadwatch install` or the manual would put in place, less the first line, which says so."""
    text = installer.unit_text(PYTHON, unit).replace(str(KITS_ENVIRONMENT), str(ENVIRONMENT))
    return f"# Make changes with `systemctl edit {unit}`.\n" + text.split("\n", 1)[1]


def _add_documents(package: Package, values: dict[str, str], bill: str, root: Path) -> None:
    documents = root / "usr/share/doc" / package.name
    _write(documents / "sbom.cdx.json", bill)
    _write(documents / "copyright", _filled("copyright", values))
    for name in package.examples:
        _write(documents / "examples" / name, (DATA / name).read_text())
    logs = {"changelog.Debian": _filled("changelog", values), "changelog": (CHECKOUT / "CHANGELOG.md").read_text()}
    for name, text in logs.items():
        (documents / f"{name}.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


def _add_control(package: Package, values: dict[str, str], root: Path) -> None:
    files = [path for path in root.rglob("*") if path.is_file() and not path.is_symlink()]
    kib = sum(-(-path.stat().st_size // 1024) for path in files)
    _write(root / "DEBIAN/md5sums", wheels.checksums(root, files, "md5"))
    _write(root / "DEBIAN/control", _filled(f"{package.name}.control", values | {"SIZE": str(kib)}))
    _write(root / "DEBIAN/triggers", _filled("triggers", values))
    for script in ("postinst", "prerm", "postrm"):
        _write(root / "DEBIAN" / script, _filled(script, values), 0o755)


def _credit(wheel: Path) -> str:
    about = metadata(wheel)
    return f"  {about['Name']} {about['Version']}: {licence(wheel) or 'states no licence in its metadata'}"


def _filled(template: str, values: dict[str, str]) -> str:
    return re.sub(r"@([A-Z_]+)@", lambda name: values[name[1]], (TEMPLATES / template).read_text())


def _write(path: Path, text: str, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)


if __name__ == "__main__":
    main()
