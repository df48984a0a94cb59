"""What `bayes_classifier` returns."""

from dataclasses import dataclass
from typing import Any

from phicut._arrays import Array
from phicut._report import phrases
from phicut._report.summary import Block, Lead
from phicut._results.base import Result
from phicut._results.figures import every_metric
from phicut._rules.argmax import MulticlassRule
from phicut._rules.threshold import ThresholdRule
from phicut._search.goal import Goal
from phicut.metrics._catalog import mcc, title_of
from phicut.metrics._counts import Counts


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
                phrases.counts_table(self.rule._needs.subjects, self.counts),
            ]
        values = {**every_metric(self.counts, Goal(mcc)), self.metric: self.value}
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
