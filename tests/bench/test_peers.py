"""The comparison with peers must be able to fail, and its captures must be what it says."""

import hashlib
import json
import shutil
import sys
from dataclasses import replace
from itertools import pairwise

import pytest
from scapy.utils import rdpcap

from benchmarks.peers import captures, real, simulated, targets
from benchmarks.peers.__main__ import main
from benchmarks.peers.programs import PEERS, Program, Run
from roadwatch.api import flows
from roadwatch.bench import workloads
from roadwatch.events import time_text


def replayed(*openings, cpu=1.0, peak=80.0, packets=100):
    events = [
        {"event_type": "alert", "timestamp": time_text(micros), "roadwatch": {"state": "open", "class": name}}
        for name, micros in openings
    ]
    events.append({"event_type": "stats", "stats": {"decoder": {"pkts": packets}}})
    return Run(cpu, peak, "\n".join(map(json.dumps, events)))


@pytest.mark.parametrize(
    ("capture", "openings", "met"),
    [
        ("mixed", [], True),
        ("mixed", [("Port Scan", 0)], False),
        ("flood", [("SYN Flood", 1_000_000)], True),
        ("flood", [("SYN Flood", 1_000_001)], False),
        ("flood", [("UDP Flood", 0)], False),
        ("flood", [("SYN Flood", 0)] * 2, False),
        ("flood", [], False),
    ],
)
def test_incidents(capture, openings, met):
    assert targets.check_incidents(capture, replayed(*openings), 0).met == met


@pytest.mark.parametrize(("cpu", "not_ip", "met"), [(0.75, 10, True), (0.76, 10, False), (0.75, 9, False)])
def test_the_share_of_softflowd_leaves_out_start_up_and_needs_every_packet_read(cpu, not_ip, met):
    softflowd = Run(1.25, 0, f"Packets processed: 90\nIgnored packets: 11 ({not_ip} non-IP)", start_up_seconds=0.25)
    assert targets.check_share("real", replace(replayed(cpu=cpu), start_up_seconds=0.25), softflowd).met == met


def test_the_simulated_workloads_never_change():
    records = [*simulated.mixed(packets=1000, flows=30), *simulated.flood(100)]
    assert hashlib.sha256(b"".join(records)).hexdigest().startswith("ff66d06db437cda9")


def test_the_real_workload_keeps_pacing_and_runs_forward(tmp_path):
    traffic = workloads.flood(5)
    traffic["time"] = [5, 7, 6, 9, 10**13]
    source = workloads.write(tmp_path / "a.pcap", traffic)
    joined = tmp_path / "joined.pcap"
    joined.write_bytes(captures.FILE_HEADER + b"".join(real.joined([source], fewest_packets=6)))
    packets = rdpcap(str(joined))
    gaps = [2, 0, 3, real.LONGEST_SILENCE]
    assert [round((b.time - a.time) * 10**6) for a, b in pairwise(packets)] == [*gaps, real.PAUSE, *gaps]
    assert list(map(bytes, packets)) == 2 * list(map(bytes, rdpcap(str(source))))


def test_leads_and_memory():
    peers = {"nfstream": Run(49, 0, ""), "suricata": Run(5, 0, "")}
    assert [check.met for check in targets.check_leads("flood", replayed(), peers)] == [False, True]
    assert [targets.check_memory("flood", replayed(peak=peak)).met for peak in (85, 85.1)] == [True, False]


@pytest.mark.parametrize(
    ("cpu", "peak", "packets", "met"),
    [(11, 83, 1000, True), (11.1, 80, 1000, False), (10, 85, 1000, False), (9, 80, 900, False)],
)
def test_growth(cpu, peak, packets, met):
    checks = targets.check_growth("mixed", replayed(), replayed(cpu=cpu, peak=peak, packets=packets))
    assert all(check.met for check in checks) == met


def test_a_longer_capture_has_new_clients_and_the_same_servers(tmp_path):
    capture = workloads.write(tmp_path / "a.pcap", workloads.ordinary(flows=100))
    with captures.lengthened(capture, 3) as longer:
        long, (first, last) = list(flows(longer)), captures.time_span(longer)
    short, (start, end) = list(flows(capture)), captures.time_span(capture)
    assert (first, len(long)) == (start, 3 * len(short))
    assert last - first >= 3 * (end - start)
    assert len({flow["src_ip"] for flow in long}) == 3 * len({flow["src_ip"] for flow in short})
    assert {flow["dest_ip"] for flow in long} == {flow["dest_ip"] for flow in short}


def test_padding_restores_each_packets_length(tmp_path):
    capture = workloads.write(tmp_path / "a.pcap", workloads.ordinary(flows=5))
    with captures.padded(capture) as padded:
        assert [len(packet) for packet in rdpcap(str(padded))] == [packet.wirelen for packet in rdpcap(str(capture))]


@pytest.mark.skipif(not shutil.which("time"), reason="GNU time is not installed")
def test_a_missing_peer_is_a_miss_and_absent_captures_are_generated(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(captures, "SIMULATED", {"flood": lambda: simulated.flood(10)})
    monkeypatch.setitem(PEERS, "nfstream", Program(None, lambda: False, "install it"))
    options = [f"--folder={tmp_path}/new", f"--ordinary={tmp_path}/none", "--peers=nfstream", "--short", "--repeats=1"]
    monkeypatch.setattr(sys, "argv", ["peers", *options])
    assert main() == 1
    printed = capsys.readouterr().out
    assert "MISS nfstream is not installed" in printed
    assert "the real workload, as" in printed
