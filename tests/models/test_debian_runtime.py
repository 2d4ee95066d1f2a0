"""tests/distribution/test_debs_arm.py runs Debian's onnxruntime itself."""

import os

import numpy as np
import onnx
import pytest

from roadwatch.models.debian_runtime import with_distinct_children, without_schema_errors
from roadwatch.models.session import Model
from roadwatch_export.convert.graphs import tree_graph
from roadwatch_export.trees.ensemble import LEAF, NODE, Trees


def leaf(value):
    return LEAF, 0, 0, 0, value, 1


def split(left, right, threshold=0):
    return 0, threshold, left, right, 0, 1


def roots_with_like_children(graph):
    (node,) = (one for one in onnx.load_from_string(graph).graph.node if one.op_type == "TreeEnsemble")
    lists = {one.name: one.ints for one in node.attribute}
    return [
        root for root in lists["tree_roots"] if lists["nodes_truenodeids"][root] == lists["nodes_falsenodeids"][root]
    ]


@pytest.mark.parametrize("root", [split(2, 3), split(3, 2)], ids=["leaf on the left", "leaf on the right"])
def test_a_root_with_split_1_and_leaf_1_is_renumbered_and_scores_the_same(root):
    nodes = np.array([root, leaf(1), leaf(2), split(1, 4, 0.5), leaf(3)], NODE)
    graph = tree_graph(Trees(nodes, np.array([0]), np.array([1]), np.zeros(2, np.float32)), "softmax", 1)
    mended, rows = with_distinct_children(graph), np.array([[-1], [0.2], [1]], np.float32)
    assert (roots_with_like_children(graph), roots_with_like_children(mended)) == ([0], [])
    assert np.array_equal(Model(mended).run(rows), Model(graph).run(rows))
    assert with_distinct_children(mended) == mended


def test_standard_error_comes_back_after_a_failure(capfd):
    with pytest.raises(ValueError, match="refused"), without_schema_errors():
        os.write(2, b"Schema error")
        raise ValueError("refused")
    os.write(2, b"ours")
    assert capfd.readouterr().err == "ours"
