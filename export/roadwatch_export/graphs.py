"""Tree ensembles as ONNX graphs, in the compact TreeEnsemble operator of ai.onnx.ml version 5."""

from typing import Literal

import numpy as np
from onnx import NodeProto, TensorProto, checker, helper, numpy_helper

from roadwatch.detect.model import INPUT
from roadwatch_export.trees import LEAF, Trees

Link = Literal["sigmoid", "exp2", "benign or softmax"]

OPSETS = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 5)]
IR_VERSION = 10
BRANCH_LEQ = 0
SUM = 1


def tree_graph(trees: Trees, link: Link, width: int) -> bytes:
    """A graph from rows of `width` features to the ensemble's outputs, put through `link`."""
    nodes = [_ensemble(trees), helper.make_node("Add", ["sums", "base"], ["margins"]), *_link(link, len(trees.base))]
    graph = helper.make_graph(
        nodes,
        "roadwatch",
        [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, [None, width])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, [None, len(trees.base)])],
        [numpy_helper.from_array(trees.base, "base")],
    )
    model = helper.make_model(graph, opset_imports=OPSETS, ir_version=IR_VERSION, producer_name="roadwatch")
    checker.check_model(model)
    return bytes(model.SerializeToString())


def _link(link: Link, outputs: int) -> list[NodeProto]:
    node = helper.make_node
    if link == "sigmoid":
        return [node("Sigmoid", ["margins"], ["scores"])]
    if link == "exp2":
        return [node("Constant", [], ["two"], value_float=2.0), node("Pow", ["two", "margins"], ["scores"])]
    return [
        node("Constant", [], ["widths"], value_ints=[1, outputs - 1]),
        node("Split", ["margins", "widths"], ["benign margin", "attack margins"], axis=1),
        node("Sigmoid", ["benign margin"], ["benign"]),
        node("Constant", [], ["one"], value_float=1.0),
        node("Sub", ["one", "benign"], ["attack"]),
        node("Softmax", ["attack margins"], ["shares"], axis=1),
        node("Mul", ["attack", "shares"], ["attacks"]),
        node("Concat", ["benign", "attacks"], ["scores"], axis=1),
    ]


def _ensemble(trees: Trees) -> NodeProto:
    trees = _without_bare_leaves(trees)
    nodes = trees.nodes
    is_leaf = nodes["feature"] == LEAF
    # The operator numbers splits and leaves separately.
    numbers = np.where(is_leaf, np.cumsum(is_leaf), np.cumsum(~is_leaf)) - 1
    outputs = trees.outputs[np.searchsorted(trees.roots, np.arange(len(nodes)), side="right") - 1]
    splits = nodes[~is_leaf]
    return helper.make_node(
        "TreeEnsemble",
        [INPUT],
        ["sums"],
        domain="ai.onnx.ml",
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
