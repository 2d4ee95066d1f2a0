"""The site's state on disk, and the commands that use it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scapy.layers.l2 import ARP, Ether
from scapy.utils import wrpcap

from roadwatch.cli import main
from roadwatch.site.folder import MAX_SET_ASIDE, SAVE_SECONDS, SiteFolder
from roadwatch.site.state import parse_state, state_bytes
from support.cabinet import BROKER, CONTROLLER, LAPTOP, LEARNT, UNIT, connections, learnt, started
from support.captures import START

EXAMPLE = Path(__file__).parent / "data/site-1.npz"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "site").mkdir()
    shutil.copy(EXAMPLE, tmp_path / "site/site.npz")
    return SiteFolder(tmp_path / "site")


@pytest.fixture
def laptop(tmp_path):
    frames = [
        Ether(src="3c:97:0e:00:00:99", dst="ff:ff:ff:ff:ff:ff") / ARP(psrc=LAPTOP, hwsrc="3c:97:0e:00:00:99", pdst=UNIT)
        for _ in range(9)
    ]
    for second, frame in enumerate(frames):
        frame.time = START // 10**6 + LEARNT + second
    wrpcap(str(tmp_path / "laptop.pcap"), frames)
    return str(tmp_path / "laptop.pcap")


def test_the_stored_example_opens_whole():
    state = parse_state(EXAMPLE.read_bytes())
    detector = started(state)
    assert connections(detector) == {(CONTROLLER, UNIT, "udp/6053", "known"), (UNIT, BROKER, "tcp/8883", "known")}
    assert detector.site.progress()["judging"]
    for name, table in detector.site.saved()["inventory"].items():
        assert table.tolist() == state["inventory"][name].tolist()


def test_a_file_cut_anywhere_or_with_any_byte_changed_is_refused_or_read_the_same():
    content = state_bytes({"inventory": {"devices": learnt()["inventory"]["devices"]}})
    expected = parse_state(content)["inventory"]["devices"].tolist()
    for at in range(len(content)):
        with pytest.raises(ValueError, match="damaged"):
            parse_state(content[:at])
        try:
            state = parse_state(content[:at] + bytes([content[at] ^ 0x55]) + content[at + 1 :])
        except ValueError:
            continue
        assert state["inventory"]["devices"].tolist() == expected


@pytest.mark.parametrize("name", ["version", "clock", "devices", "addresses", "servers", "connections", "talkers"])
def test_a_damaged_part_is_set_aside_and_the_other_is_kept(folder, name):
    state = folder.read()
    state["inventory"][name] = np.frombuffer(b"\xff" * state["inventory"][name].nbytes, state["inventory"][name].dtype)
    folder.save(state)
    content, site = folder.file.read_bytes(), started().site
    assert "set aside as set-aside-1.npz" in folder.load(site.start)
    assert (folder.path / "set-aside-1.npz").read_bytes() == content
    assert site.progress()["learnt_seconds"] == 0 < site.progress()["ranges"]["learnt_seconds"]


def test_files_that_were_set_aside_are_capped_and_the_first_is_never_lost(folder):
    site = started().site
    for number in range(MAX_SET_ASIDE + 3):
        folder.file.write_text(f"damaged {number}")
        (folder.path / ".site.npz.7.part").write_text("left by a power cut")
        assert folder.load(site.start)
    assert len(list(folder.path.iterdir())) == MAX_SET_ASIDE
    assert (folder.path / "set-aside-1.npz").read_text() == "damaged 0"


def test_replay_judges_by_the_folder_and_keeps_what_it_saw(folder, laptop, capsys):
    assert main(["replay", laptop, "--site", str(folder.path)]) == 0
    assert f"ALERT New Device: {LAPTOP} (3c:97:0e:00:00:99)" in capsys.readouterr().out
    assert main(["site", str(folder.path)]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["3c:97:0e:00:00:99", LAPTOP, "NEW"] in lines
    assert [UNIT, BROKER, "tcp/8883"] in lines


def test_replay_makes_a_private_folder_and_learns_nothing_without_one(tmp_path, laptop, capsys):
    assert main(["replay", laptop, "--format", "eve", "--site", str(tmp_path / "a/b")]) == 0
    assert json.loads(capsys.readouterr().out)["stats"]["site"]["devices"] == 1
    assert (tmp_path / "a/b/site.npz").stat().st_mode & 0o777 == 0o600
    assert main(["replay", laptop, "--format", "eve"]) == 0
    assert "site" not in json.loads(capsys.readouterr().out)["stats"]


def test_forgetting_starts_again_and_leaves_other_files(folder, capsys):
    (folder.path / "notes.txt").write_text("mine")
    assert main(["site", str(folder.path), "--forget"]) == 0
    capsys.readouterr()
    assert main(["site", str(folder.path), "--json"]) == 0
    listing = json.loads(capsys.readouterr().out)
    assert (listing["judging"], listing["devices"]) == (False, [])
    assert [path.name for path in folder.path.iterdir()] == ["notes.txt"]


def test_a_stopped_services_state_is_shown(tmp_path, capsys):
    (tmp_path / "var/lib/roadwatch/site").mkdir(parents=True)
    shutil.copy(EXAMPLE, tmp_path / "var/lib/roadwatch/site/site.npz")
    assert main(["site", "--root", str(tmp_path)]) == 0
    assert "3 devices and 2 connections" in capsys.readouterr().out


def test_bad_folders_are_refused_and_left_alone(folder, laptop, caplog):
    with folder.held():
        assert main(["replay", laptop, "--site", str(folder.path)]) == 2
        assert main(["site", str(folder.path), "--forget"]) == 2
    assert caplog.text.count("another roadwatch is learning") == 2
    assert main(["replay", laptop, "--site", laptop]) == main(["site", str(folder.path / "none")]) == 2
    assert main(["replay", str(folder.path / "none.pcap"), "--site", str(folder.path)]) == 2
    assert folder.file.read_bytes() == EXAMPLE.read_bytes()
    folder.file.write_text("damaged")
    assert main(["site", str(folder.path)]) == 2
    assert folder.file.read_text() == "damaged"


def test_a_replay_saves_by_its_running_time(tmp_path, monkeypatch):
    monkeypatch.setattr("roadwatch.site.folder.monotonic", lambda: times[-1])
    times, folder = [0], SiteFolder(tmp_path)
    with folder.replaying(started({}).site) as save_if_due:
        for now, is_due in [(SAVE_SECONDS - 1, False), (SAVE_SECONDS, True), (2 * SAVE_SECONDS - 1, False)]:
            times.append(now)
            save_if_due()
            assert bool(folder.read()) == is_due
            folder.forget()
    assert folder.read()
