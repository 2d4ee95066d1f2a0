"""The life of an entry of the inventory, be it a device, a server or a connection, and a bounded list of them."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Generic, TypeVar

from roadwatch.site.inventory.clock import DAY, HOUR, LEARNING, MINUTE

PROBATION = HOUR  # in which an attack may yet be recognised
LASTING_DAYS = 3  # after which a change is taken in
CROWD = 64  # entries that arrive within their probation. Of more than that, the brief ones are a flood.
MAX_UNKNOWN = 192
SECOND_HEARING = 20 * MINUTE


class State(IntEnum):
    KNOWN = 0
    ARRIVING = 1  # it came while the site was learning, or into an open set. It is known after its probation.
    NEW = 2  # it came to a closed site, and has been reported if there was enough of it
    VISITOR = 3  # a device on an open link. It is never written to disk.


FORGOTTEN_AFTER = {State.KNOWN: 35 * DAY, State.ARRIVING: DAY, State.NEW: 8 * DAY, State.VISITOR: DAY}


@dataclass(slots=True, eq=False)
class Entry:
    """Its times are ages of the site."""

    state: State
    first: int
    last: int
    hours: int = 1  # in which it was seen
    days: int = 1
    is_hostile: bool = False  # it took part in a recognised attack, so only a dismissal can make it known

    def see(self, age: int) -> None:
        self.hours += (age - self.first) // HOUR != (self.last - self.first) // HOUR
        self.days += (age - self.first) // DAY != (self.last - self.first) // DAY
        self.last = age

    @property
    def is_brief(self) -> bool:
        return self.last - self.first < MINUTE

    @property
    def has_lasted(self) -> bool:
        return self.days >= LASTING_DAYS and self.last - self.first >= LASTING_DAYS * DAY


K = TypeVar("K", bound=Hashable)
E = TypeVar("E", bound=Entry)


class Entries(Generic[K, E]):
    """Those that are not known have room of their own, so no number of them can push out one that is."""

    def __init__(self, max_known: int, on_removal: Callable[[K, E], object]) -> None:
        self.all: dict[K, E] = {}
        self.unknown: dict[K, E] = {}  # oldest first
        self._max_known = max_known
        self._on_removal = on_removal
        self._crowded_until = -1

    @property
    def is_full(self) -> bool:
        return len(self.all) - len(self.unknown) >= self._max_known

    def put(self, key: K, entry: E) -> E:
        if entry.state is not State.KNOWN:
            self._make_room(entry.first)
            self.unknown[key] = entry
        self.all[key] = entry
        return entry

    def pop(self, key: K) -> E:
        self.unknown.pop(key, None)
        return self.all.pop(key)

    def remove(self, key: K) -> None:
        self._on_removal(key, self.pop(key))

    def take_in(self, key: K) -> None:
        if not self.is_full:
            entry = self.unknown.pop(key)
            entry.state, entry.is_hostile = State.KNOWN, False

    def doubtful(self, age: int) -> list[tuple[K, E]]:
        """Those that an attack would count against: the unknown, and the known ones that joined only lately."""
        return [
            (key, entry)
            for key, entry in self.all.items()
            if entry.state is not State.KNOWN or entry.first > max(PROBATION, age - LEARNING)
        ]

    def mark_hostile(self, key: K) -> None:
        entry = self.all[key]
        entry.is_hostile = True
        if entry.state is State.KNOWN:
            self._make_room(entry.last)
        if entry.state is not State.VISITOR:
            entry.state, self.unknown[key] = State.NEW, entry

    def past_probation(self, age: int) -> Iterator[tuple[K, E]]:
        """The unknown entries that may be taken in. What a flood has left is dropped first."""
        for key, entry in list(self.unknown.items()):
            if age - entry.first >= PROBATION and key in self.unknown:  # the caller may remove others
                if self._is_of_a_flood(entry):
                    self.remove(key)
                else:
                    yield key, entry

    def forget_stale(self, age: int) -> None:
        for key in [key for key, entry in self.all.items() if age - entry.last > FORGOTTEN_AFTER[entry.state]]:
            self.remove(key)

    def worth_keeping(self) -> list[tuple[K, E]]:
        return [
            (key, entry)
            for key, entry in self.all.items()
            if entry.state is State.KNOWN or not (entry.state is State.VISITOR or self._is_of_a_flood(entry))
        ]

    def _is_of_a_flood(self, entry: E) -> bool:
        return entry.is_brief and self._crowded_until - 2 * PROBATION <= entry.first <= self._crowded_until

    def _make_room(self, age: int) -> None:
        if len(self.unknown) >= CROWD and age - list(self.unknown.values())[-CROWD].first < PROBATION:
            self._crowded_until = age + PROBATION
        if len(self.unknown) < MAX_UNKNOWN:
            return
        key = self._first_brief(self.unknown, next(iter(self.unknown)))
        entry = self.unknown[key]
        # A large site has more to learn than there is room for. Each must stay long enough to be heard again.
        is_waiting = entry.state is State.ARRIVING and age - entry.first < SECOND_HEARING
        self.remove(self._first_brief(reversed(self.unknown), key) if is_waiting else key)

    def _first_brief(self, keys: Iterable[K], otherwise: K) -> K:
        return next((key for key in keys if self.unknown[key].is_brief), otherwise)
