import csv
import gzip

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether
from scapy.utils import wrpcap

from roadwatch.api import flows
from roadwatch.cli import main
from roadwatch.tables.cells import csv_lines, ipv4_texts
from support.captures import write_pcap
from support.shared_data import DATA, needs_shared

HEADER = "src_ip,src_port,dest_ip,dest_port,proto,start,fwd_packets,bwd_packets,fwd_payload_bytes,bwd_payload_bytes"
CONNECTION = ["10.1.0.1", "40000", "10.2.0.1", "443", "TCP"]
LINK = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")


def table(capture, tmp_path):
    out = tmp_path / "flows.csv"
    assert main(["flows", str(capture), "--out", str(out)]) == 0
    header, *rows = csv.reader(out.read_text().splitlines())
    assert ",".join(header[:10]) == HEADER
    assert all(len(row) == len(header) for row in rows)
    return [row[:10] for row in rows]


@needs_shared
@pytest.mark.parametrize(
    "name",
    [
        *("base.pcap", "sll2.pcap", "radiotap.pcap", "rawip.pcap", "ng-2link.pcapng"),
        *("snap128.pcap", "tso-len0.pcap", "vlan-oneway.pcap", "synack-first.pcap"),
    ],
)
def test_awkward_files_give_the_same_flow(name, tmp_path):
    assert table(DATA / "awkward" / name, tmp_path) == [[*CONNECTION, "1700000000.000000", "5", "3", "1000", "1000"]]


@needs_shared
def test_a_clock_step_keeps_every_packet_and_the_client(tmp_path):
    rows = table(DATA / "awkward/clock-step.pcap", tmp_path)
    assert all(row[:5] == CONNECTION for row in rows)
    assert [sum(int(row[column]) for row in rows) for column in range(6, 10)] == [5, 3, 1000, 1000]


@needs_shared
def test_a_cut_file_gives_seven_packets_and_a_warning(tmp_path, caplog):
    (row,) = table(DATA / "awkward/cut-tail.pcap", tmp_path)
    assert int(row[6]) + int(row[7]) == 7
    assert "cut short" in caplog.text


@given(st.lists(st.tuples(st.sampled_from([TCP, UDP, ICMP]), st.binary(max_size=60)), min_size=1, max_size=8))
@settings(max_examples=15)
def test_payload_bytes_change_no_row(tmp_path_factory, messages):
    def rows(payload_of, header_only=False):
        layers = {TCP: TCP(flags="PA"), UDP: UDP(sport=5000), ICMP: ICMP()}
        frames = [
            LINK / IP(src="192.0.2.1", dst="192.0.2.2", id=number) / layers[kind] / payload_of(data)
            for number, (kind, data) in enumerate(messages)
        ]
        snap = 14 + 20 + (20 if any(kind is TCP for kind, _ in messages) else 8) if header_only else None
        return list(flows(write_pcap(tmp_path_factory.mktemp("payload") / "a.pcap", frames, snap=snap)))

    original = rows(lambda data: data)
    assert sum(row["fwd_payload_bytes"] for row in original) == sum(len(data) for _, data in messages)
    assert rows(lambda data: bytes(len(data))) == original
    assert rows(lambda data: data, header_only=True) == original


def test_a_server_seen_alone_is_still_listed_as_the_server(tmp_path):
    answer = LINK / IP(src="192.0.2.2", dst="192.0.2.1") / UDP(sport=53, dport=5000) / bytes(30)
    (row,) = table(write_pcap(tmp_path / "a.pcap", [answer]), tmp_path)
    assert row[:5] + row[6:] == ["192.0.2.1", "5000", "192.0.2.2", "53", "UDP", "0", "1", "0", "30"]


def test_a_failed_run_leaves_the_earlier_table(tmp_path):
    out = tmp_path / "flows.csv"
    out.write_text(earlier := f"{HEADER}\nearlier\n")
    assert main(["flows", str(tmp_path / "missing.pcap"), "--out", str(out)]) == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == [earlier]


def test_the_capture_is_never_overwritten(tmp_path):
    capture = write_pcap(tmp_path / "a.pcap", [])
    before = capture.read_bytes()
    assert main(["flows", str(capture), "--out", str(capture)]) == 2
    assert capture.read_bytes() == before


def test_cells_are_what_python_would_write():
    random = np.random.default_rng(0)
    edges = np.float32(10) ** np.arange(-6, 11, dtype=np.float32)
    values = np.concatenate(
        [
            random.integers(2**32, size=20_000, dtype=np.uint32).view(np.float32),
            np.exp(random.uniform(-11, 22, 40_000)).astype(np.float32),
            random.integers(1, 2**24, 20_000).astype(np.float32) / 1024,  # some lie halfway between two texts
            *(np.nextafter(edges, np.float32(toward)) for toward in (0, np.inf)),
            np.array([*edges, 0, -0.0, np.inf], np.float32),
        ]
    )
    values = values[~np.isnan(values)]
    assert csv_lines([values[:, None]]).decode().split() == [f"{value:.9g}" for value in values.tolist()]
    assert csv_lines([values]).decode().split() == [f"{value:.6f}" for value in values.tolist()]


def test_lines_hold_texts_counts_times_and_runs_of_zeros():
    texts = ipv4_texts(np.array([0, 0x0A6400FF], np.uint32))
    counts, times = np.array([0, 2**64 - 1], np.uint64), np.array([3_999_999_999_999_999, 2**32 * 10**6 + 1]) / 1e6
    features = np.array([[0, 0, 0, 0, 0, 9, 10], [0, 0, -0.0, 0, 0, 0, 0]], np.float32)
    assert csv_lines([texts, counts, times, features, ["é", ""]]).decode().splitlines() == [
        "0.0.0.0,0,3999999999.999999,0,0,0,0,0,9,10,é",
        "10.100.0.255,18446744073709551615,4294967296.000001,0,0,-0,0,0,0,0,",
    ]
    with pytest.raises(ValueError, match="differ in length"):
        csv_lines([texts, counts[:1]])


@pytest.fixture
def capture(tmp_path):
    """A probe, a flow of the same hosts a minute later, a bystander's, and one in IPv6."""
    probe = LINK / IP(src="192.0.2.1", dst="192.0.2.2") / TCP()
    frames = [
        probe,
        LINK / IP(src="192.0.2.3", dst="192.0.2.2") / TCP(),
        LINK / IPv6(src="2001:db8::1", dst="::2") / UDP(),
    ]
    frames.append(LINK / IP(src="192.0.2.1", dst="192.0.2.2") / TCP(dport=22))
    for frame, time in zip(frames, (100, 101, 102, 160), strict=True):
        frame.time = 1_700_000_000 + time
    wrpcap(str(tmp_path / "a.pcap"), frames)
    return tmp_path / "a.pcap"


def test_the_name_chooses_the_form_and_each_form_is_replaced_only_by_rows(capture, tmp_path):
    plain, packed, parquet = (tmp_path / f"flows.{suffix}" for suffix in ("csv", "csv.gz", "parquet"))
    for out in (plain, packed, parquet) * 2:
        assert main(["flows", str(capture), "--out", str(out)]) == 0
        assert main(["flows", str(write_pcap(tmp_path / "empty.pcap", [])), "--out", str(out)]) == 2
    assert gzip.decompress(packed.read_bytes()) == plain.read_bytes()
    frame = pl.read_parquet(parquet)
    assert frame.equals(pl.read_csv(plain, schema=frame.schema))
    assert "2001:db8::1" in frame["src_ip"]
    pl.DataFrame({"mine": [1]}).write_parquet(parquet)
    assert main(["flows", str(capture), "--out", str(parquet)]) == 2


@pytest.mark.parametrize(
    ("name", "required", "written"),
    [("port scan", "yes", "Port Scan"), ('"=a,b"', "yes", "'=a,b"), ("Port Scan", "no", "")],
)
def test_labels_mark_the_flows_between_an_attacks_hosts_while_it_runs(
    capture, tmp_path, caplog, name, required, written
):
    labels, out = tmp_path / "labels.csv", tmp_path / "flows.csv"
    labels.write_text(
        f"file,class,attacker,victim,end,required\na.pcap,{name},192.0.2.1,192.0.2.2,1700000130,{required}"
    )
    for files in ([], [str(capture)]):
        assert main(["flows", *files, "--labels", str(labels), "--out", str(out)]) == 0
        rows = sorted(csv.DictReader(out.read_text().splitlines()), key=lambda row: row["start"])
        assert [row["label"] for row in rows] == [written, "Benign", "Benign", "Benign"]
    assert main(["flows", "other.pcap", "--labels", str(labels), "--out", str(out)]) == 2
    assert "other.pcap: is not listed in" in caplog.text


def test_a_name_that_promises_another_form_gets_a_warning(capture, tmp_path, caplog):
    assert main(["flows", str(capture), "--out", str(tmp_path / "flows.csv.gz")]) == 0
    assert not caplog.text
    assert main(["flows", str(capture), "--out", str(tmp_path / "flows.parquet.gz")]) == 0
    assert "flows.parquet.gz is written as CSV" in caplog.text
