"""A detector's prefilter, whose margin is that of a small perceptron, of trees, or of both added up."""

from itertools import count, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from scipy.special import expit

from roadwatch.meter.batch import Values
from roadwatch_export.trees.ensemble import Trees
from roadwatch_export.trees.recovery import from_graph


def squashed(rows: Values, midpoints: Values) -> Values:
    """From 1 at 0, through a half at the feature's midpoint, down to 0. A logarithm would take twice as long."""
    return np.asarray(midpoints / (np.abs(rows) + midpoints))


class Perceptron(NamedTuple):
    """Dense layers over squashed features, with a ReLU between them. The last has one output."""

    midpoints: Values  # of each feature
    weights: list[Values]  # of each layer, with a row for each of its inputs
    biases: list[Values]

    def margins(self, rows: Values) -> Values:
        signal = squashed(rows, self.midpoints)
        for weights, biases in zip(self.weights, self.biases, strict=True):
            margins: Values = signal @ weights + biases
            signal = margins.clip(min=0)
        return margins

    def moved(self, places: NDArray[np.intp], width: int) -> "Perceptron":
        """For rows of `width` columns, which have the features that it uses at these places."""
        (first, *others), used = self.weights, self.used_columns()
        midpoints, weights = np.ones(width, np.float32), np.zeros((width, first.shape[1]), np.float32)
        midpoints[places[used]], weights[places[used]] = self.midpoints[used], first[used]
        return Perceptron(midpoints, [weights, *others], self.biases)

    def used_columns(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.weights[0].any(axis=1))


class Prefilter(NamedTuple):
    """Training gives a perceptron, and `train --from` may add trees. A run of format 1 has only trees."""

    perceptron: Perceptron | None = None
    trees: Trees | None = None

    @classmethod
    def from_graph(cls, graph: bytes) -> "Prefilter":
        """Of the graph that `export` made of it."""
        proto = onnx.load_from_string(graph).graph
        layers = [node for node in proto.node if node.op_type == "Gemm"]
        if not layers:
            return cls(trees=from_graph(graph))
        constants = {one.name: onnx.numpy_helper.to_array(one) for one in proto.initializer}
        (squashing,) = (node for node in proto.node if node.op_type == "Div")
        weights, biases = ([constants[layer.input[operand]] for layer in layers] for operand in (1, 2))
        trees = from_graph(graph) if proto.node[0].op_type == "TreeEnsemble" else None
        return cls(Perceptron(constants[squashing.input[0]], weights, biases), trees)

    def margins(self, rows: Values) -> Values:
        return np.asarray(sum(part.margins(rows) for part in self if part))

    def scores(self, rows: Values) -> Values:
        return np.asarray(expit(self.margins(rows)))

    def plus(self, trees: Trees) -> "Prefilter":
        return self._replace(trees=self.trees.plus(trees, 0) if self.trees else trees)

    def moved(self, places: NDArray[np.intp], width: int) -> "Prefilter":
        return Prefilter(
            self.perceptron.moved(places, width) if self.perceptron else None,
            self.trees.moved(places) if self.trees else None,
        )

    def used_columns(self) -> NDArray[np.intp]:
        return np.concatenate([part.used_columns() for part in self if part])

    def save(self, path: Path) -> None:
        arrays = self.trees.arrays() if self.trees else {}
        if self.perceptron:
            arrays["midpoints"], weights, biases = self.perceptron
            for layer, pair in enumerate(zip(weights, biases, strict=True)):
                arrays[f"weights{layer}"], arrays[f"biases{layer}"] = pair
        np.savez_compressed(path, **arrays)

    @classmethod
    def load(cls, path: Path) -> "Prefilter":
        with np.load(path, allow_pickle=False) as file:
            arrays, perceptron = dict(file), None
        if "midpoints" in arrays:
            layers = list(takewhile(lambda layer: f"weights{layer}" in arrays, count()))
            weights, biases = ([arrays.pop(f"{name}{layer}") for layer in layers] for name in ("weights", "biases"))
            perceptron = Perceptron(arrays.pop("midpoints"), weights, biases)
        return cls(perceptron, Trees(**arrays) if arrays else None)
