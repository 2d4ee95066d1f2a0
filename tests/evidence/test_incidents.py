"""Evidence and facts, from a capture through the whole detector."""

from ipaddress import ip_address

import pytest
from scapy.layers.l2 import ARP, Dot1AD, Dot1Q, Ether

from roadwatch.capture.files import read_frames
from roadwatch.detector import Detector
from roadwatch.evidence.recorder import MAX_WATCHES
from roadwatch.models.bundle import load_bundle
from roadwatch.outputs.text.terminal import TextRenderer
from support.link_layers import SENDER, SENDER_BYTES, ether
from support.recorded import ATTACKER, MARK, OTHER, VICTIM, replayed, segment
from support.v2x_frames import GEONET, common, geonet, on_ethernet

OPEN = 22, 80


def changed(frame, at, value, size=2):
    return frame[:at] + value.to_bytes(size) + frame[at + size :]


def scan(start=0, src=ATTACKER, **options):
    probe = segment(src, 50000, VICTIM, 1, "S", **options)
    refusal, answer = (segment(VICTIM, 1, src, 50000, flags, **options) for flags in ("RA", "SA"))
    for port in range(1, 201):
        yield start + port / 100, changed(probe, len(probe) - 18, port)
        yield start + port / 100 + 0.001, changed(answer if port in OPEN else refusal, len(probe) - 20, port)


def flood(start, count, rate):
    syn = segment(OTHER, 40000, VICTIM, 443, "S")
    return [(start + n / rate, changed(syn, 26, 0x0B000000 + n * 2654435761 % 2**27, 4)) for n in range(count)]


def session(start, client, sport, port, sizes, step=0.01):
    script = [(0, "S", 0), (1, "SA", 0), (0, "A", 0), *((n % 2, "PA", size) for n, size in enumerate(sizes) if size)]
    ends = (client, sport, VICTIM, port), (VICTIM, port, client, sport)
    steps = enumerate([*script, (0, "FA", 0), (1, "FA", 0)])
    return [(start + step * n, segment(*ends[side], flags, size)) for n, (side, flags, size) in steps]


def hosts(alert):
    return {str(ip_address(one.data[at : at + 4])) for one in alert["packets"] for at in (26, 30)}


def facts(alert):
    return alert["roadwatch"]["facts"]


def test_a_scan_has_its_own_packets_from_before_and_after_it_opened(tmp_path):
    elsewhere = [(n / 10, segment(ATTACKER, 40000, OTHER, 443, "PA", 50)) for n in range(30)]
    (alert,) = replayed(tmp_path, [*scan(), *elsewhere, *session(0.1, OTHER, 40000, 443, [99, 500])])
    assert hosts(alert) == {ATTACKER, VICTIM}
    ports = [int.from_bytes(one.data[36:38]) for one in alert["packets"] if one.data[47] == 2]
    assert ports[:40] == list(range(1, 41))
    assert facts(alert) == {
        **{"packets_per_second": 100, "bits_per_second": 100 * 54 * 8, "packets_per_minute": 200, "source_count": 1},
        **{"port_count": 200, "ports_tried": "1-200", "ports_answered": list(OPEN), "services": ["tcp/1-200"]},
    }
    assert "Ports tried: 1-200 (200 ports)\n    Ports that answered: 22, 80" in TextRenderer()(alert)


def test_the_mac_is_given_only_of_an_attacker_on_the_link(tmp_path):
    link = ether() / Dot1AD(vlan=7) / Dot1Q(vlan=8)
    routers = [(0, bytes(link / ARP(hwsrc=SENDER, psrc="192.0.2.1", pdst=VICTIM)))]
    (remote,) = replayed(tmp_path, [*routers, *scan(link=link)])
    (local,) = replayed(tmp_path, [*routers, *scan(src="192.0.2.1", link=link)])
    assert (remote.get("ether"), local["ether"], local["vlan"]) == (None, {"src_mac": SENDER}, [7, 8])
    assert f"Seen on: VLAN 8 inside 7\n    Source's MAC: {SENDER}" in TextRenderer()(local)


def test_a_flood_is_measured_and_takes_in_neither_clients_nor_the_room_of_a_scan(tmp_path):
    clients = {"203.0.113.1": 0, "203.0.113.2": 10.05}  # one was there before it, and one comes during it
    served = [one for client, start in clients.items() for one in session(start, client, 40000, 443, [99, 500] * 9)]
    idle = [(n, segment("203.0.113.1", 40001, VICTIM, 443, "A")) for n in range(14)]
    alerts = replayed(tmp_path, [*flood(10, 40_000, 20_000), *served, *idle, *scan(11)])
    by_class = {alert["roadwatch"]["class"]: alert for alert in alerts}
    flooding, scanning = by_class["SYN Flood"], by_class["Port Scan"]
    assert len(hosts(flooding)) > 40
    assert hosts(flooding).isdisjoint([*clients, ATTACKER])
    assert facts(flooding)["packets_per_second"] == pytest.approx(20_000, rel=0.05)
    assert facts(flooding)["source_count"] == pytest.approx(40_000, rel=0.1)
    assert hosts(scanning) == {ATTACKER, VICTIM}
    assert (facts(scanning)["port_count"] >= 195, facts(scanning)["ports_answered"]) == (True, list(OPEN))


@pytest.fixture(scope="module")
def guesses():
    sizes = (0, 40, 12, 34, 11, 22)
    return [one for n in range(30) for one in session(60 + n / 3, ATTACKER, 40000 + n, 21, sizes)]


@pytest.mark.parametrize(("start", "lasted"), [(70, True), (0, False)], ids=["after", "before"])
def test_a_session_that_lasts_after_guessing_is_told_and_no_payload_is_written(tmp_path, guesses, start, lasted):
    (alert,) = replayed(tmp_path, [*guesses, *session(start, ATTACKER, 41000, 21, [30, 60] * 10, step=2)])
    assert (alert["roadwatch"]["class"], facts(alert)["session_lasted"]) == ("Dictionary Attack", lasted)
    assert facts(alert).get("session", {}).get("src_port") == (41000 if lasted else None)
    assert ("a guess may have succeeded" in TextRenderer()(alert)) == lasted
    assert any(one.length > len(one.data) for one in alert["packets"])
    assert not any(MARK * 3 in path.read_bytes() for path in (tmp_path / "evidence").iterdir())


def test_a_spoofed_address_has_its_rightful_mac_from_long_before(tmp_path):
    def claim(mac):
        return bytes(Ether(src=mac, dst="02:00:00:00:00:02") / ARP(op=2, hwsrc=mac, psrc="192.0.2.1", pdst=VICTIM))

    spoofed = claim(SENDER)
    (alert,) = replayed(tmp_path, [(0, claim("02:00:00:00:00:01")), *((1000 + n / 4, spoofed) for n in range(60))])
    assert (facts(alert)["rightful_mac"], {one.data for one in alert["packets"]}) == ("02:00:00:00:00:01", {spoofed})


def radio(macs_and_times):
    frame = bytes(on_ethernet(GEONET, geonet(common(0x50, 2001))))
    return [(seconds, changed(frame, 6, mac, 6)) for mac, seconds in macs_and_times]


@pytest.mark.parametrize("name", ["V2X Flood", "V2X Sybil"])
def test_no_innocent_station_is_in_the_evidence(tmp_path, name):
    innocent = [(0x02AAAAAAAA00 + car, n / 5 + car / 100) for car in range(5) for n in range(200)]
    attack = [(int.from_bytes(SENDER_BYTES) + n * (name == "V2X Sybil"), 30 + n / 100) for n in range(600)]
    (alert,) = replayed(tmp_path, radio([*innocent, *attack]))
    assert alert["roadwatch"]["class"] == name
    assert {one.data[6:] for one in alert["packets"]} == {
        (SENDER_BYTES if name == "V2X Flood" else bytes(6)) + b"\x89G"
    }
    assert facts(alert)["packets_per_second"] == pytest.approx(100, rel=0.05)


def test_more_incidents_than_watches_all_have_evidence_of_their_own(tmp_path):
    sources = [f"198.{n}.100.66" for n in range(MAX_WATCHES + 3)]
    alerts = replayed(tmp_path, [one for n, src in enumerate(sources) for one in list(scan(3 * n, src))[:120]])
    assert {alert["src_ip"]: (hosts(alert), facts(alert)["port_count"]) for alert in alerts} == {
        src: ({src, VICTIM}, 60) for src in sources
    }


def test_neither_facts_nor_evidence_depend_on_batches(tmp_path):
    replayed(tmp_path, [*scan(), *flood(3, 3000, 1000), *scan(30)])
    bundle, results = load_bundle(), []
    for batch_bytes in (300, 1 << 20):
        detector, told = Detector(bundle, host="unit"), []
        detector.evidence_into((excerpts := []).append)
        for frames in read_frames([tmp_path / "in.pcap"], batch_bytes=batch_bytes):
            told += detector.feed(frames)
        results.append((told + detector.finish(), excerpts))
    assert results[0] == results[1]
    assert len(results[0][1]) > 4
