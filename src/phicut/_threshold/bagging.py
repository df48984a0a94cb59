"""One cut from many bootstrap optima: their mean, kept sound where a mean is not."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phicut._arrays import Array
from phicut._stats.candidates import logit
from phicut._stats.objective import Objective

_MAX_SHIFT = 0.5  # standard deviations of rank; more would let one outlier move the mean
_MIN_BEATEN = 0.1  # a mean that beats a smaller share of the optima lies between two modes


@dataclass(frozen=True)
class Bagger:
    """Averages the best cuts of bootstrap replicates into one cut (bagging).

    It takes the direction that most of them chose, and the peak. If their mean is still worse
    than nearly all of them, they have two modes, and only the heavier is kept.
    """

    objective: Objective
    ranks: Array  # each edge on the scale of rank

    def centre(self, optima: Array, merit: Array, feasible: Array) -> Array:
        """For each row of optima, the feasible cut that stands for them."""
        sides = self.objective.sides[optima]
        side = (sides.mean(axis=1, keepdims=True) > 0.5).astype(int)
        kept, edges = sides == side, self.objective.edges[optima]
        same_side = self.objective.sides == side
        allowed = feasible & same_side
        allowed = np.where(allowed.any(axis=1, keepdims=True), allowed, feasible)
        merits = np.take_along_axis(merit, optima, axis=1)
        kept = _on_the_commonest_peak(optima, kept, merit < merits.min(axis=1, keepdims=True))
        for _ in range(3):
            rank = self._mean_rank(edges, kept)
            distance = np.abs(self.ranks[self.objective.edges] - rank)
            cut = np.where(same_side, distance, np.inf).argmin(axis=1, keepdims=True)
            beaten = _mean(merits <= np.take_along_axis(merit, cut, axis=1), kept)
            above = self.ranks[edges] > rank
            heavier = above == (_mean(above, kept) > 0.5)
            kept = kept & (heavier | (beaten >= _MIN_BEATEN))
        return np.asarray(np.where(allowed, distance, np.inf).argmin(axis=1))

    def _mean_rank(self, edges: Array, kept: Array) -> Array:
        """The scores' spacing is informative, but one outlier must not move the mean far."""
        ranks = self.ranks[edges]
        mean = _mean(ranks, kept)
        limit = _MAX_SHIFT * np.sqrt(_mean((ranks - mean) ** 2, kept))
        by_score = np.interp(_mean(self._scores[edges], kept), self._scores, self.ranks)
        return np.asarray(np.clip(by_score, mean - limit, mean + limit))

    @cached_property
    def _scores(self) -> Array:
        """Each edge's score: as log odds if they are probabilities, and scaled to about 1."""
        low, high, ranks = self.objective.cells.low, self.objective.cells.high, self.ranks
        under = np.concatenate([low[:1], high]).astype(np.float64)
        over = np.concatenate([low, high[-1:]]).astype(np.float64)
        with np.errstate(all="ignore"):
            scores = under / 2 + over / 2
            if under[0] >= 0 and over[-1] <= 1:
                scores = logit(scores)
            finite = np.isfinite(scores)
            if finite.sum() < 2 or scores[finite][0] == scores[finite][-1]:
                return ranks
            scores = np.interp(ranks, ranks[finite], scores[finite] / np.abs(scores[finite]).max())
        return np.asarray(scores)


def _on_the_commonest_peak(optima: Array, kept: Array, dips: Array) -> Array:
    """Peaks are split by the ``dips``: the cuts that are worse than every optimum."""
    peaks = np.take_along_axis(np.cumsum(dips, axis=1), optima, axis=1)
    commonest = [np.bincount(own, votes).argmax() for own, votes in zip(peaks, kept, strict=True)]
    return np.asarray(kept & (peaks == np.c_[commonest]))


def _mean(values: Array, kept: Array) -> Array:
    return np.asarray(np.mean(values, axis=1, where=kept, keepdims=True))
