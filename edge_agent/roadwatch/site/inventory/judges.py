"""Joins the listener to the judges of devices, servers, silences and connections, and keeps their timetable."""

import logging
from collections.abc import Callable

from roadwatch.base.text import duration_text
from roadwatch.decode.packet import SECOND
from roadwatch.meter.batch import Subject
from roadwatch.site.inventory.clock import HOUR, MINUTE, SiteClock
from roadwatch.site.inventory.connections.judge import Connections
from roadwatch.site.inventory.context import Context
from roadwatch.site.inventory.devices import Devices
from roadwatch.site.inventory.findings import Findings
from roadwatch.site.inventory.listening.listener import Listener
from roadwatch.site.inventory.listening.notices import ConversationNotice, DeviceNotice, Interest
from roadwatch.site.inventory.servers import Servers
from roadwatch.site.inventory.silences import Silences

TEND_EVERY = 5 * MINUTE
UNBROKEN = 20  # seconds between two captures

log = logging.getLogger(__name__)


class Judges:
    def __init__(self, findings: Findings, suppresses: Callable[[Subject, str], bool]) -> None:
        self.resumes_from: int | None = None  # a packet time, since which the site counts as watched
        self.attacked_until = 0  # monotonic
        self._clock = findings.clock = SiteClock()
        self.listener = Listener(self.pass_time, self._notice_device, self._notice_conversation)
        self.context = Context(self._clock, self.listener, findings, suppresses)
        self.devices = Devices(self.context)
        self.servers = Servers(self.context, self.devices)
        self.silences = Silences(self.context, self.devices)
        self.connections = Connections(self.context, self.devices)
        self._hour = 0

    def pass_time(self, now: int, former_offset: int, offset: int) -> None:
        clock = self._clock
        if clock.now:
            clock.run_until(now, former_offset)
            clock.add_silence(former_offset - offset)
            clock.move_to(now, offset)
        else:
            self._begin(now, offset)
        self.listener.due = clock.next_timer

    def mark_attackers(self) -> None:
        self.context.attacked.advance(self._clock.now)
        if self.attacked_until >= self._clock.now - TEND_EVERY * SECOND:
            for judge in (self.devices, self.servers, self.connections):
                judge.mark_attackers()

    def _begin(self, now: int, offset: int) -> None:
        clock = self._clock
        clock.move_to(now, offset)
        if clock.age:
            clock.start_ageing()
        gap = -1 if self.resumes_from is None else now - offset - self.resumes_from
        if gap < -UNBROKEN * SECOND:
            log.warning(
                "this traffic begins %s before the end of what the site has learnt; it is learnt as if it came later",
                duration_text(-gap / SECOND),
            )
        clock.add_silence(gap)
        self._hour = clock.age // HOUR
        self.silences.begin(is_unbroken=0 <= gap < UNBROKEN * SECOND)
        clock.after(TEND_EVERY, self._tend)

    def _notice_device(self, notice: DeviceNotice, now: int, offset: int) -> Interest:
        self._clock.move_to(now, offset)
        self._clock.start_ageing()
        interest = self.devices.notice(notice)
        self.servers.notice(notice)
        self.listener.due = self._clock.next_timer
        return interest

    def _notice_conversation(self, notice: ConversationNotice, now: int, offset: int) -> Interest:
        self._clock.move_to(now, offset)
        self._clock.start_ageing()
        interest = self.connections.notice(notice)
        self.listener.due = self._clock.next_timer
        return interest

    def _tend(self) -> None:
        age, judges = self._clock.age, (self.devices, self.servers, self.connections)
        self.mark_attackers()
        for judge in judges:
            if judge.entries.unknown:
                judge.tend()
        self.context.findings.tend()
        if age // HOUR != self._hour:
            self._hour = age // HOUR
            for judge in judges:
                judge.entries.forget_stale(age)
            self.context.churn.forget_stale(age)
            self.silences.end_hour()
        self._clock.after(TEND_EVERY, self._tend)
