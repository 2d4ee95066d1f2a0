"""The live agent's time, which goes on evenly when the system clock is set.

It starts out equal to the system clock. The kernel stamps packets by the system clock, so after a step their stamps
are converted on the way in, and the times in alerts are converted back on the way out.
"""

import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from roadwatch.base.system_clock import EARLIEST, boot_id, is_synchronized
from roadwatch.events import Boot, Counts, time_text

SMALLEST_STEP = 2000  # microseconds. Slewing moves both clocks alike, so only the reading of them is inexact.
REMEMBERED_SETTINGS = 4  # packets that were stamped under any of these may still be in the ring
SECOND = 1_000_000

AnyEvent = TypeVar("AnyEvent", bound=Boot)


def wall_clock() -> int:
    """The system clock, in microseconds. It may step either way, so it serves only for times that are printed."""
    return time.time_ns() // 1000


def boot_clock() -> int:
    """Monotonic, and unlike `time.monotonic` it counts the time that a parked vehicle's unit spends suspended."""
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME) // 1000


class _Setting(NamedTuple):
    correction: int  # the system clock less steady time
    earliest: int  # the steady time from which it may have held


class SteadyClock:
    def __init__(
        self,
        wall: Callable[[], int] = wall_clock,
        monotonic: Callable[[], int] = boot_clock,
        synchronized: Callable[[], bool] = is_synchronized,
    ) -> None:
        self._wall, self._monotonic, self._synchronized = wall, monotonic, synchronized
        self._now, since_boot = self._read_both()
        self._boot = self._now - since_boot
        self._settings = deque([_Setting(0, self._now)], REMEMBERED_SETTINGS)
        self._steps = {"steps_back": 0, "steps_forward": 0}
        self._was_set = synchronized()

    @property
    def correction(self) -> int:
        """What to add to a steady time to print it, as of the last reading."""
        return self._settings[-1].correction

    @property
    def is_set(self) -> bool:
        """Whether the system clock had been synchronized or set, as of the last reading."""
        return self._was_set and self._now + self.correction >= EARLIEST * SECOND

    def mark(self, event: AnyEvent) -> AnyEvent:
        """Adds what places an event's times, unless it has that from an earlier boot."""
        if "boot_id" not in event:
            event["boot_id"], event["clock_set"] = boot_id(), self.is_set
            event["booted_at"] = time_text(self._boot + self.correction)
        return event

    def now(self) -> int:
        synchronized = self._was_set or self._synchronized()  # first, so that the step which came with it is seen
        wall, since_boot = self._read_both()
        former, self._now = self._now, self._boot + since_boot
        step = wall - self._now - self.correction
        if abs(step) >= SMALLEST_STEP:
            self._settings.append(_Setting(wall - self._now, former))
            self._steps["steps_forward" if step > 0 else "steps_back"] += 1
        self._was_set = synchronized or abs(step) >= SECOND  # a modem or `date` sets it without telling the kernel
        return self._now

    def convert(self, stamps: NDArray[np.int64], earliest: int) -> None:
        """Make steady times of the stamps of packets that arrived between `earliest` and now.

        Each goes by the latest setting that puts it at a time when that setting held.
        """
        latest = self.now() + SMALLEST_STEP
        # One that none fits was stamped while the clock was set and set back between two readings.
        steady = np.full_like(stamps, self._now)
        for setting in self._settings:
            times = stamps - setting.correction
            fits = (times >= max(earliest, setting.earliest) - SMALLEST_STEP) & (times <= latest)
            np.copyto(steady, times, where=fits)
        stamps[:] = steady

    def counters(self) -> Counts:
        return dict(self._steps)

    def _read_both(self) -> tuple[int, int]:
        while True:
            before, wall, after = self._monotonic(), self._wall(), self._monotonic()
            if after - before < SMALLEST_STEP // 4:  # else the thread was interrupted, which would look like a step
                return wall, after
