"""Fetching a rollout's file, with a hub and an installer that the test plays."""

import hashlib
import json
import random

import pytest

from roadwatch import wire
from roadwatch.outputs.hub.conversation import Conversation
from roadwatch.service import rollouts
from support.lab import wait_for

FILE = random.Random(1).randbytes(6 * wire.PIECE_BYTES + 5)
ORDER = {"rollout": 7, "step": "try", "sha256": hashlib.sha256(FILE).hexdigest(), "size": len(FILE)}
PIECES = list(wire.pieces_of(FILE))


class Unit:
    def __init__(self, folder):
        self.installed = []
        self.talk = Conversation(folder, rollouts.Rollouts(folder, self._install, lambda: None), metered=False)

    def _install(self, _kind, order, file):
        self.installed += [file.read_bytes()] if file else []
        return {"rollout": order["rollout"], "state": "trial" if file else "fetching"}

    def order(self, **changes):
        self.talk.hear(wire.ORDERS["bundle"], json.dumps(wire.message("order", ORDER | changes)).encode())
        return self.report()

    def give(self, *pieces):
        for piece in pieces:
            self.talk.hear(wire.PIECES, json.dumps(wire.message("piece", piece)).encode())

    def report(self):
        report = json.loads(wait_for(self.talk.next_message).line)["rollout"]
        self.talk.outbox.done()
        return report.get("reason") or report.get("offset", report["state"])


@pytest.fixture
def unit(tmp_path):
    return Unit(tmp_path)


def test_a_download_goes_on_after_a_lost_piece_a_new_connection_and_a_power_cut(unit, tmp_path):
    assert unit.order() == 0
    unit.give(PIECES[1], PIECES[0], PIECES[0], PIECES[3], PIECES[6])
    assert unit.order() == 2 * wire.PIECE_BYTES
    with (tmp_path / "bundle" / ORDER["sha256"]).open("ab") as file:
        file.write(b"half a piece")
    restarted = Unit(tmp_path)
    assert restarted.order() == 2 * wire.PIECE_BYTES
    restarted.give(*PIECES[2:6])
    assert restarted.report() == 6 * wire.PIECE_BYTES
    restarted.give(PIECES[6])
    assert [restarted.report(), restarted.order(), restarted.installed] == ["trial", "trial", [FILE]]
    assert list(tmp_path.iterdir()) == []


def test_pieces_that_do_not_come_are_asked_for_again(unit, monkeypatch):
    monkeypatch.setattr(rollouts, "FIRST_WAIT", 0.01)
    assert [unit.order(), unit.report()] == [0, 0]
    unit.talk.hear(wire.ORDERS["bundle"], b"")


def test_a_damaged_file_never_reaches_the_installer(unit):
    unit.order(size=3)
    unit.give({"sha256": ORDER["sha256"], "size": 3, "offset": 0, "data": "AAAA"})
    assert ("damaged" in unit.report(), unit.installed) == (True, [])


def test_a_broker_cannot_make_it_write_without_end(tmp_path, monkeypatch):
    monkeypatch.setattr(rollouts, "BYTES_A_DAY", 1000)
    (unit := Unit(tmp_path)).order()
    unit.give(*PIECES[:4])
    unit.report()
    unit.give(*PIECES[4:])
    assert "all that it may in a day" in unit.report()


def test_a_broker_cannot_keep_the_installer_running(tmp_path, monkeypatch):
    monkeypatch.setattr(rollouts, "ORDERS_A_DAY", 0)
    monkeypatch.setattr(rollouts, "ORDERS_AT_ONCE", 2)
    unit = Unit(tmp_path)
    assert [unit.order(rollout=number) for number in range(3)] == [0, 0, "too many orders have come"]
