"""Traffic that the operator declares to be normal. docs/operate/expected-traffic.md says what that covers."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from roadwatch.base.text import printable
from roadwatch.errors import InputError
from roadwatch.incidents.classes import KNOWN_CLASSES

MAX_DECLARATIONS = 64  # each is one bit of a word

Range = tuple[int, int]  # the first and the last of a range of numbers
EVERYTHING: Range = 0, (1 << 128) - 1
# Addresses are numbered as IPv6, with IPv4 mapped into it.
SOLICITED_NODES: Range = 0xFF02 << 112 | 0x1FF << 24, 0xFF02 << 112 | 0x1FFFFFFFF

log = logging.getLogger(__name__)


def port_range(protocol: int, first: int = 0, last: int = 0xFFFF) -> Range:
    return protocol << 16 | first, protocol << 16 | last


@dataclass(frozen=True)
class Declaration:
    name: str
    packets_per_minute: int
    sources: tuple[Range, ...] = ()
    macs: tuple[Range, ...] = ()
    targets: tuple[Range, ...] = (EVERYTHING,)
    ports: tuple[Range, ...] = (EVERYTHING,)
    classes: tuple[str, ...] = ()  # none means all

    @cached_property
    def over_ceiling_text(self) -> str:
        ceiling = f"{self.packets_per_minute:,} packets a minute"
        return f'the traffic declared as "{printable(self.name)}" passed its ceiling of {ceiling}'


def all_in_force(*groups: Iterable[Declaration]) -> tuple[Declaration, ...]:
    """Declarations from several places. Earlier ones go first, where names clash or there are too many."""
    by_name: dict[str, Declaration] = {}
    for one in (one for group in groups for one in group):
        if len(by_name) == MAX_DECLARATIONS or by_name.setdefault(one.name, one) is not one:
            why = "another has its name" if one.name in by_name else f"there may be at most {MAX_DECLARATIONS}"
            log.warning('the declaration "%s" is not in force: %s', one.name, why)
    return tuple(by_name.values())


def check_classes(declarations: Sequence[Declaration], of_bundle: Iterable[str], file: str) -> None:
    """A misspelt class would suppress nothing, and the operator would be left to wonder why."""
    known = list(dict.fromkeys([*KNOWN_CLASSES, *of_bundle]))
    for number, declaration in enumerate(declarations, 1):
        for place, name in enumerate(declaration.classes, 1):
            if name not in known:
                raise InputError(
                    f"{file}: [[expected]] number {number}: item {place} of classes must be one of {', '.join(known)}"
                )
