"""Scoring a table asks the classifier about fewer rows than it has, and must give what a unit would."""

import numpy as np
import pytest

from roadwatch.bench import workloads
from roadwatch.capture.files import read_frames
from roadwatch.meter.batch import join_rows
from roadwatch.meter.settings import FlowRules
from roadwatch.models.bundle import load_bundle
from roadwatch.models.scoring import answers, verdicts
from roadwatch.models.table_alike import Splits
from roadwatch.models.table_scores import score_rows
from roadwatch.tables.flows import flow_batches


def test_rows_are_alike_unless_a_split_lies_between_them():
    splits = Splits(np.array([0, 0, 0, 2]), np.array([2, 1, np.inf, -1], np.float32), 3)
    rows = [[1, 5, -1], [-9, 7, -2], [1.5, 5, -1], [2, 0, -1], [3, 0, -1], [0, 0, -1], [0, 0, 0]]
    firsts, places = splits.alike(np.array(rows, np.float32))
    assert (firsts.tolist(), places.tolist()) == ([0, 2, 4, 6], [0, 0, 1, 1, 2, 0, 3])
    with pytest.raises(ValueError, match="other columns"):
        splits.alike(np.zeros((1, 2), np.float32))


def test_each_row_gets_what_the_models_give_it_alone(tmp_path):
    bundle, random = load_bundle(), np.random.default_rng(0)
    capture = workloads.write(tmp_path / "a.pcap", workloads.attacks(2))
    values = join_rows(list(flow_batches(read_frames([capture]), FlowRules()))).values
    # Copies of one row, each with one value on a split, or just above it.
    columns, splits = bundle.explainer.splits()
    chosen = random.choice(np.flatnonzero(np.isfinite(splits)), 1000)
    edges = np.tile(values[bundle.prefilter(values).argmax()], (2, len(chosen), 1))
    edges[:, np.arange(len(chosen)), columns[chosen]] = splits[chosen], np.nextafter(splits[chosen], np.float32("inf"))
    values = np.vstack([values, *edges])

    thresholds, prefilter = bundle.manifest.thresholds, bundle.prefilter(values)[:, 0]
    scores, attacks = verdicts(bundle, values)
    is_passed, found = prefilter >= thresholds.prefilter, score_rows(bundle, values)
    assert 1000 < is_passed.sum() < len(values)
    assert found.answers.tolist() == answers(thresholds, prefilter, scores, attacks).tolist()
    np.testing.assert_allclose(found.scores, np.where(is_passed, scores, prefilter), atol=1e-6)
