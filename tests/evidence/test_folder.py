"""The folder of evidence, and the service's thread that writes to it."""

import os
import stat

import pytest

from roadwatch.errors import InputError
from roadwatch.evidence import folder
from roadwatch.evidence.collector import Excerpt
from roadwatch.evidence.folder import MAX_FILE_BYTES, EvidenceFolder
from roadwatch.evidence.pcapng import Headers, packets_in, pcapng_bytes
from roadwatch.service import evidence_store
from roadwatch.service.evidence_store import EvidenceStore
from support.captures import read_records
from support.lab import wait_for

ID = "0123456789abcdef"


def excerpt(times, incident=ID, is_first=False):
    packets = [Headers(time, 1 if time % 2 else 101, f"eth{time % 2}", 1500, bytes(53)) for time in times]
    return Excerpt(incident, is_first, pcapng_bytes(packets))


def times_in(path):
    return [time for time, *_ in read_records([path])]


def test_excerpts_add_up_in_order_and_a_new_run_starts_again(tmp_path):
    evidence, path = EvidenceFolder(tmp_path / "new"), tmp_path / "new" / f"{ID}.pcapng"
    for times in ([], [5, 6], [2, 6, 9]):
        evidence.add(excerpt(times))
    assert times_in(path) == [2, 5, 6, 9]
    assert [one.interface for one in packets_in(path.read_bytes())] == ["eth0", "eth1", "eth0", "eth1"]
    assert [stat.S_IMODE(one.stat().st_mode) for one in (path.parent, path)] == [0o750, 0o640]
    path.write_bytes(path.read_bytes()[:-9])
    evidence.add(excerpt([11]))
    assert times_in(path) == [2, 5, 6, 11]
    evidence.add(excerpt([7], is_first=True))
    assert times_in(path) == [7]


def test_a_full_file_keeps_its_start_and_is_written_no_more(tmp_path):
    evidence, path = EvidenceFolder(tmp_path), tmp_path / f"{ID}.pcapng"
    evidence.add(excerpt(range(100, 4000)))
    full = path.stat()
    evidence.add(excerpt([1, 5000]))
    assert MAX_FILE_BYTES - 100 < full.st_size <= MAX_FILE_BYTES
    assert (times_in(path)[0], path.stat().st_ino) == (100, full.st_ino)


@pytest.mark.parametrize(("limit", "value"), [("MAX_FILES", 2), ("MAX_TOTAL_BYTES", 700)])
def test_the_oldest_make_room_but_only_the_service_removes_what_it_finds(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(folder, limit, value)
    (tmp_path / "mine.pcapng").touch()
    for age, name in enumerate("ab"):
        EvidenceFolder(tmp_path).add(excerpt([1], name * 16))
        os.utime(tmp_path / f"{name * 16}.pcapng", (age, age))
    EvidenceFolder(tmp_path).add(excerpt([1], "c" * 16))
    assert len(list(tmp_path.iterdir())) == 4
    store = EvidenceStore(tmp_path)
    store.sink()(excerpt([1], "d" * 16))
    store.close()
    assert sorted(path.name[0] for path in tmp_path.iterdir()) == ["c", "d", "m"]
    assert (store.counters()["files"], store.counters()["removed"]) == (2, 2)


def test_a_place_that_cannot_be_used_is_named(tmp_path):
    (path := tmp_path / "evidence").touch()
    with pytest.raises(InputError, match="is a file"):
        EvidenceFolder(path)
    store = EvidenceStore(path)
    store.sink()(excerpt([1]))
    store.close()
    assert store.counters()["excerpts_lost"] == 1
    assert store.problems()[0].startswith(f"cannot keep evidence in {path}")


def test_the_unit_is_healthy_again_once_the_place_can_be_used(tmp_path, monkeypatch):
    monkeypatch.setattr(evidence_store, "RETRY_SECONDS", 0.01)
    (path := tmp_path / "evidence").touch()
    store = EvidenceStore(path)
    store.sink()(excerpt([1]))
    wait_for(store.problems)
    path.unlink()
    wait_for(lambda: not store.problems())
    store.close()
    assert times_in(path / f"{ID}.pcapng") == [1]
