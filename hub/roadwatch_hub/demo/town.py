"""The made-up town: where its units stand."""

import math
from typing import NamedTuple

BUSES = "Buses"
CENTRE = (52.40, -1.10)
KM = (1 / 111.2, 1 / 67.8)  # in degrees north and east, there


class Site(NamedTuple):
    name: str
    group: str
    note: str
    latitude: float
    longitude: float


def _site(name: str, group: str, note: str, north: float, east: float) -> Site:
    return Site(name, group, note, round(CENTRE[0] + north * KM[0], 5), round(CENTRE[1] + east * KM[1], 5))


def _ring_road(number: int) -> Site:
    turn = math.tau * number / 18
    reach = 1 + 0.08 * math.sin(3 * turn)
    north, east = 2.6 * reach * math.cos(turn), 3.3 * reach * math.sin(turn)
    return _site(f"ring-{number:02}", "Ring road", f"Junction {number}", north, east)


def _main_street(number: int, side_street: str) -> Site:
    north, east = 0.3 * (number - 3.5) + 0.2 * math.sin(number), 0.8 * (number - 3.5)
    return _site(f"main-{number:02}", "Main Street", f"At {side_street}", north, east)


def _airport_link(number: int) -> Site:
    north, east = 0.9 + 0.05 * number**2, 3.5 + 0.75 * number
    return _site(f"airport-{number:02}", "Airport link", f"Gantry {number}", north, east)


_SIDE_STREETS = ("Mill Lane", "Station Road", "the market", "Bridge Street", "the hospital", "Park Avenue")
_BUS_STOPS = ((1.5, -1.1), (-1.4, 0.7), (1.4, 0.5), (-1.0, 2.0), (-2.3, -3.9), (-1.6, -4.4))

SITES = [
    *map(_ring_road, range(1, 19)),
    *(_main_street(number, street) for number, street in enumerate(_SIDE_STREETS, 1)),
    *map(_airport_link, range(1, 7)),
    *(_site(f"bus-{number}", BUSES, f"Route {number % 3 + 1}", *place) for number, place in enumerate(_BUS_STOPS, 101)),
]
