"""Risk curves that the labels so far leave plausible. They only guide where labels are asked for.

A fitted curve needs labels of both classes. These are drawn from a wide prior and weighed by their
likelihood, so they serve with no labels, or with those of one class. Only ranks matter to them.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from phicut._arrays import Array
from phicut._search.goal import fewest_first
from phicut._stats.candidates import expit
from phicut._stats.sampling import Asked, Draw
from phicut.metrics._counts import Counts

_CURVES = 2000
_FEWEST = 30  # that the beliefs are worth, so that many labels do not leave only one curve
_NEGLIGIBLE = 1e-4  # a belief
_BACKWARDS = 0.02  # the prior chance that the score runs the other way


@dataclass(frozen=True)
class Curves:
    """The strata are in the order in which a moving cut flags them."""

    sizes: Array
    risks: Array  # by curve and stratum
    # In each curve. The first row is given every label. The others are given all but one negative
    # of each stratum in turn, and then all but one positive of each.
    beliefs: Array

    @classmethod
    def given(cls, draw: Draw, asked: Asked, direction: str) -> Self:
        order, strata = fewest_first(direction), draw.strata(asked.scores)
        sizes, classes = np.array(draw.sizes, float)[order], (~asked.positive, asked.positive)
        labels = np.ravel(
            [np.bincount(strata, asked.known & c, len(sizes))[order] for c in classes]
        )
        risks = _prior(ranks_of(sizes))
        each = np.log(np.hstack([1 - risks, risks]).T)
        power = _tempering(labels @ each)
        left_out = np.vstack([np.zeros(_CURVES), each * (labels > 0)[:, None]])
        beliefs = _normalised(power * (labels @ each - left_out))
        kept = beliefs.max(axis=0) > _NEGLIGIBLE
        return cls(sizes, risks[kept], beliefs[:, kept])

    @cached_property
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
    from scipy.special import ndtr, ndtri

    rng, shape = np.random.default_rng(0), (_CURVES, 1)
    prevalence = expit(rng.normal(-3.3, 1.6, shape))
    slope = rng.lognormal(0.3, 0.7, shape) * np.where(rng.random(shape) < _BACKWARDS, -1, 1)
    shaped = ndtr(ndtri(prevalence) * np.hypot(1, slope) - slope * ndtri(ranks))
    unseen = 10 ** rng.uniform(-2, -0.5, shape)  # the share of positives that score as negatives do
    ceiling = 1 - 10 ** rng.uniform(-2.5, -0.3, shape)
    return np.asarray(ceiling * ((1 - unseen) * shaped + unseen * prevalence))


def _normalised(logs: Array) -> Array:
    shares = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return np.asarray(shares / shares.sum(axis=-1, keepdims=True))


def _tempering(log_likelihoods: Array) -> float:
    """The power to which the likelihood is raised."""
    power = 1.0
    while (_normalised(power * log_likelihoods) ** 2).sum() > 1 / _FEWEST:
        power *= 0.8
    return power
