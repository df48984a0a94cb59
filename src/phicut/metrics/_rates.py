"""The metrics that are plain shares of some rows, and when a metric has a meaning."""

import math
from typing import Any

from phicut.metrics._catalog import Builtin
from phicut.metrics._constraints import COST_PER_ROW
from phicut.metrics._counts import Counts, at_prevalence, has_both_classes
from phicut.metrics._metric import Metric

# Which of tp, fp, fn and tn are a rate's hits, and which its misses.
WITHIN_A_CLASS = {"recall": ([0], [2]), "specificity": ([3], [1]), "fpr": ([1], [3])}
WITHIN_A_CLASS |= {"fnr": ([2], [0])}
PREDICTIVE = {"precision": ([0], [1]), "npv": ([3], [2])}
OF_ALL_ROWS = {"flag_rate": ([0, 1], [2, 3]), "accuracy": ([0, 3], [1, 2])}
RATES = WITHIN_A_CLASS | PREDICTIVE | OF_ALL_ROWS

# Rows that a segment would be expected to have on a side of the cut, for none to be no accident.
_BEYOND_CHANCE = 5


def plain_rates(prevalence: float | None) -> list[str]:
    """Those that are binomial. At another prevalence, the rest mix two samples."""
    return list(RATES if prevalence is None else WITHIN_A_CLASS)


def hits_and_trials(name: str, counts: Counts) -> tuple[Any, Any]:
    hits, misses = (sum(counts[at] for at in cells) for cells in RATES[name])
    return hits, hits + misses


def is_of_no_rows(name: str, counts: Counts) -> bool:
    """A predictive value then counts as 0, but must not read as a finding."""
    return name in PREDICTIVE and not hits_and_trials(name, counts)[1]


def why_unmeasurable(
    metric: Metric, rows: Counts, *, constant: bool = False, whole: Counts | None = None
) -> str | None:
    """Why a fixed rule's counts say nothing of this metric on the population, if they do not.

    Rows of one class measure only the rates within it. Rows that all lie on one side of the cut
    may have been picked by the rule, as reviewed rows are, and measure only that side's predictive
    value, unless the rule is ``constant``. ``whole`` has all the rows, if these are a segment.
    """
    tp, fp, fn, tn = rows
    if not any(rows):
        return "there are no rows"
    # The flag rate needs no labels, and only its author knows what a custom metric needs.
    if metric.name == "flag_rate" or not (isinstance(metric, Builtin) or metric is COST_PER_ROW):
        return None
    if not has_both_classes(rows):
        if metric.name in WITHIN_A_CLASS and hits_and_trials(metric.name, rows)[1]:
            return None
        return f"no row is {'negative' if tp + fn else 'positive'}"
    if tp + fp and fn + tn:
        return None
    reason = f"the rule flags {'every' if tp + fp else 'no'} row"
    if metric.name in PREDICTIVE:
        return reason if is_of_no_rows(metric.name, rows) else None
    if constant or (whole is not None and _one_sided_by_chance(rows, whole)):
        return None
    # That a rule finds nothing, or clears nothing in a segment, is a finding that flatters no one.
    is_worst = metric.greater_is_better and metric(*rows) == 0
    return None if is_worst and (whole is not None or not tp + fp) else reason


def _one_sided_by_chance(rows: Counts, whole: Counts) -> bool:
    if not (whole.tp + whole.fp and whole.fn + whole.tn):
        return False
    recall, fpr = whole.tp / (whole.tp + whole.fn), whole.fp / (whole.fp + whole.tn)
    expected = rows.tp * (1 - recall) + rows.fp * (1 - fpr) + rows.fn * recall + rows.tn * fpr
    return bool(expected < _BEYOND_CHANCE)


def is_defined(metric: Metric, counts: Counts) -> bool:
    """Whether the rows that it is a statement about exist."""
    return why_unmeasurable(metric, counts, constant=True) is None


def measured(metric: Metric, counts: Counts, prevalence: float | None) -> float:
    """The metric at this prevalence. On rows of one class, it is NaN if it needs the other."""
    if has_both_classes(counts):
        return float(metric(*at_prevalence(counts, prevalence)))
    known = prevalence is None or metric.name in WITHIN_A_CLASS
    return float(metric(*counts)) if known and is_defined(metric, counts) else math.nan
