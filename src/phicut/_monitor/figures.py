"""Drawing what `monitor` found, period by period."""

import functools

import numpy as np
from matplotlib.axes import Axes

from phicut._monitor.findings import Findings
from phicut._monitor.wording import titled
from phicut._report.figures import BLUE, GREY, ORANGE, finish
from phicut._report.parts import Draw
from phicut._rules.base import FEWEST_SHOWN
from phicut.metrics._constraints import parse_with_labels

_MOST_TICKS, _LONGEST_TICK = 6, 16
_MARKS = {
    "stable": ("o", BLUE),
    "prevalence": ("s", "#1b7f5c"),
    "drift": ("^", ORANGE),
    None: (".", GREY),
}


def figures(result: Findings) -> dict[str, Draw]:
    limited = (constraint.metric.name for constraint in parse_with_labels(result.constraints))
    names = dict.fromkeys(["flag_rate", "undecided", result.metric, "prevalence", *limited])
    return {
        titled(name): functools.partial(over_time, name=name)
        for name in names
        if name in result.estimates
    }


def over_time(result: Findings, ax: Axes, name: str) -> None:
    periods = result.periods or (result,)
    at = np.arange(len(periods))
    values = np.array([period.estimates[name] for period in periods])
    low, high = np.transpose([period.intervals[name] for period in periods])
    size = float(np.clip(120 / len(periods), 1.5, 5))
    ax.vlines(at, low, high, color="#b9c7d6", lw=size / 2)
    ax.axhline(result.expected[name], color=GREY, ls=":", label="reference")
    for limit in parse_with_labels(result.constraints):
        if limit.metric.name == name and not result.labels:
            ax.axhline(limit.limit, color=ORANGE, ls="--", lw=1, label=limit.text)
    for status, (marker, colour) in _MARKS.items():
        own = [period.status == status and period.n_rows > 0 for period in periods]
        if any(own):
            ax.plot(at[own], values[own], marker, color=colour, ms=size, label=status or "too few")
    seen = np.array([(period.observed_metrics or {}).get(name, np.nan) for period in periods])
    seen[[period.n_labelled < FEWEST_SHOWN for period in periods]] = np.nan
    if name not in ("flag_rate", "undecided") and not np.isnan(seen).all():
        ax.plot(at, seen, "x", color="#1b1b1b", ms=size, label="by the labels")
    ticks = at[:: -(-len(at) // _MOST_TICKS)]
    names = [periods[t]._name[:_LONGEST_TICK] if result.periods else "new rows" for t in ticks]
    ax.set_xticks(ticks, names, rotation=30, ha="right", parse_math=False)
    ax.set_xlim(-0.5, len(at) - 0.5)
    finish(ax, titled(name))
