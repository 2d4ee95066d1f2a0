"""All eight models for real, and their report in a browser: `make test-study`."""

import os
import shutil
from importlib.util import find_spec

import numpy as np
import pytest

from roadwatch_export.stored.cnn import build_cnn
from roadwatch_export.stored.run import VALIDATION, FrozenRun
from roadwatch_train.report.wording import percent
from roadwatch_train.study.models.families import FAMILIES
from roadwatch_train.study.protocol.selection import validate
from support.chromium import launched_chromium
from support.flow_tables import flow_rows, read_results, train, write_table

pytestmark = [pytest.mark.slow, pytest.mark.study]

MARKUP = "</script><img src=x onerror=\"document.title='run'\">"


def need(present, what):
    if not present:
        # The make target installs these, so there a skip would hide a broken install.
        (pytest.fail if os.environ.get("STUDY_REQUIRED") else pytest.skip)(f"{what} is not installed")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    need(find_spec("tensorflow"), "TensorFlow")
    folder = tmp_path_factory.mktemp("all")
    train(write_table(folder / "flows.csv", flow_rows({"BENIGN": 1500, "DDoS": 700, MARKUP: 500})), folder / "run")
    return folder / "run"


@pytest.fixture(scope="module")
def browser():
    need(find_spec("playwright") and shutil.which("chromium"), "Playwright or Chromium")
    with launched_chromium() as chromium:
        yield chromium


def test_the_cnn_has_the_studys_size():
    need(find_spec("tensorflow"), "TensorFlow")
    assert [build_cnn(78, classes).count_params() for classes in (2, 11)] == [67_265, 67_915]


@pytest.mark.parametrize("name", FAMILIES)
def test_each_model_learns_is_explained_and_comes_back(run, name):
    study, frozen = read_results(run)["study"], FrozenRun.open(run)
    rows = frozen.rows(VALIDATION)
    assert study["models"][name]["binary"]["test"]["roc_auc"] > 0.8
    assert study["shap"][name]["additivity_error"] < 1e-4
    for task, facts in study["models"][name].items():
        scores = frozen.model(name, task).scores(rows.values)
        assert validate(task, scores, rows.labels) == pytest.approx(facts["validation"])


@pytest.mark.parametrize("width", [1200, 360])
def test_the_report_works_alone_in_a_browser(run, browser, width):
    study, page, requests, errors = (
        read_results(run)["study"],
        browser.new_page(viewport={"width": width, "height": 800}),
        [],
        [],
    )
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto((run / "report.html").as_uri())
    recall = study["models"][study["selected"]["binary"]]["binary"]["test"]["at"]["0.1%"]["recall"]
    assert percent(recall) in page.inner_text("h1")

    page.select_option("[name=outcome]", "caught")
    page.select_option("[name=label]", MARKUP)
    wanted = [case for case in study["cases"]["rows"] if (case["outcome"], case["label"]) == ("caught", MARKUP)]
    shown = page.locator(".case:visible")
    assert shown.count() == len(wanted) > 0
    shown.last.locator("summary").first.click()
    assert wanted[-1]["reasons"][0]["feature"] in shown.last.inner_text()

    page.evaluate("document.querySelectorAll('details').forEach((part) => { part.open = true })")
    assert (
        page.locator("polyline.curve").count() == 4 * len(FAMILIES) + 8
    )  # four plots of the models, and the CNN's own
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("img").count() == 0
    assert (requests, errors) == ([page.url], [])


@pytest.mark.parametrize("name", ["tree", "forest", "xgboost", "lightgbm", "logistic", "isolation"])
def test_a_changed_case_gets_the_score_that_the_frozen_model_gives_it(browser, tmp_path, name):
    rows, out = flow_rows(), tmp_path / "run"
    study = train(write_table(tmp_path / "flows.csv", rows), out, "--models", name, "--presets", "none")["study"]
    model, case = FrozenRun.open(out).model(name, "binary"), study["cases"]["rows"][0]
    page = browser.new_page()
    page.goto((out / "report.html").as_uri())
    editor = page.locator(".editor").first
    editor.locator("summary").click()

    def shown():
        return float(editor.locator("output").inner_text().split()[2].rstrip(","))

    for other in (rows[0], rows[160]):
        for feature in model.features:
            editor.get_by_label(feature, exact=True).fill(str(other[feature]))
        values = np.array([[other[feature] for feature in model.features]], np.float32)
        assert shown() == pytest.approx(model.scores(values)[0, 1], rel=1e-3)
    editor.get_by_text("Put back").click()
    assert shown() == pytest.approx(case["score"], rel=1e-3)
