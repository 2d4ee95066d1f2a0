import random
from dataclasses import replace
from ipaddress import ip_address, ip_network

import pytest
from sqlalchemy import func, select

from roadwatch_hub.accounts import audit
from roadwatch_hub.errors import NotFoundError, RequestError
from roadwatch_hub.evidence.tables import evidence
from roadwatch_hub.fleet import incidents, judging, mutes, units
from roadwatch_hub.fleet.models import IncidentFilter, NewMute, UnitChange
from roadwatch_hub.settings import Retention
from roadwatch_hub.store import tables
from roadwatch_hub.values import DAY, HOUR, Paging
from support.hub import START, alert


def listed(rig, **wanted):
    return incidents.list_incidents(rig.hub, IncidentFilter(**wanted)).items


def statuses(rig):
    return {one.key: one.status for one in listed(rig)}


def within(prefix):
    parties = lambda one: [party for party in (one.attacker, one.victim) if party and ":" not in party]  # noqa: E731
    return lambda one: any(ip_address(party) in ip_network(prefix) for party in parties(one))


FILTERS = [
    ({}, lambda one: True),
    ({"status": "open"}, lambda one: one.status in ("new", "acknowledged")),
    ({"status": "closed", "severity": 2}, lambda one: one.status == "false" and one.severity <= 2),
    ({"class": "OS Scan", "ongoing": True}, lambda one: one.class_name == "OS Scan" and one.ongoing),
    ({"ongoing": False}, lambda one: not one.ongoing),
    (
        {"group": "Depot", "since": START - 5.5 * DAY},
        lambda one: one.unit == "bus-1" and one.first_seen >= START - 5.5 * DAY,
    ),
    ({"unit": "rsu-1", "until": START - DAY}, lambda one: one.unit == "rsu-1" and one.first_seen < START - DAY),
    ({"attacker": "10.1.2.3"}, lambda one: one.attacker == "10.1.2.3"),
    ({"q": "10.1.2.3"}, within("10.1.2.3/32")),
    ({"q": "10.1.", "status": "new"}, lambda one: within("10.1.0.0/16")(one) and one.status == "new"),
    *(({"q": net}, within(net)) for net in ("10.1.2.0/24", "10.1.2.0/28", "10.1.0.0/20", "8.0.0.0/6", "0.0.0.0/0")),
    ({"q": "2001:DB8:0::1"}, lambda one: "2001:db8::1" in (one.attacker, one.victim)),
    ({"q": "02:00:5E"}, lambda one: one.attacker == "02:00:5e:00:00:01"),
    ({"q": "port"}, lambda one: one.class_name == "Port Scan" or one.unit == "airport"),
    ({"q": " os  scan "}, lambda one: one.class_name == "OS Scan"),
    ({"q": "flood depot"}, lambda one: (one.class_name, one.unit) == ("SYN Flood", "bus-1")),
    ({"q": "#7"}, lambda one: one.id == 7),
]


def test_each_filter_finds_just_its_incidents_by_either_plan(rig, monkeypatch):
    rng, parties = (
        random.Random(1),
        ["10.1.2.3", "10.1.2.30", "10.1.20.3", "10.10.2.3", "192.0.2.1", "2001:db8::1", None],
    )
    for unit in ("rsu-1", "rsu-2", "bus-1", "airport"):
        made = [
            alert(
                f"key-{n}",
                state=rng.choice(["open", "close"]),
                at=START - rng.randrange(1, 20) * DAY / 2,
                name=rng.choice(["Port Scan", "OS Scan", "SYN Flood"]),
                severity=rng.randint(1, 3),
                src_ip=rng.choice(parties),
                dest_ip=rng.choice(parties),
                ether=rng.choice([None, {"src_mac": "02:00:5e:00:00:01"}]),
            )
            for n in range(40)
        ]
        rig.send(unit, *made)
    units.change_units(rig.hub, "maria", ["bus-1"], UnitChange(group="Depot"))
    judging.acknowledge(rig.hub, "maria", range(1, 160, 7))
    judging.close(rig.hub, "maria", range(1, 160, 9), "false")
    everything = sorted(listed(rig, limit=1000), key=lambda one: (-one.first_seen, -one.id))
    assert len(everything) == 160
    for few in (0, 1000):
        monkeypatch.setattr(incidents, "FEW", few)
        for wanted, matches in FILTERS:
            expected = [one for one in everything if matches(one)]
            skipped = len(expected) // 3
            page = incidents.list_incidents(rig.hub, IncidentFilter(limit=5, offset=skipped, **wanted))
            assert expected and (page.total, page.items) == (len(expected), expected[skipped:][:5]), wanted
            bars = incidents.timeline(rig.hub, IncidentFilter(**wanted))
            counts = [sum(bar.start <= one.first_seen < bar.end for one in expected) for bar in bars]
            assert [bar.count for bar in bars] == counts and sum(counts) == len(expected), wanted
    assert listed(rig, q="%") == listed(rig, q="scan nowhere") == []
    assert incidents.list_classes(rig.hub) == ["OS Scan", "Port Scan", "SYN Flood"]


def test_judging_is_logged_and_outlasts_the_units_later_events(rig):
    rig.send("rsu-1", alert())
    for action in (judging.acknowledge, judging.acknowledge, judging.comment):
        rig.now += 60
        action(rig.hub, "maria", [1], "our scanner")
    judging.close(rig.hub, "jan", [1], "false")
    rig.send("rsu-1", alert(sequence=2, state="close", name="OS Scan"))
    found = incidents.get_incident(rig.hub, 1)
    assert (found.status, found.acknowledged_at, found.closed_at) == ("false", START + 60, START + 180)
    assert [step.action for step in found.timeline] == ["open", "close", "acknowledge", "comment", "false"]
    logged = [(one.user, one.action) for one in audit.list_entries(rig.hub, Paging(limit=3)).items]
    assert logged == [("jan", "close as false"), ("maria", "comment"), ("maria", "acknowledge")]
    with pytest.raises(NotFoundError):
        judging.reopen(rig.hub, "jan", [1, 2**70])
    assert statuses(rig) == {"5f1c09aa": "false"}
    judging.reopen(rig.hub, "jan", [1])
    assert statuses(rig) == {"5f1c09aa": "acknowledged"}


def test_a_real_attack_that_comes_back_returns_to_the_inbox(rig):
    rig.send("rsu-1", alert("real", state="close"), alert("false", state="close"), alert("goes on"))
    judging.close(rig.hub, "maria", [1, 3], "real")
    judging.close(rig.hub, "maria", [2], "false")
    rig.send("rsu-1", alert("real", 2), alert("false", 2), alert("goes on", 2, "update"))
    assert statuses(rig) == {"real": "new", "false": "false", "goes on": "real"}


def test_a_mute_covers_only_what_it_names_and_only_until_it_expires(rig):
    rig.send("rsu-1", alert("before"))
    rig.send("rsu-2", alert("outside before"))
    units.change_units(rig.hub, "maria", ["rsu-1"], UnitChange(group="Depot"))
    mutes.add_mute(rig.hub, "maria", NewMute(group="Depot", class_name="Port Scan", hours=2))
    rig.send("rsu-1", alert("during"), alert("flood", name="SYN Flood"), alert("grows"), alert("lasts"))
    rig.send("rsu-1", alert("grows", 2, name="Dictionary Attack"))
    rig.send("rsu-2", alert("outside"))
    rig.wait(2 * HOUR)
    rig.send("rsu-1", alert("after"), alert("during", 2, "close"), alert("lasts", 2, "update"))
    assert {key for key, status in statuses(rig).items() if status == "muted"} == {"before", "during"}
    assert mutes.list_mutes(rig.hub, Paging()).total == 0


def test_a_mute_for_one_attacker_can_be_ended_and_none_is_for_the_whole_fleet(rig):
    rig.send("rsu-1", alert("other", src_ip="192.0.2.9"))
    mute = mutes.add_mute(rig.hub, "maria", NewMute(unit="rsu-1", attacker="198.51.100.66", hours=1))
    rig.send("rsu-1", alert("during"))
    mutes.end_mute(rig.hub, "maria", mute.id)
    rig.send("rsu-1", alert("after"))
    assert statuses(rig) == {"other": "new", "during": "muted", "after": "new"}
    for scope in ({}, {"unit": "rsu-9"}, {"group": "Nowhere"}):
        with pytest.raises(RequestError):
            mutes.add_mute(rig.hub, "maria", NewMute(hours=1, **scope))


@pytest.mark.parametrize(
    ("limits", "kept"), [({}, "abc"), ({"days": 15}, "c"), ({"incidents": 2}, "bc"), ({"gib": 1}, "c")]
)
def test_retention_deletes_the_oldest_to_arrive_with_all_that_is_theirs(rig, limits, kept):
    for key in "abc":
        rig.send("rsu-1", alert(key, at=START - 2000 * DAY))
        rig.now += 10 * DAY
    judging.comment(rig.hub, "maria", [1, 2, 3], "seen")
    with rig.hub.write() as db:
        db.execute(tables.incidents.update().values(event_bytes=600 << 20))
    rig.hub.settings = replace(rig.hub.settings, retention=Retention(**limits))
    rig.wait(0)
    assert set(statuses(rig)) == set(kept)
    with rig.hub.read() as db:
        for table in (tables.events, tables.notes):
            assert db.scalar(select(func.count()).select_from(table)) == len(kept)


def test_fetched_evidence_counts_toward_the_size_that_is_kept(rig):
    rig.send("rsu-1", alert("a"), alert("b"))
    fetched = {"state": "fetched", "reason": "", "requested": START, "tries": 1, "next_try": 0, "partial": b""}
    with rig.hub.write() as db:
        db.execute(tables.incidents.update().values(event_bytes=512 << 20))
        db.execute(evidence.insert().values(incident=1, content=b"1", **fetched))
    rig.hub.settings = replace(rig.hub.settings, retention=Retention(gib=1))
    rig.wait(0)
    assert set(statuses(rig)) == {"b"}
