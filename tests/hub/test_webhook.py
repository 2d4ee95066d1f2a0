"""One notification for each campaign, posted to a server on loopback."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from roadwatch_hub.settings import Settings, Webhook
from roadwatch_hub.values import DAY, HOUR
from support.fleet import make_certificates
from support.hub import START, Rig, alert


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append((self.headers["Idempotency-Key"], body))
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.posts, server.status = [], 204
        server.settings = Settings(webhook=Webhook(f"http://127.0.0.1:{server.server_port}/secret"))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def scan(rig, units, **fields):
    for unit in units:
        rig.send(f"rsu-{unit}", alert(**fields))


def test_a_campaign_is_told_once_however_it_grows(tmp_path, server):
    rig = Rig(tmp_path, server.settings)
    for unit in range(10):
        scan(rig, [unit], name="<!channel> Scan")
        rig.wait(1)
    Rig(tmp_path, server.settings).wait(HOUR)
    ((_, body),) = server.posts
    assert body["text"].startswith("roadwatch:  !channel  Scan from 198.51.100.66, at 2 units so far. http://")
    assert (body["campaign"]["id"], body["url"][-12:]) == (1, "/campaigns/1")


@pytest.mark.parametrize("status", [500, 307])
def test_a_failure_is_shown_and_tried_again_after_a_restart(tmp_path, server, status):
    rig, server.status = Rig(tmp_path, server.settings), status
    scan(rig, range(2))
    for _ in range(5):
        rig.wait(1)
    assert len(server.posts) == 1
    assert rig.api().get("/api/campaigns/1").json()["notify_error"] == f"it answered {status}"
    again, server.status = Rig(tmp_path, server.settings), 200
    again.wait(60)
    again.wait(HOUR)
    assert [key for key, _ in server.posts] == ["roadwatch-campaign-1"] * 2


def test_a_certificate_is_checked_against_the_systems_authorities(tmp_path, server, monkeypatch):
    make_certificates(tmp_path, "127.0.0.1")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(tmp_path / "server.pem", tmp_path / "server.key")
    server.get_request = lambda: (context.wrap_socket(server.socket.accept()[0], server_side=True), None)
    rig = Rig(tmp_path / "hub", Settings(webhook=Webhook(f"https://127.0.0.1:{server.server_port}/secret")))
    scan(rig, range(2))
    rig.wait(1)
    assert "CERTIFICATE_VERIFY_FAILED" in rig.api().get("/api/campaigns/1").json()["notify_error"]
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    rig.wait(60)
    assert len(server.posts) == 1


def test_an_old_campaign_is_no_news(tmp_path, server):
    rig = Rig(tmp_path, server.settings)
    scan(rig, range(2), at=START - 30 * DAY)
    rig.wait(1)
    assert (server.posts, rig.api().get("/api/campaigns").json()["total"]) == ([], 1)
