"""Drawing the results of one cut. Lines differ in style as well as colour."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from phicut._arrays import Array
from phicut._labels import segment_name
from phicut._report.axis import ScoreAxis
from phicut._report.parts import Draw
from phicut._report.phrases import figure, interval_heading, too_small
from phicut._report.stops import Stops
from phicut._rules.threshold import spell
from phicut._segments.curves import SegmentCurve
from phicut._stats.candidates import within_unit
from phicut._stats.risk_curve.fitting import CellRisks, FittedCurve
from phicut.metrics._catalog import CATALOG, title_of
from phicut.metrics._counts import at_prevalence, pick

BLUE, ORANGE, GREY = "#0b5cad", "#b8500a", "#666666"
_MOST_SEGMENTS = 20  # whose names fit beside one figure
_RIVAL_STYLES = list(
    zip(
        [BLUE, ORANGE, "#1b7f5c", "#8e3b96", "#1b1b1b", "#9a7b00"],
        ["-", "--", "-.", (0, (1, 1)), (0, (7, 2)), (0, (4, 1, 1, 1, 1, 1))],
        "Dos^vP",
        strict=True,
    )
)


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
    _on_scores(result, ax, axis, "threshold")
    finish(ax, title_of(result.metric))


def two_rates(result: Any, ax: Axes) -> None:
    """Sensitivity and specificity against the cut, between which a triage rule's zone lies."""
    stops = Stops.of_result(result)
    counts, axis = stops.counts, ScoreAxis.of(stops, for_classes=True)
    for name, colour, dashes in (("recall", BLUE, "-"), ("specificity", "#1b7f5c", ":")):
        ax.plot(axis.scores, CATALOG[name](*counts), color=colour, ls=dashes, label=title_of(name))
    _on_scores(result, ax, axis, "cut")
    finish(ax, "on these rows")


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
    _on_scores(result, ax, axis, rule.score_column or "score")
    finish(ax, "density within each class")


def roc(result: Any, ax: Axes) -> None:
    fpr, _ = _trace(result, ax, "fpr", "recall")
    _finish_roc(ax, fpr)


def rival_rocs(comparison: Any, ax: Axes) -> None:
    """The winner comes first. Scores beyond those that styles can tell apart are grey."""
    results = comparison.results
    names = sorted(results, key=lambda name: (name != comparison.best, -results[name].auc))
    handles, labels, rates = [], [], []
    for at, name in enumerate(names):
        profile = Stops.of_result(results[name])
        x, y = (CATALOG[rate](*profile.counts) for rate in ("fpr", "recall"))
        named = at < len(_RIVAL_STYLES)
        colour, dashes, marker = _RIVAL_STYLES[at] if named else ("#bbbbbb", "-", ".")
        style: Any = {"color": colour, "ls": dashes, "marker": marker, "zorder": 2 + named}
        label = f"{name} (AUC {figure(results[name].auc)})"
        (line,) = ax.plot(x, y, markevery=[profile.chosen], clip_on=False, label=label, **style)
        rates.append(x[profile.chosen])
        if at <= len(_RIVAL_STYLES):
            handles.append(line)
            labels.append(label if named else "the other scores")
    ax.set_xlabel(title_of("fpr"))
    _finish_roc(ax, rates[0])
    _legend(ax, [*handles, ax.lines[-1]], [*labels, "chance"])


def _finish_roc(ax: Axes, fpr: float) -> None:
    chance = np.append(0, np.geomspace(1e-9, 1, 200))
    ax.plot(chance, chance, color=GREY, ls=":", lw=1, label="chance")
    if 0 < fpr < 0.02:
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(fpr) - 1))
    ax.set_xlim(0, 1)
    finish(ax, title_of("recall"))


def decision_curve(result: Any, ax: Axes) -> None:
    profile = Stops.of_result(result)
    counts = at_prevalence(profile.counts, result.prevalence)
    tp, fp = (count / sum(counts) for count in counts[:2])
    share, risks = tp.max(), np.arange(1, 100) / 100
    if share < 0.02:  # treating all is worth something only at risks below the prevalence
        risks = np.geomspace(share / 10, 0.99, 200)
        ax.set_xscale("log")

    def benefit(edges: Any, risks: Array) -> Any:
        return tp[edges] - fp[edges] * risks / (1 - risks)

    ax.plot(risks, benefit(profile.chosen, risks), color=ORANGE, lw=2, label="this rule")
    if result.brier is not None:
        own = np.append(0, profile.thresholds[1:-1])
        edges = np.flatnonzero(own < 1)
        line = own[edges], benefit(edges, own[edges])
        ax.plot(*line, color=BLUE, ls="-.", label="score cut at each risk")
    everyone = (tp + fp).argmax()
    ax.plot(risks, benefit(everyone, risks), color=GREY, ls="--", label="treat all")
    ax.plot(risks, np.zeros_like(risks), color="black", ls=":", label="treat none")
    ax.set(xlim=(risks[0], 1), ylim=(-share / 5, 1.05 * share), xlabel="Threshold probability")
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
    axis = _risks(fitted, result.confidence, Stops.of_result(result), ax)
    _on_scores(result, ax, axis, rule.score_column or "score")
    finish(ax, f"share truly {rule.positive}")


def fitted_curve(result: Any, ax: Axes) -> None:
    axis = _risks(result._fitted, result.confidence, _stops_of_curve(result), ax)
    _score_scale(ax, axis, result.score_column or "score")
    finish(ax, f"share truly {result.positive}")


def curves_by_segment(result: Any, ax: Axes) -> None:
    axis = ScoreAxis.of(_stops_of_curve(result), for_classes=True)
    across, shown = axis.score(np.linspace(0, 1, 200)), _largest(result, len(_RIVAL_STYLES))
    lines = [
        ax.plot(across, result.segments[value]._curve(across), color=colour, ls=dashes)[0]
        for value, (colour, dashes, _) in zip(shown, _RIVAL_STYLES, strict=False)
    ]
    _score_scale(ax, axis, result.score_column or "score")
    ax.set_ylabel(f"probability of {result.positive}", parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    _legend(ax, lines, [_abridged(segment_name(value)) for value in shown])


def _stops_of_curve(result: Any) -> Stops:
    cells = result._fitted.cells
    return Stops.of_cells(cells, cells.rows.sum(axis=1))


def _largest(result: Any, most: int) -> list[Any]:
    rows = {value: each._provenance.rows for value, each in result.segments.items()}
    shown = set(sorted(rows, key=lambda value: -rows[value])[:most]) - too_small(result.segments)
    return [value for value in rows if value in shown and rows[value]]


def by_segment(result: Any, ax: Axes) -> None:
    """The largest segments' metrics, with their intervals."""
    shown = _largest(result, _MOST_SEGMENTS)
    places, segments = np.arange(len(shown)), [result.segments[value] for value in shown]
    if result.intervals is not None and shown:
        low, high = np.transpose([each.intervals[result.metric] for each in segments])
        ax.hlines(places, low, high, color=BLUE, label=interval_heading(result.confidence))
    ax.plot([each._shown(result.metric) for each in segments], places, "o", color=BLUE, ms=4)
    ax.axvline(result._reported[result.metric], color=GREY, ls=":", label="all rows together")
    names = [_abridged(segment_name(value)) for value in shown]
    ax.set_yticks(places, names, fontsize="small", parse_math=False)
    ax.set(ylim=(max(len(shown), 1) - 0.5, -0.5), xlabel=title_of(result.metric))
    finish(ax, f"the {len(shown)} largest" if len(shown) < len(result.segments) else "")


def _risks(
    fitted: FittedCurve | SegmentCurve, confidence: float, stops: Stops, ax: Axes
) -> ScoreAxis:
    """The curve with its band, and the shares that were seen in a few stretches of scores."""
    axis = ScoreAxis.of(stops, for_classes=True)
    cells, across = fitted.cells, axis.score(np.linspace(0, 1, 200))
    low, high = (end(across) for end in fitted.band(confidence))
    ax.fill_between(
        across, low, high, color=BLUE, alpha=0.15, lw=0, label=interval_heading(confidence)
    )
    ax.plot(across, fitted.curve(across), color=BLUE, label="fitted")
    if not cells.mass.any(axis=1).all():
        return axis
    n_points = int(np.clip(cells.rows.sum(axis=1).min() // 5, 4, 12))
    starts = stops.edges[stops.cells.balanced_starts(n_points)]
    middles = (cells.low / 2 + cells.high / 2).clip(axis.scores[0], axis.scores[-1])
    mass = cells.mass / cells.mass.sum()
    if (share := fitted.prevalence) is not None:
        mass = mass / mass.sum(axis=1, keepdims=True) * [[1 - share], [share]]
    total, positives, sums = (
        np.add.reduceat(part, starts) for part in (mass.sum(axis=0), mass[1], mass.sum(0) * middles)
    )
    ax.plot(sums / total, positives / total, "o", color="#1b1b1b", ms=4, label="observed")
    if within_unit(cells):
        ax.plot(across, across, color=GREY, ls=":", label="calibrated")
    if (rate := positives.sum()) < 0.02:
        ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(rate)))
    ax.set_ylim(bottom=0)
    return axis


def _abridged(name: str) -> str:
    return name if len(name) <= 24 else f"{name[:23]}…"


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


def _on_scores(result: Any, ax: Axes, axis: ScoreAxis, name: str) -> None:
    for (title, cut), dashes in zip(
        result.rule._titled_thresholds.items(), ("--", "-."), strict=False
    ):
        if cut is not None and np.isfinite(float(cut)):
            ax.axvline(float(cut), color=ORANGE, ls=dashes, label=f"{title}: {spell(cut)}")
    _score_scale(ax, axis, name)


def _score_scale(ax: Axes, axis: ScoreAxis, name: str) -> None:
    if axis.by_rank:
        ax.set_xscale("function", functions=(axis.place, axis.score))
        ticks = axis.ticks()
        crowded = max(map(len, ticks.values()), default=0) > 7
        ax.set_xticks(list(ticks), list(ticks.values()), rotation=20 if crowded else 0)
    ax.set_xlim(axis.scores[0], axis.scores[-1])
    ax.set_xlabel(axis.title(name), parse_math=False)


def finish(ax: Axes, up: str) -> None:
    ax.set_ylabel(up, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    _legend(ax)


def _legend(ax: Axes, *entries: Any) -> None:
    above: Any = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": 2, "frameon": False}
    for text in ax.legend(*entries, fontsize="small", columnspacing=1, **above).get_texts():
        text.set_parse_math(False)
