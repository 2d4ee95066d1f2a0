import json
import socket
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from roadwatch.incidents.classes import KNOWN_CLASSES
from roadwatch_hub.settings import Summaries
from roadwatch_hub.summaries.check import unsupported
from roadwatch_hub.summaries.meanings import MEANINGS
from support.hub import alert

FACTS = """198.51.100.66 and 2001:db8::1 tried 1,024 ports on 192.0.2.0/24 at rsu-17, in 2.50 s and 3 rounds.
Class: Port Scan. TCP port 22 answered. MAC: ab:cd:ef:ab:cd:ef. Confidence 99%. Size: 36 flows. Rate: 9 packets/s
The unit rsu-17 saw it.
Ports tried: 80
Ports that answered: 80"""


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], asked))
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


def completion(text, finish_reason="stop"):
    return json.dumps({"choices": [{"message": {"content": text}, "finish_reason": finish_reason}]}).encode()


@pytest.fixture
def database():
    """Summaries store nothing, so SQLite alone will do."""
    return ""


@pytest.fixture
def endpoint(rig, tmp_path):
    (key := tmp_path / "key").write_text("secret\r\n")
    with HTTPServer(("127.0.0.1", 0), Endpoint) as server:
        server.requests, server.status, server.body = [], 200, completion("198.51.100.66 <b>scanned</b> 192.0.2.20.")
        summaries = Summaries(f"http://127.0.0.1:{server.server_port}/v1", "small", key)
        rig.hub.settings = replace(rig.hub.settings, summaries=summaries)
        threading.Thread(target=server.serve_forever, args=[0.005]).start()
        rig.send("rsu-1", alert())
        yield server
        server.shutdown()


def summary(rig, incident=1):
    return rig.api("viewer").get(f"/api/incidents/{incident}/summary").json()


def test_every_class_has_plain_words():
    assert set(KNOWN_CLASSES) <= set(MEANINGS)


@pytest.mark.parametrize(
    ("fields", "start"),
    [
        ({}, "198.51.100.66 tried many ports on 192.0.2.20,"),
        ({"src_ip": "fe80::1"}, "fe80::1 tried"),
        ({"name": "SYN Flood", "src_ip": None}, "An unknown source flooded 192.0.2.20"),
        ({"name": "SYN Flood", "src_ip": None, "details": {"src_net": "203.0.113.0/24"}}, "Many addresses in 203.0"),
        ({"src_ip": None, "details": {"sources": ["a", "b", "c", "d"]}}, "a, b, c and others tried"),
        ({"name": "ARP Spoofing", "src_ip": None, "ether": {"src_mac": "aa:bb"}}, "The device aa:bb claimed to be"),
        ({"name": "Our Own"}, "Traffic from 198.51.100.66 to 192.0.2.20 matched"),
        ({"details": {"test": True}}, "This is a test alert"),
    ],
)
def test_the_plain_summary_says_who_did_what(rig, fields, start):
    rig.send("rsu-1", alert(**fields))
    assert summary(rig)["plain"].startswith(start)


@pytest.mark.parametrize(
    "draft",
    [
        "198.51.100.66 scanned 1024 ports of 192.0.2.0/24, in 2.5 seconds: 9 packets a second.",
        "One of them (2001:DB8::1) came three times to RSU-17. Port 22 is open, i.e. it answered.",
        "The unit rsu-17 has not yet reported its end, and the unit also detected that port 22 answered.",
        "This port scanning has 99 percent confidence; the MAC is AB:CD:EF:AB:CD:EF.",
    ],
)
def test_a_draft_that_keeps_to_the_facts_passes(draft):
    assert unsupported(draft, FACTS) == []


@pytest.mark.parametrize(
    ("draft", "invented"),
    [
        ("It came from 198.51.100.6.", "198.51.100.6"),
        ("Block 198.51.100.66/8.", "198.51.100.66/8"),
        ("It came from 2001:db8::2.", "2001:db8::2"),
        ("It came from ::1.", "::1"),
        ("Its MAC is ab:cd:ef:ab:cd:ee.", "ab:cd:ef:ab:cd:ee"),
        ("See http://example.org/help now.", "example.org/help"),
        ("The unit rsu-22 saw it.", "rsu-22"),
        ("It came 66 times.", "66"),  # part of an address is no number
        ("It came \uff17 times.", "7"),
        ("It came twenty-two times, or forty.", "40"),
        ("Thousands of ports were tried.", "thousand"),
        ("It lasted 36 seconds.", "36 s"),
        ("It tried 80 ports.", "80 port"),
        ("It made 22 connections.", "22 connection"),
        ("Port 36 answered.", "port 36"),
        ("It was a SYN-flood.", "syn flood"),
        ("It was a brute-force attempt.", "dictionary attack"),
        ("It may be a DDoS.", "ddos"),
        ("The unit blocked it.", "block"),
        ("It logged in successfully.", "successful"),
        ("The attacker was able to use the account.", "able to"),
        ("The sources each sent 9 packets/s.", "each"),
        ("The unit rsu-17 tried 1,024 ports.", "the unit tried"),
        ("The unit has now ended the scan.", "the unit ended"),
        ("192.0.2.0/24 sent 9 packets/s.", "the victim sent"),
    ],
)
def test_what_is_not_in_the_facts_is_found(draft, invented):
    assert invented in unsupported(draft, FACTS)


def test_with_no_endpoint_nothing_is_sent(rig, monkeypatch):
    tried = []
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: tried.append(address))
    rig.send("rsu-1", alert())
    assert summary(rig)["state"] == "off"
    rig.wait(5)
    assert tried == []


def test_a_draft_is_written_apart_from_requests_once_and_marked(rig, endpoint):
    assert (summary(rig)["state"], endpoint.requests) == ("waiting", [])
    rig.wait(2)
    rig.wait(2)
    ((path, key, asked),) = endpoint.requests
    assert (path, key, asked["model"]) == ("/v1/chat/completions", "Bearer secret", "small")
    assert asked["messages"][-1]["content"].startswith(summary(rig)["plain"])
    page = rig.browser().get("/incidents/1").text
    assert page.index("tried many ports") < page.index("Written by a language model") < page.index("&lt;b&gt;scanned")


def test_a_draft_is_not_shown_for_other_facts(rig, endpoint):
    rig.wait(2)
    assert summary(rig)["state"] == "written"
    rig.send("rsu-1", alert(sequence=2, name="OS Scan"))
    assert (summary(rig)["state"], summary(rig)["fuller"]) == ("waiting", None)


@pytest.mark.parametrize("body", [completion("It came from 10.0.0.1."), completion("It", "length"), completion(None)])
def test_a_bad_draft_is_discarded_and_not_asked_for_again(rig, endpoint, body):
    endpoint.body = body
    rig.wait(2)
    rig.wait(2)
    assert (summary(rig)["state"], summary(rig)["fuller"], len(endpoint.requests)) == ("discarded", None, 1)


@pytest.mark.parametrize(
    ("status", "body"), [(500, b""), (307, b""), (200, b"<html>"), (200, b" " * 100_001)], ids=range(4)
)
def test_a_failing_endpoint_is_left_alone_for_a_minute(rig, endpoint, status, body):
    good, endpoint.status, endpoint.body = endpoint.body, status, body
    rig.wait(2)
    rig.wait(2)
    assert (summary(rig)["state"], len(endpoint.requests)) == ("failing", 1)
    endpoint.status, endpoint.body = 200, good
    rig.wait(60)
    assert summary(rig)["state"] == "written"
