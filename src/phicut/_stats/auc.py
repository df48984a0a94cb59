"""The area under the ROC curve, with the variance of DeLong, DeLong and Clarke-Pearson (1988).

A row's placement is the share of the other class that it is rightly ordered against. Each
class's mean placement is the AUC, so its error is that of two means.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._search.cells import Batch
from phicut._search.counting import ranks_among
from phicut._stats.binomial import normal_quantile
from phicut._stats.distributions import Distributions
from phicut._stats.intervals import Interval
from phicut._stats.study import Study

_DECIMALS = 4  # of an AUC that is not exact; later ones would depend on the order of the rows


class Auc(NamedTuple):
    """The AUC of one score in one direction."""

    classes: Distributions
    placements: list[Array]  # of each interval of the negatives, and of the positives
    value: float

    @classmethod
    def of(cls, classes: Distributions, direction: str) -> "Auc":
        negatives, positives = classes[:2]
        placements = [1 - positives.below(negatives.low), negatives.below(positives.low)]
        if direction == "lower":
            placements = [1 - each for each in placements]
        value = float(np.sum(positives.shares * placements[1]).clip(0, 1))
        return cls(classes, placements, value)

    def variance(self, study: Study) -> float:
        if study.design.groups is not None:
            return float(covariance([self], [study])[0, 0])
        return sum(
            np.sum(each.squares * (placed - self.value) ** 2) * _bessel(each.squares.sum())
            for each, placed in zip(self.classes[:2], self.placements, strict=True)
        )

    def deviations(self, batch: Batch) -> Array:
        """Each row's placement, less the AUC."""
        found = np.empty(len(batch.scores))
        for at, rows in enumerate((~batch.positive, batch.positive)):
            low = self.classes[:2][at].low
            found[rows] = self.placements[at][ranks_among(low, batch.scores[rows]) - 1]
        found -= self.value
        return found

    def reported(self, variance: float, confidence: float) -> tuple[float, Interval | None, float]:
        """The AUC, its interval, and the most that it can be from the exact AUC of the rows."""
        value, error = self.value, 0.0
        reach = normal_quantile(confidence) * math.sqrt(variance)
        low, high = max(value - reach, 0.0), min(value + reach, 1.0)
        if not self.classes.exact:
            scale = 10**_DECIMALS
            error = 10.0 ** math.ceil(math.log10(self.classes.unordered / 2 + 0.5 / scale))
            value = round(value, _DECIMALS)
            low, high = float(np.floor(low * scale) / scale), float(np.ceil(high * scale) / scale)
        return value, None if math.isnan(reach) else (low, high), error


def _bessel(squares: float) -> float:
    """n / (n − 1), for as many equal rows as have these squared shares."""
    return 1 / (1 - squares) if squares < 1 - 1e-12 else math.nan


def covariance(aucs: Sequence[Auc], studies: Sequence[Study]) -> Array:
    """Of the AUCs of several scores on the same rows."""
    _, positive, weights = studies[0].source.batch
    shares = (1.0 if weights is None else weights) / studies[0].masses[positive.view(np.int8)]
    terms = np.empty((len(aucs), len(positive)))
    for row, auc, study in zip(terms, aucs, studies, strict=True):
        np.multiply(auc.deviations(study.source.batch), shares, out=row)
    return _steady(studies[0].design.covariance(terms, positive))


def _steady(sums: Array) -> Array:
    """Without the last digits, which depend on the order of the rows."""
    fractions, exponents = np.frexp(sums)
    return np.asarray(np.ldexp(np.round(fractions * 2**32) / 2**32, exponents))


def holm(p_values: Array) -> Array:
    """Adjusted so that the chance of any false rejection stays within the level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
