"""Events from before the clock was set."""

from datetime import UTC, datetime

import pytest

from roadwatch import wire
from roadwatch.events import time_text
from roadwatch.service.steady_clock import SECOND, SteadyClock

BOOT = int(datetime(2026, 3, 2, 5, 30, tzinfo=UTC).timestamp()) * SECOND


class Bus:
    def __init__(self, error):
        self.since_boot, self.error, self.synchronized = 20 * SECOND, error, False
        self.clock = SteadyClock(self.wall, lambda: self.since_boot, lambda: self.synchronized)

    def wall(self):
        return BOOT + self.since_boot + self.error

    def event(self, since_boot):
        self.since_boot = since_boot * SECOND
        self.clock.now()
        return self.clock.mark({"timestamp": time_text(self.wall())})


@pytest.mark.parametrize(
    ("error", "by_ntp"), [(-BOOT, True), (-8 * 3600 * SECOND, False), (3600 * SECOND, False), (0, True)]
)
def test_they_are_placed_by_any_later_event_of_the_same_boot(error, by_ntp):
    bus = Bus(error)
    early = bus.event(60)
    bus.error, bus.synchronized = 0, by_ntp
    bus.event(300)
    bus.synchronized = False  # the kernel forgets it after some hours with no server
    late = bus.event(40_000)
    assert (early["clock_set"], late["clock_set"], early["boot_id"]) == (False, True, late["boot_id"])
    placed = datetime.fromisoformat(early["timestamp"]) + wire.clock_error(early["booted_at"], late["booted_at"])
    assert placed == datetime(2026, 3, 2, 5, 31, tzinfo=UTC)


def test_a_clock_that_is_set_to_long_ago_is_not_set_and_an_earlier_boots_marks_stay():
    bus = Bus(0)
    bus.error = -BOOT
    assert not bus.event(60)["clock_set"]
    assert bus.clock.mark({"boot_id": "earlier"}) == {"boot_id": "earlier"}
