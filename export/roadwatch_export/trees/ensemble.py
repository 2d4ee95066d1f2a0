"""Tree ensembles in one plain form, whichever library fitted them."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from roadwatch.meter.batch import Values

LEAF = -1
EDGE_SHARE = 0.3
LEAST_COVER = 1e-9
LIGHTGBM_ZERO = np.float32(1e-35)
NODE = np.dtype(
    [("feature", "<i4"), ("threshold", "<f4"), ("left", "<i4"), ("right", "<i4"), ("value", "<f4"), ("cover", "<f4")]
)


class Trees(NamedTuple):
    """Each output is its base plus one leaf of each of its trees. A row goes left where feature <= threshold."""

    nodes: NDArray[np.void]  # children are indices into it; a leaf's feature is LEAF
    roots: NDArray[np.int64]
    outputs: NDArray[np.int64]  # of each tree
    base: NDArray[np.float32]  # of each output
    # In place of values and outputs: each node's share for every class. The outputs are then the trees' mean.
    votes: NDArray[np.float32] | None = None

    @property
    def leaves(self) -> int:
        return int(np.sum(self.nodes["feature"] == LEAF))

    @property
    def splits(self) -> int:
        return len(self.nodes) - self.leaves

    def levels(self) -> list[NDArray[np.int64]]:
        """The nodes that a row can reach, by depth."""
        levels = [self.roots]
        while len(splits := levels[-1][self.nodes["feature"][levels[-1]] != LEAF]):
            levels.append(np.concatenate([self.nodes["left"][splits], self.nodes["right"][splits]]))
        return levels

    def compacted(self) -> "Trees":
        """Without the nodes that no row can reach."""
        kept = np.sort(np.concatenate(self.levels()))
        nodes = self.nodes[kept]
        for side in ("left", "right"):
            nodes[side] = np.searchsorted(kept, nodes[side])
        votes = None if self.votes is None else self.votes[kept]
        return self._replace(nodes=nodes, roots=np.searchsorted(kept, self.roots), votes=votes)

    def margins(self, rows: Values) -> Values:
        """Slow but plain, to hold a graph to."""
        margins, every = np.tile(self.base, (len(rows), 1)), np.arange(len(rows))
        features, thresholds, left, right = (self.nodes[name] for name in ("feature", "threshold", "left", "right"))
        for root, output in zip(self.roots, self.outputs, strict=True):
            at = np.full(len(rows), root)
            while (is_split := features[at] != LEAF).any():
                at = np.where(is_split, np.where(rows[every, features[at]] <= thresholds[at], left[at], right[at]), at)
            margins[:, output] += self.nodes["value"][at]
        return margins

    def plus(self, more: "Trees", output: int) -> "Trees":
        """With the trees of an ensemble of one output added to this output."""
        base = self.base.copy()
        base[output] += more.base[0]
        return self._replace(base=base).followed_by(more._replace(outputs=np.full(len(more.roots), output)))

    def followed_by(self, more: "Trees") -> "Trees":
        """With the trees of another ensemble that has the same outputs, but not its base."""
        nodes = more.nodes.copy()
        nodes["left"] += len(self.nodes)
        nodes["right"] += len(self.nodes)
        roots, outputs = np.append(self.roots, more.roots + len(self.nodes)), np.append(self.outputs, more.outputs)
        return Trees(np.append(self.nodes, nodes), roots, outputs, self.base)

    def moved(self, places: NDArray[np.intp]) -> "Trees":
        """For rows that have its features at these places."""
        nodes = self.nodes.copy()
        nodes["feature"] = np.where(nodes["feature"] == LEAF, LEAF, places[nodes["feature"]])
        return self._replace(nodes=nodes)

    def used_columns(self) -> NDArray[np.intp]:
        return np.setdiff1d(self.nodes["feature"], [LEAF])

    def arrays(self) -> dict[str, Any]:
        return {name: array for name, array in self._asdict().items() if array is not None}

    def save(self, path: Path) -> None:
        np.savez_compressed(path, **self.arrays())

    @classmethod
    def load(cls, path: Path) -> "Trees":
        with np.load(path, allow_pickle=False) as arrays:
            return cls(**arrays)


def on_thresholds(trees: Trees, rows: Values, share: float = EDGE_SHARE) -> Values:
    """A share of the values become the last that goes left at one of the model's splits, or the first to go right."""
    random, edges = np.random.default_rng(0), rows.copy()
    splits = trees.nodes[trees.nodes["feature"] != LEAF]
    for column in np.unique(splits["feature"]):
        edges[:, column] = random.choice(splits["threshold"][splits["feature"] == column], len(rows))
    edges = np.where(random.random(rows.shape) < 0.5, edges, np.nextafter(edges, np.float32(np.inf)))
    return np.where(random.random(rows.shape) < share, edges, rows)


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


def joined_as_classifier(attack_model: Trees, classifier: Trees, attacks: int) -> Trees:
    """One ensemble whose first output is the log-odds of Benign, and whose others are the classifier's first few."""
    kept = classifier.outputs < attacks
    against, shifted = attack_model.nodes.copy(), classifier.nodes.copy()
    against["value"] *= -1
    shifted["left"] += len(against)
    shifted["right"] += len(against)
    return Trees(
        np.concatenate([against, shifted]),
        np.concatenate([attack_model.roots, classifier.roots[kept] + len(against)]),
        np.concatenate([attack_model.outputs, classifier.outputs[kept] + 1]),
        np.concatenate([-attack_model.base, classifier.base[:attacks]]),
    ).compacted()


def with_benign(trees: Trees) -> Trees:
    """A model with one output, for the attack, gains one before it that is always 0."""
    if len(trees.base) > 1:
        return trees
    return trees._replace(outputs=trees.outputs + 1, base=np.array([0, *trees.base], np.float32))


def from_lightgbm(booster: Any) -> Trees:
    model = booster.dump_model()
    trees = [_lightgbm_tree(tree["tree_structure"]) for tree in model["tree_info"]]
    outputs = model["num_tree_per_iteration"]
    return _join(trees, [number % outputs for number in range(len(trees))], np.zeros(outputs))


def lightgbm_splits(booster: Any) -> dict[tuple[int, float], float]:
    """From a feature and the float32 nearest to a threshold of it, to the float32 that splits as LightGBM does."""
    pending, splits = [tree["tree_structure"] for tree in booster.dump_model()["tree_info"]], {}
    while pending:
        if "threshold" in (node := pending.pop()):
            splits[node["split_feature"], float(np.float32(node["threshold"]))] = _lightgbm_threshold(node)
            pending += node["left_child"], node["right_child"]
    return splits


def _lightgbm_tree(root: dict[str, Any]) -> NDArray[np.void]:
    records: list[tuple[int, float, int, int, float, float]] = []

    def add(node: dict[str, Any]) -> int:
        at = len(records)
        records.append((LEAF, 0, -1, -1, node.get("leaf_value", 0), max(node.get("leaf_weight", 1), LEAST_COVER)))
        if "threshold" in node:
            left, right = add(node["left_child"]), add(node["right_child"])
            cover = records[left][-1] + records[right][-1]
            records[at] = node["split_feature"], _lightgbm_threshold(node), left, right, 0, cover
        return at

    add(root)
    return np.array(records, NODE)


def _lightgbm_threshold(node: dict[str, Any]) -> float:
    threshold = _round_down(np.array(node["threshold"]))
    # It takes a value as small as this for 0, which lies to the right.
    return float(np.nextafter(threshold, np.float32(-1)) if threshold == -LIGHTGBM_ZERO else threshold)


def from_scikit(classifier: Any) -> Trees:
    """A decision tree or a random forest."""
    fitted = [estimator.tree_ for estimator in getattr(classifier, "estimators_", [classifier])]
    trees = [_scikit_tree(tree, np.zeros(tree.node_count), tree.weighted_n_node_samples) for tree in fitted]
    votes = np.concatenate([tree.value[:, 0] for tree in fitted], dtype=np.float32)
    return _join(trees, [0] * len(trees), np.zeros(votes.shape[1]))._replace(votes=votes)


def _scikit_tree(tree: Any, values: Any, covers: Any) -> NDArray[np.void]:
    return _nodes(tree.feature, _round_down(tree.threshold), tree.children_left, tree.children_right, values, covers)


def from_isolation_forest(forest: Any) -> Trees:
    """Two to the power of the one output is the anomaly score, which scikit-learn gives as `-score_samples`."""
    scale = len(forest.estimators_) * _average_path(np.array(forest.max_samples_))
    trees = []
    for estimator in forest.estimators_:
        tree = estimator.tree_
        path_lengths = tree.compute_node_depths() - 1 + _average_path(tree.n_node_samples)
        trees.append(_scikit_tree(tree, -path_lengths / scale, tree.n_node_samples))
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
