"""Keeps the demo and a real fleet out of each other's data folder."""

from pathlib import Path

from roadwatch.base.atomic import make_folder, write_durably
from roadwatch.errors import InputError
from roadwatch_hub.hub import SQLITE_FILE
from roadwatch_hub.settings import FILE_NAME

MARK = "simulated"
_FILLING, _FILLED = b"This is the folder of a demo that is being made.\n", b"This is the folder of a demo.\n"
_OF_A_HUB = (SQLITE_FILE, f"{SQLITE_FILE}-wal", f"{SQLITE_FILE}-shm", "admin-token")


def refuse_demo(data: Path) -> None:
    """For every use of a folder but the demo's own."""
    if _mark(data):
        raise InputError(f"{data} holds the simulated fleet; add --demo, or name another folder for a real one")


def claim(data: Path) -> bool:
    """Returns whether the folder is filled already. What is left of a filling that was cut short is deleted."""
    if _mark(data) == _FILLED:
        return True
    if _mark(data):
        for name in _OF_A_HUB:
            (data / name).unlink(missing_ok=True)
    elif any((data / name).exists() for name in (*_OF_A_HUB, FILE_NAME, MARK)):
        raise InputError(f"{data} is a real hub's folder; give the demo a new one")
    make_folder(data, 0o700)
    write_durably(data / MARK, _FILLING)
    return False


def mark_filled(data: Path) -> None:
    write_durably(data / MARK, _FILLED)


def _mark(data: Path) -> bytes | None:
    path = data / MARK
    return content if path.is_file() and (content := path.read_bytes()) in (_FILLING, _FILLED) else None
