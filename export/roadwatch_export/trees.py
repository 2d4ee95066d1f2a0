"""Tree ensembles in one plain form, whichever library fitted them."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

LEAF = -1
NODE = np.dtype(
    [("feature", "<i4"), ("threshold", "<f4"), ("left", "<i4"), ("right", "<i4"), ("value", "<f4"), ("cover", "<f4")]
)


class Trees(NamedTuple):
    """Each output is its base plus one leaf of each of its trees. A row goes left where feature <= threshold."""

    nodes: NDArray[np.void]  # children are indices into it; a leaf's feature is LEAF
    roots: NDArray[np.int64]
    outputs: NDArray[np.int64]  # of each tree
    base: NDArray[np.float32]  # of each output

    def save(self, path: Path) -> None:
        np.savez_compressed(path, **self._asdict())

    @classmethod
    def load(cls, path: Path) -> "Trees":
        with np.load(path, allow_pickle=False) as arrays:
            return cls(**arrays)


def from_xgboost(booster: Any) -> Trees:
    learner = json.loads(booster.save_raw("json"))["learner"]
    model, parameters = learner["gradient_booster"]["model"], learner["learner_model_param"]
    base = np.broadcast_to(json.loads(parameters["base_score"]), max(1, int(parameters["num_class"])))
    if learner["objective"]["name"] == "binary:logistic":
        base = np.log(base / (1 - base))
    trees = []
    for tree in model["trees"]:
        splits = np.array(tree["split_conditions"], np.float32)  # a leaf's holds its value
        below = np.nextafter(splits, np.float32(-np.inf))  # XGBoost splits on <
        children = tree["left_children"], tree["right_children"]
        trees.append(_nodes(tree["split_indices"], below, *children, splits, tree["sum_hessian"]))
    return _join(trees, model["tree_info"], base)


def judge_then_namer(judge: Trees, namer: Trees, attacks: int) -> Trees:
    """One ensemble whose first output is the log-odds of Benign, and whose others are the namer's first few."""
    kept = namer.outputs < attacks
    against, shifted = judge.nodes.copy(), namer.nodes.copy()
    against["value"] *= -1
    shifted["left"] += len(against)
    shifted["right"] += len(against)
    return Trees(
        np.concatenate([against, shifted]),
        np.concatenate([judge.roots, namer.roots[kept] + len(against)]),
        np.concatenate([judge.outputs, namer.outputs[kept] + 1]),
        np.concatenate([-judge.base, namer.base[:attacks]]),
    )


def from_isolation_forest(forest: Any) -> Trees:
    """Two to the power of the one output is the anomaly score, which scikit-learn gives as `-score_samples`."""
    scale = len(forest.estimators_) * _average_path(np.array(forest.max_samples_))
    trees = []
    for estimator in forest.estimators_:
        tree = estimator.tree_
        path_lengths = tree.compute_node_depths() - 1 + _average_path(tree.n_node_samples)
        children = tree.children_left, tree.children_right
        thresholds = _round_down(tree.threshold)
        trees.append(_nodes(tree.feature, thresholds, *children, -path_lengths / scale, tree.n_node_samples))
    return _join(trees, [0] * len(trees), [0.0])


def _average_path(samples: NDArray[np.int64]) -> NDArray[np.float64]:
    """The expected depth that is still to come where a tree stopped with this many samples."""
    harmonic = np.log(np.maximum(samples - 1, 1)) + np.euler_gamma
    return np.where(samples > 2, 2 * harmonic - 2 * (samples - 1) / samples, samples - 1.0)


def _round_down(thresholds: NDArray[np.float64]) -> NDArray[np.float32]:
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def _nodes(*columns: Any) -> NDArray[np.void]:
    nodes = np.asarray(np.rec.fromarrays(columns, dtype=NODE))
    nodes["feature"][nodes["left"] < 0] = LEAF
    return nodes


def _join(trees: list[NDArray[np.void]], outputs: list[int], base: Any) -> Trees:
    roots = np.cumsum([0, *map(len, trees[:-1])])
    for tree, root in zip(trees, roots, strict=True):
        tree["left"] += root
        tree["right"] += root
    return Trees(np.concatenate(trees), roots, np.array(outputs), np.array(base, np.float32))
