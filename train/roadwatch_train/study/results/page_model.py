"""A binary model as plain data, with which the report's script scores a case again. templates/rescore.js reads it."""

import base64
from typing import Any

from numpy.typing import NDArray

from roadwatch_export.stored.model import StoredModel
from roadwatch_export.trees import ensemble
from roadwatch_train.data.dataset import Json

MOST_NODES = 100_000  # about 2 MB of the page
TREES = {  # by model: how to get its trees, and what turns their sum into its score
    "xgboost": (ensemble.from_xgboost, "sigmoid"),
    "lightgbm": (ensemble.from_lightgbm, "sigmoid"),
    "tree": (ensemble.from_scikit, "mean"),
    "forest": (ensemble.from_scikit, "mean"),
    "isolation": (ensemble.from_isolation_forest, "power of two"),
}


def page_model(model: StoredModel) -> Json | None:
    """None for a model that is too large, for the CNN, and for KNN, which would publish its training rows."""
    if model.name == "logistic" and model.scaling:
        linear = {"weights": model.estimator.coef_[0].tolist(), "base": float(model.estimator.intercept_[0])}
        return {"link": "sigmoid", **linear, "scaling": model.scaling._asdict()}
    if model.name not in TREES:
        return None
    convert, link = TREES[model.name]
    trees = convert(model.estimator)
    if len(trees.nodes) > MOST_NODES:
        return None
    nodes = {name: trees.nodes[name] for name in ("feature", "left", "right", "threshold", "value")}
    if trees.votes is not None:
        nodes["value"] = trees.votes[:, 1]
    packed_nodes = {name: packed(array) for name, array in nodes.items()}
    return {"link": link, "base": float(trees.base[-1]), "roots": trees.roots.tolist(), "nodes": packed_nodes}


def packed(array: NDArray[Any]) -> str:
    """Of 32-bit numbers."""
    return base64.b64encode(array.astype(array.dtype.newbyteorder("<")).tobytes()).decode()
