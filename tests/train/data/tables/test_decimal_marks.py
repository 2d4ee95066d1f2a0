"""`train` and `score` read a number alike, or refuse it alike."""

import pytest

from roadwatch.errors import InputError
from roadwatch.tables import reader
from roadwatch.tables.inputs import Inputs
from roadwatch_train.data.tables import files
from roadwatch_train.data.tables.reading import read_tables
from support.flow_tables import FEATURES, flow_rows, write_table

COLUMN = "Flow IAT Mean"
ROW = flow_rows()[0] | dict.fromkeys(FEATURES, 7)
WHOLE = ["7"] * 1200  # more than a batch


def as_trained(path):
    return read_tables([path]).frame[COLUMN].to_list()


def as_scored(path):
    with reader.open_table(path, Inputs([COLUMN])) as table:
        return [value for batch in table.batches() for value in batch.values[:, 0].tolist()]


@pytest.fixture(params=[as_trained, as_scored])
def read(request, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BATCH_ROWS", reader.BATCH_ROWS)

    def read(cells, separator):
        rows = [ROW | {COLUMN: cell} for cell in cells]
        return request.param(write_table(tmp_path / "flows.csv", rows, delimiter=separator))

    return read


@pytest.mark.parametrize(
    ("cells", "separator", "last_two"),
    [
        (["1,250", "2,5"], ";", [1.25, 2.5]),
        (["1,250", "2.5"], ";", [1250, 2.5]),
        (["1.250", "(2,5)"], ";", [1250, -2.5]),
        (["1.250", "\u22122,5"], ";", [1250, -2.5]),
        (["1.250", "7"], ",", [1.25, 7]),
        ([*WHOLE, "2,5", "1,250"], ";", [2.5, 1.25]),
        ([*["1,250"] * 600, "2,5"], ";", [1.25, 2.5]),
    ],
)
def test_any_cell_that_can_be_read_only_one_way_shows_the_mark(read, cells, separator, last_two):
    assert read(cells, separator)[-2:] == last_two


@pytest.mark.parametrize(("cell", "separator"), [("1,250", ";"), ("1.250", ";"), ("1,250", ",")])
@pytest.mark.parametrize("before", [[], WHOLE], ids=["first", "late"])
def test_a_number_is_never_guessed_to_a_factor_of_a_thousand(read, before, cell, separator):
    with pytest.raises(InputError, match="thousands"):
        read([*before, cell], separator)


def test_the_stray_cell_is_the_one_that_is_refused(read):
    with pytest.raises(InputError, match=r"line 2\b.*'1\.5'"):
        read(["1.5", "2,5", "3,5"], ";")
