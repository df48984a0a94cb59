"""Which period each row belongs to, and the periods' order."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from phicut._arrays import Array, as_column, check_lengths, is_missing
from phicut._data.cells.columns import NumberColumn, factorised, group_cells, tidied
from phicut._data.cells.date_column import MONTH, TimeColumn
from phicut._data.cells.dates import DAY
from phicut._data.cells.period_names import in_order_of_time
from phicut._data.cells.timestamps import TimestampColumn
from phicut._data.formats.typed import Typed
from phicut._data.rows import Coded
from phicut._data.table import ReadOptions, Table
from phicut._errors import InputError, listed
from phicut._labels import Label, from_text, native
from phicut._messages import Message
from phicut._rules.capacity import are_unix_times

MAX_PERIODS = 2000  # five years of days
_NEEDS_EVERY = (
    "{per} has dates, which do not say how long a period is. Give {every:'day'}, {every:'week'} or "
    "{every:'month'}."
)
_SORTS_AS_TEXT = r"^\s*[0-9]{4}-[0-9]{2}(-[0-9]{2})?\s*$"


class PeriodColumn:
    """Reads one column batch by batch. With ``every``, a period is named by its first day."""

    def __init__(self, table: Table, name: str, every: str | None) -> None:
        self.table, self.name, self.every = table, name, every
        self.times = TimeColumn(table, name)
        self._seconds = self.times.read
        self._numbers: dict[Label, int] = {}
        if every is not None and not self.times.holds_dates:
            cells, timestamps = group_cells(table.head([name]), name), TimestampColumn(table, name)
            if NumberColumn(table, name).holds_numbers(cells):
                self._seconds = timestamps.read
            elif cells.count():
                raise timestamps.no_dates()
            else:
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
        seconds = self._seconds(frame, start)
        moments = seconds if self.every is None else seconds // DAY * DAY
        distinct, codes = factorised(pl.Series(moments).fill_nan(None).cast(pl.Int64))
        check_count(len(distinct) if self.every is None else 0, self.name)
        return Coded(codes, [None if at is None else self._named(at) for at in distinct])

    def read_numbers(self, frame: pl.DataFrame, start: int) -> Array:
        """A number for each row's period that is the same in every batch, or NaN for none."""
        if self.every is None and self.times.holds_dates:
            self._check_months(frame)
        codes, periods, _ = self.read(frame, start)
        known = self._numbers
        numbers = [np.nan if p is None else known.setdefault(p, len(known)) for p in periods]
        check_count(len(known), self.name)
        if self.every is None and are_unix_times(known):
            raise InputError(
                Message(_NEEDS_EVERY + " If they are codes, put a letter before each.")
            )
        return np.asarray(np.array(numbers, np.float64)[codes])

    def _check_months(self, frame: pl.DataFrame) -> None:
        """Were each date or time a period with a whole capacity, every row might be flagged."""
        cells = group_cells(frame, self.name)
        if cells.dtype != pl.String or not cells.str.contains(MONTH).any():
            raise InputError(Message(_NEEDS_EVERY))

    def _named(self, seconds: int) -> str:
        if self.every is None:
            return self.times.shown(seconds)
        days = seconds // DAY
        # 1 January 1970 was a Thursday, and a week begins on Monday.
        day = np.datetime64(days - (days + 3) % 7 * (self.every == "week"), "D")
        return str(day.astype("datetime64[M]") if self.every == "month" else day)


def period_table(values: Any, column: str, name: str, scores: Any) -> Table:
    """Periods that are in memory, in any container, as a table for `PeriodColumn`."""
    cells = as_series(values, column)
    check_lengths({"the scores": scores, column: cells})  # type: ignore[dict-item]
    return Typed(cells.to_frame(column).lazy(), name, ReadOptions(typed_by_hand=False))


def as_series(values: Any, name: str) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    column = as_column(values, name)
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


def in_order(
    periods: Collection[Any], every: str | None, name: str, notes: list[str]
) -> list[Label]:
    """``periods`` come in the order of the rows. If that must be kept, a note is added.

    Dates that were cut get their empty periods too. The rows with no period come last.
    """
    known = [period for period in periods if period is not None]
    if every is not None and known:
        first, last = np.datetime64(min(known)), np.datetime64(max(known))
        between = np.arange(first, last + 1, 7 if every == "week" else 1)
        check_count(len(between), name)
        known = list(map(str, between))
    elif (ordered := in_order_of_time(known)) is not None:
        known = ordered
    else:
        notes.append(
            f"The names in {name!r} do not show which period came first, so they are in the order "
            f"of the rows: {listed(known)}. If that is wrong, give dates."
        )
    return [*known, None] if None in periods else known
