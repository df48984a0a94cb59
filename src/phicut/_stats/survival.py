"""Kaplan and Meier's curve for some rows, at times too far apart to give away any one of them."""

import math
from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._rules.base import FEWEST_SHOWN
from phicut._stats.design import FollowUp

_STEPS, _TICKS = 80, 6  # at most, in a curve and in its numbers at risk


class SurvivalCurve(NamedTuple):
    """Both kinds of time run from 0 to the horizon."""

    times: Array
    event_free: Array
    ticks: Array
    at_risk: Array  # at each tick; NaN where it would tell when one of a few rows left


def survival_curve(rows: FollowUp, horizon: float) -> SurvivalCurve | None:
    """None if the rows are too few to show, or if their risk by the horizon is unknown."""
    if np.isnan(rows.event_times).any() or not _hides_each(rows.units, rows.copies):
        return None
    events = _in_order(rows, rows.event_times, np.isfinite(rows.event_times))
    times = _round_times(horizon, _STEPS)
    ends = np.append(0, np.searchsorted(events.event_times, times[1:], side="right"))
    shown = _far_enough(ends, events.event_units, events.event_copies)
    risks = np.append(0, np.cumsum(events.mass))[ends] / rows.mass.sum()

    leaving, ticks = _in_order(rows, rows.times, slice(None)), _round_times(horizon, _TICKS)
    left = np.append(np.searchsorted(leaving.times, ticks), len(leaving.times))
    at_risk = np.append(np.cumsum(leaving.rows[::-1])[::-1], 0)[left].round()
    at_risk[~_far_enough(left, leaving.units, leaving.copies)] = np.nan
    return SurvivalCurve(times[shown], 1 - risks[shown], ticks, at_risk[:-1])


def _in_order(rows: FollowUp, times: Array, among: Array | slice) -> FollowUp:
    chosen = np.arange(len(times))[among]
    return rows.take(chosen[np.argsort(times[chosen])])


def _round_times(horizon: float, most: int) -> Array:
    """The last before the horizon is at least half a step from it."""
    unit = 10.0 ** math.floor(math.log10(horizon / most))
    step = next(unit * size for size in (1, 2, 2.5, 5, 10) if unit * size * most >= horizon)
    return np.append(np.arange(0, horizon - step / 2, step), horizon)


def _far_enough(ends: Array, units: Array, copies: Array) -> Array:
    """Which ``ends`` to keep, with none or several units between them. The outer two are kept."""

    def apart(first: int, last: int) -> bool:
        between = slice(ends[first], ends[last])
        return ends[first] == ends[last] or _hides_each(units[between], copies[between])

    kept, last = [0], len(ends) - 1
    for at in range(1, last):
        if apart(kept[-1], at):
            kept.append(at)
    while len(kept) > 1 and not apart(kept[-1], last):
        kept.pop()
    return np.isin(np.arange(len(ends)), [*kept, last])


def _hides_each(units: Array, copies: Array) -> bool:
    return bool(copies[np.unique(units, return_index=True)[1]].sum() >= FEWEST_SHOWN)
