"""What each column of a header is, as far as its name tells."""

from collections.abc import Sequence
from typing import NamedTuple

from roadwatch.errors import InputError
from roadwatch.tables.columns import (
    ADDRESSES,
    CIC_COLUMNS,
    LABEL,
    OWN_COLUMNS,
    PORTS,
    ROW_ID,
    TIME,
    UNUSED,
    identifying_names,
    plain_name,
    standard_names,
    words,
)
from roadwatch_train.data.tables.dialects import Dialect
from roadwatch_train.data.tables.labels import label_places
from roadwatch_train.data.tables.options import Reading

METERS_COLUMNS = {*CIC_COLUMNS, *OWN_COLUMNS}
OTHER_LABEL, IDENTIFIER, UNWANTED = "is another label", "identifies a flow, a host or a moment", "was to be ignored"
_LABEL_WORDS = {"label", "labels", "class", "attack", "malicious", "category", "subcategory", "verdict"}
_LABEL_NAMES = {"target", "y", "type", "cat", "sub cat", "subtype", "anomaly", "is anomaly", "outcome"}
_LAST_WORDS = {"id", "uid", "uuid", "ip", "addr", "address", "mac", "port", "host", "hostname", "timestamp", "date"}
_IDENTIFYING_NAMES = {"index", "time", "end", "end time", "first seen", "last seen", "file", "dataset", "seq"}


class Layout(NamedTuple):
    names: list[str]  # for each place in the header; empty where the column is not read
    label: int
    detail: int | None  # the column that names the attack, where `label` only says that there is one
    numeric: list[str]  # the columns that must hold numbers
    others: list[str]  # those that no meter of ours has, which their cells must explain
    used: set[str]  # those that the user asked for
    left_out: dict[str, str]  # why, by name


def layout_of(header: list[str], dialect: Dialect, reading: Reading) -> Layout:
    label, detail = label_places(header, dialect.details, reading.label_column)
    names = _names(header, dialect)
    used, unwanted = (
        {names[at] for at in places_of(header, one)} for one in (reading.use_columns, reading.ignore_columns)
    )
    if used & {TIME, names[label], names[label if detail is None else detail]}:
        raise InputError("--use-columns: neither the time nor the label can be an input")
    numeric = set() if dialect.is_foreign else {*PORTS, *METERS_COLUMNS}
    known = {TIME, *ADDRESSES, *PORTS, *numeric, *(() if dialect.is_foreign else [ROW_ID])}
    left_out = {}
    for at, name in enumerate(names):
        if at in (label, detail):
            names[at] = ""
        elif name and name not in used and (why := _why_unread(name, dialect, name in unwanted, name in known)):
            left_out[header[at].strip() if name == LABEL else name], names[at] = why, ""
        elif name == LABEL:
            raise InputError(f"--use-columns: {header[at].strip()!r} {OTHER_LABEL}")
    read = [name for name in dict.fromkeys(names) if name]
    if ROW_ID in known.intersection(read):  # --windows reads it, to tell a sample
        left_out[ROW_ID] = UNUSED[ROW_ID]
    others = [name for name in read if name not in known]
    return Layout(names, label, detail, [name for name in read if name in numeric], others, used, left_out)


def places_of(header: list[str], wanted: Sequence[str]) -> list[int]:
    """By the header's spelling, or by the standard one."""
    plain = set(map(plain_name, wanted))
    standard = dict(enumerate(standard_names(header))) | {at: name for name, at in identifying_names(header).items()}
    return [at for at, cell in enumerate(header) if plain & {plain_name(cell), plain_name(standard[at])}]


def _names(header: list[str], dialect: Dialect) -> list[str]:
    if not dialect.is_foreign:
        return standard_names(header)
    # A word such as `duration` means something else to each meter, so only whose flow it is gets a standard name.
    standard = {at: name for name, at in identifying_names(header).items()}
    return [standard.get(at, cell.strip()) for at, cell in enumerate(header)]


def _why_unread(name: str, dialect: Dialect, is_unwanted: bool, is_known: bool) -> str | None:
    plain, its_words = plain_name(name), words(name) or ("",)
    if is_unwanted:
        return UNWANTED
    if is_known:
        return None
    if name in UNUSED and not dialect.is_foreign:
        return UNUSED[name]
    if plain in _LABEL_NAMES or _LABEL_WORDS.intersection(its_words):
        return OTHER_LABEL
    if (
        plain in (*_IDENTIFYING_NAMES, *dialect.identifiers)
        or its_words[-1] in _LAST_WORDS
        or its_words[0] == "unnamed"
    ):
        return IDENTIFIER
    return None
