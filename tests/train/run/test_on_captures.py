import csv

import pytest

from roadwatch.cli import main
from roadwatch.meter.features import FEATURE_NAMES
from roadwatch.meter.settings import FlowRules
from roadwatch_export.stored.run import FrozenRun
from roadwatch_train.data.captures.examples import make_examples
from roadwatch_train.data.captures.labels import read_labels
from roadwatch_train.run import training
from roadwatch_train.run.executors import OnDemand
from roadwatch_train.simulate import simulate
from roadwatch_train.study.capture_rows import dataset_of
from roadwatch_train.study.protocol.presets import Protocol
from roadwatch_train.study.protocol.splits import split_rows
from support.flow_tables import read_results, train, write_table

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("captures") / "simulated"
    simulate(folder, seed=0, per_scene=4, scenes=["arp-sweep", "browsing"])
    return folder / "labels.csv"


@pytest.fixture(scope="module")
def networks(simulated):
    """The same captures, dealt to four made-up networks."""
    rows = list(csv.DictReader(simulated.read_text().splitlines()))
    files = sorted({row["file"] for row in rows})
    rows = [row | {"network": f"site {files.index(row['file']) % 4}"} for row in rows]
    return write_table(simulated.with_name("networks.csv"), rows)


def test_no_networks_traffic_is_in_two_parts(networks):
    captures = read_labels(networks)
    examples = make_examples(captures, FlowRules(), 0, OnDemand())
    split = split_rows(dataset_of(captures, examples), Protocol())
    mixed_in = [example.networks for example in examples for _ in example.labels]
    parts = [frozenset().union(*(mixed_in[row] for row in part)) for part in split[1:4]]
    assert split.method == "network"
    assert [len(part) for part in parts] == [2, 1, 1]
    assert len(split.purged)


def test_simulated_captures_are_split_whole_and_the_report_says_so(simulated, tmp_path):
    results = train(simulated.parent, tmp_path / "run", "--models", "logistic")
    assert (results["detector"], results["study"]["split"]["method"]) == (None, "capture")
    page = (tmp_path / "run" / "report.html").read_text()
    assert "The test traffic is simulated" in page
    assert "in a test with simulated traffic</h1>" in page
    assert not FrozenRun.open(tmp_path / "run").model("logistic", "binary").source["answers_at_flow_end"]


def test_xgboost_brings_the_detector_and_its_incidents(networks, tmp_path, caplog):
    alone = train(networks, tmp_path / "run", "--models", "xgboost")["detector"]["cross_validation"]["alone"]
    assert f"finds {alone['found']} of {alone['attacks']} attacks" in (tmp_path / "run" / "report.html").read_text()
    assert main(["export", str(tmp_path / "run"), "--out", str(tmp_path / "own.bundle")]) == 0
    facts = tmp_path / "run" / "models" / "xgboost" / "model.json"
    facts.write_text(facts.read_text().replace("Ping Sweep", "Port Scan"))
    assert main(["export", str(tmp_path / "run"), "--out", str(tmp_path / "own.bundle")]) == 2
    assert "changed since the run was frozen" in caplog.text


def test_file_and_class_alone_give_a_detector_that_leads_the_report_by_held_out_incidents(simulated, tmp_path, capsys):
    rows = [{"file": row["file"], "class": row["class"]} for row in csv.DictReader(simulated.read_text().splitlines())]
    results = train(write_table(simulated.with_name("bare.csv"), rows), tmp_path / "run", "--models", "xgboost,tree")
    alone, page = results["detector"]["held_out"]["alone"], (tmp_path / "run" / "report.html").read_text()
    assert (alone["attacks"], alone["benign_captures"]) == (1, 1)
    assert f"<h1>The XGBoost detector finds {alone['found']} of 1 attacks in captures that it has not seen" in page
    printed = capsys.readouterr().out
    assert "It was not tested on another network." in printed
    assert f"Next: roadwatch export {tmp_path / 'run'}" in printed
    assert main(["export", str(tmp_path / "run"), "--out", str(tmp_path / "own.bundle")]) == 0


def test_too_few_captures_are_refused_by_their_number(simulated, tmp_path, caplog):
    rows = {row["class"]: row for row in csv.DictReader(simulated.read_text().splitlines())}
    two = write_table(simulated.with_name("two.csv"), list(rows.values()))
    assert main(["train", str(two), "--out", str(tmp_path / "run"), "--models", "logistic"]) == 2
    assert "captures are kept whole, so it takes three or more" in caplog.text


def test_real_benign_captures_with_simulated_attacks_claim_no_attack_found(simulated, tmp_path, capsys):
    rows = list(csv.DictReader(simulated.read_text().splitlines()))
    rows = [row | {"network": f"site {i % 2}"} if row["class"] == "Benign" else row for i, row in enumerate(rows)]
    train(write_table(simulated.with_name("sites.csv"), rows), tmp_path / "run", "--models", "xgboost")
    printed = capsys.readouterr().out
    assert "The XGBoost detector was tested on no real attack" in printed
    assert "The test traffic is simulated" in printed


def test_a_failed_detector_costs_no_other_result(simulated, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "train_detector", lambda *_: 1 / 0)
    assert main(["train", str(simulated), "--out", str(tmp_path / "run"), "--models", "xgboost,logistic"]) == 1
    results = read_results(tmp_path / "run")
    assert [failure["step"] for failure in results["failures"]] == ["the detector"]
    assert list(results["study"]["models"]) == ["xgboost", "logistic"]
    assert main(["export", str(tmp_path / "run"), "--out", str(tmp_path / "own.bundle")]) == 0


def test_our_own_flows_train_once_they_have_a_label(simulated, tmp_path):
    rows = []
    for capture in read_labels(simulated):
        assert main(["flows", str(capture.path), "--out", str(tmp_path / "flows.csv")]) == 0
        label = capture.attacks[0].name if capture.attacks else "benign"
        rows += [row | {"label": label} for row in csv.DictReader((tmp_path / "flows.csv").read_text().splitlines())][
            :40
        ]
    results = train(
        write_table(tmp_path / "own.csv", rows), tmp_path / "run", "--models", "logistic", "--presets", "none"
    )
    assert results["data"]["source"]["dialect"] == "roadwatch"
    assert results["study"]["split"]["method"] == "time"
    assert set(results["study"]["features"]) <= set(FEATURE_NAMES)
