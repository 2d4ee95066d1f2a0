"""The table of models."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import NamedTuple

from roadwatch_train.data.dataset import Json
from roadwatch_train.study.models import fitters
from roadwatch_train.study.models.cnn import fit_cnn
from roadwatch_train.study.models.fitters import Fit, TrainingSet


class Family(NamedTuple):
    title: str
    fit: Callable[[TrainingSet, Json], Fit]
    settings: Json  # the study's
    search: tuple[Json, ...] = ()  # changes to them that validation may prefer
    scaled: bool = False
    supervised: bool = True
    max_rows: int | None = None  # unless the user sets another: it keeps a slow model to minutes on two cores
    explained_rows: int = 50_000  # the same, for the test rows that get SHAP values
    cost: tuple[float, float] = (1, 1)  # rough seconds for 100,000 rows, binary and multi-class; for estimates only


FAMILIES = {
    "tree": Family(
        "Decision tree", fitters.fit_tree, {"max_depth": 20}, ({"max_depth": 10}, {"min_samples_leaf": 5}), cost=(8, 2)
    ),
    "forest": Family(
        "Random forest",
        fitters.fit_forest,
        {"n_estimators": 100, "max_depth": 20},
        ({"min_samples_leaf": 5},),
        explained_rows=2000,
        cost=(15, 20),
    ),
    "xgboost": Family(
        "XGBoost",
        fitters.fit_xgboost,
        {"rounds": 100, "max_depth": 10, "learning_rate": 0.1},
        ({"max_depth": 6, "colsample_bytree": 0.5},),
        cost=(2, 20),
    ),
    "lightgbm": Family(
        "LightGBM",
        fitters.fit_lightgbm,
        # Without some damping, a nearly pure class makes the multi-class steps explode.
        {"rounds": 100, "num_leaves": 31, "learning_rate": 0.1, "lambda_l2": 1.0},
        ({"num_leaves": 15, "feature_fraction": 0.5},),
        cost=(4, 30),
    ),
    "logistic": Family(
        "Logistic regression",
        fitters.fit_logistic,
        {"C": 1.0},
        ({"C": 0.1},),
        scaled=True,
        max_rows=200_000,
        cost=(2, 15),
    ),
    "knn": Family(
        "KNN",
        fitters.fit_knn,
        {"n_neighbors": 5},
        ({"n_neighbors": 15},),
        scaled=True,
        max_rows=50_000,
        explained_rows=200,
        cost=(8, 8),
    ),
    "cnn": Family(
        "1D CNN",
        fit_cnn,
        {"learning_rate": 0.001, "batch_size": 512, "epochs": 50, "patience": 4, "halving_patience": 2},
        scaled=True,
        max_rows=10_000,
        explained_rows=200,
        cost=(900, 1200),
    ),
    "isolation": Family(
        "Isolation Forest",
        fitters.fit_isolation,
        {"n_estimators": 100, "contamination": "auto"},
        ({"max_samples": 1024},),
        supervised=False,
        explained_rows=200,
    ),
}


def missing_library(name: str) -> str | None:
    if name == "cnn" and not find_spec("tensorflow"):
        return "TensorFlow is not installed; run `pip install '.[cnn]'` in the roadwatch checkout"
    return None
