"""Keeps the ring on the configured interfaces as they come and go, and says how each is doing."""

import logging

from roadwatch.capture.live.interfaces import (
    MAX_INTERFACES,
    Interface,
    LinkMonitor,
    find_interfaces,
    is_pattern,
    matches,
)
from roadwatch.capture.live.kernel_filter import Programs
from roadwatch.capture.live.ring import Ring
from roadwatch.config.settings import Capture
from roadwatch.events import InterfaceStats
from roadwatch.service.silence import Silences

log = logging.getLogger(__name__)


class InterfaceWatcher:
    def __init__(self) -> None:
        self.ring = Ring()
        self.monitor = LinkMonitor()
        self._settings = Capture()
        self._programs: Programs = {}
        self._interfaces: list[Interface] = []
        self._states: dict[str, str] = {}
        self._silences = Silences()
        self._lasting: tuple[str, ...] = ()  # those that were not named, and have been up since `configure`
        self.expected: tuple[str, ...] = ()  # the names and patterns that it is a fault to be without

    def configure(self, settings: Capture, programs: Programs) -> None:
        """If it raises, nothing has changed."""
        former = self._settings
        self._watch(settings, programs, ())
        if (settings.filter, settings.promiscuous) != (former.filter, former.promiscuous):
            self._silences = Silences()  # what they carried before is no guide

    def _watch(self, settings: Capture, programs: Programs, lasting: tuple[str, ...]) -> None:
        interfaces = _find(settings)
        self.ring.watch(interfaces, programs, promiscuous=settings.promiscuous)
        self._settings, self._programs, self._interfaces = settings, programs, interfaces
        if not settings.interfaces:  # a modem is not lost when its channels are watched in its place
            passed_over = {one.name for one in find_interfaces(lasting)} - {one.name for one in interfaces}
            lasting = tuple(name for name in lasting if name not in passed_over)
        present = {one.name: _state(one) for one in interfaces}
        # VPNs and dialled links come and go in ordinary use.
        in_use = [one.name for one in interfaces if _state(one) == "up" and not one.virtual_uplink]
        required = (name for name in dict.fromkeys([*lasting, *in_use]) if not self._is_optional(name))
        self._lasting = tuple(required)[:MAX_INTERFACES]
        named = [name for wanted in settings.interfaces for name in _standing_for(wanted, present)]
        self.expected = tuple(name for name in (*named, *self._lasting) if not self._is_optional(name))
        optional = [name for wanted in settings.optional_interfaces for name in _standing_for(wanted, present)]
        states = dict.fromkeys([*self.expected, *optional], "absent") | present
        gone = [name for name in self._states if not is_pattern(name)]
        for name, state in (dict.fromkeys(gone, "no longer watched") | states).items():
            if state != self._states.get(name):
                is_ordinary = state == "up" or self._is_optional(name)
                log.log(logging.INFO if is_ordinary else logging.WARNING, "interface %s is %s", name, state)
        self._states = states

    def _is_optional(self, name: str) -> bool:
        return matches(name, self._settings.optional_interfaces)

    def follow_changes(self) -> None:
        # Radios send link messages all day that change nothing.
        if self.monitor.drain() or _find(self._settings) != self._interfaces:
            self._watch(self._settings, self._programs, self._lasting)

    def sample(self, now: float) -> None:
        counts = {one.name: (self.ring.received(one), self.ring.counts(one)[2]) for one in self._interfaces}
        self._silences.sample(counts, now)

    def silences(self) -> list[str]:
        """Of the interfaces that are up. One that is down is a problem of its own."""
        up = [name for name, state in self._states.items() if state == "up" and not self._is_optional(name)]
        return [text for name in up if (text := self._silences.describe(name))]

    def reports(self) -> list[InterfaceStats]:
        present = {interface.name: interface for interface in self._interfaces}
        reports = []
        for name, state in self._states.items():
            packets, own, others = self.ring.counts(present[name]) if name in present else (0, 0, 0)
            reports.append(
                InterfaceStats(
                    name=name,
                    state=state,
                    up=state == "up",
                    packets=packets,
                    for_unit=own,
                    for_others=others,
                    silent=state == "up" and bool(self._silences.describe(name)),
                    optional=self._is_optional(name),
                )
            )
        return reports

    def unfiltered(self) -> list[str]:
        """Interfaces on whose link type the filter has no meaning or is too long, or all if it did not compile."""
        readable = [one for one in self._interfaces if one.link]
        return [one.name for one in readable if self._settings.filter and one.link not in self.ring.filtered_links]

    def close(self) -> None:
        self.ring.close()
        self.monitor.close()


def _find(settings: Capture) -> list[Interface]:
    optional = find_interfaces(settings.optional_interfaces) if settings.optional_interfaces else []
    wanted = find_interfaces(settings.interfaces)
    numbers = {one.number for one in wanted}
    return [*wanted, *(one for one in optional if one.number not in numbers)][:MAX_INTERFACES]


def _standing_for(wanted: str, present: dict[str, str]) -> list[str]:
    """A pattern is met by any interface that is up. Failing that, all that it matches are at fault, or it is absent."""
    matched = [name for name in present if matches(name, [wanted])]
    return [name for name in matched if present[name] == "up"] or matched or [wanted]


def _state(interface: Interface) -> str:
    if interface.link is None:
        return "of a link type that cannot be read"
    return "up" if interface.running else "down"
