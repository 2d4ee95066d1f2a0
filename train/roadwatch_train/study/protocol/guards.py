"""Chooses the columns, and looks for leaks among them. Only training rows are examined."""

from typing import NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from roadwatch.errors import InputError
from roadwatch.meter.batch import Values
from roadwatch_train.data.balance import sample
from roadwatch_train.data.dataset import Dataset, Indices, Json, Role
from roadwatch_train.study.protocol.presets import Protocol

EXAMINED_ROWS = 8000
NEARLY_ALL = 0.995
SHORTCUT = 0.98  # balanced accuracy from one column
LABEL_DERIVED, CLOCK_LIKE, CONSTANT = Role.LABEL.value, "follows the clock", "is constant in training"


class Selection(NamedTuple):
    features: list[str]
    left_out: list[Json]
    single_columns: list[Json]  # how well each tells attacks alone, best first


def choose_columns(data: Dataset, train: Indices, protocol: Protocol) -> Selection:
    rows = sample(train, data.labels, EXAMINED_ROWS, protocol.seed)
    values, labels = data.values[rows], data.labels[rows]
    starts = data.context["start"].to_numpy()[rows] if "start" in data.context.columns else None
    features, left_out, singles = [], [], []
    for position, (name, _, role, _) in enumerate(data.columns):
        column, why = values[:, position], None if role in protocol.roles else role.value
        if protocol.guarded and not why and np.ptp(data.values[train, position]) == 0:
            why = CONSTANT
        elif protocol.guarded and (not why or role is Role.ADDED):
            why = _leak(column, labels, starts) or why
        if protocol.guarded and np.ptp(column) > 0:
            singles.append({"column": name, "used": not why, "balanced_accuracy": _alone(column, labels > 0, 4)})
        if not why:
            features.append(name)
        elif role is not Role.ZERO_FLAG:
            left_out.append({"column": name, "why": why})
    if not features:
        raise InputError("no column is left to train on: each is constant, an identifier, or derived from the label")
    return Selection(features, left_out, sorted(singles, key=lambda single: -single["balanced_accuracy"]))


def _leak(column: Values, labels: Indices, starts: Indices | None) -> str | None:
    if np.ptp(column) == 0:
        return None
    if _is_label_in_disguise(column, labels):
        return LABEL_DERIVED
    if starts is not None and np.ptp(starts) > 0 and abs(np.corrcoef(column, starts - starts.min())[0, 1]) > NEARLY_ALL:
        return CLOCK_LIKE
    return None


def _is_label_in_disguise(column: Values, labels: Indices) -> bool:
    """Each label fixes its value and attacks differ from the benign, or it names three or more classes all alone."""
    present = np.unique(labels)
    typical = np.zeros(labels.max() + 1, column.dtype)
    typical[present] = [np.quantile(column[labels == label], 0.5, method="nearest") for label in present]
    attacks = labels > 0
    fixed = all(np.mean(column[side] == typical[labels[side]]) >= NEARLY_ALL for side in (attacks, ~attacks))
    if fixed and np.mean(typical[labels[attacks]] != typical[0]) > 0.5:
        return True
    return len(present) > 2 and _alone(column, labels, len(present)) >= NEARLY_ALL


def _alone(column: Values, labels: np.ndarray, leaves: int) -> float:
    """Balanced accuracy of a few cuts in one column."""
    # Ranks, since scikit-learn takes values within 1e-7 for equal.
    ranks = np.unique(column, return_inverse=True)[1].astype(np.float32)[:, None]
    sizes = np.bincount(labels)
    weights = 1 / sizes[labels.astype(np.intp)]
    tree = DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0).fit(ranks, labels, weights)
    return float(np.average(tree.predict(ranks) == labels, weights=weights))
