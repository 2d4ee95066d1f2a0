from contextlib import nullcontext

import pytest
from scapy.layers.inet import IP, TCP
from scapy.layers.l2 import Ether
from scapy.utils import wrpcap

from roadwatch.errors import InputError
from roadwatch_train.data.captures.label_check import check_labels
from roadwatch_train.data.captures.labels import lists_captures, read_labels

MOMENT = 1_773_512_100  # 2026-03-14 18:15 UTC


@pytest.fixture
def read(tmp_path):
    def read_with(start):
        (tmp_path / "a.pcap").touch()
        lines = ["Lab captures", "", " FILE ; Class ;Start", ";;", f"a.pcap; port  SCAN ;{start}"]
        (tmp_path / "labels.csv").write_text("\r\n".join(lines), encoding="utf-8-sig")
        return read_labels(tmp_path / "labels.csv")

    return read_with


@pytest.mark.parametrize(
    "start",
    [
        *("1773512100,0", "1.773.512.100", "1,773,512,100.0", "1\u00a0773\u00a0512\u00a0100", "1.773512100E+09"),
        *(
            "2026-03-14T19:15+01:00",
            "14.03.2026 18:15",
            "3/14/2026 6:15:00 PM",
            "2026/03/14 18:15",
            "14 Mar 2026 18:15",
        ),
    ],
)
def test_a_spreadsheets_copy_gives_the_same_attack(read, start):
    [capture] = read(start)
    assert [(attack.name, attack.start) for attack in capture.attacks] == [("Port Scan", MOMENT)]


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        ("02/03/2026 08:15", "day or the month first"),
        ("46095.76", "count of days"),
        ("1.77E+09", "rounded by a spreadsheet"),
        ("soon", "neither epoch seconds nor a date"),
    ],
)
def test_an_ambiguous_time_is_refused_by_its_cause(read, start, cause):
    with pytest.raises(InputError, match=f"line 5: .*{cause}"):
        read(start)


def labels_of(folder, *lines):
    (folder / "a.pcap").touch()
    (folder / "labels.csv").write_text("\n".join(lines))
    return read_labels(folder / "labels.csv")


def test_plain_variants_of_classes_and_columns_are_read_as_meant(tmp_path, caplog):
    rows = (
        "a.pcap,Normal,,",
        "a.pcap,SYN-Flood,192.0.2.1,5",
        "a.pcap,portscan,,",
        "a.pcap,My_Worm,,",
        "a.pcap,my worm,,",
    )
    [capture] = labels_of(tmp_path, "File Name,Label,Attacker IP,start_time", *rows)
    assert [attack.name for attack in capture.attacks] == ["SYN Flood", "Port Scan", "My_Worm", "My_Worm"]
    assert (str(capture.attacks[0].attackers[0]), capture.attacks[0].start, caplog.text) == ("192.0.2.1/32", 5, "")


@pytest.mark.parametrize(
    ("header", "typed", "meant"),
    [("file,class,atacker", "atacker", "attacker"), ("file,clas", "clas", "class"), ("flie,class", "flie", "file")],
)
def test_a_misspelt_column_is_refused_by_name(tmp_path, header, typed, meant):
    with pytest.raises(InputError, match=f"has a column '{typed}' but none named '{meant}'"):
        labels_of(tmp_path, header, "a.pcap,Benign")
    assert lists_captures(tmp_path / "labels.csv")


def test_an_unknown_column_and_a_class_that_is_nearly_a_known_one_are_named(tmp_path, caplog):
    labels_of(tmp_path, "file,class,source,note", "a.pcap,SYN Flod,192.0.2.1,")
    assert "'source' is not read" in caplog.text
    assert "'SYN Flod' is taken for a class of your own; is it 'SYN Flood'?" in caplog.text


def test_a_table_with_a_file_column_lists_no_captures(tmp_path):
    (tmp_path / "t.csv").write_text("file,class,bytes,packets,rate\na.pcap,Benign,1,2,0.5\n")
    assert not lists_captures(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("cells", "why"),
    [
        ("192.0.2.9,192.0.2.2,,", "nothing passes between its attacker and its victim"),
        ("02:00:00:00:00:09,,,", "nothing passes between its attacker and its victim"),
        ("192.0.2.1,192.0.2.2,2026-03-14T19:15Z,", "its hosts speak from 2026-03-14 18:15:00 to"),
        (f"192.0.2.1,192.0.2.2,{MOMENT},{MOMENT}", None),
        ("192.0.2.2,192.0.2.0/30,,", None),  # only the victim's answer was captured
    ],
)
def test_a_label_that_matches_no_packet_is_named(tmp_path, caplog, cells, why):
    captures = labels_of(tmp_path, "file,class,attacker,victim,start,end", f"a.pcap,Port Scan,{cells}")
    packet = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02") / IP(src="192.0.2.1", dst="192.0.2.2") / TCP()
    packet.time = MOMENT
    wrpcap(str(tmp_path / "a.pcap"), [packet])
    check_labels(captures, refuse=False)
    assert f"the label Port Scan matches no packet: {why}" in caplog.text if why else not caplog.text
    with pytest.raises(InputError, match=why) if why else nullcontext():
        check_labels(captures, refuse=True)
