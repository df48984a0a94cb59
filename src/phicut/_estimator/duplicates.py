"""Rows that a model cannot tell apart, such as those with the same features.

Held out, they were scored by different folds' models, so a rule may have flagged only some of them.
In service it flags all or none, and where they are many, that moves its rates.
"""

from itertools import permutations
from math import factorial
from typing import NamedTuple, Self

import numpy as np

from phicut._arrays import Array
from phicut._estimator.rates import Rates
from phicut._estimator.responses import drawn_folds, folds_from

_MOST_ORDERS = 24  # of the folds, that are tried for an even draw
_EVEN = 0.25  # a shift, in standard errors, that is not worth another try


class Duplicates(NamedTuple):
    """The sets of held-out rows that every fold's model scores alike."""

    rows: Array  # which of the held-out rows were compared
    sets: Array  # each of those rows'
    scores: Array  # by fold and set
    times_tested: int  # how many folds' models make one held-out score

    @classmethod
    def among(cls, rows: Array, scores: Array, times_tested: int) -> Self:
        """From every fold's scores of ``rows``."""
        first, sets = equal_rows(np.hstack(list(scores)))
        return cls(rows, sets, scores[:, first], times_tested)

    def reordered(self, order: Array) -> Self:
        return self._replace(scores=self.scores[order])

    def shift(self, rates: Rates, *, drawn: bool) -> float:
        """How far these rows move any rate, in standard errors."""
        folds, count = len(self.scores), self.times_tested

        def flagged(by_fold: Array) -> Array:
            return rates.flags(by_fold.mean(axis=0)[self.sets], self.rows)

        choices = (self.scores[folds_from(first, folds, count)[:, 0]] for first in range(folds))
        expected = sum(map(flagged, choices)) / folds
        deployed = self.scores[drawn_folds(self.scores, count)] if drawn else self.scores
        # A row counts by the share of its set that is other rows: one seen once may never recur.
        recurrence = 1 - 1 / np.bincount(self.sets)[self.sets, None]
        return max(rates.shifts(recurrence * (flagged(deployed) - expected), self.rows))

    def even_order(self, rates: Rates) -> tuple[Array, float]:
        """An order of the folds whose draw moves the rates little, and its shift."""
        shifts = {}
        for order in _orders(len(self.scores)):  # each hashes anew
            shifts[order] = self.reordered(np.array(order)).shift(rates, drawn=True)
            if shifts[order] < _EVEN:
                break
        best = min(shifts, key=shifts.__getitem__)
        return np.array(best), shifts[best]


def equal_rows(scores: Array) -> tuple[Array, Array]:
    """The first of each set of equal rows, and each row's set."""
    with np.errstate(over="ignore"):
        rounded = scores.astype(np.float32)  # the last bits may depend on the place in a batch
    _, first, sets = np.unique(rounded, axis=0, return_index=True, return_inverse=True)
    return first, sets.ravel()


def _orders(folds: int) -> list[tuple[int, ...]]:
    """The folds' own order, and then others."""
    if factorial(folds) <= _MOST_ORDERS:
        return list(permutations(range(folds)))
    rng = np.random.default_rng(0)
    return [tuple(range(folds)), *(tuple(rng.permutation(folds)) for _ in range(1, _MOST_ORDERS))]
