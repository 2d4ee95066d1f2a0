import logging

import numpy as np
import polars as pl
import pytest

from roadwatch.errors import InputError
from roadwatch.tables.inputs import Inputs
from roadwatch.tables.reader import open_table
from roadwatch.tables.records import input_batches
from roadwatch_train.data.tables import files, sampling
from roadwatch_train.data.tables.options import Reading
from roadwatch_train.data.tables.reading import read_tables
from roadwatch_train.study.protocol.presets import Protocol, with_unmetered
from roadwatch_train.study.table_rows import experiment_on
from support.flow_tables import FEATURES, flow_rows, write_table
from support.foreign_tables import EMPTY, HEADERS, IDENTIFYING, LABELS, foreign_rows, write_foreign

DIALECTS = {"unsw": "unsw-nb15", "netflow": "netflow", "ciciot": "ciciot2023", "zeek": "zeek", "own": "other"}


def prepared(path, protocol=None, **reading):
    return experiment_on([path], Reading(**reading), protocol or Protocol(), windows=False)


def columns_used(experiment):
    return {name.partition("=")[0] for name in experiment.columns.features}


@pytest.mark.parametrize("family", HEADERS)
def test_each_family_gives_its_classes_and_just_its_measurements_and_scores_as_it_trains(tmp_path, family):
    path = write_foreign(tmp_path, family)
    experiment = prepared(tmp_path, label_column="outcome" if family == "own" else None)
    data, features = experiment.data, experiment.columns.features
    assert data.source["dialect"] == DIALECTS[family.partition("-")[0]]
    assert data.counts(slice(None)) == {"Benign": 120, "Backdoor": 30, "DDoS": 50}
    assert columns_used(experiment) == set(HEADERS[family].split(",")) - {*IDENTIFYING, *EMPTY, *LABELS[family]}
    assert (experiment.split.method == "time") == (family in ("unsw-full", "netflow-3", "zeek"))
    assert experiment.obstacle == "roadwatch's meter does not measure this table's columns"
    with open_table(path, Inputs(features, True, data.reading(features)["categories"])) as table:
        [batch] = table.batches()
    assert np.array_equal(batch.values, data.take(np.arange(200), features))
    assert list(batch.lines) == data.context["row"].to_list()


def test_a_table_with_no_header_is_known_from_a_spreadsheet_too_and_its_totals_are_no_class(tmp_path):
    path = write_foreign(tmp_path, "unsw-full")
    lines = [*path.read_text("utf-8-sig").splitlines(), "Total" + ",80" * 48]
    (tmp_path / "copy.csv").write_text("".join('"' + line.replace(",", '";"') + '";\r\n' for line in lines))
    assert read_tables([tmp_path / "copy.csv"]).frame.equals(read_tables([path]).frame)


def test_a_port_and_an_address_that_were_asked_for_are_found_again_for_scoring(tmp_path):
    experiment = prepared(path := write_foreign(tmp_path, "zeek"), use_columns=("id.orig_p", "id.orig_h"))
    data, features = experiment.data, ["Src Port", "Src IP=192.0.2.1"]
    with open_table(path, Inputs(features, True, data.reading(features)["categories"])) as table:
        assert np.array_equal(next(table.batches()).values, data.take(np.arange(200), features))


def test_every_column_that_is_left_out_is_named(tmp_path, caplog):
    caplog.set_level(logging.INFO, "roadwatch")
    prepared(write_foreign(tmp_path, "own"), label_column="outcome", ignore_columns=("Rate",))
    assert "since each has cells that identify a flow or a host: counter, peer" in caplog.text
    assert "since each can hold the time of the flow: seen" in caplog.text
    assert "since each is derived from the label: family" in caplog.text
    assert "since each was to be ignored: rate" in caplog.text


def test_added_columns_are_named_and_used_on_request(tmp_path, caplog):
    caplog.set_level(logging.INFO, "roadwatch")
    rows = [row | {"Entropy": at * 7 % 11, "Zone": "ab"[at % 2]} for at, row in enumerate(flow_rows())]
    path = write_table(tmp_path / "flows.csv", rows)
    plain = prepared(path)
    assert (columns_used(plain), plain.obstacle) == (set(FEATURES), None)
    assert "was added to a known table, so the meter lacks it: Entropy, Zone" in caplog.text
    assert columns_used(prepared(path, with_unmetered(Protocol()))) == {*FEATURES, "Entropy", "Zone"}
    asked = prepared(path, use_columns=("zone", "src_port"))
    assert columns_used(asked) == {*FEATURES, "Zone", "Src Port"}
    assert "'Src Port' is not measured by the meter" in asked.obstacle


@pytest.mark.parametrize(
    ("reading", "message"),
    [
        ({}, "nor one with a label column named 'Label' .--label-column names it"),
        ({"label_column": "outcome", "use_columns": ("sise",)}, "no column named 'sise'"),
        ({"label_column": "outcome", "use_columns": ("outcome",)}, "neither the time nor the label can be an input"),
    ],
)
def test_a_wrong_option_is_refused_by_name(tmp_path, reading, message):
    with pytest.raises(InputError, match=message):
        prepared(write_foreign(tmp_path, "own"), **reading)


def test_the_yes_or_no_label_alone_gives_one_class_of_attack_and_the_other_label_is_no_input(tmp_path):
    experiment = prepared(write_foreign(tmp_path, "netflow-1"), label_column="label")
    assert experiment.data.counts(slice(None)) == {"Benign": 120, "Attack": 80}
    assert "Attack" not in columns_used(experiment)


def test_a_column_that_starts_empty_is_still_read_as_numbers_and_a_stray_word_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BATCH_ROWS", 50)
    rows = [row | {"size": ""} if at < 60 else row for at, row in enumerate(foreign_rows("own"))]
    data = prepared(write_table(tmp_path / "own.csv", rows), label_column="outcome").data
    assert data.take(np.arange(200), ["size"]).ravel() == pytest.approx([row["size"] or 0 for row in rows])
    with pytest.raises(InputError, match="line 202: size is 'big'"):
        prepared(write_table(tmp_path / "own.csv", [*rows, rows[0] | {"size": "big"}]), label_column="outcome")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_table_too_large_to_hold_is_sampled_evenly_but_keeps_its_rare_class(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(sampling, "MOST_ROWS", 2000)
    monkeypatch.setattr(files, "BATCH_ROWS", 3000)
    labels = np.repeat(["Benign", "DDoS", "Worm"], [30_000, 9_990, 10])
    frame = pl.DataFrame({"place": np.arange(40_000), "Label": labels})
    getattr(frame, f"write_{suffix}")(path := tmp_path / f"large.{suffix}")
    table = read_tables([path])
    counts = dict(table.frame["Label"].value_counts().iter_rows())
    assert (len(table.frame), table.unsampled, counts["Worm"]) == (2000, 38_000, 10)
    assert counts["Benign"] / counts["DDoS"] == pytest.approx(3, rel=0.15)
    assert table.frame["place"].median() == pytest.approx(20_000, rel=0.1)
    assert len(read_tables([path], least_rows=5000).frame) == 5000
    assert len(read_tables([path], least_rows=None).frame) == 40_000


def test_rows_that_cross_blocks_keep_their_lines(tmp_path, monkeypatch):
    path = write_foreign(tmp_path, "zeek")
    whole = read_tables([path]).frame
    monkeypatch.setattr(files, "MAX_ROW_CHARACTERS", 500)
    monkeypatch.setattr(files, "BLOCK_BYTES", 3000)
    assert read_tables([path]).frame.equals(whole)


def test_no_break_spaces_and_full_width_digits_change_nothing(tmp_path):
    path, copy = write_foreign(tmp_path, "zeek"), tmp_path / "copy.tsv"
    copy.write_text(path.read_text().replace(" ", "\u00a0").replace("\t0.4", "\t\uff10\uff0e\uff14"))
    assert read_tables([copy]).frame.equals(read_tables([path]).frame)
    with open_table(path, Inputs(["duration"], True)) as clean, open_table(copy, Inputs(["duration"], True)) as table:
        assert np.array_equal(next(table.batches()).values, next(clean.batches()).values)


def test_rows_that_are_short_of_their_label_are_counted_on_the_terminal(tmp_path, caplog):
    path = write_foreign(tmp_path, "zeek")
    path.write_text(path.read_text().replace("   benign   ", " benign ", 2))
    prepared(path)
    assert "dropped 2 rows with no label" in caplog.text
    path.write_text(path.read_text().replace("(empty)   ", "(empty) ").replace("Malicious   ", "Malicious "))
    path.write_text(path.read_text().replace("benign   ", "benign "))
    with pytest.raises(InputError, match="short of cells"):
        prepared(path)


def test_parquet_of_any_types_is_read_alike_for_training_for_scoring_and_as_a_frame(tmp_path):
    frame = pl.DataFrame(foreign_rows("own")).select(
        pl.col("proto").cast(pl.Categorical),
        pl.col("gap").cast(pl.Decimal(10, 2)),
        lasted=pl.duration(milliseconds=(1000 * pl.col("peak")).round()),
        large=pl.col("size") > 1,
        sizes=pl.concat_list("size", "rate"),
        raw=pl.lit(b"\xff"),
        Label=pl.col("outcome") != "Benign",
    )
    frame.write_parquet(path := tmp_path / "typed.parquet")
    experiment = prepared(path)
    data, features = experiment.data, experiment.columns.features
    assert columns_used(experiment) == {"proto", "gap", "lasted", "large"}
    assert data.take(np.arange(200), ["lasted"]).ravel() == pytest.approx([row["peak"] for row in foreign_rows("own")])
    inputs, trained_on = (
        Inputs(features, True, data.reading(features)["categories"]),
        data.take(np.arange(200), features),
    )
    with open_table(path, inputs) as table:
        assert np.array_equal(next(table.batches()).values, trained_on)
    assert np.array_equal(next(input_batches(frame, inputs)), trained_on)
