"""`optimize`: the best cut on the rows at hand."""

from typing import Any

from phicut._data.arguments import make_sample
from phicut._data.sample import Columns
from phicut._labels import Label
from phicut._results.cautions import direction_warnings
from phicut._search.exact import Cut, best_cut
from phicut._search.focus import Focus
from phicut._search.goal import Goal
from phicut._stats.options import Options, PrevalenceLike
from phicut._threshold.measuring import as_reported
from phicut._threshold.optimum import Diagnostics, Optimum
from phicut.metrics._catalog import MetricLike
from phicut.metrics._constraints import ConstraintsLike
from phicut.metrics._counts import Counts, at_prevalence
from phicut.metrics._derivative import delta


def optimize(
    y_true: Any,
    y_score: Any,
    *,
    metric: MetricLike | None = None,
    sample_weight: Any = None,
    pos_label: Label = None,
    direction: str | None = None,
    constraints: ConstraintsLike = (),
    prevalence: PrevalenceLike = None,
    data: Any = None,
) -> Optimum:
    """Find the threshold that is best on these rows, exactly.

    Equal scores are never separated. Among cuts that are equally good, the one that flags
    the fewest rows wins.

    Parameters
    ----------
    y_true : array-like of shape (n,), or a column's name
        Labels of two classes.
    y_score : array-like of shape (n,), or a column's name
        Any real numbers, infinities included. NaN is an error.
    metric : str, Metric or callable
        A name such as ``"f1"``, ``"fbeta:2"`` or ``"cost:fp=1,fn=20"``, or a vectorised
        function of ``(tp, fp, fn, tn)``.
    sample_weight : array-like of shape (n,), or a column's name
        A row of weight 0 is absent.
    pos_label
        The class to flag. It may be left out for 0/1, -1/1 and booleans.
    direction : {"higher", "lower", "auto"}
        Flag ``score >= threshold``, ``score <= threshold``, or whichever is better.
    constraints : str or sequence of str
        Such as ``"precision>=0.8"``. All must hold on these rows.
    prevalence : float, or the result of `estimate_prevalence`
        The share of positives where the rule will be used, if it differs from these rows'.
    data : path, glob or data frame
        Where to find the named columns.

    Returns
    -------
    Optimum

    Raises
    ------
    InputError
        If the input cannot be used.
    InfeasibleError
        If no cut meets the constraints.

    References
    ----------
    Boughorbel, Jarray and El-Anbari (2017). Optimal classifier for imbalanced data using
    Matthews Correlation Coefficient metric. PLoS ONE 12(6), e0177678.

    Examples
    --------
    >>> best = optimize(["well", "ill", "well", "ill", "ill"], [1, 4, 5, 7, 9], pos_label="ill")
    >>> best.rule.threshold, round(best.value, 3)
    (6.0, 0.667)
    >>> best.counts
    Counts(tp=2, fp=0, fn=1, tn=2)
    """
    options = Options.among(locals())
    goal, columns = options.goal, Columns(y_true, y_score, sample_weight)
    sample = make_sample(columns, options, data, Focus(goal, only_best=True))
    warnings = sample.notes + direction_warnings(sample, goal)
    cut = best_cut(sample.source, goal)
    counts = as_reported(cut.counts, sample)
    return Optimum(
        rule=sample.rule(cut.threshold(sample.source.dtype), cut.direction),
        value=float(goal.value(counts)),
        counts=counts,
        diagnostics=_diagnose(cut, counts, goal),
        metric=goal.metric.name,
        constraints=tuple(constraint.text for constraint in goal.constraints),
        prevalence=goal.prevalence,
        warnings=warnings,
    )


def _diagnose(cut: Cut, counts: Counts, goal: Goal) -> Diagnostics:
    tied = 0.0 if cut.last_flagged is None else cut.cells.mass[:, cut.last_flagged].sum()
    in_field = at_prevalence(counts, goal.prevalence)
    break_even = None if goal.constraints else delta(goal.metric, in_field)
    return Diagnostics(break_even, float(tied / sum(counts)))
