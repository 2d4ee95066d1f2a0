"""A binary model's curves on the test part, each in few enough points for a page."""

import numpy as np
from sklearn import metrics

from roadwatch_train.data.dataset import Json, Mask, Scores

# Dense where a detector is used: at few false positives, and at high recall.
ROC_GRID = np.unique(np.concatenate([[0], np.geomspace(1e-5, 0.05, 60), np.linspace(0.05, 1, 39)]))
RECALL_GRID = 1 - ROC_GRID[::-1]
CALIBRATION_BINS = 10


def roc(attacks: Mask, scores: Scores) -> list[list[float]]:
    false, true, _ = metrics.roc_curve(attacks, scores)
    return _thinned(false, true, ROC_GRID)


def precision_recall(attacks: Mask, scores: Scores) -> list[list[float]]:
    """Recall, then precision. The point of no recall is left out, since it has no precision."""
    precision, recall, _ = metrics.precision_recall_curve(attacks, scores)
    return _thinned(recall[-2::-1], precision[-2::-1], RECALL_GRID)


def calibration(attacks: Mask, scores: Scores) -> Json:
    """Each bin has its mean score, its share of attacks and its rows. `error` is their mean gap, weighted by rows."""
    places = np.minimum((scores * CALIBRATION_BINS).astype(np.intp), CALIBRATION_BINS - 1)
    rows, promised, found = (np.bincount(places, weights) for weights in (None, scores, attacks))
    return {
        "bins": [
            [round(promised[at] / rows[at], 6), round(found[at] / rows[at], 6), int(rows[at])]
            for at in rows.nonzero()[0]
        ],
        "error": float(np.abs(promised - found).sum() / len(scores)),
        "brier": float(np.mean((scores - attacks) ** 2)),
    }


def _thinned(across: Scores, up: Scores, grid: Scores) -> list[list[float]]:
    """Points of the true curve: those on either side of each step of a grid."""
    steps = [np.searchsorted(across, grid, side=side) for side in ("left", "right")]
    kept = np.unique(np.clip(np.concatenate([[0], *steps, steps[1] - 1]), 0, len(across) - 1))
    return [[round(float(across[point]), 6), round(float(up[point]), 6)] for point in kept]
