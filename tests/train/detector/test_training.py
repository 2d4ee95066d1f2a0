"""train -> export -> replay on a small simulated set, whose captures are dealt to three made-up networks."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
import xgboost
from sklearn.ensemble import IsolationForest

from roadwatch.cli import main
from roadwatch.errors import CheckError
from roadwatch.meter.features import FEATURE_NAMES
from roadwatch.meter.settings import FlowRules
from roadwatch.models.bundle import load_bundle, parse_bundle
from roadwatch.models.manifest import PREFILTER
from roadwatch.models.session import Model
from roadwatch_export.bundle.plan import detector_plan
from roadwatch_export.convert.graphs import tree_graph
from roadwatch_export.stored.detector import FittedDetector
from roadwatch_export.stored.prefilter import Prefilter
from roadwatch_export.trees.ensemble import from_isolation_forest, from_xgboost
from roadwatch_export.verify.reduction import Reduction
from roadwatch_train.data.captures.examples import make_examples
from roadwatch_train.data.captures.folds import folds_of
from roadwatch_train.data.captures.labels import read_labels
from roadwatch_train.detector.crossval import as_exported, cross_validate, evaluate_laid_over, rows_to_check, without
from roadwatch_train.detector.fitting import RISING, DetectorSettings, fit, without_span
from roadwatch_train.detector.pipeline import train_detector
from roadwatch_train.evaluate.evaluation import evaluate_capture, summarise
from roadwatch_train.run.executors import LOCAL, OnDemand
from roadwatch_train.simulate import simulate


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    scenes = ["loop-scan", "slow-guessing", "pings", "mistyped-password"]
    path = simulate(tmp_path_factory.mktemp("data"), seed=1, per_scene=3, scenes=scenes)
    rows = list(csv.DictReader(path.read_text().splitlines()))
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(row | {"network": f"site-{row['file'][-6]}"} for row in rows)
    return path


@pytest.fixture(scope="module")
def run(labels):
    (set_aside := labels.with_name("set-aside.txt")).write_text("# a comment\nsite-1\n")
    options = ["--out", str(labels.with_name("run")), "--models", "xgboost", "--set-aside", str(set_aside)]
    assert main(["train", str(labels), *options]) == 0
    return labels.with_name("run")


@pytest.fixture(scope="module")
def fitted(run):
    return FittedDetector.load(run / "models" / "xgboost")


@pytest.fixture(scope="module")
def examples(labels):
    return make_examples(read_labels(labels), FlowRules(), 0, OnDemand())


def test_a_run_is_cross_validated_by_network_and_has_a_model_card(run):
    validation = json.loads((run / "results.json").read_text())["detector"]["cross_validation"]
    assert sorted(fold["networks"] for fold in validation["folds"]) == [["site-0"], ["site-1"], ["site-2"]]
    alone = validation["alone"]
    assert (alone["attacks"], alone["benign_captures"], validation["laid_over"]) == (6, 6, None)
    assert f"{alone['found']} of 6" in (run / "model-card.md").read_text()


def test_results_are_kept_by_network_and_the_card_gives_those_set_aside(run):
    validation = json.loads((run / "results.json").read_text())["detector"]["cross_validation"]
    networks, set_aside = validation["networks"], validation["set_aside"]
    assert sum(network["found"] for network in networks.values()) == validation["alone"]["found"]
    assert networks["site-1"].items() <= set_aside.items()
    row = next(line for line in (run / "model-card.md").read_text().splitlines() if "Attacks found" in line)
    assert row.split("|")[4].strip() == f"{set_aside['found']} of 2"


@pytest.mark.parametrize(("text", "error"), [("site-9", "'site-9', which no real capture"), ("", "names no network")])
def test_a_wrong_list_of_networks_is_refused(labels, tmp_path, caplog, text, error):
    (tmp_path / "list").write_text(text)
    assert main(["train", str(labels), "--out", str(tmp_path / "run"), "--set-aside", str(tmp_path / "list")]) == 2
    assert error in caplog.text


def test_alerts_take_their_confidence_from_the_cross_validation(labels, run, fitted, examples):
    points = json.loads((run / "results.json").read_text())["detector"]["cross_validation"]["confidence"]["map"]
    bundle = as_exported(fitted, examples)
    assert bundle.manifest.confidence == points
    (incident,) = evaluate_capture(bundle, read_labels(labels)[0]).matched
    assert points[0][1] <= min(incident.confidences) <= max(incident.confidences) <= points[-1][1] < 0.95


def test_every_attack_is_laid_over_one_of_the_busiest_captures_of_another_network(labels, fitted, examples):
    bundle = as_exported(fitted, examples)
    alone = [evaluate_capture(bundle, capture) for capture in read_labels(labels)]
    for at, outcome in enumerate(alone):
        seconds = 60 if outcome.capture.name.startswith("pings") else 10**9
        alone[at] = replace(outcome, observed=replace(outcome.observed, seconds=seconds))
    mixed, backgrounds = evaluate_laid_over(bundle, alone)
    assert summarise(mixed)["attacks"] == len(backgrounds) == 6
    assert all(under.startswith("pings") and under[-6] != over[-6] for over, under in backgrounds.items())


def test_evaluate_scores_several_labels_files_as_one(labels, capsys):
    header, *rows = labels.read_text().splitlines()
    files = [labels.with_name(name) for name in ("first.csv", "last.csv")]
    for file, row in zip(files, (rows[0], rows[-1]), strict=True):
        file.write_text(f"{header}\n{row}\n")
    assert main(["evaluate", *map(str, files), str(files[0]), "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)["real"]
    assert [summary[name] for name in ("captures", "attacks", "benign_captures")] == [2, 1, 1]


def test_a_process_pool_trains_the_same_detector(labels, run, fitted):
    captures = read_labels(labels)
    with LOCAL.metering() as processes:
        examples = make_examples(captures, DetectorSettings().rules, 0, processes)
        other, results = train_detector(captures, examples, DetectorSettings(), processes, ["site-1"])
    assert results | {"blind_spots": {}} == json.loads((run / "results.json").read_text())["detector"]
    rows = rows_to_check(examples, fitted).values
    np.testing.assert_array_equal(other.probabilities(rows), fitted.probabilities(rows))
    np.testing.assert_array_equal(other.prefilter.scores(rows), fitted.prefilter.scores(rows))


def test_a_fold_that_leaves_nothing_to_learn_from_is_named(labels, examples, caplog):
    benign = [example for example in examples if set(example.labels) == {"Benign"}]
    assert cross_validate(read_labels(labels), benign, DetectorSettings(), OnDemand()) is None
    assert "not cross-validated: without site-0, the captures hold no attack" in caplog.text


def test_a_class_that_no_code_names_is_trained_and_exported(labels):
    renamed = labels.with_name("renamed.csv")
    renamed.write_text(labels.read_text().replace("Port Scan", "Door Knock"))
    captures = read_labels(renamed)
    examples = make_examples(captures, FlowRules(), 0, OnDemand())
    bundle = as_exported(fit(examples, DetectorSettings(), {}), examples)
    assert summarise([evaluate_capture(bundle, capture) for capture in captures])["classes"]["Door Knock"]["named"] == 3


def test_the_prefilter_passes_the_evidence_and_stops_most_other_rows(fitted, examples):
    rows = rows_to_check(examples, fitted).values
    passes = fitted.prefilter.scores(rows)[:, 0] >= fitted.thresholds.prefilter
    is_evidence = fitted.attack_model.inplace_predict(rows) >= fitted.thresholds.alert
    assert passes[is_evidence].mean() > 0.99
    assert passes[~is_evidence].mean() < 0.2


def test_every_rising_feature_is_one_of_the_meters():
    assert RISING.issubset(map(without_span, FEATURE_NAMES))


def test_no_traffic_of_a_held_out_network_is_trained_on_even_as_background(labels, examples):
    fold = folds_of(read_labels(labels))[0]
    assert any(example.networks & fold for example in examples if example.capture.network not in fold)
    kept = without(examples, fold)
    assert kept
    assert not any(example.networks & fold for example in kept)


def test_an_exported_bundle_finds_attacks_and_evaluate_owns_up_to_training_data(labels, run, tmp_path, capsys):
    bundle = str(tmp_path / "site.bundle")
    assert main(["export", str(run), "--out", bundle]) == 0
    capsys.readouterr()
    assert main(["evaluate", str(labels), "--model", bundle, "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)["real"]
    assert (summary["trained_on"], summary["false"]) == (12, 0)
    assert summary["named"] >= 5


def test_a_single_class_of_attack_can_be_trained_and_exported(examples):
    scans = [example for example in examples if "Dictionary Attack" not in example.labels]
    fitted = fit(scans, DetectorSettings(), {})
    assert as_exported(fitted, scans).manifest.classes == ["Benign", "Port Scan"]


def test_an_export_that_differs_from_its_original_is_refused(fitted, examples):
    rows = rows_to_check(examples, fitted)
    wrong = detector_plan(replace(fitted, prefilter=Prefilter(trees=from_xgboost(fitted.attack_model))), rows)
    wrong.models[PREFILTER] = wrong.models[PREFILTER]._replace(original=fitted.prefilter.scores)
    with pytest.raises(CheckError, match=r"prefilter is not faithful.* the original's scores on only"):
        Reduction(wrong, keep_float=True)


def test_cross_validation_reduces_a_detector_as_export_does(run, fitted, examples, tmp_path):
    assert main(["export", str(run), "--out", str(tmp_path / "bundle"), "--limit", "row_ms=5"]) == 0
    shipped, judged = load_bundle(tmp_path / "bundle").manifest, as_exported(fitted, examples).manifest
    assert (shipped.hashes, shipped.thresholds) == (judged.hashes, judged.thresholds)
    assert "pruned" in shipped.provenance["export"]["models"]["namer"]


def shuffled_rows(examples, fitted):
    return np.random.default_rng(0).permutation(rows_to_check(examples, fitted).values)


def own_trees(attack_model, row):
    """The trees for the row's kind. Those of the other kinds give it no score, and so no reasons."""
    trees = json.loads(attack_model.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    own = [tree["id"] for tree in trees if row[tree["split_indices"][0]] == 1]
    return attack_model[own[0] : own[-1] + 1]


def test_treeshap_agrees_with_xgboost(fitted, examples):
    rows = shuffled_rows(examples, fitted)[:40]
    unpruned = Reduction(detector_plan(fitted, rows_to_check(examples, fitted)), keep_float=True)
    explainer = parse_bundle(unpruned.packed(), "unpruned").explainer
    attack_model = np.concatenate(
        [own_trees(fitted.attack_model, row).predict(xgboost.DMatrix(row[None]), pred_contribs=True) for row in rows]
    )
    classifier = fitted.classifier.predict(xgboost.DMatrix(rows), pred_contribs=True)
    expected = np.concatenate([-attack_model[:, None], classifier], axis=1)[..., :-1]
    ours = [[explainer.contributions(row, output) for output in range(len(fitted.classes))] for row in rows]
    assert np.abs(expected).max() > 1
    np.testing.assert_allclose(ours, expected, atol=1e-4)


def test_the_anomaly_graph_agrees_with_scikit_learn(fitted, examples):
    rows = shuffled_rows(examples, fitted)
    forest = IsolationForest(n_estimators=20, random_state=0).fit(rows[:300])
    model = Model(tree_graph(from_isolation_forest(forest), "exp2", rows.shape[1]), FEATURE_NAMES)
    np.testing.assert_allclose(model(rows)[:, 0], -forest.score_samples(rows), atol=1e-5)
