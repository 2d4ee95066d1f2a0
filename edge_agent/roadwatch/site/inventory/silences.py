"""The devices that talk steadily, and the class Device Silent."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field

from roadwatch.base.text import duration_text
from roadwatch.decode.packet import SECOND, mac_text
from roadwatch.incidents.classes import DEVICE_SILENT
from roadwatch.site.inventory.clock import DAY, HOUR, MINUTE
from roadwatch.site.inventory.context import Context
from roadwatch.site.inventory.devices import Devices, main_address
from roadwatch.site.inventory.entries import LASTING_DAYS, State
from roadwatch.site.inventory.findings import NO_ROW, Finding, reason

MAX_TALKERS = 64
KEPT_HOURS, NEEDED_HOURS = 7 * 24, 36
LONGEST_USUAL_GAP = 10 * MINUTE
GAPS, LEAST_WAIT = 2.5, 50  # it is silent after so many usual gaps, and so many seconds
BOOTING = 5 * MINUTE  # after a start, or an outage of the whole link, the devices may be starting too
LOOK_AGAIN, AWAIT_WITNESS = 15, 3  # seconds


@dataclass(slots=True)
class Talker:
    """For each hour, in seconds: its longest gap, and the longest while the link was alive."""

    gaps: "array[float]" = field(default_factory=lambda: array("f"))
    lapses: "array[float]" = field(default_factory=lambda: array("f"))
    usual_gap: float | None = None  # None unless it is steady
    spare_until: int = 0  # monotonic
    is_link_out: bool = False

    def add_hour(self, gap: float, lapse: float) -> None:
        self.gaps.append(gap)
        self.lapses.append(lapse)
        del self.gaps[:-KEPT_HOURS], self.lapses[:-KEPT_HOURS]

    def assess(self) -> None:
        """One lapse in a week may be an accident. Two are a habit."""
        usual = median(self.gaps)
        wait = wait_for(usual)
        is_steady = len(self.gaps) >= NEEDED_HOURS and sum(lapse > wait for lapse in self.lapses) <= 1
        self.usual_gap = usual if is_steady and usual <= LONGEST_USUAL_GAP else None


def median(values: Sequence[float]) -> float:
    """That of `statistics` or of numpy would import half a MiB or more."""
    ordered, middle = sorted(values), len(values) // 2
    return (ordered[middle] + ordered[~middle]) / 2


def wait_for(usual_gap: float) -> float:
    return max(LEAST_WAIT, GAPS * usual_gap)


class Silences:
    """A router is left out, since it falls silent whenever its uplink does."""

    def __init__(self, context: Context, devices: Devices) -> None:
        self.talkers: dict[int, Talker] = {}
        self.silent: dict[int, int] = {}  # with when each was last heard
        self._context, self._devices = context, devices
        self._began = self._booted = self._hour_began = 0

    def begin(self, *, is_unbroken: bool) -> None:
        """`is_unbroken` where a capture carries straight on from the last."""
        self._booted = self._context.clock.now + (0 if is_unbroken else BOOTING * SECOND)
        self._began = self._hour_began = self._context.clock.now
        self._look()

    def end_hour(self) -> None:
        context, devices = self._context, self._devices.entries.all
        was_alive = context.listener.link_heard > self._hour_began and context.clock.now - self._began >= HOUR * SECOND
        self._hour_began = context.clock.now
        for mac, device in devices.items():
            gaps = context.listener.take_gaps(mac)
            if gaps and device.state is not State.VISITOR and len(self.talkers) < MAX_TALKERS:
                self.talkers.setdefault(mac, Talker())
            if (talker := self.talkers.get(mac)) and mac not in self.silent and (gaps or was_alive):
                talker.add_hour(*(gap / SECOND for gap in gaps or (HOUR * SECOND,) * 2))
                talker.assess()
        for mac, talker in list(self.talkers.items()):
            one = devices.get(mac)
            is_gone = not one or one.is_router or context.clock.age - one.last > LASTING_DAYS * DAY
            if is_gone or median(talker.gaps) > LONGEST_USUAL_GAP:
                del self.talkers[mac]
                self._end(mac)

    def _look(self) -> None:
        waits = [self._judge(mac, one, one.usual_gap) for mac, one in self.talkers.items() if one.usual_gap]
        self._context.clock.after(min([BOOTING, *waits]), self._look)

    def _judge(self, mac: int, talker: Talker, usual_gap: float) -> float:
        """Returns the seconds until it needs another look."""
        listener, now = self._context.listener, self._context.clock.now
        heard = listener.device_heard(mac)
        if self.silent.get(mac, heard) != heard:
            self._end(mac)
        since, witness_gap = heard or self._booted, self._shortest_other_gap(mac)
        outage = now - max(listener.link_heard, self._began)
        if witness_gap and outage > wait_for(witness_gap) * SECOND:
            # It may not be due yet, and its next turn may come long after the link is back.
            talker.spare_until = now + max(round((usual_gap + LOOK_AGAIN) * SECOND), min(outage, BOOTING * SECOND))
            return LOOK_AGAIN
        if (left := max(since + wait_for(usual_gap) * SECOND, talker.spare_until) - now) > 0:
            talker.is_link_out = False
            return left / SECOND
        has_witness = listener.link_heard > since + (usual_gap + 1) * SECOND
        # A fast talker may be all that a quiet link carries. Slower ones would be reported for every outage.
        is_the_only_fast_one = wait_for(usual_gap) == LEAST_WAIT and not 0 < witness_gap < LEAST_WAIT
        needs_no_witness = heard and is_the_only_fast_one and max(talker.gaps) <= LEAST_WAIT
        if not (has_witness or needs_no_witness):
            talker.is_link_out |= outage > (witness_gap + 1) * SECOND
            return LOOK_AGAIN if talker.is_link_out else AWAIT_WITNESS
        if talker.is_link_out:
            talker.is_link_out, talker.spare_until = False, now + min(now - since, BOOTING * SECOND)
        elif self._context.clock.is_judging:
            self._report(mac, heard, usual_gap, len(talker.gaps))
        return LOOK_AGAIN

    def _shortest_other_gap(self, mac: int) -> float:
        """Of the other steady talkers, or 0 if there is none. A link that is silent for longer is out."""
        others = (one.usual_gap for other, one in self.talkers.items() if other != mac and other not in self.silent)
        return min(filter(None, others), default=0)

    def _report(self, mac: int, heard: int, usual_gap: float, hours: int) -> None:
        context, device = self._context, self._devices.entries.all.get(mac)
        if not device or device.state is not State.KNOWN:
            return
        self.silent[mac] = heard
        if context.findings.is_open(DEVICE_SILENT, mac):
            return
        since = heard or self._began
        seconds = round((context.clock.now - since) / SECOND)
        silence = f"{mac_text(mac)} has sent nothing for {duration_text(seconds)}"
        habit = f"over {duration_text(hours * HOUR)}, its longest gap in an hour was usually {duration_text(usual_gap)}"
        reasons = [reason("silence", text, seconds, round(usual_gap, 3)) for text in (silence, habit)]
        row = NO_ROW._replace(mac=mac, dst=main_address(device))
        context.findings.report(Finding(DEVICE_SILENT, mac, row, reasons, since, lambda: context.clock.now))

    def _end(self, mac: int) -> None:
        self.silent.pop(mac, None)
        self._context.findings.close(DEVICE_SILENT, mac)
