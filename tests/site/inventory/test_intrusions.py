"""What a closed site reports, and what it says."""

import numpy as np
import pytest

from benchmarks.site_baseline import sent
from benchmarks.site_learning.intrusions import flood, merged
from roadwatch.config.reader import parse_config
from roadwatch.decode.packet import ICMPV6, SECOND, TCP, TO_GROUP
from roadwatch.site.inventory import belongs
from roadwatch.site.state import state_bytes
from support.cabinet import (
    BROKER,
    CONTROLLER,
    DAY,
    HOUR,
    LAPTOP,
    LEARNT,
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
from support.captures import START
from support.traffic import address

AT = LEARNT + 600
A_LAPTOP = hello(LAPTOP, [AT, AT + 1])
A_PEER = calls(UNIT, STRANGER, 443, AT + np.arange(10) * MINUTE)
AN_OFFER = datagrams(CONTROLLER, "255.255.255.255", (67, 68), [AT], marks=TO_GROUP)


def judged(packets, **settings):
    return play(started(learnt(), **settings), packets)


def silent_between(start, end, seconds=HOUR):
    packets = later(seconds=seconds)
    is_within = (start * SECOND < packets["time"]) & (packets["time"] < end * SECOND)
    return packets, is_within, packets["src_port"] == 6053


def scan(attacker, start):
    ports = np.arange(1, 400)
    times, ends = start + ports / 100, (address(attacker), address(UNIT))
    return [
        sent(times, *ends, TCP, (50_000, ports), tcp_flags=0x02, window=1024, header_length=24),
        sent(times + 0.001, *ends[::-1], TCP, (ports, 50_000), tcp_flags=0x14, header_length=20),
    ]


def test_the_site_as_it_was_raises_nothing_and_is_listed():
    detector = started(learnt())
    assert not play(detector, later())
    assert connections(detector) == {(CONTROLLER, UNIT, "udp/6053", "known"), (UNIT, BROKER, "tcp/8883", "known")}
    devices = {one["mac"][-2:]: (one["roles"], one["steady"]) for one in detector.site.listing()["devices"]}
    assert devices == {"01": (["dhcp", "router"], False), "02": ([], True), "03": ([], True)}


def test_nothing_is_reported_in_the_first_two_days():
    detector = started()
    assert not play(detector, on_link([*ordinary(0, 47 * HOUR), *hello(LAPTOP, [46 * HOUR, 46 * HOUR + 1])]))
    assert detector.site.progress()["judges_in_seconds"] == pytest.approx(HOUR, abs=MINUTE)


def test_a_laptop_is_one_incident_whatever_it_connects_to():
    alerts = judged(later(A_LAPTOP, session(LAPTOP, UNIT, 22, [AT + 9, AT + 200]), seconds=2 * HOUR))
    assert openings(alerts) == [("New Device", 605)]
    first, last = alerts[0], alerts[-1]
    assert (first["src_ip"], first["ether"], "proto" in first) == (LAPTOP, {"src_mac": "3c:97:0e:00:00:99"}, False)
    assert "not among the 3 devices" in first["roadwatch"]["reasons"][0]["text"]
    assert last["roadwatch"]["state"] == "close"


def test_a_laptop_that_comes_back_opens_its_incident_again():
    alerts = judged(later(A_LAPTOP, hello(LAPTOP, [AT + 2 * HOUR]), seconds=3 * HOUR))
    assert len(openings(alerts)) == 2
    assert len({alert["roadwatch"]["incident"] for alert in alerts}) == 1
    assert [alert["roadwatch"]["sequence"] for alert in alerts] == list(range(1, len(alerts) + 1))


def test_a_stranger_with_the_controllers_address_is_said_to_have_taken_it():
    packets = merged(later(), on_link(hello(CONTROLLER, [AT, AT + 1]), {CONTROLLER: 0x3C970E000099}))
    [alert] = judged(packets)
    assert alert["roadwatch"]["reasons"][1]["text"] == f"it has used {CONTROLLER}, which belongs to 00:11:22:00:00:03"
    assert "src_ip" not in alert


@pytest.mark.parametrize(
    ("added", "macs", "deed"),
    [
        (AN_OFFER, None, "answered as a DHCP server"),
        (datagrams("fe80::3", "fe80::2", (547, 546), [AT]), {"fe80::3": 0x001122000003}, "answered as a DHCP server"),
        (
            [sent([AT], address("fe80::3"), address("ff02::1"), ICMPV6, icmp_type=134, window=1800, marks=TO_GROUP)],
            {"fe80::3": 0x001122000003},
            "advertised itself as an IPv6 router",
        ),
    ],
)
def test_one_packet_of_a_rogue_server_is_enough(added, macs, deed):
    alerts = judged(later(added, macs=macs))
    assert openings(alerts) == [("Rogue Server", 600)]
    assert alerts[0]["roadwatch"]["reasons"][0]["text"] == f"00:11:22:00:00:03 {deed}"


@pytest.mark.parametrize(
    ("added", "seconds", "parties"),
    [
        (A_PEER, 630, (UNIT, STRANGER, 443)),
        (session(STRANGER, UNIT, 22, [AT]), 630, (STRANGER, UNIT, 22)),
        (session(CONTROLLER, UNIT, 22, [AT]), 630, (CONTROLLER, UNIT, 22)),
        (calls(UNIT, STRANGER, 8883, AT + 30 + np.arange(10) * MINUTE), 810, (UNIT, STRANGER, 8883)),
        (datagrams(UNIT, STRANGER, (5000, 5001), AT + np.arange(600)), 780, (UNIT, STRANGER, 5001)),
        (calls(UNIT, STRANGER, 8883, AT + 30 + np.arange(12) * 4 * MINUTE), 3270, (UNIT, STRANGER, 8883)),
    ],
    ids=["calls out", "logs in", "a known device logs in", "a second broker", "unanswered", "a slow second broker"],
)
def test_a_new_connection(added, seconds, parties):
    alerts = judged(later(added))
    assert openings(alerts) == [("New Connection", pytest.approx(seconds, abs=MINUTE))]
    assert (alerts[0]["src_ip"], alerts[0]["dest_ip"], alerts[0]["dest_port"]) == parties


def test_a_new_tunnel_is_judged_by_its_ends_and_nothing_inside_is_learnt():
    inner = on_link(hello(LAPTOP, AT + np.arange(0, 600, 10)))
    inner["tenant"], inner["tunnel"] = 1 << 63 | 1 << 7, (address(UNIT), address(STRANGER), 5, 4, 1)
    [alert] = judged(merged(later(), inner))
    assert (alert["roadwatch"]["class"], alert["dest_ip"], alert["proto"]) == ("New Connection", STRANGER, "UDP")
    assert "tunnel/VXLAN" in alert["roadwatch"]["reasons"][1]["text"]


def test_declared_traffic_is_no_new_connection():
    hosts = f'from = ["{UNIT}"]\nto = ["{STRANGER}"]'
    text = f'[[expected]]\nname = "a"\n{hosts}\nports = ["tcp/443"]\npackets_per_minute = 99'
    assert not judged(later(A_PEER), expected=parse_config(text.encode(), "").expected)


def test_a_known_device_that_forges_sources_does_not_become_a_router():
    forged = [datagrams(f"192.0.{n % 2}.9", UNIT, (9, 9), [AT + n])[0] for n in range(9)]
    detector = started(learnt())
    play(detector, later(forged, macs=dict.fromkeys(["192.0.0.9", "192.0.1.9"], 0x001122000003)))
    assert detector.site.listing()["devices"] == started(learnt()).site.listing()["devices"]


def test_a_silent_controller_is_reported_until_it_is_back():
    packets, is_within, is_its = silent_between(AT, AT + 1500)
    opening, closing = judged(packets[~(is_within & is_its)])
    assert openings([opening]) == [("Device Silent", 650)]
    assert (opening["dest_ip"], "src_ip" in opening) == (CONTROLLER, False)
    assert closing["roadwatch"]["state"] == "close"


@pytest.mark.parametrize(("gap", "others_gap"), [(10.3, 120), (15, 40), (19, 300), (60, 100)])
def test_a_silent_controller_is_reported_in_time_on_a_quiet_link(gap, others_gap):
    def traffic(start, end, silent_from):
        reports = datagrams(CONTROLLER, UNIT, (6053, 6053), np.arange(start, silent_from, gap))
        return on_link([*reports, *session(UNIT, BROKER, 8883, np.arange(start + 1, end, others_gap))])

    state = learnt_from(traffic(0, LEARNT, LEARNT))
    for stop in range(600, 600 + others_gap, others_gap // 8):
        [(name, seconds)] = openings(play(started(state), traffic(LEARNT, LEARNT + 1800, LEARNT + stop)))
        assert name == "Device Silent"
        assert seconds - stop <= max(MINUTE, 3 * gap)


def test_an_outage_of_a_server_that_only_answers_tcp_is_no_silent_device():
    polls = session(UNIT, CONTROLLER, 502, np.arange(5, AT, 10))
    packets = on_link([*ordinary(0, AT + 900, controller=False), *polls])
    before, after = np.split(packets, [np.searchsorted(packets["time"], LEARNT * SECOND)])
    assert not play(started(learnt_from(before)), after)


def test_an_outage_of_the_whole_link_is_no_silent_device_unless_one_stays_away():
    packets, is_within, is_its = silent_between(AT, AT + 900)
    assert not judged(packets[~is_within])
    stays_away = is_its & (packets["time"] > AT * SECOND)
    assert [name for name, _ in openings(judged(packets[~(is_within | stays_away)]))] == ["Device Silent"]


@pytest.mark.parametrize("outage", [100, 420, 1000])
def test_a_slow_talker_has_its_usual_gap_to_be_heard_after_an_outage(outage):
    packets = on_link([*ordinary(0, AT + HOUR), *hello(LAPTOP, np.arange(50, AT + HOUR, 300))])
    before, after = np.split(packets, [np.searchsorted(packets["time"], LEARNT * SECOND)])
    is_lost = (after["time"] > AT * SECOND) & (after["time"] < (AT + outage) * SECOND)
    assert not play(started(learnt_from(before)), after[~is_lost])


def test_a_silence_that_begins_with_the_next_capture_is_reported_as_soon():
    state = learnt_from(on_link([*ordinary(0, LEARNT), *hello(UNIT, [LEARNT - 1])]))
    assert openings(play(started(state), later(controller=False))) == [("Device Silent", pytest.approx(50, abs=3))]


def test_after_a_power_cut_the_devices_have_five_minutes_to_start():
    packets = later(controller=False)
    assert openings(judged(packets[packets["time"] > AT * SECOND])) == [("Device Silent", pytest.approx(950, abs=10))]


def test_a_device_that_is_often_away_is_not_steady():
    packets = on_link(ordinary(0, LEARNT))
    state = learnt_from(packets[(packets["src_port"] != 6053) | (packets["time"] // SECOND % DAY < DAY - 600)])
    assert not play(started(state), later(controller=False))


@pytest.mark.parametrize(
    ("traffic", "sentence"),
    [
        (later(hello(LAPTOP, AT + np.arange(0, 3000, 30))), "3c:97:0e:00:00:99 belongs on this link"),
        (later(calls(UNIT, STRANGER, 443, range(AT, AT + 3000, 60))), f"{UNIT} may use TCP port 443 on {STRANGER}"),
        (
            later(datagrams(CONTROLLER, UNIT, (67, 68), range(AT, AT + 3000, 60))),
            "00:11:22:00:00:03 may serve DHCP and advertise routes",
        ),
        (later(controller=False), "00:11:22:00:00:03 may be silent"),
    ],
)
def test_a_dismissal_closes_the_incident_and_can_be_undone(traffic, sentence):
    detector = started(learnt())
    first, second, third = np.split(traffic, np.searchsorted(traffic["time"], np.array([AT + 300, AT + 1500]) * SECOND))
    [alert] = play(detector, first)
    assert belongs(alert) == sentence
    detector.inventory.dismiss([alert])
    assert [one["roadwatch"]["state"] for one in play(detector, second)] == ["close"]
    detector.inventory.dismiss([])
    assert [name for name, _ in openings(play(detector, third))] == [alert["roadwatch"]["class"]]


def test_lasting_change_is_taken_in_but_not_a_rival_server_or_an_attacker():
    hours, attacker = AT + np.arange(0, 80 * HOUR, 1800), "10.0.0.66"
    added = [hello(LAPTOP, hours), calls(UNIT, STRANGER, 443, hours), datagrams(CONTROLLER, UNIT, (67, 68), hours)]
    added += [hello(attacker, hours), scan(attacker, AT + 5)]
    detector = started(learnt())
    alerts = play(detector, later(*added, seconds=80 * HOUR, macs={attacker: 0x3C970E000066}))
    assert sorted(name for name, _ in openings(alerts)) == ["New Connection", *["New Device"] * 2, "Rogue Server"]
    states = {one["mac"][-2:]: one["state"] for one in detector.site.listing()["devices"]}
    assert states == {"01": "known", "02": "known", "03": "new", "99": "known", "66": "new"}
    assert (UNIT, STRANGER, "tcp/443", "known") in connections(detector)
    closing = [alert["roadwatch"] for alert in alerts if alert["roadwatch"]["state"] == "close"]
    assert ["now taken as part of the site" in one["reasons"][0]["text"] for one in closing] == [True, True]


def test_an_attackers_connection_is_not_learnt_even_while_the_site_is():
    state = learnt_from(
        on_link([*ordinary(0, LEARNT), *session(STRANGER, UNIT, 22, [HOUR]), *scan(STRANGER, HOUR + 900)])
    )
    [alert] = play(started(state), later(session(STRANGER, UNIT, 22, [AT]), seconds=900))
    assert "has attacked" in alert["roadwatch"]["reasons"][0]["text"]


def test_a_device_that_attacks_hours_after_it_joined_is_taken_out_again():
    visit = [*hello(LAPTOP, [5 * HOUR, 5 * HOUR + 1]), *scan(LAPTOP, 9 * HOUR), *scan(CONTROLLER, 20 * HOUR)]
    [alert] = play(started(learnt_from(on_link([*ordinary(0, LEARNT), *visit]))), later(A_LAPTOP, seconds=900))
    assert (alert["roadwatch"]["class"], alert["src_ip"]) == ("New Device", LAPTOP)
    assert "recognised attack" in alert["roadwatch"]["reasons"][1]["text"]


def test_a_newcomer_that_attacks_just_before_a_stop_is_not_learnt():
    stop, detector = 5 * HOUR + 200, started()
    play(detector, on_link([*ordinary(0, stop), *hello(LAPTOP, [stop - 60, stop - 59]), *scan(LAPTOP, stop - 30)]))
    detector.finish()
    detector = started(detector.site.saved())
    alerts = play(detector, on_link([*ordinary(stop, AT + 60), *hello(LAPTOP, np.arange(stop, AT, 600))]))
    assert [(alert["roadwatch"]["class"], alert["src_ip"]) for alert in alerts[:1]] == [("New Device", LAPTOP)]


def test_traffic_from_before_what_was_learnt_gets_a_warning(caplog):
    judged(later(seconds=60))
    assert not caplog.messages
    judged(on_link(ordinary(HOUR, HOUR + 60)))
    [warning] = caplog.messages
    assert "before the end of what the site has learnt" in warning


def test_a_link_that_has_shown_only_an_attacker_has_no_new_device():
    assert not play(started(), on_link([scan(STRANGER, hour * HOUR)[0] for hour in range(0, 52, 3)]))


def test_the_senders_of_a_recognised_flood_are_not_learnt():
    times = HOUR + np.arange(0, 300, 0.004)
    packets = on_link(datagrams(STRANGER, UNIT, (np.arange(len(times)) % 60_000 + 1024, 7000), times))
    packets["src"]["low"] += (np.arange(len(times)) % 40 << 16).astype(np.uint64)
    packets = merged(packets, on_link(ordinary(0, 3 * HOUR)))
    packets["time"] += START
    detector = started()
    assert {alert["roadwatch"]["class"] for alert in detector.feed_packets(packets)} == {"UDP Flood"}
    assert len(connections(detector)) == 2


def test_a_victim_that_calls_its_attacker_back_is_reported():
    alerts = judged(later(scan(STRANGER, AT), session(UNIT, STRANGER, 4444, [AT + 20])))
    assert openings(alerts) == [("New Connection", 650)]


def test_learning_changes_nothing_that_the_models_report():
    packets = later(scan(LAPTOP, AT))
    packets["time"] += START
    learning, plain = started(learnt()), started()
    plain.site.stop()
    ours, theirs = (one.feed_packets(packets) + one.finish() for one in (learning, plain))
    assert [alert for alert in ours if alert["roadwatch"]["class"] != "New Device"] == theirs != []


@pytest.mark.parametrize("each", [1, 2])
def test_a_flood_of_addresses_and_macs_leaves_the_inventory_as_it_was(each):
    calm, flooded = started(learnt()), started(learnt())
    play(calm, later(seconds=900))
    alerts = play(flooded, merged(later(seconds=900), flood(address(UNIT), AT * SECOND, 20_000, each)))
    assert len(openings(alerts)) <= 8
    for name in ("devices", "connections"):
        assert flooded.site.listing()[name] == calm.site.listing()[name]
    assert len(state_bytes(flooded.site.saved())) < 1.05 * len(state_bytes(calm.site.saved()))


def test_alerts_do_not_depend_on_batches():
    offer = datagrams(LAPTOP, UNIT, (67, 68), [AT + 60])
    packets = later(A_LAPTOP, A_PEER, offer, scan(STRANGER, AT + 900), seconds=2 * HOUR, controller=False)
    detector = started(learnt())
    in_pieces = [alert for piece in np.array_split(packets, 97) for alert in play(detector, piece)]
    assert in_pieces == judged(packets)
    assert len(openings(in_pieces)) == 4


@pytest.mark.parametrize("step", [-DAY, -20 * 365 * DAY, 400 * DAY])
def test_a_clock_that_is_set_neither_ends_the_learning_nor_raises_anything(step):
    packets, judging, learning = later(), started(learnt()), started()
    packets["time"][len(packets) // 2 :] += step * SECOND
    assert not play(judging, packets) + play(learning, packets)
    assert HOUR - MINUTE < learning.site.progress()["learnt_seconds"] <= 1.5 * HOUR
