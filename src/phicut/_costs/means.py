"""The mean of a number a row, with an interval that allows for a long tail."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from phicut._arrays import Array
from phicut._rules.amounts import Costs
from phicut._search.cells import Batch
from phicut._stats.binomial import normal_quantile
from phicut._stats.design import StudyDesign
from phicut._stats.intervals import Interval
from phicut._stats.options import Options


@dataclass(frozen=True)
class Population:
    """What some rows stand for, given their weights, their groups and the prevalence."""

    batch: Batch
    design: StudyDesign
    options: Options

    @cached_property
    def class_mass(self) -> Array:
        return np.bincount(self.batch.positive, self.batch.weights, 2).astype(np.float64)

    @cached_property
    def class_scales(self) -> Array:
        """The share of the population that one unit of each class's weight stands for."""
        return np.asarray(self.design.class_factors(self.class_mass) / self.class_mass.sum())

    @cached_property
    def shares(self) -> Any:
        """Each row's share of the population, or one number for them all."""
        negative, positive = self.class_scales
        scale = positive if positive == negative else self.by_class(self.class_scales)
        return scale if self.batch.weights is None else scale * self.batch.weights

    def by_class(self, pair: Array) -> Array:
        return np.asarray(np.where(self.batch.positive, pair[1], pair[0]))

    def mean(self, values: Array) -> float:
        return float(np.sum(values * self.shares))

    def half_a_mistake(self, costs: Costs) -> float:
        """The variance of Jeffreys' half a row of each class, without which 0 would be certain."""
        positive = self.batch.positive
        terms = costs.gains(positive) * self.shares
        terms *= terms if self.design.copies is None else terms / self.design.copies
        rows = np.bincount(positive, self.design.copies, 2)
        return float((np.bincount(positive, terms, 2)[rows > 0] / rows[rows > 0]).sum() / 2)

    def covariance(self, columns: Sequence[Array]) -> Array:
        """Of the means of several numbers a row."""
        terms, by_prevalence = map(np.array, zip(*map(self._terms, columns), strict=True))
        return np.asarray(self.spread(terms) + np.outer(by_prevalence, by_prevalence))

    def spread(self, terms: Array) -> Array:
        """The covariance of the sums of these rows of centred terms."""
        return np.nan_to_num(self.design.covariance(terms))

    def _terms(self, values: Array) -> tuple[Array, float]:
        """Each row's part in the mean's error, and the error that an estimated prevalence adds."""
        if (in_field := self.design.prevalence) is None:
            return (values - self.mean(values)) * self.shares, 0.0
        with np.errstate(invalid="ignore"):
            weighted = values if self.batch.weights is None else values * self.batch.weights
            means = np.bincount(self.batch.positive, weighted, 2) / self.class_mass
        error = np.mean(in_field.errors) * in_field.share * (1 - in_field.share)
        return (values - self.by_class(means)) * self.shares, float(error * (means[1] - means[0]))

    def interval(self, values: Array, centre: float, unseen: float = 0) -> Interval:
        """Hall's (1992) interval, which takes the skewness out of the studentised mean.

        ``unseen`` is a further variance, for mistakes that these rows happen not to hold.
        """
        terms, by_prevalence = self._terms(values)
        unseen += by_prevalence**2
        variance, third = self.spread(terms[None]).item(), self.design.third_moment(terms)
        if not (error := math.sqrt(variance + unseen)):
            return centre, centre
        bend, reach = third / error / error**2 / 3, normal_quantile(self.options.confidence)
        low, high = (centre - error * _invert_hall(end, bend) for end in (reach, -reach))
        return min(low, centre), max(high, centre)


def _invert_hall(quantile: float, bend: float) -> float:
    """Solve t + bend * t**2 + bend**2 * t**3 / 3 + bend / 2 = quantile."""
    if abs(bend) < 1e-6:
        return quantile
    return (math.cbrt(1 + 3 * bend * (quantile - bend / 2)) - 1) / bend
