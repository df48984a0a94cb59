"""Risk curves that the labels so far leave plausible. They only guide where labels are asked for.

A fitted curve needs labels of both classes. These are drawn from a wide prior and weighed by their
likelihood, so they serve with no labels, or with those of one class. Only ranks matter to them.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from phicut._arrays import Array
from phicut._stats.candidates import expit
from phicut._stats.sampling import Asked, Draw
from phicut.metrics._counts import Counts

_DRAWN, _KEPT = 4000, 200
_FEWEST = 20  # curves that the weights are worth, so that many labels do not leave only one
_BACKWARDS = 0.02  # the prior chance that the score runs the other way


class Curves(NamedTuple):
    """Equally likely ones. The strata are in the order in which a moving cut flags them."""

    sizes: Array
    risks: Array  # by curve and stratum

    @classmethod
    def given(cls, draw: Draw, asked: Asked, order: slice) -> "Curves":
        sizes, strata = np.array(draw.sizes, float)[order], draw.strata(asked.scores)
        negatives, positives = (
            np.bincount(strata[own], minlength=len(sizes))[order]
            for own in (asked.known & ~asked.positive, asked.positive)
        )
        risks = _prior(ranks_of(sizes))
        shares = _tempered(np.log(risks) @ positives + np.log1p(-risks) @ negatives)
        kept = np.searchsorted(np.cumsum(shares), (np.arange(_KEPT) + 0.5) / _KEPT)
        return cls(sizes, risks[kept])

    def counts(self) -> Counts:
        """By curve, and by the number of strata that are flagged."""
        each = self.sizes * np.array([self.risks, 1 - self.risks])
        tp, fp = np.pad(np.cumsum(each, axis=2), ((0, 0), (0, 0), (1, 0)))
        return Counts(tp, fp, tp[:, -1:] - tp, fp[:, -1:] - fp)


def ranks_of(sizes: Array) -> Array:
    """The share of the rows that lie before each stratum's middle, which is never 0 or 1."""
    return np.asarray((np.cumsum(sizes) - sizes / 2 + 0.5) / (sizes.sum() + 1))


def _prior(ranks: Array) -> Array:
    """Probit curves in the normal score of the rank, each with a floor and a ceiling."""
    rng, shape = np.random.default_rng(0), (_DRAWN, 1)
    prevalence = expit(rng.normal(-3.3, 1.6, shape))
    slope = rng.lognormal(0.3, 0.7, shape) * np.where(rng.random(shape) < _BACKWARDS, -1, 1)
    shaped = ndtr(ndtri(prevalence) * np.hypot(1, slope) - slope * ndtri(ranks))
    unseen = 10 ** rng.uniform(-2, -0.5, shape)  # the share of positives that score as negatives do
    ceiling = 1 - 10 ** rng.uniform(-2.5, -0.3, shape)
    return np.asarray(ceiling * ((1 - unseen) * shaped + unseen * prevalence))


def _tempered(log_likelihood: Array) -> Array:
    while True:
        shares = np.exp(log_likelihood - log_likelihood.max())
        shares /= shares.sum()
        if shares @ shares <= 1 / _FEWEST:
            return np.asarray(shares)
        log_likelihood = 0.8 * log_likelihood
