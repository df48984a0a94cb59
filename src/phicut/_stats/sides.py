"""Exact bounds for a fixed rule, where only some rows have a label.

If every row on one side of the rule had the same chance of a label, that side's labelled rows are a
random sample of it, so its predictive value is binomial. If both chances are known, the flagged
share of a class's labelled rows is binomial too, and its odds are those in the population times
the ratio of the chances. The flag rate needs no labels.

A side on which every row has a label gives just the bound that complete labels would have given,
so that needs no assumption.
"""

import math
from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._errors import InputError
from phicut._messages import Message
from phicut._search.goal import Goal
from phicut._stats.binomial import binomial_bound
from phicut._stats.guarantee import check_bounded, worst_case
from phicut._stats.labelling import Labelling
from phicut._stats.resampling import ratio
from phicut._stats.sequential import Claim, DrawnRows
from phicut.metrics._constraints import Constraint
from phicut.metrics._rates import RATES, WITHIN_A_CLASS, plain_rates

_FLAGGED, _PASSED = 0, 1
# The sides whose labels each rate needs, at the rows' own prevalence. Any other metric needs both.
_NEEDS = {"flag_rate": (), "precision": (_FLAGGED,), "npv": (_PASSED,)}
IF_SAMPLED = "If `sample` chose the rows in Python, pass the Sampling itself, and not its .chance"
_WHY_NOT = {
    "partial": (
        "some {} rows have no label, and their chance of one is not known. If it was one rate on "
        "each side of the cut, give it with {label_chance} in place of {partial_labels!s}"
    ),
    "chance": (
        "the {} rows were not all labelled at one known rate. Label new rows at one rate on each "
        f"side of the cut. {IF_SAMPLED}"
    ),
    "censored": "some {} rows are censored. Choose a horizon that none is censored before",
}


class Side(NamedTuple):
    """The rows that a rule flags, or those that it passes."""

    rows: float
    positives: float  # among the labelled ones
    negatives: float
    chance: float  # of a label; NaN unless it is one known rate

    @classmethod
    def of(cls, labelling: Labelling, members: Array) -> "Side":
        rows, known = labelling.rows[members], labelling.known[members]
        positives = float(rows @ labelling.positive[members])
        chance = 1.0 if known.all() else math.nan
        if labelling.chances is not None:
            chances = labelling.chances[members]
            # With no row to show it, 0 is the chance that makes every bound the most cautious.
            chance = float(chances.max(initial=0))
            if (chances != chance).any() or (chance == 1 and not known.all()):
                chance = math.nan
        return cls(float(rows.sum()), positives, float(rows @ known) - positives, chance)


class LabelledSides(NamedTuple):
    """What the bounds of a fixed rule are made from."""

    flagged: Side
    passed: Side
    kind: str  # of the labelling

    def bounds(self, goal: Goal, confidence: float) -> dict[str, float]:
        """As `fixed_rule_bounds`. A constraint that has no exact bound is refused."""
        check_bounded(goal)
        return {c.text: self._bound(c, goal.prevalence, 1 - confidence) for c in goal.constraints}

    def _bound(self, constraint: Constraint, prevalence: float | None, error: float) -> float:
        name, end = constraint.metric.name, int(constraint.side < 0)
        as_sampled = name in _NEEDS and prevalence is None
        self._check(constraint, _NEEDS[name] if as_sampled else (_FLAGGED, _PASSED))
        if as_sampled or name in WITHIN_A_CLASS:
            return float(self._interval(name, error)[end][0])
        error /= 4 if prevalence else 10  # both ends of two rates, and of three for the prevalence
        ends = [prevalence] if prevalence else self._prevalence(error)
        tpr, fpr = self._interval("recall", error), self._interval("fpr", error)
        return float(worst_case(constraint, tpr, fpr, ends)[0])

    def _check(self, constraint: Constraint, needed: tuple[int, ...]) -> None:
        for at in needed:
            if math.isnan((self.flagged, self.passed)[at].chance):
                why = Message(_WHY_NOT[self.kind], ("flagged", "unflagged")[at])
                template = "No guarantee can be given for {}, since {}, or drop {guarantee:True}."
                raise InputError(Message(template, constraint.text, why))

    def _interval(self, name: str, error: float) -> tuple[Array, Array]:
        """Each end is wrong with at most this chance."""
        flagged, passed = self.flagged, self.passed
        tp, fp = (flagged.positives, flagged.chance), (flagged.negatives, flagged.chance)
        fn, tn = (passed.positives, passed.chance), (passed.negatives, passed.chance)
        if name == "flag_rate":
            hits, misses = (flagged.rows, 1.0), (passed.rows, 1.0)
        else:
            hits, misses = ((tp, fp, fn, tn)[at] for (at,) in RATES[name])
        return _floor(hits, misses, error), 1 - _floor(misses, hits, error)

    def _prevalence(self, error: float) -> list[Array]:
        """It is linear in each of three rates, so its extremes lie at their ends."""
        shares, precisions, npvs = (self._interval(name, error) for name in _NEEDS)
        corners = [s * p + (1 - s) * (1 - n) for s in shares for p in precisions for n in npvs]
        return [np.min(corners, axis=0), np.max(corners, axis=0)]


def _floor(hits: tuple[float, float], misses: tuple[float, float], error: float) -> Array:
    """Of the share of hits, from the number of each that was seen and the chance of seeing one."""
    (n_hits, hit_chance), (n_misses, miss_chance) = hits, misses
    seen = binomial_bound(np.array([n_hits]), np.array([n_hits + n_misses]), 1, error)
    return ratio(seen * miss_chance, seen * miss_chance + (1 - seen) * hit_chance)


class DrawnSides(NamedTuple):
    """`LabelledSides`, where `sample` chose the rows, so that the bounds must hold at any size."""

    drawn: DrawnRows
    flagged: Array

    def bounds(self, goal: Goal, confidence: float) -> dict[str, float]:
        """As `fixed_rule_bounds`."""
        check_bounded(goal)
        return {c.text: self._bound(c, goal.prevalence, 1 - confidence) for c in goal.constraints}

    def _bound(self, constraint: Constraint, prevalence: float | None, error: float) -> float:
        name, rows = constraint.metric.name, self.drawn.rows
        if name == "flag_rate" and prevalence is None:
            return float(binomial_bound(rows @ self.flagged, rows.sum(), constraint.side, error))
        if name in plain_rates(prevalence):
            return float(self._interval(*RATES[name], error)[constraint.side < 0][0])
        error /= 4 if prevalence else 6  # both ends of two rates, and of the prevalence if unknown
        ends = [prevalence] if prevalence else self._interval([0, 2], [1, 3], error)
        tpr, fpr = (self._interval(*RATES[rate], error) for rate in ("recall", "fpr"))
        return float(worst_case(constraint, tpr, fpr, ends)[0])

    def _interval(self, hits: list[int], misses: list[int], error: float) -> tuple[Array, Array]:
        """Each end is wrong with at most this chance."""
        low, rest = self._floor(hits, misses, error), self._floor(misses, hits, error)
        return np.array([low]), np.array([1 - rest])

    def _floor(self, hits: list[int], misses: list[int], error: float) -> float:
        """The greatest limit that is shown, by bisection."""
        counts = self.drawn.fixed_counts(Claim(hits, misses, 0), self.flagged)
        low, high = 0.0, 1.0
        for _ in range(30):
            middle = (low + high) / 2
            shown = (Claim(hits, misses, middle).evidence(*counts) >= -math.log(error)).any()
            low, high = (middle, high) if shown else (low, middle)
        return low
