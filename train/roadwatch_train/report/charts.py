"""The geometry of the charts that need coordinates. Bars and matrices are plain HTML, so they reflow on a phone."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from roadwatch_train.data.dataset import Json

LEFT, RIGHT, TOP, BOTTOM = 52, 384, 10, 236  # in a 400 by 276 view
CENTRE, RADIUS = (200, 142), 108
LEAST_RATE = 1e-4  # where the zoomed curve's logarithmic axis begins

Points = Sequence[Sequence[float]]


class Plot(NamedTuple):
    lines: dict[str, str]
    across: list[tuple[float, str]]
    up: list[tuple[float, str]]


class Radar(NamedTuple):
    shapes: dict[str, str]
    rings: list[tuple[str, float, str]]
    spokes: list[tuple[float, float, float, float, str]]


def roc(curves: dict[str, Points]) -> Plot:
    quarters = [0, 0.25, 0.5, 0.75, 1]
    return _plot(curves, quarters, quarters, _percent, _percent)


def zoomed_roc(curves: dict[str, Points]) -> Plot:
    """The corner where the three best models differ."""
    at_strict = sorted(max(true for false, true in curve if false <= 0.001) for curve in curves.values())
    low = _floor_below(min(at_strict[-3:]))
    bent = {
        name: [(math.log10(max(false, LEAST_RATE / 10)), true) for false, true in _straightened(curve)]
        for name, curve in curves.items()
    }
    return _plot(bent, [-4, -3, -2, -1], _steps(low, 1), lambda power: _percent(10**power), _percent)


def precision_recall(curves: dict[str, Points]) -> Plot:
    """Steps, since precision does not change in a straight line between two thresholds."""
    stepped = {}
    for name, curve in curves.items():
        starts = [0.0, *(recall for recall, _ in curve)]
        stepped[name] = [
            corner
            for start, (recall, precision) in zip(starts, curve, strict=False)
            for corner in ((start, precision), (recall, precision))
        ]
    low = _floor_below(min(precision for curve in curves.values() for _, precision in curve))
    return _plot(stepped, _steps(0, 1), _steps(low, 1), _percent, _percent)


def calibration(models: dict[str, Json]) -> Plot:
    curves = {name: [(score, attacks) for score, attacks, _ in one["bins"]] for name, one in models.items()}
    return _plot({"ideal": [(0, 0), (1, 1)], **curves}, _steps(0, 1), _steps(0, 1), "{:g}".format, _percent)


def learning(history: Json, measure: str) -> Plot:
    curves = {
        part: list(enumerate(history[key], 1))
        for part, key in (("training", measure), ("validation", f"val_{measure}"))
    }
    epochs, values = len(history[measure]), [value for curve in curves.values() for _, value in curve]
    step = math.ceil(epochs / 5)
    up = _steps(0, max(values) or 1) if measure == "loss" else _steps(_floor_below(min(values)), 1)
    return _plot(curves, range(0, epochs + step, step), up, str, "{:.2g}".format if measure == "loss" else _percent)


def radar(models: dict[str, dict[str, float]]) -> Radar:
    """The centre is not zero, or good models would be one line; the rings say what it is."""
    axes = list(next(iter(models.values())))
    low = _floor_below(min(value for scores in models.values() for value in scores.values()))

    def point(axis: int, reach: float) -> tuple[float, float]:
        angle = 2 * math.pi * axis / len(axes)
        return round(CENTRE[0] + reach * math.sin(angle), 1), round(CENTRE[1] - reach * math.cos(angle), 1)

    def shape(values: Sequence[float]) -> str:
        return _joined([point(axis, RADIUS * (value - low) / (1 - low)) for axis, value in enumerate(values)])

    rings = _steps(low, 1)[::2]
    return Radar(
        {name: shape(list(scores.values())) for name, scores in models.items()},
        [(shape([ring] * len(axes)), point(0, RADIUS * (ring - low) / (1 - low))[1], _percent(ring)) for ring in rings],
        [(*point(axis, RADIUS), *point(axis, RADIUS + 12), name) for axis, name in enumerate(axes)],
    )


def _plot(
    curves: dict[str, Points] | Json,
    across: Sequence[float],
    up: Sequence[float],
    name_across: Callable[[float], str],
    name_up: Callable[[float], str],
) -> Plot:
    def x(value: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * (value - across[0]) / (across[-1] - across[0]), 1)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (value - up[0]) / (up[-1] - up[0]), 1)

    lines = {name: _joined([(x(a), y(b)) for a, b in curve]) for name, curve in curves.items()}
    return Plot(lines, [(x(tick), name_across(tick)) for tick in across], [(y(tick), name_up(tick)) for tick in up])


def _straightened(curve: Points) -> Points:
    """Steps, since a straight line between two points would be another curve on a logarithmic axis."""
    return [corner for (_, before), after in pairwise(curve) for corner in ((after[0], before), after)]


def _floor_below(value: float) -> float:
    return next((floor for floor in (0.998, 0.996, 0.99, 0.98, 0.96, 0.9, 0.8, 0.6) if floor < value), 0.0)


def _steps(low: float, high: float) -> list[float]:
    return [low + (high - low) * step / 4 for step in range(5)]


def _percent(value: float) -> str:
    return f"{round(100 * value, 3):g}%"


def _joined(points: Points) -> str:
    return " ".join(f"{x},{y}" for x, y in points)
