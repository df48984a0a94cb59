"""Dates that a frame or an array holds as text."""

from typing import Any

import numpy as np
import polars as pl

from phicut._arrays import Array, is_missing
from phicut._data.cells import dates, numbers
from phicut._data.table import ReadOptions
from phicut._errors import counted, excerpt, warn

_CONVERT = "Convert the column to dates first, as with pandas.to_datetime(column, format=...)."


def learn(column: Any, name: str) -> tuple[Array, str | None] | None:
    """If nearly all the cells are dates: their seconds, and the order of day and month."""
    text = _text(column)
    if dates.may_hold_dates(text).sum() <= text.count() / 2:
        return None
    found = dates.Spellings(text)
    if found.share < numbers.MOSTLY:
        return None
    order, doubtful = found.order(), found.doubtful()
    if order is None and doubtful is not None:
        cause = f"the day and the month of {excerpt(doubtful)} could swap"
        warn(f"{name} is taken for categories, since {cause}. {_CONVERT}")
        return None
    return found.seconds(text, order).to_numpy(), order


def read(column: Any, name: str, order: str | None) -> Array:
    text = _text(column)
    found = dates.Spellings(text)
    order = order or found.order()
    seconds = found.seconds(text, order)
    if order is None:
        seconds = seconds.set(seconds.ne_missing(found.seconds(text, dates.MONTH_FIRST)), None)
    if len(bad := text.filter(seconds.is_null()).drop_nulls()):
        cause = f"has {counted(len(bad), 'cell')} with no sure date, first {excerpt(bad[0])}"
        warn(f"{name} {cause}, taken for missing. {_CONVERT}")
    return seconds.to_numpy()


def _text(column: Any) -> pl.Series:
    cells = [None if is_missing(cell) else str(cell) for cell in np.asarray(column).tolist()]
    return numbers.trimmed(pl.Series(cells, dtype=pl.String), ReadOptions(), numeric=True)
