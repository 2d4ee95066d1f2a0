import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from roadwatch.errors import InputError
from roadwatch_train.data.balance import sample, smote
from roadwatch_train.data.dataset import fingerprints
from roadwatch_train.data.tables.cleaning import clean
from roadwatch_train.data.tables.reading import read_tables
from roadwatch_train.evaluate.intervals import wilson
from roadwatch_train.run.executors import LOCAL, OnDemand
from roadwatch_train.study.models.shapley import explain
from roadwatch_train.study.pipeline import run_study
from roadwatch_train.study.protocol.experiment import Experiment
from roadwatch_train.study.protocol.guards import CLOCK_LIKE, LABEL_DERIVED
from roadwatch_train.study.protocol.presets import PRESETS, Protocol
from roadwatch_train.study.protocol.selection import thresholds_for, validate
from roadwatch_train.study.results import curves, explanations
from roadwatch_train.study.results.metrics import TestPart, classification
from roadwatch_train.study.results.near_copies import has_near_copy
from support.flow_tables import FEATURES, flow_rows, write_table

ROWS = flow_rows()
CODES = {"BENIGN": 0, "DDoS": 1, "SSH-Patator": 2}
FEW_TREES = {
    "forest": {"n_estimators": 4},
    "isolation": {"n_estimators": 4},
    "xgboost": {"rounds": 4},
    "lightgbm": {"rounds": 4},
}


@pytest.fixture
def prepare(tmp_path):
    def prepared(rows, protocol=None):
        return Experiment.prepare(clean(read_tables([write_table(tmp_path / "t.csv", rows)])), protocol or Protocol())

    return prepared


def test_only_measurements_are_inputs_but_study_1_also_gets_identifiers(prepare):
    assert set(prepare(ROWS).columns.features) == set(FEATURES)
    study = prepare(ROWS, replace(PRESETS["study1"], least_class_rows=50))
    assert set(study.columns.features) == {*FEATURES, "Src IP", "Dst IP", "Src Port", "Dst Port"}
    assert study.data.counts(study.split.train) == {"Benign": 105, "DDoS": 42, "SSH-Patator": 0}


@pytest.mark.parametrize(
    ("column", "value", "why"),
    [
        ("Bwd URG Flags", lambda row: int(row["Label"] != "BENIGN"), LABEL_DERIVED),
        ("Idle Min", lambda row: CODES[row["Label"]] + row["Src Port"] / 1e5, LABEL_DERIVED),
        ("Family", lambda row: row["Label"][:3], LABEL_DERIVED),
        ("Idle Max", lambda row: int(row["Timestamp"][14:16]), CLOCK_LIKE),
    ],
)
def test_a_planted_column_is_caught(prepare, column, value, why):
    columns = prepare([row | {column: value(row)} for row in ROWS]).columns
    assert {"column": column, "why": why} in columns.left_out
    assert set(columns.features) == set(FEATURES)


def test_columns_that_the_meter_lacks_are_left_out(prepare):
    rows = [{name.replace("Fwd RST Flags", "Connection Type"): cell for name, cell in row.items()} for row in ROWS]
    experiment = prepare(rows)
    assert experiment.obstacle is None
    assert experiment.data.source["flow_cutting"] == "cic-2020"
    assert set(FEATURES) - set(experiment.columns.features) == {
        "Fwd RST Flags",
        "Fwd Packet Length Mean",
        "Flow Bytes/s",
    }
    assert prepare(rows, PRESETS["study3"]).obstacle


def test_each_part_ends_before_the_next_begins(prepare):
    experiment = prepare([row | {"Flow Duration": 25e6 + row["Flow Duration"]} for row in ROWS])
    data, split = experiment.data, experiment.split
    start, end = (data.context[name].to_numpy() for name in ("start", "end"))
    for label in range(3):
        train, validation, test = (part[data.labels[part] == label] for part in split[1:4])
        assert end[train].max() < start[validation].min()
        assert end[validation].max() < start[test].min()
    assert (split.method, len(split.purged), len(split.test)) == ("time", 12, 50)


def test_without_a_clock_equal_rows_stay_together(prepare):
    rows = [{name: cell for name, cell in row.items() if name != "Timestamp"} for row in ROWS]
    experiment = prepare(rows + [row | {"Src Port": 1} for row in rows])
    parts = [set(fingerprints(experiment.rows(part).values)) for part in experiment.split[1:4]]
    assert experiment.split.method == "duplicates"
    assert [len(part) for part in parts] == [150, 50, 50]


def test_too_few_rows_are_refused(prepare):
    with pytest.raises(InputError, match="validation part would hold no attack"):
        prepare(flow_rows({"BENIGN": 30, "DDoS": 2}))


def test_a_process_pool_gives_the_same_study(prepare, tmp_path):
    models = ("tree", "forest", "xgboost", "lightgbm", "logistic", "knn", "isolation")
    experiment = prepare(ROWS, Protocol(models=models, search=False, settings=FEW_TREES))

    def untimed(fields):
        return {name: value for name, value in fields.items() if name != "fit_seconds"}

    def study(name, executor):
        (tmp_path / name).mkdir()
        with executor as opened:
            results = run_study(experiment, [], ["logistic"], tmp_path / name, opened)
        return json.loads(json.dumps(results), object_hook=untimed)

    here = study("here", OnDemand())
    assert not here["failures"]
    assert (tuple(here["study"]["models"]), list(here["comparisons"]["random"]["models"])) == (models, ["logistic"])
    assert study("pool", LOCAL.metering()) == here


def test_test_rows_change_no_model_scaler_threshold_or_choice_but_other_rows_do(prepare, tmp_path):
    models = ("tree", "forest", "xgboost", "lightgbm", "logistic", "knn", "isolation")
    protocol = Protocol(models=models, imbalance="both", settings=FEW_TREES)

    def frozen(name, altered, protocol=protocol):
        rows = [row | dict.fromkeys(FEATURES[1:], 1e9 + i) if i in altered else row for i, row in enumerate(ROWS)]
        (tmp_path / name).mkdir()
        results = run_study(prepare(rows, protocol), [], [], tmp_path / name, OnDemand())
        assert not results["failures"]
        facts = json.loads((tmp_path / name / "frozen.json").read_text())
        return facts["files"], facts["selected"], results["study"]["models"]["logistic"]["binary"]["test"]

    split = prepare(ROWS).split
    before, after = frozen("before", ()), frozen("after", split.test)
    assert before[:2] == after[:2]
    assert before[2] != after[2]
    for name, rows in (("training", split.train[:3]), ("validation", split.validation)):
        files, *_ = frozen(name, rows, replace(protocol, models=("logistic",)))
        assert files["models/logistic/binary/model.json"] != before[0]["models/logistic/binary/model.json"]


def test_sampling_and_smote_spare_rare_classes():
    labels = np.repeat([0, 1, 2, 3], [9000, 900, 3, 1])
    drawn = sample(np.arange(len(labels)), labels, 200, seed=0)
    sizes = np.bincount(labels[drawn]).tolist()
    assert 195 <= len(set(drawn)) <= 200
    assert sizes[2:] == [3, 1]
    assert np.bincount(smote(drawn[:, None].astype("f4"), labels[drawn], 0)[1]).tolist() == [sizes[0]] * 3 + [1]


def test_thresholds_never_exceed_their_target():
    assert thresholds_for(np.arange(2000.0)) == {"0.1%": 1997, "1%": 1979}
    assert thresholds_for(np.repeat([0.0, 1.0], [995, 5])) == {"0.1%": 1, "1%": 0}


def test_attacks_tied_with_a_few_benign_rows_are_still_caught_but_win_no_choice():
    benign, attacks = np.repeat([0.0, 1.0], [995, 5]), np.repeat([0.0, 1.0], [10, 90])
    assert thresholds_for(benign, attacks) == {"0.1%": 0.5, "1%": 0}
    scores, labels = np.concatenate([benign, attacks]), np.repeat([0, 1], [1000, 100])
    # The target has room for one of the five tied benign rows, and so for a fifth of the tied attacks.
    assert validate("binary", np.column_stack([1 - scores, scores]), labels)["recall"] == pytest.approx(0.18)


def test_a_near_copy_has_every_value_within_the_tolerance():
    training = np.array([[1000, 0, 0.5], [7, 7, 7]], np.float32)
    rows = np.array([[1000, 0, 0.5], [1040, 0.01, 0.55], [1060, 0, 0.5], [1000, 1, 0.5], [-7, 7, 7]], np.float32)
    assert has_near_copy(rows, training).tolist() == [True, True, False, False, False]


def test_calibration_and_precision_follow_their_definitions():
    scores, attacks = np.repeat([0.05, 0.8, 1.0], [10, 4, 2]), np.repeat([False, True, False, True], [10, 1, 3, 2])
    found = curves.calibration(attacks, scores)
    assert found["bins"] == [[0.05, 0, 10], [0.8, 0.25, 4], [1, 1, 2]]
    assert found["error"] == pytest.approx((0.5 + 2.2) / 16)
    assert curves.precision_recall(attacks, scores) == [[0.666667, 1], [1, 0.5], [1, 0.1875]]


def test_shap_is_the_mean_over_every_test_row_with_its_copies(prepare):
    experiment = prepare(ROWS + [row | {"Src Port": 1} for row in ROWS[::3]])
    model, test = experiment.trainer().fit("logistic", "binary").model, TestPart(experiment)
    found = explanations.overall(model, test, experiment.data.columns, None, 0)
    expected = np.abs(explain(model, test.values, 0).values).mean(axis=0)
    assert found["rows"] == len(test.labels)
    assert [found["features"][name] for name in model.features] == pytest.approx(expected)


@pytest.mark.parametrize(("hits", "total"), [(0, 7), (3, 7), (7, 7), (9999, 10_000)])
def test_wilson_agrees_with_scipy(hits, total):
    ours, theirs = wilson(hits, total), stats.binomtest(hits, total).proportion_ci(method="wilson")
    assert (ours["low"], ours["high"]) == pytest.approx(tuple(theirs))


def test_scores_agree_with_scikit_learn():
    from sklearn.metrics import precision_recall_fscore_support

    truth, named = np.random.default_rng(0).integers([[3], [4]], size=(2, 300))
    ours = classification(truth, named, list("abcd"))
    for average in ("weighted", "macro"):
        theirs = precision_recall_fscore_support(truth, named, labels=[0, 1, 2], average=average)
        assert list(ours[average].values()) == pytest.approx(theirs[:3])
