"""Cross-builds the offline kit for aarch64: our wheels, every dependency, and the installer."""

import shutil
import tarfile
from pathlib import Path

from roadwatch import __version__

from . import wheels
from .sbom import sbom
from .wheels import ARM64


def main() -> None:
    args = wheels.options(__doc__).parse_args()
    wheels.require_tools([ARM64])
    with wheels.scratch_folder(args.work) as folder:
        scratch = Path(folder)
        kit, source = scratch / f"roadwatch-{__version__}-aarch64", wheels.unpack_sdist(scratch)
        for python in ARM64.pythons:
            ours = wheels.cross_build(source, ARM64, python, args)
            held = wheels.download(kit / "wheels", ARM64, python, ours, "pip")  # the unit may have no pip
        shutil.copy(Path(__file__).with_name("install.py"), kit / "install")
        (kit / "sbom.cdx.json").write_text(sbom(f"pkg:generic/roadwatch-kit@{__version__}?arch=aarch64", held))
        (kit / "SHA256SUMS").write_text(wheels.checksums(kit, held))
        args.out.mkdir(parents=True, exist_ok=True)
        print(shutil.move(pack(kit), args.out / f"{kit.name}.tar.gz"))


def pack(kit: Path) -> Path:
    def owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
        mode = 0o755 if member.isdir() or member.name.endswith("/install") else 0o644
        member.uid, member.gid, member.uname, member.gname, member.mode = 0, 0, "root", "root", mode
        return member

    path = kit.with_name(f"{kit.name}.tar.gz")
    with tarfile.open(path, "w:gz", compresslevel=1) as archive:  # wheels are compressed already
        archive.add(kit, kit.name, filter=owned_by_root)
    return path


if __name__ == "__main__":
    main()
