"""Dates and durations, which SPSS, Stata and SAS store as numbers with a display format."""

import re
from datetime import datetime

import polars as pl

_EPOCHS = {"spss": datetime(1582, 10, 14), "stata": datetime(1960, 1, 1)}
_EPOCHS["sas"] = _EPOCHS["stata"]
_DAY = 86_400

# By package, the formats of each kind, and the seconds in one of its units.
_DURATIONS = {
    "spss": (r"[DM]?TIME", 1),
    "stata": (r"%-?t[cC][HhMmSsAaPp:._+]+", 1e-3),
    "sas": (r"TIME(?:AMPM)?|TOD|HHMM|MMSS|HOUR|(?:[BE]|IS)8601TM", 1),
}
_MOMENTS = {
    "spss": (r"DATETIME|YMDHMS", 1),
    "stata": (r"%-?t[cC].*", 1e-3),
    "sas": (r"DATETIME|(?:DATE|MDY)AMPM|DT(?:DATE|MONYY)|NLDATM\w*|(?:[BE]|IS)8601D[TNZ]", 1),
}
_DAYS = {
    "spss": (r"[AEJS]?DATE|QYR|MOYR|WKYR", 1),
    "stata": (r"%-?t?d.*", _DAY),
    "sas": (
        r"DATE|(?:DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|(?:WEEK|WORD)DAT[EX]|MONYY|YYMON"
        r"|JULIAN|NLDATE\w*|(?:[BE]|IS)8601DA",
        _DAY,
    ),
}
_PERIODS = r"%-?t[wmqh].*"
_PERIODS_A_YEAR = {"w": 52, "m": 12, "q": 4, "h": 2}  # Stata's, which count from 1960


def as_seconds(cells: pl.Series, package: str, shown: str) -> pl.Series | None:
    """None unless the format is that of a duration or a time of day."""
    formats, unit = _DURATIONS[package]
    return cells.cast(pl.Float64) * unit if _is_shown(cells, shown, formats) else None


def as_dates(cells: pl.Series, package: str, shown: str) -> pl.Series:
    """The cells as they are, unless the format is that of a date. A period is its first day."""
    number = pl.lit(cells).cast(pl.Float64)
    for kind, (formats, unit) in ((pl.Datetime, _MOMENTS[package]), (pl.Date, _DAYS[package])):
        if _is_shown(cells, shown, formats):
            # To the millisecond, since a float holds no more of a time so far from its epoch.
            since = (number * (unit * 1e3)).round().cast(pl.Int64, strict=False)
            moments = pl.lit(_EPOCHS[package]) + pl.duration(milliseconds=since, time_unit="us")
            return pl.select(moments.cast(kind)).to_series().alias(cells.name)
    if _is_shown(cells, shown, _PERIODS):
        each = _PERIODS_A_YEAR[shown.lstrip("%-")[1]]
        whole = number.floor().cast(pl.Int32, strict=False)
        year, part = 1960 + whole // each, whole % each
        first = pl.date(year, 1, 1) + pl.duration(weeks=part)
        first = first if each == 52 else pl.date(year, part * (12 // each) + 1, 1)
        return pl.select(first).to_series().alias(cells.name)
    return cells


def as_stored(cells: pl.Series, package: str, shown: str) -> pl.Series:
    """Undo `as_dates`."""
    if _is_format(shown, _PERIODS):
        each, years = _PERIODS_A_YEAR[shown.lstrip("%-")[1]], cells.dt.year() - 1960
        days, months = cells.dt.ordinal_day() - 1, cells.dt.month() - 1
        return years * each + (days // 7 if each == 52 else months // (12 // each))
    unit = (_DAYS if cells.dtype == pl.Date else _MOMENTS)[package][1]
    return (cells.cast(pl.Datetime) - _EPOCHS[package]).dt.total_milliseconds() / (unit * 1e3)


def as_clock(seconds: pl.Series) -> pl.Series:
    """The time of day that a duration ends at."""
    microseconds = (seconds.cast(pl.Float64) % _DAY * 1e6).round().cast(pl.Int64)
    return (microseconds * 1000).cast(pl.Time)


def _is_shown(cells: pl.Series, shown: str, formats: str) -> bool:
    return cells.dtype.is_numeric() and _is_format(shown, formats)


def _is_format(shown: str, formats: str) -> bool:
    """A format may end in a width, as DATE11 does."""
    return re.fullmatch(rf"(?:{formats})[\d.]*", shown) is not None
