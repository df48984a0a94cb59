"""A fixed capacity: flagging the rows that rank first, in all or in each period."""

import numbers
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import datetime, time
from typing import Any, NamedTuple, Self

import numpy as np

from phicut._arrays import Array, check_lengths, is_missing, refuse_rows
from phicut._errors import InputError, check_choice, counted, excerpt, is_number
from phicut._labels import factorised_segments
from phicut._messages import Message

EVERY = "day", "week", "month"
_MANY_TIMES = 50  # fewer may well be the codes of teams


@dataclass(frozen=True)
class Capacity:
    """At most ``top`` rows are flagged, in all or in each period of the column ``per``."""

    top: int
    per: str | None = None
    every: str | None = None

    @classmethod
    def of(cls, top: Any, per: Any = None, every: str | None = None) -> Self | None:
        """From the options. ``per`` is a column, or its name."""
        if every is not None:
            check_choice("period", every, EVERY)
            if per is None:
                raise InputError(Message("{every} cuts a column of dates. Name it with {per}."))
        if top is None:
            if per is not None:
                raise InputError(Message("{per} needs {top}, the most rows to flag in a period."))
            return None
        if not isinstance(top, numbers.Integral) or isinstance(top, bool) or int(top) < 1:
            template = "{top!s} must be a whole number of rows, from 1, not {}."
            raise InputError(Message(template, excerpt(top)))
        name = per if isinstance(per, str | None) else getattr(per, "name", None) or "period"
        return cls(min(int(top), 2**62), None if name is None else str(name), every)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def in_words(self) -> str:
        most = f"at most {counted(self.top, 'row')}"
        if self.per is None:
            return most
        if self.every is None:
            return f"{most} for each {self.per}"
        return f"{most} in each {self.every} of {self.per}"

    def tie_warnings(self, queue: "Queue") -> list[str]:
        if not queue.n_tied:
            return []
        where = "" if self.per is None else f"In {counted(queue.n_tied, 'period')}, "
        told = f"{where}rows tie for the last place of the top {self.top:,}"
        return [f"{told[0].upper()}{told[1:]}. Those that come first in the data were flagged."]


class QueueRanking(NamedTuple):
    """How a rule's priorities fill a capacity."""

    direction: str  # whether "higher" or "lower" ones come first
    words: str  # which rows those are
    least: float | None = None  # below which a row is not flagged, even if there is room

    def admits(self, priorities: Array) -> Array:
        return np.ones(len(priorities), bool) if self.least is None else priorities >= self.least


class Queue(NamedTuple):
    """Each array has an entry for each row."""

    ranks: Array  # from 1, within the period; of equal rows the earlier comes first
    flagged: Array
    n_tied: int  # periods in which a flagged row equals one that is not

    @classmethod
    def of(cls, priorities: Array, ranking: QueueRanking, periods: Array, top: int) -> Self:
        """``periods`` are numbered from 0."""
        keys = priorities
        if ranking.direction == "higher":  # a minus would overflow some integers
            keys = -keys if keys.dtype.kind == "f" else ~keys
        order, sizes = np.lexsort([keys, periods]), np.bincount(periods)
        starts, ranks = np.cumsum(sizes) - sizes, np.empty(len(keys), np.int64)
        ranks[order] = np.arange(1, len(keys) + 1) - np.repeat(starts, sizes)
        flagged = (ranks <= top) & ranking.admits(priorities)
        beyond = starts[sizes > top] + top
        last, following = order[beyond - 1], order[beyond]
        return cls(ranks, flagged, int(np.sum(flagged[last] & (keys[last] == keys[following]))))


def numbered_periods(per: Any, scores: Array) -> Array:
    """Each distinct value of ``per`` is a period, and with None all the rows are one."""
    if per is None:
        return np.zeros(len(scores), np.intp)
    if isinstance(per, str):
        raise InputError(f"per must hold each row's period, not {excerpt(per)}. Pass the column.")
    codes, periods = factorised_segments(per, "per")
    check_lengths({"scores": scores, "per": codes})
    lacking = np.array([is_missing(period) for period in periods], bool)[codes]
    refuse_rows(lacking, "per is missing", "Drop or fill those rows.")
    if any(map(_has_time_of_day, periods)) or are_unix_times(periods):
        raise InputError(
            "per has times of day, so nearly every row would be a period by itself, and be "
            "flagged. Cut the times to days, weeks or months."
        )
    return np.asarray(codes, np.intp)


def are_unix_times(periods: Iterable[Any]) -> bool:
    """Whether they are many moments since 1990, in seconds or less, mostly under a day apart."""
    values = np.sort([float(period) for period in periods if is_number(period)])
    if len(values) < _MANY_TIMES:
        return False
    in_seconds = (values / per_second for per_second in (1, 1e3, 1e6, 1e9))
    return any(6e8 < s[0] < s[-1] < 4e9 and np.median(np.diff(s)) < 80_000 for s in in_seconds)


def _has_time_of_day(period: Any) -> bool:
    if isinstance(period, str):
        return bool(re.search(r"[0-9][-/.][0-9]+[ T](?!0?0:00(?!:0?[1-9]))[0-9]+:[0-9]", period))
    return isinstance(period, datetime) and period.time() != time()
