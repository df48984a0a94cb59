"""`optimize`: the best cut on the rows at hand."""

from dataclasses import dataclass
from typing import Any

from phicut._data.reader import make_sample
from phicut._data.request import Columns
from phicut._data.sample import Sample
from phicut._errors import warn
from phicut._labels import Label
from phicut._report import phrases
from phicut._report.summary import Block, Lead
from phicut._results.base import Record, Result
from phicut._results.cautions import cost_warnings, direction_warnings
from phicut._results.metrics import as_reported, every_metric
from phicut._results.remembering import with_memory
from phicut._rules.threshold import ThresholdRule
from phicut._search.exact import Cut, best_cut
from phicut._search.focus import Focus
from phicut._search.goal import Goal
from phicut._stats.options import Options, PrevalenceLike
from phicut.metrics._catalog import MetricLike, title_of
from phicut.metrics._constraints import ConstraintsLike
from phicut.metrics._counts import Counts, at_prevalence
from phicut.metrics._derivative import delta


@dataclass(frozen=True, eq=False)
class Diagnostics(Record):
    """How the optimum stands to the theorem.

    Attributes
    ----------
    delta : float or None
        δ*, the probability of being positive at which flagging a row neither helps nor
        harms. It is on the scale of P(y=1|x), not of the scores. None under constraints, and
        where the metric has no derivative.
    tied_mass : float
        The share of all rows that have the last flagged score.
    """

    delta: float | None
    tied_mass: float


@dataclass(frozen=True, repr=False, eq=False)
class Optimum(Result):
    """The best rule on some rows, and what it gets on those same rows.

    Attributes
    ----------
    rule : ThresholdRule
    value : float
        The metric that ``rule.predict`` gets on these rows.
    counts : Counts
        ``tp``, ``fp``, ``fn`` and ``tn``, in rows or weights, and not rescaled to a prevalence.
    diagnostics : Diagnostics
    metric, constraints, prevalence
        What was asked for.
    warnings : tuple of str

    Examples
    --------
    >>> import phicut
    >>> phicut.optimize([0, 1, 0, 1], [1, 2, 3, 4]).diagnostics.tied_mass
    0.25
    """

    rule: ThresholdRule
    value: float
    counts: Counts
    diagnostics: Diagnostics
    metric: str
    constraints: tuple[str, ...]
    prevalence: float | None
    warnings: tuple[str, ...]

    def _summary(self) -> list[Block]:
        values = every_metric(self.counts, prevalence=self.prevalence)
        values[self.metric], names = self.value, phrases.headline_names(self.metric)
        given = " with " + " and ".join(self.constraints) if self.constraints else ""
        return [
            Lead(self.rule),
            f"{self._how_good(given)} The rule was chosen on these rows, so expect less on new "
            "ones: tune says how much.",
            phrases.metric_table(names, {"on these rows": values}, self.counts),
            phrases.confusion_table(self.rule, self.counts),
            *phrases.prevalence_note(self.prevalence),
        ]

    def _how_good(self, given: str) -> str:
        return f"No cut gets a better {title_of(self.metric)} on these rows{given}."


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
        A list makes each of its labels positive, and every other label negative.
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
    options = Options.among(locals()).offering("tune")
    goal, columns = options.goal, Columns(y_true, y_score, sample_weight)
    sample = make_sample(columns, options, data, Focus(goal, only_best=True))
    return with_memory(optimize_sample(sample, options), columns, options)


def optimize_sample(sample: Sample, options: Options) -> Optimum:
    goal = options.goal
    warnings = sample.notes + direction_warnings(sample, options) + warn(*cost_warnings(options))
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
