import math
import random

import pytest

from roadwatch_hub.fleet.models import Place
from roadwatch_hub.pages.fleet_map import HEIGHT, draw_map


def place(latitude, longitude, state="healthy"):
    return Place(name=f"{latitude} {longitude}", state=state, latitude=latitude, longitude=longitude)


def test_north_is_up_and_a_kilometre_is_as_long_both_ways():
    # At 60 degrees, a degree of longitude is half as long as one of latitude.
    drawn = draw_map([place(60, 10), place(60.01, 10), place(60, 10.02)])
    corner, north, east = (
        next(m for m in drawn.marks if m.places[0].name == n) for n in ("60 10", "60.01 10", "60 10.02")
    )
    assert east.x - corner.x == pytest.approx((corner.y - north.y) * HEIGHT / 100, abs=2)
    assert drawn.scale_text == "200 m"
    assert (east.x - corner.x) / drawn.scale_width * 200 == pytest.approx(1112, rel=0.05)


def test_a_crowd_becomes_a_few_marks_that_hide_no_trouble_and_zoom_in():
    rng = random.Random(1)
    places = [*(place(rng.uniform(50, 51), rng.uniform(0, 2)) for _ in range(5000)), place(50.5, 1, "silent")]
    marks = draw_map(places).marks
    assert len(marks) < 250
    assert sum(len(mark.places) for mark in marks) == len(places)
    (troubled,) = [mark for mark in marks if next(iter(mark.states)) == "silent"]
    closer = draw_map(places, troubled.area).marks
    assert len(closer) > 1
    assert places[-1] in [one for mark in closer for one in mark.places]


@pytest.mark.parametrize("positions", [[(0, 0)], [(1, 1), (1, 1)], [(90, 180), (-90, -180)], [(90, 0), (90, 5)]])
def test_odd_positions_stay_on_the_map(positions):
    marks = draw_map([place(*position) for position in positions]).marks
    assert marks
    assert all(0 < at < 100 and math.isfinite(at) for mark in marks for at in (mark.x, mark.y))
