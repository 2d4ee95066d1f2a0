"""Estimates with their 95% intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

TAIL = 0.025
Z = float(special.ndtri(1 - TAIL))
RESAMPLES = 10_000


def wilson(hits: Any, total: Any) -> dict[str, float] | None:
    """A proportion with its Wilson interval."""
    hits, total = int(hits), int(total)
    if not total:
        return None
    centre = (hits + Z**2 / 2) / (total + Z**2)
    half = Z * (hits * (total - hits) / total + Z**2 / 4) ** 0.5 / (total + Z**2)
    low, high = 0.0 if hits == 0 else centre - half, 1.0 if hits == total else centre + half
    return {"value": hits / total, "low": low, "high": high, "hits": hits, "of": total}


def poisson(events: int, exposure: float) -> dict[str, float] | None:
    """A rate with its exact interval."""
    if not exposure:
        return None
    low, high = special.gammaincinv(events, TAIL) if events else 0.0, special.gammaincinv(events + 1, 1 - TAIL)
    return {"value": events / exposure, "low": low / exposure, "high": high / exposure}


def paired_shares(pairs: Sequence[tuple[int, int]]) -> dict[str, float]:
    """The first share of yes-or-no pairs less the second, with Agresti and Min's interval."""
    gained, lost = sum(first > second for first, second in pairs), sum(first < second for first, second in pairs)
    return paired_difference(gained, lost, len(pairs))


def paired_difference(gained: int, lost: int, pairs: int) -> dict[str, float]:
    """The same, from the numbers of pairs in which only the first, and only the second, is yes."""
    value, total = (gained - lost) / pairs, pairs + 2
    centre, half = (gained - lost) / total, Z * (gained + lost + 1 - (gained - lost) ** 2 / total) ** 0.5 / total
    return {"value": value, "low": max(-1, min(value, centre - half)), "high": min(1, max(value, centre + half))}


def paired_counts(pairs: Sequence[tuple[int, int]]) -> dict[str, float]:
    """The first total less the second. The interval is a bootstrap of whole pairs, since incidents come in runs."""
    differences, times = np.unique([first - second for first, second in pairs], return_counts=True)
    draws = np.random.default_rng(0).multinomial(len(pairs), times / len(pairs), RESAMPLES)
    low, high = np.quantile(draws @ differences, [TAIL, 1 - TAIL], method="nearest").tolist()
    return {"value": int(times @ differences), "low": low, "high": high}
