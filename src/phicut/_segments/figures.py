"""Drawing the segments side by side."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from phicut._labels import segment_name
from phicut._report.figures import BLUE, GREY, finish, largest_segments, shortened
from phicut._report.phrases import interval_heading
from phicut.metrics._catalog import title_of

_MOST_SEGMENTS = 20  # whose names fit beside one figure


def by_segment(result: Any, ax: Axes) -> None:
    """The largest segments' metrics, with their intervals."""
    shown = largest_segments(result, _MOST_SEGMENTS)
    places, segments = np.arange(len(shown)), [result.segments[value] for value in shown]
    if result.intervals is not None and shown:
        low, high = np.transpose([each.intervals[result.metric] for each in segments])
        ax.hlines(places, low, high, color=BLUE, label=interval_heading(result.confidence))
    ax.plot([each._shown(result.metric) for each in segments], places, "o", color=BLUE, ms=4)
    ax.axvline(result._reported[result.metric], color=GREY, ls=":", label="all rows together")
    names = [shortened(segment_name(value)) for value in shown]
    ax.set_yticks(places, names, fontsize="small", parse_math=False)
    ax.set(ylim=(max(len(shown), 1) - 0.5, -0.5), xlabel=title_of(result.metric))
    finish(ax, f"the {len(shown)} largest" if len(shown) < len(result.segments) else "")
