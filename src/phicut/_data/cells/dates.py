"""Dates as people write them, as seconds since 1970. With no zone, a time is taken for UTC."""

from collections.abc import Callable
from datetime import datetime

import polars as pl

from phicut._arrays import as_seconds
from phicut._errors import excerpt, refusal

DAY_FIRST, MONTH_FIRST = "day first", "month first"
DAY = 86_400
_EXCEL_1970 = 25_569

_CLOCK = (
    r"(?:t|,?\s+(?:at\s+)?|:)(?P<hour>[01]?[0-9]|2[0-3]):(?P<minute>[0-5][0-9])"
    r"(?::(?P<second>[0-5][0-9])(?:[.,][0-9]+)?)?(?:\s*(?P<half>[ap])\.?m\b\.?)?"
    r"(?:\s*(?:z|utc|gmt))?(?:\s*(?P<sign>[+-])(?P<hours>[0-9]{1,2}):?(?P<minutes>[0-9]{2})?)?"
    r"(?:\s*(?P<zone>[a-z]{3,5})\b)?"
)
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+"
_MONTH = (
    r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
)
_SEP, _GAP = r"\s?[-/.]\s?", r"[-/.,\s]*"
_NTH, _YEAR = r"([0-9]{1,2})(?:st|nd|rd|th)?", "([0-9]{4}|[0-9]{2})"
# Each spelling, and where it has the year, the month and the day.
_YEAR_FIRST = r"^([0-9]{4})[-/.年]\s?([0-9]{1,2})[-/.月]\s?([0-9]{1,2})[.日]?$", "${1} ${2} ${3}"
_NAMED = (
    (rf"^{_NTH}{_GAP}(?:of )?{_MONTH}{_GAP}{_YEAR}$", "${3} ${2} ${1}"),
    (rf"^{_MONTH}{_GAP}{_NTH}[-/.,\s]+{_YEAR}$", "${3} ${1} ${2}"),
    (rf"^([0-9]{{4}}){_GAP}{_MONTH}{_GAP}{_NTH}$", "${1} ${2} ${3}"),
)
_SWAPPABLE = rf"^([0-9]{{1,2}}){_SEP}([0-9]{{1,2}}){_SEP}{_YEAR}$"
_PLACES = {DAY_FIRST: "${3} ${2} ${1}", MONTH_FIRST: "${3} ${1} ${2}"}
_VERSION = r"^(?:[0-9]\.[0-9]+|[0-9]+\.[0-9])\.[0-9]{2}$"  # 1.2.10 is no date
_SHAPE = (
    r"[0-9][-/.年]\s?[0-9]{1,2}[-/.月]\s?[0-9]|[0-9][-/.,\s]*\p{L}{3,}[-/.,\s]*(?:de )?[0-9]{2}"
    r"|\p{L}{3}[-/.\s]*[0-9]{1,2}\p{L}*[-/.,\s]+[0-9]{2}"
)


def may_hold_dates(text: pl.Series) -> pl.Series:
    """A quick test of each cell, which every date passes."""
    return text.str.contains(_SHAPE)


class Spellings:
    """The distinct cells of a column, and what each means with the day or the month first.

    Cells that fit the `strptime` ``pattern`` are read by it, and it settles the order.
    """

    def __init__(self, text: pl.Series, pattern: str | None = None) -> None:
        self.cells = text.drop_nulls().unique(maintain_order=True).rename("cell")
        lower = self.cells.str.to_lowercase().str.replace_all(r"\s+", " ")
        clock = lower.str.extract_groups(_CLOCK).struct.unnest()
        self.days = lower.str.replace(_CLOCK, "").str.replace(_WEEKDAY, "")
        known = _days(self.days, *_YEAR_FIRST, "%m")
        for spelling in _NAMED:
            known = known.fill_null(_days(self.days, *spelling, "%b"))
        swappable = self.days.set(self.days.str.contains(_VERSION), None)
        time = _time_of_day(clock)
        self.readings = {
            order: known.fill_null(_days(swappable, _SWAPPABLE, places, "%m")) + time
            for order, places in _PLACES.items()
        }
        self.swappable = swappable.str.contains(_SWAPPABLE).fill_null(False)
        self.names_zone = bool((clock["zone"].is_not_null() & clock["sign"].is_null()).any())
        self.given: str | None = None
        sure = self._rare_iso(known + time)
        if pattern is not None:
            sure = _parsed(self.cells, lambda c: datetime.strptime(c, pattern)).fill_null(sure)
            if "%d" in pattern and "%m" in pattern:
                self.given = DAY_FIRST if pattern.find("%d") < pattern.find("%m") else MONTH_FIRST
        self.readings = {order: sure.fill_null(found) for order, found in self.readings.items()}

    @property
    def share(self) -> float:
        """Of the distinct cells, those that are dates in one order or the other."""
        either = self.readings[DAY_FIRST].fill_null(self.readings[MONTH_FIRST])
        return either.count() / max(len(either), 1)

    def order(self) -> str | None:
        """The order that the pattern or more of the cells show, if any."""
        if self.given or self._year_may_lead():
            return self.given
        day, month = (found.count() for found in self.readings.values())
        return None if day == month else DAY_FIRST if day > month else MONTH_FIRST

    def doubtful(self) -> str | None:
        """The first cell whose meaning depends on the order."""
        differing = self.readings[DAY_FIRST].ne_missing(self.readings[MONTH_FIRST])
        return next(iter(self.cells.filter(differing).head(1)), None)

    def seconds(self, text: pl.Series, order: str | None) -> pl.Series:
        """Read any of the column's cells. One that is no date becomes null."""
        found = self.readings[order or DAY_FIRST]
        return text.replace_strict(self.cells, found, default=None, return_dtype=pl.Float64)

    def _year_may_lead(self) -> bool:
        """Whether cells such as 23/08/06 vary at their end as days do, rather than years."""
        parts = self.days.filter(self.swappable).str.extract_groups(_SWAPPABLE).struct.unnest()
        first, _, last = (part.cast(pl.Int32) for part in parts)
        return bool(last.is_between(1, 31).all()) and last.n_unique() > first.n_unique()

    def _rare_iso(self, known: pl.Series) -> pl.Series:
        """Add the other forms of ISO 8601, such as 2023-08-06T10, in a column of ISO dates."""
        if not known.has_nulls() or not self.cells.str.contains(r"^\d{4}-\d\d-\d\d").any():
            return known
        rows = known.is_null().arg_true()
        return known.scatter(rows, _parsed(self.cells.gather(rows), datetime.fromisoformat))


def from_numbers(values: pl.Series) -> tuple[pl.Series, str] | None:
    """Read numbers that are all yyyymmdd, or all a spreadsheet's count of days, and say which."""
    if values.is_between(1e7, 3e7).all() and (values % 1 == 0).all():
        days = values.cast(pl.Int64).cast(pl.String).str.to_date("%Y%m%d", strict=False)
        return days.dt.epoch("s").cast(pl.Float64), "yyyymmdd"
    if values.is_between(3_000, 80_000).all():  # 1908 to 2119; a smaller one may be a year
        return ((values - _EXCEL_1970) * DAY).round(), "Excel's days since 1900"
    return None


def _days(text: pl.Series, spelling: str, places: str, month: str) -> pl.Series:
    cell = pl.first()
    ordered = pl.when(cell.str.contains(spelling)).then(cell.str.replace(spelling, places))
    short, full = (ordered.str.to_date(f"{year} {month} %d", strict=False) for year in ("%y", "%Y"))
    day = pl.when(ordered.str.contains("^[0-9]{4}")).then(full).otherwise(short)
    return text.to_frame().select(day.dt.epoch("s").cast(pl.Float64)).to_series()


def _time_of_day(clock: pl.DataFrame) -> pl.Series:
    hour, minute, second, hours, minutes = (
        pl.col(name).cast(pl.Int64).fill_null(0)
        for name in ("hour", "minute", "second", "hours", "minutes")
    )
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    offset = (60 * hours + minutes) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    return clock.select(60 * (60 * hour + minute - offset) + second).to_series()


def _parsed(cells: pl.Series, parse: Callable[[str], datetime]) -> pl.Series:
    def read(cell: str) -> float | None:
        try:
            return as_seconds(parse(cell)) // 1
        except ValueError:
            return None

    return pl.Series([read(cell) for cell in cells], dtype=pl.Float64)


def check_pattern(pattern: str) -> None:
    try:
        written = datetime.fromisoformat("2001-02-03T04:05Z").strftime(pattern)
        whole = datetime.strptime(written, pattern).year == 2001
    except Exception:  # a repeated code is an error of `re`
        whole = False
    if not whole:
        cause = f"{excerpt(pattern)} is no format of a date with a year."
        raise refusal(cause, "Write it in strptime's codes, as in {date_format:%d/%m/%Y}.")
