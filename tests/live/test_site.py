"""What the live agent learns, and keeps."""

import json

import pytest

from roadwatch.site.folder import SiteFolder
from support.cabinet import learnt
from support.lab import PEER_IP, UNIT_IP, LiveAgent, alerts_in, wait_for

pytestmark = pytest.mark.live


def test_a_new_device_is_reported_kept_across_a_restart_and_forgotten(lab):
    unit, peer = lab.pair()
    unit.listen()
    agent = LiveAgent(unit)
    SiteFolder(agent.layout.site).save(learnt())
    agent.start("--interface", "eth0")
    assert "3 devices and 2 connections" in agent.command("status").stdout
    peer.send(UNIT_IP, 3)

    def reported():
        return {(one["roadwatch"]["class"], one.get("src_ip")) for one in alerts_in(agent.filed())}

    wait_for(lambda: ("New Device", PEER_IP) in reported())
    agent.stop()
    agent.start("--interface", "eth0")
    assert [PEER_IP] in [one["addresses"] for one in json.loads(agent.command("site", "--json").stdout)["devices"]]
    agent.reload("[site]\nenabled = false")
    assert "site" not in agent.stats()
    agent.reload("# the defaults")
    assert agent.stats()["site"]["judging"]
    assert agent.command("site", "--forget").returncode == 0
    assert not agent.stats()["site"]["judging"]
