"""A small made-up cabinet, for tests of the inventory. Times are seconds from the start of its learning."""

from functools import cache

import numpy as np

from benchmarks.site_baseline import connection, sent, stamp_of
from benchmarks.site_learning.intrusions import merged
from roadwatch.decode.packet import KIND_ARP, SECOND, TO_GROUP, UDP
from roadwatch.detector import Detector
from roadwatch.incidents.classes import OF_THE_INVENTORY
from roadwatch.site.state import parse_state, state_bytes
from support.captures import START
from support.sites import packaged
from support.traffic import address

MINUTE, HOUR, DAY = 60, 3600, 86_400
LEARNT = 49 * HOUR
UNIT, CONTROLLER, ROUTER, LAPTOP = "10.0.0.2", "10.0.0.3", "10.0.0.1", "10.0.0.99"
BROKER, STRANGER = "198.51.100.1", "203.0.113.9"
MACS = {UNIT: 0x001122000002, CONTROLLER: 0x001122000003, ROUTER: 0x001122000001, LAPTOP: 0x3C970E000099}


def on_link(parts, macs=None):
    """Hosts that have no MAC of their own are behind the router."""
    packets = merged(*parts)
    packets["src_mac"] = MACS[ROUTER]
    for ip, mac in (MACS | (macs or {})).items():
        packets["src_mac"][packets["src"] == np.array(address(ip), packets.dtype["src"])] = mac
    return packets


def session(client, server, port, times, client_port=40_000):
    return connection(address(client), address(server), (client_port, port), np.array(times, float), 80, answer=30)


def calls(client, server, port, times):
    return [part for turn, time in enumerate(times) for part in session(client, server, port, [time], 41_000 + turn)]


def datagrams(src, dst, ports, times, **fields):
    return [sent(times, address(src), address(dst), UDP, ports, payload=200, **fields)]


def hello(host, times):
    return [sent(times, address(host), address(ROUTER), 0, kind=KIND_ARP, marks=TO_GROUP)]


def ordinary(start, end, *, unit=UNIT, broker=BROKER, controller=True):
    """The controller reports every 15 s, the unit keeps a connection to its broker, and the router renews leases."""
    return [
        *(datagrams(CONTROLLER, unit, (6053, 6053), np.arange(start, end, 15)) if controller else ()),
        *(session(unit, broker, 8883, np.arange(start + 1, end, 40)) if broker else ()),
        *datagrams(ROUTER, unit, (67, 68), np.arange(start + 2, end, HOUR)),
        *hello(unit, np.arange(start + 3, end, 10 * MINUTE)),
    ]


def started(state=None, **settings):
    detector = Detector(packaged(), host="rsu", **settings)
    assert not detector.site.start(state or {}, bridges_gaps=True)
    return detector


def play(detector, packets):
    """The inventory's alerts."""
    packets = packets.copy()
    packets["time"] += START
    return [alert for alert in detector.feed_packets(packets) if alert["roadwatch"]["class"] in OF_THE_INVENTORY]


def learnt_from(packets):
    """The state, as it comes back from disk."""
    detector = started()
    assert not play(detector, packets)
    return parse_state(state_bytes(detector.site.saved()))


@cache
def learnt():
    return learnt_from(on_link(ordinary(0, LEARNT)))


def later(*added, seconds=HOUR, macs=None, **changes):
    """What follows the learning."""
    return on_link([*ordinary(LEARNT, LEARNT + seconds, **changes), *(part for one in added for part in one)], macs)


def openings(alerts):
    """Each with its class, and its seconds since the end of the learning."""
    opening = [alert for alert in alerts if alert["roadwatch"]["state"] == "open"]
    return [(alert["roadwatch"]["class"], round((stamp_of(alert) - START) / SECOND - LEARNT)) for alert in opening]


def connections(detector):
    return {tuple(one.values()) for one in detector.site.listing()["connections"]}
