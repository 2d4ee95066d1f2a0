import json

import pytest

from roadwatch.cli import main
from roadwatch.errors import InputError
from roadwatch_hub.campaigns.queries import CampaignFilter, list_campaigns
from roadwatch_hub.demo import folder
from roadwatch_hub.demo.start import open_demo
from roadwatch_hub.evidence import fetching
from roadwatch_hub.fleet.incidents import list_incidents
from roadwatch_hub.fleet.models import IncidentFilter
from roadwatch_hub.fleet.units import get_unit, overview
from roadwatch_hub.rollouts.actions import list_rollouts
from roadwatch_hub.settings import Broker, Settings, Webhook
from roadwatch_hub.values import Paging
from support.hub import alert

REAL = Settings(
    "postgresql://hub@/real?host=/nonexistent", mqtt=Broker("127.0.0.1"), webhook=Webhook("http://127.0.0.1")
)


def contents(data):
    return {file.name: file.read_bytes() for file in data.iterdir()}


def test_the_demo_leaves_a_real_hubs_folder_alone(rig):
    rig.send("rsu-1", alert())
    before = contents(rig.hub.data)
    with pytest.raises(InputError, match="a real hub's folder"):
        open_demo(rig.hub.data, Settings())
    assert contents(rig.hub.data) == before


@pytest.mark.parametrize("name", ["hub.toml", "simulated"])
def test_nor_does_it_take_one_with_settings_or_another_file_of_its_marks_name(tmp_path, name):
    (tmp_path / name).write_text("# mine")
    with pytest.raises(InputError):
        folder.claim(tmp_path)
    assert contents(tmp_path) == {name: b"# mine"}


@pytest.mark.parametrize("action", [["--port", "0"], ["import", "eve.json"], ["restore", "eve.json"]])
def test_no_real_data_enters_the_demos_folder(tmp_path, monkeypatch, caplog, action):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "eve.json").write_text(json.dumps(alert()))
    folder.claim(tmp_path / "demo")
    assert main(["hub", *action, "--data", "demo"]) == 2
    assert "holds the simulated fleet" in caplog.text
    assert not (tmp_path / "demo/hub.sqlite").exists()


def test_a_filling_that_was_cut_short_starts_again(tmp_path):
    assert not folder.claim(tmp_path)
    (tmp_path / "hub.sqlite").write_text("half")
    assert not folder.claim(tmp_path)
    assert not (tmp_path / "hub.sqlite").exists()


@pytest.mark.slow
def test_the_demo_shows_everything_and_goes_on_after_a_restart(tmp_path):
    first = open_demo(tmp_path, REAL)
    assert (first.settings.database, first.settings.mqtt.server, first.settings.webhook.url) == ("", "", "")
    fleet, incidents = overview(first), list_incidents(first, IncidentFilter()).items
    assert all(fleet.states.values())
    assert fleet.simulated == fleet.units
    assert list(fleet.messages) == ["taken"]
    assert {one.status for one in incidents} == {"new", "acknowledged", "muted", "real", "false"}
    assert {"New Device", "ARP Spoofing", "Port Scan"} <= {one.class_name for one in incidents}
    assert {one.attacker for one in incidents if one.class_name == "Ping Sweep"} == {"198.51.100.10"}  # as declared
    false = [one.id for one in incidents if one.status == "false"]
    assert [fetching.get_evidence(first, one).state for one in false] == ["fetched"] * 2
    campaigns = list_campaigns(first, CampaignFilter(active=True)).items
    assert sorted((one.unit_count, one.incident_count) for one in campaigns) == [(6, 6), (15, 0)]
    assert [one.state for one in list_rollouts(first, Paging()).items] == ["trial", "rolled back", "done"]
    assert [one.state for one in get_unit(first, "main-04").inventory.devices].count("new") == 1

    again = open_demo(tmp_path, REAL)
    scan = next(one for one in incidents if one.class_name == "Port Scan")
    fetching.request_evidence(again, "admin", scan.id)
    again.features[-1].tasks[0].run(again)
    assert fetching.get_evidence(again, scan.id).state == "fetched"
    assert (overview(again).states, overview(again).bundles) == (fleet.states, fleet.bundles)
    assert list_incidents(again, IncidentFilter()).total == len(incidents)
