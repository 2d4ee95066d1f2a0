import gzip
import json
import re
import sqlite3
import subprocess
import sys
import tomllib
from contextlib import closing
from dataclasses import asdict, fields
from pathlib import Path

import psutil
import pytest
from sqlalchemy import select

from roadwatch.cli import main
from roadwatch_hub.accounts import users
from roadwatch_hub.fleet import incidents, judging, units
from roadwatch_hub.fleet.models import IncidentFilter
from roadwatch_hub.folder import open_hub, sole_use
from roadwatch_hub.settings import SECTIONS, Settings, commented_settings, load_settings
from roadwatch_hub.store.tables import metadata
from roadwatch_hub.values import Paging
from support.hub import START, alert, heartbeat
from support.hub_servers import HubServer

SURICATA = [
    {"timestamp": "2026-03-02T08:15:04.250000+0100", "event_type": kind, "host": "ids", kind: body}
    for kind, body in (("alert", {"severity": 1}), ("stats", {"uptime": 8, "decoder": {"pkts": 1}}), ("flow", {}))
]


def hub(*words):
    return main(["hub", *map(str, words)])


def lines(*events):
    return "".join(f"{json.dumps(event)}\n" for event in events).encode()


def contents(data, *left_out):
    opened = open_hub(data)
    with opened.read() as db:
        tables = [table for table in metadata.sorted_tables if table.name not in left_out]
        found = {table.name: db.execute(select(table).order_by(*table.primary_key)).all() for table in tables}
    opened.database.engine.dispose()
    return found


def folder_for(data, database):
    data.mkdir(exist_ok=True)
    (data / "hub.toml").write_text(f'database = "{database}"\n' if database else "")
    return data


def test_a_depots_files_are_imported_and_a_second_time_changes_nothing(tmp_path, database, capsys, caplog):
    data, stick = folder_for(tmp_path / "hub", database), tmp_path / "stick"
    stick.mkdir()
    beats = [heartbeat(START + seconds, uptime=seconds % 9000) for seconds in (0, 60, 120, 9000, 9060)]
    cut_short = gzip.compress(lines(*beats[:2], alert("a")), 0)[:-8]
    (stick / "eve.json.2.gz").write_bytes(cut_short)
    (stick / "eve.json.1").write_bytes(b"\xef\xbb\xbf" + lines(beats[2], *SURICATA, alert("b")).replace(b"\n", b"\r\n"))
    torn = lines(alert("torn"))[:200]
    (stick / "eve.json").write_bytes(
        torn + bytes(500) + lines(alert("a", 2, "close"), *beats[3:], alert(pad="y" * 10**6)) + torn
    )

    assert hub("import", stick, "--data", data) == 0
    assert capsys.readouterr().out.splitlines() == [
        "Alerts: 3, of which 3 new",
        "Heartbeats and other events: 5",
        "New units: 1",
        "Other programs' events, left out: 3",
        "Bad lines, skipped: 2",
    ]
    assert "gzip data cut short" in caplog.text and "the first is line 4" in caplog.text
    opened, first = open_hub(data), contents(data)
    found = incidents.list_incidents(opened, IncidentFilter()).items
    assert {(one.key, one.ongoing) for one in found} == {("a", False), ("b", True)}
    history = [(one.began - START, one.state) for one in units.unit_history(opened, "rsu-1", Paging()).items]
    assert history[::-1] == [(0, "healthy"), (405, "silent"), (9000, "healthy"), (9345, "silent")]
    opened.database.engine.dispose()

    assert hub("--data", data, "import", *stick.iterdir()) == 0
    assert "of which 0 new" in capsys.readouterr().out
    assert contents(data) == first


def test_an_array_with_an_event_on_each_line_is_imported(tmp_path):
    (tmp_path / "eve.json").write_text(f"[\n{json.dumps(alert('a'))},\n{json.dumps(alert('b'))}\n]\n")
    assert hub("import", tmp_path / "eve.json", "--data", tmp_path / "hub") == 0
    assert [one.key for one in contents(tmp_path / "hub")["incidents"]] == ["a", "b"]


def test_the_first_releases_events_are_imported(tmp_path, capsys):
    assert hub("import", Path(__file__).with_name("data") / "eve-0.1.0.json", "--data", tmp_path) == 0
    assert "Bad lines" not in capsys.readouterr().out
    assert [(one.class_name, one.attacker) for one in contents(tmp_path)["incidents"]] == [("Port Scan", "10.0.0.9")]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (None, "no such file"),
        (lines(alert()).decode().encode("utf-16"), "UTF-16"),
        (lines(*SURICATA), "found no event"),
    ],
    ids=["missing", "UTF-16", "Suricata's"],
)
def test_a_file_that_cannot_be_imported_is_an_error(tmp_path, caplog, content, complaint):
    if content:
        (tmp_path / "eve.json").write_bytes(content)
    assert hub("import", tmp_path / "eve.json", "--data", tmp_path / "hub") == 2
    assert complaint in caplog.text


def test_a_backup_restores_all_and_refuses_to_overwrite(rig, database, tmp_path, caplog):
    rig.send("rsu-1", heartbeat(problems=["x"]), alert())
    judging.comment(rig.hub, "maria", [1], "ours")
    data, saved, new = folder_for(rig.hub.data, database), tmp_path / "fleet.backup", tmp_path / "new"
    before = contents(data, "audit_log", "tokens")
    assert hub("backup", saved, "--data", data) == hub("backup", saved, "--data", data) == 0
    assert saved.stat().st_mode & 0o777 == 0o600
    assert hub("restore", saved, "--data", new) == 0
    assert contents(new, "audit_log", "tokens") == before

    rig.send("rsu-2", alert())
    (tmp_path / "cut.backup").write_bytes(saved.read_bytes()[:-5000])
    refused = {
        "--replace": ("restore", saved, "--data", data),
        "cut short": ("restore", tmp_path / "cut.backup", "--replace", "--data", data),
        "is not a hub's backup, so": ("backup", new / "hub.sqlite", "--data", data),
        "holds no hub": ("backup", saved, "--data", tmp_path / "mistyped"),
    }
    for complaint, words in refused.items():
        assert hub(*words) == 2 and complaint in caplog.text
    with sole_use(data):
        assert hub("restore", saved, "--replace", "--data", data) == 2
    assert len(contents(data)["units"]) == 2

    assert hub("restore", saved, "--replace", "--data", data) == 0
    assert contents(data, "audit_log", "tokens") == before
    judging.comment(rig.hub, "maria", [1], "and it goes on")
    assert len(contents(data)["notes"]) == 2


def test_users_and_tokens_are_managed_from_the_command_line(rig, database, capsys):
    def output(*words):
        assert hub(*words, "--data", folder_for(rig.hub.data, database)) == 0
        return capsys.readouterr().out.strip()

    assert output("user", "add", "maria").startswith("http://127.0.0.1:8700/login?code=")
    output("user", "role", "maria", "operator")
    headers = {"Authorization": f"Bearer {output('token', 'add', 'maria', '--label', 'dashboard')}"}
    assert rig.stranger().get("/api/me", headers=headers).json()["role"] == "operator"
    output("token", "revoke", output("token", "list").splitlines()[-1].split()[0])
    assert rig.stranger().get("/api/me", headers=headers).status_code == 401
    output("user", "remove", "maria")
    assert [user.name for user in users.list_users(rig.hub, Paging()).items] == ["admin"]


def test_stored_settings_of_format_1_open_whole(tmp_path):
    text = (Path(__file__).with_name("data") / "hub-1.toml").read_text()
    (tmp_path / "hub.toml").write_text(text)
    read, written = json.loads(json.dumps(asdict(load_settings(tmp_path)), default=str)), tomllib.loads(text)
    assert written.pop("format") == 1
    for name, value in written.items():
        assert value.items() <= read[name].items() if isinstance(value, dict) else value == read[name]


def test_a_stored_backup_of_the_first_revision_restores(tmp_path):
    saved = tmp_path / "fleet.backup"
    saved.write_bytes(gzip.decompress((Path(__file__).with_name("data") / "hub-revision-1.sqlite.gz").read_bytes()))
    with closing(sqlite3.connect(saved)) as db:  # which is all that tells a backup from a database
        db.execute(f"PRAGMA application_id = {int.from_bytes(b'rwhb')}")
    assert hub("restore", saved, "--data", tmp_path / "new") == 0
    found = incidents.get_incident(open_hub(tmp_path / "new"), 1)
    assert (found.unit, found.status, len(found.timeline)) == ("rsu-1", "false", 3)


def test_the_first_settings_are_the_defaults_and_the_manual_has_each(tmp_path):
    (tmp_path / "hub.toml").write_text(commented_settings())
    assert load_settings(tmp_path) == Settings()
    manual = (Path(__file__).parents[2] / "docs/hub/set-up.md").read_text()
    keys = [f"{name}.{one.name}" for name, section in SECTIONS.items() for one in fields(section)]
    assert [key for key in keys if f"`{key}`" not in manual] == []


@pytest.mark.parametrize(
    ("text", "complaint"),
    [("[mqtt]\nhost = 'x'", "unknown key 'mqtt.host'"), ("database = 'mysql://u:secret@x'", "PostgreSQL URL")],
)
def test_a_bad_setting_is_named(tmp_path, caplog, text, complaint):
    (tmp_path / "hub.toml").write_text(text)
    assert hub("--data", tmp_path) == 2
    assert complaint in caplog.text and "secret" not in caplog.text


def test_help_loads_none_of_the_hubs_libraries():
    command = [sys.executable, "-X", "importtime", "-m", "roadwatch", "hub", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not re.search("fastapi|sqlalchemy|pydantic|numpy", imports)


@pytest.mark.slow
def test_one_command_serves_on_loopback_alone_and_logs_no_secret(tmp_path, capsys):
    with HubServer(tmp_path) as server, server.client() as client:
        assert client.get("/healthz").status_code == 200
        assert client.get("/api/units").json() == {"total": 0, "items": []}
        listening = [
            one.laddr.ip for one in psutil.Process(server.process.pid).net_connections() if one.status == "LISTEN"
        ]
        assert listening == ["127.0.0.1"]
        assert hub("--data", tmp_path / "second", "--port", server.port) == 2
        assert hub("user", "link", "admin", "--data", tmp_path) == 0
        assert client.get(capsys.readouterr().out.strip()).status_code == 200
        assert server.stop() == 0
    assert "rw_" not in server.log.read_text()
