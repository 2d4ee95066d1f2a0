"""Writing that outlasts a power cut, with permissions that do not depend on the caller's umask."""

import os
from pathlib import Path

from roadwatch.atomic import replacing


def write_durably(path: Path, content: bytes, mode: int = 0o644) -> None:
    with replacing(path) as draft, open(draft, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(content)
        file.flush()
        if draft != path:  # not a pipe or a device
            os.fchmod(file.fileno(), mode)
            os.fsync(file.fileno())
    sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def make_folder(path: Path, mode: int = 0o755) -> None:
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(mode, exist_ok=True)
        path.chmod(mode)
        sync_folder(path.parent)
