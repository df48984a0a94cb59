"""`bayes_classifier`: the theorem, from probabilities alone."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from phicut._arrays import Array, as_matrix, check_paired, names_of, read_only, reject_nan
from phicut._classes.result import counts_table
from phicut._data.arrays import column_name
from phicut._data.probabilities import as_probabilities
from phicut._data.request import Columns, has_columns
from phicut._errors import InputError
from phicut._report import phrases
from phicut._report.summary import Block, Lead
from phicut._results.base import Result
from phicut._results.metrics import every_metric
from phicut._results.remembering import with_memory
from phicut._rules.argmax import MulticlassRule, choices
from phicut._rules.pair import PairRule
from phicut._rules.threshold import ThresholdRule
from phicut._search.cells import Batch, Cells
from phicut._search.exact import best_cut
from phicut._search.goal import DIRECTIONS, Goal
from phicut._search.multiclass.line_search import Points
from phicut._search.multiclass.offsets import are_probabilities, best_rule
from phicut._search.relaxed import relaxed_optimum
from phicut._search.source import ArraySource
from phicut._stats.options import Options
from phicut.metrics._catalog import MetricLike, peaks_at_corners, title_of
from phicut.metrics._counts import Counts
from phicut.metrics._derivative import delta
from phicut.metrics._metric import tolerance
from phicut.metrics._multiclass import class_metric


@dataclass(frozen=True, repr=False, eq=False)
class BayesClassifier(Result):
    """The best classifier that thresholds the true probabilities.

    Attributes
    ----------
    rule : ThresholdRule
        It cuts at ``delta`` wherever that gives these decisions.
    decisions : ndarray
        1 for each flagged point, else 0.
    value : float
        The metric of those decisions, if the probabilities are true.
    counts : Counts
        The expected confusion matrix, in units of ``mass``.
    delta : float or None
        δ* = −L_γ / L_TP at the relaxed optimum; None where the metric has no derivative.
    mass_at_delta : float
        The share of the mass whose probability is δ*. The theorem assumes none.
    relaxed_value : float
        The best that any classifier gets, even one that decides at random.
    is_optimal : bool
        True when ``value`` reaches that bound, which proves that no classifier is better.
    metric : str

    For several classes, ``decisions`` are columns' numbers and ``counts`` is the confusion
    matrix. The search is local, so ``relaxed_value`` is None and ``is_optimal`` False, except
    for accuracy, balanced accuracy and costs.

    Examples
    --------
    >>> import phicut
    >>> phicut.bayes_classifier([0.2, 0.7], metric="accuracy").delta
    0.5
    """

    rule: ThresholdRule | MulticlassRule
    decisions: Array
    value: float
    counts: Any
    delta: float | None
    mass_at_delta: float
    relaxed_value: float | None
    is_optimal: bool
    metric: str

    def _summary(self) -> list[Block]:
        if not isinstance(self.counts, Counts):
            proof = "no classifier does better" if self.is_optimal else "the search is local"
            return [
                Lead(self.rule),
                f"If the probabilities are calibrated, expect {title_of(self.metric)} "
                f"{phrases.figure(self.value)}; {proof}. No label was used to check them.",
                *phrases.rule_table(self.rule),
                counts_table(self.rule._needs.subjects, self.counts),
            ]
        values = every_metric(self.counts) | {self.metric: self.value}
        title, bound = title_of(self.metric), phrases.figure(self.relaxed_value)
        proof = (
            f"no classifier gets a better {title}."
            if self.is_optimal
            else f"this is the best threshold, and the relaxed problem bounds {title} at {bound}."
        )
        blocks: list[Block] = [
            Lead(self.rule),
            f"If the probabilities are calibrated, {proof} No label was used to check them.",
            phrases.metric_table(phrases.headline_names(self.metric), {"expected": values}),
            phrases.confusion_table(self.rule, self.counts, "expected"),
        ]
        if self.delta is not None:
            share = phrases.percent(self.mass_at_delta)
            blocks.append(f"The break-even probability is {self.delta:.6g}; {share} sits at it.")
        return blocks


_AT_DELTA = 1e-8  # relative: δ* is good to nine digits
_RESTARTS = 20  # of the local search, on problems so small that each takes milliseconds


def bayes_classifier(
    eta: Any, mass: Any = None, *, metric: MetricLike | ArrayLike = "mcc"
) -> BayesClassifier:
    """Find the optimal classifier from calibrated probabilities, with no labels.

    Parameters
    ----------
    eta : array-like of shape (n,) or (n, K)
        P(y=1|x) at each point, or the probability of each class.
    mass : array-like of shape (n,)
        How common each point is. By default, all are equally so.
    metric : str, Metric or callable
        As in `optimize`.

    Returns
    -------
    BayesClassifier

    References
    ----------
    Boughorbel, Jarray and El-Anbari (2017). Optimal classifier for imbalanced data using
    Matthews Correlation Coefficient metric. PLoS ONE 12(6), e0177678.

    Examples
    --------
    >>> best = bayes_classifier([0.01, 0.1, 0.4, 0.8], mass=[80, 12, 5, 3])
    >>> best.decisions, round(best.delta, 4), best.is_optimal
    (array([0, 0, 1, 1]), 0.2859, True)
    """
    check_paired({"eta": eta, "mass": mass})
    best = (_for_classes if has_columns(eta) else _for_one_score)(eta, mass, metric)
    return with_memory(best, Columns(None, eta), Options(metric=metric))


def _for_one_score(eta: Any, mass: Any, metric: Any) -> BayesClassifier:
    chosen = Options(metric=metric).goal.metric
    probabilities, weights = as_probabilities(eta, mass)
    goal = Goal(chosen, DIRECTIONS["higher" if chosen.monotone else "auto"])
    source = ArraySource(_expected_rows(probabilities, weights))
    cut = best_cut(source, goal)
    counts = Counts(*map(float, cut.counts))
    value = float(goal.value(counts))
    atoms = source.count(None, by_score=True)
    relaxed = relaxed_optimum(atoms, goal, goal.sign * value)
    reached = relaxed.merit <= goal.sign * value + tolerance(chosen, value)
    break_even = delta(chosen, counts) if reached else relaxed.eta

    rule = ThresholdRule(cut.threshold(source.dtype), cut.direction, score_column=column_name(eta))
    at_delta = replace(rule, threshold=break_even)
    if break_even is not None and (at_delta._flags(atoms.low) == rule._flags(atoms.low)).all():
        rule = at_delta
    return BayesClassifier(
        rule=rule,
        decisions=read_only(rule.predict(probabilities)),
        value=value,
        counts=counts,
        delta=break_even,
        mass_at_delta=_share_at(atoms, break_even),
        relaxed_value=value if reached else goal.sign * relaxed.merit,
        is_optimal=reached and peaks_at_corners(chosen),
        metric=chosen.name,
    )


def _for_classes(eta: Any, mass: Any, metric: Any) -> BayesClassifier:
    matrix = as_matrix(eta, "eta", np.shape(eta)[1]).astype(np.float64)
    reject_nan(matrix, "eta")
    if not are_probabilities(matrix):
        raise InputError("Each row of eta must be probabilities that add up to 1. Normalise it.")
    weights = as_probabilities(np.full(len(matrix), 0.5), mass)[1]
    size, names = matrix.shape[1], names_of(eta)
    if size == 2:
        binary = _for_one_score(matrix[:, 1], weights, metric)
        cut: Any = binary.rule
        return replace(binary, rule=PairRule(cut.threshold, cut.direction, score_columns=names))
    chosen, points = class_metric(metric, size), Points(matrix, matrix, weights)
    restarts = _RESTARTS if len(matrix) * size**2 < 10_000 and not chosen.linear else 0
    found = best_rule(points, chosen, restarts=restarts)
    rule = MulticlassRule(tuple(range(size)), *found, names)
    decisions = choices(rule, matrix)
    confusion = points.confusion(decisions)
    value = float(chosen(confusion))
    return BayesClassifier(
        rule=rule,
        decisions=read_only(decisions),
        value=value,
        counts=read_only(confusion),
        delta=None,
        mass_at_delta=0.0,
        relaxed_value=value if chosen.linear else None,
        is_optimal=chosen.linear,
        metric=chosen.name,
    )


def _expected_rows(eta: Array, mass: Array) -> Batch:
    """Each point as a positive and a negative row, weighted by how likely each is."""
    weights = np.concatenate([mass * eta, mass * (1 - eta)])
    return Batch(np.tile(eta, 2), np.repeat([True, False], len(eta)), weights).rows(weights > 0)


def _share_at(atoms: Cells, probability: float | None) -> float:
    if probability is None:
        return 0.0
    near = np.abs(atoms.low - probability) <= _AT_DELTA * abs(probability)
    return float(atoms.mass[:, near].sum() / atoms.mass.sum())
