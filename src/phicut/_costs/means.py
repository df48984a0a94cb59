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
from phicut._stats.intervals import Interval
from phicut._stats.options import Options


@dataclass(frozen=True)
class Population:
    """What some rows stand for, given their weights, their groups and the prevalence."""

    batch: Batch
    groups: Array | None
    options: Options

    @cached_property
    def class_mass(self) -> Array:
        return np.bincount(self.batch.positive, self.batch.weights, 2).astype(np.float64)

    @cached_property
    def class_scales(self) -> Array:
        """The share of the population that one unit of each class's weight stands for."""
        prevalence, mass = self.options.goal.prevalence, self.class_mass
        if prevalence is None:
            return np.full(2, 1 / mass.sum())
        return np.asarray(np.array([1 - prevalence, prevalence]) / (mass if mass.all() else np.nan))

    @cached_property
    def shares(self) -> Any:
        """Each row's share of the population, or one number for them all."""
        negative, positive = self.class_scales
        scale = positive if positive == negative else self.by_class(self.class_scales)
        return scale if self.batch.weights is None else scale * self.batch.weights

    @property
    def copies(self) -> Array | None:
        """How many independent rows each one is, where the weights say so."""
        counts = self.options.weight_kind == "frequency" and self.groups is None
        return self.batch.weights if counts else None

    def by_class(self, pair: Array) -> Array:
        return np.asarray(np.where(self.batch.positive, pair[1], pair[0]))

    def mean(self, values: Array) -> float:
        return float(np.sum(values * self.shares))

    def half_a_mistake(self, costs: Costs) -> float:
        """The variance of Jeffreys' half a row of each class, without which 0 would be certain."""
        positive = self.batch.positive
        terms = costs.gains(positive) * self.shares
        terms *= terms if self.copies is None else terms / self.copies
        rows = np.bincount(positive, self.copies, 2)
        return float((np.bincount(positive, terms, 2)[rows > 0] / rows[rows > 0]).sum() / 2)

    def moments(self, terms: Array) -> tuple[float, float]:
        """The variance and third moment of a sum of centred terms, one from each row."""
        if self.groups is not None:
            terms = np.bincount(self.groups, terms)
            count = int(np.count_nonzero(np.bincount(self.groups)))
            terms = terms * math.sqrt(count / max(count - 1, 1))
        each = terms if self.copies is None else terms / self.copies
        squares = terms * each
        return float(squares.sum()), float(squares @ each)

    def covariance(self, columns: Sequence[Array]) -> Array:
        """Of the means of several numbers a row."""
        terms, by_prevalence = map(np.array, zip(*map(self._terms, columns), strict=True))
        if self.groups is not None:
            count = int(np.count_nonzero(np.bincount(self.groups)))
            terms = np.array([np.bincount(self.groups, each) for each in terms])
            terms *= math.sqrt(count / max(count - 1, 1))
        each = terms if self.copies is None else terms / self.copies
        return np.asarray(terms @ each.T + np.outer(by_prevalence, by_prevalence))

    def _terms(self, values: Array) -> tuple[Array, float]:
        """Each row's part in the mean's error, and the error that an estimated prevalence adds."""
        if self.options.goal.prevalence is None:
            return (values - self.mean(values)) * self.shares, 0.0
        with np.errstate(invalid="ignore"):
            weighted = values if self.batch.weights is None else values * self.batch.weights
            means = np.bincount(self.batch.positive, weighted, 2) / self.class_mass
        terms = (values - self.by_class(means)) * self.shares
        if (estimated := self.options.estimated_prevalence) is None:
            return terms, 0.0
        error = np.ptp(estimated.interval) / 2 / normal_quantile(estimated.confidence)
        return terms, float(error * (means[1] - means[0]))

    def interval(self, values: Array, centre: float, unseen: float = 0) -> Interval:
        """Hall's (1992) interval, which takes the skewness out of the studentised mean.

        ``unseen`` is a further variance, for mistakes that these rows happen not to hold.
        """
        terms, by_prevalence = self._terms(values)
        unseen += by_prevalence**2
        variance, third = self.moments(terms)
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
