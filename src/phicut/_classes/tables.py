"""Intervals for figures that span several classes or labels, from one bootstrap of the rows."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._data.matrix import Matrix
from phicut._stats.intervals import Interval, Variation
from phicut._stats.optimism import Optimism, corrected, corrected_replicates
from phicut._stats.options import Options
from phicut._stats.resampling import ratio
from phicut.metrics._counts import Counts
from phicut.metrics._metric import Metric
from phicut.metrics._multiclass import ClassMetric, Margins, margins_of, one_against_rest

_CELLS_AT_ONCE = 2**18  # 2 MB of replicated counts, which stay in cache
_FEWEST_AT_ONCE = 16  # replicates, where the tables are large and mostly empty

# Each row's cell of a flattened table, and the mass that it puts there.
Tally = tuple[Array, Array]


class TableReplicates(NamedTuple):
    """What the bootstrap leaves of a table."""

    summaries: list[Any]  # of each batch, in which no possible cell is certain to stay empty
    each: Array  # by count, replicate, and class or label; as the rows alone make them vary
    independent: Any  # one table of the numbers of independent rows, or groups
    possible: Array  # which cells can ever hold a row


class TableMetrics(ABC):
    """How figures are read from tables of counts, which may have leading axes."""

    @abstractmethod
    def overall(self, table: Array) -> dict[str, Array]:
        """Each metric, over all the classes or labels."""

    @abstractmethod
    def each(self, table: Array) -> Counts:
        """Each class's or label's four counts."""

    @abstractmethod
    def smoothed(self, table: Array) -> Array:
        """The cells that must not be certain to stay empty."""

    def places(self, cells: Array) -> Array:
        """Where these cells lie in a flattened table that has a row for each true class."""
        return cells

    def width(self, table: Array) -> int:
        """The number of outcomes."""
        return len(table)

    def tables(self, counts: Array, cells: Array, shape: tuple[int, ...]) -> Any:
        """What `overall` and `each` take, for tables that are empty but for these cells."""
        found = np.zeros((len(counts), math.prod(shape)))
        found[:, cells] = counts
        return found.reshape(len(counts), *shape)

    def summarised(self, tables: Any) -> Any:
        """What `figures` needs of a batch of replicates."""
        return self.overall(tables)

    def figures(
        self, expected: Array, drawn: TableReplicates, options: Options
    ) -> tuple[dict[str, float], dict[str, Interval]]:
        """Each metric's estimate and interval."""
        estimates, intervals = {}, {}
        for name, centre in self.overall(expected).items():
            draws = np.concatenate([part[name] for part in drawn.summaries])
            estimates[name], intervals[name] = float(centre), options.span_holding(draws, centre)
        return estimates, intervals


@dataclass(frozen=True)
class ConfusionMetrics(TableMetrics):
    """For confusion matrices."""

    metrics: Sequence[ClassMetric]

    def overall(self, table: Array | Margins) -> dict[str, Array]:
        margins = table if isinstance(table, Margins) else margins_of(table)
        return {
            m.name: m.from_margins(*margins) if m.of_margins else m(np.asarray(table))
            for m in self.metrics
        }

    def each(self, table: Array | Margins) -> Counts:
        return one_against_rest(*(table if isinstance(table, Margins) else margins_of(table)))

    def tables(self, counts: Array, cells: Array, shape: tuple[int, ...]) -> Any:
        if not all(metric.of_margins for metric in self.metrics):
            return super().tables(counts, cells, shape)
        (true, predicted), size = np.divmod(cells, shape[0]), shape[0]
        first = np.arange(len(counts))[:, None] * size

        def summed(classes: Array, some: Array) -> Array:
            places = (first + classes).ravel()
            return np.bincount(places, some.ravel(), first.size * size).reshape(-1, size)

        right = true == predicted
        hits = summed(true[right], counts[:, right])
        return Margins(hits, summed(predicted, counts), summed(true, counts))

    def smoothed(self, table: Array) -> Array:
        present = np.flatnonzero(table.sum(axis=1))
        cells = np.zeros(table.shape, bool)
        cells[present, present] = cells[present, np.roll(present, 1)] = True
        return cells


@dataclass(frozen=True)
class LabelMetrics(TableMetrics):
    """For tables with a row for each label: tp, fp, fn and tn. Overall, they are summed."""

    metrics: Sequence[Metric]

    def overall(self, table: Array) -> dict[str, Array]:
        counts = self.each(table.sum(axis=-2))
        return {metric.name: metric(*counts) for metric in self.metrics}

    def each(self, table: Array) -> Counts:
        return Counts(*np.moveaxis(table, -1, 0))

    def places(self, cells: Array) -> Array:
        return np.asarray(cells // 4 * 4 + np.array([3, 1, 2, 0])[cells % 4])

    def width(self, table: Array) -> int:
        return 2

    def smoothed(self, table: Array) -> Array:
        return np.asarray(table + table[:, [2, 3, 0, 1]] > 0)


def independent_rows(rows: Matrix, size: int) -> Array:
    """How many rows, or groups, have each class or label."""
    has = rows.truth.T if rows.truth.ndim == 2 else (rows.truth == k for k in range(size))
    return np.array([rows.design.count_units(each) for each in has])


class Resampled(NamedTuple):
    """Each metric's estimate and interval, and replicates of each class's or label's counts."""

    estimates: dict[str, float]
    intervals: dict[str, Interval]
    expected: Array
    each: Counts


def resampled(
    tallies: Iterable[Tally],
    optimism: Optimism | None,
    possible: Array,
    rows: Matrix,
    metrics: TableMetrics,
    options: Options,
    variation: Variation | None,
) -> Resampled:
    """Resample the table that the tallies add up to, and take off the ``optimism``.

    Only the ``possible`` cells can ever hold a row.
    """
    entries, width = [(metrics.places(at), mass) for at, mass in tallies], metrics.width(possible)
    table = rows.design.tabulate_together(entries, (possible.size // width, width))
    del entries
    rng = options.generator()
    places = metrics.places(np.arange(possible.size))
    seen, unit_mass = table.mass.ravel()[places], table.unit_mass.ravel()[places]
    optimism = optimism or Optimism(np.zeros(possible.shape))
    by_class = optimism.counts.ravel()[places.argsort()].reshape(table.mass.shape)
    expected = corrected(table.mass, by_class).ravel()[places].reshape(possible.shape)
    smoothed = (metrics.smoothed(expected) & possible).ravel()
    cells = np.flatnonzero((seen != 0) | (expected.ravel() != 0) | smoothed)
    wanted, smoothed, of_a_unit = expected.ravel()[cells], smoothed[cells], unit_mass[cells]
    filled = table.flattened(places[cells])
    optimism = optimism._replace(errors=optimism.errors.reshape(-1, possible.size)[:, cells])

    def as_tables(counts: Array) -> Any:
        scaled = counts * (expected.sum() / counts.sum(axis=1, keepdims=True))
        return metrics.tables(scaled, cells, expected.shape)

    plain, each, with_prior = [], [], []
    # Jeffreys' half a row for each of many classes would add up to more than their sampling error.
    prior = np.full(smoothed.sum(), min(0.5, 1.5 / len(expected)))
    step = max(_CELLS_AT_ONCE // len(cells), _FEWEST_AT_ONCE)
    for start in range(0, options.n_resamples, step):
        count = min(step, options.n_resamples - start)
        replicates = filled.replicates(count, rng)[0]
        counts = corrected_replicates(replicates, seen[cells], wanted, of_a_unit, rng)
        plain.append(np.array(metrics.each(as_tables(counts))))
        counts = optimism.added_to(counts, rng)
        if variation is not None:
            counts = variation.applied(counts, wanted, rng, cells)
        each.append(np.array(metrics.each(as_tables(counts))))
        counts[:, smoothed] += of_a_unit[smoothed] * rng.standard_gamma(prior, (count, len(prior)))
        with_prior.append(metrics.summarised(as_tables(counts)))
    counts = np.concatenate(each, axis=1)
    independent = metrics.tables((wanted / of_a_unit)[None], cells, expected.shape)
    drawn = TableReplicates(with_prior, np.concatenate(plain, axis=1), independent, possible)
    halves = rng.gamma(0.5, 1, counts.shape) * (np.array(metrics.each(1.0 * possible)) > 0)[:, None]
    halves *= _unit_masses(metrics, unit_mass.reshape(expected.shape), expected)[:, None]
    return Resampled(
        *metrics.figures(expected, drawn, options), expected, Counts(*(counts + halves))
    )


def _unit_masses(metrics: TableMetrics, unit_mass: Array, expected: Array) -> Array:
    """Of each class's or label's four counts: the mean of those of the cells that each sums."""
    weights = expected / unit_mass + 1e-6
    return ratio(np.array(metrics.each(weights * unit_mass)), np.array(metrics.each(weights)))
