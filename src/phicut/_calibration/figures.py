"""Drawing a fitted curve from score to risk."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from phicut._labels import segment_name
from phicut._report.axis import ScoreAxis
from phicut._report.figures import (
    LINE_STYLES,
    finish,
    largest_segments,
    risk_curve,
    score_scale,
)
from phicut._report.stops import Stops


def fitted_curve(result: Any, ax: Axes) -> None:
    axis = risk_curve(result._fitted, result.confidence, _stops_of_curve(result), ax)
    score_scale(ax, axis, result.score_column or "score")
    finish(ax, f"share truly {result.positive}")


def curves_by_segment(result: Any, ax: Axes) -> None:
    axis = ScoreAxis.of(_stops_of_curve(result), for_classes=True)
    across, shown = axis.score(np.linspace(0, 1, 200)), largest_segments(result, len(LINE_STYLES))
    lines = [
        ax.plot(across, result.segments[value]._curve(across), color=colour, ls=dashes)[0]
        for value, (colour, dashes, _) in zip(shown, LINE_STYLES, strict=False)
    ]
    score_scale(ax, axis, result.score_column or "score")
    finish(ax, f"probability of {result.positive}", lines, [*map(segment_name, shown)])


def _stops_of_curve(result: Any) -> Stops:
    cells = result._fitted.cells
    return Stops.of_cells(cells, cells.rows.sum(axis=1))
