"""A set's sources.csv: where each capture is published, and which of its packets the corpus has."""

import csv
import re
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from roadwatch.errors import InputError
from roadwatch.tables.rows import RowReader
from roadwatch_export.stored.hashes import sha256_of
from roadwatch_train.corpus.cutting import cut_packets, hash_of

SOURCES, LABELS = "sources.csv", "labels.csv"


class Source(NamedTuple):
    file: str  # in the set
    source_repo: str
    source_commit: str
    source_path: str
    licence: str
    first_time: int  # of the first packet that is taken, in microseconds
    packets: int  # taken from there on
    packets_sha256: str  # by `hash_of`
    sha256: str  # of the file that the packaged bundle was trained on; the bundle's provenance has its start


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(RowReader(file).named_rows())


def write_rows(path: Path, columns: Iterable[str], rows: Iterable[Mapping[str, object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(columns), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def read_sources(folder: Path) -> list[Source]:
    sources = []
    for line, row in enumerate(read_rows(folder / SOURCES), start=2):
        try:
            source = Source._make(kind(row[name]) for name, kind in Source.__annotations__.items())
        except (KeyError, ValueError) as error:
            raise InputError(f"{folder / SOURCES}, line {line}: a column is missing or malformed: {error}") from None
        paths = map(PurePosixPath, (source.file, source.source_repo))
        if any(path.is_absolute() or ".." in path.parts for path in paths):
            raise InputError(f"{folder / SOURCES}, line {line}: a path leads out of its folder")
        if not re.fullmatch("[0-9a-f]{40}", source.source_commit):
            raise InputError(f"{folder / SOURCES}, line {line}: the commit is not a whole hash")
        sources.append(source)
    return sources


def record_set(captures: Path, folder: Path) -> None:
    """Writes a set's manifest from its captures, whose own sources.csv needs only the columns up to `licence`."""

    def recorded(row: dict[str, str]) -> dict[str, object]:
        packets = list(cut_packets(path := captures / row["file"]))
        origin = (row[name] for name in Source._fields[: Source._fields.index("first_time")])
        return Source._make([*origin, packets[0].time, len(packets), hash_of(packets), sha256_of(path)])._asdict()

    rows = list(map(recorded, read_rows(captures / SOURCES)))
    folder.mkdir(parents=True, exist_ok=True)
    write_rows(folder / SOURCES, Source._fields, rows)
    (folder / LABELS).write_bytes((captures / LABELS).read_bytes())
