"""Drawing rival scores together."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from phicut._report.figures import LINE_STYLES, finish, finish_roc, legend
from phicut._report.phrases import figure
from phicut._report.stops import Stops
from phicut._threshold.net_benefit import decision_axes, net_benefit, net_benefit_of_each_cut
from phicut.metrics._catalog import CATALOG, title_of
from phicut.metrics._counts import Counts, pick

_OTHERS = "the other scores"


def rival_rocs(comparison: Any, ax: Axes) -> None:
    """A rule that has no one score is only a point."""
    entries: dict[str, Any] = {}
    rates = []
    for name, result, style in _styled(comparison):
        if result._profile is None:
            counts, chosen = Counts(*np.array(result.counts)[:, None]), 0
            label, style["ls"] = name, "none"
        else:
            profile = Stops.of_result(result)
            counts, chosen = profile.counts, profile.chosen
            label = f"{name} (AUC {figure(result.auc)})"
        x, y = (CATALOG[rate](*counts) for rate in ("fpr", "recall"))
        (line,) = ax.plot(x, y, markevery=[chosen], clip_on=False, label=label, **style)
        rates.append(x[chosen])
        entries[label if len(entries) < len(LINE_STYLES) else _OTHERS] = line
    ax.set_xlabel(title_of("fpr"))
    finish_roc(ax, rates[0])
    legend(ax, [*entries.values(), ax.lines[-1]], [*entries, "chance"])


def rival_decision_curves(comparison: Any, ax: Axes) -> None:
    """A tuned score that is a probability is cut at each risk. Any other line is of one rule."""
    entries: dict[str, Any] = {}
    prevalence = comparison._provenance.prevalence
    risks = decision_axes(_counts(comparison.results[comparison.best]), prevalence, ax)
    usual = {str(line.get_label()): line for line in ax.lines}
    for name, result, style in _styled(comparison):
        if result.brier is not None and hasattr(result, "in_sample"):
            curve = net_benefit_of_each_cut(Stops.of_result(result), prevalence)
            label = f"{name}, cut at each risk"
        else:
            curve, label = (risks, net_benefit(_counts(result), prevalence, risks)), name
        (line,) = ax.plot(*curve, label=label, markevery=0.25, ms=4, **style)
        entries[label if len(entries) < len(LINE_STYLES) else _OTHERS] = line
    finish(ax, "Net benefit", [*entries.values(), *usual.values()], [*entries, *usual])


def _counts(result: Any) -> Counts:
    if result._profile is None:
        return Counts(*result.counts)
    profile = Stops.of_result(result)
    return pick(profile.counts, profile.chosen)


def _styled(comparison: Any) -> Iterator[tuple[str, Any, dict[str, Any]]]:
    """The winner comes first. Scores beyond those that styles can tell apart are grey."""
    results = comparison.results
    names = sorted(results, key=lambda name: (name != comparison.best, -(results[name].auc or 1)))
    for at, name in enumerate(names):
        named = at < len(LINE_STYLES)
        colour, dashes, marker = LINE_STYLES[at] if named else ("#bbbbbb", "-", ".")
        style = {"color": colour, "ls": dashes, "marker": marker, "zorder": 2 + named}
        yield name, results[name], style
