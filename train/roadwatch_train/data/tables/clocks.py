"""Turns a table's timestamps into microseconds since 1970, UTC."""

import polars as pl

from roadwatch_train.data.tables.cell_numbers import mark_of, to_numbers
from roadwatch_train.data.tables.dialects import Dialect

SECOND, HOUR, DAY = 10**6, 3_600 * 10**6, 86_400 * 10**6
YEAR_2000, YEAR_2100 = 946_684_800, 4_102_444_800
SPREADSHEET_1970 = 25_569  # spreadsheets count days from 1900
FIRST_WORKING_HOUR = 8  # on the twelve-hour clocks, an earlier hour is in the afternoon
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_STAMP = (
    r"^(?:[a-z]{3,9},? )??(?<a>\d{1,4}|[a-z]{3,9})[-/. ]+(?<b>\d{1,2}|[a-z]{3,9})[-/., ]+(?<c>\d{1,4})[t, ]+"
    r"(?<hour>\d{1,2}):(?<minute>[0-5]\d)(?::(?<second>[0-5]\d(?:[.,]\d+)?))?\s*(?<half>[ap]m)?"
    r"\s*(?<zone>z|utc|(?<zone_hours>[-+]\d\d):?(?<zone_minutes>\d\d)?)?$"
)


class ClockError(ValueError):
    def __init__(self, index: int, problem: str) -> None:
        super().__init__(problem)
        self.index = index


def parse_clock(stamps: pl.Series, dialect: Dialect) -> pl.Series | None:
    """Null where a cell is empty. None if the column holds codes that stand in for times."""
    numbers = stamps.str.replace(",", ".").cast(pl.Float64, strict=False)
    if numbers.null_count() > stamps.null_count() and not stamps.str.contains(":").any():  # digits in groups
        cells = stamps.to_frame("time")
        numbers = to_numbers(cells, mark_of(cells) or ".")["time"].fill_nan(None)
    if numbers.null_count() == stamps.null_count():
        return _from_numbers(numbers, dialect)
    fields = stamps.str.to_lowercase().str.extract_groups(_STAMP).struct.unnest()
    days = _days(fields, dialect)
    hour = pl.col("hour").cast(pl.Int64)
    hour = pl.when(pl.col("half").is_null()).then(hour).otherwise(hour % 12 + 12 * (pl.col("half") == "pm"))
    if dialect.twelve_hours:
        hour += 12 * ((hour < FIRST_WORKING_HOUR) & _was_recorded(pl.lit(days), dialect) & pl.col("zone").is_null())
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0)
    zone_minutes = (pl.col("zone_hours").str.head(1) + pl.col("zone_minutes")).cast(pl.Int64).fill_null(0)
    zone = pl.col("zone_hours").cast(pl.Int64).fill_null(0) * HOUR + zone_minutes * 60 * SECOND
    times = fields.select(
        pl.lit(days).cast(pl.Int64) * DAY
        + pl.when(hour < 24).then(hour * HOUR)
        + (pl.col("minute").cast(pl.Int64) * 60 * SECOND + (second * SECOND).round().cast(pl.Int64))
        - pl.when(pl.col("zone").is_null()).then(_written_zone(dialect)).otherwise(zone)
    ).to_series()
    _refuse(times.is_null() & stamps.is_not_null(), "is no date with a time of day; write 2026-03-02 08:15:04")
    return times


def _from_numbers(numbers: pl.Series, dialect: Dialect) -> pl.Series | None:
    typical = numbers.median()
    if not isinstance(typical, float):
        return None
    for per_second in (1, 10**3, 10**6, 10**9):
        if YEAR_2000 <= typical / per_second < YEAR_2100:
            return (numbers * (SECOND / per_second)).round().cast(pl.Int64, strict=False)
    if not (numbers % 1 > 0).any():
        return None
    if dialect.recorded and YEAR_2000 <= (typical - SPREADSHEET_1970) * DAY / SECOND < YEAR_2100:
        moments = (
            ((numbers - SPREADSHEET_1970) * DAY / 1000).round().cast(pl.Int64, strict=False).cast(pl.Datetime("ms"))
        )
        return parse_clock(moments.dt.to_string("%F %T%.3f"), dialect)
    return (numbers * SECOND).round().cast(pl.Int64, strict=False)  # a capture from a device with no wall clock


def _days(fields: pl.DataFrame, dialect: Dialect) -> pl.Series:
    """The days on which a table was recorded settle whether the day or the month comes first."""
    a, b, c = (_number(name) for name in "abc")
    year_first = pl.col("a").str.contains(r"^\d{4}$")
    year = pl.when(c < 70).then(c + 2000).when(c < 100).then(c + 1900).otherwise(c)
    dates = fields.select(
        usual=pl.when(year_first).then(_date(a, b, c)).otherwise(_date(year, b, a)),
        swapped=pl.when(year_first).then(_date(a, c, b)).otherwise(_date(year, a, b)),
        year_first=year_first,
        month_first=pl.col("a").str.contains("[a-z]"),
        month_second=pl.col("b").str.contains("[a-z]"),
    )
    usual, swapped = pl.col("usual"), pl.col("swapped")
    numeric = ~pl.any_horizontal("year_first", "month_first", "month_second")
    day_first, month_first = (
        (numeric & one.is_not_null() & other.is_null()).any() for one, other in ((usual, swapped), (swapped, usual))
    )
    days = dates.select(
        pl.when(_was_recorded(usual, dialect))
        .then(usual)
        .when(_was_recorded(swapped, dialect) | pl.col("month_first"))
        .then(swapped)
        .when(~numeric | (usual == swapped) | (usual.dt.year() < 2000) | (day_first & ~month_first))
        .then(usual)
        .when(month_first & ~day_first)
        .then(swapped)
    ).to_series()
    undecided = days.is_null() & dates["usual"].is_not_null() & dates["swapped"].is_not_null()
    _refuse(undecided, "could have the day or the month first; write dates as 2026-03-02")
    return days.fill_null(dates.select(pl.when(numeric).then(pl.coalesce(usual, swapped))).to_series())


def _number(field: str) -> pl.Expr:
    month = pl.col(field).str.head(3).replace_strict(_MONTHS, range(1, 13), default=None, return_dtype=pl.Int64)
    return pl.coalesce(pl.col(field).cast(pl.Int64, strict=False), month)


def _date(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
    return pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False)


def _was_recorded(day: pl.Expr, dialect: Dialect) -> pl.Expr:
    return day.is_between(*dialect.recorded).fill_null(False) if dialect.recorded else pl.lit(False)


def _written_zone(dialect: Dialect) -> int:
    return 0 if dialect.clock_in_utc else dialect.zone * HOUR


def _refuse(faulty: pl.Series, problem: str) -> None:
    if faulty.any():
        raise ClockError(faulty.arg_true()[0], problem)
