from pathlib import Path

import numpy as np
import pytest

from roadwatch.models.bundle import parse_bundle
from roadwatch.models.session import Model
from roadwatch_export.bundle.plan import detector_plan
from roadwatch_export.convert.graphs import prefilter_graph
from roadwatch_export.stored.detector import FittedDetector
from roadwatch_export.stored.prefilter import Prefilter
from roadwatch_export.stored.run import KeptRows
from roadwatch_export.verify.reduction import Reduction

STORED = Path(__file__).with_name("data")
ROWS = np.random.default_rng(0).uniform(0, 10, (300, 3)).astype(np.float32)


@pytest.fixture(scope="module", params=["trees", "perceptron", "both"])
def prefilter(request):
    old, new = (FittedDetector.load(STORED / f"detector-{number}").prefilter for number in (1, 2))
    return {"trees": old, "perceptron": new, "both": new.plus(old.trees)}[request.param]


@pytest.mark.parametrize(("number", "scores"), [(1, [0.05095, 0.95834]), (2, [0.02329, 1])])
def test_a_stored_detector_of_each_format_is_exported_with_its_scores(number, scores):
    fitted = FittedDetector.load(STORED / f"detector-{number}")
    rows = KeptRows(ROWS, fitted.probabilities(ROWS).argmax(axis=1), fitted.classes)
    bundle = parse_bundle(Reduction(detector_plan(fitted, rows)).packed(), "stored")
    np.testing.assert_allclose(bundle.prefilter.run(np.float32([[1, 1, 1], [9, 9, 9]]))[:, 0], scores, atol=1e-4)


def test_its_graph_its_file_and_other_columns_keep_its_scores(prefilter, tmp_path):
    graph, expected = prefilter_graph(prefilter, 3), prefilter.scores(ROWS)
    prefilter.save(tmp_path / "kept.npz")
    assert np.ptp(expected) > 0.5
    for scores in (
        Model(graph).run(ROWS),
        Prefilter.from_graph(graph).scores(ROWS),
        Prefilter.load(tmp_path / "kept.npz").scores(ROWS),
        prefilter.moved(np.array([3, 0, 1]), 4).scores(ROWS[:, [1, 2, 2, 0]]),
    ):
        np.testing.assert_allclose(scores, expected, atol=1e-5)


def test_added_columns_can_be_dropped_again(prefilter):
    wide = prefilter.moved(np.array([1, 2, 3]), 4)
    assert 0 not in wide.used_columns()
    np.testing.assert_array_equal(wide.moved(np.array([0, 0, 1, 2]), 3).scores(ROWS), prefilter.scores(ROWS))


def test_a_tables_negative_and_huge_values_still_get_a_score():
    prefilter = FittedDetector.load(STORED / "detector-2").prefilter
    rows = np.float32([-prefilter.perceptron.midpoints, [3e38] * 3, [-3e38] * 3])
    assert np.isfinite(Model(prefilter_graph(prefilter, 3)).run(rows)).all()
