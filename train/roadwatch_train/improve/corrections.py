"""Fits a few small trees that move an ensemble's margins into given ranges, and leave the rest where they are."""

from typing import Any, NamedTuple

import numpy as np
import xgboost
from numpy.typing import NDArray

from roadwatch.meter.batch import Values
from roadwatch.meter.features import FEATURE_NAMES, FEATURES
from roadwatch_export.trees.ensemble import Trees, from_xgboost
from roadwatch_train.detector.fitting import rising
from roadwatch_train.detector.row_kinds import ROW_KINDS, joined

Numbers = NDArray[np.float64]

TREES: dict[str, Any] = {"tree_method": "hist", "grow_policy": "lossguide", "max_bin": 128, "max_depth": 6}
TREES |= {"max_leaves": 10, "eta": 0.3, "colsample_bytree": 0.4, "min_child_weight": 1, "base_score": 0, "nthread": 1}
INERTIA = 0.01  # how much a row inside its range resists being moved, against one outside


class Wishes(NamedTuple):
    """For each row: the least and the most that may be added to its margin, and how much that matters."""

    least: Numbers
    most: Numbers
    weights: Numbers


def fit_correction(values: Values, wishes: Wishes, rounds: int, seed: int, *, is_rising: bool) -> Trees | None:
    """None if every row is in its range already. `is_rising` keeps more of an attack from ever scoring lower."""
    parts = []
    for kind in ROW_KINDS:
        flag = FEATURE_NAMES.index(kind.flag)
        own = Wishes(*(column[values[:, flag] == 1] for column in wishes))
        if np.any((own.least > 0) | (own.most < 0)):
            columns = [at for at, feature in enumerate(FEATURES) if kind.uses(feature)]
            parameters = TREES | {"seed": seed} | ({"monotone_constraints": rising(columns)} if is_rising else {})
            parts.append(
                (_boosted(values[values[:, flag] == 1].take(columns, axis=1), own, parameters, rounds), flag, columns)
            )
    return from_xgboost(joined(parts, len(FEATURES))) if parts else None


def _boosted(values: Values, wishes: Wishes, parameters: dict[str, Any], rounds: int) -> xgboost.Booster:
    def slopes(added: Numbers, _: object) -> tuple[Numbers, Numbers]:
        excess = added - added.clip(wishes.least, wishes.most)
        is_held = (added <= wishes.least) | (added >= wishes.most)
        return wishes.weights * (excess + INERTIA * added * ~is_held), wishes.weights * (is_held + INERTIA)

    matrix = xgboost.QuantileDMatrix(values, max_bin=parameters["max_bin"], nthread=1)
    booster = xgboost.train(parameters, matrix, rounds, obj=slopes)
    # A reason's weight is measured from what is usual, so the trees' covers count rows, and not how much each mattered.
    recount = {"process_type": "update", "updater": "refresh", "refresh_leaf": False, "nthread": 1}
    with xgboost.config_context(verbosity=0):  # it warns of any choice of updater
        return xgboost.train(
            recount, xgboost.DMatrix(values, np.zeros(len(values)), nthread=1), rounds, xgb_model=booster
        )
