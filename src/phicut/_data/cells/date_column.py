"""A table's column of dates, or of anything that says when each row arose."""

import numpy as np
import polars as pl

from phicut._arrays import Array
from phicut._data.cells import dates, numbers
from phicut._data.cells.columns import NumberColumn, cells_of, check_flat
from phicut._data.table import Table
from phicut._errors import InputError, counted, excerpt, refusal
from phicut._messages import Message

MONTH = r"^\s*[0-9]{4}-(0[1-9]|1[0-2])\s*$"


class DateColumn:
    """Reads one column batch by batch, as seconds since 1970.

    Whether day or month comes first is settled by the whole column, or else by ``usual``.
    """

    def __init__(self, table: Table, name: str, usual: str | None = None) -> None:
        self.table, self.name, self.usual = table, name, usual
        self.pattern = table.options.date_format
        if self.pattern is not None:
            dates.check_pattern(self.pattern)
        self.order: str | None = None
        self.otherwise = ""  # the template of one more remedy for a cell with no date
        self._numbers = NumberColumn(table, name)

    def holds_dates(self, cells: pl.Series) -> bool:
        """Whether nearly all of these cells are dates."""
        if cells.dtype in (pl.Date, pl.Datetime):
            return True
        if cells.dtype != pl.String and not (self.pattern and cells.dtype.is_integer()):
            return False
        if not self.pattern and not dates.may_hold_dates(cells).any():
            return False
        text = self._trimmed(cells).drop_nulls()
        # Text that is something else shows that in its first cells.
        if dates.Spellings(text.unique(maintain_order=True).head(200), self.pattern).share < 0.2:
            return False
        found = dates.Spellings(text, self.pattern)
        read = max(found.seconds(text, order).count() for order in found.readings)
        return found.share >= numbers.MOSTLY or (
            found.share >= 0.5 and read >= min(numbers.MOSTLY * len(text), len(text) - 1) > 1
        )

    def read(self, frame: pl.DataFrame, start: int) -> pl.Series:
        """Return floats, with null for missing. ``start`` rows came before."""
        cells = cells_of(frame, self.name)
        if cells.dtype in (pl.Date, pl.Datetime):
            return cells.dt.epoch("s").cast(pl.Float64)
        text = self._trimmed(cells)
        found = dates.Spellings(text, self.pattern)
        if not found.share and self._numbers.holds_numbers(cells):
            return self._from_numbers(frame, start)
        if self.order is None and found.swappable.any():
            self.order = self._settle_order()
        if found.names_zone:
            self.table.guess("the times of {!r} as on the clock, whatever their zone", self.name)
        seconds = found.seconds(text, self.order)
        self._check(text, seconds, start)
        return seconds

    def _trimmed(self, cells: pl.Series) -> pl.Series:
        return numbers.trimmed(cells, self.table.options, numeric=True)

    def _from_numbers(self, frame: pl.DataFrame, start: int) -> pl.Series:
        values = pl.Series(self._numbers.read_floats(frame, start)).fill_nan(None)
        if not values.count() or (found := dates.from_numbers(values)) is None:
            return values  # seconds already
        self._check(self._trimmed(frame[self.name]).set(values.is_null(), None), found[0], start)
        self.table.guess("the dates of {!r} as {}", self.name, found[1])
        return found[0]

    def _settle_order(self) -> str | None:
        batches = (self._trimmed(f[self.name]) for f in self.table.frames([self.name]))
        text = pl.concat(batch.unique(maintain_order=True) for batch in batches)
        found = dates.Spellings(text, self.pattern)
        order, doubtful = found.order(), found.doubtful()
        if order is None and doubtful is not None:
            if self.usual is None:
                raise refusal(
                    f"In column {self.name!r} of {self.table.name}, the day and the month of "
                    f"{excerpt(doubtful)} could swap, and the other cells do not settle it.",
                    "Give the order, as in {date_format:%d/%m/%Y} or {date_format:%m/%d/%Y}."
                    + self.otherwise,
                )
            template = "the dates of {!r} {}, as the model's were ({date_format})"
            self.table.guess(template, self.name, self.usual)
            return self.usual
        if order is not None and found.given is None:
            self.table.guess("the dates of {!r} {} ({date_format})", self.name, order)
        return order

    def _check(self, text: pl.Series, seconds: pl.Series, start: int) -> None:
        if not len(bad := (seconds.is_null() & text.is_not_null()).arg_true()):
            return
        order = f" that has the {self.order}" if self.order else ""
        cause = (
            f"Column {self.name!r} has {counted(len(bad), 'row')} with no date{order}, first "
            f"{excerpt(text[bad[0]])} at {self.table.locate(start + bad[0])}."
        )
        remedy = "Correct it, give {date_format} or, if it means missing, name it with {missing}."
        raise InputError(Message("{} {}", cause, Message(remedy + self.otherwise)))


class TimeColumn:
    """Reads one column batch by batch. Dates become seconds since 1970, and missing is NaN."""

    def __init__(self, table: Table, name: str) -> None:
        cells = cells_of(table.head([name]), name)
        check_flat(name, cells, "Name a column of dates.")
        self.name = name
        self._dates, self._numbers = DateColumn(table, name), NumberColumn(table, name)
        if cells.dtype == pl.String and cells.str.contains(MONTH).any():
            self._dates.pattern = self._dates.pattern or "%Y-%m"
        self.holds_dates = self._dates.holds_dates(cells)
        self._numbers.otherwise = " If the column holds dates, give {date_format}."

    def read(self, frame: pl.DataFrame, start: int) -> Array:
        if self.holds_dates:
            return self._dates.read(frame, start).to_numpy()
        return self._numbers.read_floats(frame, start)

    def shown(self, time: float) -> str:
        if not self.holds_dates:
            return f"{time:.15g}"
        return str(np.datetime_as_string(np.datetime64(int(time), "s"), "auto"))
