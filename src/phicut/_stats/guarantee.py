"""Bounds that hold on the population at every candidate cut at once, for any sample size.

The allowed chance of error is shared equally among constraints and directions. Then:

- A rate that moves one way with the threshold needs one exact binomial test. If any cut that
  breaks the limit passed it, the cut on the limit would pass too.
- Precision and NPV are tested only at ranks fixed in advance, with Bonferroni's correction.
  Given the first score left out, the rows beyond it are an independent sample of that tail.
- Any other metric is taken at its worst within bands around recall and the false positive rate.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from phicut._arrays import Array
from phicut._errors import InfeasibleError, InputError
from phicut._messages import Message
from phicut._search.cells import Cells
from phicut._search.goal import Goal, peak
from phicut._stats.binomial import binomial_bound
from phicut._stats.objective import FAR, Objective
from phicut._stats.planning import advice_on_rows
from phicut.metrics._constraints import Constraint
from phicut.metrics._counts import Counts, from_rates, pick
from phicut.metrics._rates import PREDICTIVE, WITHIN_A_CLASS, hits_and_trials, plain_rates

_RANK_RATIO = 1.15  # between tested ranks; closer ones would raise Bonferroni's correction
# For fixed rates these peak at a middling prevalence, so its two ends bound them only below.
_UNIMODAL = ("mcc", "kappa", "markedness")


def tested_ranks(size: float) -> Array:
    """Ranks from 1 to ``size``, ever closer toward both ends."""
    half = np.floor(_RANK_RATIO ** np.arange(np.log(max(size / 2, 2)) / np.log(_RANK_RATIO) + 1))
    return np.unique(np.clip(np.concatenate([half, size - half, [size]]), 1, size))


def check_bounded(goal: Goal) -> None:
    for constraint in goal.constraints:
        name, floor = constraint.metric.name, constraint.side > 0 and constraint.limit >= 0
        if name in _UNIMODAL and not floor and goal.prevalence is None:
            why = f"for {name}, only a floor of 0 or more can"
            template = "{} cannot be guaranteed: {}. Change it, or give {prevalence}."
            raise InputError(Message(template, constraint.text, why))


@dataclass(frozen=True)
class Guarantee:
    """Simultaneous confidence bounds on a goal's constraints, as margins for an `Objective`."""

    goal: Goal
    confidence: float
    size: float  # rows in all
    at_any_rank: bool = False  # whether the cut cannot be put at the ranks that would be tested

    def __post_init__(self) -> None:
        check_bounded(self.goal)

    @property
    def tail(self) -> str | None:
        """The predictive value that is tested at fixed ranks. A threshold can suit only one."""
        names = (c.metric.name for c in self.goal.constraints if self.goal.prevalence is None)
        return next((name for name in names if name in PREDICTIVE and not self.at_any_rank), None)

    @property
    def error(self) -> float:
        """The chance of error that each constraint may take in each direction."""
        return (1 - self.confidence) / (len(self.goal.constraints) * len(self.goal.directions))

    def pinned(self) -> Array:
        """Where, as shares of the rows, the first score left out of each tested tail lies."""
        if self.tail is None:
            return np.empty(0)
        shares = (tested_ranks(self.size)[:-1] + 0.5) / self.size
        return np.concatenate([shares, 1 - shares])

    def margins(self, objective: Objective) -> Array:
        """For each constraint and cut, how far its bound clears its limit."""
        counts = objective.counts(objective.cells.mass)
        margins = self.margins_of(counts)
        margins[:, ~self._tested(objective, counts)] = -FAR
        return margins

    def passes_in(self, cells: Cells, cuts: Sequence[Array]) -> list[Array]:
        """Which of some cuts would pass in another study, as a `StudyTest`."""
        other, objective = replace(self, size=float(cells.mass.sum())), Objective(cells, self.goal)
        counts = objective.counts(cells.mass)
        passes = other._tested(objective, counts)[cuts[0]]
        if passes.any():
            passes[passes] = (other.margins_of(pick(counts, cuts[0][passes])) >= 0).all(axis=0)
        return [passes]

    def _tested(self, objective: Objective, counts: Counts) -> Array:
        tested = np.full(len(counts.tp), self.tail is None)
        if self.tail is not None:
            in_tail, ranks = hits_and_trials(self.tail, counts)[1], tested_ranks(self.size)
            for side in np.unique(objective.sides):
                cuts = np.flatnonzero(objective.sides == side)
                cuts = cuts[np.argsort(in_tail[cuts])]
                tested[cuts[np.searchsorted(in_tail[cuts], ranks, "right") - 1]] = True
        return tested

    def refuse(self, objective: Objective) -> NoReturn:
        some_pass = (self.margins(objective) >= 0).all(axis=0).any()
        unless = ", except by giving every row the same answer" if some_pass else ""
        advice = advice_on_rows(objective.cells, [self.goal], self.passes_in)
        raise InfeasibleError(
            f"These {self.size:,.0f} rows are too few to guarantee {self.goal.constraints_text} "
            f"with {100 * self.confidence:g}% confidence{unless}. {advice} "
            "Or relax a constraint or the confidence."
        )

    def margins_of(self, counts: Counts) -> Array:
        return np.array([c.margin(self._bound(c, counts)) for c in self.goal.constraints])

    def _bound(self, constraint: Constraint, counts: Counts) -> Array:
        name, error = constraint.metric.name, self.error
        direct = name in WITHIN_A_CLASS or (name == "flag_rate" and self.goal.prevalence is None)
        if name == self.tail:
            direct, error = True, error / len(tested_ranks(self.size))
        if not direct:
            return _worst_within(_band, constraint, counts, self.goal.prevalence, error)
        return binomial_bound(*hits_and_trials(name, counts), constraint.side, error)


def fixed_rule_bounds(goal: Goal, counts: Counts, confidence: float) -> dict[str, float]:
    """Each constraint's least favourable value on the population, for a rule fixed in advance.

    The rule passes only if every bound does, so each may take the whole chance of error.
    """
    check_bounded(goal)
    floats, error = Counts(*np.array(counts, dtype=np.float64)[:, None]), 1 - confidence
    return {
        c.text: float(fixed_rule_bound(c, floats, goal.prevalence, error)[0])
        for c in goal.constraints
    }


def fixed_rule_bound(
    constraint: Constraint, counts: Counts, prevalence: float | None, error: float
) -> Array:
    """One constraint's, for each of several tables."""
    if (name := constraint.metric.name) in plain_rates(prevalence):
        return binomial_bound(*hits_and_trials(name, counts), constraint.side, error)
    return _worst_within(_interval, constraint, counts, prevalence, error)


def _worst_within(
    band: Callable[[Array, Array, float], tuple[Array, Array]],
    constraint: Constraint,
    counts: Counts,
    prevalence: float | None,
    error: float,
) -> Array:
    """The metric at its worst, with recall and the false positive rate each within a band."""
    tp, fp, fn, tn = counts
    error /= 4 if prevalence else 6  # two sides of each band, and of the prevalence if unknown
    tpr, fpr = band(tp, fn, error), band(fp, tn, error)
    ends: Iterable[Any] = [prevalence] if prevalence else _interval(tp + fn, fp + tn, error)
    return worst_case(constraint, tpr, fpr, ends)


def worst_case(
    constraint: Constraint,
    tpr: tuple[Array, Array],
    fpr: tuple[Array, Array],
    prevalences: Iterable[Any],
) -> Array:
    """The metric at its worst, with each of the three between the ends that are given."""
    worst, bounds = -constraint.side, []
    for prevalence in prevalences:
        fewer, more = (from_rates(u, v, prevalence) for u, v in zip(tpr, fpr, strict=True))
        bounds.append(peak(constraint.metric, worst, fewer, more))
    return np.asarray(worst * np.max(bounds, axis=0))


def _interval(hits: Array, misses: Array, error: float) -> tuple[Array, Array]:
    trials = hits + misses
    return binomial_bound(hits, trials, 1, error), binomial_bound(hits, trials, -1, error)


def _band(hits: Array, misses: Array, error: float) -> tuple[Array, Array]:
    """Bounds on a class's flagged share, each wrong at some cut with at most this chance."""
    size = np.round(hits[0] + misses[0])
    steps = np.append(0, tested_ranks(size))
    floors = binomial_bound(steps, size, 1, error / (len(steps) - 1))
    low, rest = (floors[np.searchsorted(steps, n + 1e-6) - 1] for n in (hits, misses))
    return low, 1 - rest
