"""Making a rule's rates hold for the model that is deployed, or saying why they may not."""

from typing import Any

import numpy as np

from phicut._estimator.duplicates import Duplicates
from phicut._estimator.folds import take_rows
from phicut._estimator.members import Folds, tested_rows
from phicut._estimator.rates import Rates
from phicut._estimator.stability import CLEAR_SHIFT, Score, Stability
from phicut._messages import Message

_DIFFERS = "The rule was tuned on the folds' models, and near its cut {} scores rows differently"
_ALL_OR_NONE = (
    "Many rows near the cut have the same features. The folds' models, which the rule was tuned "
    "on, flag some of them, but the deployed model must flag all or none"
)


class Deployment:
    """How the deployed model differs from the folds' own. It keeps scores, and no features."""

    def __init__(self, folds: Folds, score: Score, *, averaged: bool, constrained: bool) -> None:
        self._averaged, self._drawn = averaged, False
        self._times_tested = round(sum(len(test) for _, test in folds.splits) / len(folds.scores))
        self._stability, self._duplicates = Stability.of(folds, score), None
        if averaged and constrained:
            self._stability = self._stability.measured(folds, score)
            X = take_rows(folds.rows.X, tested_rows(folds.splits))
            self._duplicates = Duplicates.among(np.array([score(m, X) for m in folds.models]))

    def draw_if_needed(self, model: Any, rates: Rates) -> None:
        """Where the mean of the folds would miss the rates, have ``model`` draw folds by row."""
        if not (self._is_unstable(rates, constrained=True) or self._is_uneven(rates)):
            return
        self._drawn, model.drawn = True, self._times_tested
        if self._duplicates is not None:
            order = self._duplicates.even_order(rates, self._times_tested)
            self._duplicates = self._duplicates.reordered(order)
            model.reorder_folds(order)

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
        return not self._drawn and self._stability.fails(rates, constrained=constrained)

    def _is_uneven(self, rates: Rates) -> bool:
        if self._duplicates is None:
            return False
        return self._duplicates.shift(rates, self._times_tested, drawn=self._drawn) > CLEAR_SHIFT
