"""When the service saves what it has learnt, and what it tells the hub."""

from types import SimpleNamespace

import pytest

from roadwatch.config.settings import Config
from roadwatch.detector import Detector
from roadwatch.errors import InputError
from roadwatch.outputs.disk_heartbeats import DiskHeartbeats
from roadwatch.service.site_keeper import SiteKeeper
from roadwatch.site.folder import SiteFolder
from support.cabinet import LAPTOP, LEARNT, hello, later, learnt, play
from support.sites import packaged


@pytest.fixture
def unit(tmp_path):
    folder, detector, told = SiteFolder(tmp_path / "site"), Detector(packaged(), host="rsu"), []
    folder.save(learnt())
    keeper = SiteKeeper(folder.path, detector, SimpleNamespace(ask=lambda function: function()), told.append)
    return SimpleNamespace(folder=folder, detector=detector, keeper=keeper, told=told)


def test_the_hub_is_told_at_the_start_and_of_each_change(unit):
    unit.keeper.configure(True)
    quiet = later(seconds=300)
    play(unit.detector, quiet)
    unit.keeper.tell_hub()
    [first] = unit.told
    assert (first["event_type"], first["host"], first["inventory"]["device_count"]) == ("inventory", "rsu", 3)
    play(unit.detector, later(hello(LAPTOP, [LEARNT + 400, LEARNT + 401]), seconds=600)[len(quiet) :])
    unit.keeper.tell_hub()
    assert unit.told[1]["inventory"]["devices"][0]["state"] == "new"


def test_turning_it_off_keeps_the_state_and_forgetting_does_not(unit):
    unit.keeper.configure(True)
    unit.keeper.configure(False)
    assert not play(unit.detector, later(hello(LAPTOP, [LEARNT + 400, LEARNT + 401])))
    with pytest.raises(InputError, match="does not learn"):
        unit.keeper.listing()
    unit.keeper.configure(True)
    assert unit.keeper.listing()["judging"]
    unit.keeper.forget()
    assert not unit.folder.file.exists()
    assert not unit.keeper.listing()["judging"]


def test_a_state_that_cannot_be_read_is_a_problem_and_is_not_written_over(unit, monkeypatch):
    def fail(folder):
        raise OSError(5, "Input/output error")

    before = unit.folder.file.read_bytes()
    monkeypatch.setattr(SiteFolder, "read", fail)
    unit.keeper.configure(True)
    unit.keeper.close()
    assert "Input/output error" in unit.keeper.problems[0]
    assert unit.folder.file.read_bytes() == before


@pytest.mark.parametrize(
    ("config", "minutes"),
    [
        (Config(), [0, 15, 20, 35]),
        (Config(disk_heartbeat_seconds=60), list(range(40))),
        (Config(heartbeat_seconds=5), list(range(40))),
    ],
)
def test_a_heartbeat_reaches_the_disk_now_and_then_and_when_health_changes(config, minutes):
    def stats(minute):
        return {"health": {"healthy": minute < 20, "problems": [], "notes": []}, "bundle": {}}

    on_disk = DiskHeartbeats()
    assert [minute for minute in range(40) if on_disk.is_due(stats(minute), config, 60 * minute)] == minutes
