"""Builds ONNX graphs. Tree ensembles use the compact TreeEnsemble operator of ai.onnx.ml version 5."""

from functools import partial, reduce
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, TensorProto, checker, helper, load_from_string, numpy_helper

from roadwatch.models.session import INPUT
from roadwatch_export.stored.model import Scaling
from roadwatch_export.stored.prefilter import Perceptron, Prefilter
from roadwatch_export.trees.ensemble import LEAF, Trees

Link = Literal["softmax", "exp2", "rest and exp2", "benign or softmax", "votes", "none"]
Operand = str | NDArray[Any]  # a value's name, or a constant

SCALED = "scaled"
ML = "ai.onnx.ml"
OPSET, ML_OPSET = 17, 5
IR_VERSION = 10
BRANCH_LEQ = 0
SUM = 1
PART_NODES = 3600
ONE, TWO = np.array(1, np.float32), np.array(2, np.float32)
SECOND_COLUMN = np.array([1], np.int64)


class Builder:
    def __init__(self, input_name: str = INPUT, prefix: str = "v") -> None:
        self._input, self._prefix = input_name, prefix
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._ml_opset = ML_OPSET

    @classmethod
    def scaling(cls, scaling: Scaling | None) -> "Builder":
        """A graph that begins by making SCALED of its input."""
        graph, value = cls(prefix="s"), INPUT
        if scaling and scaling.logarithm:
            # ONNX has no log1p, and in float32 the sum would lose a small value.
            size = graph.add("Cast", graph.add("Abs", value), to=TensorProto.DOUBLE)
            logarithm = graph.add("Cast", graph.add("Log", graph.add("Add", size, np.array(1.0))), to=TensorProto.FLOAT)
            value = graph.add("Mul", logarithm, graph.add("Sign", value))
        if scaling:
            centred = graph.add("Sub", value, np.array(scaling.mean, np.float32))
            value = graph.add("Div", centred, np.array(scaling.scale, np.float32))
        graph._nodes.append(helper.make_node("Identity", [value], [SCALED]))
        return graph

    def including(self, proto: ModelProto) -> "Builder":
        self._nodes += proto.graph.node
        self._constants += proto.graph.initializer
        self._ml_opset = next((opset.version for opset in proto.opset_import if opset.domain == ML), ML_OPSET)
        return self

    def add(self, operator: str, *operands: Operand, **attributes: Any) -> str:
        return self.add_many(1, operator, *operands, **attributes)[0]

    def add_many(self, outputs: int, operator: str, *operands: Operand, **attributes: Any) -> list[str]:
        name = f"{self._prefix}{len(self._nodes)}"
        results = [f"{name}.{number}" for number in range(outputs)]
        self._nodes.append(helper.make_node(operator, list(map(self._name_of, operands)), results, name, **attributes))
        return results

    def with_rest(self, chance: str) -> str:
        """Two columns: what is left of 1, and the chance."""
        return self.add("Concat", self.add("Sub", ONE, chance), chance, axis=1)

    def finish(self, scores: str, width: int, outputs: int) -> bytes:
        graph = helper.make_graph(
            self._nodes,
            "roadwatch",
            [helper.make_tensor_value_info(self._input, TensorProto.FLOAT, [None, width])],
            [helper.make_tensor_value_info(scores, TensorProto.FLOAT, [None, outputs])],
            self._constants,
        )
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(ML, self._ml_opset)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="roadwatch")
        checker.check_model(model)
        return bytes(model.SerializeToString())

    def _name_of(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        self._constants.append(numpy_helper.from_array(operand, f"{self._prefix}c{len(self._constants)}"))
        return str(self._constants[-1].name)


def attack_column(binary: bytes) -> bytes:
    """Only the second of a graph's two columns."""
    proto = load_from_string(binary)
    graph, width = Builder(prefix="g").including(proto), proto.graph.input[0].type.tensor_type.shape.dim[1].dim_value
    return graph.finish(graph.add("Gather", proto.graph.output[0].name, SECOND_COLUMN, axis=1), width, 1)


def tree_graph(trees: Trees, link: Link, width: int) -> bytes:
    """A graph from rows of `width` features to the ensemble's outputs, put through `link`."""
    graph, outputs = Builder(), len(trees.base)
    if link == "votes":
        return graph.finish(_mean_vote(graph, trees), width, outputs)
    parts = _in_parts(trees) if link == "benign or softmax" else [trees]
    return graph.finish(_link(graph, link, _margins(graph, parts), outputs), width, outputs)


def prefilter_graph(prefilter: Prefilter, width: int) -> bytes:
    graph, margins = Builder(), []
    if trees := prefilter.trees:
        margins.append(_margins(graph, [trees]))
    if prefilter.perceptron:
        margins.append(_dense_layers(graph, prefilter.perceptron))
    return graph.finish(graph.add("Sigmoid", reduce(partial(graph.add, "Add"), margins)), width, 1)


def anomaly_graph(isolation_forest: Trees, width: int) -> bytes:
    return tree_graph(isolation_forest, "exp2", width)


def _link(graph: Builder, link: Link, margins: str, outputs: int) -> str:
    match link:
        case "none":
            return margins
        case "softmax":
            return graph.add("Softmax", margins)
        case "exp2":
            return graph.add("Pow", TWO, margins)
        case "rest and exp2":
            return graph.with_rest(graph.add("Pow", TWO, graph.add("Gather", margins, SECOND_COLUMN, axis=1)))
    for_benign, for_attacks = graph.add_many(2, "Split", margins, np.array([1, outputs - 1], np.int64), axis=1)
    benign = graph.add("Sigmoid", for_benign)
    attacks = graph.add("Mul", graph.add("Sub", ONE, benign), graph.add("Softmax", for_attacks))
    return graph.add("Concat", benign, attacks, axis=1)


def _dense_layers(graph: Builder, perceptron: Perceptron) -> str:
    midpoints, weights, biases = perceptron
    signal = graph.add("Div", midpoints, graph.add("Add", graph.add("Abs", INPUT), midpoints))
    for layer in zip(weights[:-1], biases[:-1], strict=True):
        signal = graph.add("Relu", graph.add("Gemm", signal, *layer))
    return graph.add("Gemm", signal, weights[-1], biases[-1])


def _mean_vote(graph: Builder, trees: Trees) -> str:
    """The operator's leaves hold one number, so each holds its place in a table of the distinct votes."""
    assert trees.votes is not None
    nodes, count = trees.nodes.copy(), len(trees.roots)
    is_leaf = nodes["feature"] == LEAF
    table, nodes["value"][is_leaf] = np.unique(trees.votes[is_leaf], axis=0, return_inverse=True)
    places = _ensemble(graph, Trees(nodes, trees.roots, np.arange(count), np.zeros(count, np.float32)))
    votes = graph.add("Gather", table, graph.add("Cast", places, to=TensorProto.INT64))
    return graph.add("ReduceMean", votes, axes=[1], keepdims=0)


def _in_parts(trees: Trees) -> list[Trees]:
    """onnxruntime takes several times an operator's size to set it up, which a unit cannot spare during an update."""
    trees = _without_bare_leaves(trees)
    parts = trees.roots // PART_NODES
    return [
        trees._replace(roots=trees.roots[parts == part], outputs=trees.outputs[parts == part]).compacted()
        for part in np.unique(parts)
    ]


def _margins(graph: Builder, parts: list[Trees]) -> str:
    sums = reduce(partial(graph.add, "Add"), [_ensemble(graph, part) for part in parts])
    return graph.add("Add", sums, parts[0].base)


def _ensemble(graph: Builder, trees: Trees) -> str:
    trees = _without_bare_leaves(trees)
    nodes = trees.nodes
    is_leaf = nodes["feature"] == LEAF
    # The operator numbers splits and leaves separately.
    numbers = np.where(is_leaf, np.cumsum(is_leaf), np.cumsum(~is_leaf)) - 1
    outputs = trees.outputs[np.searchsorted(trees.roots, np.arange(len(nodes)), side="right") - 1]
    splits = nodes[~is_leaf]
    return graph.add(
        "TreeEnsemble",
        INPUT,
        domain=ML,
        n_targets=len(trees.base),
        aggregate_function=SUM,
        tree_roots=numbers[trees.roots].tolist(),
        nodes_featureids=splits["feature"].tolist(),
        nodes_modes=numpy_helper.from_array(np.full(len(splits), BRANCH_LEQ, np.uint8)),
        nodes_splits=numpy_helper.from_array(splits["threshold"]),
        nodes_truenodeids=numbers[splits["left"]].tolist(),
        nodes_trueleafs=is_leaf[splits["left"]].astype(int).tolist(),
        nodes_falsenodeids=numbers[splits["right"]].tolist(),
        nodes_falseleafs=is_leaf[splits["right"]].astype(int).tolist(),
        leaf_targetids=outputs[is_leaf].tolist(),
        leaf_weights=numpy_helper.from_array(nodes["value"][is_leaf]),
    )


def _without_bare_leaves(trees: Trees) -> Trees:
    """The operator needs a split at every root, so a tree of one leaf becomes a split into two equal ones."""
    bare = trees.nodes["feature"][trees.roots] == LEAF
    stumps = np.repeat(trees.nodes[trees.roots[bare]], 3)
    roots = len(trees.nodes) + np.arange(0, len(stumps), 3)
    stumps["feature"][::3], stumps["left"][::3], stumps["right"][::3] = 0, roots + 1, roots + 2
    return Trees(
        np.concatenate([trees.nodes, stumps]),
        np.concatenate([trees.roots[~bare], roots]),
        np.concatenate([trees.outputs[~bare], trees.outputs[bare]]),
        trees.base,
    )
