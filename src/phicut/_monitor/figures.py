"""Drawing what `monitor` found, period by period."""

import functools
import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from phicut._arrays import Array
from phicut._monitor.evidence import COUNTED
from phicut._monitor.findings import Findings, Period
from phicut._monitor.headline import titled
from phicut._monitor.wording import figure_by_labels
from phicut._report.figures import BLUE, GREY, ORANGE, finish, short_names
from phicut._report.parts import Draw
from phicut._rules.base import FEWEST_SHOWN
from phicut.metrics._constraints import parse_with_labels

_MOST_TICKS, _LONGEST_TICK = 6, 16
_MARKS = {
    "stable": ("o", BLUE),
    "prevalence": ("s", "#1b7f5c"),
    "drift": ("^", ORANGE),
    "worse": ("v", "#b3261e"),
    None: (".", GREY),
}


def figures(result: Findings) -> dict[str, Draw]:
    limited = (constraint.metric.name for constraint in parse_with_labels(result.constraints))
    shown = [figure_by_labels(result)] if result.n_labelled else []
    names = dict.fromkeys(["flag_rate", "undecided", result.metric, *shown, "prevalence", *limited])
    periods = result.periods or (result,)
    return {
        titled(name): functools.partial(_over_time, name=name)
        for name in names
        if not np.isnan([each.estimates.get(name, np.nan) for each in periods]).all()
        or not np.isnan(_by_the_labels(periods, name)).all()
    }


def _over_time(result: Findings, ax: Axes, name: str) -> None:
    periods = result.periods or (result,)
    at = np.arange(len(periods))
    values = np.array([period.estimates[name] for period in periods])
    low, high = np.transpose([period.intervals[name] for period in periods])
    size = float(np.clip(120 / len(periods), 1.5, 5))
    ax.vlines(at, low, high, color="#b9c7d6", lw=size / 2)
    if not np.isnan(result.expected[name]):
        ax.axhline(result.expected[name], color=GREY, ls=":", label="expected")
    for limit in parse_with_labels(result.constraints):
        if limit.metric.name == name and not result.labels:
            ax.axhline(limit.limit, color=ORANGE, ls="--", lw=1, label=limit.text)
    for status, (marker, colour) in _MARKS.items():
        own = [period.status == status and period.n_rows > 0 for period in periods]
        if not np.isnan(values[own]).all():
            ax.plot(at[own], values[own], marker, color=colour, ms=size, label=status or "too few")
    seen, low, high = _by_the_labels(periods, name)
    if name not in COUNTED and not np.isnan(seen).all():
        beside = at if np.isnan(values).all() else at + 0.2
        ax.vlines(beside, low, high, color="#1b1b1b", lw=size / 6)
        ax.plot(beside, seen, "x", color="#1b1b1b", ms=size, label="by the labels")
    ticks = at[:: math.ceil(len(at) / _MOST_TICKS)]
    names = [periods[t]._name if result.periods else "new rows" for t in ticks]
    ax.set_xticks(
        ticks, short_names(names, _LONGEST_TICK), rotation=30, ha="right", parse_math=False
    )
    ax.set_xlim(-0.5, len(at) - 0.5)
    finish(ax, titled(name))


def _by_the_labels(periods: Sequence[Period], name: str) -> Array:
    """The values and the two ends, but NaN where they would reveal a few rows' labels."""
    found = np.full((3, len(periods)), np.nan)
    for at, period in enumerate(periods):
        values, intervals = period.observed_metrics or {}, period.observed_intervals or {}
        if name in values and period.n_labelled >= FEWEST_SHOWN:
            found[:, at] = values[name], *intervals[name]
    return found
