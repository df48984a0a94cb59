"""Rows with the same features, which a deployed model must decide alike.

Held out, they were scored by different folds' models, so a rule may have flagged only some of them.
In service it flags all or none, and where they are many, that moves its rates.
"""

from itertools import permutations
from math import factorial
from typing import NamedTuple, Self

import numpy as np

from phicut._arrays import Array
from phicut._estimator.rates import EVERY_ROW, Rates
from phicut._estimator.responses import drawn_folds, folds_from

_MOST_ORDERS = 24  # of the folds, that are tried for an even draw
_EVEN = 0.25  # a shift, in standard errors, that is not worth another try


class Duplicates(NamedTuple):
    """The sets of held-out rows that every fold's model scores alike."""

    scores: Array  # by fold and set
    sets: Array  # each row's
    # For each row, the share of its set that is other rows: a row seen once may never come again.
    recurrence: Array

    @classmethod
    def among(cls, scores: Array) -> Self | None:
        """From every fold's scores of every held-out row. None if no two rows are alike."""
        # Equal rows may differ in their scores' last bits, by their place in a batch.
        with np.errstate(over="ignore"):
            by_row = scores.swapaxes(0, 1).reshape(scores.shape[1], -1).astype(np.float32)
        _, first, sets, sizes = np.unique(
            by_row, axis=0, return_index=True, return_inverse=True, return_counts=True
        )
        sets = sets.ravel()
        return cls(scores[:, first], sets, 1 - 1 / sizes[sets, None]) if sizes.max() > 1 else None

    def reordered(self, order: Array) -> Self:
        return self._replace(scores=self.scores[order])

    def shift(self, rates: Rates, count: int, *, drawn: bool) -> float:
        """How far these rows move any rate, where a held-out score is from ``count`` folds."""
        folds = len(self.scores)

        def flagged(by_fold: Array) -> Array:
            return rates.flags(by_fold.mean(axis=0)[self.sets], EVERY_ROW)

        choices = (self.scores[folds_from(first, folds, count)[:, 0]] for first in range(folds))
        expected = sum(map(flagged, choices)) / folds
        deployed = self.scores[drawn_folds(self.scores, count)] if drawn else self.scores
        return max(rates.shifts(self.recurrence * (flagged(deployed) - expected)))

    def even_order(self, rates: Rates, count: int) -> Array:
        """An order of the folds whose draw moves the rates little. Each order hashes anew."""
        shifts = {}
        for order in _orders(len(self.scores)):
            shifts[order] = self.reordered(np.array(order)).shift(rates, count, drawn=True)
            if shifts[order] < _EVEN:
                break
        return np.array(min(shifts, key=shifts.__getitem__))


def _orders(folds: int) -> list[tuple[int, ...]]:
    """The folds' own order, and then others."""
    if factorial(folds) <= _MOST_ORDERS:
        return list(permutations(range(folds)))
    rng = np.random.default_rng(0)
    return [tuple(range(folds)), *(tuple(rng.permutation(folds)) for _ in range(1, _MOST_ORDERS))]
