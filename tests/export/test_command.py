"""`export` and `inspect`, on a stored run of made-up flows."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import IsolationForest

from roadwatch.cli import main
from roadwatch.models.bundle import load_bundle, parse_bundle
from roadwatch_export.bundle.pack import revised
from roadwatch_export.convert.graphs import anomaly_graph
from roadwatch_export.stored.run import FrozenRun
from roadwatch_export.trees.ensemble import from_isolation_forest
from roadwatch_export.verify import costs, fidelity
from roadwatch_export.verify.limits import LIMITS

STORED = Path(__file__).with_name("data")
RUN, BUNDLE = STORED / "run-1", STORED / "format-1.bundle"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "own.bundle"


@pytest.fixture
def costed_by_size(monkeypatch):
    """Memory is a mock, of 1 MiB for each KiB of the file, so that a test can choose what fits."""

    def measure(content, _):
        return dict.fromkeys(LIMITS, 0.1) | {"kept_mib": len(content) / 1024}

    monkeypatch.setattr(costs, "measure", measure)


def export(out, *options, run=RUN):
    return main(["export", str(run), "--out", str(out), "--limit", "row_ms=5", *options])


def test_export_prints_its_checks_keeps_them_in_the_bundle_and_warns_of_a_table(out, capsys, caplog):
    assert export(out, "--model", "xgboost") == 0
    printed = capsys.readouterr().out
    record = load_bundle(out).manifest.provenance["export"]
    assert record["before"]["float_agreement"] == 1
    assert record["after"]["graphs_kib"] < record["before"]["graphs_kib"] / 2
    assert record["after"]["macro_f1"] >= record["original"]["macro_f1"] - 0.005
    assert all(record[when][cost] > 0 for when in ("before", "after") for cost in LIMITS)
    assert "answers only at flow end" in caplog.text
    assert "does not predict another network" in caplog.text
    assert main(["inspect", str(out)]) == 0
    assert printed.rpartition("\n\n")[0] in capsys.readouterr().out


def test_a_bundle_over_a_limit_is_not_written(out, caplog, costed_by_size):
    out.write_bytes(BUNDLE.read_bytes())
    assert export(out, "--model", "xgboost", "--limit", "kept_mib=1") == 1
    assert "over the limit of 1.0 MiB (kept_mib)" in caplog.text
    assert "Try another --model" in caplog.text
    assert "falls to" in caplog.text  # why it could not be pruned further
    assert (out.read_bytes(), list(out.parent.iterdir())) == (BUNDLE.read_bytes(), [out])


def test_a_bundle_that_loses_recall_is_not_written(out, caplog, monkeypatch):
    monkeypatch.setattr(fidelity, "MOST_RECALL_LOSS", -0.01)
    assert export(out, "--model", "logistic") == 1
    assert "recall of Benign falls to" in caplog.text
    assert not out.exists()


@pytest.mark.slow
def test_a_tighter_limit_prunes_harder(out, costed_by_size, monkeypatch):
    monkeypatch.setattr(fidelity, "MOST_F1_LOSS", 0.1)
    assert export(out, "--model", "xgboost", "--limit", "kept_mib=1000") == 0
    roomy = out.stat().st_size / 1024
    assert export(out, "--model", "xgboost", "--limit", f"kept_mib={roomy - 3}") == 0
    assert out.stat().st_size / 1024 < roomy - 2


@pytest.mark.slow
def test_with_no_name_the_best_models_that_fit_are_taken(out, tmp_path, costed_by_size, caplog):
    def chosen(kept_mib):
        assert export(out, "--limit", f"kept_mib={kept_mib}", run=run) == 0
        models = load_bundle(out).manifest.provenance["export"]["models"]
        return [models[role].partition(":")[0] for role in ("gate", "namer")]

    run = shutil.copytree(RUN, tmp_path / "run")
    ranked = {"binary": ["logistic", "xgboost"], "multiclass": ["xgboost", "logistic"]}
    FrozenRun.freeze(run, FrozenRun.open(run).facts | {"ranked": ranked})
    assert chosen(1000) == ["logistic", "xgboost"]
    assert export(out, "--model", "logistic", "--limit", "kept_mib=1000") == 0
    assert chosen(out.stat().st_size / 1024) == ["logistic", "logistic"]
    assert "passing over logistic as the prefilter with xgboost as the classifier" in caplog.text


def test_a_model_that_the_run_lacks_and_a_file_of_the_run_are_refused(out, caplog):
    assert (export(out, "--model", "knn"), export(RUN / "frozen.json")) == (2, 2)
    assert "holds no model named 'knn'; it has " in caplog.text
    assert "belongs to the run" in caplog.text


def test_inspect_shows_the_stored_and_the_packaged_bundle(capsys):
    assert main(["inspect", str(BUNDLE)]) == 0
    assert "Benign, DDoS, SSH-Patator" in capsys.readouterr().out
    assert main(["inspect", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["id"] == load_bundle().id


def test_a_revised_bundle_has_the_new_anomaly_model_and_the_old_classifiers():
    rows = FrozenRun.open(RUN).rows("validation").values
    forest, old = IsolationForest(n_estimators=5, random_state=0).fit(rows), load_bundle(BUNDLE)
    graph = anomaly_graph(from_isolation_forest(forest), rows.shape[1])
    new = parse_bundle(revised(BUNDLE.read_bytes(), anomaly=graph, provenance={"site": 1}), "new")
    assert new.manifest.provenance == {"site": 1}
    np.testing.assert_allclose(new.anomaly.run(rows)[:, 0], -forest.score_samples(rows), atol=1e-5)
    np.testing.assert_array_equal(new.classifier.run(rows), old.classifier.run(rows))
