import pytest

from roadwatch_hub.errors import NotFoundError
from roadwatch_hub.fleet import units
from roadwatch_hub.fleet.models import UnitChange, UnitFilter
from roadwatch_hub.values import Paging
from support.hub import START, alert, heartbeat, presence, stamp


def state(rig, name="rsu-1"):
    return units.get_unit(rig.hub, name).state


def history(rig):
    periods = reversed(units.unit_history(rig.hub, "rsu-1", Paging()).items)
    return [(one.began - START, one.ended and one.ended - START, one.state) for one in periods]


def test_a_unit_goes_through_every_state(rig):
    def after(seconds, make):
        rig.wait(seconds)
        assert rig.send("rsu-1", make(rig.now)) == []

    after(0, heartbeat)
    after(60, lambda now: heartbeat(now, ["interface eth0 is down"]))
    assert units.get_unit(rig.hub, "rsu-1").problems == ["interface eth0 is down"]
    after(60, lambda now: heartbeat(now, blind=True))
    after(600, heartbeat)
    after(10, lambda now: presence("stopped", now))
    after(9000, lambda now: presence("online", now))
    after(10, lambda _: presence("lost", START))  # a will is as old as its connection
    assert history(rig) == [
        (0, 60, "healthy"),
        (60, 120, "unhealthy"),
        (120, 405, "blind"),
        (405, 720, "silent"),
        (720, 730, "healthy"),
        (730, 9730, "off"),
        (9730, 9740, "healthy"),
        (9740, None, "silent"),
    ]


def test_what_the_broker_kept_does_not_revive_a_unit(rig):
    rig.send("rsu-1", heartbeat(), presence("lost"))
    rig.send("rsu-1", alert())
    assert state(rig) == "silent"
    rig.wait(1000)
    rig.send("rsu-1", heartbeat(START + 60), presence("online"), source="retained")
    assert state(rig) == "silent"
    rig.send("rsu-1", {"event_type": "alive"})
    assert state(rig) == "healthy"


def test_no_unit_is_silent_for_the_time_that_the_hub_was_away(rig):
    rig.send("rsu-1", heartbeat())
    rig.restart_at(START + 5000)
    rig.wait(280)
    assert state(rig) == "healthy"
    rig.wait(10)
    assert history(rig) == [(0, 285, "healthy"), (285, 5000, "unknown"), (5000, None, "silent")]


def test_a_short_restart_of_the_hub_leaves_no_mark_and_a_long_one_leaves_one(rig):
    rig.send("rsu-1", heartbeat())
    for back in (100, 5000):
        rig.restart_at(START + back)
        for _ in range(2):
            rig.send("rsu-1", heartbeat(rig.now))
    assert history(rig) == [(0, 385, "healthy"), (385, 5000, "unknown"), (5000, None, "healthy")]
    assert "The hub was not running" in rig.browser().get("/unit?name=rsu-1").text


@pytest.mark.parametrize("told", [{"unit": {"heartbeat_seconds": 1800, "metered": False}}, {}])
def test_a_slow_heartbeat_is_waited_for_whether_told_or_shown(rig, told):
    rig.send("rsu-1", heartbeat(uptime=0, **told))
    rig.wait(1800)
    rig.send("rsu-1", heartbeat(rig.now, uptime=1800, **told))
    rig.wait(5300)
    assert state(rig) == "healthy"
    rig.wait(200)
    assert state(rig) == "silent"


def test_a_late_heartbeat_is_dropped_but_one_from_a_clock_set_back_is_not(rig):
    rig.send("rsu-1", heartbeat(START, uptime=600), heartbeat(START - 60, ["old"], uptime=540))
    assert state(rig) == "healthy"
    rig.send("rsu-1", heartbeat(START - 9000, ["new"], uptime=660))
    assert state(rig) == "unhealthy"


def test_an_old_file_fills_a_history_while_the_hub_runs(rig):
    rig.restart_at(START + 50_000)
    for seconds in (0, 1000):
        rig.send("rsu-1", heartbeat(START + seconds, uptime=0), source="file")
        rig.wait(300)
    assert history(rig) == [(0, 285, "healthy"), (285, 1000, "silent"), (1000, 1285, "healthy"), (1285, None, "silent")]


def test_a_files_heartbeat_from_the_far_future_does_not_hide_the_later_ones(rig):
    rig.now = START + 1000
    rig.send("rsu-1", heartbeat(START + 10**9), heartbeat(START + 900, blind=True), source="file")
    assert state(rig) == "blind"


def test_units_are_listed_by_need_of_attention_and_found_by_filters(rig):
    position = {"unit": {"position": {"latitude": 52.1, "longitude": 5.1}}}
    rig.send("a_well", heartbeat(**position))
    rig.send("b-off", presence("stopped"))
    rig.send("c-ill", heartbeat(problems=["x"], bundle="beef"), alert())
    rig.send("d-gone", presence("lost"))
    units.change_units(rig.hub, "maria", ["c-ill", "b-off"], UnitChange(group="Ring road"))

    def names(**wanted):
        return [unit.name for unit in units.list_units(rig.hub, UnitFilter(**wanted)).items]

    assert names() == ["d-gone", "c-ill", "a_well", "b-off"]
    assert names(limit=2, offset=1) == ["c-ill", "a_well"]
    assert names(state="attention") == ["d-gone", "c-ill"]
    assert names(q="RING") == names(group="Ring road") == ["c-ill", "b-off"]
    assert (names(q="_"), names(bundle="beef")) == (["a_well"], ["c-ill"])
    assert [(one.name, one.latitude) for one in units.list_places(rig.hub, UnitFilter())] == [("a_well", 52.1)]
    overview = units.overview(rig.hub)
    assert overview.states == {"silent": 1, "blind": 0, "unhealthy": 1, "healthy": 1, "off": 1}
    assert (overview.groups, overview.versions, overview.new_incidents) == ({"Ring road": 2}, {"0.1.0": 2}, 1)


def test_a_unit_has_its_latest_inventory(rig):
    for mac in ("02:00:00:00:00:01", "02:00:00:00:00:02"):
        inventory = {"judging": True, "devices": [{"mac": mac, "addresses": ["192.0.2.1"]}]}
        assert not rig.send("rsu-1", {"timestamp": stamp(START), "event_type": "inventory", "inventory": inventory})
    assert [device.mac for device in units.get_unit(rig.hub, "rsu-1").inventory.devices] == ["02:00:00:00:00:02"]


def test_a_forgotten_unit_comes_back_only_when_it_is_heard(rig):
    rig.send("rsu-1", heartbeat(), alert())
    units.forget_unit(rig.hub, "admin", "rsu-1")
    rig.send("rsu-1", heartbeat(), presence("lost"), source="retained")
    with pytest.raises(NotFoundError):
        state(rig)
    rig.send("rsu-1", heartbeat())
    assert units.get_unit(rig.hub, "rsu-1").new_incidents == 0
