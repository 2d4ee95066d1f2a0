"""Ordinary change, which must raise nothing."""

from functools import cache

import numpy as np

from benchmarks.site_learning.intrusions import merged
from roadwatch.decode.packet import KIND_V2X, SECOND, TO_GROUP
from roadwatch.site.inventory.findings import NO_ROW
from support.cabinet import (
    BROKER,
    CONTROLLER,
    HOUR,
    LAPTOP,
    LEARNT,
    MACS,
    MINUTE,
    STRANGER,
    UNIT,
    calls,
    connections,
    datagrams,
    hello,
    later,
    learnt,
    learnt_from,
    on_link,
    openings,
    ordinary,
    play,
    session,
    started,
)
from support.traffic import address

AT = LEARNT + 600
ACCESS_POINT = "10.9.0.1"


def classes(alerts):
    return [name for name, _ in openings(alerts)]


def test_a_new_lease_keeps_the_devices_connections():
    detector = started(learnt())
    assert not play(detector, later(unit="10.0.0.77", macs={"10.0.0.77": MACS[UNIT]}))
    assert ("10.0.0.77", BROKER, "tcp/8883", "known") in connections(detector)


def test_privacy_addresses_are_one_client():
    addresses = [f"2001:db8::{number:x}" for number in range(1, 12)]
    macs = dict.fromkeys(addresses, MACS[UNIT])
    days = [calls(ip, "2001:db8:ffff::1", 443, [n * 5 * HOUR + 9, n * 5 * HOUR + 99]) for n, ip in enumerate(addresses)]
    detector = started()
    assert not play(detector, on_link([*ordinary(0, 52 * HOUR), *(part for day in days for part in day)], macs))
    assert len(connections(detector)) == 3


def test_a_cloud_service_that_rotates_is_open_but_only_for_that_client_and_service():
    rounds = [calls(UNIT, f"192.0.2.{n}", 443, [n * HOUR]) for n in range(1, 40, 5)]
    detector = started(learnt_from(on_link([*ordinary(0, LEARNT), *(part for one in rounds for part in one)])))
    times = AT + np.arange(10) * MINUTE
    added = calls(UNIT, STRANGER, 443, times), calls(UNIT, STRANGER, 444, times), calls(UNIT, CONTROLLER, 443, times)
    assert {(one["dest_ip"], one["dest_port"]) for one in play(detector, later(*added))} == {
        (STRANGER, 444),
        (CONTROLLER, 443),
    }
    assert (UNIT, "*", "tcp/443", "known") in connections(detector)


def test_a_server_that_takes_anothers_place_is_taken_in():
    detector = started(learnt())
    packets = on_link([*ordinary(LEARNT, AT), *ordinary(AT, AT + 2 * HOUR, broker=STRANGER)])
    assert not play(detector, packets)
    assert (UNIT, STRANGER, "tcp/8883", "known") in connections(detector)


def test_a_modem_that_dials_again_keeps_its_connections_and_a_new_peer_is_still_found():
    def traffic(unit, start, end):
        return [
            *session(unit, BROKER, 8883, np.arange(start, end, 40)),
            *calls(unit, BROKER, 443, range(start, end, 1800)),
        ]

    detector = started(learnt_from(merged(*traffic("100.64.0.1", 0, LEARNT))))
    assert not play(detector, merged(*traffic("100.64.9.9", LEARNT + 5, LEARNT + HOUR)))
    assert {one[0] for one in connections(detector)} == {"100.64.9.9"}
    assert classes(
        play(detector, merged(*session("100.64.9.9", STRANGER, 22, [LEARNT + HOUR, LEARNT + HOUR + 99])))
    ) == ["New Connection"]


def test_a_connection_first_seen_from_its_middle_is_known_when_it_starts_again():
    midway = [part[part["time"] > 9 * SECOND] for part in connection_from(3000, 0, LEARNT)]
    midway[3] = midway[3][1:]  # the server is the first to be heard
    state = learnt_from(on_link([*ordinary(0, LEARNT), *midway]))
    assert not play(started(state), later(connection_from(3001, AT, AT + 900)))


def connection_from(port, start, end):
    return session(UNIT, STRANGER, 9999, np.arange(start + 1, end, 50), port)


def test_a_ping_a_look_up_or_a_refused_attempt_is_nothing():
    look_up = datagrams(UNIT, STRANGER, (5353, 53), [AT]) + datagrams(STRANGER, UNIT, (53, 5353), [AT + 0.1])
    attempts = [session(STRANGER, UNIT, 23, [time])[0] for time in (AT, AT + 300)]
    assert not play(started(learnt()), later(look_up, attempts))


def test_a_site_with_more_devices_than_fit_on_probation_is_learnt_whole():
    hosts = {f"10.1.{n // 200}.{n % 200 + 1}": n + 1 for n in range(230)}
    parts = [hello(ip, n + np.r_[0, 1, 600 : 3 * HOUR : 600])[0] for ip, n in hosts.items()]
    detector = started()
    play(detector, on_link(parts, hosts))
    assert detector.site.listing()["device_count"] == 230


def test_radio_stations_are_never_devices():
    frames = on_link(hello(LAPTOP, AT + np.arange(100)))
    frames["kind"] = KIND_V2X
    detector = started(learnt())
    assert not play(detector, merged(later(), frames))
    assert detector.site.listing()["device_count"] == 3


def passengers(start, end):
    """One boards every half hour, and browses."""
    parts, macs = [], {}
    for time in range(start, end, 1800):
        ip = f"10.9.0.{time // 1800 % 200 + 9}"
        macs[ip] = 0x0A0000000000 + time
        parts += [
            *hello(ip, [time, time + 1]),
            *calls(ip, f"192.0.2.{time % 251}", 443, time + 9 + np.arange(6) * MINUTE),
        ]
    return parts, macs


@cache
def bus():
    parts, macs = passengers(0, LEARNT)
    parts += hello(ACCESS_POINT, range(0, LEARNT, 1800))
    return learnt_from(on_link([*ordinary(0, LEARNT), *parts], macs | {ACCESS_POINT: 0x001122000009}))


def test_passengers_raise_nothing_and_are_not_kept():
    detector = started(bus())
    parts, macs = passengers(LEARNT, LEARNT + 3 * HOUR)
    assert not play(detector, later(parts, seconds=3 * HOUR, macs=macs))
    assert detector.site.listing()["open_link"]
    assert sorted(detector.site.saved()["inventory"]["devices"]["mac"]) == [0x001122000000 + n for n in (1, 2, 3, 9)]
    assert len(connections(detector)) == 2
    rows = [NO_ROW._replace(src=address(ip), dst=address(BROKER)) for ip in (min(macs), UNIT)]
    assert list(map(detector.inventory.is_visitor, rows)) == [True, False]


def test_beside_passengers_the_vehicles_own_network_is_still_closed():
    parts, macs = passengers(LEARNT, LEARNT + HOUR)
    offer = datagrams(min(macs), "255.255.255.255", (67, 68), [AT + 1800], marks=TO_GROUP)
    added = parts, hello(LAPTOP, [AT, AT + 1]), session(UNIT, STRANGER, 22, [AT]), offer
    assert classes(play(started(bus()), later(*added, macs=macs))) == ["New Device", "New Connection", "Rogue Server"]
