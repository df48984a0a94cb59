"""What a fixed capacity changes in the error of a rule's figures.

A replicate keeps each row's decision, so it flags more rows than there is room for, or fewer. To
first order, ranking it again would move that excess across the edge, and the rows that move are
like those near the edge. That is the influence function of a sum beyond a sample quantile.
"""

from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._data.queues import NEAR_EDGE, PLACES
from phicut._data.sample import Sample
from phicut._stats.intervals import Posterior, population_tables
from phicut._stats.options import Options
from phicut._stats.resampling import sum_by
from phicut.metrics._counts import as_counts

# The cells of the table: passed, flagged with room to spare, and flagged in a period that is full.
_DECISION_OF_CELL = np.array([0, 1, 1])


class Edge(NamedTuple):
    """Each array has an entry for each row."""

    filling: Array  # whether it is flagged in a period that is full
    near: Array  # its mass, if it ranks near the edge
    returned: float  # the share of an excess that goes back across the edge

    @staticmethod
    def of(sample: Sample) -> "Edge | None":
        """None unless a capacity limits how many of these rows are flagged."""
        columns, design = sample.extra_columns, sample.design
        if PLACES not in columns:
            return None
        filling, periods = columns[PLACES] > 0, columns["per"]
        mass = np.ones(len(filling)) if design.weights is None else design.weights
        near = mass * columns[NEAR_EDGE] * (1 if design.unknown is None else ~design.unknown)
        if not (filling.any() and near.any()):
            return None
        taken = np.bincount(periods, mass * filling)[periods[filling]]
        share = np.average(taken / columns[PLACES][filling], weights=mass[filling])
        # A segment with this share of the places has a number of flags whose variance is the rest.
        return Edge(filling, near, 1 - float(np.sqrt(max(round(1 - share, 9), 0))))

    def adjusted(self, values: Array, if_flagged: Array, if_passed: Array) -> Array:
        """Numbers whose mean has the error that the mean of these ``values`` has."""
        step = np.average(if_flagged - if_passed, weights=self.near)
        return np.asarray(values - self.returned * step * self.filling)

    def posterior(self, sample: Sample, flagged: Array, options: Options) -> Posterior:
        positive, rng = sample.source.batch.positive, options.generator()
        places = 3 * positive + flagged.astype(np.intp) + self.filling
        table = sample.design.tabulate(places, (2, 3)).merged(np.arange(3), 3)
        passed, spare, full = totals = table.mass.sum(axis=0)
        reachable = totals / [passed or 1, spare + full, spare + full]  # one prior for the flagged
        replicates = table.replicates(options.n_resamples, rng)
        expected, draws = population_tables(table, replicates, reachable, rng)
        excess = self.returned * (draws[..., 2].sum(axis=0) - full)
        risk = np.average(positive, weights=self.near)
        for cell, added in (2, -excess), (0, excess):
            size = (draws[..., cell].sum(axis=0) + added).clip(min=0)
            positives = (draws[1, :, cell] + risk * added).clip(0, size)
            draws[..., cell] = size - positives, positives
        return Posterior(*(as_counts(sum_by(t, _DECISION_OF_CELL, 2)) for t in (expected, draws)))
