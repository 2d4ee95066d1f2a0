"""Joining incidents and sightings into campaigns."""

import itertools
import random

import pytest

from roadwatch_hub.campaigns.sightings import KEPT_FOR, MAX_DIGESTS
from roadwatch_hub.values import DAY, HOUR
from support.digests import digest
from support.hub import START, alert, heartbeat

SCANNER = "198.51.100.66"
_ids = itertools.count()


def attack(rig, unit, src=SCANNER, at=START, **fields):
    assert not rig.send(f"rsu-{unit}", alert(f"{next(_ids):08x}", at=at, src_ip=src, **fields))


def campaigns(rig, **filters):
    return rig.api().get("/api/campaigns", params=filters).json()["items"]


def gist(rig):
    return [(one["kind"], one["source"], one["unit_count"], one["incident_count"]) for one in campaigns(rig)]


def test_one_attacker_at_many_units_is_one_campaign_however_the_events_come(rig):
    events = [
        (f"rsu-{unit}", alert(f"{unit:08x}", sequence, state, at=START - 600 * unit))
        for unit in range(40)
        for sequence, state in ((1, "open"), (2, "close"))
    ] * 2
    random.Random(0).shuffle(events)
    for unit, event in events:
        rig.send(unit, event)
    assert gist(rig) == [("attacker", SCANNER, 40, 40)]
    api, (listed,) = rig.api("viewer"), campaigns(rig)
    found = api.get(f"/api/campaigns/{listed['id']}").json()
    assert [one["unit"] for one in found["units"]] == [f"rsu-{unit}" for unit in reversed(range(40))]
    assert (found["classes"], len(found["incidents"]), found["active"]) == (["Port Scan"], 40, True)
    assert api.get(f"/api/campaigns/{listed['id']}/incidents?limit=3").json()["total"] == 40
    assert api.get(f"/api/incidents/{found['incidents'][0]['id']}/campaign").json() == listed
    assert api.get("/api/campaigns/99").status_code == api.get(f"/api/campaigns/{2**70}/units").status_code == 404
    assert (len(campaigns(rig, unit="rsu-3")), campaigns(rig, unit="other"), campaigns(rig, active=False)) == (
        1,
        [],
        [],
    )


def test_one_unit_alone_makes_none(rig):
    for turn in range(4):
        attack(rig, 1, at=START - turn)
        attack(rig, 1, None, name="SYN Flood")
    assert gist(rig) == []


def test_a_pause_of_over_a_day_starts_another(rig):
    for unit, days in enumerate([-9, -8.5, -5, -1, -0.5]):
        attack(rig, unit, at=START + days * DAY)
    assert gist(rig) == [("attacker", SCANNER, 2, 2)] * 2


@pytest.mark.parametrize(
    ("source", "prefix"), [("203.0.113.{}", "203.0.113.0/24"), ("2001:db8:0:5::{}", "2001:db8:0:5::/64")]
)
def test_neighbours_that_share_out_the_units_are_one(rig, source, prefix):
    for unit in range(1, 4):
        assert gist(rig) == []
        attack(rig, unit, source.format(unit), at=START - HOUR * unit)
    assert gist(rig) == [("prefix", prefix, 3, 3)]


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("192.168.1.50", "192.168.{}.1"),
        ("10.0.0.50", "10.0.0.1{}"),
        ("10.0.9.50", "10.0.0.1"),
        ("10.0.9.50", "192.0.2.{}"),
        ("169.254.0.9", "169.254.{}.1"),
        ("fe80::1", "fe80::{}:1"),
        ("100.64.0.2", None),
    ],
)
def test_an_address_that_each_site_has_for_itself_joins_nothing(rig, source, target):
    for unit in range(4):
        dest_ip = target and target.format(unit)
        attack(rig, unit, source, dest_ip=dest_ip)
        attack(rig, unit, source, dest_ip=dest_ip, name="SYN Flood")
        attack(rig, unit, None, name="ARP Spoofing", ether={"src_mac": "02:00:00:00:00:01"})
        assert not rig.send(f"rsu-{unit}", digest(source, dest_ip or source))
    assert gist(rig) == []


def test_a_private_host_that_reaches_many_sites_over_the_backhaul_is_one(rig):
    for unit in range(5):
        attack(rig, unit, "10.200.0.9", dest_ip=f"10.1.{unit}.1")
    assert gist(rig) == [("attacker", "10.200.0.9", 5, 5)]


def test_floods_that_begin_together_are_one_and_scans_that_do_are_not(rig):
    for unit in range(6):
        attack(rig, unit, f"198.51.{unit}.1")
        attack(rig, unit, None, at=START - 1000 * (unit + 1), name="SYN Flood")
    assert gist(rig) == []
    for unit in range(6):
        attack(rig, unit, f"203.0.{unit}.1" if unit % 2 else None, at=START - 25 * unit, name="SYN Flood")
    assert gist(rig) == [("moment", None, 6, 6)]


def test_tests_mutes_and_unset_clocks_join_nothing(rig):
    rig.send("rsu-0", heartbeat())
    assert rig.api().post("/api/mutes", json={"unit": "rsu-0", "hours": 1}).is_success
    attack(rig, 0)
    attack(rig, 1)
    attack(rig, 2, details={"test": True})
    attack(rig, 3, clock_set=False, boot_id="b", booted_at="2026-01-01T00:00:00Z")
    assert gist(rig) == []


def test_a_clock_that_is_far_ahead_does_not_keep_a_campaign_open(rig):
    attack(rig, 1)
    attack(rig, 2, details={"last_seen": "2100-01-01T00:00:00Z"})
    rig.wait(3 * DAY)
    attack(rig, 1, at=rig.now)
    attack(rig, 2, at=rig.now)
    assert len(gist(rig)) == 2


def test_sightings_add_up_and_count_once(rig):
    for unit in range(30):
        rig.send(f"rsu-{unit}", heartbeat())
    for unit in [*range(9), *range(9)]:
        rig.send(f"rsu-{unit}", digest())
    assert gist(rig) == []
    for unit in range(30):
        rig.send(f"rsu-{unit}", digest(), digest())
    attack(rig, 0)
    (found,) = campaigns(rig)
    assert (found["unit_count"], found["sighting_count"], found["incident_count"]) == (30, 30, 1)
    assert found["services"] == ["tcp/23", "tcp/8080"]


@pytest.mark.parametrize(
    "change", [{"src_ip": "<b>"}, {"src_ip": "2001:db8::1%<b>"}, {"services": ["tcp/<b>"]}, {"seconds_ago": -1}]
)
def test_a_bad_digest_is_skipped(rig, change):
    event = digest()
    event["sightings"]["items"][0] |= change
    assert [one.cause for one in rig.send("rsu-1", event)] == ["bad"]


def count(rig, table):
    with rig.hub.read() as db:
        return db.exec_driver_sql(f"SELECT count(*) FROM {table}").scalar_one()


def test_what_is_kept_is_bounded(rig):
    rig.send("rsu-1", *(digest(f"203.0.{turn % 250}.1", at=START - turn) for turn in range(2 * MAX_DIGESTS)))
    attack(rig, 1)
    attack(rig, 2)
    assert (count(rig, "sightings"), count(rig, "campaigns")) == (MAX_DIGESTS, 1)
    rig.wait(KEPT_FOR + 1)
    assert (count(rig, "sightings"), count(rig, "digests"), count(rig, "campaigns")) == (0, 0, 1)
    rig.wait(400 * DAY)
    assert (count(rig, "campaigns"), count(rig, "campaign_units"), count(rig, "incident_traces")) == (0, 0, 0)
