"""From a table to a data set. Every repair looks at its own row only, so none can carry the test part into training."""

import numpy as np
import polars as pl

from roadwatch.errors import InputError
from roadwatch.meter.cic.features import each
from roadwatch.meter.settings import CIC_FIXED
from roadwatch.models.manifest import BENIGN
from roadwatch.tables.columns import (
    ADDRESSES,
    CIC_COLUMNS,
    DST_IP,
    DST_PORT,
    LABEL,
    OWN_COLUMNS,
    ROW_ID,
    SRC_IP,
    SRC_PORT,
    TIME,
    plain_name,
)
from roadwatch_train.data.dataset import Audit, Column, Dataset, Json, Role
from roadwatch_train.data.tables import windows
from roadwatch_train.data.tables.clocks import HOUR, SECOND, YEAR_2000
from roadwatch_train.data.tables.dialects import ACI, Dialect
from roadwatch_train.data.tables.directions import directions
from roadwatch_train.data.tables.files import ROW
from roadwatch_train.data.tables.labels import ATTEMPTED
from roadwatch_train.data.tables.other_columns import Inputs, inputs_from
from roadwatch_train.data.tables.reading import FILE, Table

ZERO_DURATION = "Zero Duration"
_PACKET_COUNTS = ("Total Fwd Packet", "Total Bwd packets")
_GROUPS = CIC_COLUMNS | OWN_COLUMNS
_IDENTIFIERS = {SRC_IP: Role.ADDRESS, DST_IP: Role.ADDRESS, SRC_PORT: Role.SOURCE_PORT, DST_PORT: Role.DEST_PORT}
# Models see columns in this order whatever the file's, so that moving a column changes no result.
_ORDER = {name: position for position, name in enumerate((*_IDENTIFIERS, *_GROUPS))}


def clean(table: Table, *, with_windows: bool = False) -> Dataset:
    audit, dialect = table.audit, table.dialect
    if with_windows:
        windows.require_complete(table)
    _note_clock_faults(table)
    frame = _repair(_drop_unusable(table.frame, dialect, audit), audit)
    if dialect.flow_cutting == CIC_FIXED:
        frame = _wrap_header_lengths(frame, audit)
    classes = _classes(frame, audit)
    duration = _duration(frame, dialect)

    names = [name for name in frame.columns if name in table.others or name in _ORDER]
    names.sort(key=lambda name: (len(_ORDER) if name in table.others else _ORDER[name], plain_name(name)))
    inputs = [one for name in names for one in _inputs(frame, name, table)]
    if ZERO_DURATION not in names:
        inputs.append(
            (Column(ZERO_DURATION, "duration", Role.ZERO_FLAG), frame.with_columns(zero=duration == 0)["zero"])
        )
    if with_windows:
        inputs += [
            (Column(one.name, "source windows", Role.WINDOW), one) for one in windows.window_features(frame, duration)
        ]
    values = np.empty((len(frame), len(inputs)), np.float32)
    for position, (_, cells) in enumerate(inputs):
        values[:, position] = cells.to_numpy()
    context = _context(frame, table, duration)
    return Dataset(
        values=values,
        columns=[column for column, _ in inputs],
        labels=frame[LABEL].cast(pl.Enum(classes)).to_physical().to_numpy().astype(np.intp),
        classes=classes,
        context=context,
        source=_source(dialect, context, lone_packets=_has_lone_packets(frame, dialect, audit))
        | {"unsampled": table.unsampled, "spellings": table.spellings},
        files=table.files,
        audit=audit,
    )


def _source(dialect: Dialect, context: pl.DataFrame, *, lone_packets: bool) -> Json:
    """CICFlowMeter gives a user's own traffic the same header as a published table, so only the days tell."""
    source = dialect.source("tables", lone_packets=lone_packets)
    if (
        dialect.recorded
        and "day" in context.columns
        and not context["day"].str.to_date("%F").is_between(*dialect.recorded).any()
    ):
        return source | {"title": f"flows in the form of {dialect.title}, from other days", "credit": ""}
    return source


def _has_lone_packets(frame: pl.DataFrame, dialect: Dialect, audit: Audit) -> bool:
    """The fork writes flows of one packet, but its published tables lack them, so their models must not meet any."""
    if dialect.flow_cutting != CIC_FIXED or not set(_PACKET_COUNTS) <= set(frame.columns):
        return True
    found = bool(frame.select((pl.sum_horizontal(_PACKET_COUNTS) == 1).any()).item())
    audit.add("noted", not found, "table with no flow of one packet", "on packets, such flows will not be scored")
    return found


def _wrap_header_lengths(frame: pl.DataFrame, audit: Audit) -> pl.DataFrame:
    """As the fork's published tables and the meter do, though the fork itself does not."""
    for name in filter(frame.columns.__contains__, each("<> Header Length")):
        wrapped = (frame[name] + 2**15) % 2**16 - 2**15
        too_large = frame[name] >= 2**15
        audit.add("repaired", int(too_large.sum()), f"values of {name}", "wrapped at 16 bits, as the meter gives them")
        frame = frame.with_columns(wrapped.zip_with(too_large, frame[name]))
    return frame


def _note_clock_faults(table: Table) -> None:
    frame = table.frame
    if table.dialect is ACI and TIME in frame.columns:
        rows = int((frame["Idle Max"] > YEAR_2000 * SECOND).sum()) if "Idle Max" in frame.columns else 0
        table.audit.add("noted", rows, "rows whose idle columns hold the time", "a fault of this extractor")
    if TIME in frame.columns and (frame[TIME] % (60 * SECOND) == 0).all():
        table.audit.add("noted", len(frame), "times without seconds", "rows of one minute stay in the same part")


def _drop_unusable(frame: pl.DataFrame, dialect: Dialect, audit: Audit) -> pl.DataFrame:
    faults = [
        ("rows with no label", "there is nothing to learn from them", pl.col(LABEL).is_null()),
        ("rows with a negative duration", "the extractor's clock ran backwards", _duration(frame, dialect) < 0),
    ]
    if TIME in frame.columns:
        earliest = 0 if dialect.written_by_meter or dialect.is_foreign else YEAR_2000 * SECOND
        faults.append(
            (
                "rows with no time, or one before 2000",
                "they cannot be put in order",
                ~(pl.col(TIME) >= earliest).fill_null(False),
            )
        )
    # Without a time, or in a table of unknown precision without addresses, equal rows may well be different flows.
    if TIME in frame.columns and (SRC_IP in frame.columns or not dialect.is_foreign):
        same = pl.struct(pl.exclude(ROW, FILE, ROW_ID)).hash()
        faults.append(
            ("exact duplicates", "the same flow is listed twice, down to its time", ~same.is_first_distinct())
        )
    usable = pl.repeat(True, len(frame), eager=True)
    for what, why, fault in faults:
        faulty = frame.with_columns(fault=fault)["fault"] & usable
        audit.add("dropped", int(faulty.sum()), what, why)
        usable &= ~faulty
    return frame if usable.all() else frame.filter(usable)


def _repair(frame: pl.DataFrame, audit: Audit) -> pl.DataFrame:
    numeric = [cells for cells in frame if cells.dtype == pl.Float32]
    for cells in numeric:
        if undefined := int((~cells.is_finite()).sum()):
            audit.add(
                "repaired",
                undefined,
                f"infinite or missing values of {cells.name}",
                "set to 0, so that the flows are kept",
            )
            frame = frame.with_columns(cells.set(~cells.is_finite(), 0))
    gaps = [pl.col(cells.name) < 0 for cells in numeric if " IAT " in cells.name]
    backwards = frame.select(pl.any_horizontal(*gaps, False).sum()).item()
    audit.add("noted", backwards, "rows with a negative gap", "kept: packets were captured out of order")
    attempted = frame[LABEL].str.ends_with(ATTEMPTED)
    audit.add("repaired", int(attempted.sum()), "attempted attacks", "counted as benign, as their authors suggest")
    return frame.with_columns(
        pl.when(attempted).then(pl.lit(BENIGN)).otherwise(LABEL).alias(LABEL),
    )


def _classes(frame: pl.DataFrame, audit: Audit) -> list[str]:
    names = sorted(frame[LABEL].unique())
    dropped = "".join(f"; {rows} were dropped" for rows in audit.dropped())
    if not names:
        hint = " (a row has none if it is short of cells, or has another separator than the header)"
        raise InputError(f"the tables have no usable row{dropped}{hint * dropped.endswith('no label were dropped')}")
    if len(names) == 1:
        raise InputError(
            f"the tables hold a single class, {names[0]!r}: training needs both benign rows and attacks{dropped}"
        )
    if BENIGN not in names:
        raise InputError(
            f"no row is labelled {BENIGN} (the labels are {', '.join(map(repr, names[:8]))}"
            f"{', ...' * (len(names) > 8)}); add ordinary traffic, or name its label with --benign-label{dropped}"
        )
    return [BENIGN, *(name for name in names if name != BENIGN)]


def _duration(frame: pl.DataFrame, dialect: Dialect) -> pl.Expr:
    """In microseconds."""
    wanted, scale = dialect.duration
    for name, kind in frame.schema.items():
        if plain_name(name) == plain_name(wanted) and kind == pl.Float32:
            return pl.col(name).cast(pl.Float64).fill_nan(0) * scale
    if dialect.is_foreign:
        return pl.lit(0.0)
    raise InputError(f"the tables lack the column {wanted!r}, which is needed to tell when a flow ends")


def _inputs(frame: pl.DataFrame, name: str, table: Table) -> Inputs:
    cells, dialect, is_wanted = frame[name], table.dialect, name in table.used
    if name in table.others or (is_wanted and name in _IDENTIFIERS):
        role = Role.TABLE if is_wanted or dialect.is_foreign else Role.ADDED
        return inputs_from(cells, frame[LABEL], role, is_trusted=is_wanted or plain_name(name) in dialect.texts)
    if name in _IDENTIFIERS:  # an address becomes its rank, which is how study 1 can use it
        return [
            (
                Column(name, "identifiers", _IDENTIFIERS[name]),
                cells.rank("dense").fill_null(0) if name in ADDRESSES else cells,
            )
        ]
    role = dialect.role(name)
    return [(Column(name, _GROUPS[name], Role.TABLE if is_wanted and role is not Role.METERED else role), cells)]


def _context(frame: pl.DataFrame, table: Table, duration: pl.Expr) -> pl.DataFrame:
    names = pl.Series([file["name"] for file in table.files])
    context = pl.DataFrame({"file": names.gather(frame[FILE]), "row": frame[ROW]})
    if TIME in frame.columns:
        local = (pl.col(TIME) + table.dialect.zone * HOUR).cast(pl.Datetime("us"))
        end = pl.col(TIME) + duration.clip(0, 1e15).cast(pl.Int64)
        context = context.with_columns(frame.select(start=TIME, end=end, day=local.dt.to_string("%F")))
    if set(ADDRESSES) <= set(frame.columns):
        context = context.with_columns(direction=directions(frame))
    return context
