"""The order of periods that are known only by their names, such as 10/2024, Q1 2025 or week 9."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np

from phicut._arrays import Array

_YEAR = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: at for at, name in enumerate(_YEAR.split(), 1) for size in (3, 4, None)}
_TOKEN = re.compile(r"[0-9]{1,18}|[^\W\d_]+")
_ORDINAL = re.compile(r"(?<=[0-9])(st|nd|rd|th)\b")
_NUMBER, _MONTH, _DATE = "<number>", "<month>", "<date>"
# How many a year has, of the periods that these words name.
_IN_A_YEAR = {_MONTH: 12, "month": 12, "q": 4, "quarter": 4, "w": 52, "wk": 52, "week": 52}


def in_order_of_time(periods: Sequence[Any]) -> list[Any] | None:
    """None where their names do not show it. They come in the order of the rows."""
    if len(periods) < 2 or all(isinstance(period, int | float) for period in periods):
        return sorted(periods)
    parsed = [_parsed(period) for period in periods]
    if len({words for words, _ in parsed}) > 1 or not parsed[0][1]:
        return None
    words, numbers = parsed[0][0], np.array([own for _, own in parsed])
    if numbers.shape[1] == 1:
        order = _within_a_year(numbers[:, 0], max(_IN_A_YEAR.get(word, 0) for word in words))
    else:
        order = _by_year(numbers)
    return None if order is None else [periods[at] for at in order]


def _parsed(period: Any) -> tuple[tuple[str, ...], list[int]]:
    """Its words, with a mark in place of each number or month, and those as numbers."""
    text = period.isoformat() if isinstance(period, date) else str(period).lower()
    if re.match("[0-9]{4}-[0-9]{2}-[0-9]{2}", text):  # a time is shown only as far as it needs
        return (_DATE,), [*map(int, re.findall("[0-9]+", text)), 0, 0, 0][:6]
    tokens = _TOKEN.findall(_ORDINAL.sub("", text))
    words = (_NUMBER if t.isdecimal() else _MONTH if t in _MONTHS else t for t in tokens)
    numbers = [_MONTHS.get(t) or int(t) for t in tokens if t.isdecimal() or t in _MONTHS]
    return tuple(words), numbers


def _within_a_year(numbers: Array, in_a_year: int) -> Array | None:
    """With no year, November, December and January run over the end of one."""
    order = np.argsort(numbers, kind="stable")
    if numbers.min() > 1 or not 0 < in_a_year <= numbers.max() <= in_a_year + (in_a_year == 52):
        return order
    steps = np.diff(numbers[order])
    if steps.max() > in_a_year / 4:
        return np.roll(order, -1 - int(steps.argmax()))
    begins_midyear = np.count_nonzero(np.diff(numbers) < 0) == 1 and numbers[-1] < numbers[0]
    return None if begins_midyear else order


def _by_year(numbers: Array) -> Array | None:
    """``numbers`` has a row for each period."""
    varying = [column for column in numbers.T if np.ptp(column)]
    if len(varying) < 2 or _is_year(numbers[:, 0]):
        return np.lexsort(numbers.T[::-1])
    if len(varying) == 2:
        for year, part in (varying, varying[::-1]):
            # Two digits are a year only if they could be no month, and run on with no gap.
            short = part.max() <= 12 < year.min() and np.ptp(year) < len(set(year)) <= 10
            if short or (_is_year(year) and not _is_year(part)):
                return np.lexsort([part, year])
    return None


def _is_year(numbers: Array) -> bool:
    return bool(numbers.min() >= 1900 and numbers.max() < 2200)
