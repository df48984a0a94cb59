"""Which period each row belongs to, and the periods' order."""

import re
from collections.abc import Collection
from datetime import date, datetime
from typing import Any

import numpy as np
import polars as pl

from phicut._arrays import as_column, check_lengths, is_missing
from phicut._data.cells.columns import factorised, group_cells, tidied
from phicut._data.cells.date_column import TimeColumn
from phicut._data.cells.dates import DAY
from phicut._data.formats.typed import Typed
from phicut._data.rows import Coded
from phicut._data.table import ReadOptions, Table
from phicut._errors import InputError, refusal
from phicut._labels import Label, from_text, native
from phicut._messages import Message

EVERY = "day", "week", "month"
MAX_PERIODS = 2000  # five years of days
_SORTS_AS_TEXT = r"^\s*[0-9]{4}-[0-9]{2}(-[0-9]{2})?\s*$"
_NAMED_MONTH = re.compile(r"(?P<before>[0-9]*)\W*(?P<name>[A-Za-z]+)\W*(?P<after>[0-9]*)")
_YEAR = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: at for at, name in enumerate(_YEAR.split()) for size in (3, 4, None)}


class PeriodColumn:
    """Reads one column batch by batch. With ``every``, a period is named by its first day."""

    def __init__(self, table: Table, name: str, every: str | None) -> None:
        self.table, self.name, self.every = table, name, every
        self.times = TimeColumn(table, name)
        if every is not None and not self.times.holds_dates:
            if group_cells(table.head([name]), name).count():
                raise refusal(
                    f"Column {name!r} of {table.name} holds no dates, so it cannot be cut by "
                    f"{every}.",
                    "To take each value as a period, leave out {every}. If they are dates, give "
                    "{date_format}.",
                )
            self.times.holds_dates = True

    def read(self, frame: pl.DataFrame, start: int) -> Coded:
        """None is the period of the rows that have none."""
        cells = group_cells(frame, self.name)
        as_typed = cells.dtype == pl.String and cells.head(99).str.contains(_SORTS_AS_TEXT).all()
        if self.every is None and (as_typed or not self.times.holds_dates):
            distinct, codes = factorised(cells)
            check_count(len(distinct), self.name)
            typed = self.table.typed_by_hand and distinct.dtype == pl.String
            values = tidied(self.table, distinct).to_list()
            return Coded(codes, [from_text(v) if typed and v is not None else v for v in values])
        if isinstance(cells.dtype, pl.Datetime):  # a day is the one on the clock
            frame = cells.dt.replace_time_zone(None).to_frame(self.name)
        seconds = self.times.read(frame, start)
        moments = seconds if self.every is None else seconds // DAY * DAY
        distinct, codes = factorised(pl.Series(moments).fill_nan(None).cast(pl.Int64))
        check_count(len(distinct) if self.every is None else 0, self.name)
        return Coded(codes, [None if at is None else self._named(at) for at in distinct])

    def _named(self, seconds: int) -> str:
        if self.every is None:
            return self.times.shown(seconds)
        days = seconds // DAY
        # 1 January 1970 was a Thursday, and a week begins on Monday.
        day = np.datetime64(days - (days + 3) % 7 * (self.every == "week"), "D")
        return str(day.astype("datetime64[M]") if self.every == "month" else day)


def period_table(values: Any, column: str, name: str, scores: Any) -> Table:
    """Periods that are in memory, in any container, as a table for `PeriodColumn`."""
    cells = _as_series(values)
    check_lengths({"the scores": scores, column: cells})  # type: ignore[dict-item]
    return Typed(cells.to_frame(column).lazy(), name, ReadOptions(typed_by_hand=False))


def _as_series(values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    column = as_column(values, "period")
    if column.dtype.kind == "M":
        return pl.Series(column.astype("datetime64[us]"))
    if column.dtype.kind in "biuf":
        return pl.Series(column)
    cells: list[Any] = [None if is_missing(c) else native(c) for c in column.tolist()]
    # Polars would move a time to UTC, and perhaps to another day.
    cells = [c.replace(tzinfo=None) if isinstance(c, datetime) else c for c in cells]
    kinds = {type(cell) for cell in cells} - {type(None)}
    if len(kinds) == 1 or kinds <= {int, float}:
        series = pl.Series(cells, strict=False)
        if series.dtype != pl.Object:
            return series
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def check_count(count: int, name: str) -> None:
    if count > MAX_PERIODS:
        template = (
            "Column {!r} makes over {:,} periods, the limit. Use longer ones, as with "
            "{every:'month'}, and check for a mistyped date."
        )
        raise InputError(Message(template, name, MAX_PERIODS))


def in_order(periods: Collection[Any], every: str | None, name: str) -> list[Label]:
    """Dates that were cut get their empty periods too. The rows with no period come last."""
    known = sorted((period for period in periods if period is not None), key=_natural)
    if every is not None and known:
        first, last = np.datetime64(known[0]), np.datetime64(known[-1])
        between = np.arange(first, last + 1, 7 if every == "week" else 1)
        check_count(len(between), name)
        known = list(map(str, between))
    return [*known, None] if None in periods else known


def _natural(period: Any) -> list[tuple[float, str]]:
    """So that week 9 comes before week 10, and March before April."""
    if isinstance(period, int | float):
        return [(period, "")]
    text = period.isoformat() if isinstance(period, date) else str(period)
    if (named := _NAMED_MONTH.fullmatch(text)) and named["name"].lower() in _MONTHS:
        text = f"{named['before'] or named['after']}-{_MONTHS[named['name'].lower()]}"
    pieces = re.split("([0-9]+)", text)
    return [(int(piece), "") if at % 2 else (np.inf, piece) for at, piece in enumerate(pieces)]
