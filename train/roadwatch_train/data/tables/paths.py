"""Which files a user's paths stand for."""

import logging
from collections.abc import Sequence
from pathlib import Path

from roadwatch.base.text import printable
from roadwatch.errors import InputError

SUFFIXES = (*(f".{kind}{packed}" for kind in ("csv", "tsv", "log.labeled") for packed in ("", ".gz")), ".parquet")
UNREAD_SUFFIXES = (".xlsx", ".xls", ".ods", ".zip", ".csv.bz2", ".csv.xz", ".csv.zst")

log = logging.getLogger("roadwatch")


def table_files(paths: Sequence[Path]) -> list[Path]:
    files: dict[Path, Path] = {}
    for path in paths:
        found = [file for file in sorted(path.rglob("*")) if _is_table(file)] if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path}: holds no CSV, gzipped CSV, Parquet or conn.log.labeled file")
        files |= {file.resolve(): file for file in found}
    return list(files.values())


def warn_of_other_sheets(paths: Sequence[Path]) -> list[Path]:
    """Files in these folders that may well hold flows, and should not be passed over in silence."""
    sheets = [file for path in paths for file in sorted(path.rglob("*")) if _is_table(file, UNREAD_SUFFIXES)]
    for sheet in sheets:
        log.warning("%s is not read: save it as CSV to use it", printable(str(sheet)))
    return sheets


def short_names(paths: list[Path]) -> list[str]:
    """A report is passed around, so it shows no more of a path than tells the files apart."""
    wholes = [path.absolute().parts for path in paths]
    depth = next(
        depth for depth in range(1, max(map(len, wholes)) + 1) if len({w[-depth:] for w in wholes}) == len(wholes)
    )
    return ["/".join(whole[-depth:]) for whole in wholes]


def _is_table(file: Path, suffixes: tuple[str, ...] = SUFFIXES) -> bool:
    return file.is_file() and file.name.lower().endswith(suffixes) and not file.name.startswith((".", "~$"))
