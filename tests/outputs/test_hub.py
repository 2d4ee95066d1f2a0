"""What a unit sends a hub and takes from it, and how little of it on a metered link."""

import json
from unittest.mock import Mock

import pytest

from roadwatch import wire
from roadwatch.base.allowance import DAY
from roadwatch.outputs.hub import metered
from roadwatch.outputs.hub.conversation import Conversation
from roadwatch.outputs.hub.outbox import Outbox

ORDER = {"rollout": 1, "step": "try", "sha256": "0" * 64, "size": 3}
PIECE = {"sha256": "0" * 64, "size": 3, "offset": 0, "data": "AAAA"}


def heartbeat(*problems, bundle="one", error=None):
    outputs = [{"name": "mqtt", "error": error}]
    return {
        "stats": {"bundle": bundle, "unit": {}, "expected": [], "outputs": outputs, "health": {"problems": problems}}
    }


def minutes_sent(event_of):
    """Of a day's heartbeats."""
    sent, now = [], [0]
    heartbeats = metered.Heartbeats(lambda: now[0])
    for minute in range(1440):
        now[0] = 60 * minute
        if heartbeats.is_due(event := event_of(minute)):
            heartbeats.note_sent(event)
            sent.append(minute)
    return sent


def test_a_metered_unit_sends_a_heartbeat_every_two_hours_and_when_its_health_changes():
    assert minutes_sent(lambda _: heartbeat()) == list(range(0, 1440, 120))
    sent = minutes_sent(lambda minute: heartbeat(f"it stopped {minute} min ago") if 5 <= minute < 50 else heartbeat())
    assert sent[:4] == [0, 5, 50, 170]
    assert minutes_sent(lambda minute: heartbeat(error=None if minute else "timed out"))[0] == 1


def test_health_that_flaps_is_cut_short_but_never_hides_what_a_new_bundle_does():
    sent = minutes_sent(lambda minute: heartbeat(*["eth0 is down"] * (minute % 2), bundle=minute >= 1000))
    assert len(sent) <= 12 + 2 * metered.CHANGES_AT_ONCE + metered.CHANGES_A_DAY + 2
    assert {1000, 1001} <= set(sent)


@pytest.mark.parametrize("event_type", ["sightings", "inventory"])
def test_a_metered_link_carries_only_so_much_for_the_hub(event_type):
    now, sent = [0], []
    outbox = Outbox(metered=True, clock=lambda: now[0])
    for now[0] in range(0, 10 * DAY, 600):
        outbox.put(wire.message(event_type, {"text": "x" * 5000}))
        while message := outbox.next():
            outbox.done()
            sent.append(len(message.line))
    assert 0.9 < sum(sent) / (10 * metered.DAILY_BYTES[event_type]) < 1.1


def test_a_request_that_is_repeated_in_a_tunnel_goes_once():
    outbox, offsets = Outbox(metered=True), []
    for offset in (0, 0, 0, wire.PIECE_BYTES):
        outbox.put(wire.message("rollout", {"rollout": 1, "state": "fetching", "offset": offset}))
    while message := outbox.next():
        outbox.done()
        offsets.append(json.loads(message.line)["rollout"]["offset"])
    assert offsets == [0, wire.PIECE_BYTES]


def test_a_message_that_the_broker_hangs_up_on_is_tried_twice():
    outbox = Outbox(metered=False)
    for number in range(3):
        outbox.put(wire.message("inventory", {"number": number}))
    assert [json.loads(one.line)["inventory"] for one in iter(outbox.next, None)] == [{"number": 2}] * 2


@pytest.mark.parametrize(
    ("channel", "message"),
    [
        (wire.REQUESTS, {"request": {"evidence": "../secret"}}),
        (wire.REQUESTS, {"order": ORDER}),
        (wire.REQUESTS, None),
        (wire.ORDERS["bundle"], {"order": ORDER | {"sha256": "../" * 21 + "a"}}),
        (wire.ORDERS["bundle"], {"order": ORDER | {"step": "delete"}}),
        (wire.ORDERS["declarations"], {"order": ORDER | {"size": 1 << 20}}),
        (wire.PIECES, {"piece": PIECE | {"offset": -wire.PIECE_BYTES}}),
        (wire.PIECES, {"piece": PIECE | {"size": 4}}),
        (wire.PIECES, {"piece": PIECE | {"data": "é"}}),
        (wire.PIECES, b"[" * 60_000),
        (wire.PIECES, b"\xff"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_message_from_the_broker_does_nothing(tmp_path, channel, message):
    (tmp_path / "secret.pcapng").write_text("secret")
    (tmp_path / "evidence").mkdir()
    talk = Conversation(tmp_path / "evidence", rollouts := Mock(), metered=False)
    talk.hear(channel, message if isinstance(message, bytes) else json.dumps(message).encode())
    assert (talk.next_message(), rollouts.mock_calls) == (None, [])


def test_a_broker_can_draw_only_so_much_evidence(tmp_path):
    (tmp_path / "5f1c09aa.pcapng").write_bytes(bytes(1 << 20))
    talk, replies = Conversation(tmp_path, None, metered=True), []
    for _ in range(6):
        talk.hear(wire.REQUESTS, b'{"request": {"evidence": "5f1c09aa"}}')
        while message := talk.next_message():
            talk.outbox.done()
            replies.append(json.loads(message.line)["evidence"])
    assert "all the evidence that it may" in replies[-1]["error"]
    assert talk.channels() == [wire.REQUESTS]


def test_a_topic_names_one_unit_in_one_spelling():
    assert wire.sender_of(wire.topic("a/b", "rsu/+ 17#", "alerts"), "a/b") == ("rsu/+ 17#", "alert")
    for topic in ("a/b/%61/alerts", "a/b//alerts", "a/b/rsu/to-unit/requests", "rsu/alerts", "a/b/rsu/other"):
        assert wire.sender_of(topic, "a/b") is None
