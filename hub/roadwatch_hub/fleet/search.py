"""Turns a filter of incidents into conditions, and chooses the indexes by which to meet them.

Each index holds the columns that are commonly filtered by, so that counting reads no row. SQLite is told which to use:
it cannot know that one address is on a million incidents and the next on three. PostgreSQL chooses for itself.
"""

import re
from contextlib import suppress
from ipaddress import IPv4Network, ip_address
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, and_, false, func, or_, select

from roadwatch_hub.fleet.models import IncidentFilter
from roadwatch_hub.store.tables import incidents, units

Condition = ColumnElement[bool]
STATUSES = {"open": ("new", "acknowledged"), "closed": ("real", "false")}
MAX_CLASSES, MAX_WORDS = 200, 6
ADDRESS_START = re.compile(r"[0-9]{1,3}\.[0-9./]*|[0-9a-f]*:[0-9a-f:./]*")
# From the one that narrows most.
INDEXES = ("id", "attacker", "address", "unit", "ongoing", "class_name", "several", "status", "first_seen")
PLACE_INDEXES = INDEXES[:4]  # these do not give incidents in order of time

column = incidents.c


class Term(NamedTuple):
    index_name: str  # one of INDEXES
    condition: Condition
    halves: tuple[Condition, Condition] | None = None  # of an address: as the attacker, and as the victim


class Search:
    def __init__(self, db: Connection, wanted: IncidentFilter) -> None:
        terms = [*_filter_terms(wanted), *_text_terms(db, wanted.q)]
        self._terms = sorted(terms, key=lambda term: INDEXES.index(term.index_name))
        self.conditions = [term.condition for term in self._terms]
        self.index = self._terms[0].index_name if self._terms else "first_seen"

    def parts(self, *columns: Any) -> list[Select[*tuple[Any, ...]]]:
        """Queries that between them give each incident once."""
        if self._terms and (halves := self._terms[0].halves):
            (attacks, suffers), rest = halves, self.conditions[1:]
            attacks_not = or_(column.attacker.is_(None), ~attacks)
            return [
                by_index("attacker", *columns).where(attacks, *rest),
                by_index("victim", *columns).where(suffers, attacks_not, *rest),
            ]
        if self.index == "several":  # only the index by time holds all their columns
            return [self.by_time(*columns)]
        return [by_index(self.index, *columns).where(*self.conditions)]

    def by_time(self, *columns: Any) -> Select[*tuple[Any, ...]]:
        return by_index("ongoing" if self.index == "ongoing" else "first_seen", *columns).where(*self.conditions)


def by_index(index: str, *columns: Any) -> Select[*tuple[Any, ...]]:
    hint = "NOT INDEXED" if index == "id" else f"INDEXED BY incidents_by_{index}"
    return select(*columns).select_from(incidents).with_hint(incidents, hint, "sqlite")


def class_names(db: Connection) -> list[str]:
    """Steps through the index from one name to the next, where DISTINCT would read all of it."""
    names: list[str] = []
    least = select(func.min(column.class_name))
    while len(names) < MAX_CLASSES and (name := db.scalar(least.where(column.class_name > max(names, default="")))):
        names.append(name)
    return names


def _filter_terms(wanted: IncidentFilter) -> list[Term]:
    exact = {name: getattr(wanted, name) for name in ("class_name", "unit", "attacker")}
    terms = [Term(name, column[name] == value) for name, value in exact.items() if value is not None]
    if wanted.status:
        terms.append(Term("status", column.status.in_(STATUSES.get(wanted.status, [wanted.status]))))
    if wanted.group is not None:
        terms.append(Term("unit", column.unit.in_(select(units.c.name).where(units.c.group == wanted.group))))
    if wanted.ongoing:
        terms.append(Term("ongoing", and_(column.ongoing)))
    elif wanted.ongoing is not None:
        terms.append(Term("first_seen", ~and_(column.ongoing)))
    if wanted.severity:
        terms.append(Term("first_seen", column.severity <= wanted.severity))
    if wanted.since is not None:
        terms.append(Term("first_seen", column.first_seen >= wanted.since))
    if wanted.until is not None:
        terms.append(Term("first_seen", column.first_seen < wanted.until))
    return terms


def _text_terms(db: Connection, text: str) -> list[Term]:
    """The text as a whole if that names anything, and otherwise each of its words."""
    if not (words := text.split()):
        return []
    classes = class_names(db)
    if len(words) > 1 and (whole := _term_for(db, " ".join(words), classes)):
        return [whole]
    return [_term_for(db, word, classes) or Term("id", false()) for word in words[:MAX_WORDS]]


def _term_for(db: Connection, word: str, classes: list[str]) -> Term | None:
    found = []
    number = int(word[1:]) if re.fullmatch(r"#[0-9]{1,18}", word) else -1
    if ids := db.scalars(select(column.id).where((column.key == word) | (column.id == number)).limit(1000)).all():
        return Term("id", column.id.in_(ids))
    if ADDRESS_START.fullmatch(word.lower()):
        halves = _within(column.attacker, word.lower()), _within(column.victim, word.lower())
        found.append(Term("address", or_(*halves), halves))
    named = select(units.c.name).where(or_(*(units.c[n].icontains(word, autoescape=True) for n in ("name", "group"))))
    if db.scalar(named.limit(1)):
        found.append(Term("unit", column.unit.in_(named)))
    if matching := [name for name in classes if word.casefold() in name.casefold()]:
        found.append(Term("class_name", column.class_name.in_(matching)))
    if len(found) > 1:
        return Term("several", or_(*(term.condition for term in reversed(found))))
    return found[0] if found else None


def _within(party: ColumnElement[Any], text: str) -> Condition:
    """A whole address, an IPv4 prefix, or else the start of an address or a MAC."""

    def starts_with(start: str) -> Condition:
        return and_(party >= start, party < f"{start}~")

    with suppress(ValueError):
        if not text.endswith(":"):
            return party == str(ip_address(text))
    with suppress(ValueError):
        prefix = IPv4Network(text, strict=False)
        whole, spare = divmod(prefix.prefixlen, 8)
        octets = str(prefix.network_address).split(".")
        if whole == 4:
            return party == str(prefix.network_address)
        start = "".join(f"{octet}." for octet in octets[:whole])
        nexts = [f"{start}{int(octets[whole]) + step}" for step in range(256 >> spare)]
        narrower = party.in_([*nexts, str(prefix)]) if whole == 3 else or_(*(starts_with(f"{one}.") for one in nexts))
        return starts_with(start) if whole and not spare else and_(starts_with(start), narrower)
    return starts_with(text)
