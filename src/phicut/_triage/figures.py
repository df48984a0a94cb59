"""Drawing the results of a triage rule."""

from typing import Any

from matplotlib.axes import Axes

from phicut._report.axis import ScoreAxis
from phicut._report.figures import (
    BLUE,
    finish,
    mark_cuts,
)
from phicut._report.stops import Stops
from phicut.metrics._catalog import CATALOG, title_of


def two_rates(result: Any, ax: Axes) -> None:
    """Sensitivity and specificity against the cut, between which a triage rule's zone lies."""
    stops = Stops.of_result(result)
    counts, axis = stops.counts, ScoreAxis.of(stops, for_classes=True)
    for name, colour, dashes in (("recall", BLUE, "-"), ("specificity", "#1b7f5c", ":")):
        ax.plot(axis.scores, CATALOG[name](*counts), color=colour, ls=dashes, label=title_of(name))
    mark_cuts(result, ax, axis, "cut")
    finish(ax, "on these rows")
