"""Who is in a unit's digest of sightings."""

import json

import pytest

from benchmarks.campaigns import HOUR, SCANNER, run_fleet
from roadwatch.config.reader import parse_config
from roadwatch.detector import Detector
from roadwatch.models.bundle import load_bundle
from roadwatch.outputs.hub.metered import DAILY_BYTES
from support.traffic import CLIENT, SERVER, icmp, in_order, session, tcp, udp


@pytest.fixture(scope="module")
def digests():
    bundle = load_bundle()

    def run(*packets, config=b""):
        detector, events = Detector(bundle, **parse_config(config, "").detection()), []
        detector.sightings_into(events.append)
        detector.feed_packets(in_order(*packets))
        detector.finish()
        return events

    return run


def probe(seconds, src=CLIENT, dst=SERVER, ports=(23, 8080)):
    return [tcp(seconds, src, 50000, dst, port, "S") for port in ports]


def test_a_stranger_is_reported_at_the_end_of_its_hour(digests):
    (event,) = digests(
        [udp(0, "10.0.0.1", 5353, "224.0.0.251", 5353)],
        probe(600),
        session(3700, "192.0.2.7", 50000, SERVER, 80),
        session(2000, "192.0.2.7", 50001, SERVER, 80),
    )
    item = {"src_ip": CLIENT, "dest_ip": SERVER, "services": ["tcp/23", "tcp/8080"], "seconds_ago": 3000}
    assert event["sightings"] == {"items": [item], "left_out": 0}
    assert event["timestamp"].startswith("2023-11-14T23:13:20")


def test_one_that_talks_to_the_open_one_of_two_ports_is_a_stranger_too(digests):
    (event,) = digests(probe(0, ports=[23]), session(1, CLIENT, 50001, SERVER, 80))
    assert event["sightings"]["items"][0]["services"] == ["tcp/23"]


def test_so_is_one_that_repeats_its_tries(digests):
    syns = [tcp(2**turn, CLIENT, 50000, SERVER, 23, "S") for turn in range(7)]
    (event,) = digests(syns, [udp(turn, CLIENT, 50001, SERVER, 161) for turn in range(3)])
    assert event["sightings"]["items"][0]["services"] == ["tcp/23", "udp/161"]


@pytest.mark.parametrize(
    "packets",
    [
        session(0, CLIENT, 50000, SERVER, 443, step=0.4),
        [*session(0, CLIENT, 50000, SERVER, 443), *probe(1700, "10.0.0.1"), *probe(3400, "10.0.0.1"), *probe(5000)],
        [one for turn in range(12) for one in probe(600 * turn)],
        probe(0, "192.168.1.50", "192.168.1.1"),
        probe(0, ports=range(1, 200)),
        [tcp(0, CLIENT, 9999, SERVER, 50000, "A")],
        [udp(0, "10.2.20.70", 137, "10.2.255.255", 137)],
        probe(0, "203.0.113.7", "203.0.113.8"),
        [udp(n / 10, CLIENT, 50000, SERVER, 1516) for n in range(10)],
        [one for one in session(0, CLIENT, 50000, SERVER, 443, [99] * 8) if one["dst_port"] == 443],
        [udp(0, CLIENT, 123, SERVER, 123)],
        [udp(0, CLIENT, 67, SERVER, 68)],
        [udp(0, CLIENT, 53, SERVER, 2000)],
        [tcp(0, CLIENT, 80, SERVER, 2000, "SA"), tcp(1, CLIENT, 81, SERVER, 2001, "RA", 0)],
        [icmp(0, CLIENT, SERVER, 3), icmp(1, CLIENT, SERVER, 0)],
    ],
    ids=[
        "slow client",
        "former client",
        "poller",
        "on the site",
        "has an incident",
        "an old connection's server",
        "broadcast",
        "on a site with public addresses",
        "a message that needs no answer",
        "a client whose answers go unseen",
        "time server",
        "DHCP server",
        "a name server's late answer",
        "answers to a forger of our address",
        "a router's error, and a late echo",
    ],
)
def test_others_are_not(digests, packets):
    assert digests(packets) == []


def test_nor_is_one_that_is_declared(digests):
    assert digests(probe(0), config=f"[[expected]]\nname='a'\nfrom=['{CLIENT}']\npackets_per_minute=99".encode()) == []


@pytest.mark.parametrize("source", ["45.{}.{}.1", "2001:db8:{}:{}:aaaa:bbbb:cccc:dddd"])
def test_a_full_digest_is_small_and_units_choose_alike(digests, source):
    target = "2001:db8:ffff:ffff:aaaa:bbbb:cccc:dddd" if ":" in source else SERVER
    sources = [source.format(*divmod(number, 100)) for number in range(1000)]
    first, second = (
        digests(*(probe(3 * turn, src, target, [23]) for turn, src in enumerate(order)))[0]
        for order in (sources, sources[::-1])
    )
    assert 24 * len(json.dumps(first)) < DAILY_BYTES["sightings"]
    chosen = [[item["src_ip"] for item in event["sightings"]["items"]][:6] for event in (first, second)]
    assert (chosen[0], len(chosen[0])) == (chosen[1], 6)


@pytest.mark.slow
def test_a_thin_scan_of_a_fleet_is_one_campaign_and_its_manager_none():
    counts, campaigns = run_fleet(15, 6 * HOUR, is_scanned=True)
    assert (counts["alert"], [(one.source, one.unit_count) for one in campaigns]) == (0, [(SCANNER, 15)])
