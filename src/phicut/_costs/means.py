"""The mean of a number per row, with an interval that allows for a long tail."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from phicut._arrays import Array
from phicut._data.sample import Sample
from phicut._rules.amounts import Costs
from phicut._search.cells import Batch
from phicut._search.counting import ranks_among
from phicut._stats.binomial import normal_quantile
from phicut._stats.candidates import quantile_cells
from phicut._stats.intervals import Interval
from phicut._stats.options import Options
from phicut._stats.resampling import ratio
from phicut._stats.risk_curve.fitting import CellRisks

Stated = Mapping[str, float | str | None]  # each cost's number, or its column's name if it has one

_RANGES = 16  # of the scores, within each of which rows are taken to weigh alike


@dataclass(frozen=True)
class Population:
    """What some rows and their costs stand for, given their design."""

    sample: Sample
    stated: Stated
    options: Options

    @property
    def batch(self) -> Batch:
        return self.sample.source.batch

    @cached_property
    def costs(self) -> Costs:
        columns = self.sample.extra_columns
        return Costs(**{role: columns.get(role, cost) for role, cost in self.stated.items()})

    def paid(self, flagged: Any) -> Array:
        return self.costs.paid(self.batch.positive, flagged)

    def weighted(self, values: Any) -> Any:
        return values if self.batch.weights is None else values * self.batch.weights

    @cached_property
    def class_scales(self) -> Array:
        """The share of the population that one unit of each class's weight stands for."""
        masses = self.sample.masses
        return np.asarray(self.sample.design.class_factors(masses) / masses.sum())

    @cached_property
    def shares(self) -> Any:
        """Each row's share of the population, or one number for them all."""
        negative, positive = self.class_scales
        scale = positive if positive == negative else self.by_class(self.class_scales)
        return self.weighted(scale)

    def by_class(self, pair: Array) -> Array:
        return np.asarray(np.where(self.batch.positive, pair[1], pair[0]))

    def mean(self, values: Array) -> float:
        return float(np.sum(values * self.shares))

    def unseen(self, flagged: Any, mean: float) -> Array:
        """How far one more row, of the kind that matters most, would move this cost down and up.

        The rows that are negative here show what the next positive may cost, as far as their risks
        make that likely, and the other way round.
        """
        if not self.sample.masses.all():
            return self._unseen_in_one_class(flagged, mean)
        found = np.zeros(2)
        cell, risks, steps = self._by_cell
        for positive, chances, step in zip((False, True), (1 - risks, risks), steps, strict=True):
            excess = self.costs.paid(np.array(positive), flagged) - mean
            excess = np.broadcast_to(excess, cell.shape)
            places, size = cell + len(risks) * (excess > 0), np.abs(excess)
            mass = self.weighted(size)
            sums, squares = (
                np.bincount(places, own, 2 * len(risks)).reshape(2, -1)
                for own in (mass, mass * size)
            )
            found = np.maximum(found, ratio(squares @ (chances * step), sums @ chances))
        return found

    def _unseen_in_one_class(self, flagged: Any, mean: float) -> Array:
        """The next row may get the other decision, unless one answer is given for all rows."""
        if not np.ndim(flagged):
            return np.zeros(2)
        excess = self.paid(~flagged) - mean
        sizes = np.maximum([-excess, excess], 0)
        sums, squares = (np.average(own, 1, self.batch.weights) for own in (sizes, sizes**2))
        return np.asarray(ratio(squares, sums) / self.sample.sizes.sum())

    @cached_property
    def _by_cell(self) -> tuple[Array, Array, Array]:
        """Each row's cell, each cell's risk, and the share that a row of each class has there."""
        study = self.sample
        cells = quantile_cells(study.source, study.sizes.sum())
        starts = cells.balanced_starts(_RANGES)
        ranges = np.searchsorted(starts, np.arange(len(cells)), side="right") - 1
        steps = study.tabulate(cells.join(starts)).unit_mass[:, ranges] * self.class_scales[:, None]
        cell = (ranks_among(cells.low, self.batch.scores) - 1).astype(np.int16)
        return cell, CellRisks.of(study, cells).risks, steps

    def covariance(self, columns: Sequence[Array]) -> Array:
        """Of the means of several numbers per row."""
        terms, by_prevalence = map(np.array, zip(*map(self._terms, columns), strict=True))
        return np.asarray(self.spread(terms) + np.outer(by_prevalence, by_prevalence))

    def spread(self, terms: Array) -> Array:
        """The covariance of the sums of these rows of centred terms."""
        return np.nan_to_num(self.sample.design.covariance(terms))

    def _terms(self, values: Array) -> tuple[Array, float]:
        """Each row's part in the mean's error, and the error that an estimated prevalence adds."""
        if (in_field := self.sample.design.prevalence) is None:
            return (values - self.mean(values)) * self.shares, 0.0
        with np.errstate(invalid="ignore"):
            means = np.bincount(self.batch.positive, self.weighted(values), 2) / self.sample.masses
        error = np.mean(in_field.errors) * in_field.share * (1 - in_field.share)
        return (values - self.by_class(means)) * self.shares, float(error * (means[1] - means[0]))

    def interval(self, values: Array, centre: float, unseen: Array, correction: float) -> Interval:
        """From the Bayesian bootstrap's first three moments, as a gamma distribution has them.

        As in Fay and Feuer's (1997) interval, each end allows for a row that the sample happens
        to lack: Jeffreys' half of an ``unseen`` one, or of one like those that make the tail. The
        ``correction`` for optimism, which the centre holds, is uncertain by about its size.
        """
        terms, by_prevalence = self._terms(values)
        variance = self.spread(terms[None]).item() + by_prevalence**2 + correction**2
        third, ends = self.sample.design.third_moment(terms), []
        for side, step in zip((-1, 1), unseen.tolist(), strict=True):
            step = max(step, side * third / variance) if variance else step
            error = math.sqrt(variance + step**2 / 2)
            # Twice the sample's, but less on the short side, where one dear row would overstate it.
            moment = side * third * (2 if side * third > 0 else 1.5)
            skewness = (moment + step**3) / error**3 if error**3 else 0.0
            reach = step / 2 + error * _gamma_quantile(skewness, self.options.confidence)
            ends.append(centre + side * max(reach, 0))
        return ends[0], ends[1]


def _gamma_quantile(skewness: float, confidence: float) -> float:
    """The upper end of a central interval, in standard deviations from the mean."""
    from scipy.special import gammaincinv

    if abs(skewness) < 1e-4:
        return normal_quantile(confidence)
    shape, tail = 4 / skewness**2, (1 + math.copysign(confidence, skewness)) / 2
    return float(skewness / 2 * (gammaincinv(shape, tail) - shape))
