"""What every run's results.json holds."""

import platform
from importlib.metadata import distributions

from roadwatch_train.data.dataset import Json

RESULTS_FORMAT = 1
LIBRARIES = {
    *("roadwatch", "numpy", "polars", "scikit-learn", "scipy", "xgboost", "xgboost-cpu", "lightgbm"),
    *("imbalanced-learn", "shap", "keras", "tensorflow", "tensorflow-cpu"),
}


def first_results(seed: int) -> Json:
    empty: Json = {"skipped": {}, "data": None, "detector": None, "study": None, "comparisons": {}, "failures": []}
    return {"format": RESULTS_FORMAT, "seed": seed, "versions": _versions(), **empty}


def _versions() -> dict[str, str]:
    installed = {package.name.lower().replace("_", "-"): package.version for package in distributions()}
    return {"python": platform.python_version()} | {
        name: installed[name] for name in sorted(LIBRARIES & set(installed))
    }
