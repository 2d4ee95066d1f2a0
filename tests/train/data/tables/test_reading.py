import csv
import gzip
import json
from collections import Counter
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

from roadwatch.errors import InputError
from roadwatch.tables.columns import CIC_COLUMNS, standard_names
from roadwatch_train.data.tables import dialects
from roadwatch_train.data.tables.cleaning import clean
from roadwatch_train.data.tables.clocks import ClockError, parse_clock
from roadwatch_train.data.tables.labels import standard_labels
from roadwatch_train.data.tables.options import Reading
from roadwatch_train.data.tables.reading import read_tables
from support.flow_tables import FEATURES, flow_rows, write_table
from support.shared_data import DATA, needs_shared

ROWS = flow_rows({"BENIGN": 12, "DDoS": 8})


def load(path, **reading):
    return clean(read_tables([path], Reading(**reading)))


def content(data):
    return data.columns, data.values.tolist(), data.labels.tolist(), data.classes, data.context["start"].to_list()


def changed(names, change):
    return [row | {name: change(row[name]) for name in names} for row in ROWS]


def dated(form):
    return changed(["Timestamp"], lambda text: datetime.fromisoformat(text).strftime(form))


def audited(data):
    return {entry["what"]: entry["count"] for entry in data.audit.entries}


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return write_table(tmp_path_factory.mktemp("plain") / "flows.csv", ROWS)


@pytest.fixture(scope="module")
def expected(plain):
    data = load(plain)
    assert data.take(np.arange(20), list(FEATURES)) == pytest.approx(np.array([[r[n] for n in FEATURES] for r in ROWS]))
    assert data.context["start"][0] == datetime(2017, 7, 4, 12, tzinfo=UTC).timestamp() * 1e6
    return content(data)


@pytest.mark.parametrize(
    ("rows", "form"),
    [
        (ROWS, {"delimiter": "\t", "encoding": "utf-8-sig", "quoting": csv.QUOTE_ALL}),
        (changed(FEATURES, lambda value: str(value).replace(".", ",")), {"delimiter": ";"}),
        (changed(FEATURES, lambda value: f"{value:,}"), {"lineterminator": "\r"}),
        (changed(FEATURES, lambda value: f"{value:,}".translate({44: ".", 46: ","})), {"delimiter": ";"}),
        ([{f" {name.upper()} ": f" {cell} ".lower() for name, cell in reversed(row.items())} for row in ROWS], {}),
        (dated("%m/%d/%Y %I:%M:%S %p"), {}),
        (dated("%d.%m.%y %H:%M:%S"), {}),
    ],
    ids=[
        "tabs, BOM, quotes",
        "decimal comma",
        "grouped, CR",
        "grouped by points",
        "case, spaces, order",
        "US",
        "German",
    ],
)
def test_a_spreadsheets_copy_reads_as_the_original(tmp_path, expected, rows, form):
    assert content(load(write_table(tmp_path / "copy.csv", rows, **form))) == expected


def test_titles_empty_rows_and_repeated_headers_are_passed_over(tmp_path, plain, expected):
    header, *lines = plain.read_text().splitlines()
    path = tmp_path / "flows.csv.gz"
    path.write_bytes(
        gzip.compress("\r\n".join(["Tuesday", "", header, ",,,", *lines[:5], header, *lines[5:]]).encode())
    )
    data = load(path)
    assert content(data) == expected
    assert audited(data).items() >= {"empty rows": 1, "repeated header rows": 1}.items()
    assert data.context["row"][0] == 5


def test_parquet_reads_as_the_csv(tmp_path, plain, expected):
    pl.read_csv(plain, try_parse_dates=True).write_parquet(tmp_path / "flows.parquet")
    assert content(load(tmp_path)) == expected


def test_dirt_is_dropped_or_repaired_and_counted(tmp_path):
    dirt = [
        ROWS[0],
        ROWS[1] | {"Flow Duration": -1},
        ROWS[2] | {"Label": ""},
        ROWS[3] | {"Timestamp": "10/01/1970 03:04:26"},
        ROWS[4] | {"Flow Bytes/s": "Infinity"},
        ROWS[5] | {"Flow Bytes/s": ""},
        ROWS[6] | {"Label": "DDoS - Attempted"},
    ]
    data = load(write_table(tmp_path / "dirty.csv", ROWS + dirt))
    assert data.counts(slice(None)) == {"Benign": 15, "DDoS": 8}
    assert data.take(np.array([20, 21]), ["Flow Bytes/s"]).tolist() == [[0], [0]]
    assert sum(entry["count"] for entry in data.audit.entries if entry["action"] == "dropped") == 4
    assert audited(data)["infinite or missing values of Flow Bytes/s"] == 2


@pytest.mark.parametrize(
    ("rows", "form", "message"),
    [
        ([{name: cell for name, cell in row.items() if name != "Label"} for row in ROWS], {}, "no label column"),
        (ROWS[:12], {}, "single class, 'Benign'"),
        (changed(["Label"], lambda label: label.replace("BENIGN", "fine")), {}, "--benign-label"),
        ([*ROWS, ROWS[0] | {"Flow IAT Mean": "soon"}], {}, "line 22: Flow IAT Mean is 'soon'"),
        (changed(FEATURES, lambda _: "1.234"), {"delimiter": ";"}, "thousands or fractions"),
        (dated("%M:%S.0"), {}, "line 2: the time '00:00.0' is no date.*--ignore-clock"),
        (dated("%d/%m/2024 %H:%M"), {}, "day or the month first"),
        (ROWS, {"encoding": "utf-16"}, "CSV UTF-8"),
        (changed(["Label"], lambda label: label + "ä"), {"encoding": "cp1252"}, "label is not UTF-8"),
        ([{"a": 1, "b": 2}], {}, "no header of a flow table"),
    ],
)
def test_what_cannot_be_read_is_refused_by_its_cause(tmp_path, rows, form, message):
    with pytest.raises(InputError, match=message):
        load(write_table(tmp_path / "bad.csv", rows, **form))


@pytest.mark.parametrize("label", ["NeedManualLabel", "No Label", "NA", "nan", "#N/A", "-"])
def test_a_word_for_no_label_is_no_attack_class(tmp_path, expected, label):
    path = write_table(tmp_path / "part.csv", [*ROWS, ROWS[0] | {"Label": label, "Src Port": 1}])
    data = load(path)
    assert content(data) == expected
    assert audited(data)["rows with no label"] == 1
    assert load(path, benign_label=label).counts(slice(None)) == {"Benign": 13, "DDoS": 8}


def test_a_workbook_in_a_folder_is_not_passed_over_in_silence(tmp_path, caplog):
    write_table(tmp_path / "monday.csv", ROWS)
    (tmp_path / "tuesday.xlsx").touch()
    assert audited(load(tmp_path))["file tuesday.xlsx"] == 1
    assert "tuesday.xlsx is not read" in caplog.text


def test_a_users_own_flows_are_not_credited_to_a_published_table(tmp_path, plain):
    assert load(plain).source["credit"]
    source = load(write_table(tmp_path / "own.csv", dated("2025-%m-%d %H:%M:%S"))).source
    assert (source["title"], source["credit"]) == ("flows in the form of CIC-IDS2017 (improved), from other days", "")


def test_a_line_with_too_many_cells_is_refused(tmp_path, plain):
    (tmp_path / "long.csv").write_text(plain.read_text().replace("DDoS", "DDoS,1,2,3"))
    with pytest.raises(InputError, match="line 14: has more cells"):
        load(tmp_path / "long.csv")


def test_dialects_are_not_mixed(tmp_path):
    write_table(tmp_path / "a.csv", ROWS)
    write_table(tmp_path / "b.csv", [{name.replace("Fwd RST Flags", "Tot Fwd Pkts"): 1 for name in ROWS[0]}])
    with pytest.raises(InputError, match=r"mix dialects.*a.csv is CIC-IDS2017 \(improved\).*b.csv is CSE-CIC-IDS2018"):
        read_tables([tmp_path])


def test_the_label_column_and_the_benign_label_can_be_named(tmp_path):
    rows = [row | {"Verdict": int(row["Label"] != "BENIGN")} for row in ROWS]
    data = load(write_table(tmp_path / "own.csv", rows), label_column="verdict", benign_label="0")
    assert data.counts(slice(None)) == {"Benign": 12, "1": 8}


@pytest.mark.parametrize(
    ("dialect", "text", "utc"),
    [
        (dialects.ACI, "2023-10-30 11:06:55", "2023-10-30 15:06:55"),
        (dialects.ACI, "03/11/2023 12:34:53 PM", "2023-11-03 16:34:53"),
        (dialects.ACI, "2023-01-11 09:47:19", "2023-11-01 13:47:19"),
        (dialects.CIC_2017, "4/7/2017 9:20", "2017-07-04 12:20"),
        (dialects.CIC_2017, "7/7/2017 3:56", "2017-07-07 18:56"),
        (dialects.CIC_2018, "02/03/2018 02:26:03", "2018-03-02 18:26:03"),
        (dialects.IMPROVED, "2017-07-06 12:39:06.818901", "2017-07-06 12:39:06.818901"),
        (dialects.IMPROVED, "Jul 6, 2017 12:39:06 AM", "2017-07-06 00:39:06"),
        (dialects.IMPROVED, "2017-07-06T09:09:06-03:30", "2017-07-06 12:39:06"),
        (dialects.IMPROVED, "42922.75", "2017-07-06 18:00"),
        (dialects.OTHER, "1.499.344.746.500", "2017-07-06 12:39:06.5"),
        (dialects.OWN, "1499344746,5", "2017-07-06 12:39:06.5"),
    ],
)
def test_clocks(dialect, text, utc):
    assert parse_clock(pl.Series([text]), dialect).cast(pl.Datetime("us"))[0] == datetime.fromisoformat(utc)


def test_one_unambiguous_date_settles_the_others_and_codes_are_no_clock():
    times = parse_clock(pl.Series(["01/02/2024 10:00", "01/13/2024 10:00"]), dialects.UNKNOWN_BUILD)
    assert times.cast(pl.Datetime("us"))[0] == datetime(2024, 1, 2, 10)
    assert parse_clock(pl.Series(["181", "7"]), dialects.CIC_2017) is None
    with pytest.raises(ClockError):
        parse_clock(pl.Series(["31/02/2024 10:00"]), dialects.UNKNOWN_BUILD)


def test_label_spellings():
    dashes = [f"Web Attack {dash} Sql Injection" for dash in ("\x96", "\ufffd", "\u2013", "ï¿½", "-")]
    assert set(standard_labels(dashes).values()) == {"Web Attack - SQL Injection"}
    assert list(standard_labels(["My  Worm", "my worm", "My Worm 2"]).values()) == ["My Worm", "My Worm", "My Worm 2"]


def test_no_two_columns_share_a_standard_name():
    assert standard_names(list(CIC_COLUMNS)) == list(CIC_COLUMNS)


@needs_shared
@pytest.mark.slow
def test_every_real_table_gives_its_published_rows_and_labels():
    names = {"CIC-IDS2017": "cic2017", "CIC-IDS2017-improved": "cic2017-improved", "CSE-CIC-IDS2018": "cic2018"}
    with (DATA / "tables" / "sources.csv").open(encoding="utf-8") as file:
        sources = list(csv.DictReader(file))
    assert len(sources) == len(list((DATA / "tables").glob("*/*")))
    for source in sources:
        table, published = read_tables([DATA / "tables" / source["file"]]), json.loads(source["label_counts"])
        standard = standard_labels(published)
        assert len(table.frame) == int(source["rows"])
        assert Counter(table.frame["Label"]) == {standard[label]: rows for label, rows in published.items()}
        assert table.dialect.name == names.get(source["dataset"], "aci-iot-2023")
        assert len(CIC_COLUMNS.keys() & set(table.frame.columns)) >= 76


@needs_shared
def test_acis_three_kinds_of_timestamp_agree_with_the_clock_in_its_idle_column():
    path = DATA / "tables" / "aci-iot-2023" / "test_set_small.csv.gz"
    true = pl.read_csv(path, infer_schema_length=None)["Idle Max"]
    assert (read_tables([path]).frame["Timestamp"] - true).abs().max() < 1e6
