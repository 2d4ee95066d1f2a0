"""A hub with a clock that the test moves and no threads, and the events that units send it."""

import json

from fastapi.testclient import TestClient

from roadwatch.events import time_text
from roadwatch_hub.accounts import tokens, users
from roadwatch_hub.folder import open_hub
from roadwatch_hub.hub import Message
from roadwatch_hub.ingest.intake import Intake
from roadwatch_hub.ingest.states import note_absence
from roadwatch_hub.web import access
from roadwatch_hub.web.app import create_app

START = 1_780_000_000.0


def stamp(seconds):
    return time_text(round(seconds * 1e6))


def alert(incident="5f1c09aa", sequence=1, state="open", at=START, name="Port Scan", severity=2, details=(), **fields):
    """A field that is given as None is left out."""
    event = {
        "timestamp": stamp(at + sequence),
        "event_type": "alert",
        "host": "rsu-1",
        "src_ip": "198.51.100.66",
        "dest_ip": "192.0.2.20",
        "proto": "TCP",
        "alert": {"action": "allowed", "gid": 1, "signature_id": 9100001, "rev": 1, "severity": severity}
        | {"signature": f"ROADWATCH {name}", "category": "Attempted Information Leak"},
        "roadwatch": {"incident": incident, "state": state, "class": name, "confidence": 0.99, "sequence": sequence}
        | {"first_seen": stamp(at), "last_seen": stamp(at + sequence), "flows": 412, "anomaly_score": 0.7}
        | {"model": "c1589ff955a0", "advice": "Close unused ports."}
        | {"reasons": [{"feature": "ports", "value": 102, "usual": 1, "weight": 0.6, "text": "102 ports tried"}]}
        | dict(details),
    }
    return {key: value for key, value in (event | fields).items() if value is not None}


def heartbeat(at=START, problems=(), blind=False, bundle="c1589ff955a0", **stats):
    known = {
        "uptime": 600,
        "version": "0.1.0",
        "bundle": {"id": bundle, "source": "packaged", "fallback": False},
        "blindness": {"blind": blind, "unjudged_ratio": float(blind), "reasons": []},
        "health": {"healthy": not (problems or blind), "problems": list(problems), "notes": []},
    }
    return {"timestamp": stamp(at), "event_type": "stats", "host": "rsu-1", "stats": known | stats}


def presence(state, at=START):
    return {"timestamp": stamp(at), "event_type": "presence", "host": "rsu-1", "presence": {"state": state}}


class RecordingBroker:
    problem = None

    def __init__(self):
        self.published = []  # topic, message or None, and whether it is retained

    def publish(self, topic, payload, *, retain):
        self.published.append((topic, json.loads(payload) if payload else None, retain))


class Rig:
    def __init__(self, data, settings=None, **options):
        self.now = START
        self.hub = open_hub(data, settings, now=lambda: self.now, **options)
        self.hub.broker = self.broker = RecordingBroker()
        self.intake = Intake(self.hub)
        self._app, self._users = None, {"admin"}

    def send(self, unit, *events, source="live"):
        """Returns those that were skipped."""
        messages = [Message(unit, one["event_type"], json.dumps(one).encode(), self.now, source) for one in events]
        return self.intake.take(messages)

    def wait(self, seconds):
        """Moves the clock on, and runs each periodic task once."""
        self.now += seconds
        for feature in self.hub.features:
            for task in feature.tasks:
                task.run(self.hub)

    def restart_at(self, now):
        self.hub.listening_since = self.now = now
        note_absence(self.hub)

    def stranger(self):
        self._app = self._app or create_app(self.hub)
        return TestClient(self._app, follow_redirects=False)

    def api(self, role="admin"):
        """A client with the token of a user who is named as the role is."""
        client = self.stranger()
        client.headers["Authorization"] = f"Bearer {self._secret('api', role)}"
        return client

    def browser(self, role="admin"):
        """A client with a session. Its `csrf` is for forms."""
        client, session = self.stranger(), self._secret("session", role)
        client.cookies[access.COOKIE] = session
        client.csrf = access.csrf_token(client)
        return client

    def _secret(self, kind, role):
        if role not in self._users:
            self._users.add(role)
            users.add_user(self.hub, "test", role, role)
        with self.hub.write() as db:
            return tokens.issue(self.hub, db, kind, role, None).token
