"""A table's column that says when each row arose: dates, or numbers such as a year."""

import numpy as np
import polars as pl

from phicut._arrays import Array
from phicut._data.cells.columns import NumberColumn, cells_of, check_flat
from phicut._data.cells.date_column import DateColumn
from phicut._data.table import Table

_MONTH = r"^\s*[0-9]{4}-(0[1-9]|1[0-2])\s*$"


class TimeColumn:
    """Reads one column batch by batch. Dates become seconds since 1970, and missing is NaN."""

    def __init__(self, table: Table, name: str) -> None:
        cells = cells_of(table.head([name]), name)
        check_flat(name, cells, "Name a column of dates.")
        self.name, self._dates, self._numbers = (
            name,
            DateColumn(table, name),
            NumberColumn(table, name),
        )
        if cells.dtype == pl.String and cells.str.contains(_MONTH).any():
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
