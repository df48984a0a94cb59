"""A column of numbers that are said to be dates, whose size shows what they count."""

from typing import NamedTuple

import numpy as np
import polars as pl

from phicut._arrays import Array
from phicut._data.cells import dates
from phicut._data.cells.columns import NumberColumn
from phicut._data.table import Table
from phicut._errors import InputError, refusal

# 1990 to 2100, in seconds since 1970. So no two units overlap, and Excel's days are told from
# those that R and Stata count since 1970 and 1960.
_EARLIEST, _LATEST = 631_152_000, 4_102_444_800
_MONTH_TO_HOUR = "(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])([01][0-9]|2[0-3])"
# yyyymmddhh and yymmddhhmm, which are as large as seconds since 1970.
_TEN_DIGITS = f"^(19|20)[0-9]{{2}}{_MONTH_TO_HOUR}$", f"^[0-9]{{2}}{_MONTH_TO_HOUR}[0-5][0-9]$"


class _Unit(NamedTuple):
    name: str
    per_day: float | None  # None for digits that spell the date
    at_1970: int = 0

    def seconds(self, values: Array) -> Array:
        """NaN for a number that is no likely date in this unit."""
        if self.per_day is None:
            digits = pl.Series(values).cast(pl.Int64, strict=False).cast(pl.String)
            days = digits.str.extract("^((?:19|20)[0-9]{6})$").str.to_date("%Y%m%d", strict=False)
            return days.dt.epoch("s").cast(pl.Float64).to_numpy()
        seconds = (values - self.at_1970) / (self.per_day / dates.DAY)
        return np.where((seconds >= _EARLIEST) & (seconds < _LATEST), seconds.round(4), np.nan)


_UNITS = (
    _Unit("seconds since 1970, in UTC", dates.DAY),
    _Unit("milliseconds since 1970, in UTC", dates.DAY * 1e3),
    _Unit("microseconds since 1970, in UTC", dates.DAY * 1e6),
    _Unit("nanoseconds since 1970, in UTC", dates.DAY * 1e9),
    _Unit("Excel's days since 1900", 1, 25_569),
    _Unit("yyyymmdd", None),
)


class TimestampColumn:
    """Reads one column batch by batch, as seconds since 1970. Missing is NaN."""

    def __init__(self, table: Table, name: str) -> None:
        self.table, self.name = table, name
        self._numbers = NumberColumn(table, name)
        self._unit: _Unit | None = None

    def read(self, frame: pl.DataFrame, start: int) -> Array:
        values = self._numbers.read_floats(frame, start)
        if not (present := ~np.isnan(values)).any():
            return values
        unit = self._unit = self._unit or self._settle_unit(values[present])
        seconds = unit.seconds(values)
        for row in np.flatnonzero(present & np.isnan(seconds))[:1].tolist():
            raise refusal(
                f"Column {self.name!r} holds dates as {unit.name}, but {values[row]:.15g} at "
                f"{self.table.locate(start + row)} is no likely date.",
                "Correct it or, if it means missing, name it with {missing}.",
            )
        return seconds

    def no_dates(self) -> InputError:
        return refusal(
            f"Column {self.name!r} of {self.table.name} holds no dates that can be recognised, so "
            "it cannot be cut into periods.",
            "To take each value as a period, leave out {every}. If they are dates, give "
            "{date_format}, or write them as in 2025-01-31.",
        )

    def _settle_unit(self, values: Array) -> _Unit:
        digits = pl.Series(values).cast(pl.Int64, strict=False).cast(pl.String)
        if not any(digits.str.contains(spelling).all() for spelling in _TEN_DIGITS):
            for unit in _UNITS:
                if np.isnan(unit.seconds(values)).mean() < 0.5:
                    self.table.guess("the dates of {!r} as {}", self.name, unit.name)
                    return unit
        raise self.no_dates()
