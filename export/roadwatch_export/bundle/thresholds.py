"""Thresholds on an exported model's own scores."""

import math

import numpy as np
from numpy.typing import NDArray

from roadwatch.models.manifest import Thresholds

# Each threshold is where this share of the benign rows would pass it, or else its floor.
ALERT, SURE = (0.5, 0.001), (0.9, 0.0001)
FALSE_RATE = ALERT[1]
DIGITS = 6  # scores that differ by less are one score, added up in another order

Scores = NDArray[np.floating]


def for_false_rates(scores: Scores, is_attack: NDArray[np.bool_], *, is_chance: bool = True) -> Thresholds:
    """Of a bundle whose prefilter gives the verdict. An anomaly score is no chance, so 0.9 means nothing for it."""
    rounded = scores.astype(np.float64).round(DIGITS)
    alert = max(ALERT[0], _passing(rounded, is_attack, ALERT[1]))
    sure = max(alert, SURE[0] * is_chance, _passing(rounded, is_attack, SURE[1]))
    return Thresholds(prefilter=alert, alert=alert, sure=sure)


def _passing(scores: Scores, is_attack: NDArray[np.bool_], rate: float) -> float:
    benign, attacks = np.sort(scores[~is_attack])[::-1], scores[is_attack]
    edge = benign[math.floor(rate * len(benign))]
    if (below := below_tie(scores, attacks, edge)) is not None:
        return below
    return min(1.0, float(edge + scores[scores > edge].min(initial=1)) / 2)


def below_tie(scores: Scores, attacks: Scores, edge: float) -> float | None:
    """A tree or KNN can give most attacks the very score of a few benign rows. Above that, it would find nothing."""
    if np.sum(attacks == edge) > np.sum(attacks > edge):
        return float(edge + scores[scores < edge].max(initial=0)) / 2
    return None


def carried_over(threshold: float, original: Scores, exported: Scores) -> float:
    """The nearest threshold that as many rows pass as did before."""
    passing = int(np.sum(original >= threshold))
    ranked = np.concatenate([[1], np.sort(exported.astype(np.float32))[::-1], [0]], dtype=np.float32)
    lowest, highest = np.nextafter(ranked[passing + 1], np.float32(1)), ranked[passing]
    return min(max(threshold, float(lowest)), float(highest))
