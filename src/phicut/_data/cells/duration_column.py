"""A table's column of follow-up times."""

import numpy as np
import polars as pl

from phicut._arrays import Array
from phicut._data import durations
from phicut._data.cells import numbers
from phicut._data.cells.columns import NumberColumn, cells_of, check_flat, factorised
from phicut._data.cells.date_column import DateColumn
from phicut._data.table import Table
from phicut._errors import InputError
from phicut._stats.horizon import Horizon, duration_seconds


class DurationColumn:
    """Reads one column batch by batch, in the horizon's unit. Missing is NaN."""

    def __init__(self, table: Table, name: str, title: str, horizon: Horizon) -> None:
        self.table, self.name, self.title, self.horizon = table, name, title, horizon
        self._numbers = NumberColumn(table, name)

    def read(self, frame: pl.DataFrame, start: int) -> Array:
        cells = cells_of(frame, self.name)
        check_flat(self.name, cells, "Name a column of times.")
        if cells.dtype == pl.Duration:
            return durations.as_times(cells, self.title, self.horizon)
        if not cells.dtype.is_numeric():
            text = numbers.trimmed(cells, self.table.options, numeric=True)
            first = text.drop_nulls().head(1)
            if len(first) and duration_seconds(first[0]) is not None:
                values, codes = factorised(text)
                seconds = durations.seconds_of(values.to_list(), self.title)[codes]
                return durations.in_unit(seconds, self.title, self.horizon)
            if not self._numbers.holds_numbers(first) and self._holds_dates(cells):
                raise durations.dates_error(self.title)
        return self._plain(frame, start)

    def _holds_dates(self, cells: pl.Series) -> bool:
        return DateColumn(self.table, self.name).holds_dates(cells)

    def _plain(self, frame: pl.DataFrame, start: int) -> Array:
        times, sides = self._numbers.read_floats(frame, start), self._numbers.sides
        if self._numbers.unit or sides is not None:
            found = f"numbers in {self._numbers.unit!r}" if sides is None else "limits, as in >60"
            raise InputError(
                f"{self.title} holds {found}. Write plain numbers, or durations such as "
                "'365 days' or '1.5 years', and let the status say which are censored."
            )
        if not np.isnan(times).all():
            durations.check_bare(self.title, self.horizon)
        return times
