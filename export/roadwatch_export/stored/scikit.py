"""Fitted scikit-learn estimators as JSON and plain arrays. Only the classes listed here are ever built."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.recfunctions import repack_fields
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier, ExtraTreeRegressor
from sklearn.tree._tree import NODE_DTYPE, Tree

_CLASSES = {
    kind.__name__: kind
    for kind in (
        *(DecisionTreeClassifier, RandomForestClassifier, ExtraTreeRegressor, IsolationForest),
        *(LogisticRegression, KNeighborsClassifier),
    )
}
_TRAINING_ONLY = ("_sample_weight",)  # a number for each training row, which prediction never reads


def save(estimator: Any, folder: Path) -> None:
    arrays: dict[str, Any] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            # Padding between a record's fields holds stray bytes, which would make equal models hash differently.
            arrays[name := str(len(arrays))] = repack_fields(value)
            return {"array": name}
        if isinstance(value, Tree):
            return {"tree": encode([value.n_features, value.n_classes, value.n_outputs, value.__getstate__()])}
        if type(value) in _CLASSES.values():
            state = {key: None if key in _TRAINING_ONLY else item for key, item in value.__getstate__().items()}
            return {"estimator": [type(value).__name__, encode(state)]}
        if isinstance(value, dict):
            return {"dict": {key: encode(item) for key, item in value.items()}}
        if isinstance(value, list | tuple):
            return [encode(item) for item in value]
        return value.item() if isinstance(value, np.generic) else value

    (folder / "estimator.json").write_text(json.dumps(encode(estimator), allow_nan=False))
    np.savez_compressed(folder / "arrays.npz", allow_pickle=False, **arrays)


def load(folder: Path) -> Any:
    def decode(value: dict[str, Any]) -> Any:
        match value:
            case {"array": name}:
                return arrays[name]
            case {"tree": [features, classes, outputs, state]}:
                tree = Tree(features, classes, outputs)
                tree.__setstate__(state | {"nodes": _checked(state["nodes"], features)})
                return tree
            case {"estimator": [name, state]}:
                estimator = _CLASSES[name].__new__(_CLASSES[name])
                estimator.__setstate__(state)
                return estimator
        return value.get("dict", value)

    with np.load(folder / "arrays.npz", allow_pickle=False) as arrays:
        return json.loads((folder / "estimator.json").read_bytes(), object_hook=decode)


def _checked(nodes: Any, features: int) -> Any:
    """scikit-learn follows these indices without looking."""
    splits = np.flatnonzero(nodes["left_child"] != -1)
    children = np.stack([nodes["left_child"][splits], nodes["right_child"][splits]])
    used = nodes["feature"][splits]
    if not len(nodes) or np.any((children <= splits) | (children >= len(nodes)) | (used < 0) | (used >= features)):
        raise ValueError("a tree points outside itself")
    return nodes.astype(NODE_DTYPE)
