import subprocess
import sys
import weakref

import numpy as np
import pytest

from roadwatch.base.memory import enforced_cap, tidy_after_loading
from roadwatch.cli import main
from roadwatch.models.bundle import load_bundle, parse_bundle
from support.captures import write_pcap
from support.fleet import bundle_variant


@pytest.mark.parametrize(
    ("own", "file", "content", "cap"),
    [
        ("0::/a.slice/b", "a.slice/b/memory.max", "1024\n", 1024),
        ("0::/a.slice/b", "a.slice/b/memory.max", "max\n", None),
        ("0::/a.slice/b", "a.slice/b/cpu.max", "", None),  # a kernel booted without the memory controller
        ("4:memory:/b\n0::/b", "memory/b/memory.limit_in_bytes", "2048\n", 2048),
        ("4:memory:/b\n0::/b", "memory/b/memory.limit_in_bytes", "9223372036854771712\n", None),
    ],
)
def test_the_memory_cap_is_read_from_the_kernel(tmp_path, own, file, content, cap):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(content)
    (tmp_path / "own").write_text(own)
    assert enforced_cap(tmp_path, tmp_path / "own") == cap


def test_models_load_and_score_as_before_once_their_code_is_unmapped():
    bundle = load_bundle()
    rows = bundle.as_metered(np.array(bundle.manifest.self_test["rows"], np.float32))
    before = bundle.classifier(rows)
    tidy_after_loading()
    assert np.array_equal(bundle.classifier(rows), before)
    assert np.array_equal(parse_bundle(bundle_variant(1, as_retrained=True), "").classifier(rows), before)


def test_a_replay_does_without_smaps(tmp_path, scan, monkeypatch):
    monkeypatch.setattr("roadwatch.base.memory._SMAPS", tmp_path / "absent")
    assert main(["replay", str(write_pcap(tmp_path / "scan.pcap", scan))]) == 0


def test_bundles_share_the_session_of_a_model_that_they_have_in_common():
    one, same, other = (parse_bundle(bundle_variant(mark, as_retrained=True), "") for mark in (2, 2, 3))
    assert one.classifier._session is same.classifier._session is not other.classifier._session
    session = weakref.ref(one.classifier._session)
    del one, same
    assert session() is None


def test_detecting_and_learning_import_nothing_large_on_the_way(tmp_path, scan):
    program = "import sys; from roadwatch.cli import main; main(); print(*sys.modules)"
    arguments = "replay", write_pcap(tmp_path / "scan.pcap", scan), "--site", tmp_path, "--evidence", tmp_path
    printed = subprocess.check_output([sys.executable, "-c", program, *arguments], text=True)
    assert "Port Scan" in printed
    assert not {"numpy.ma", "psutil", "decimal", "ssl", "cryptography"} & set(printed.split())
