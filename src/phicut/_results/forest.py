"""The forest plot: one figure in each segment, with its interval."""

import math
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from phicut._errors import InputError, check_choice
from phicut._labels import segment_name
from phicut._messages import Message
from phicut._report.figures import BLUE, GREY, ORANGE, finish, largest_segments, short_names
from phicut._report.parts import Draw
from phicut._report.phrases import interval_heading
from phicut._results.validation import ALL_ROWS, FIGURES, figure_of, has_total
from phicut.metrics._catalog import title_of

_MOST_SEGMENTS = 20  # whose names fit beside one figure


def forest_of(name: str) -> Draw:
    """``name`` is a metric's, or that of one of the score's figures."""
    return partial(_draw, name)


def checked_forest(result: Any, name: str) -> Draw:
    """`forest_of`, for a result and a name that a user gave."""
    if not getattr(result, "segments", None) or not hasattr(result, "_reported"):
        raise InputError(Message("A forest plot needs the result of evaluate or tune with {by}."))
    everyone = result, *result.segments.values()
    known = [n for n in FIGURES if not all(math.isnan(figure_of(each, n)[0]) for each in everyone)]
    if name in FIGURES and name not in known:
        raise InputError(f"This result has no {name}. Name another metric, such as 'mcc'.")
    check_choice("metric", name, [*known, *result._reported])
    return forest_of(name)


def _draw(name: str, result: Any, ax: Axes) -> None:
    shown = largest_segments(result, _MOST_SEGMENTS)
    titles = [segment_name(value) for value in shown]
    found = [figure_of(result.segments[value], name) for value in shown]
    if has_total(result, name):
        titles.append(ALL_ROWS)
        found.append(total := figure_of(result, name))
        ax.plot(total[0], len(shown), "D", color=ORANGE, ms=5, zorder=3)
        ax.axvline(total[0], color=ORANGE, ls=":", lw=1, label=ALL_ROWS)
    values, places = np.array([value for value, _ in found]), np.arange(len(found))
    ends = np.array([interval or (math.nan, math.nan) for _, interval in found]).reshape(-1, 2)
    if (drawn := np.isfinite(ends).all(axis=1) & ~np.isnan(values)).any():
        heading = interval_heading(result.confidence)
        ax.hlines(places[drawn], *ends[drawn].T, color=BLUE, label=heading)
    ax.plot(values[: len(shown)], places[: len(shown)], "s", color=BLUE, ms=4, label="a segment")
    for place in places[np.isnan(values)]:
        beside: Any = {"transform": ax.get_yaxis_transform(), "va": "center", "color": GREY}
        ax.text(0.02, place, "n/a", fontsize="small", **beside)
    title, _, ideal = FIGURES.get(name, (title_of(name), "", None))
    if ideal is not None:
        ax.axvline(ideal, color=GREY, ls="--", lw=1, label="ideal")
    if name == "observed_to_expected":
        _ratio_scale(ax)
    ax.set_yticks(places, short_names(titles), fontsize="small", parse_math=False)
    ax.set(ylim=(max(len(found), 1) - 0.5, -0.5), xlabel=title)
    finish(ax, f"the {len(shown)} largest" if len(shown) < len(result.segments) else "")


def _ratio_scale(ax: Axes) -> None:
    """Half and twice lie equally far from 1."""
    ax.set_xscale("log")
    low, high = ax.get_xlim()
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
