"""A row without end is refused before it fills the memory."""

import gzip
import tracemalloc

import pytest

from roadwatch.base.budgets import MIB
from roadwatch.cli import main
from roadwatch.meter.settings import FlowRules
from roadwatch.tables.flows import columns_for
from roadwatch.tables.inputs import Inputs
from roadwatch.tables.reader import open_table
from roadwatch.tables.rows import MAX_ROW_CHARACTERS
from roadwatch_train.data.tables.files import cell_batches, find_header

COLUMNS = [*columns_for(FlowRules()), "Label"]
TABLE = ",".join(COLUMNS) + "\n" + "1," * (len(COLUMNS) - 1) + "Benign\n"
LABELS = "file,class\nlabels.csv,Benign\n"
ENDLESS = {"one cell": "x", "many cells": "x,", "many lines": f'"{"x" * 1000}\n",'}


def peak_bytes(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("command", "name", "start"),
    [
        *((command, name, TABLE) for command in ("score", "train") for name in ("flows.csv", "flows.csv.gz")),
        *((command, "labels.csv", LABELS) for command in ("evaluate", "train")),
    ],
    ids=lambda value: value.partition(",")[0],
)
def test_a_row_without_end_is_refused_in_fixed_memory(tmp_path, caplog, command, name, start):
    path = tmp_path / name
    arguments = [command, str(path), *(["--out", str(tmp_path / "run"), "--models", "tree"] * (command == "train"))]
    assert main(arguments) == 2  # so that imports are not counted
    for text, piece, line in [("", "x", 1), *((start, piece, 3) for piece in ENDLESS.values())]:
        content = (text + piece * (24 * MIB // len(piece))).encode()
        path.write_bytes(gzip.compress(content, 1) if path.suffix == ".gz" else content)
        caplog.clear()
        code, peak = peak_bytes(lambda: main(arguments))
        assert (code, f"{path}: " in caplog.text, f"the row at line {line} does not end" in caplog.text) == (2, 1, 1)
        assert peak < 16 * MIB
    path.unlink()


def test_long_rows_make_small_batches(tmp_path):
    path = tmp_path / "flows.csv"
    path.write_text("packets,note\n" + f"1,{'x' * 100_000}\n" * 240)
    with open_table(path, Inputs(["packets"])) as table:
        rows, peak = peak_bytes(lambda: sum(len(batch.lines) for batch in table.batches()))
    assert rows == 240
    assert peak < 12 * MIB


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_large_table_with_quoted_line_ends_and_a_quote_in_its_title_is_read_whole(tmp_path, end):
    path, count = tmp_path / "flows.csv", 3 * MAX_ROW_CHARACTERS // 1000
    title = 'Flows of the 19" rack\n' if end != "\r" else ""
    path.write_text(f"{title}a,b\n" + f'1,"{"x" * 500}\n""{"y" * 500}"\n' * count, newline=end)
    assert sum(map(len, cell_batches(path, find_header(path, lambda cells: cells == ["a", "b"])))) == count
