"""Reads a labels.csv: which captures there are, and who attacks whom in each, and when."""

import csv
import logging
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from ipaddress import IPv4Network, IPv6Network, ip_network
from itertools import islice
from pathlib import Path

from roadwatch.errors import InputError
from roadwatch.incidents.classes import KNOWN_CLASSES
from roadwatch.models.manifest import BENIGN
from roadwatch.tables.columns import words
from roadwatch.tables.header import TITLE_LINES, possible_headers
from roadwatch.tables.rows import RowReader
from roadwatch_train.data.captures.label_times import to_seconds
from roadwatch_train.data.tables.labels import label_key

SIMULATED = "simulated"  # the network of everything that `roadwatch simulate` writes
SEPARATORS = ",;\t"
MAC = re.compile(r"([0-9a-f]{2}[:-]){5}[0-9a-f]{2}", re.IGNORECASE)
YES_OR_NO = {"": True, "yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}
SPELLINGS = {label_key(name): name for name in (BENIGN, *KNOWN_CLASSES)}
SPELLINGS |= dict.fromkeys(("normal", "ordinary", "benigntraffic", "normaltraffic", "noattack", "none"), BENIGN)
COLUMNS = "file", "network", "class", "also", "attacker", "victim", "start", "end", "required"
# Plain variants of the columns' names, by their letters alone.
OTHER_NAMES = {
    "file": ("files", "filename", "filepath"),
    "network": ("networks",),
    "class": ("classname", "label"),
    "attacker": ("attackers", "attackerip", "attackerips", "attackeraddress"),
    "victim": ("victims", "victimip", "victimips", "victimaddress"),
    "start": ("starttime", "starts"),
    "end": ("endtime", "ends"),
}
# Not read, and no fault. `simulate` and the hub's export of false incidents write the last four.
REMARKS = "note", "notes", "comment", "comments", "description", "scene", "seed", "incident", "reported"
NEARLY, NEARLY_A_CLASS = 0.75, 0.85  # by difflib's likeness
MEASUREMENTS = 3  # columns of numbers, besides those above, that make a file a table of flows

Prefix = IPv4Network | IPv6Network

log = logging.getLogger("roadwatch")


@dataclass(frozen=True)
class Attack:
    name: str
    also: tuple[str, ...] = ()
    attackers: tuple[Prefix, ...] = ()  # with no MACs either, sources are spoofed or unknown
    macs: tuple[int, ...] = ()  # of link-layer attackers and V2X stations
    victims: tuple[Prefix, ...] = ()
    start: float = 0.0
    end: float = math.inf
    required: bool = True


@dataclass(frozen=True)
class Capture:
    name: str
    path: Path
    network: str
    attacks: tuple[Attack, ...]

    @property
    def simulated(self) -> bool:
        return self.network == SIMULATED


def lists_captures(path: Path) -> bool:
    """Whether it is meant for a labels.csv, and not for a table of flows, which may have a `file` column too."""
    if not path.is_file():  # a pipe can be read only once
        return path.is_dir() and lists_captures(path / "labels.csv")
    with path.open(encoding="utf-8-sig", errors="replace") as file, suppress(csv.Error, InputError):
        reader = RowReader(file)
        for line in islice(reader, TITLE_LINES):
            for header in possible_headers(line, reader.line):
                columns = _standard(header.cells)
                if len(columns) > 1 and any(map(_nearly, columns, ["file"] * len(columns))):
                    row = next(filter(any, reader.rows(header.separator)), [])
                    others = (cell for name, cell in zip(columns, row, strict=False) if name not in COLUMNS)
                    return sum(bool(re.fullmatch(r"[-+\d.,eE]+", cell)) for cell in others) < MEASUREMENTS
    return False


def label_files(paths: Sequence[Path]) -> list[Path]:
    """The labels.csv files that these are, or hold. Empty where they are tables of flows."""
    listing = [path for path in paths if lists_captures(path)]
    if listing and (tables := [path for path in paths if path not in listing]):
        raise InputError(f"{listing[0]} lists captures, but {tables[0]} does not; give captures or tables, not both")
    files = [path / "labels.csv" if path.is_dir() else path for path in listing]
    return list({file.resolve(): file for file in files}.values())


def read_labels(path: Path) -> list[Capture]:
    networks: dict[str, str] = {}
    attacks: dict[str, list[Attack]] = {}
    spellings: dict[str, str] = {}
    for line, row in _rows(path):
        try:
            name, network = row["file"].replace("\\", "/"), row.get("network", "")
            if not name or not row["class"]:
                raise ValueError("both file and class are needed")
            if not (path.parent / name).is_file():
                raise ValueError(f"{path.parent / name} is not a file")
            if network and (networks.get(name) or network) != network:
                raise ValueError(f"{name} is already in network {networks[name]!r}")
            networks[name] = network or networks.get(name, "")
            attack = _attack(row, spellings)
        except ValueError as error:
            raise InputError(f"{path}, line {line}: {error}") from error
        attacks.setdefault(name, []).extend([attack] if attack.name != BENIGN else [])
    if not attacks:
        raise InputError(f"{path}: lists no captures")
    for key in spellings:
        for near in get_close_matches(key, SPELLINGS, 1, NEARLY_A_CLASS):
            log.warning("%s: %r is taken for a class of your own; is it %r?", path, spellings[key], SPELLINGS[near])
    return [Capture(name, path.parent / name, networks[name], tuple(found)) for name, found in attacks.items()]


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield from _named_rows(path, RowReader(file))
    except UnicodeDecodeError as error:
        raise InputError(f'{path}: is not UTF-8 text; save it as "CSV UTF-8"') from error
    except csv.Error as error:
        raise InputError(f"{path}: cannot be read as a table ({error})") from error


def _named_rows(path: Path, reader: RowReader) -> Iterator[tuple[int, dict[str, str]]]:
    separator, columns = _header(path, reader)
    for cells in reader.rows(separator):
        cells = [cell.strip() for cell in cells]
        if any(cells[len(columns) :]):
            raise InputError(f"{path}, line {reader.line}: has more cells than the header")
        if any(cells) and _standard(cells) != columns:
            yield reader.line, dict.fromkeys(columns, "") | dict(zip(columns, cells, strict=False))


def _header(path: Path, reader: RowReader) -> tuple[str, list[str]]:
    """The first line that names both mandatory columns also shows the separator."""
    nearest: list[str] = []
    for line in reader:
        for separator in SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            columns = _standard(cells)
            if {"file", "class"} <= set(columns):
                if repeated := [column for column in columns if column and columns.count(column) > 1]:
                    raise InputError(f"{path}, line {reader.line}: has two columns named {repeated[0]!r}")
                _name_unread(path, columns)
                return separator, columns
            if not nearest and len(columns) > 1 and {"file", "class"} & set(columns):
                nearest = columns
    _refuse_misspelt(path, nearest)
    raise InputError(f"{path}: has no header with the columns `file` and `class`, so it is no labels.csv")


def _standard(cells: list[str]) -> list[str]:
    """A variant stands for a column only where the header lacks the column itself."""
    letters = ["".join(words(cell)) for cell in cells]
    names = {other: name for name, others in OTHER_NAMES.items() if name not in letters for other in others}
    names |= {name: name for name in COLUMNS}
    return [names.get(plain, cell.strip().casefold()) for plain, cell in zip(letters, cells, strict=True)]


def _nearly(column: str, name: str) -> bool:
    return bool(get_close_matches(column, [name], 1, NEARLY))


def _refuse_misspelt(path: Path, columns: list[str]) -> None:
    for column in (column for column in columns if column not in COLUMNS):
        if meant := next((name for name in COLUMNS if name not in columns and _nearly(column, name)), None):
            raise InputError(f"{path}: has a column {column!r} but none named {meant!r}; rename it")


def _name_unread(path: Path, columns: list[str]) -> None:
    _refuse_misspelt(path, columns)
    if unread := [column for column in columns if column and column not in (*COLUMNS, *REMARKS)]:
        log.warning("%s: %s is not read; the columns are %s", path, ", ".join(map(repr, unread)), ", ".join(COLUMNS))


def _class_of(text: str, spellings: dict[str, str]) -> str:
    """A known class is told by its letters alone. One of the user's own keeps its first spelling, and its signs."""
    name = " ".join(text.split())
    return SPELLINGS.get(label_key(name)) or spellings.setdefault(re.sub(r"[\s_-]", "", name.casefold()), name)


def _attack(row: dict[str, str], spellings: dict[str, str]) -> Attack:
    name, *also = (
        _class_of(text, spellings) for text in (row["class"], *filter(str.strip, row.get("also", "").split("|")))
    )
    attackers, required = row.get("attacker", "").split(), row.get("required", "").casefold()
    if required not in YES_OR_NO:
        raise ValueError(f"required is {required!r}; write yes or no")
    attack = Attack(
        name=name,
        also=tuple(also),
        attackers=tuple(
            ip_network(host, strict=False) for host in attackers if host != "*" and not MAC.fullmatch(host)
        ),
        macs=tuple(int(re.sub("[:-]", "", host), 16) for host in attackers if MAC.fullmatch(host)),
        victims=tuple(ip_network(host, strict=False) for host in row.get("victim", "").split() if host != "*"),
        start=to_seconds(row.get("start") or "0"),
        end=to_seconds(row["end"]) if row.get("end") else math.inf,
        required=YES_OR_NO[required],
    )
    if attack.end < attack.start:
        raise ValueError("the attack ends before it starts")
    return attack
