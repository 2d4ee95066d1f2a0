"""`roadwatch baseline`."""

from dataclasses import replace

import numpy as np
import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from benchmarks.site_baseline import UPLOAD, laid_over, opened
from roadwatch.cli import main
from roadwatch.config.reader import parse_config
from roadwatch.decode.packet import SECOND
from roadwatch.errors import CheckError, InputError
from roadwatch.meter.settings import CIC_FIXED, FlowRules
from roadwatch.models.bundle import DEFAULT_BUNDLE, load_bundle, parse_bundle
from roadwatch.site.baseline import baseline_of
from roadwatch.site.sample_file import chunk_bytes, name_of
from roadwatch_train.baseline.alarms import alarms, sustained_levels, threshold_for
from roadwatch_train.baseline.fitting import fit_baseline
from roadwatch_train.baseline.records import Record, Records, data_files, joined
from support.captures import START, write_pcap
from support.sites import DEVICE, HOUR, ordinary, packaged, sampled, site_bundle, two_days
from support.traffic import address, as_array, in_order, tcp

CONTENT = DEFAULT_BUNDLE.read_bytes()
REPORT = bytes(
    Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
    / IP(src=DEVICE, dst="192.0.2.1")
    / UDP(sport=5000, dport=5001)
    / bytes(40)
)


def sample_folder(path, chunks):
    path.mkdir(parents=True)
    for number, chunk in enumerate(chunks):
        (path / name_of(number, chunk)).write_bytes(chunk_bytes(chunk))
    return path


def capture(path, first_hour, last_hour, gap=100):
    times = [START + second * SECOND for second in range(first_hour * HOUR, last_hour * HOUR, gap)]
    return write_pcap(path, [REPORT] * len(times), times=times)


@pytest.mark.slow
def test_from_the_samples_of_a_fleet_to_a_bundle(tmp_path, capsys, caplog):
    stale = [chunk._replace(definition=chunk.definition | {"feature_version": 0}) for chunk in two_days()[:3]]
    sample_folder(tmp_path / "fleet/rsu-1/sample", two_days()[:48])
    sample_folder(tmp_path / "fleet/rsu-2/sample", stale + two_days()[:24])
    assert main(["baseline", str(tmp_path / "fleet"), "--out", str(tmp_path / "site.bundle")]) == 0
    text = capsys.readouterr().out
    assert "3.0 unit-days of 2 units" in text
    assert "0 alarms in the last 0.8 unit-days" in text
    assert "too little to confirm the rate" in text
    assert "left out 3 of 27 files" in caplog.text
    assert "less than a week" in caplog.text
    adapted = load_bundle(tmp_path / "site.bundle").manifest
    assert adapted.baseline["summary"]["alarms_per_year"] == 4
    assert {name for name in adapted.hashes if adapted.hashes[name] != packaged().manifest.hashes[name]} == {
        "anomaly.onnx"
    }


def test_captures_that_follow_on_are_one_unit_and_those_that_overlap_are_two(tmp_path):
    for name, hours in {"z": (0, 2), "y": (2, 4), "after a break": (9, 10), "neighbour": (1, 3)}.items():
        capture(tmp_path / f"{name}.pcap", *hours)
    (tmp_path / "older.pcaps").mkdir()
    records = Records(data_files([tmp_path, tmp_path / "z.pcap"]), packaged(), {"host": ""})
    assert [round(record.length / 60) for record in records] == [5, 2]


def test_the_silences_in_a_capture_count_as_time_watched(tmp_path):
    (record,) = Records({capture(tmp_path / "a.pcap", 0, 31, gap=5 * HOUR)}, packaged(), {"host": ""})
    assert round(record.length / 60) == 30


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda path: capture(path, 0, 6), "too little data: the longest record of one unit is 6.0 hours"),
        (lambda path: capture(path, 0, 30, gap=HOUR), "too little data: the first half holds 15 rows"),
        (lambda path: write_pcap(path, []), "too little data"),
        (lambda path: path.write_text("a,b\n1,2\n"), "data: "),
        (lambda path: path.mkdir(), "holds no sample"),
        (lambda path: None, "No such file"),
    ],
    ids=["hours", "rows", "no packets", "table", "empty folder", "absent"],
)
def test_bad_data_gets_one_line_and_no_bundle(tmp_path, caplog, make, complaint):
    make(tmp_path / "data")
    assert main(["baseline", str(tmp_path / "data"), "--out", str(tmp_path / "site.bundle")]) == 2
    assert complaint in caplog.messages[-1]
    assert not list(tmp_path.glob("*.bundle*"))


def test_a_capture_is_not_written_over(tmp_path):
    before = capture(tmp_path / "a.pcap", 0, 30).read_bytes()
    for data in (tmp_path, tmp_path / "a.pcap"):
        assert main(["baseline", str(data), "--out", str(tmp_path / "a.pcap")]) == 2
    assert (tmp_path / "a.pcap").read_bytes() == before


def test_a_bundle_of_another_dialect_is_refused(tmp_path, monkeypatch, caplog):
    other = replace(packaged(), manifest=replace(packaged().manifest, rules=FlowRules(dialect=CIC_FIXED)))
    monkeypatch.setattr("roadwatch.models.bundle.parse_bundle", lambda *_: other)
    assert main(["baseline", str(tmp_path), "--out", str(tmp_path / "site.bundle")]) == 2
    assert "a baseline needs roadwatch's own" in caplog.text


def test_a_declared_scan_is_in_the_sample_yet_is_not_learnt():
    scan = as_array(
        [tcp(600 + port / 2, "192.0.2.66", 50000, DEVICE, port, "S", window=1024) for port in range(1, 2000)]
    )
    declared = parse_config(b"[[expected]]\nname = 'a'\nfrom = ['192.0.2.66']\npackets_per_minute = 999", "").expected
    during = joined(sampled(in_order(ordinary(1), scan), expected=declared))
    content, summary = fit_baseline(CONTENT, [joined([during, *two_days()])], 4)
    assert summary.attack_rows >= 15
    baseline = baseline_of(parse_bundle(content, "site"))
    assert len(set(during.minutes[baseline.departures(during.values) > baseline.threshold])) >= 15


def test_the_check_fails_when_the_later_data_is_unlike_the_earlier():
    uploading = sampled(laid_over(ordinary(0.9), UPLOAD, address(DEVICE), START))
    with pytest.raises(CheckError, match=r"would have raised 3 Anomaly incidents.*The worst: about [\d,]+ .*usually"):
        fit_baseline(CONTENT, [joined(two_days() + 3 * uploading)], 4)


@pytest.mark.slow
def test_one_large_event_is_told_of_and_does_not_blind_the_site():
    uploading = sampled(laid_over(ordinary(0.9), UPLOAD, address(DEVICE), START))
    content, summary = fit_baseline(CONTENT, [joined(two_days()[:30] + uploading + two_days()[30:])], 4)
    assert summary.factor < 12
    assert summary.events == 1
    assert "; usually" in summary.largest_event
    found = opened(parse_bundle(content, "site"), laid_over(ordinary(0.5), "DNS tunnel", address(DEVICE), START))
    assert [event["dest_ip"] for event in found if event["roadwatch"]["class"] == "Anomaly"] == ["203.0.113.99"]


@pytest.mark.slow
def test_a_single_day_gives_a_trial_bundle_though_its_evening_is_unlike_its_morning(tmp_path, capsys):
    uploading = sampled(laid_over(ordinary(0.9), UPLOAD, address(DEVICE), START))
    sample_folder(tmp_path / "sample", two_days()[:23] + uploading)
    assert main(["baseline", str(tmp_path / "sample"), "--out", str(tmp_path / "site.bundle")]) == 0
    text = capsys.readouterr().out
    assert "1 alarm in the last 0.2 unit-days" in text
    assert "the rate is NOT checked" in text


@pytest.mark.slow
def test_a_higher_stated_rate_gives_a_lower_threshold():
    lax = parse_bundle(fit_baseline(CONTENT, [joined(two_days())], 400)[0], "lax")
    assert baseline_of(lax).threshold < baseline_of(parse_bundle(site_bundle(), "strict")).threshold


def test_no_data_at_all_is_too_little():
    with pytest.raises(InputError, match="too little data"):
        fit_baseline(CONTENT, [], 4)


def test_only_sustained_departures_count_and_the_threshold_allows_the_stated_number():
    departures = np.full(1000, 0.5, np.float32)
    for start, minutes, level in ((100, 3, 9), (200, 4, 5), (300, 30, 4), (400, 6, 3), (500, 6, 2)):
        departures[start : start + minutes] = level
    levels = sustained_levels(Record(1000, np.arange(1000), None), departures)
    assert [alarms(levels, threshold) for threshold in (6, 4.5, 3.5, 1)] == [0, 1, 2, 4]
    assert [alarms(levels, threshold_for(levels, allowed, 1)) for allowed in (0.1, 1, 3, 50)] == [0, 1, 3, 4]
