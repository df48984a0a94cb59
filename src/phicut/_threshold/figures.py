"""Drawing the results of one cut."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from phicut._report.axis import ScoreAxis
from phicut._report.figures import BLUE, GREY, ORANGE, finish, finish_roc, mark_cuts, risk_curve
from phicut._report.parts import Draw
from phicut._report.phrases import interval_heading
from phicut._report.stops import Stops
from phicut._results.base import check_has_profile
from phicut._stats.candidates import within_unit
from phicut._stats.risk_curve.fitting import CellRisks, FittedCurve
from phicut._threshold.net_benefit import decision_axes, net_benefit, net_benefit_of_each_cut
from phicut.metrics._catalog import CATALOG, title_of
from phicut.metrics._counts import at_prevalence, pick


def of_one_cut() -> dict[str, Draw]:
    """The page's figures for one threshold on one score."""
    return {
        "The two classes' scores": scores,
        "Calibration": calibration,
        "ROC curve": roc,
        "Precision and recall": precision_recall,
        "MCC and F1": mcc_f1,
        "Decision curve": decision_curve,
    }


def figure_for(result: Any, plot: str) -> Draw:
    """The one that `phicut.plot` has under this name."""
    check_has_profile(result)
    return {draw.__name__: draw for draw in (threshold, *of_one_cut().values())}[plot]


def threshold(result: Any, ax: Axes) -> None:
    profile = Stops.of_result(result)
    axis = ScoreAxis.of(profile)
    ax.plot(axis.scores, profile.values, color=BLUE, label="on these rows")
    if profile.band is not None:
        band = interval_heading(result.confidence)
        ax.fill_between(axis.scores, *profile.band, color=BLUE, alpha=0.15, lw=0, label=band)
    if not profile.feasible.all():
        shade: Any = {"fc": "none", "ec": "#bbbbbb", "hatch": "//", "lw": 0, "step": "mid"}
        shade |= {"transform": ax.get_xaxis_transform(), "label": "breaks a constraint"}
        ax.fill_between(axis.scores, 0, 1, where=~profile.feasible, **shade)
    if within_unit(profile.cells) and axis.scores[0] < 0.5 < axis.scores[-1]:
        ax.axvline(0.5, color=GREY, ls=":", label="0.5")
    mark_cuts(result, ax, axis, f"threshold on {result.rule._subject()}")
    finish(ax, title_of(result.metric))


def scores(result: Any, ax: Axes) -> None:
    stops, rule = Stops.of_result(result), result.rule
    cells, axis = stops.cells, ScoreAxis.of(stops, for_classes=True)
    n_bins = int(np.clip(2 * np.sqrt(cells.rows.sum(axis=1).min()), 8, 36))
    edges = np.unique(np.abs(axis.places - np.linspace(0, 1, n_bins + 1)[:, None]).argmin(axis=1))
    edges[-1] = len(cells)
    mass = np.add.reduceat(cells.mass, edges[:-1], axis=1)
    widths = np.maximum(np.diff(axis.places[edges]), 0.5 / n_bins)
    negatives, positives = mass / mass.sum(axis=1, keepdims=True) / widths
    bounds = axis.scores[edges]
    ax.stairs(negatives, bounds, fill=True, color="#c9c9c9", label=f"truly {rule.negative}")
    ax.stairs(positives, bounds, color=BLUE, lw=2, label=f"truly {rule.positive}")
    ax.set_yticks([])
    mark_cuts(result, ax, axis, rule.score_column or "score")
    finish(ax, "density within each class")


def roc(result: Any, ax: Axes) -> None:
    fpr, _ = _trace(result, ax, "fpr", "recall")
    finish_roc(ax, fpr)


def decision_curve(result: Any, ax: Axes) -> None:
    profile = Stops.of_result(result)
    own, prevalence = pick(profile.counts, profile.chosen), result.prevalence
    risks = decision_axes(own, prevalence, ax)
    ax.plot(risks, net_benefit(own, prevalence, risks), color=ORANGE, lw=2, label="this rule")
    if result.brier is not None:
        line = net_benefit_of_each_cut(profile, prevalence)
        ax.plot(*line, color=BLUE, ls="-.", label="score cut at each risk")
    finish(ax, "Net benefit")


def precision_recall(result: Any, ax: Axes) -> None:
    _trace(result, ax, "recall", "precision")
    own = pick(result._profile.counts, result._profile.chosen)
    tp, _, fn, _ = counts = at_prevalence(own, result.prevalence)
    ax.axhline((tp + fn) / sum(counts), color=GREY, ls=":", label="chance")
    finish(ax, title_of("precision"))


def mcc_f1(result: Any, ax: Axes) -> None:
    _trace(result, ax, "f1", "mcc")
    finish(ax, title_of("mcc"))


def calibration(result: Any, ax: Axes) -> None:
    profile, rule = result._profile, result.rule
    fitted = FittedCurve(CellRisks(profile.cells, profile.sizes), ("higher", "lower"), None)
    axis = risk_curve(fitted, result.confidence, Stops.of_result(result), ax)
    mark_cuts(result, ax, axis, rule.score_column or "score")
    finish(ax, f"share truly {rule.positive}")


def _trace(result: Any, ax: Axes, across: str, up: str) -> tuple[float, float]:
    """Draw one metric against another, and return the rule's point."""
    profile = Stops.of_result(result)
    counts = at_prevalence(profile.counts, result.prevalence)
    x, y = CATALOG[across](*counts), CATALOG[up](*counts)
    defined = (counts.tp + counts.fp > 0) | (across == "fpr")
    ax.plot(x[defined], y[defined], color=BLUE, label="other cuts")
    point = x[profile.chosen], y[profile.chosen]
    ax.plot(*point, "D", color=ORANGE, clip_on=False, zorder=3, label="this rule")
    ax.set_xlabel(title_of(across))
    return point
