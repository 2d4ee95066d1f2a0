"""A small fleet from end to end: real agents, Mosquitto with the shipped access list, and the hub."""

import json
import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from unittest.mock import Mock

import pytest

from roadwatch import wire
from roadwatch.config.reader import load_config
from roadwatch.install.declarations import sign_declarations
from roadwatch.outputs.destinations import mqtt
from roadwatch.outputs.hub import metered
from roadwatch.outputs.own_traffic import OwnTraffic
from support.fleet import bundle_variant, declaration, enrolled_key, signed_bundle
from support.lab import alerts_in, wait_for
from support.live_fleet import HUB_ACCOUNT, Account, Centre, bytes_on_the_wire

pytestmark = pytest.mark.live

NAMES = ["rsu-1", "rsu-2", "bus-3"]
TAKES_ALL_FOR_ATTACKS = {"gate": 1e-30, "alert": 1e-30, "sure": 1e-29}


def test_the_access_list_confines_each_unit_to_its_own_topics(need, lab):
    need("mosquitto", "openssl")
    centre = Centre(lab, NAMES)
    hub, unit, other = (Account(centre.host, name) for name in (HUB_ACCOUNT, *NAMES[:2]))
    upward = [f"roadwatch/rsu-1/{channel}" for channel in wire.CHANNELS.values()]
    downward = [f"roadwatch/rsu-1/{channel}" for channel in (wire.REQUESTS, wire.PIECES, *wire.ORDERS.values())]
    assert all(map(unit.may_publish, upward)) and all(map(hub.may_publish, downward))
    assert not any(map(other.may_publish, upward + downward)) and not any(map(unit.may_publish, downward))
    assert not any(map(hub.may_publish, upward))
    assert (hub.heard, unit.heard, other.heard) == (upward, downward, [])


def test_a_fleet_from_end_to_end(need, lab):
    need("mosquitto", "openssl")
    centre = Centre(lab, NAMES)
    units = [centre.add_unit(name, mqtt=f"rollouts = true\nmetered = {json.dumps('bus' in name)}") for name in NAMES]
    key = enrolled_key(units[0].layout)
    for unit in units[1:]:
        shutil.copytree(units[0].layout.keys, unit.layout.keys)
    with ThreadPoolExecutor() as pool:
        hub = pool.submit(centre.start_hub)
        for unit in units:
            unit.start()
        hub.result()
    wait_for(
        lambda: centre.listed("state") == dict.fromkeys(NAMES, "healthy") and all(centre.listed("bundle").values())
    )

    an_alert_is_on_the_page(centre, units[2])
    good = a_good_rollout_reaches_all_and_a_killed_unit_catches_up(centre, units, key)
    a_bad_bundle_stops_at_the_first_unit(centre, units[0], key, good)
    evidence_is_fetched(centre, units[0])
    what_is_unsigned_or_older_is_refused(centre, units[0], key)
    assert centre.listed("bundle") == dict.fromkeys(NAMES, good)
    declarations_are_rolled_out(centre, units, key)


def start_rollout(centre, content, trial_seconds=1, **form):
    form |= {"first_units": ["rsu-1"], "trial_seconds": trial_seconds}
    answer = centre.request("POST", "/api/rollouts", files={"file": content}, data=form).raise_for_status()
    return lambda: centre.get(f"/api/rollouts/{answer.json()['id']}")


def an_alert_is_on_the_page(centre, unit):
    def on_the_page():
        return re.search(r'href="/incidents/\d+', centre.request("GET", "/incidents").raise_for_status().text)

    assert not on_the_page()
    began = time.monotonic()
    assert unit.ask("test")["mqtt"] is None
    wait_for(on_the_page)
    print(f"an alert was on the page after {time.monotonic() - began:.2f} s")


def a_good_rollout_reaches_all_and_a_killed_unit_catches_up(centre, units, key):
    units[1].process.kill()
    wait_for(lambda: centre.listed("state")["rsu-2"] == "silent")
    rollout = start_rollout(centre, signed_bundle(key, "good", 5), trial_seconds=3)
    wait_for(lambda: rollout()["state"] == "done" and rollout()["units"]["kept"] == 2, 120)
    units[1].start()
    wait_for(lambda: rollout()["units"]["kept"] == 3, 60)
    good = rollout()["name"]
    wait_for(lambda: centre.listed("bundle") == dict.fromkeys(NAMES, good))
    assert [unit.stats()["bundle"]["id"] for unit in units] == [good] * 3
    print("MiB in use after a rollout:", *(f"{unit.stats()['memory']['rss_bytes'] / 2**20:.1f}" for unit in units))
    return good


def a_bad_bundle_stops_at_the_first_unit(centre, first, key, good):
    bad = signed_bundle(key, "bad", 6, thresholds=TAKES_ALL_FOR_ATTACKS)
    rollout = start_rollout(centre, bad, trial_seconds=600, extra_incidents=0)
    wait_for(lambda: rollout()["units"]["trial"], 60)
    assert first.stats()["bundle"]["id"] == rollout()["name"]
    first.host.listen()
    wait_for(lambda: centre.host.send(first.address, 1) or rollout()["state"] == "rolled back", 60)
    assert rollout()["reason"].startswith("rsu-1 turned noisy")
    wait_for(lambda: rollout()["units"]["undone"], 60)
    assert (rollout()["units"]["waiting"], first.stats()["bundle"]["id"]) == (2, good)


def evidence_is_fetched(centre, unit):
    incident = centre.get("/api/incidents?unit=rsu-1")["items"][0]
    url, kept = f"/api/incidents/{incident['id']}/evidence", unit.layout.state / f"evidence/{incident['key']}.pcapng"
    wait_for(kept.exists)
    centre.request("POST", url).raise_for_status()
    wait_for(lambda: centre.get(url)["state"] == "fetched")
    fetched = centre.request("GET", f"{url}.pcapng").content
    assert len(fetched) > 100 and kept.read_bytes().startswith(fetched)


def what_is_unsigned_or_older_is_refused(centre, first, key):
    unsigned = bundle_variant("unsigned")
    assert centre.request("POST", "/api/rollouts", files={"file": unsigned}).status_code == 400
    rollout = start_rollout(centre, signed_bundle(key, "older", 4))
    wait_for(lambda: rollout()["state"] == "rolled back", 60)
    assert "is older" in rollout()["reason"]

    # With the hub's account, and so past the hub's own check.
    refusal = "rollout 99: refused: the bundle: is not signed"
    Account(centre.host, HUB_ACCOUNT).force("rsu-1", "keep", unsigned, lambda: refusal in first.log())


def declarations_are_rolled_out(centre, units, key):
    start_rollout(centre, sign_declarations(declaration("central polling"), "", key))
    for unit in units:
        wait_for(lambda unit=unit: [one["name"] for one in unit.stats()["expected"]] == ["central polling"], 60)


def test_a_tunnel_is_no_fault_and_its_alerts_come_out_after_it(need, lab):
    need("mosquitto", "openssl")
    centre = Centre(lab, ["bus"])
    bus = centre.add_unit("bus", '[capture]\noptional_interfaces = ["eth*"]', "metered = true").start()
    wait_for(lambda: centre.broker.presence() == ["online"])
    bus.host.ip("link set eth0 down")
    bus.stop()
    bus.start()
    assert "Network is unreachable" in bus.ask("test")["mqtt"]
    health = bus.stats()["health"]
    assert health["healthy"] and any("mqtt output" in note for note in health["notes"])
    centre.link_up(bus)
    [alert] = wait_for(lambda: alerts_in(centre.broker.received()), 60)
    assert alert["boot_id"] == bus.ask("status")["boot_id"]


def test_a_metered_day_stays_within_its_budget(need, lab, monkeypatch):
    """Four hours on a clock that the test moves. benchmarks/metered.py does it in real time."""
    need("mosquitto", "openssl")
    centre, now = Centre(lab, ["bus"]), [0.0]
    bus = centre.add_unit("bus", mqtt="metered = true").start()
    heartbeat = json.dumps(bus.ask("status"))
    bus.stop()
    monkeypatch.setattr(mqtt, "time", Mock(monotonic=lambda: now[0], time_ns=time.time_ns))
    monkeypatch.setattr("paho.mqtt.client.time_func", lambda: 1 + now[0])
    monkeypatch.setattr(metered, "Heartbeats", partial(metered.Heartbeats, lambda: now[0]))
    broker, before = mqtt.MqttBroker(load_config(bus.config).mqtt, "bus", OwnTraffic()), bytes_on_the_wire(bus.host)
    with bus.host.entered():
        broker.open()
    lab.callback(broker.close)
    sent_at = {}
    for now[0] in range(0, 4 * 3600, 5):
        if now[0] % 60 == 0:
            broker.deliver([heartbeat])
        broker.keep_alive()
        if bytes_on_the_wire(bus.host) not in sent_at:
            time.sleep(0.06)  # for the delayed ACK, which would else ride on the next message for nothing
            sent_at[bytes_on_the_wire(bus.host)] = now[0]
    daily = 6 * (bytes_on_the_wire(bus.host) - before)
    print(f"{daily:,} bytes a day, with six connections")
    assert daily + metered.DAILY_BYTES["sightings"] + metered.DAILY_BYTES["inventory"] < 300_000
    assert max(later - earlier for earlier, later in pairwise(sent_at.values())) < wire.SILENT_SECONDS - 60
