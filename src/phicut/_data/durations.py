"""Follow-up times in the horizon's unit. Either both state a unit, or neither does."""

import datetime
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from phicut._arrays import Array, as_column, as_numbers, is_missing
from phicut._errors import InputError, excerpt
from phicut._messages import Message
from phicut._stats.horizon import SECONDS, Horizon, duration_seconds, timedelta_seconds


class InHorizonUnit(np.ndarray[Any, Any]):
    """Times that were read before, and so are converted already."""


def as_times(values: Any, title: str, horizon: Horizon) -> Array:
    """A column that is in memory, as floats with NaN for missing."""
    column = as_column(values, title)
    if isinstance(values, InHorizonUnit):
        return column
    first = next((cell for cell in column if not is_missing(cell)), None)
    if first is None:
        return np.full(len(column), np.nan)
    if isinstance(first, datetime.date | np.datetime64):
        raise dates_error(title)
    if duration_seconds(first) is None:
        times = as_numbers(column, title).astype(float, copy=False)
        check_bare(title, horizon)
        return times
    if column.dtype.kind == "m":
        return in_unit(timedelta_seconds(column), title, horizon)
    return in_unit(seconds_of(column.tolist(), title), title, horizon)


def seconds_of(cells: Sequence[Any], title: str) -> Array:
    seconds = [np.nan if is_missing(cell) else duration_seconds(cell) for cell in cells]
    if None in seconds:
        raise InputError(
            f"{title} holds durations, and also {excerpt(cells[seconds.index(None)])}, which is "
            "none. Write each with its unit, as in '365 days'."
        )
    return np.array(seconds, float)


def in_unit(seconds: Array, title: str, horizon: Horizon) -> Array:
    if horizon.unit is None:
        template = "{0} holds durations, so the horizon needs a unit too, as in {horizon:'{1}d'} "
        raise InputError(Message(template + "for days.", title, str(horizon)))
    return seconds / SECONDS[horizon.unit]


def check_bare(title: str, horizon: Horizon) -> None:
    """For a follow-up of plain numbers, whose unit only the name of its column can state."""
    name = re.search(r"olumn '([^']*)'", title)
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name[1] if name else "")
    if horizon.unit is not None and SECONDS.keys() & map(str.lower, words) != {horizon.unit}:
        template = (
            "{} holds plain numbers, whose unit is not known, and the horizon is {}. Give "
            "{horizon!s} as a plain number too, in the unit of that column. Or, if that is {}, "
            "put the word in the column's name."
        )
        raise InputError(Message(template, title, str(horizon), horizon.unit))


def dates_error(title: str) -> InputError:
    return InputError(
        f"{title} holds dates, and a follow-up is a length of time. Give the date of each row's "
        "event or last contact, less the date of its start."
    )
