"""Finds the test rows that training has nearly seen, which make a model look better than it is."""

import numpy as np
from scipy.spatial import KDTree

from roadwatch.meter.batch import Values
from roadwatch_export.stored.model import signed_log
from roadwatch_train.data.dataset import Mask

TOLERANCE = 0.05  # in a near copy, one more than each value differs by at most this share
ROWS_AT_ONCE = 100_000


def has_near_copy(rows: Values, training: Values) -> Mask:
    """An exact copy is a near one too."""
    points, found = signed_log(rows), np.zeros(len(rows), bool)
    for at in range(0, len(training), ROWS_AT_ONCE):
        tree = KDTree(signed_log(training[at : at + ROWS_AT_ONCE]), balanced_tree=False)
        distances, _ = tree.query(points[~found], p=np.inf, distance_upper_bound=np.log1p(TOLERANCE))
        found[~found] = np.isfinite(distances)
    return found
