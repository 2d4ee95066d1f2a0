"""`roadwatch score` on tables as users save them."""

import csv
import gzip
import io
import json
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from random import Random

import numpy as np
import polars as pl
import pytest

from roadwatch import api
from roadwatch.bench import workloads
from roadwatch.cli import main
from roadwatch.errors import InputError
from roadwatch.models.bundle import load_bundle
from roadwatch.tables.inputs import Inputs
from roadwatch.tables.plain_lines import split_lines
from roadwatch.tables.reader import CsvTable
from roadwatch_export.bundle.pack import revised
from roadwatch_export.stored.run import FrozenRun
from support.flow_tables import FEATURES, flow_rows, write_table

STORED = Path(__file__).parents[1] / "export" / "data"
BUNDLE = STORED / "format-1.bundle"  # the logistic model of run-1
ROWS = flow_rows({"BENIGN": 10, "DDoS": 10, "SSH-Patator": 10}, seed=5)
OTHER_NAMES = {"Total Fwd Packet": " Tot Fwd Pkts", "Flow Bytes/s": "flow_byts_s", "SYN Flag Count": "SYN Flag Cnt"}


@pytest.fixture
def table(tmp_path):
    return write_table(tmp_path / "flows.csv", ROWS)


@pytest.fixture
def score(capsys):
    def run(table, model=BUNDLE, code=0):
        assert main(["score", str(table), *(["--model", str(model)] if model else [])]) == code
        return list(csv.DictReader(io.StringIO(capsys.readouterr().out)))

    return run


def verdicts(rows):
    return [(row["src_port"], row["class"], row["score"]) for row in rows]


def test_scores_are_the_original_models(table, score):
    model = FrozenRun.open(STORED / "run-1").model("logistic", "binary")
    values = np.array([[row[name] for name in model.features] for row in ROWS], np.float32)
    scored = score(table)
    np.testing.assert_allclose([float(row["score"]) for row in scored], model.scores(values)[:, 1], atol=1e-5)
    assert [row["line"] for row in scored] == [str(line) for line in range(2, 32)]
    assert {row["class"] for row in scored} == {"Benign", "DDoS", "SSH-Patator"}


def written(rows, separator=",", number=str):
    out = io.StringIO()
    cells = ([number(cell) if name in FEATURES else cell for name, cell in row.items()] for row in rows)
    csv.writer(out, delimiter=separator).writerows([rows[0], *cells])
    return out.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffFlows of Tuesday\n\n" + written(ROWS) + ",,,\n\nTotal" + ",1" * 14,
        written(ROWS, ";", lambda number: f"{number:,}".translate(str.maketrans(".,", ",."))),
        written(ROWS, ",", "{:,}".format),
        written(ROWS, "\t").replace("\r\n", "\r"),
        written(ROWS[:7]) + written(ROWS[7:]),
        written([{OTHER_NAMES.get(name, name): row[name] for name in reversed(row)} for row in ROWS]),
        written(ROWS, ",", lambda number: "".join(chr(ord(sign) + 0xFEE0) for sign in str(number))),
        f"```csv\n{written(ROWS)}```\n",
    ],
    ids=["title", "german", "grouped", "tabs", "joined", "respelt", "full-width", "fenced"],
)
def test_a_table_saved_another_way_gives_the_same_scores(table, score, text):
    other = table.with_name("other.csv.gz")
    other.write_bytes(gzip.compress(text.encode()))
    assert verdicts(score(other)) == verdicts(score(table))


@pytest.mark.parametrize("cell", ["Infinity", "NaN", "", "1e99"])
def test_cicflowmeters_undefined_rates_are_zero_as_in_training_and_counted(table, score, caplog, cell):
    zero = score(write_table(table, [ROWS[0] | {"Flow Bytes/s": 0}]))
    assert score(write_table(table, [ROWS[0] | {"Flow Bytes/s": cell}])) == zero
    assert "Flow Bytes/s: 1 infinite or missing" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"a,b\n1,2\n", "has none of the bundle's columns"),
        (written(ROWS).replace("Flow Duration", "Length").encode(), "lacks 1 of the bundle's 9 columns: 'Flow Dur"),
        (written([ROWS[0], ROWS[1] | {"Flow Duration": "long"}]).encode(), "line 3, column 'Flow Duration': 'long'"),
        (written(ROWS, ";", lambda _: "1.234").encode(), "a decimal mark or a thousands separator"),
        (written(ROWS)[:-30].encode(), "line 31 has"),
        (written([ROWS[0] | {"Flow Duration.1": 1}]).encode(), "the two columns named 'Flow Duration' differ"),
        (written(ROWS).encode("utf-16"), "is not UTF-8 text"),
    ],
    ids=["empty", "foreign", "column", "word", "ambiguous", "cut", "twice", "utf-16"],
)
def test_a_bad_table_gets_its_cause(table, score, caplog, content, message):
    table.write_bytes(content)
    score(table, code=2)
    assert message in caplog.text


def test_text_from_a_table_or_a_bundle_cannot_become_a_formula(table, score, tmp_path):
    bundle = tmp_path / "named.bundle"
    bundle.write_bytes(revised(BUNDLE.read_bytes(), classes=["Benign", "=1+1", 'Fuß, "x"']))
    scored = score(write_table(table, [row | {"Src IP": "@SUM(1)"} for row in ROWS]), bundle)
    assert {row["class"] for row in scored} == {"Benign", "'=1+1", 'Fuß, "x"'}
    assert scored[0]["src_ip"] == "'@SUM(1)"


def test_the_output_of_flows_is_scored_by_the_packaged_bundle(table, score, caplog):
    capture = workloads.write(table.with_name("flood.pcap"), workloads.flood(packets=2000, per_second=1000))
    table.unlink()  # CICFlowMeter's, which `flows` does not replace
    assert main(["flows", str(capture), "--out", str(table)]) == 0
    flows, scored = list(csv.DictReader(table.read_text().splitlines())), score(table, None)
    assert [row["src_ip"] for row in scored] == [row["src_ip"] for row in flows]
    assert any(row["class"] != "Benign" for row in scored)
    score(write_table(table, [flows[0] | {load_bundle().manifest.features[0]: "inf"}]), None, code=2)
    assert "'inf' is not a finite number" in caplog.text


@pytest.mark.parametrize("packed", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_standard_input_is_scored_as_the_file_is(table, score, packed):
    command = [sys.executable, "-m", "roadwatch", "score", "-", "--model", BUNDLE]
    printed = subprocess.run(command, input=packed(table.read_bytes()), capture_output=True, check=True).stdout
    assert list(csv.DictReader(printed.decode().splitlines())) == score(table)


def test_parquet_is_scored_as_the_same_csv_is(table, score, caplog):
    pl.read_csv(table).write_parquet(parquet := table.with_suffix(".parquet"))
    assert verdicts(score(parquet)) == verdicts(score(table))
    parquet.write_bytes(parquet.read_bytes()[:200])
    score(parquet, code=2)
    assert "flows.parquet: cannot be read as a table" in caplog.text


def test_plain_and_odd_batches_in_turn_keep_their_lines(table, score):
    lines = written(ROWS * 120).splitlines(keepends=True)
    table.write_text("".join([*lines[:1024], '"a\nb"' + lines[1024][lines[1024].index(",") :], "\n", *lines[1025:]]))
    scored = score(table)
    assert verdicts(scored) == verdicts(score(write_table(table, ROWS))) * 120
    assert [int(row["line"]) for row in scored] == [*range(2, 1025), 1026, *range(1028, 3604)]


def as_pandas(rows):
    return pytest.importorskip("pandas").DataFrame(rows)


def as_text(rows):
    return ({OTHER_NAMES.get(name, name): str(cell) for name, cell in row.items()} for row in rows)


@pytest.mark.parametrize("form", [list, as_text, pl.DataFrame, as_pandas])
def test_the_api_gives_the_commands_scores_and_reasons_for_attacks(table, score, form):
    items = json.loads(json.dumps(api.score(form(ROWS), BUNDLE), allow_nan=False))
    printed = [(row["class"], float(row["score"]), float(row["anomaly_score"])) for row in score(table)]
    assert [(item["class"], item["score"], item["anomaly_score"]) for item in items] == printed
    assert [bool(item["reasons"]) for item in items] == [item["class"] != "Benign" for item in items]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([ROWS[0], {"Flow Duration": 1}], "row 1 lacks 8 of the bundle's 9 columns"),
        ([ROWS[0], ROWS[0] | {"Flow Duration": "long"}], "row 1, column 'Flow Duration': 'long' is not a number"),
        ([ROWS[0] | {"Flow Duration": [1]}], "row 0, column 'Flow Duration'"),
        ([ROWS[0], 7], "row 1 is no dictionary"),
        (ROWS[0], "these are a dict"),
    ],
)
def test_the_api_names_a_bad_row(rows, message):
    with pytest.raises(InputError, match=message):
        api.score(rows, BUNDLE)


def test_plain_lines_give_the_numbers_that_python_reads():
    random = np.random.default_rng(0)
    cells = [f"{value:.{digits}g}" for digits in range(1, 18) for value in np.exp(random.uniform(-25, 40, 300))]
    cells += ["0", "007", "5.", ".5", "-0.25", " 3 ", "+4", "1E3", "inf", "1e99", "9" * 15, "9" * 25]
    text = "".join(f"{cell};é {at} ;{cell}\r\n" for at, cell in enumerate(cells))
    values, texts = split_lines(text, ";", ".", 3, [2, 0], [1])
    with np.errstate(over="ignore"):
        assert values.T.tolist() == [np.array(list(map(float, cells)), np.float32).tolist()] * 2
    assert texts == [[f"é {at}" for at in range(len(cells))]]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_runs_of_zeros_keep_their_places(end):
    rows = np.random.default_rng(0).choice([0, 0, 0, 0, 0, 7, 10], (500, 11))
    values, [texts] = split_lines(end.join(",".join(map(str, row)) for row in rows), ",", ".", 11, range(11), [5])
    assert (values.tolist(), texts) == (rows.tolist(), list(map(str, rows[:, 5])))


@pytest.mark.parametrize(
    "line",
    [
        "",
        "0,0,0,0,0",
        "1",
        "1,2,",
        "1" + ",2" * 99,
        '1,"2',
        '1,2"',
        '1, "2"',
        '1,"a""b"',
        '"1,2"',
        ",2",
        ".,2",
        "1.2.3,4",
        "1\0,2",
    ],
)
def test_a_line_that_is_not_plain_is_left_to_the_csv_reader(line):
    with pytest.raises(ValueError, match=r"not plain|could not convert"):
        split_lines(f"1,2\n{line}\n", ",", ".", 2, [0], [1])


def test_plain_lines_may_have_quotes_around_a_cell_and_decimal_commas():
    values, texts = split_lines('"a b";1,5;-2,5e1\n"";"7";0\n', ";", ",", 3, [1, 2], [0])
    assert (values.tolist(), texts) == ([[1.5, -25], [7, 0]], [["a b", ""]])
    with pytest.raises(ValueError, match="not plain"):
        split_lines("1.500\n", ";", ",", 1, [0], [])


def test_a_copied_cell_with_a_comma_stays_one_cell(table, score):
    table.write_text(written([ROWS[0] | {"Timestamp": 'July 4, "noon"'}], ";"))
    assert score(table)[0]["start"] == 'July 4, "noon"'


@pytest.mark.parametrize("packed", [bytes, gzip.compress], ids=["plain", "gzip"])
def test_a_capture_is_named_as_such(table, score, caplog, packed):
    table.write_bytes(packed(workloads.write(table, workloads.flood(packets=3)).read_bytes()))
    score(table, code=2)
    assert "is a capture, not a table" in caplog.text


@pytest.mark.parametrize("separator", ",;")
def test_plain_lines_read_as_the_csv_reader_reads_them(separator, monkeypatch):
    def read(text):
        try:
            table = CsvTable(io.StringIO(text, newline=""), Inputs(["b", "c"]))
            return [(*one.lines, one.texts, one.values.tolist()) for one in table.batches([0])]
        except (InputError, csv.Error) as error:
            return str(error)

    random = Random(0)
    cells = ["0"] * 30 + ["12", "1.5", "2,5", "-3", '"4"', '"', '""', '"5,6"', " 7", "", ".", "1e2", "x", "é", "Total"]
    ends = ["\n"] * 9 + ["\r\n", "\r", "\n\n", separator + "\n"]
    rows = [separator.join(random.choices(cells, k=6)) + random.choice(ends) for _ in range(500)]
    texts = [separator.join("abcdef") + "\n" + one + other for one, other in pairwise(rows)]
    quick = list(map(read, texts))
    monkeypatch.setattr(CsvTable, "_plain_batch", lambda *_: None)
    assert quick == list(map(read, texts))
