"""The hub's side of a rollout, with units that the test plays. tests/live/test_hub.py has real ones."""

import json

import pytest

from roadwatch import wire
from roadwatch.install import signatures
from roadwatch.install.declarations import sign_declarations
from roadwatch_hub.rollouts import stages
from support.fleet import bundle_variant, declaration, signed_bundle
from support.hub import alert, heartbeat, presence

KEY = signatures.new_key()
DECLARATIONS = sign_declarations(declaration("polling"), "", KEY)
TRIAL = 100  # seconds
SETTINGS = {"heartbeat_seconds": 3600, "metered": False, "hub": True, "rollouts": True}


class Fleet:
    def __init__(self, rig, names):
        self.rig, self.api = rig, rig.api()
        for name in names:
            self.beat(name)

    def beat(self, unit, *problems):
        self.rig.now += 0.01
        assert not self.rig.send(unit, heartbeat(self.rig.now, problems, unit=SETTINGS))

    def post(self, content=DECLARATIONS, **form):
        form = {"first_units": ["a"], "trial_seconds": TRIAL} | form
        return self.api.post("/api/rollouts", files={"file": content}, data=form)

    def start(self, content=DECLARATIONS, **form):
        answer = self.post(content, **form)
        assert answer.status_code == 201, answer.text
        self.rig.wait(1)
        return answer.json()["id"]

    def orders(self):
        """As the broker would retain them."""
        latest = {topic.split("/")[1]: body for topic, body, retained in self.rig.broker.published if retained}
        return {unit: (body["order"]["rollout"], body["order"]["step"]) for unit, body in latest.items() if body}

    def report(self, units, state, rollout=1, **more):
        for unit in units:
            assert not self.rig.send(unit, wire.message("rollout", {"rollout": rollout, "state": state} | more))
        self.rig.wait(1)

    def rollout(self, number=1):
        return self.api.get(f"/api/rollouts/{number}").json()

    def counts(self, number=1):
        return {state: count for state, count in self.rollout(number)["units"].items() if count}

    def spread(self, number=1):
        self.report("a", "trial", number)
        self.rig.wait(TRIAL)
        self.rig.wait(1)

    def raise_incidents(self, unit, count):
        self.rig.send(unit, *(alert(f"{int(self.rig.now)}{number:04}", at=self.rig.now) for number in range(count)))
        self.rig.wait(1)


@pytest.fixture
def fleet(rig):
    return Fleet(rig, "abcd")


def test_the_rest_follow_the_first_unit_and_one_that_was_off_catches_up(fleet, rig):
    rig.send("d", presence("stopped"))
    rig.send("not-enabled", heartbeat())
    fleet.start()
    fleet.report("a", "trial")
    rig.wait(TRIAL - 5)
    assert (fleet.orders(), fleet.rollout()["left_out"]) == ({"a": (1, "try")}, 1)
    rig.wait(5)
    rig.wait(1)
    assert fleet.orders() == dict.fromkeys("abcd", (1, "try"))
    fleet.report("bc", "trial")
    rig.wait(TRIAL)
    assert (fleet.rollout()["state"], fleet.orders()) == ("done", dict.fromkeys("abcd", (1, "keep")))
    fleet.report("abc", "kept")
    assert fleet.orders() == {"d": (1, "keep")}
    fleet.report("d", "fetching", offset=0)
    assert wire.bytes_of(rig.broker.published[-1][1]["piece"], 1000) == DECLARATIONS
    fleet.report("d", "kept")
    assert (fleet.orders(), fleet.counts()) == ({}, {"kept": 4})


def test_a_bundle_goes_out_a_few_pieces_at_a_time_and_only_to_those_ordered(fleet, rig):
    content = signed_bundle(KEY, "new", 1)
    fleet.start(content)
    fleet.report("b", "fetching", offset=0)
    for offset in range(0, len(content), wire.PIECES_AT_ONCE * wire.PIECE_BYTES):
        fleet.report("a", "fetching", offset=offset)
    pieces = [(topic, body) for topic, body, _ in rig.broker.published if topic.endswith("/pieces")]
    assert {topic for topic, _ in pieces} == {"roadwatch/a/to-unit/pieces"}
    assert b"".join(wire.bytes_of(body["piece"], len(content)) for _, body in pieces) == content
    assert max(len(json.dumps(body)) for _, body in pieces) <= wire.MAX_MESSAGE_BYTES


def test_a_unit_cannot_draw_the_file_for_ever(fleet, rig):
    fleet.start()
    fleet.report("a" * 60, "fetching")
    assert 50 < len(rig.broker.published) < 60
    assert fleet.counts()["refused"] == 1


def test_requests_that_piled_up_while_the_hub_was_away_are_answered_once(fleet, rig):
    fleet.start()
    rig.send("a", *[wire.message("rollout", {"rollout": 1, "state": "fetching"})] * 200)
    assert sum(topic.endswith("/pieces") for topic, _, _ in rig.broker.published) == 1
    assert fleet.counts() == {"fetching": 1, "waiting": 3}


@pytest.mark.parametrize(
    ("mishap", "reason"),
    [
        (lambda fleet: fleet.beat("a", "the kernel dropped packets"), "a turned unhealthy: the kernel dropped"),
        (lambda fleet: fleet.raise_incidents("a", 4), "a turned noisy: 4 incidents, against 0"),
        (lambda fleet: fleet.rig.send("a", presence("lost")), "a has been silent"),
        (lambda fleet: fleet.api.post("/api/rollouts/1/roll-back"), "admin rolled it back"),
    ],
)
def test_a_bad_trial_is_undone_and_goes_no_further(fleet, rig, mishap, reason):
    fleet.start()
    fleet.report("a", "trial")
    mishap(fleet)
    rig.wait(TRIAL + 1)
    assert fleet.rollout()["reason"].startswith(reason)
    assert (fleet.rollout()["state"], fleet.orders()) == ("rolled back", {"a": (1, "undo")})
    fleet.report("a", "undone")
    assert (fleet.orders(), fleet.counts()) == ({}, {"undone": 1, "waiting": 3})


def test_a_refusal_by_a_first_unit_halts_it(fleet):
    fleet.start(first_units=["a", "b"])
    fleet.report("b", "trial")
    fleet.report("a", "refused", reason="not \x1b signed")
    assert (fleet.rollout()["reason"], fleet.orders()) == (r"a refused it: not \x1b signed", {"b": (1, "undo")})
    assert fleet.api.get("/api/rollouts/1/units").json()["items"][0]["reason"] == r"not \x1b signed"


def test_what_a_unit_had_before_is_not_blamed_on_the_file(fleet):
    fleet.beat("a", "interface eth0 has gone silent: its usual traffic stopped 110 s ago")
    fleet.raise_incidents("a", 3)
    fleet.start()
    fleet.report("a", "trial")
    fleet.beat("a", "interface eth0 has gone silent: its usual traffic stopped 3 min ago", "mqtt output: timed out")
    fleet.raise_incidents("a", 9)
    assert fleet.rollout()["state"] == "trial"
    fleet.raise_incidents("a", 1)
    assert fleet.rollout()["state"] == "rolled back"


def test_time_in_which_a_first_unit_is_off_or_the_hub_is_deaf_passes_no_trial(fleet, rig):
    fleet.start()
    fleet.report("a", "trial")
    rig.send("a", presence("stopped"))
    rig.wait(10 * TRIAL)
    assert fleet.rollout()["state"] == "trial"
    fleet.beat("a")
    rig.broker.problem = "down"
    rig.wait(2 * TRIAL)
    rig.broker.problem, rig.hub.listening_since, rig.broker.published = None, rig.now, []
    rig.wait(1)
    assert (fleet.rollout()["state"], fleet.orders()) == ("trial", {"a": (1, "try")})
    rig.wait(TRIAL)
    assert fleet.rollout()["state"] == "spreading"


def test_trouble_among_the_rest_undoes_it_everywhere_but_one_unit_is_chance(fleet, rig):
    fleet.start()
    fleet.spread()
    fleet.report("bc", "trial")
    fleet.raise_incidents("b", 4)
    assert fleet.rollout()["state"] == "spreading"
    fleet.raise_incidents("c", 4)
    assert fleet.orders() == dict.fromkeys("abcd", (1, "undo"))


def test_only_so_many_fetch_at_once(fleet, rig, monkeypatch):
    monkeypatch.setattr(stages, "FETCHING_AT_ONCE", 2)
    fleet.start()
    fleet.spread()
    assert fleet.counts() == {"trial": 1, "ordered": 2, "waiting": 1}
    rig.wait(stages.STALLED_SECONDS + 1)
    assert fleet.counts() == {"trial": 1, "ordered": 3}


def test_an_absent_unit_undoes_a_bad_trial_before_it_takes_the_next(fleet):
    fleet.start()
    fleet.report("a", "trial")
    assert fleet.post().status_code == 409
    fleet.api.post("/api/rollouts/1/roll-back")
    fleet.start()
    assert fleet.orders() == {"a": (1, "undo")}
    fleet.report("a", "undone")
    assert fleet.orders() == {"a": (2, "try")}


def test_a_later_rollout_takes_the_place_of_one_that_a_unit_missed(fleet):
    for number in (1, 2):
        fleet.start()
        for _ in range(2):
            fleet.api.post(f"/api/rollouts/{number}/proceed")
    fleet.report("abcd", "kept", 2)
    assert (fleet.orders(), fleet.counts(1)) == ({}, {"superseded": 4})
    assert fleet.api.post("/api/rollouts/2/roll-back").status_code == 409


def test_the_first_units_are_healthy_ones_and_never_most(fleet, rig):
    fleet.beat("a", "interface eth0 is down")
    rig.send("b", presence("lost"))
    fleet.start(first_units=[], first=3)
    assert fleet.orders().keys() == {"c", "d"}


@pytest.mark.parametrize(
    ("content", "form", "status", "words"),
    [
        (lambda: bundle_variant("new"), {}, 400, "not signed"),
        (lambda: signatures.sign(bundle_variant("new"), KEY), {}, 400, "undated"),
        (lambda: declaration("polling"), {}, 400, "not signed"),
        (lambda: DECLARATIONS + b"\n", {}, 400, "changed since"),
        (lambda: bytes(300_000), {}, 413, "at most 256 KiB"),
        (lambda: DECLARATIONS, {"group": "none"}, 400, "no unit of the group"),
        (lambda: DECLARATIONS, {"first_units": ["z"]}, 400, "'z' is not one"),
    ],
)
def test_what_cannot_work_is_refused_at_once(fleet, content, form, status, words):
    answer = fleet.post(content(), **form)
    assert (answer.status_code, words in answer.json()["detail"]) == (status, True)
    assert fleet.api.get("/api/rollouts").json()["total"] == 0


def test_an_operator_may_roll_back_but_not_start(fleet, rig):
    fleet.start()
    fleet.api = rig.api("operator")
    assert fleet.post().status_code == fleet.api.post("/api/rollouts/1/proceed").status_code == 403
    assert fleet.api.post("/api/rollouts/1/roll-back").json()["state"] == "rolled back"
    rig.wait(401 * 86_400)
    assert fleet.api.get("/api/rollouts/1").status_code == 404
