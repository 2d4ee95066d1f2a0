import json
import re
import shlex
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from roadwatch import api
from roadwatch.cli import main
from roadwatch.install.signatures import is_signed
from roadwatch.meter.features import FEATURE_NAMES
from roadwatch.models.bundle import DEFAULT_BUNDLE, load_bundle, parse_bundle
from roadwatch_export.bundle.improved import unverified_bundle
from roadwatch_export.bundle.pack import revised
from roadwatch_export.stored.improved import ImprovedDetector
from roadwatch_export.trees.ensemble import on_thresholds
from roadwatch_train.data.captures.labels import Capture
from roadwatch_train.evaluate.matching import Observed, match_incidents
from roadwatch_train.improve import fitting, pipeline
from roadwatch_train.improve.evidence import joint_lessons, overlapping, warn_of_silent
from roadwatch_train.improve.fitting import Effort, Rows
from roadwatch_train.improve.rows import own_lessons, simulated_lessons
from roadwatch_train.improve.simulated import Draw
from roadwatch_train.simulate import simulate
from roadwatch_train.workers.cache import Cache
from roadwatch_train.workers.local import OnDemand
from support.own_captures import camera_check, door_knock

ROOT = Path(__file__).parents[3]
BASELINE = {"format": 1, "threshold": 2.0, "features": ["flow_packets"], "kinds": [{"flags": [], "highs": [9.0]}]}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def labelled(make, count, label="Benign"):
    for number in range(count):
        make(Path(f"{number}.pcap"), number)
    Path("labels.csv").write_text("file,class\n" + "".join(f"{number}.pcap,{label}\n" for number in range(count)))
    return "labels.csv"


def opened(capture, model):
    events = (event for event in api.replay(capture, model=model) if event["event_type"] == "alert")
    return [event["roadwatch"] for event in events if event["roadwatch"]["state"] == "open"]


def test_a_bundle_read_back_gives_the_same_scores_and_reasons_even_in_other_columns():
    old, detector = load_bundle(), ImprovedDetector.from_bundle(DEFAULT_BUNDLE.read_bytes(), "default")
    moved = detector.with_features(old.manifest.features[::-1], old.manifest.usual)
    new = parse_bundle(unverified_bundle(moved), "read back")
    rows = old.as_metered(on_thresholds(detector.classifier, np.zeros((20, len(old.manifest.features)), np.float32), 1))
    for model in ("prefilter", "classifier", "anomaly"):
        np.testing.assert_allclose(getattr(new, model)(rows), getattr(old, model)(rows), atol=1e-5)
    for output, row in enumerate(rows[: len(old.manifest.classes)]):
        np.testing.assert_allclose(*(one.explainer.contributions(row, output) for one in (new, old)), atol=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--from", "default", "--models", "tree"], "--models does not go with --from"),
        (["--false-alarms-per-day", "1"], "needs --from"),
        (["--from", "labels.csv"], "not a bundle"),
        (["--from", "default", "--false-alarms-per-day", "1"], "needs captures of ordinary traffic"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused_at_once(options, message, caplog):
    assert main(["train", labelled(door_knock, 1, "Door Knock"), "--out", "run", "--no-cache", *options]) == 2
    assert message in caplog.text
    assert not Path("run").exists()


def test_the_packaged_classifier_is_read_back_whole_from_its_several_operators():
    content = DEFAULT_BUNDLE.read_bytes()
    assert zipfile.ZipFile(DEFAULT_BUNDLE).read("namer.onnx").count(b"TreeEnsemble") > 1
    splits = ImprovedDetector.from_bundle(content, "default").classifier.splits
    assert load_bundle().manifest.provenance["export"]["models"]["namer"].endswith(f" to {splits:,}")


def test_a_missing_file_is_told_from_a_table(caplog):
    Path("table.csv").write_text("bytes,label\n1,Benign\n")
    for name, message in (("absent.csv", "No such file"), ("table.csv", "is no labels.csv")):
        assert main(["train", name, "--from", "default", "--out", "run"]) == 2
        assert caplog.messages[-1].startswith(f"{name}: {message}")


def test_an_improved_bundle_is_improved_again_and_pruned_at_the_size_cap(monkeypatch):
    content = DEFAULT_BUNDLE.read_bytes()
    cap = ImprovedDetector.from_bundle(content, "default").classifier.splits
    monkeypatch.setattr(fitting, "MOST_SPLITS", cap)
    simulated = simulated_lessons(content, [Draw("syn-scan", 0), Draw("ssh-guessing", 0)], [], OnDemand(), Cache())
    for seed in range(2):
        detector = ImprovedDetector.from_bundle(content, "improved")
        usual = {name: [0, 0] for name in FEATURE_NAMES} | detector.manifest.usual
        detector = detector.with_features(list(FEATURE_NAMES), usual)
        capture = Capture("camera", camera_check(Path("camera.pcap"), seed), "site", ())
        rows = Rows.of(own_lessons(content, [capture], seed, OnDemand(), Cache()), simulated)
        better = fitting.corrected(detector, rows, Effort(20, -2 - 2 * seed), seed)
        assert len(better.classifier.roots) > len(detector.classifier.roots)
        assert better.classifier.splits <= cap
        content = unverified_bundle(better)
    Path("twice.bundle").write_bytes(content)
    assert opened(capture.path, None)
    assert not opened(capture.path, "twice.bundle")
    simulate(Path("sim"), seed=5, per_scene=1, scenes=["syn-scan"])
    assert opened("sim/syn-scan/0.pcap", "twice.bundle")[0]["class"] == "Port Scan"


def test_the_stored_example_exports():
    assert main(["export", str(Path(__file__).with_name("data") / "improved-1"), "--out", "stored.bundle"]) == 0
    assert load_bundle("stored.bundle").manifest.classes == ["Benign", "Port Scan", "Door Knock"]


@pytest.mark.slow
def test_the_manuals_page_as_written(few_scenes, capsys):
    page = (ROOT / "docs/train/improve.md").read_text()
    for folder, table in zip(("learn", "test"), re.findall(r"```csv\n(.*?)```", page, re.S), strict=True):
        Path(folder).mkdir()
        Path(folder, "labels.csv").write_text(table)
        for name in re.findall(r"\w+\.pcap", table):
            camera_check(Path(folder, name), list(name.encode()))
    commands = [line for block in re.findall(r"```sh\n(.*?)```", page, re.S) for line in block.splitlines()]
    assert [main(shlex.split(command)[1:]) for command in commands] == [0] * 5
    assert re.search(r"False incidents +\| 1 +\| 0 .* better", capsys.readouterr().out)
    assert is_signed(Path("site.bundle").read_bytes())
    held_back = json.loads(Path("run/results.json").read_text())["improvement"]["held_back"]
    assert (held_back["before"]["false"], held_back["after"]["false"]) == (1, 0)


@pytest.mark.slow
def test_a_new_class_is_learnt_from_three_captures_by_an_older_bundle_that_keeps_its_baseline(few_scenes):
    detector = ImprovedDetector.from_bundle(DEFAULT_BUNDLE.read_bytes(), "default")
    fewer = [name for name in FEATURE_NAMES if name in detector.used_features()]
    older = unverified_bundle(detector.with_features(fewer, detector.manifest.usual))
    Path("old.bundle").write_bytes(revised(older, baseline=BASELINE))
    assert main(["train", labelled(door_knock, 3, "Door Knock"), "--from", "old.bundle", "--out", "run"]) == 0
    assert main(["export", "run", "--out", "new.bundle"]) == 0
    old, new = load_bundle("old.bundle").manifest, load_bundle("new.bundle").manifest
    assert (new.baseline, new.classes, new.features[: len(fewer)]) == (BASELINE, [*old.classes, "Door Knock"], fewer)
    Path("plain.bundle").write_bytes(revised(Path("new.bundle").read_bytes(), baseline=None))
    unseen = door_knock(Path("unseen.pcap"), 9)
    assert not opened(unseen, None)
    (incident,) = opened(unseen, "plain.bundle")
    assert incident["class"] == "Door Knock"
    assert incident["reasons"][0]["weight"] > 0


@pytest.mark.slow
def test_a_correction_that_loses_known_attacks_writes_no_run(few_scenes, monkeypatch, caplog, capsys):
    monkeypatch.setattr(pipeline, "EFFORTS", [Effort(20, -2, shift=30)])
    monkeypatch.setattr(pipeline, "GENTLE", [])
    assert main(["train", labelled(camera_check, 1), "--from", "default", "--out", "run"]) == 1
    assert "too many known attacks would be lost (Port Scan, " in caplog.text
    assert "Found now" in capsys.readouterr().out
    assert not Path("run").exists()


@pytest.mark.slow
def test_a_target_is_met_by_correcting_harder_or_else_refused(few_scenes, monkeypatch, caplog):
    command = ["train", labelled(camera_check, 4), "--from", "default", "--false-alarms-per-day", "0", "--out"]
    monkeypatch.setattr(pipeline, "EFFORTS", [Effort(0, -2), pipeline.EFFORTS[1]])
    assert main([*command, "met"]) == 0
    assert json.loads(Path("met/results.json").read_text())["improvement"]["effort"]["weight"] > 0
    del pipeline.EFFORTS[1]
    assert main([*command, "missed"]) == 1
    assert "do not come down to 0 a day" in caplog.text


def test_evidence_is_known_grouped_by_overlap_and_named_if_it_raises_nothing(caplog):
    simulate(Path("sim"), seed=0, per_scene=1, scenes=["demo"])
    assert main(["replay", "sim/demo/0.pcap", "--evidence", "evidence"]) == 0
    first, *_ = sorted(Path("evidence").glob("*.pcapng"))
    again, elsewhere = (Path(shutil.copy(first, name)) for name in ("again.pcapng", "elsewhere.pcapng"))
    captures = [Capture(path.name, path, unit, ()) for path, unit in ((first, "a"), (elsewhere, "b"), (again, "a"))]
    assert [set(group) for group in overlapping(captures)] == [{first, again}, {elsewhere}]
    joint, alone = joint_lessons(DEFAULT_BUNDLE.read_bytes(), captures, OnDemand(), Cache())
    assert len(joint.labels)
    np.testing.assert_array_equal(joint.values, alone.values)  # a packet in both files counts once
    whole = Capture("whole", Path("sim/demo/0.pcap"), "a", ())
    warn_of_silent([match_incidents(capture, [], Observed(1)) for capture in (captures[1], whole)])
    assert (
        "1 of the evidence files raise no incident by themselves, so those incidents may come back: else" in caplog.text
    )
