import csv

import pytest

from flow_tables import train, write_table
from roadwatch.cli import main
from roadwatch.meter.features import FEATURE_NAMES
from roadwatch_export.stored.run import FrozenRun
from roadwatch_train.captures.fitting import Recipe
from roadwatch_train.captures.labels import read_labels
from roadwatch_train.captures.pipeline import make_examples
from roadwatch_train.protocol.presets import Protocol
from roadwatch_train.protocol.splits import split_rows
from roadwatch_train.simulate import simulate
from roadwatch_train.workbench.capture_rows import dataset_of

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
    examples = make_examples(captures, Recipe())
    split = split_rows(dataset_of(captures, examples), Protocol())
    mixed_in = [example.networks for example in examples for _ in example.labels]
    parts = [frozenset().union(*(mixed_in[row] for row in part)) for part in split[1:4]]
    assert split.method == "network"
    assert [len(part) for part in parts] == [2, 1, 1]
    assert len(split.purged)


def test_simulated_captures_are_split_whole_and_the_report_says_so(simulated, tmp_path):
    results = train(simulated.parent, tmp_path / "run", "--models", "logistic")
    assert (results["detector"], results["study"]["split"]["method"]) == (None, "capture")
    assert "The test traffic is simulated" in (tmp_path / "run" / "report.html").read_text()
    assert not FrozenRun.open(tmp_path / "run").model("logistic", "binary").source["answers_at_flow_end"]


def test_xgboost_brings_the_detector_and_its_incidents(networks, tmp_path):
    alone = train(networks, tmp_path / "run", "--models", "xgboost")["detector"]["cross_validation"]["alone"]
    assert f"finds {alone['found']} of {alone['attacks']} attacks" in (tmp_path / "run" / "report.html").read_text()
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
