"""Making a rule's rates hold for the model that is deployed, or saying why they may not."""

from typing import Any

import numpy as np

from phicut._arrays import Array
from phicut._estimator.duplicates import Duplicates, equal_rows
from phicut._estimator.folds import take_rows
from phicut._estimator.members import Folds, tested_rows
from phicut._estimator.rates import Rates
from phicut._estimator.stability import CLEAR_SHIFT, Score, Stability
from phicut._messages import Message

_DIFFERS = "The rule was tuned on the folds' models, and near its cut {} scores rows differently"
_ALL_OR_NONE = (
    "Many rows near the cut look the same to the model. The folds' models, which the rule was "
    "tuned on, flag some of them, but the deployed model must flag all or none"
)


class Deployment:
    """How the deployed model differs from the folds' own. It keeps scores, and no features."""

    def __init__(self, folds: Folds, score: Score, *, averaged: bool, constrained: bool) -> None:
        self._averaged = averaged
        self._times_tested = round(sum(len(test) for _, test in folds.splits) / len(folds.scores))
        stability, self._duplicates = Stability.of(folds, score), None
        if averaged and constrained:
            stability = stability.measured(folds, score)
        self._stability: Stability | None = stability  # None once folds are drawn
        if averaged and len(equal_rows(stability.deployed)[0]) < len(stability.deployed):
            tested = tested_rows(folds.splits)
            rows = np.arange(len(tested)) if constrained else stability.sampled
            rows = rows[folds.rows.present[tested[rows]]]
            if len(rows):
                X = take_rows(folds.rows.X, tested[rows])
                by_fold = np.array([score(model, X) for model in folds.models])
                self._duplicates = Duplicates.among(rows, by_fold, self._times_tested)

    def misses(self, rates: Rates) -> bool:
        """Whether a constrained rule's rates fail for the model as it stands."""
        return self._is_unstable(rates, constrained=True) or self._is_uneven(rates)

    def draw_if_needed(self, model: Any, rates: Rates) -> None:
        """Where the mean of the folds would miss the rates, have ``model`` draw folds by row."""
        unstable = self._is_unstable(rates, constrained=True)
        if not (unstable or self._is_uneven(rates)):
            return
        if self._duplicates is not None:
            order, shift = self._duplicates.even_order(rates)
            if shift > CLEAR_SHIFT and not unstable:
                return  # a draw would miss them too
            self._duplicates = self._duplicates.reordered(order)
            model.reorder_folds(order)
        self._stability, model.drawn = None, self._times_tested

    def warning(self, rates: Rates, *, constrained: bool) -> str | None:
        remedy = Message("{cv:0.3}")
        if self._is_unstable(rates, constrained=constrained):
            cause = _DIFFERS.format("the refitted model")
            if self._averaged:
                cause = _DIFFERS.format("their mean, which is deployed,")
                remedy = Message("{constraints} or {cv:0.3}")
        elif self._is_uneven(rates):
            cause = _ALL_OR_NONE
        else:
            return None
        stake = "constraints may not hold" if constrained else "rates may miss their intervals"
        template = "The {} on new rows. {}. For rates that hold, fit with {}."
        return Message(template, stake, cause, remedy)

    def _is_unstable(self, rates: Rates, *, constrained: bool) -> bool:
        return self._stability is not None and self._stability.fails(rates, constrained=constrained)

    def _is_uneven(self, rates: Rates) -> bool:
        if self._duplicates is None:
            return False
        return self._duplicates.shift(rates, drawn=self._stability is None) > CLEAR_SHIFT


def quantile_matched(scores: Array, like: Array) -> Array:
    """Each column keeps its order and its ties, and takes the values of that column of ``like``."""
    matched = np.empty_like(scores)
    for at, column in enumerate(scores.T):
        _, sets, sizes = np.unique(column, return_inverse=True, return_counts=True)
        middles = np.cumsum(sizes) - 1 - sizes // 2
        matched[:, at] = np.sort(like[:, at])[middles][sets]
    return matched
