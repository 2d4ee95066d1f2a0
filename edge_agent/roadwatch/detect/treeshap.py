"""Exact TreeSHAP in numpy, over a table of root-to-leaf paths, so that a unit needs neither xgboost nor shap.

A path gives each distinct feature on it an interval and z, the share of training weight that fell inside. With o = 1
where the row is inside, a leaf of value v adds to feature j

    v * (o_j - z_j) * integral over u in [0, 1] of the product over k != j of (z_k + u * (o_k - z_k))

The integrand is a polynomial, so a few Gauss-Legendre points give it exactly. Short paths are padded with o = z = 1.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from roadwatch.detect.model import columns_of
from roadwatch.meter.batch import Values
from roadwatch.meter.features import FEATURE_NAMES

# Exact for paths of up to 10 distinct features.
MAX_DEPTH = 10
_POINTS = (1 + np.array([-0.906179845938664, -0.538469310105683, 0, 0.538469310105683, 0.906179845938664])) / 2
_WEIGHTS = np.array([0.236926885056189, 0.478628670499366, 128 / 225, 0.478628670499366, 0.236926885056189]) / 2


def path_dtype(depth: int) -> np.dtype[np.void]:
    steps = [("feature", "<u2"), ("low", "<f4"), ("high", "<f4"), ("share", "<f4")]  # low < value <= high
    return np.dtype([("output", "<u2"), ("value", "<f4"), *((name, kind, (depth,)) for name, kind in steps)])


class TreeShap:
    def __init__(self, paths: NDArray[np.void], features: Sequence[str]) -> None:
        depth = paths["feature"].shape[1]
        if paths.dtype != path_dtype(depth) or depth > MAX_DEPTH or paths["feature"].max() >= len(features):
            raise ValueError("the table of tree paths is malformed")
        self._paths = paths
        self._columns = columns_of(features)

    def contributions(self, row: Values, output: int) -> NDArray[np.float64]:
        """What each of the meter's features adds to one output's margin."""
        paths = self._paths[self._paths["output"] == output]
        columns = self._columns[paths["feature"].T]
        values, share = row[columns], paths["share"].T.astype(np.float64)
        surprise = ((values > paths["low"].T) & (values <= paths["high"].T)) - share
        integral = np.zeros_like(share)
        for point, weight in zip(_POINTS, _WEIGHTS, strict=True):
            factors = share + point * surprise
            integral += weight * factors.prod(axis=0) / factors
        credit = paths["value"] * surprise * integral
        return np.asarray(np.bincount(columns.ravel(), credit.ravel(), len(FEATURE_NAMES)), np.float64)
