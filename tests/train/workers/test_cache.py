import logging
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from roadwatch.cli import main
from roadwatch.meter.settings import FlowRules
from roadwatch_train.commands import train
from roadwatch_train.data.captures import examples
from roadwatch_train.data.captures.labels import read_labels
from roadwatch_train.simulate import simulate
from roadwatch_train.study.models.families import FAMILIES
from roadwatch_train.study.protocol import presets
from roadwatch_train.workers import cache as caches
from roadwatch_train.workers.cache import Cache
from roadwatch_train.workers.local import OnDemand


def computed(cache, keys):
    """The keys whose task ran."""
    ran = []

    def task(key):
        ran.append(key)
        logging.getLogger("roadwatch").warning("about %s", key)
        return key.encode() * 100

    assert list(cache.map(OnDemand(), task, keys, keys, "Testing")) == [key.encode() * 100 for key in keys]
    return ran


def test_only_new_keys_are_computed_and_warnings_are_repeated(tmp_path, caplog):
    assert computed(Cache(tmp_path), ["a", "b"]) == ["a", "b"]
    assert computed(Cache(tmp_path), ["c", "b", "a"]) == ["c"]
    assert caplog.messages.count("about a") == 2


def test_a_warning_names_the_file_that_was_given_and_not_an_earlier_copy(tmp_path, caplog):
    simulate(tmp_path, seed=0, per_scene=1, scenes=["beacons"])
    for name in "aba":
        (capture := tmp_path / f"{name}.pcap").write_bytes((tmp_path / "beacons/0.pcap").read_bytes()[:-7])
        (labels := tmp_path / f"{name}.csv").write_text(f"file,class\n{name}.pcap,Benign\n")
        caplog.clear()
        assert main(["evaluate", str(labels), "--against", "default"]) == 0
        assert [text.partition(": ")[0] for text in caplog.messages if "cut short" in text] == [str(capture)]
    assert caplog.text.count("1 of 1 are in the cache") == 2


def test_a_damaged_entry_is_computed_again(tmp_path):
    computed(Cache(tmp_path), ["a"])
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(entry.read_bytes()[:-1])
    assert [computed(Cache(tmp_path), ["a"]) for _ in range(2)] == [["a"], []]


def test_other_code_does_not_use_the_entries(tmp_path, monkeypatch):
    computed(Cache(tmp_path), ["a"])
    monkeypatch.setattr(caches, "build_version", lambda: "later")
    assert computed(Cache(tmp_path), ["a"]) == ["a"]


def test_a_cache_that_cannot_be_written_costs_one_warning(tmp_path, caplog):
    (tmp_path / "file").touch()
    computed(Cache(tmp_path / "file" / "cache"), ["a", "b"])
    assert caplog.text.count("going on without the cache") == 1


def test_a_full_cache_drops_entries(tmp_path, monkeypatch):
    monkeypatch.setattr(caches, "MOST_BYTES", 200)
    for key in "abcd":
        computed(Cache(tmp_path), [key])
    assert len(list(tmp_path.iterdir())) == 2


def test_rows_are_found_by_content_and_labels_wherever_the_files_lie(tmp_path, monkeypatch):
    metered, load = [], examples.load_traffic
    monkeypatch.setattr(examples, "load_traffic", lambda capture: metered.append(capture.name) or load(capture))

    def rows_of(labels):
        metered.clear()
        made = examples.make_examples(read_labels(labels), FlowRules(), 0, OnDemand(), Cache(tmp_path / "cache"))
        return np.concatenate([one.values for one in made]), np.concatenate([one.labels for one in made])

    first = rows_of(simulate(tmp_path / "a", seed=0, per_scene=1, scenes=["small-scan", "beacons"]))
    labels = Path((tmp_path / "a").rename(tmp_path / "b"), "labels.csv")
    np.testing.assert_equal(rows_of(labels), first)
    assert not metered
    labels.write_text(labels.read_text().replace("Port Scan", "Door Knock"))
    assert "Door Knock" in rows_of(labels)[1]
    simulate(tmp_path / "b", seed=1, per_scene=1, scenes=["small-scan", "beacons"])
    rows_of(labels)
    assert set(metered) == {"small-scan/0.pcap", "beacons/0.pcap"}


def test_help_loads_no_library_that_fits_models():
    script = """
import contextlib, sys
from roadwatch.cli import main
for command in "train", "evaluate", "baseline", "export", "simulate":
    with contextlib.suppress(SystemExit):
        main([command, "--help"])
sys.exit(" ".join({"scipy", "sklearn", "xgboost", "lightgbm", "polars", "onnx", "distributed"} & set(sys.modules)) or 0)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr, done.stdout.count("usage:")) == (0, "", 5)


def test_the_names_in_the_help_are_the_studys():
    assert (tuple(FAMILIES), tuple(presets.PRESETS), presets.IMBALANCE) == (
        train.MODELS,
        train.PRESETS,
        train.IMBALANCE,
    )


def test_a_cluster_is_not_ignored_for_a_table(tmp_path, caplog):
    (table := tmp_path / "table.csv").write_text("bytes,label\n1,Benign\n")
    assert main(["evaluate", str(table), "--cluster", "nonsense://x"]) == 2
    assert "--cluster is for captures only" in caplog.text


@pytest.mark.parametrize("address", ["nonsense://x", ""])
def test_a_malformed_cluster_address_is_refused(tmp_path, caplog, address):
    labels = simulate(tmp_path, seed=0, per_scene=1, scenes=["beacons"])
    assert main(["evaluate", str(labels), "--cluster", address]) == 2
    assert "--cluster" in caplog.text
