"""Whether newcomers keep arriving in some part of the site. Such a part is open, and raises nothing."""

from roadwatch.site.inventory.clock import DAY, HOUR

# A part is a MAC, for that device's connections; a /24, for its devices; or one of these.
SUBNET = 1 << 48  # plus the first three bytes of its addresses
LINK, SERVERS, OUTSIDE = (2 << 48) + 0, (2 << 48) + 1, (2 << 48) + 2

MEMORY = 7 * DAY // HOUR
# Each hour with an arrival has a weight. Those that were reported count for less, or a few intrusions would do.
OPEN, UNREPORTED, REPORTED = 12, 4, 1
MAX_PARTS = 256


class Churn:
    def __init__(self) -> None:
        self.hours: dict[int, dict[int, int]] = {}  # by part, least recently used first: the weight of each hour

    def note(self, part: int, age: int, *, is_reported: bool) -> None:
        """On the first day everything is new, so that does not count."""
        if age >= DAY:
            self.add(part, age // HOUR, REPORTED if is_reported else UNREPORTED)

    def add(self, part: int, hour: int, weight: int) -> None:
        hours = self.hours[part] = self.hours.pop(part, {})
        hours.setdefault(hour, weight)
        if len(hours) > OPEN:
            del hours[next(iter(hours))]
        if len(self.hours) > MAX_PARTS:
            del self.hours[next(one for one in self.hours if one < LINK)]

    def is_open(self, part: int, age: int) -> bool:
        hours, forgotten = self.hours.get(part), age // HOUR - MEMORY
        return hours is not None and sum(weight for hour, weight in hours.items() if hour > forgotten) >= OPEN

    def forget_stale(self, age: int) -> None:
        self.hours = {part: hours for part, hours in self.hours.items() if age // HOUR - max(hours) < MEMORY}
