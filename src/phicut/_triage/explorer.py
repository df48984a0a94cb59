"""The part of the page on which a reader moves two cuts."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from phicut._report import phrases
from phicut._report.axis import ScoreAxis
from phicut._report.figures import BLUE, finish, mark_cuts
from phicut._report.parts import Explorer
from phicut._report.stops import Stops
from phicut._search.lookup import edge_of
from phicut._threshold.explorer import spelled_cuts, where_defined
from phicut.metrics._catalog import CATALOG, get, title_of
from phicut.metrics._constraints import parse_constraints
from phicut.metrics._counts import at_prevalence


def two_cuts(result: Any, caution: str, budget: float | None) -> Explorer:
    """Each cut's figures are worked out here. The page's script adds those of the zones."""
    profile, rule = Stops.of_result(result), result.rule
    cells, axis = profile.cells, ScoreAxis.of(profile, for_classes=True)
    counts, higher = at_prevalence(profile.counts, result.prevalence), rule.direction == "higher"
    below = np.column_stack([np.zeros(2), cells.mass.cumsum(axis=1)])

    def shown(name: str) -> list[str]:
        return [*map(phrases.figure, where_defined(name, get(name)(*counts), counts).tolist())]

    def described(side: str, cut: Any, constraints: tuple[str, ...]) -> dict[str, Any]:
        chosen, thresholds = (
            edge_of(cut._exact_for(np.dtype(profile.dtype)), cells),
            [*profile.cuts],
        )
        thresholds[chosen] = cut.threshold
        met = [c.admits(c.metric(*counts)) for c in parse_constraints(constraints)]
        names = result._names_by_cut()[side]
        return {
            "title": side.replace("_", " "),
            "chosen": chosen,
            "thresholds": spelled_cuts(thresholds),
            "titles": [title_of(name) for name in names],
            "metrics": [shown(name) for name in names],
            "feasible": np.all([np.ones(len(thresholds), bool), *met], axis=0).tolist(),
        }

    def line(name: str) -> str:
        pairs = zip(100 * axis.places, 100 - 100 * get(name)(*counts), strict=True)
        return " ".join(f"{x:.2f},{y:.2f}" for x, y in pairs)

    outer = described("ruling_out", rule._ruling_out, result.rule_out)
    inner = described("ruling_in", rule._ruling_in, result.rule_in)
    data = {
        "rule": rule,
        "labels": rule._labels[:: 1 if higher else -1],
        "caution": caution,
        "budget": budget,
        "prevalence": result.prevalence,
        "cuts": [outer, inner] if higher else [inner, outer],
        "places": axis.places.round(5).tolist(),
        "below": below.tolist(),
        "lines": {name: line(name) for name in ("recall", "specificity")},
        "ticks": [(100 * float(axis.place(at)), text) for at, text in axis.ticks().items()],
        "across": axis.title(f"cut on {rule._ruling_in._subject()}"),
    }
    return Explorer("_triage/explorer.html", data, _two_rates)


def _two_rates(result: Any, ax: Axes) -> None:
    """Sensitivity and specificity against the cut, between which a triage rule's zone lies."""
    stops = Stops.of_result(result)
    counts, axis = stops.counts, ScoreAxis.of(stops, for_classes=True)
    for name, colour, dashes in (("recall", BLUE, "-"), ("specificity", "#1b7f5c", ":")):
        ax.plot(axis.scores, CATALOG[name](*counts), color=colour, ls=dashes, label=title_of(name))
    mark_cuts(result, ax, axis, f"cut on {result.rule._ruling_in._subject()}")
    finish(ax, "on these rows")
