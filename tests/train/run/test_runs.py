import html
import json
import shutil

import numpy as np
import pytest

from roadwatch.cli import main
from roadwatch.errors import InputError
from roadwatch_export.stored.model import StoredModel
from roadwatch_export.stored.run import VALIDATION, FrozenRun
from roadwatch_train.report.page import render_report
from roadwatch_train.report.wording import percent
from roadwatch_train.run import training
from roadwatch_train.study.models import families
from roadwatch_train.study.protocol.selection import validate
from support.flow_tables import flow_rows, read_results, train, write_table
from support.shared_data import DATA, needs_shared

MARKUP = '<img src=x onerror="alert(1)">'
QUICK = ("--presets", "none", "--models", "logistic")


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return write_table(
        tmp_path_factory.mktemp("data") / "flows.csv", flow_rows({"BENIGN": 150, "DDoS": 110, MARKUP: 20})
    )


@pytest.fixture(scope="module")
def run(table):
    train(table, table.parent / "run", "--models", "tree,logistic,knn")
    return table.parent / "run"


def test_a_run_has_every_part(run):
    results = read_results(run)
    study = results["study"]
    assert study["models"]["logistic"]["multiclass"]["test"]["accuracy"] > 0.85
    assert list(results["comparisons"]) == ["random", "study1", "study3"]
    assert [bool(one["protocol"]["optimistic"]) for one in results["comparisons"].values()] == [True, True, False]
    assert all(shap["additivity_error"] < 1e-4 for shap in study["shap"].values())
    assert len(study["shap_agreement"]) == 3
    point = study["models"]["tree"]["binary"]["test"]["at"]["default"]
    for tally in (point["false_positives_by"][facet] for facet in ("day", "direction")):
        assert sum(rate["hits"] for rate in tally.values()) == point["false_positives"]["hits"]
    assert results["frozen"] == FrozenRun.open(run).sha256


def test_models_come_back_from_the_run_as_they_were_validated(run):
    frozen = FrozenRun.open(run)
    rows = frozen.rows(VALIDATION)
    for name, tasks in read_results(run)["study"]["models"].items():
        for task, facts in tasks.items():
            model = frozen.model(name, task)
            assert validate(task, model.scores(rows.values), rows.labels) == pytest.approx(facts["validation"])
            assert (model.source["dialect"], model.deployable) == ("cic2017-improved", True)
    for path in run.rglob("*.*"):
        assert path.suffix in (".json", ".npz", ".html")
        if path.suffix == ".npz":
            assert all(array.dtype != object for array in np.load(path, allow_pickle=False).values())


def test_a_changed_model_is_refused(run, tmp_path):
    folder = shutil.copytree(run, tmp_path / "run") / "models" / "tree" / "binary"
    estimator = folder / "estimator.json"
    estimator.write_text(estimator.read_text().replace("DecisionTreeClassifier", "Popen"))
    with pytest.raises(InputError, match="changed since the run was frozen"):
        FrozenRun.open(tmp_path / "run").model("tree", "binary")
    with pytest.raises(InputError, match="damaged"):
        StoredModel.load(folder)


def test_the_report_follows_the_results_and_keeps_text_as_text(run):
    page, results = (run / "report.html").read_text(), read_results(run)
    assert "<img" not in page
    assert MARKUP in html.unescape(page)
    assert "172.16.0.1" not in page + json.dumps(results)
    chosen = results["study"]["models"][results["study"]["selected"]["binary"]]
    chosen["binary"]["test"]["at"]["0.1%"]["recall"]["value"] = 0.123456
    assert "catches 12.35% of attack rows" in render_report(results)
    chosen["binary"]["validation"]["recall"] = chosen["binary"]["validation_false_positives"]["0.1%"] = 0
    chosen["binary"]["test"]["at"]["1%"]["recall"]["value"] = 0.654321
    assert "catches 65.43% of attack rows" in render_report(results)
    assert (percent(0.999999), percent(1e-7), percent(1)) == (">99.99%", "<0.01%", "100%")


def test_a_run_is_replaced_only_on_request_and_only_by_a_finished_one(run, table, tmp_path, caplog):
    out = shutil.copytree(run, tmp_path / "run")
    (out / "notes.txt").write_text("mine")
    assert main(["train", str(table), "--out", str(out), *QUICK]) == 2
    assert "--overwrite" in caplog.text
    assert main(["train", str(tmp_path / "absent.csv"), "--out", str(out), "--overwrite"]) == 2
    assert main(["train", str(table), "--out", str(tmp_path), "--overwrite"]) == 2
    assert read_results(out) == read_results(run)
    train(table, out, *QUICK, "--overwrite")
    assert [path.name for path in (out / "models").iterdir()] == ["logistic"]
    assert (out / "notes.txt").read_text() == "mine"
    assert list(tmp_path.iterdir()) == [out]


@pytest.mark.parametrize("name", ["models/tree/mine.bundle", "rows/flows.csv", "model-card.md"])
def test_overwriting_deletes_no_file_of_the_users(run, table, tmp_path, caplog, name):
    out = shutil.copytree(run, tmp_path / "run")
    (out / name).write_text("mine")
    assert main(["train", str(table), "--out", str(out), *QUICK, "--overwrite"]) == 2
    assert f"{name}: is no part of the run" in caplog.text
    assert (out / name).read_text() == "mine"


def test_a_run_that_the_meter_cannot_follow_gives_a_bundle_for_tables_and_says_why(tmp_path, capsys, caplog):
    rows = [{name: cell for name, cell in row.items() if name != "Fwd RST Flags"} for row in flow_rows()]
    train(write_table(tmp_path / "flows.csv", rows), tmp_path / "run", "--models", "logistic", "--presets", "study2")
    assert "study2 is left out: none of its models (forest, isolation)" in caplog.text
    printed = capsys.readouterr().out
    why = "the table's header is not that of a CICFlowMeter build whose flows the meter can cut"
    assert f"These models cannot run on packets: {why}" in printed
    assert main(["export", str(tmp_path / "run"), "--out", str(tmp_path / "own.bundle")]) == 0
    assert main(["score", str(tmp_path / "flows.csv"), "--model", str(tmp_path / "own.bundle")]) == 0
    assert f"cannot run on packets: {why}" in caplog.text


def test_a_report_that_failed_is_not_said_to_be_written(table, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(training, "render_report", lambda _: 1 / 0)
    assert main(["train", str(table), "--out", str(tmp_path / "run"), *QUICK]) == 1
    assert f"Wrote {tmp_path / 'run' / 'results.json'}." in capsys.readouterr().out


def test_a_failed_model_and_a_missing_tensorflow_cost_no_other_result(table, tmp_path, monkeypatch, caplog):
    def fail(*_):
        raise MemoryError("no room")

    monkeypatch.setitem(families.FAMILIES, "tree", families.FAMILIES["tree"]._replace(fit=fail))
    monkeypatch.setattr(families, "find_spec", lambda _: None)
    assert main(["train", str(table), "--out", str(tmp_path / "run"), *QUICK[:3], "tree,logistic,cnn"]) == 1
    assert list(read_results(tmp_path / "run")["study"]["models"]) == ["logistic"]
    assert "MemoryError: no room" in (tmp_path / "run" / "report.html").read_text()
    assert "cnn is skipped: TensorFlow is not installed; run `pip install '.[cnn]'`" in caplog.text


@needs_shared
@pytest.mark.slow
def test_study_2s_forest_finds_the_password_guessing(tmp_path):
    tables = [str(path) for path in (DATA / "tables" / "cic2017-improved").iterdir() if path.name[:3] in "FTP SSH BEN"]
    assert main(["train", *tables, "--out", str(tmp_path / "run"), "--models", "forest", "--presets", "study2"]) == 0
    classes = read_results(tmp_path / "run")["comparisons"]["study2"]["models"]["forest"]["multiclass"]["test"][
        "classes"
    ]
    assert min(classes[label]["recall"]["value"] for label in ("FTP-Patator", "SSH-Patator")) >= 0.99


@pytest.mark.parametrize("name", ["results.json", "report.html"])
def test_overwriting_keeps_what_has_taken_the_place_of_a_runs_file(run, table, tmp_path, name):
    out = shutil.copytree(run, tmp_path / "run")
    shutil.copy(table, out / name)
    assert main(["train", str(table), "--out", str(out), *QUICK, "--overwrite"]) == 2
    assert (out / name).read_bytes() == table.read_bytes()
