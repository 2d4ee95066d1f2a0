"""The ranges that a unit learns by itself, from packets to events."""

import json
import tracemalloc
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks.learnt_ranges import learning, measure, played
from benchmarks.site_baseline import BEHAVIOURS, NEW_HOST, UPLOAD, connection, laid_over, sent
from roadwatch.decode.packet import ICMP, QUOTES, SECOND, TCP, UDP
from roadwatch.meter.features import BASELINE_FEATURES, FEATURE_NAMES
from roadwatch.meter.settings import MeterLimits
from roadwatch.models.baseline_limits import SLACK
from roadwatch.models.bundle import parse_bundle
from roadwatch.models.row_kinds import KIND_FLAGS, kinds_of, steady
from roadwatch.models.session import columns_of
from roadwatch.site.ranges.highest import METERED_KINDS, Highest, excess
from roadwatch.site.ranges.learner import GENERATION, RangeLearner
from roadwatch.site.state import parse_state, state_bytes
from support.captures import START
from support.shared_data import DATA, needs_shared
from support.sites import BROKER, DEVICE, HOUR, ordinary, packaged, site_bundle
from support.traffic import address, arp, as_array, in_order, tcp

STORED = Path(__file__).with_name("data") / "ranges-1.npz"
DAY = 24 * HOUR
ELSEWHERE = "203.0.113.99"


def at(hours):
    return START + round(hours * HOUR * SECOND)


def doing(hours, *starts, behaviour=UPLOAD):
    packets = ordinary(hours, seed=1)
    for start in starts:
        packets = laid_over(packets, behaviour, address(DEVICE), at(start))
    return packets


def run(packets, part=None, bundle=None):
    alerts, ranges = played(bundle or packaged(), [packets], part)
    return [(one["roadwatch"]["class"], one.get("dest_ip")) for one in alerts], ranges


@cache
def learnt():
    return run(ordinary(49))[1].saved()


def in_hours(ranges):
    progress = ranges.progress()
    return progress["judging"], round(progress["learnt_seconds"] / HOUR), round(progress["judges_in_seconds"] / HOUR)


def with_header(part, **changes):
    return part | {"header": np.array(json.dumps(json.loads(part["header"].item()) | changes).encode())}


def under(**rules):
    manifest = packaged().manifest
    return replace(packaged(), manifest=replace(manifest, rules=replace(manifest.rules, **rules)))


def test_it_judges_after_a_day_of_learning_and_a_steady_one():
    found, ranges = run(doing(47, 46))
    assert found == []
    assert in_hours(ranges) == (False, 47, 1)
    assert run(doing(50, 49))[0] == [("Anomaly", ELSEWHERE)]


def test_an_unsteady_day_puts_judging_off_by_a_day():
    assert in_hours(run(doing(49, 30))[1]) == (False, 49, 23)
    assert run(doing(73, 30))[1].is_judging


def test_a_silent_day_shows_nothing():
    detector, ranges = learning(packaged())
    detector.feed_packets(ordinary(20))
    for minute in range(20 * 60, 80 * 60, 20):
        detector.advance(at(minute / 60))
    assert (ranges.progress()["learnt_seconds"] > 3 * DAY, ranges.is_judging) == (True, False)


@pytest.mark.parametrize("behaviour", [name for name in BEHAVIOURS if name != "a call a minute"])
def test_a_sustained_departure_is_found(behaviour):
    assert ("Anomaly", ELSEWHERE) in run(doing(0.5, 0.1, behaviour=behaviour), learnt())[0]


@pytest.mark.parametrize(
    ("retry", "found"),
    [
        ({"proto": UDP, "ports": (50000, 53), "payload": 60}, []),
        ({"proto": TCP, "ports": (50000, 443), "tcp_flags": 2}, []),
        ({"proto": UDP, "ports": (50000, 4000), "payload": 600}, [("Anomaly", BROKER)]),
    ],
    ids=["look-ups", "connections", "data that needs no answer"],
)
def test_retries_in_an_outage_are_no_anomaly(retry, found):
    retries = sent(np.arange(300, 900), address(DEVICE), address(BROKER), **retry)
    retries["time"] += START
    assert [one for one in run(in_order(ordinary(0.5), retries), learnt())[0] if one[0] == "Anomaly"] == found


def test_an_old_one_way_stream_whose_receiver_goes_down_is_no_anomaly():
    ends, ports = (address(DEVICE), address(BROKER)), (54767, 44910)
    busy = [np.arange(hour * HOUR - 900, hour * HOUR, 0.04) for hour in (2, 26, 50, 194)]
    stream = sent(np.concatenate([np.arange(0, 194 * HOUR, 25.0), *busy]), *ends, UDP, ports, payload=200)
    quote = {"marks": QUOTES, "quoted_proto": UDP, "quoted_dst": stream["dst"][0]}
    refusals = sent(busy[-1][-10_000:] + 0.001, *ends[::-1], ICMP, ports, icmp_type=3, icmp_code=3, **quote)
    packets = in_order(stream, refusals)
    packets["time"] += START
    assert run(packets)[0] == []


def test_the_broadcast_arp_that_a_first_reboot_starts_is_no_anomaly():
    asks = [arp(seconds, 0x020000000001, DEVICE, "192.0.2.1") for seconds in range(300, 900, 58)]
    assert run(in_order(ordinary(0.5), as_array(asks)), learnt())[0] == []


def test_an_anomaly_gives_the_measured_values_and_the_sites_own():
    details = played(packaged(), [doing(0.5, 0.1)], learnt())[0][0]["roadwatch"]
    assert 0.9 < details["anomaly_score"] <= 1
    assert [one["value"] > 10 * one["usual"] and "; usually" in one["text"] for one in details["reasons"]] == [True] * 3


@pytest.mark.slow
def test_a_departure_is_reported_on_three_days_and_then_taken_in():
    alerts = played(packaged(), [doing(5 * 24, *range(2, 5 * 24, 24))], learnt())[0]
    assert len(alerts) == 3


@pytest.mark.slow
def test_slow_growth_is_taken_in_but_the_same_at_once_is_not():
    def with_reports(sizes):
        days = [np.arange(day * DAY + HOUR, day * DAY + 2 * HOUR, 5.0) for day in range(len(sizes))]
        reports = (connection(address(DEVICE), NEW_HOST, (50000, 443), *one) for one in zip(days, sizes, strict=True))
        packets = in_order(*(packets for report in reports for packets in report))
        packets["time"] += START
        return in_order(ordinary(24 * len(sizes)), packets)

    assert run(with_reports([50, 50, 50, 100, 200, 400, 800, 1400]))[0] == []
    assert run(with_reports([50, 50, 50, 1400]))[0] == [("Anomaly", ELSEWHERE)]


def test_what_has_not_come_for_two_generations_is_forgotten():
    part = run(doing(49, 2, 26))[1].saved()
    assert run(doing(0.5, 0.1), part)[0] == []
    for generation, found in ((1, []), (2, [("Anomaly", ELSEWHERE)])):
        part = run(ordinary(24), with_header(part, days=generation * GENERATION - 1))[1].saved()
        assert run(doing(0.5, 0.1), part)[0] == found


def test_a_recognised_attack_is_never_learnt():
    scans = [
        tcp(hour * HOUR + port / 4, "192.0.2.66", 50000, DEVICE, port, "S", window=1024)
        for hour in (3, 27)
        for port in range(1, 1000)
    ]
    found, ranges = run(in_order(ordinary(50), as_array(scans)))
    assert {name for name, _ in found} == {"Port Scan"}
    assert ranges.is_judging
    assert (ranges.limits.highs / 1.01 <= run(ordinary(50))[1].limits.highs).all()


def test_what_a_scan_leaves_in_its_senders_windows_is_neither_learnt_nor_an_anomaly():
    def scanning(hours, *starts):
        scans = [
            tcp(start * HOUR + port / 100, DEVICE, 50000, "192.0.2.66", port, "S", window=1024)
            for start in starts
            for port in range(1, 1000)
        ]
        return in_order(ordinary(hours), as_array(scans))

    found, ranges = run(scanning(51, 3, 3.52, 49, 49.52, 50.04))
    assert {name for name, _ in found} == {"Port Scan"}
    column = BASELINE_FEATURES.index("source_dead_ports_long")
    assert ranges.limits.highs[:, column].max() < 100


def test_a_restart_loses_nothing_and_a_kill_only_the_held_minutes():
    packets = ordinary(50)
    first, rest = np.split(packets, [np.searchsorted(packets["time"], at(30))])
    detector, ranges = learning(packaged())
    detector.feed_packets(first)
    killed = parse_state(state_bytes({"ranges": ranges.saved()}))["ranges"]
    detector.finish()
    assert ranges.progress()["learnt_seconds"] == pytest.approx(30 * HOUR, abs=120)
    resumed = run(rest, killed)[1]
    assert resumed.progress()["learnt_seconds"] == pytest.approx(50 * HOUR, abs=12 * 60)
    assert run(doing(0.5, 0.1), resumed.saved())[0] == [("Anomaly", ELSEWHERE)]


@pytest.mark.parametrize(("bridges_gaps", "hours"), [(True, 61), (False, 50)])
def test_the_time_between_two_runs_counts_only_for_captures(bridges_gaps, hours):
    (detector, ranges), later = learning(packaged(), learnt(), bridges_gaps=bridges_gaps), ordinary(1)
    later["time"] += 60 * HOUR * SECOND
    detector.feed_packets(later)
    assert round(ranges.progress()["learnt_seconds"] / HOUR) == hours


def test_what_is_learnt_does_not_depend_on_batches():
    packets = doing(50, 49)
    (whole, one), (parts, other) = (played(packaged(), np.array_split(packets, count)) for count in (1, 97))
    assert whole == parts
    np.testing.assert_equal(one.saved(), other.saved())


@pytest.mark.slow
def test_a_bundles_baseline_judges_in_its_place_and_it_learns_on():
    bundle = parse_bundle(site_bundle(), "site")
    found, ranges = run(doing(2, 0.1), learnt(), bundle)
    assert found == [("Anomaly", ELSEWHERE)]
    assert ranges.progress()["learnt_seconds"] == pytest.approx(51 * HOUR, abs=120)


def test_a_bundle_with_another_window_has_only_that_windows_features_learnt_again():
    column = FEATURE_NAMES.index("source_flows_long")
    detector, ranges = learning(packaged(), learnt())
    detector.reconfigure(under(long_window=900.0), host="", limits=MeterLimits())
    alerts = detector.feed_packets(doing(2, 1))
    assert [one["dest_ip"] for one in alerts if one["roadwatch"]["state"] == "open"] == [ELSEWHERE]
    assert ranges.limits.highs[0, column] > 1e30
    assert run(ordinary(72), ranges.saved(), under(long_window=900.0))[1].limits.highs[0, column] < 10


def test_a_bundle_that_cuts_flows_otherwise_keeps_the_ranges_and_tries_them_first():
    assert run(ordinary(1), learnt(), under(linger=4.0))[1].is_judging
    ranges = run(ordinary(1), learnt(), under(idle_timeout=30.0))[1]
    assert in_hours(ranges) == (False, 50, 22)
    assert ranges.progress()["kinds"] == 3


def test_features_are_kept_by_name():
    stored = dict.fromkeys(["gone" if name == "flow_turns" else name for name in BASELINE_FEATURES][::-1], 0)
    part = {name: array[..., ::-1] if name.startswith("tops") else array for name, array in learnt().items()}
    ours, theirs = learning(packaged(), learnt())[1], learning(packaged(), with_header(part, judged_from=stored))[1]
    differing = np.flatnonzero((ours.limits.highs != theirs.limits.highs).any(axis=0))
    assert [FEATURE_NAMES[column] for column in differing] == ["flow_turns"]


def test_features_of_another_version_are_learnt_afresh():
    assert learning(packaged(), with_header(learnt(), feature_version=0))[1].progress()["learnt_seconds"] == 0


@pytest.mark.parametrize(
    "damage",
    [
        lambda part: part | {"version": np.array(2)},
        lambda part: part | {"header": np.array(b"[]")},
        lambda part: part | {"tops2": part["tops2"] * np.nan},
        lambda part: part | {"kinds2": part["kinds2"] + 2000},
        lambda part: part | {"minutes": np.zeros(5000)},
        lambda part: with_header(part, levels=["nan"]),
        lambda part: with_header(part, rules={"linger": -1}),
        lambda part: {name: array for name, array in part.items() if name != "counts0"},
    ],
)
def test_a_damaged_state_is_refused_whole(damage):
    ranges = RangeLearner()
    with pytest.raises(ValueError, match="cannot be read"):
        ranges.restore(damage(learnt()))
    assert ranges.progress()["learnt_seconds"] == 0


def test_the_stored_example_still_judges():
    part = parse_state(STORED.read_bytes())["ranges"]
    assert run(doing(0.5, 0.1), part)[0] == [("Anomaly", ELSEWHERE)]


def test_it_takes_under_a_mebibyte_with_every_kind_in_use():
    values = np.ones((METERED_KINDS, len(FEATURE_NAMES)), np.float32)
    values[:, columns_of(KIND_FLAGS)] = np.arange(METERED_KINDS)[:, None] >> np.arange(len(KIND_FLAGS)) & 1
    full, part = Highest(3), learnt()
    full.add(np.arange(3).repeat(METERED_KINDS), np.tile(values, (3, 1)))
    tracemalloc.start()
    ranges = RangeLearner()
    ranges.restore(part | {"kinds2": full.kinds, "counts2": full.counts, "tops2": full.tops})
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert ranges.progress()["kinds"] == METERED_KINDS
    assert held < 1 << 20


def test_the_compiled_sums_agree_with_numpys():
    random = np.random.default_rng(0)
    values = random.lognormal(5, 2, (600, len(FEATURE_NAMES))).astype(np.float32)
    values[:, columns_of(KIND_FLAGS)] = 0
    values[::2, FEATURE_NAMES.index("flow_tcp")] = 1
    highest = Highest(3)
    highest.add(np.arange(600) // 10, values)
    by_minute = steady(values[::2])[:, columns_of(BASELINE_FEATURES)].reshape(60, 5, -1).max(axis=1)
    np.testing.assert_allclose(highest.tops[0], np.sort(by_minute, axis=0)[:-4:-1], rtol=1e-6)

    highs, row_of = np.quantile(values, [0.99, 0.9], axis=0).astype(np.float32), np.ones(1024, np.int64)
    row_of[0] = 0
    rows = row_of[kinds_of(values)]
    factors = np.sort((steady(values) + SLACK) / (highs + SLACK)[rows], axis=1)[:, -3:].clip(min=1)
    found = excess(values, SimpleNamespace(highs=highs, row_of=row_of, slack=SLACK, is_learnt=False))
    np.testing.assert_allclose(found, np.log(factors).mean(axis=1) + 1.5 * rows, atol=1e-5)


@pytest.mark.slow
def test_a_crowd_beyond_the_ranges_is_shed_and_hides_no_lasting_departure():
    crowd = [
        packets
        for number in range(3000)
        for packets in connection(
            address(f"10.{number % 200}.{number // 200}.1"),
            address(f"172.16.{number % 250}.9"),
            (40000, 443),
            number / 3 + np.arange(1, 1.3, 0.01),
            1400,
        )
    ]
    crowd = in_order(*crowd)
    crowd["time"] += START
    detector = learning(packaged(), learnt())[0]
    alerts = detector.feed_packets(in_order(doing(0.3, 0.1), crowd))
    assert {(one["roadwatch"]["class"], one.get("src_ip")) for one in alerts} == {("Anomaly", DEVICE)}
    assert detector.counters()["anomaly"]["shed"] > 2000


@pytest.mark.slow
@needs_shared
def test_each_real_device_stays_quiet_and_simulated_uploads_and_tunnels_are_found():
    captures = sorted((DATA / "captures/tj-oconnor").glob("*.pcap"))
    assert len(captures) == 7
    for capture in captures:
        result = measure(capture, packaged())
        missed = {name for name, found in result.found.items() if not found}
        assert result.false_alarms == 0, capture.name
        assert missed <= ({"upload 500 B/s", "a call a minute"} if "cam" in capture.name else set()), capture.name
