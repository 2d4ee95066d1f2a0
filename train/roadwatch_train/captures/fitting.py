"""Fits the gate, the namer and the anomaly model to examples."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xgboost
from numpy.typing import NDArray
from sklearn.ensemble import IsolationForest

from roadwatch.detect.classes import BENIGN, KNOWN_CLASSES
from roadwatch.detect.manifest import Thresholds
from roadwatch.detect.model import columns_of
from roadwatch.errors import InputError
from roadwatch.meter.batch import Values
from roadwatch.meter.features import FEATURE_NAMES
from roadwatch.meter.settings import FlowRules
from roadwatch_export.fitted import Fitted
from roadwatch_export.trees import from_isolation_forest
from roadwatch_train.captures.examples import Example

TREES = {"tree_method": "hist", "grow_policy": "lossguide", "max_bin": 64}
GATE = TREES | {"objective": "binary:logistic", "max_leaves": 16, "max_depth": 6, "eta": 0.5, "min_child_weight": 5}
NAMER = TREES | {
    "objective": "multi:softprob",
    "max_leaves": 14,
    "max_depth": 6,
    "eta": 0.25,
    "min_child_weight": 5,
    "colsample_bytree": 0.4,
    "max_delta_step": 2,
}
GATE_ROUNDS, NAMER_ROUNDS = 16, 50
GATE_RECALL = 0.998
BENIGN_WEIGHT = 3.0  # against all attacks together
REAL_WEIGHT = 2.0  # of a real capture, against a simulated one
EASY_SHARE = 0.15  # of the benign rows that the gate stops, the namer still learns from these
CHECK_ROWS = 2000


@dataclass(frozen=True)
class Recipe:
    features: tuple[str, ...] = FEATURE_NAMES
    rules: FlowRules = field(default_factory=FlowRules)
    seed: int = 0


def fit(examples: Sequence[Example], recipe: Recipe, provenance: dict[str, Any]) -> Fitted:
    columns, random = columns_of(recipe.features), np.random.default_rng(recipe.seed)
    values = np.concatenate([example.values for example in examples]).take(columns, axis=1)
    names = np.concatenate([example.labels for example in examples])
    classes = _classes(set(names))
    labels = np.array([classes.index(name) for name in names])
    weights = _weights(examples, labels)

    gate = _boost(GATE, GATE_ROUNDS, values, labels > 0, weights, recipe.seed)
    suspicion = gate.inplace_predict(values)
    attacks = labels > 0
    gate_threshold = np.quantile(suspicion[attacks], 1 - GATE_RECALL, weights=weights[attacks], method="inverted_cdf")
    gate_threshold = min(0.5, float(gate_threshold))

    hard = attacks | (suspicion >= gate_threshold / 2)
    chosen = hard | (random.random(len(labels)) < EASY_SHARE)
    namer_weights = np.where(hard, weights, weights / EASY_SHARE)[chosen]
    namer = _boost(
        NAMER | {"num_class": len(classes)}, NAMER_ROUNDS, values[chosen], labels[chosen], namer_weights, recipe.seed
    )

    plain = _plain_rows(examples).take(columns, axis=1)
    forest = IsolationForest(n_estimators=64, max_samples=min(256, len(plain)), random_state=recipe.seed).fit(plain)
    return Fitted(
        gate=gate,
        namer=namer,
        anomaly=from_isolation_forest(forest),
        features=list(recipe.features),
        classes=classes,
        rules=recipe.rules,
        thresholds=Thresholds(gate=gate_threshold, alert=0.9, evidence=3),
        usual=_usual(plain, recipe.features),
        provenance=provenance,
        check_rows=values[random.permutation(len(values))[:CHECK_ROWS]],
    )


def _classes(names: set[str]) -> list[str]:
    if BENIGN not in names or len(names) < 2:
        missing = "ordinary traffic" if BENIGN not in names else "attack that the labels' hosts and times match"
        raise InputError(f"the captures hold no {missing}, so there is nothing to tell apart")
    return [BENIGN, *(name for name in KNOWN_CLASSES if name in names), *sorted(names - {BENIGN, *KNOWN_CLASSES})]


def _weights(examples: Sequence[Example], labels: NDArray[np.int64]) -> NDArray[np.float64]:
    """Within a class every capture weighs alike, unless it has very few rows; then every attack class does."""
    owners = [(example.capture, label) for example in examples for label in example.labels]
    keys = [(capture.path, label) for capture, label in owners]
    sizes = Counter(keys)
    weights = np.array([1 / (sizes[key] + 20) for key in keys])
    weights *= np.array([1.0 if capture.simulated else REAL_WEIGHT for capture, _ in owners])
    totals = np.bincount(labels, weights)
    totals[0] /= BENIGN_WEIGHT * (len(totals) - 1)
    weights /= totals[labels]
    weights /= weights.mean()
    return weights


def _boost(settings: dict[str, Any], rounds: int, values: Values, labels: Any, weights: Any, seed: int) -> Any:
    matrix = xgboost.QuantileDMatrix(values, labels, weight=weights, max_bin=settings["max_bin"])
    return xgboost.train(settings | {"seed": seed}, matrix, rounds)


def _plain_rows(examples: Sequence[Example]) -> Values:
    """Of real benign captures where there are any, since the simulator dwells on what resembles an attack."""
    real = [example.plain for example in examples if not example.capture.simulated and not example.capture.attacks]
    rows = np.concatenate([examples[0].plain[:0], *real])
    return rows if len(rows) >= 256 else np.concatenate([example.plain for example in examples])


def _usual(plain: Values, features: Sequence[str]) -> dict[str, list[float]]:
    quantiles = np.quantile(plain, [0.05, 0.5, 0.95], axis=0, method="nearest").T
    return {name: [round(float(value), 3) for value in row] for name, row in zip(features, quantiles, strict=True)}
