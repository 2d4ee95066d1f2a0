import json
from dataclasses import replace

import pytest

from roadwatch.cli import main
from roadwatch.models.bundle import DEFAULT_BUNDLE, load_bundle
from roadwatch_export.bundle.pack import revised
from roadwatch_train.evaluate.intervals import paired_counts, paired_shares
from roadwatch_train.simulate import simulate


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("data"), seed=0, per_scene=1, scenes=["loop-scan", "browsing"])


def with_thresholds(folder, **changes):
    thresholds = replace(load_bundle().manifest.thresholds, **changes)
    (folder / "changed.bundle").write_bytes(revised(DEFAULT_BUNDLE.read_bytes(), thresholds=thresholds))
    return str(folder / "changed.bundle")


def test_the_same_bundle_is_no_regression(labels, capsys):
    assert main(["evaluate", str(labels), "--against", "default"]) == 0
    assert "No attack or incident differs." in capsys.readouterr().out


def test_a_deaf_bundle_is_a_regression_and_the_other_way_round_is_not(labels, tmp_path, capsys, caplog):
    deaf = with_thresholds(tmp_path, prefilter=1)
    assert main(["evaluate", str(labels), "--model", deaf, "--against", "default", "--json"]) == 1
    comparison = json.loads(capsys.readouterr().out)["comparison"]["simulated"]
    assert comparison["regressions"] == ["found", "named"]
    assert comparison["differences"] == [{"kind": "now missed", "file": "loop-scan/0.pcap", "what": "Port Scan"}]
    assert "attacks found (simulated captures)" in caplog.text
    assert main(["evaluate", str(labels), "--against", deaf]) == 0
    assert "now found" in capsys.readouterr().out


def test_a_noisy_bundle_is_a_regression(labels, tmp_path, capsys):
    noisy = with_thresholds(tmp_path, prefilter=0, alert=0, sure=0)
    assert main(["evaluate", str(labels), "--model", noisy, "--against", "default"]) == 1
    assert "now false" in capsys.readouterr().out


def test_agreeing_pairs_narrow_the_interval():
    """By Agresti and Min's formula: (8 - 2) / 102, give or take 1.96 * sqrt(11 - 36 / 102) / 102."""
    estimate = paired_shares([(1, 0)] * 8 + [(0, 1)] * 2 + [(1, 1)] * 90)
    assert estimate == pytest.approx({"value": 0.06, "low": -0.0039, "high": 0.1215}, abs=1e-4)


def test_many_incidents_of_one_capture_may_be_chance_but_not_of_many():
    assert paired_counts([(0, 30)] + [(0, 0)] * 49)["high"] == 0
    assert paired_counts([(0, 1)] * 30 + [(0, 0)] * 20)["high"] < 0
