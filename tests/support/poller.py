"""A monitoring server that checks many of a unit's ports, and what must become of it when it is dismissed."""

import json
import time
import tomllib

from support.lab import PEER_IP, UNIT_IP, alerts_in, wait_for

PORTS = range(1, 401)
SETTLING_SECONDS = 1.5  # a round's rows are made within half of it


def poll(peer, rounds=1):
    for _ in range(rounds):
        peer.try_ports(UNIT_IP, PORTS)


def check_dismissal(roadwatch, peer, events):
    """The poller has had one round. `roadwatch` runs a command, and `events` gives all that were reported."""

    def dismissed(duration):
        opened = [
            one for one in map(json.loads, roadwatch("incidents --json").splitlines()) if one["src_ip"] == PEER_IP
        ]
        incident = opened[-1]["roadwatch"]["incident"]
        printed = roadwatch(f"dismiss {incident[:8]} --for {duration}")
        wait_for(lambda: alerts_in(events())[-1]["roadwatch"].get("closed_by") == "dismissal")
        assert f"Dismissed  {incident}" in roadwatch("status")
        return tomllib.loads(printed.split("\n\n")[1])["expected"][0]

    def excused():
        return sum(one["rows_excused"] for one in json.loads(roadwatch("status --json"))["stats"]["expected"])

    def stays_quiet():
        told, before = len(alerts_in(events())), excused()
        poll(peer)
        wait_for(lambda: excused() > before)
        time.sleep(SETTLING_SECONDS)
        assert alerts_in(events())[told:] == []

    def is_reported(rounds):
        told = len(alerts_in(events()))
        poll(peer, rounds)
        time.sleep(SETTLING_SECONDS)  # as the manual advises, or a dismissal would cover only a part of the round
        alert = wait_for(lambda: alerts_in(events())[told:])[0]
        assert (alert["roadwatch"]["state"], alert["src_ip"]) == ("open", PEER_IP)

    declared = dismissed("30d")
    assert (declared["from"], declared["to"], declared["ports"]) == ([PEER_IP], [UNIT_IP], ["tcp/1-400"])
    assert len(PORTS) < declared["packets_per_minute"] < 3 * len(PORTS)
    stays_quiet()
    is_reported(rounds=3)
    assert dismissed("15s")["packets_per_minute"] > 4 * len(PORTS)
    stays_quiet()
    wait_for(lambda: "Dismissed" not in roadwatch("status") or time.sleep(1))
    is_reported(rounds=1)
