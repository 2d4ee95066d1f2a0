import json
import random
from dataclasses import replace
from itertools import permutations

import pytest
from sqlalchemy.exc import OperationalError

from roadwatch_hub.fleet import incidents, units
from roadwatch_hub.fleet.models import IncidentFilter
from roadwatch_hub.hub import Feature, Message
from roadwatch_hub.settings import Limits
from support.hub import START, alert, heartbeat, stamp


def listed(rig, **wanted):
    return incidents.list_incidents(rig.hub, IncidentFilter(**wanted)).items


def test_an_incident_is_the_same_in_whatever_order_and_however_often_its_events_come(rig):
    events = [alert(), alert(sequence=2, state="update"), alert(sequence=3, state="close", name="OS Scan")]
    for number, order in enumerate(permutations(events)):
        rig.send(f"together-{number}", *order, *order)
        for event in order * 2:
            rig.send(f"apart-{number}", event)
    found = [incidents.get_incident(rig.hub, one.id) for one in listed(rig)]
    assert len(found) == 12
    for one in found:
        assert (one.class_name, one.ongoing, one.last_seen, one.event) == ("OS Scan", False, START + 3, events[2])
        assert [(step.at - START, step.action) for step in one.timeline] == [(1, "open"), (2, "update"), (3, "close")]


def test_a_unit_is_its_topic_and_cannot_touch_another_units_incident(rig):
    rig.send("rsu-1", alert())
    rig.send("rogue", alert(sequence=9, state="close", host="rsu-1"), heartbeat(blind=True))
    assert {(one.unit, one.ongoing) for one in listed(rig)} == {("rsu-1", True), ("rogue", False)}
    assert units.get_unit(rig.hub, "rsu-1").state == "healthy"


def test_bad_messages_are_counted_and_hold_up_no_good_one(rig):
    details = [{"sequence": 2**63}, {"sequence": None}, {"class": "a\0b"}, {"class": "\ud800"}, {"reasons": 5}]
    details += [{"confidence": float("nan")}, {"first_seen": "9999-12-31T23:59:59"}, {"last_seen": "soon"}]
    events = [*(alert(details=one) for one in details), alert(src_ip=[]), alert(pad="x" * 70_000), heartbeat()]
    payloads = [b"", b"[]", b"\xff", b"[" * 60_000, *(json.dumps(event).encode() for event in events)]
    messages = [Message("rsu-1", "alert", one, rig.now) for one in [*payloads, json.dumps(alert("good")).encode()]]
    messages += [messages[-1]._replace(unit=name) for name in ("", "a\0", "\udcff", "x" * 256, "..")]
    assert len(rig.intake.take(messages)) == len(messages) - 1
    assert [one.key for one in listed(rig)] == ["good"]
    assert units.overview(rig.hub).messages == {"taken": 1, "too large": 1, "bad": len(messages) - 2}
    assert units.get_unit(rig.hub, "rsu-1").skipped == len(payloads)


@pytest.mark.slow
def test_no_value_in_any_field_breaks_the_intake_or_a_page(rig):
    def places(value, path=()):
        inner = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
        return [one for key, part in inner for one in [(*path, key), *places(part, (*path, key))]]

    odd = [
        None,
        -1,
        0,
        10**30,
        1e308,
        float("inf"),
        True,
        "",
        "1e5",
        "<b>\0",
        "\u202e" * 200,
        [],
        [[]],
        {},
        {"a": None},
    ]
    rng, client = random.Random(1), rig.browser()
    clock = {"boot_id": "b", "clock_set": False, "booted_at": stamp(5)}
    for make in (lambda: alert(**clock), lambda: heartbeat(unit={"heartbeat_seconds": 60}) | clock):
        for *path, last in places(make()):
            for value in rng.sample(odd, 3):
                holder = event = make()
                for key in path:
                    holder = holder[key]
                holder[last], unit = value, f"rsu-{rng.random()}"
                message = Message(unit, make()["event_type"], json.dumps(event).encode(), rig.now)
                if skipped := rig.intake.take([message]):
                    assert "could not be stored" not in skipped[0].reason
                    continue
                pages = [f"{start}/incidents/{one.id}" for one in listed(rig, unit=unit) for start in ("", "/api")]
                for page in pages or [f"/unit?name={unit}", f"/api/units/{unit}"]:
                    assert client.get(page).status_code == 200, (path, last, value)
    assert [client.get(page).status_code for page in ("/", "/incidents", "/report")] == [200] * 3


def test_a_message_that_cannot_be_stored_is_skipped_but_none_is_when_the_database_is_down(rig):
    def fail(_hub, _db, rows):
        if any(row["key"] == "poison" for row in rows):
            raise failure

    rig.hub.features = [*rig.hub.features, Feature(on_incidents=fail)]
    failure, batch = OperationalError("", None, OSError("disk full")), [alert(key) for key in ("a", "poison", "b")]
    rig.hub.settings = replace(rig.hub.settings, limits=Limits(burst=3))  # which the failed tries must not use up
    for _ in range(2):
        with pytest.raises(OperationalError):
            rig.send("rsu-1", *batch)
    failure = KeyError("a fault in a feature")
    assert len(rig.send("rsu-1", *batch)) == 1
    assert {one.key for one in listed(rig)} == {"a", "b"}


def test_a_flood_from_one_unit_is_cut_off_and_so_are_made_up_units(rig):
    rig.hub.settings = replace(rig.hub.settings, limits=Limits(units=2, burst=5, messages_per_hour=60))
    assert len(rig.send("loud", *(alert(f"{n}") for n in range(8)))) == 3
    assert rig.send("loud", heartbeat()) == rig.send("quiet", alert()) == []
    assert [one.cause for one in rig.send("third", alert())] == ["too many units"]
    rig.now += 120
    assert len(rig.send("loud", *(alert(f"later {n}") for n in range(8)))) == 6


UNSET = {"at": 40, "boot_id": "b1", "clock_set": False, "booted_at": stamp(10)}  # 30 s after the boot, in 1970
BOOTED = START - 500


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "witness",
    [
        alert("later", boot_id="b1", clock_set=True, booted_at=stamp(BOOTED)),
        heartbeat(510) | {"boot_id": "b1", "clock_set": False, "booted_at": stamp(10)},
    ],
)
def test_an_incident_from_before_the_clock_was_set_is_placed_in_time(rig, witness, order):
    rig.send("other", alert("early", **UNSET))
    for event in [alert("early", **UNSET), witness][::order]:
        rig.send("bus", event)
    times = {one.unit: (one.clock, one.first_seen, one.last_seen) for one in listed(rig, q="early")}
    assert times == {"bus": ("placed", BOOTED + 30, BOOTED + 31), "other": ("unset", 40, 41)}


def test_closing_after_a_power_cut_keeps_the_placed_times(rig):
    rig.send("bus", alert("early", **UNSET), alert("later", boot_id="b1", clock_set=True, booted_at=stamp(BOOTED)))
    rig.send("bus", alert("early", 2, "close", at=40, boot_id="b2", clock_set=True, booted_at=stamp(START)))
    [closed] = listed(rig, q="early")
    assert (closed.ongoing, closed.first_seen, closed.last_seen) == (False, BOOTED + 30, BOOTED + 32)
