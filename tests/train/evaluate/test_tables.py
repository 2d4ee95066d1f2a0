import csv
import json
from pathlib import Path

import polars as pl
import pytest

from roadwatch import api
from roadwatch.cli import main
from roadwatch.meter.settings import CIC_LEGACY, FlowRules
from roadwatch.models.bundle import load_bundle
from roadwatch.models.manifest import Thresholds
from roadwatch_export.bundle.pack import revised
from support.captures import write_pcap
from support.flow_tables import flow_rows, train, write_table
from support.foreign_tables import foreign_rows, write_foreign

STORED = Path(__file__).parents[2] / "export" / "data"
BUNDLE, TABLE_BUNDLE = STORED / "format-1.bundle", STORED / "table-1.bundle"  # the second is of `write_foreign`'s Zeek
ROWS = flow_rows({"BENIGN": 60, "DDoS": 30, "ssh patator": 20}, seed=5)


@pytest.fixture
def evaluate(capsys):
    def run(table, *options, code=0):
        capsys.readouterr()
        assert main(["evaluate", str(table), "--json", *map(str, options)]) == code
        return json.loads(capsys.readouterr().out or "null")

    return run


def test_the_counts_are_those_of_each_rows_score(tmp_path, evaluate, caplog):
    table = write_table(tmp_path / "flows.csv", [*ROWS, ROWS[0] | {"Label": "NA"}])
    answers = [item["class"] for item in api.score(ROWS, BUNDLE, reasons=False)]
    found = evaluate(table, "--model", BUNDLE)["tables"]
    assert (found["false"]["hits"], found["false"]["of"]) == (60 - answers[:60].count("Benign"), 60)
    assert (found["found"]["hits"], found["found"]["of"]) == (50 - answers[60:].count("Benign"), 50)
    assert found["classes"]["SSH-Patator"]["named"]["hits"] == answers[90:].count("SSH-Patator") > 0
    assert "1 rows have no label" in caplog.text
    pl.DataFrame(ROWS).write_parquet(tmp_path / "flows.parquet")
    assert evaluate(tmp_path / "flows.parquet", "--model", BUNDLE)["tables"] == found


def test_a_bundle_made_worse_exits_1_and_the_same_bundle_0(tmp_path, evaluate, capsys, caplog):
    table, worse = write_table(tmp_path / "flows.csv", ROWS), tmp_path / "worse.bundle"
    worse.write_bytes(revised(BUNDLE.read_bytes(), thresholds=Thresholds(0.9999, 0.9999, 1)))
    assert not evaluate(table, "--model", BUNDLE, "--against", BUNDLE)["comparison"]["tables"]["regressions"]
    found = evaluate(table, "--model", worse, "--against", BUNDLE, code=1)["comparison"]["tables"]["measures"]["found"]
    assert found["difference"]["value"] == (found["model"] - found["against"]) / 50
    assert (found["change"], found["beyond_chance"]) == ("worse", True)
    assert "in: attack rows flagged" in caplog.text
    assert main(["evaluate", str(table), "--model", str(worse), "--against", str(BUNDLE)]) == 1
    assert f"{found['against']} of 50" in capsys.readouterr().out


def test_a_table_that_cannot_be_evaluated_gets_its_own_cause(tmp_path, evaluate, caplog):
    evaluate(write_table(tmp_path / "flows.csv", ROWS), code=2)
    assert "a bundle scores only the kind of table that it was trained on" in caplog.text
    unlabelled = [{name: cell for name, cell in row.items() if name != "Label"} for row in ROWS]
    evaluate(write_table(tmp_path / "flows.csv", unlabelled), "--model", BUNDLE, code=2)
    assert "has no label column named 'Label'" in caplog.text


def test_a_stored_bundle_for_tables_scores_and_explains_them_but_refuses_packets(tmp_path, evaluate, capsys, caplog):
    assert evaluate(write_foreign(tmp_path, "zeek"), "--model", TABLE_BUNDLE)["tables"]["trained_on"] == 1
    table = write_foreign(tmp_path, "zeek", seed=1)
    assert main(["score", str(table), "--model", str(TABLE_BUNDLE)]) == 0
    printed, items = (
        list(csv.DictReader(capsys.readouterr().out.splitlines())),
        api.score(foreign_rows("zeek", 1), TABLE_BUNDLE),
    )
    assert [float(row["score"]) for row in printed[6:]] == [item["score"] for item in items[6:]]
    assert (printed[0]["line"], printed[0]["dest_ip"]) == ("7", "198.51.100.7")
    assert all(" was " in item["reasons"][0]["text"] for item in items if item["class"] != "Benign")
    assert main(["replay", str(write_pcap(tmp_path / "a.pcap", [])), "--model", str(TABLE_BUNDLE)]) == 2
    assert "it cannot run on packets, and only scores tables" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("family", ["unsw-full", "netflow-3", "ciciot", "zeek", "own"])
def test_each_family_trains_exports_and_evaluates(tmp_path, evaluate, capsys, family):
    label, bundle = ["--label-column", "outcome"] * (family == "own"), tmp_path / "own.bundle"
    train(write_foreign(tmp_path, family), tmp_path / "run", "--models", "logistic", "--presets", "none", *label)
    assert "These models cannot run on packets" in capsys.readouterr().out
    assert main(["export", str(tmp_path / "run"), "--out", str(bundle)]) == 0
    found = evaluate(write_foreign(tmp_path, family, seed=1), "--model", bundle, *label)["tables"]
    assert (found["rows"], found["trained_on"]) == (200, 0)
    assert found["named"]["value"] > 0.9
    assert found["false"]["value"] < 0.05


def test_a_table_of_another_dialect_than_the_bundles_gets_a_warning(tmp_path, evaluate, caplog):
    evaluate(table := write_table(tmp_path / "flows.csv", ROWS), "--model", BUNDLE)
    assert "were cut as" not in caplog.text
    features = [name.replace("Fwd RST Flags", "RST Flag Count") for name in load_bundle(BUNDLE).manifest.features]
    changes = {
        "rules": FlowRules(dialect=CIC_LEGACY),
        "features": features,
        "usual": dict.fromkeys(features, (0, 1, 2)),
    }
    (older := tmp_path / "older.bundle").write_bytes(revised(BUNDLE.read_bytes(), **changes))
    evaluate(write_table(table, [row | {"RST Flag Count": 0} for row in ROWS]), "--model", older)
    assert "its flows were cut as cic-fixed" in caplog.text
