"""Why a row was taken for an attack, in an operator's words."""

from typing import TypedDict

import numpy as np

from roadwatch.detect.bundle import Bundle
from roadwatch.meter.batch import Values
from roadwatch.meter.features import FEATURES, Feature

REASONS = 3


class Reason(TypedDict):
    feature: str
    value: float
    usual: float
    weight: float  # its share of all that spoke for the class
    text: str


def reasons_for(bundle: Bundle, row: Values, class_name: str) -> list[Reason]:
    in_favour = bundle.explainer.contributions(row, bundle.manifest.classes.index(class_name)).clip(min=0)
    strongest = [column for column in np.argsort(-in_favour, kind="stable")[:REASONS] if in_favour[column] > 0]
    return [
        _reason(bundle, FEATURES[column], float(row[column]), float(in_favour[column] / in_favour.sum()))
        for column in strongest
    ]


def _reason(bundle: Bundle, feature: Feature, value: float, weight: float) -> Reason:
    low, median, high = bundle.manifest.usual[feature.name]
    if feature.unit == "flag":
        usual, text = median, feature.phrase.split("|")[0 if value else 1]
    else:
        span = getattr(bundle.manifest.rules, f"{feature.span}_window", 0)
        text = feature.phrase.format(_amount(value, feature), span=duration_text(span))
        usual, comparison = (high, "at most ") if value > high else (low, "at least ") if value < low else (median, "")
        if _amount(usual, feature) != _amount(value, feature):
            text += f"; usually {comparison if usual else ''}{_amount(usual, feature)}"
    return Reason(feature=feature.name, value=_tidy(value), usual=_tidy(usual), weight=round(weight, 3), text=text)


def _tidy(value: float) -> float:
    return round(value) if value >= 10 or value.is_integer() else round(value, 3)


def _amount(value: float, feature: Feature) -> str:
    if feature.unit == "share":
        return f"{value:.0%}"
    if feature.unit == "seconds":
        return duration_text(value)
    number = f"{value:,.0f}" if value >= 10 else f"{round(value, 1):g}"
    return f"{number} bytes" if feature.unit == "bytes" else number


def duration_text(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.3g} {unit}"
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.3g} s"
