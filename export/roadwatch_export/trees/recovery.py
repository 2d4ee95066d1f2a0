"""Reads an ensemble back from the graph that `export` made of it, so that more trees can be added."""

from functools import reduce

import numpy as np
import onnx
from numpy.typing import NDArray

from roadwatch_export.trees.ensemble import LEAF, NODE, Trees


def from_graph(graph: bytes) -> Trees:
    """Every cover is 1, since a graph holds none. Raises ValueError for a graph of any other kind."""
    proto = onnx.load_from_string(graph).graph
    constants, parts = {one.name: one for one in proto.initializer}, []
    for node in proto.node:
        if node.op_type == "TreeEnsemble":
            parts.append(node)
        elif node.op_type != "Add" or not parts:
            break
        elif node.input[1] in constants:
            base = onnx.numpy_helper.to_array(constants[node.input[1]])
            return reduce(Trees.followed_by, (_trees_of(part, base) for part in parts))
    raise ValueError("it is not made of boosted trees")


def _trees_of(operator: onnx.NodeProto, base: NDArray[np.float32]) -> Trees:
    fields = {}
    for attribute in operator.attribute:
        value = onnx.helper.get_attribute_value(attribute)
        fields[attribute.name] = onnx.numpy_helper.to_array(value) if attribute.HasField("t") else value
    records: list[tuple[int, float, int, int, float, float]] = []
    outputs = {}

    def add(root: int, number: int, is_leaf: bool) -> int:
        at = len(records)
        records.append((LEAF, 0, -1, -1, fields["leaf_weights"][number] if is_leaf else 0, 1))
        if is_leaf:
            outputs[root] = fields["leaf_targetids"][number]
        else:
            left = add(root, fields["nodes_truenodeids"][number], fields["nodes_trueleafs"][number])
            right = add(root, fields["nodes_falsenodeids"][number], fields["nodes_falseleafs"][number])
            records[at] = fields["nodes_featureids"][number], fields["nodes_splits"][number], left, right, 0, 1
        return at

    roots = [add(tree, number, False) for tree, number in enumerate(fields["tree_roots"])]
    return Trees(np.array(records, NODE), np.array(roots), np.array(list(outputs.values())), base)


def with_covers(trees: Trees, paths: NDArray[np.void]) -> Trees:
    """A leaf's share of its tree's training weight is the product of the shares along its path."""
    nodes = trees.nodes.copy()
    # The graph has a tree of one leaf as a split into two equal ones, after all the others. It only adds a constant.
    is_constant = (paths["low"] == -np.inf).all(axis=1) & (paths["high"] == np.inf).all(axis=1)
    base, count = trees.base.copy(), len(trees.roots) - int(is_constant.sum())
    np.add.at(base, paths["output"][is_constant], paths["value"][is_constant])
    nodes, paths = nodes[: np.append(trees.roots, len(nodes))[count]], paths[~is_constant]
    is_leaf = nodes["feature"] == LEAF
    if not np.array_equal(nodes["value"][is_leaf], paths["value"]):
        raise ValueError("its table of paths is not that of its trees")
    nodes["cover"][is_leaf] = paths["share"].astype(np.float64).prod(axis=1)
    covered = Trees(nodes, trees.roots[:count], trees.outputs[:count], base)
    for level in reversed(covered.levels()):
        splits = level[~is_leaf[level]]
        nodes["cover"][splits] = nodes["cover"][nodes["left"][splits]] + nodes["cover"][nodes["right"][splits]]
    return covered
