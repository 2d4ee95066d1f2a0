"""Lays units out on a map with no background. Those that would overlap share one mark, which zooms in on them."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from roadwatch_hub.errors import RequestError
from roadwatch_hub.fleet.models import UNIT_STATES, Place, UnitState

WIDTH, HEIGHT = 100, 62.5  # the shape that parts.css gives it
MARGIN, CELL = 6, 3
SPACING, CROWDED_SPACING, CROWD = 4.5, 8, 100  # in a crowd, most marks are the larger ones that count units
METRES_PER_DEGREE = 111_195
LEAST_SPAN = 0.002  # degrees, so that one unit alone has a scale too


class Mark(NamedTuple):
    x: float  # per cent of the map's width
    y: float  # and of its height
    places: list[Place]

    @property
    def states(self) -> dict[UnitState, int]:
        """The most urgent first."""
        counts = Counter(place.state for place in self.places)
        return {state: counts[state] for state in UNIT_STATES if counts[state]}

    @property
    def area(self) -> str | None:
        """What to zoom in on, unless that would not part them."""
        south, west, north, east = _bounds(self.places)
        return f"{south},{west},{north},{east}" if max(north - south, east - west) > LEAST_SPAN / 10 else None


class FleetMap(NamedTuple):
    marks: list[Mark]
    scale_width: float
    scale_text: str


def draw_map(places: Sequence[Place], area: str = "") -> FleetMap | None:
    """`area` is a mark's: south, west, north and east."""
    if not (places := _within(places, area) or places):
        return None
    south, west, north, east = _bounds(places)
    middle, centre = (south + north) / 2, (west + east) / 2
    narrowing = max(math.cos(math.radians(middle)), 0.05)  # of a degree of longitude
    zoom = min(
        (WIDTH - 2 * MARGIN) / max((east - west) * narrowing, LEAST_SPAN),
        (HEIGHT - 2 * MARGIN) / max(north - south, LEAST_SPAN),
    )

    def point_of(place: Place) -> tuple[float, float]:
        return (place.longitude - centre) * narrowing * zoom, (middle - place.latitude) * zoom

    cells: defaultdict[tuple[float, float], list[Place]] = defaultdict(list)  # which bound the comparisons below
    for place in places:
        x, y = point_of(place)
        cells[x // CELL, y // CELL].append(place)
    spacing = CROWDED_SPACING if len(places) > CROWD else SPACING
    merged: dict[tuple[float, float], list[Place]] = {}
    for cell in sorted(cells):
        point = point_of(cells[cell][0])
        near = next((other for other in reversed(merged) if math.dist(point, other) < spacing), point)
        merged.setdefault(near, []).extend(cells[cell])
    marks = [Mark(round(50 + x, 1), round(50 + 100 * y / HEIGHT, 1), here) for (x, y), here in merged.items()]
    return FleetMap(marks, *_scale(METRES_PER_DEGREE / zoom))


def _within(places: Sequence[Place], area: str) -> list[Place]:
    if not area:
        return []
    try:
        south, west, north, east = map(float, area.split(","))
    except ValueError:
        raise RequestError("an area is four numbers: south, west, north and east") from None
    return [one for one in places if south <= one.latitude <= north and west <= one.longitude <= east]


def _bounds(places: Sequence[Place]) -> tuple[float, float, float, float]:
    latitudes, longitudes = [one.latitude for one in places], [one.longitude for one in places]
    return min(latitudes), min(longitudes), max(latitudes), max(longitudes)


def _scale(metres_per_step: float) -> tuple[float, str]:
    """A round distance that takes up to a fifth of the width."""
    most = metres_per_step * WIDTH / 5
    power = 10 ** math.floor(math.log10(most))
    metres = next(digit * power for digit in (5, 2, 1) if digit * power <= most)
    return round(metres / metres_per_step, 1), f"{metres // 1000:,} km" if metres >= 1000 else f"{metres} m"
