"""Dismissals and the history of incidents, on a detector that is fed by hand and a clock that is moved by hand."""

import shutil
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest

from roadwatch.cli import main
from roadwatch.config.covering import covering_table, table_text
from roadwatch.config.reader import parse_config
from roadwatch.decode.packet import SECOND
from roadwatch.detector import Detector
from roadwatch.errors import CheckError, InputError
from roadwatch.install.paths import Layout
from roadwatch.meter.settings import MeterLimits
from roadwatch.outputs.text.incident_text import incident_text
from roadwatch.service.incidents import history, requests
from roadwatch.service.incidents.history import KEPT, History, read_history
from roadwatch.service.incidents.requests import Capturing, IncidentRequests
from roadwatch.site.declaration import MAX_DECLARATIONS, Declaration, all_in_force
from support.captures import START
from support.sites import packaged
from support.traffic import as_array, session, spoofed_syns, tcp, udp

STORED = Path(__file__).with_name("data")
POLLER, UNIT = "192.0.2.66", "192.0.2.17"
DAY, TODAY = 86_400, 1_800_000_000


class Unit:
    """The agent's part in it, with no threads of its own and no interface."""

    def __init__(self, root, clock, declared=()):
        self.layout, self.clock, self.declared, self.told, self._seconds = Layout(root), clock, declared, [], 0
        self.detector = Detector(packaged(), host="")
        self.requests = IncidentRequests(self.layout, clock, keeps=True)
        self._redeclare()
        calls = SimpleNamespace(ask=lambda function: function())
        self.requests.start(Capturing(calls, self.detector, self.publish, self._redeclare))

    def publish(self, alerts):
        for alert in alerts:
            self.requests.history.note(alert)
        self.told += alerts

    def _redeclare(self):
        expected = all_in_force(self.declared, self.requests.declarations)
        self.publish(self.detector.reconfigure(packaged(), host="", limits=MeterLimits(), expected=expected))

    def poll(self, ports=range(1, 201), target=UNIT, rounds=1):
        """The incidents that it opens."""
        told, self._seconds = len(self.told), self._seconds + 600
        tries = [(port, 40000 + turn) for turn in range(rounds) for port in ports]
        syns = [tcp(self._seconds + at / 100, POLLER, own, target, port, "S") for at, (port, own) in enumerate(tries)]
        self.publish(self.detector.feed_packets(as_array(syns)))
        self.publish(self.detector.advance(START + (self._seconds + 30) * SECOND))
        return [one["roadwatch"]["incident"] for one in self.told[told:] if one["roadwatch"]["state"] == "open"]

    def run_for(self, seconds):
        self.clock.booted += seconds
        self.clock.wall += seconds
        self.requests.keep_time()
        return [round(one["seconds_left"] / DAY) for one in self.requests.status()["dismissals"]]


@pytest.fixture
def boot(tmp_path, monkeypatch):
    clock, units = SimpleNamespace(), []
    monkeypatch.setattr(requests, "wall_clock", lambda: clock.wall * SECOND)
    monkeypatch.setattr(requests, "boot_clock", lambda: clock.booted * SECOND)
    monkeypatch.setattr(requests, "TICK_SECONDS", DAY)

    def start(wall=TODAY, is_set=True, **options):
        if units:
            units.pop().requests.close()
        clock.wall, clock.booted, clock.is_set = wall, 0, is_set
        units.append(Unit(tmp_path, clock, **options))
        return units[0]

    yield start
    units.pop().requests.close()


def dismissed(unit, days=30):
    return unit.requests.dismiss(unit.poll()[0], days * DAY)


def test_a_dismissal_closes_the_incident_and_covers_only_what_was_seen(boot):
    unit = boot()
    table = dismissed(unit)["declaration"]
    assert (table["from"], table["to"], table["ports"]) == ([POLLER], [UNIT], ["tcp/1-200"])
    assert table["packets_per_minute"] == 400
    assert "Dictionary Attack" not in table["classes"]
    assert unit.told[-1]["roadwatch"]["closed_by"] == "dismissal"
    assert parse_config(table_text(table).encode(), "").expected == tuple(unit.requests.declarations)
    assert unit.poll() == []
    assert unit.poll(ports=range(300, 500))


@pytest.mark.parametrize(
    ("other", "ports"),
    [
        (session(100, POLLER, 41000, UNIT, 8080), ["tcp/1-200", "tcp/8080"]),
        ([udp(599.9, UNIT, 45000, POLLER, 9001)] * 200, ["tcp/1-200"]),
        ([udp(100, POLLER, 45000, UNIT, 9001)], ["tcp/1-200"]),
    ],
    ids=["an earlier visit", "the victim's own datagrams", "an earlier datagram"],
)
def test_other_traffic_of_the_two_hosts_does_not_stretch_the_range(boot, other, ports):
    unit = boot()
    unit.detector.feed_packets(as_array(other))
    assert dismissed(unit)["declaration"]["ports"] == ports


@pytest.mark.slow
@pytest.mark.parametrize("beyond", [{"target": "192.0.2.18"}, {"rounds": 4}, {"ports": range(100, 600)}])
def test_what_goes_beyond_is_reported_and_can_be_dismissed_in_its_turn(boot, beyond):
    unit = boot()
    dismissed(unit)
    unit.requests.dismiss(unit.poll(**beyond)[0], DAY)
    assert unit.poll(**beyond) == []


def test_a_passed_ceiling_that_the_models_do_not_name_is_raised(boot):
    unit = boot()
    first = dismissed(unit)["incident"]
    unit.detector.advance(START + 1000 * SECOND)
    stream = as_array([tcp(1100 + at / 20, POLLER, 40000, UNIT, 80, "PA", payload=100) for at in range(1200)])
    unit.publish(unit.detector.feed_packets(stream))
    assert unit.told[-1]["roadwatch"]["reasons"][0]["feature"] == "expected"
    second = unit.requests.dismiss(unit.told[-1]["roadwatch"]["incident"], DAY)
    assert (second["replaces"], second["declaration"]["ports"]) == ([first], ["tcp/1-200"])
    assert second["declaration"]["packets_per_minute"] == pytest.approx(2400, rel=0.1)


def test_an_undone_or_expired_dismissal_is_reported_again(boot):
    unit = boot()
    incident = dismissed(unit)["incident"]
    unit.requests.undo(incident[:5])
    assert dismissed(unit, days=2)
    assert (unit.run_for(DAY), unit.poll()) == ([1], [])
    assert unit.run_for(DAY) == []
    assert unit.poll()
    assert boot().run_for(0) == []


def test_it_ends_on_its_date_though_the_unit_was_off(boot):
    dismissed(boot())
    assert boot(TODAY + 20 * DAY).run_for(0) == [10]
    assert boot(TODAY + 31 * DAY).poll()


def test_it_ends_on_a_unit_whose_clock_starts_in_1970_at_every_boot(boot):
    dismissed(boot(0, is_set=False))
    assert [boot(0, is_set=False).run_for(11 * DAY) for _ in range(3)] == [[19], [8], []]


def test_one_made_before_the_clock_was_set_keeps_its_length(boot):
    unit = boot(0, is_set=False)
    dismissed(unit)
    unit.clock.wall, unit.clock.is_set = TODAY, True
    assert unit.run_for(DAY) == [29]
    assert boot(TODAY + 21 * DAY).run_for(0) == [9]


def test_a_clock_that_is_wrongly_ahead_only_suspends_it_and_one_set_back_does_not_prolong_it(boot):
    dismissed(boot())
    unit = boot(TODAY + 900 * DAY, is_set=False)
    assert unit.poll()
    unit.clock.wall, unit.clock.is_set = TODAY - 90 * DAY, True
    assert (unit.run_for(DAY), unit.poll()) == ([29], [])


def test_a_flood_of_forged_sources_is_refused_and_stays_open(boot):
    unit = boot()
    unit.publish(unit.detector.feed_packets(spoofed_syns(0, 5000, 1000, UNIT)))
    with pytest.raises(InputError, match="no sender that can be named"):
        unit.requests.dismiss(unit.told[0]["roadwatch"]["incident"], DAY)
    assert unit.detector.counters()["incidents"]["open"] == 1


def test_one_declaration_too_many_is_refused(boot):
    unit = boot(declared=[Declaration(str(number), 1) for number in range(MAX_DECLARATIONS)])
    with pytest.raises(InputError, match="at most 64"):
        dismissed(unit)


def test_a_new_device_is_handed_to_the_inventory(boot, monkeypatch):
    unit, given = boot(), []
    unit.poll()
    monkeypatch.setattr(unit.detector.inventory, "dismiss", given.append)
    alert = like(unit.told[0], "abc", **{"class": "New Device"}) | {"ether": {"src_mac": "02:00:00:00:00:09"}}
    unit.publish([alert])
    dismissal = unit.requests.dismiss("abc", DAY)
    assert (dismissal["declaration"], dismissal["accepts"]) == (None, "02:00:00:00:00:09 belongs on this link")
    assert given[-1] == [alert]
    unit.run_for(DAY)
    assert given[-1] == []


@pytest.mark.parametrize(
    ("fields", "details", "covered"),
    [
        ({"ether": {"src_mac": "02:00:00:00:00:09"}}, {"class": "ARP Spoofing"}, {"from": ["02:00:00:00:00:09"]}),
        (
            {"src_ip": POLLER, "proto": "ARP"},
            {"targets": [UNIT], "more_targets": True, "dest_net": "192.0.2.0/25"},
            {"from": [POLLER], "to": ["192.0.2.0/25"], "ports": ["icmp"]},
        ),
        (
            {"proto": "UDP", "dest_port": 161},
            {"sources": [POLLER, "2001:db8::1"], "targets": [UNIT], "more_targets": True},
            {"from": [POLLER, "2001:db8::1"], "ports": ["udp/161"]},
        ),
    ],
)
def test_parties_that_are_not_one_address(fields, details, covered):
    table = covering_table(fields | {"roadwatch": {"class": "Ping Sweep", "flows": 9} | details}, 'a "name"')
    assert {key: table[key] for key in ("from", "to", "ports") if key in table} == covered
    assert tomllib.loads(table_text(table)) == {"expected": [table]}


def test_a_damaged_file_or_a_full_disk_is_a_problem_and_quiets_nothing_unasked(boot):
    unit = boot()
    unit.layout.state.mkdir(parents=True)
    (unit.layout.state / "dismissals.json").write_text('{"format": 1, "dismissals": [{"alert": 1}]}')
    unit = boot()
    assert "no dismissal is in force" in unit.requests.problems()[0]
    (unit.layout.state / "dismissals.json").unlink()
    (unit.layout.state / "dismissals.json").mkdir()
    with pytest.raises(CheckError, match="holds only until the agent stops"):
        dismissed(unit)


@pytest.mark.parametrize("duration", ["30", "0s", "367d", "-1d", "1e9d", "d"])
def test_a_bad_duration_is_refused(duration, capsys):
    with pytest.raises(SystemExit):
        main(["dismiss", "abc", f"--for={duration}"])
    assert "argument --for: must be" in capsys.readouterr().err


def like(alert, incident, **details):
    return alert | {"roadwatch": alert["roadwatch"] | {"incident": incident} | details}


def test_what_a_power_cut_left_open_is_closed_once(boot):
    unit = boot()
    incident = unit.poll()[0]
    (closing,) = boot().told
    assert (closing["roadwatch"]["incident"], closing["roadwatch"]["closed_by"]) == (incident, "power cut")
    assert closing["roadwatch"]["sequence"] > unit.told[-1]["roadwatch"]["sequence"]
    assert boot().told == []


def test_the_history_is_bounded_keeps_what_is_open_and_spares_the_disk(boot, tmp_path, monkeypatch):
    unit, kept, path = boot(), History(tmp_path), tmp_path / history.FILE_NAME
    unit.poll()
    kept.note(like(unit.told[0], "lasting"))
    for number in range(10 * KEPT):
        kept.note(like(unit.told[0], f"{number:04}", state="close"))
    kept.close()
    assert list(read_history(path)) == ["lasting", *(f"{number:04}" for number in range(9 * KEPT, 10 * KEPT))]
    assert len(path.read_text().splitlines()) < 8 * KEPT

    kept, written = History(tmp_path), []
    monkeypatch.setattr(history, "_write", lambda path, alerts, is_anew: written.append(alerts))
    kept.note(like(unit.told[0], "new"))
    for sequence in range(2, 50):
        kept.note(like(unit.told[0], "new", state="update", sequence=sequence))
    kept.close()
    assert len(written) == 1


def test_the_stored_examples_open_though_a_line_is_torn(boot, tmp_path):
    (state := Layout(tmp_path).state).mkdir(parents=True)
    for name in ("incidents.jsonl", "dismissals.json"):
        shutil.copy(STORED / name, state)
    with (state / "incidents.jsonl").open("ab") as file:
        file.write(b'[]\n{"timestamp": "20\0\0')
    unit = boot()
    (alert,) = unit.requests.incidents()["alerts"]
    assert "Dismissed  for another 30 days" in incident_text(unit.requests.incidents(alert["roadwatch"]["incident"]))
    assert unit.poll() == []
