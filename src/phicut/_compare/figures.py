"""Drawing rival scores together."""

from typing import Any

from matplotlib.axes import Axes

from phicut._report.figures import LINE_STYLES, finish_roc, legend
from phicut._report.phrases import figure
from phicut._report.stops import Stops
from phicut.metrics._catalog import CATALOG, title_of


def rival_rocs(comparison: Any, ax: Axes) -> None:
    """The winner comes first. Scores beyond those that styles can tell apart are grey."""
    results = comparison.results
    names = sorted(results, key=lambda name: (name != comparison.best, -results[name].auc))
    handles, labels, rates = [], [], []
    for at, name in enumerate(names):
        profile = Stops.of_result(results[name])
        x, y = (CATALOG[rate](*profile.counts) for rate in ("fpr", "recall"))
        named = at < len(LINE_STYLES)
        colour, dashes, marker = LINE_STYLES[at] if named else ("#bbbbbb", "-", ".")
        style: Any = {"color": colour, "ls": dashes, "marker": marker, "zorder": 2 + named}
        label = f"{name} (AUC {figure(results[name].auc)})"
        (line,) = ax.plot(x, y, markevery=[profile.chosen], clip_on=False, label=label, **style)
        rates.append(x[profile.chosen])
        if at <= len(LINE_STYLES):
            handles.append(line)
            labels.append(label if named else "the other scores")
    ax.set_xlabel(title_of("fpr"))
    finish_roc(ax, rates[0])
    legend(ax, [*handles, ax.lines[-1]], [*labels, "chance"])
