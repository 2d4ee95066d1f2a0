"""One call to a library for each model. Libraries load only when their model is asked for."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from roadwatch.meter.batch import Values
from roadwatch_train.data.dataset import Indices, Json, Scores

ATTACK_SHARE = "attack share"  # as a contamination, study 2's choice
LOGISTIC_STEPS = 300


class TrainingSet(NamedTuple):
    """Scaled and balanced already. Labels run from 0, which is benign, with no class missing."""

    values: Values
    labels: Indices
    weights: Scores | None
    validation: tuple[Values, Indices]  # for early stopping
    seed: int

    @property
    def classes(self) -> int:
        return int(self.labels.max()) + 1


class Fit(NamedTuple):
    estimator: Any
    facts: Json  # about the fitting, for the results
    threshold: float = 0.5


def fit_tree(data: TrainingSet, settings: Json) -> Fit:
    tree = DecisionTreeClassifier(random_state=data.seed, **settings)
    return Fit(tree.fit(data.values, data.labels, data.weights), {})


def fit_forest(data: TrainingSet, settings: Json) -> Fit:
    forest = RandomForestClassifier(random_state=data.seed, n_jobs=-1, **settings)
    forest.fit(data.values, data.labels, data.weights)
    # Threads would add the trees' votes in varying order, and the last bit can decide a threshold.
    return Fit(forest.set_params(n_jobs=None), {})


def fit_xgboost(data: TrainingSet, settings: Json) -> Fit:
    from roadwatch_train.workers.boosting import boost

    many = {"objective": "multi:softprob", "num_class": data.classes}
    parameters: Json = settings | {"seed": data.seed} | (many if data.classes > 2 else {"objective": "binary:logistic"})
    rounds = parameters.pop("rounds")
    return Fit(boost(parameters, rounds, data.values, data.labels, data.weights), {})


def fit_lightgbm(data: TrainingSet, settings: Json) -> Fit:
    import lightgbm

    many = {"objective": "multiclass", "num_class": data.classes}
    parameters: Json = settings | (many if data.classes > 2 else {"objective": "binary"})
    parameters |= {"seed": data.seed, "deterministic": True, "force_col_wise": True, "verbosity": -1}
    rounds = parameters.pop("rounds")
    rows = lightgbm.Dataset(data.values, data.labels, weight=data.weights)
    return Fit(lightgbm.train(parameters, rows, rounds), {})


def fit_logistic(data: TrainingSet, settings: Json) -> Fit:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LogisticRegression(max_iter=LOGISTIC_STEPS, **settings).fit(data.values, data.labels, data.weights)
    return Fit(model, {"converged": bool(model.n_iter_.max() < LOGISTIC_STEPS)})


def fit_knn(data: TrainingSet, settings: Json) -> Fit:
    neighbours = min(settings["n_neighbors"], len(data.values))
    return Fit(KNeighborsClassifier(neighbours, algorithm="brute").fit(data.values, data.labels), {})


def fit_isolation(data: TrainingSet, settings: Json) -> Fit:
    benign, settings = data.values[data.labels == 0], dict(settings)
    if settings["contamination"] == ATTACK_SHARE:
        settings["contamination"] = min(0.5, float(np.mean(data.labels > 0)))  # scikit-learn allows no more
    settings["max_samples"] = min(settings.get("max_samples", 256), len(benign))
    forest = IsolationForest(random_state=data.seed, **settings).fit(benign)
    return Fit(forest, {"contamination": settings["contamination"]}, threshold=-float(forest.offset_))
