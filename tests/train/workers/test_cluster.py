"""Worker processes on the loopback. The client's paths are relative to a folder that they are not in."""

import json
import os
import signal
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from distributed import LocalCluster

from roadwatch.cli import main
from roadwatch.meter.settings import FlowRules
from roadwatch.models.bundle import load_bundle
from roadwatch_train.data.captures.examples import make_examples
from roadwatch_train.data.captures.labels import read_labels
from roadwatch_train.simulate import simulate
from roadwatch_train.workers import cluster as clusters
from roadwatch_train.workers.boosting import boost, spread_over
from roadwatch_train.workers.cluster import open_cluster
from roadwatch_train.workers.files import local_copy
from roadwatch_train.workers.local import OnDemand
from roadwatch_train.workers.transfer import CHUNK_BYTES
from support.own_captures import tcp, write

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def address():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def labels(address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scenes = ["loop-scan", "trickle-flood", "pings", "mistyped-password"]
    path = simulate(Path("data"), seed=1, per_scene=2, scenes=scenes)
    text = path.read_text()
    path.write_text(text.replace("1.pcap,simulated", "1.pcap,b").replace(",simulated", ",a"))
    return path


def kill_a_worker(cluster):
    """The cluster is this module's own, and starts another in its place."""
    os.kill(next(iter(cluster.client.run(os.getpid).values())), signal.SIGKILL)


def test_train_and_evaluate_give_the_local_results(address, labels, capsys):
    results = []
    for name, where in (("here", ["--jobs", "1"]), ("there", ["--cluster", address])):
        assert main(["train", str(labels), "--out", name, "--models", "xgboost", "--no-cache", *where]) == 0
        capsys.readouterr()
        assert main(["evaluate", str(labels), "--json", "--no-cache", *where]) == 0
        detector = json.loads(Path(name, "results.json").read_text())["detector"]
        results.append((detector, json.loads(Path(name, "frozen.json").read_text())["files"], capsys.readouterr().out))
    for _, files, _ in results:  # it holds the time that the fit took
        del files["models/xgboost/model.json"]
    assert len(results[0][0]["cross_validation"]["folds"]) == 2
    assert results[0] == results[1]


def test_baseline_gives_the_local_bundle(address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for unit in range(2):
        Path(f"unit-{unit}").mkdir()
        polls = range(800 + 50 * unit)  # over a day of them
        asked = [(120 * poll, tcp(5, 9, (40000 + poll, 502), 0x02)) for poll in polls]
        answered = [(120 * poll + 0.01, tcp(9, 5, (502, 40000 + poll), 0x12)) for poll in polls]
        write(Path(f"unit-{unit}/day.pcap"), asked + answered)
    for name, where in (("here", []), ("there", ["--cluster", address])):
        assert main(["baseline", "unit-0", "unit-1", "--out", name, "--no-cache", *where]) == 0
    here, there = (load_bundle(name).manifest.baseline for name in ("here", "there"))
    assert here
    assert there == here


def test_a_killed_worker_costs_no_row(address, labels):
    captures = read_labels(labels)
    with open_cluster(address) as cluster:
        send = cluster.map

        def send_and_kill(*args):
            results = send(*args)
            first = next(results)
            kill_a_worker(cluster)
            return [first, *results]

        cluster.map = send_and_kill
        there = make_examples(captures * 2, FlowRules(), 0, cluster)
    here = make_examples(captures * 2, FlowRules(), 0, OnDemand())
    np.testing.assert_array_equal(*(np.concatenate([one.values for one in side]) for side in (here, there)))


def test_a_worker_gets_only_the_files_that_its_task_was_given(address, labels):
    Path("large").write_bytes(content := np.random.default_rng(0).bytes(CHUNK_BYTES + 5))
    with open_cluster(address) as cluster:
        copy = cluster.submit(local_copy, Path("large")).result()
        assert copy.is_absolute()
        assert copy.read_bytes() == content
        assert cluster._server._chunk(str(labels), 0) == "no task was given this file"
    assert not copy.exists()


def test_a_workers_error_names_the_users_file(address, labels, caplog):
    Path("data/pings/0.pcap").write_text("no capture")
    assert main(["evaluate", str(labels), "--cluster", address]) == 2
    assert caplog.messages[-1].startswith("data/pings/0.pcap: ")


def fit_arguments(rounds):
    values = np.random.default_rng(0).integers(20, size=(4000, 6)).astype(np.float32)
    return {"objective": "binary:logistic", "nthread": 1}, rounds, values, values[:, 0] + values[:, 3] > 19, None


def test_rows_that_outgrow_a_worker_are_fitted_by_all(address, monkeypatch, caplog):
    monkeypatch.setattr(clusters, "WORKING_COPIES", 10**9)
    caplog.set_level("INFO", "roadwatch")
    arguments = fit_arguments(10)
    with open_cluster(address) as cluster:
        cluster.client.wait_for_workers(2)
        together = cluster.submit(boost, *arguments).result()
    assert "spreading 4,000 rows over 2 workers" in caplog.text
    np.testing.assert_allclose(*(one.inplace_predict(arguments[2]) for one in (together, boost(*arguments))), atol=1e-5)


def test_a_distributed_fit_starts_again_without_a_killed_worker(address, caplog):
    with open_cluster(address) as cluster:
        cluster.client.wait_for_workers(2)

        def kill_once_it_runs():
            while sum(map(len, cluster.client.processing().values())) < 2:
                time.sleep(0.01)
            time.sleep(0.1)
            kill_a_worker(cluster)

        (killer := threading.Thread(target=kill_once_it_runs, daemon=True)).start()
        booster = spread_over(cluster, lambda: boost(*fit_arguments(1000)))
        killer.join()
    assert "the distributed fit failed" in caplog.text
    assert booster.num_boosted_rounds() == 1000
