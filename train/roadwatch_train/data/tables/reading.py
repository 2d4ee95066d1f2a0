"""Reads tables into one frame with standard names, labels and clock. Cleaning comes after."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from roadwatch.errors import InputError
from roadwatch.tables.columns import ADDRESSES, LABEL, PORTS, TIME, identifying_names, plain_name
from roadwatch.tables.header import Header
from roadwatch.tables.reader import naming_faults
from roadwatch_export.stored.hashes import sha256_of
from roadwatch_train.data.dataset import Audit, Json
from roadwatch_train.data.tables import clocks, dialects
from roadwatch_train.data.tables.dialects import Dialect
from roadwatch_train.data.tables.file_rows import RowParser
from roadwatch_train.data.tables.files import ROW, find_header
from roadwatch_train.data.tables.labels import label_names, standard_labels, unlabelled
from roadwatch_train.data.tables.layout import UNWANTED, Layout, layout_of, places_of
from roadwatch_train.data.tables.options import Reading
from roadwatch_train.data.tables.paths import short_names, table_files, warn_of_other_sheets
from roadwatch_train.data.tables.sampling import Sample, default_size

FILE = "\0file"


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame  # numbers are float32, TIME is microseconds, FILE indexes `files`; the rest is text
    dialect: Dialect
    files: list[Json]  # their `rows` are counted before any sampling
    audit: Audit
    others: list[str]  # as in a Layout
    used: frozenset[str]
    spellings: dict[str, str]  # the first file's own names for the addresses, ports and time

    @property
    def unsampled(self) -> int:
        return sum(int(file["rows"]) for file in self.files) - len(self.frame)


def read_tables(
    paths: Sequence[Path], reading: Reading | None = None, *, least_rows: int | None = 0, seed: int = 0
) -> Table:
    """Tables too large to hold give a sample, of `least_rows` if that is more than usual. None holds every row."""
    reading, audit = reading or Reading(), Audit()
    headers = {path: _header(path, reading) for path in table_files(paths)}
    dialect = _one_dialect(headers)
    layouts = _layouts(headers, dialect, reading, audit)
    for path in warn_of_other_sheets(paths):
        audit.add("left out", 1, f"file {path.name}", "it is no CSV, gzipped CSV or Parquet file")
    width = max(len(header.cells) for header in headers.values())
    sample = Sample(None if least_rows is None else max(least_rows, default_size(width)), seed)
    parser, files = RowParser(sample, audit), []
    for number, (name, path) in enumerate(zip(short_names(list(headers)), headers, strict=True)):
        rows = parser.read(number, path, headers[path], layouts[path])
        files.append({"name": name, "sha256": sha256_of(path), "rows": rows})
    frames = [
        _finished(list(headers)[number], parser.joined(batches), dialect, audit).with_columns(
            pl.lit(number, pl.Int32).alias(FILE)
        )
        for number, batches in sample.finish().items()
    ]
    if not frames:
        raise InputError(f"{next(iter(headers))}: has a header but no rows")
    shared = [name for name in frames[0].columns if all(name in frame.columns for frame in frames)]
    for name in sorted({name for frame in frames for name in frame.columns} - set(shared)):
        audit.add("left out", 1, f"column {name}", "it is missing from some of the files")
    frame = _with_standard_labels(pl.concat([frame.select(shared) for frame in frames]), files, reading, audit)
    first = next(iter(headers.values())).cells
    spellings = {name: first[at].strip() for name, at in identifying_names(first).items()}
    others = [name for name in shared if any(name in layout.others for layout in layouts.values())]
    used = frozenset().union(*(layout.used for layout in layouts.values()))
    table = Table(frame, dialect, files, audit, others, used, spellings)
    audit.add("left out", table.unsampled, "rows", "the tables are too large to hold, so the rest are a random sample")
    return table


def _header(path: Path, reading: Reading) -> Header:
    labels = label_names(reading.label_column)

    def is_header(cells: list[str]) -> bool:
        named = [plain_name(cell) for cell in cells if cell.strip()]
        return dialects.recognise(cells) is not dialects.OTHER or (len(named) > 1 and not labels.isdisjoint(named))

    if header := find_header(path, is_header):
        return header
    raise InputError(
        f"{path}: has no header of a flow table that roadwatch knows, nor one with a label column named "
        f"{reading.label_column or LABEL!r} (--label-column names it), nor the `file` and `class` of a labels.csv"
    )


def _one_dialect(headers: dict[Path, Header]) -> Dialect:
    found = {dialects.recognise(header.cells): path for path, header in headers.items()}
    if len(found) > 1:
        examples = "; ".join(f"{path} is {dialect.title}" for dialect, path in found.items())
        raise InputError(f"the tables mix dialects, whose columns mean different things: {examples}. Train on one")
    return next(iter(found))


def _layouts(headers: dict[Path, Header], dialect: Dialect, reading: Reading, audit: Audit) -> dict[Path, Layout]:
    for name in (*reading.use_columns, *reading.ignore_columns):
        if not any(places_of(header.cells, [name]) for header in headers.values()):
            raise InputError(f"the tables have no column named {name!r}, which --use-columns or --ignore-columns names")
    spellings: dict[str, str] = {}  # the first file's
    left_out: dict[str, str] = {}
    layouts = {}
    for path, header in headers.items():
        cells = [spellings.setdefault(plain_name(cell), cell) for cell in header.cells]
        with naming_faults(path):
            layout = layout_of(cells if dialect.is_foreign else header.cells, dialect, reading)
        left_out |= layout.left_out
        if reading.ignore_clock and TIME in layout.names:
            layout.names[layout.names.index(TIME)], left_out[TIME] = "", UNWANTED
        last = max(at for at, cell in enumerate(cells) if cell.strip())
        left_out |= {f"number {at + 1}": "has no name" for at, cell in enumerate(cells[:last]) if not cell.strip()}
        layouts[path] = layout
    for name, why in left_out.items():
        audit.add("left out", 1, f"column {name}", f"it {why}")
    return layouts


def _finished(path: Path, frame: pl.DataFrame, dialect: Dialect, audit: Audit) -> pl.DataFrame:
    # Addresses replaced by codes name no host, and another file's codes may differ.
    coded = [name for name in ADDRESSES if name in frame.columns and not frame[name].str.contains(r"[.:].*[.:]").any()]
    audit.add("noted", bool(coded), "files with codes for addresses", "their address columns are not used")
    # UNSW-NB15 has dashes and hexadecimal among its ports, which are no inputs by default.
    ports = [pl.col(name).cast(pl.Float32, strict=False).fill_null(0) for name in PORTS if name in frame.columns]
    return _with_clock(path, frame.drop(coded).with_columns(ports), dialect, audit)


def _with_clock(path: Path, frame: pl.DataFrame, dialect: Dialect, audit: Audit) -> pl.DataFrame:
    if TIME not in frame.columns:
        return frame
    stamps = frame.select(pl.when(pl.col(LABEL).is_not_null()).then(TIME)).to_series()
    try:
        times = clocks.parse_clock(stamps, dialect)
    except clocks.ClockError as error:
        raise InputError(
            f"{path}, line {frame[ROW][error.index]}: the time {stamps[error.index]!r} {error}, "
            "or pass --ignore-clock to split without times"
        ) from error
    if times is None:
        audit.add("noted", 1, "files with no times in their time column", "it holds codes, so it is no clock")
        return frame.drop(TIME)
    return frame.with_columns(times.alias(TIME))


def _with_standard_labels(frame: pl.DataFrame, files: list[Json], reading: Reading, audit: Audit) -> pl.DataFrame:
    for written in unlabelled(frame[LABEL].drop_nulls().unique().sort(), reading.benign_label):
        audit.add("noted", int((frame[LABEL] == written).sum()), f"labels {written!r}", "taken for no label")
        frame = frame.with_columns(pl.col(LABEL).replace(written, None))
    counts = frame[LABEL].drop_nulls().value_counts(name="rows").sort("rows", LABEL, descending=[True, False])
    standard = standard_labels(counts[LABEL], reading.benign_label)
    for written, rows in counts.iter_rows():
        if "\ufffd" in standard[written]:
            file, line = frame.filter(pl.col(LABEL) == written).select(FILE, ROW).row(0)
            raise InputError(f'{files[file]["name"]}, line {line}: the label is not UTF-8; save it as "CSV UTF-8"')
        if standard[written] != written:
            audit.add("repaired", rows, f"labels {written!r}", f"the standard spelling is {standard[written]!r}")
    return frame.with_columns(pl.col(LABEL).replace(standard))
