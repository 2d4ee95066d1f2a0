"""Fetching evidence, with the unit's own code at the other end."""

import json
import random

import pytest

from roadwatch import wire
from roadwatch.outputs.hub.conversation import Conversation
from roadwatch_hub.evidence.fetching import PCAPNG, RETRY_SECONDS, TRIES
from support.hub import alert, heartbeat, presence

KEY = "5f1c09aa5f1c09aa"
FILE = PCAPNG + random.Random(1).randbytes(100_000)
URL = "/api/incidents/1/evidence"


@pytest.fixture
def api(rig):
    rig.send("rsu-1", heartbeat(unit={"heartbeat_seconds": 3600, "hub": True}), alert(KEY))
    return rig.api("operator")


@pytest.fixture
def answers(rig, tmp_path):
    """What the unit says to the hub's requests so far."""
    unit = Conversation(tmp_path, None, metered=True)
    (tmp_path / f"{KEY}.pcapng").write_bytes(FILE)

    def take():
        while rig.broker.published:
            topic, request, _ = rig.broker.published.pop()
            unit.hear(topic.removeprefix("roadwatch/rsu-1/"), json.dumps(request).encode())
        while message := unit.next_message():
            unit.outbox.done()
            yield json.loads(message.line)

    return lambda: list(take())


def test_it_is_asked_for_again_after_a_lost_piece_and_comes_whole(rig, api, answers):
    assert (api.get(URL).json()["state"], api.get(f"{URL}.pcapng").status_code) == ("none", 404)
    assert api.post(URL).json()["state"] == "requested"
    first, _, *rest = answers()
    rig.send("rsu-1", first, *rest)
    assert api.get(URL).json()["state"] == "requested"
    rig.wait(RETRY_SECONDS)
    rig.send("rsu-1", *(one for one in answers() for _ in range(2)))
    assert api.get(URL).json()["size"] == len(FILE)
    assert rig.api("viewer").get(f"{URL}.pcapng").content == FILE


def test_only_the_unit_that_was_asked_is_believed(rig, api, answers):
    api.post(URL)
    rig.send("rsu-2", *answers())
    assert api.get(URL).json()["state"] == "requested"
    other = [wire.message("evidence", {"incident": KEY, "piece": piece}) for piece in wire.pieces_of(b"<script>")]
    rig.send("rsu-1", *other)
    assert api.get(URL).json()["reason"] == "what the unit sent is not a whole pcapng file"


def test_a_file_that_is_fetched_outlasts_a_request_that_fails(rig, api, answers, tmp_path):
    for _ in range(2):
        api.post(URL)
        rig.send("rsu-1", *answers())
        (tmp_path / f"{KEY}.pcapng").unlink(missing_ok=True)
    assert "no longer keeps it" in api.get(URL).json()["reason"]
    assert api.get(f"{URL}.pcapng").content == FILE


def test_a_unit_that_is_away_is_asked_when_it_is_back_and_not_for_ever(rig, api):
    rig.send("rsu-1", presence("lost"))
    api.post(URL)
    rig.wait(86_400)
    assert rig.broker.published == []
    rig.send("rsu-1", presence("online", rig.now))
    for _ in range(TRIES + 2):
        rig.wait(RETRY_SECONDS)
    assert (len(rig.broker.published), api.get(URL).json()["reason"]) == (TRIES, "the unit did not answer")


def test_a_unit_that_does_not_talk_to_the_hub_is_not_asked(rig):
    rig.send("rsu-1", heartbeat(), alert(KEY))
    answer = rig.api().post(URL)
    assert (answer.status_code, "hub = true" in answer.json()["detail"]) == (409, True)


def test_closing_as_false_fetches_it_for_training_unless_the_link_is_metered(rig, api, answers):
    rig.send("rsu-1", alert("0" * 16))
    rig.send("bus", heartbeat(unit={"hub": True, "metered": True}), alert(KEY))
    rig.send("old", heartbeat(), alert(KEY))
    api.post("/api/incidents/2/close", json={"verdict": "real"})
    assert api.post("/api/incidents/close", json={"ids": [1, 3, 4], "verdict": "false"}).status_code == 204
    rig.wait(2)
    rig.send("rsu-1", *answers())
    states = [api.get(f"/api/incidents/{number}/evidence").json()["state"] for number in range(1, 5)]
    assert states == ["fetched", "none", "none", "none"]
