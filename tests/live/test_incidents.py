"""`roadwatch incidents` and `dismiss` on a running agent. test_systemd.py has a dismissal's whole life."""

import json

import pytest

from support.lab import PEER_IP, UNIT_IP, LiveAgent, alerts_in, wait_for
from support.poller import poll

pytestmark = pytest.mark.live


def test_incidents_and_dismissals_outlast_a_kill(lab):
    unit, peer = lab.pair()
    agent = LiveAgent(unit).start()
    assert agent.command("incidents").stdout == "No incidents.\n"
    poll(peer)
    opened = wait_for(lambda: alerts_in(agent.filed()))[0]["roadwatch"]
    incident = opened["incident"]
    wait_for((agent.layout.evidence / f"{incident}.pcapng").exists)
    wait_for((agent.layout.state / "incidents.jsonl").exists)
    agent.process.kill()
    agent.process.wait()
    assert f"open   Port Scan from {PEER_IP} on {UNIT_IP}" in agent.command("incidents").stdout

    agent.start()
    *earlier, closing = wait_for(
        lambda: (told := alerts_in(agent.filed()))[-1]["roadwatch"]["state"] == "close" and told
    )
    assert (closing["roadwatch"]["incident"], closing["roadwatch"]["closed_by"]) == (incident, "crash")
    assert closing["roadwatch"]["sequence"] > max(one["roadwatch"]["sequence"] for one in earlier)
    in_full = agent.command("incidents", incident[:6]).stdout
    assert "closed by a crash" in in_full
    assert f"Evidence   {agent.layout.evidence / incident}.pcapng" in in_full

    assert agent.command("dismiss", "nothing", "--for", "1d").returncode == 2
    assert "[[expected]]" in agent.command("dismiss", incident, "--for", "1d").stdout
    agent.process.kill()
    agent.process.wait()
    agent.start()
    assert [one["name"] for one in agent.stats()["expected"]] == [f"dismissed {incident}"]
    assert json.loads(agent.command("incidents", "--json").stdout) == closing
    assert agent.command("dismiss", incident, "--undo").returncode == 0
    assert (agent.stats()["expected"], agent.ask("status")["dismissals"]) == ([], [])
    agent.stop()
    assert alerts_in(agent.filed()) == [*earlier, closing]
