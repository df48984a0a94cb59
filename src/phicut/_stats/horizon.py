"""The horizon of a follow-up, and the durations that it and the follow-up may be given as."""

import datetime
import math
import numbers
import re
from typing import Any, Self

import numpy as np

from phicut._errors import InputError, excerpt
from phicut._messages import Message

# A year is the calendar's mean one, and a month a twelfth of it, as in NumPy.
SECONDS = {
    "years": 31_556_952,
    "months": 2_629_746,
    "weeks": 604_800,
    "days": 86_400,
    "hours": 3_600,
    "minutes": 60,
    "seconds": 1,
}
# A lone m could be months or minutes.
_SHORT = {"y": "years", "yr": "years", "mo": "months", "w": "weeks", "wk": "weeks", "d": "days"}
_SHORT |= {"h": "hours", "hr": "hours", "min": "minutes", "s": "seconds", "sec": "seconds"}
_SPELLINGS = {
    stem + plural: unit
    for stem, unit in (_SHORT | {unit[:-1]: unit for unit in SECONDS}).items()
    for plural in ("", "s")
}
# As people write one, or as pandas and Python do: "5y", "365 days 12:00:00" or "12:00:00".
_DURATION = re.compile(
    r"(?:(?P<count>[+-]?[0-9]*\.?[0-9]+)\s*(?P<unit>[a-z]+),?\s*)?"
    r"(?:\+?(?P<hours>[0-9]+):(?P<minutes>[0-5][0-9]):(?P<seconds>[0-5][0-9](?:\.[0-9]+)?))?"
)


class Horizon(float):
    """The time by which an event makes a row positive. The follow-up is read in its ``unit``.

    >>> [str(Horizon.of(given)) for given in (1826, "5y", datetime.timedelta(weeks=2))]
    ['1826', '5 years', '14 days']
    """

    unit: str | None  # a key of `SECONDS`, or None for a bare number

    def __new__(cls, value: float, unit: str | None = None) -> Self:
        horizon = super().__new__(cls, value)
        horizon.unit = unit
        return horizon

    @classmethod
    def of(cls, given: Any) -> Self:
        if isinstance(given, cls):
            return given
        if (seconds := duration_seconds(given)) is None:
            horizon = cls(_bare_number(given))
        else:
            unit = _unit_for(given, seconds)
            horizon = cls(seconds / SECONDS[unit], unit)
        if not 0 < horizon < math.inf:
            template = (
                "{horizon!s} must be a finite time above 0, not {}. Give a number in the unit of "
                "the follow-up or, if that holds durations, one such as '1826 days' or '5 years'."
            )
            raise InputError(Message(template, excerpt(given)))
        return horizon

    def __str__(self) -> str:
        number = f"{self:.15g}"
        if self.unit is None:
            return number
        return f"{number} {self.unit.removesuffix('s') if number == '1' else self.unit}"


def duration_seconds(value: Any) -> float | None:
    """None unless it is a duration, or text that spells one."""
    if isinstance(value, str):
        return _spelled_seconds(value)
    if hasattr(value, "as_py"):  # a scalar of PyArrow
        value = value.as_py()
    if isinstance(value, np.timedelta64) and (seconds := timedelta_seconds(value)) is not None:
        return float(seconds)
    return value / datetime.timedelta(seconds=1) if isinstance(value, datetime.timedelta) else None


def timedelta_seconds(values: Any) -> Any:
    """Of NumPy's durations, with NaN for a missing one. None if they state no unit."""
    unit = np.datetime_data(values.dtype)[0]
    if unit == "generic":
        return None
    return (values.astype("m8[s]") if unit in ("Y", "M") else values) / np.timedelta64(1, "s")


def _spelled_seconds(text: str) -> float | None:
    parts = _DURATION.fullmatch(text.strip().casefold())
    if parts is None or not parts[0] or (parts["unit"] and parts["unit"] not in _SPELLINGS):
        return None
    clock = sum(float(parts[unit] or 0) * SECONDS[unit] for unit in ("hours", "minutes", "seconds"))
    if not parts["unit"]:
        return clock
    return float(parts["count"]) * SECONDS[_SPELLINGS[parts["unit"]]] + clock


def _unit_for(duration: Any, seconds: float) -> str:
    """The one that it was written in, or else the longest of which it is a whole number."""
    parts = _DURATION.fullmatch(duration.strip().casefold()) if isinstance(duration, str) else None
    if parts and parts["unit"]:
        return _SPELLINGS[parts["unit"]]
    whole = (unit for unit in SECONDS if unit != "weeks" and not seconds % SECONDS[unit])
    return next(whole, "seconds")


def _bare_number(given: Any) -> float:
    """NaN if it is none."""
    if isinstance(given, bool | np.timedelta64) or not isinstance(given, str | numbers.Number):
        return math.nan
    try:
        return float(given)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return math.nan
