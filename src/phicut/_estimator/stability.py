"""Whether the deployed model flags rows as often as the folds' models that its rule is tuned on.

The mean of several models has thinner tails than each of them, and a model that is fitted anew
has other tails. Where the learner is unstable, either may flag too few or too many at one cut.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from phicut import _progress
from phicut._arrays import Array
from phicut._estimator.folds import take_rows
from phicut._estimator.members import Folds, tested_rows
from phicut._estimator.rates import EVERY_ROW, Rates
from phicut._estimator.responses import Member

# Each is in standard errors of the rate. `benchmarks/budgets.py` shows how the intervals then do.
_UNSTABLE = 6  # rows that change sides between a fold's model and the deployed one
_VERY_UNSTABLE = 10  # the same, where no constraint is at stake
CLEAR_SHIFT, _SLIGHT_SHIFT = 1.25, 0.5  # of a rate, as measured; the second only if unstable

_MOST_ROWS = 5000  # that the deployed model scores for the comparison
# A mean of 5 models has 4/5 of one's variance taken out, and a mean of 3 only 2/3.
_FIVE_OVER_THREE = 1.2
_LEAST_OVERLAP = 0.4  # of a split's training rows: a model from fewer is too unlike its own

Score = Callable[[Member, Any], Array]


class Stability(NamedTuple):
    """Further scores of the held-out rows, against which any rule can be checked."""

    sampled: Array  # which of the held-out rows
    deployed: Array  # their scores from the deployed model, which learnt from them
    rivals: Array | None = None  # every row's, from three models that did not: first its fold's

    @classmethod
    def of(cls, folds: Folds, score: Score) -> Self:
        tested = tested_rows(folds.splits)
        sampled = np.sort(np.random.default_rng(0).permutation(len(tested))[:_MOST_ROWS])
        return cls(sampled, score(folds.deployed, take_rows(folds.rows.X, tested[sampled])))

    def measured(self, folds: Folds, score: Score) -> Self:
        """With models that each leave out two neighbouring folds, if the splits allow that."""
        rows, (trains, tests) = folds.rows, zip(*folds.splits, strict=True)
        both = [np.intersect1d(train, trains[at - 1]) for at, train in enumerate(trains)]
        parted = np.array_equal(np.sort(np.concatenate(tests)), np.arange(len(rows.y)))
        for train, kept in zip(trains, both, strict=True):
            learnable = len(np.unique(rows.y[kept[rows.present[kept]]])) > 1
            if not (parted and learnable and len(kept) >= _LEAST_OVERLAP * len(train)):
                return self
        _progress.step("Checking that the constraints hold for the mean of the folds")
        others, rivals = folds.fit_again(both), np.empty((3, *folds.scores.shape))
        for at, test in enumerate(tests):
            models = folds.models[at], others[at], others[(at + 1) % len(others)]
            rivals[:, test] = [score(model, take_rows(rows.X, test)) for model in models]
        return self._replace(rivals=rivals)

    def fails(self, rates: Rates, *, constrained: bool) -> bool:
        """Whether the rates' intervals cannot be trusted."""
        changed = rates.flags(self.deployed, self.sampled) != rates.flagged[self.sampled]
        instability = rates.shifts(changed, self.sampled)[0]
        if self.rivals is None:
            return instability > (_UNSTABLE if constrained else _VERY_UNSTABLE)
        each = np.array([rates.flags(scores, EVERY_ROW) for scores in self.rivals], dtype=float)
        together = rates.flags(self.rivals.mean(axis=0), EVERY_ROW)
        change = _FIVE_OVER_THREE * (together - each.mean(axis=0))
        # A blend's own shares move the flag rate too. Each class's rate they would only flatter.
        overall = rates.shifts(change + each[0] - rates.flagged)[0]
        allowed = _SLIGHT_SHIFT if instability > _UNSTABLE else CLEAR_SHIFT
        return max(overall, *rates.shifts(change)[1:]) > allowed
