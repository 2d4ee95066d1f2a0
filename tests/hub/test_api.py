import csv
import io
import re
import zipfile

import pytest
from scapy.layers.l2 import Ether
from scapy.utils import wrpcap, wrpcapng

from roadwatch.cli import main
from roadwatch_hub.evidence.tables import evidence
from roadwatch_train.data.captures.labels import read_labels
from support.hub import START, alert, heartbeat


def test_the_first_token_lists_units_incidents_and_campaigns_in_pages(rig):
    for number in range(3):
        rig.send(f"rsu-{number}", alert(at=START + number))
    client = rig.stranger()
    client.headers["Authorization"] = f"Bearer {(rig.hub.data / 'admin-token').read_text().strip()}"
    for path in ("units", "incidents", "campaigns"):
        page = client.get(f"/api/{path}").json()
        assert page.keys() == {"total", "items"} and page["total"] == len(page["items"])
    page = client.get("/api/incidents", params={"class": "Port Scan", "since": "2026-05-28", "limit": 1, "offset": 1})
    assert page.json()["total"] == 3
    expected = {"unit": "rsu-1", "class": "Port Scan", "first_seen": "2026-05-28T20:26:41Z", "status": "new"}
    assert expected.items() < page.json()["items"][0].items()
    assert client.get("/api/incidents?class=OS+Scan").json() == {"total": 0, "items": []}


def test_an_operator_works_through_the_api(rig):
    rig.send("depot/7", heartbeat(), alert("a"), alert("b"), alert("c"))
    client = rig.api("operator")
    assert client.patch("/api/units/depot%2F7", json={"group": "Depot"}).json()["group"] == "Depot"
    assert client.patch("/api/units/depot%2F7", json={"note": "by the gate"}).json()["group"] == "Depot"
    assert client.get("/api/units/depot%2F7/history").json()["total"] == 1
    assert client.post("/api/incidents/1/acknowledge").json()["status"] == "acknowledged"
    rig.now += 60
    assert client.post("/api/incidents/1/comments", json={"text": "ours"}).json()["timeline"][-1]["text"] == "ours"
    assert client.post("/api/incidents/close", json={"ids": [1, 2], "verdict": "real"}).status_code == 204
    mute = client.post("/api/mutes", json={"group": "Depot", "class": "Port Scan", "hours": 1}).json()
    assert client.get("/api/mutes").json()["items"] == [mute]
    assert [one["status"] for one in client.get("/api/incidents").json()["items"]] == ["muted", "real", "real"]
    assert client.delete(f"/api/mutes/{mute['id']}").status_code == 204


def test_a_token_has_its_users_role_until_it_is_revoked(rig):
    admin, client = rig.api(), rig.stranger()
    assert admin.post("/api/users", json={"name": "grafana", "role": "viewer"}).status_code == 201
    token = admin.post("/api/tokens", json={"user": "grafana", "days": 1}).json()
    client.headers["Authorization"] = f"Bearer {token['token']}"
    admin.patch("/api/users/grafana", json={"role": "operator"})
    assert client.get("/api/me").json()["role"] == "operator"
    assert token["token"] not in admin.get("/api/tokens").text
    admin.delete(f"/api/tokens/{token['id']}")
    assert client.get("/api/me").status_code == 401


def test_bad_requests_are_refused_in_one_line(rig):
    client = rig.api()
    asked = ["incidents?limit=1001", "incidents?since=soon", "incidents?since=1e400", "incidents?q=%00", "units/%00"]
    for path in [*asked, f"incidents/{2**64}", f"incidents?offset={2**64}", "units/nobody", "units?state=fine"]:
        answer = client.get(f"/api/{path}")
        assert answer.status_code in (400, 404, 422) and isinstance(answer.json()["detail"], str), path
    for body in (b"{", b'{"unit": "\\ud800", "hours": 1}', b'{"unit": "a", "hours": NaN}', b'{"unit": "a"}'):
        assert client.post("/api/mutes", content=body, headers={"Content-Type": "application/json"}).status_code == 422


def test_json_that_is_not_called_json_is_told_so(rig):
    for headers in ({}, {"Content-Type": "application/x-www-form-urlencoded"}):
        answer = rig.api().post("/api/score", content=b'{"rows": []}', headers=headers)
        assert "Content-Type: application/json" in answer.json()["detail"]


def test_the_docs_page_has_every_route_and_loads_nothing_from_outside(rig):
    client = rig.browser("viewer")
    page, described = client.get("/docs").text, client.get("/openapi.json").json()
    assert all(f"</b> {path}</code>" in page for path in described["paths"])
    assert described["paths"]["/api/score"]["post"]["security"] == [{"HTTPBearer": []}]
    assert all(re.match("/[^/]|/$|#|data:", link) for link in re.findall('(?:href|src)="(.*?)"', page))
    assert all(f'id="{anchor}"' in page for anchor in re.findall('href="#(.*?)"', page))


def test_scoring_equals_the_command(rig, scan, tmp_path, capsys):
    wrpcap(str(tmp_path / "scan.pcap"), [Ether(frame) for frame in scan[:80]])
    main(["flows", str(tmp_path / "scan.pcap"), "--out", str(tmp_path / "flows.csv")])
    capsys.readouterr()
    main(["score", str(tmp_path / "flows.csv")])
    expected = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    rows, client = list(csv.DictReader(io.StringIO((tmp_path / "flows.csv").read_text()))), rig.api("viewer")
    items = client.post("/api/score", json={"rows": rows}).json()["items"]
    assert [one["class"] for one in items] == [one["class"] for one in expected]
    for name in ("score", "anomaly_score"):
        assert [one[name] for one in items] == pytest.approx([float(one[name]) for one in expected], abs=1e-6)
    assert items[-1]["class"] == "Port Scan" and items[-1]["reasons"][0]["text"]
    numbers = {name: float(cell) if re.fullmatch(r"[0-9]+\.?[0-9]*", cell) else cell for name, cell in rows[-1].items()}
    assert client.post("/api/score", json={"rows": [numbers]}).json()["items"] == items[-1:]
    assert client.post("/api/score", json={"rows": []}).json() == {"items": []}
    feature = items[-1]["reasons"][0]["feature"]
    for bad in ([{"speed": 1}], [rows[0] | {feature: "many"}], [rows[0] | {feature: [1]}], [{}] * 10_001):
        assert client.post("/api/score", json={"rows": bad}).status_code in (400, 422)


def test_false_incidents_export_as_captures_that_training_reads(rig, scan, tmp_path, caplog):
    wrpcapng(str(tmp_path / "scan.pcapng"), [Ether(frame) for frame in scan[:4]])
    capture, client = (tmp_path / "scan.pcapng").read_bytes(), rig.api("operator")
    rig.send("=cmd(), 1", alert("false"), alert("real"), alert("false, not fetched"))
    fetched = {"state": "fetched", "reason": "", "requested": START, "tries": 1, "next_try": 0, "partial": b""}
    with rig.hub.write() as db:
        db.execute(evidence.insert(), [{"incident": number, "content": capture} | fetched for number in (1, 2)])
    client.post("/api/incidents/close", json={"ids": [1, 3], "verdict": "false"})
    client.post("/api/incidents/2/close", json={"verdict": "real"})
    zipfile.ZipFile(io.BytesIO(client.get("/api/exports/false-incidents").content)).extractall(tmp_path)
    [labelled] = read_labels(tmp_path / "false-incidents/labels.csv")
    assert "is not read" not in caplog.text
    assert (labelled.name, labelled.path.read_bytes(), labelled.attacks) == ("1.pcapng", capture, ())
    assert (tmp_path / "false-incidents/not-fetched.csv").read_text().splitlines()[1:] == ['3,"\'=cmd(), 1",Port Scan']
