"""A score's discrimination and calibration as an evaluation gives them, in all and by segment."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from phicut._errors import listed
from phicut._labels import Label, segment_name
from phicut._report import phrases
from phicut._report.summary import Block, Omission, TextTable
from phicut._results.metrics import MeasuredCounts
from phicut._results.segments import abridged
from phicut._stats.calibration_intervals import calibration_intervals
from phicut._stats.intervals import Interval
from phicut._stats.reliability import Reliability
from phicut._stats.study import Study

_FEWEST = 5  # rows of each class, from which calibration is measured

ALL_ROWS = "all rows"
FAR_FROM_THE_CUT = "too few of the labels lie far from the cut"
METHOD = (
    "The observed-to-expected ratio is the share of positives over the mean score. The intervals "
    "of the slope, the intercept and the ratio's logarithm are from their linearised (sandwich) "
    "variances and Student's t, with Satterthwaite's degrees of freedom."
)


class ScoreFigure(NamedTuple):
    title: str
    heading: str  # of a column
    ideal: int | None = None


FIGURES = {
    "auc": ScoreFigure("AUC", "AUC"),
    "calibration_slope": ScoreFigure("Calibration slope", "slope", 1),
    "calibration_intercept": ScoreFigure("Calibration intercept", "intercept", 0),
    "observed_to_expected": ScoreFigure("Observed/expected ratio", "observed/expected", 1),
}
_CALIBRATION = [name for name in FIGURES if name != "auc"]


def fewest(table: MeasuredCounts) -> int:
    """The rows of the scarcer class."""
    tp, fp, fn, tn = table.rows
    return round(float(min(tp + fn, fp + tn)))


def why_no_figures(table: MeasuredCounts) -> str | None:
    """Why no score could have an AUC on these rows, if that is so."""
    tp, fp, fn, tn = table.counts
    if table.unknown:
        return table.unknown.reason
    return None if tp + fn and fp + tn else f"no row is {'negative' if tp + fn else 'positive'}"


def no_auc(reason: str | None) -> dict[str, Any]:
    return {"auc": math.nan, "auc_error": 0.0} | ({"score_reason": reason} if reason else {})


def calibration_figures(
    fit: Reliability, study: Study, table: MeasuredCounts, confidence: float
) -> dict[str, Any]:
    """As attributes of an `Evaluation`."""
    found: dict[str, Any] = fit.figures()
    if fewest(table) < _FEWEST:
        reason = f"calibration needs {_FEWEST} rows of each class"
        return {"brier": found["brier"], "score_reason": reason}
    if not fit.expected:
        return found | {"score_reason": "every score is 0"}
    found["observed_to_expected"] = fit.rounded(fit.prevalence / fit.expected)
    intervals = calibration_intervals(fit, study, confidence)
    for name, ends in zip(_CALIBRATION, intervals, strict=True):
        found[f"{name}_interval"] = ends and tuple(map(fit.rounded, ends))
    if fit.intercept is None:
        found["score_reason"] = "every score of one class is exactly 0 or 1"
    elif fit.line is None:
        alike = fit.points.odds.min() == fit.points.odds.max()
        why = "every row has the same score" if alike else "the score separates the classes"
        found["score_reason"] = f"{why}, so no slope fits best"
    return found


def figure_of(result: Any, name: str) -> tuple[float, Interval | None]:
    """One of `FIGURES` or a metric, which is NaN if it was not measured, and its interval."""
    if name not in FIGURES:
        return result._shown(name), (result.intervals or {}).get(name)
    value = getattr(result, name, None)
    return math.nan if value is None else value, getattr(result, f"{name}_interval", None)


def names_across_segments(result: Any) -> list[str]:
    """The `FIGURES` that have a meaning for its score. With no segments there are none."""
    if not result.segments:
        return []
    # One segment's scores may lie between 0 and 1 by chance, so all the rows decide if they can.
    too_coarse = result.auc_error and result.brier is None
    measured = not math.isnan(figure_of(result, "auc")[0]) and not too_coarse
    deciding = [result] if measured else list(result.segments.values())
    deciding = [each for each in deciding if not math.isnan(figure_of(each, "auc")[0])]
    if not deciding:
        return []
    return list(FIGURES) if all(each.brier is not None for each in deciding) else ["auc"]


def has_total(result: Any, name: str) -> bool:
    """Whether all the rows together have this figure, or a reason to lack it.

    A rule with a cut for each segment does not put their scores on one scale.
    """
    return (
        name not in FIGURES or result.auc is not None or bool(getattr(result, "score_reason", ""))
    )


def calibration_table(result: Any) -> list[Block]:
    rows = [["", "on these rows", phrases.interval_heading(result.confidence), "ideally"]]
    for name in _CALIBRATION:
        (value, interval), (title, _, ideal) = figure_of(result, name), FIGURES[name]
        span = phrases.span(interval) if interval else "n/a"
        rows.append([title, phrases.figure(value), span, str(ideal)])
    if result.score_reason is None:
        return [TextTable(rows)]
    if result.observed_to_expected is None:
        return [f"Its calibration is n/a: {result.score_reason}."]
    return [TextTable(rows), f"A figure is n/a, since {result.score_reason}."]


def across_segments(result: Any) -> list[Block]:
    """A table with a row for all the rows and one for each segment, and why any cell is n/a."""
    if not (names := names_across_segments(result)):
        return []
    rows = [["", *(FIGURES[name].heading for name in names)]]
    total = {ALL_ROWS: result} if has_total(result, "auc") else {}
    for title, each in [*total.items(), *_by_name(result.segments).items()]:
        rows.append([title, *(phrases.with_span(*figure_of(each, name)) for name in names)])
    small = phrases.too_small(result.segments)
    hidden = [False] * len(total) + [value in small for value in result.segments]
    told = f"The score in each segment, with its {phrases.interval_heading(result.confidence)}."
    if len(names) > 1:
        told += " Calibrated probabilities have a slope of 1, an intercept of 0 and a ratio of 1."
    shown = {value: each for value, each in result.segments.items() if value not in small}
    withheld = {value: each for value, each in result.segments.items() if value in small}
    return [
        told,
        *abridged(rows, phrases.withheld(rows, hidden, 1), len(total)),
        *_reasons(total | _by_name(shown), names),
        *map(Omission, _reasons(_by_name(withheld), names)),
    ]


def _by_name(segments: Mapping[Label, Any]) -> dict[str, Any]:
    return {segment_name(value): each for value, each in segments.items()}


def _reasons(segments: Mapping[str, Any], names: list[str]) -> list[str]:
    whose: dict[tuple[str, str], list[str]] = {}
    for title, each in segments.items():
        if any(math.isnan(figure_of(each, name)[0]) for name in names):
            reason = each.score_reason or "the scores were binned too coarsely"
            whose.setdefault(("n/a", reason), []).append(title)
        elif each.auc_interval is None:
            reason = "one of the classes has a single group or row"
            whose.setdefault(("No interval", reason), []).append(title)
    return [f"{what} in {listed(titles, 5)}: {why}." for (what, why), titles in whose.items()]
