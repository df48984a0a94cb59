"""Intervals for figures that span several classes or labels, from one bootstrap of the rows."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._stats.intervals import Interval, Variation
from phicut._stats.options import Options
from phicut._stats.resampling import MAX_BUCKETS
from phicut.metrics._counts import Counts
from phicut.metrics._metric import Metric
from phicut.metrics._multiclass import ClassMetric, Margins, margins_of, one_against_rest

_CELLS_AT_ONCE = 2**18  # 2 MB of replicated counts, which stay in cache
_FEWEST_AT_ONCE = 16  # replicates, where the tables are large and mostly empty

# Each row's cell of a flattened table, and the mass that it puts there.
Tally = tuple[Array, Array]


class Matrix(NamedTuple):
    """Checked rows with several scores. ``truth`` is a class's column, or a flag a label.

    With several labels, ``mass`` may have a column for each, which is 0 where it is unlabelled.
    """

    scores: Array
    truth: Array
    mass: Array
    groups: Array | None

    @property
    def row_mass(self) -> Array:
        return self.mass if self.mass.ndim == 1 else np.asarray(self.mass.max(axis=1))

    @property
    def labelled(self) -> Array:
        """Which entries have a label."""
        return np.broadcast_to(self.mass.reshape(len(self.mass), -1) > 0, self.scores.shape)

    @property
    def unweighted(self) -> bool:
        return bool(((self.mass == 1) | (self.mass == 0)).all())

    def mass_of(self, column: int) -> Array:
        return self.mass if self.mass.ndim == 1 else self.mass[:, column]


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
            low, high = options.span(np.concatenate([part[name] for part in drawn.summaries]))
            estimates[name] = float(centre)
            intervals[name] = float(np.fmin(low, centre)), float(np.fmax(high, centre))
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

    def smoothed(self, table: Array) -> Array:
        return np.asarray(table + table[:, [2, 3, 0, 1]] > 0)


def independent_rows(rows: Matrix, size: int, options: Options) -> Array:
    """How many rows, or groups, have each class or label."""
    has = rows.truth.T if rows.truth.ndim == 2 else (rows.truth == k for k in range(size))
    if rows.groups is not None:
        return np.array([len(np.unique(rows.groups[each])) for each in has])
    counted = options.weight_kind == "frequency"
    return np.array(
        [rows.mass_of(at)[each].sum() if counted else each.sum() for at, each in enumerate(has)]
    )


def tabulate(tallies: Iterable[Tally], shape: tuple[int, int]) -> Array:
    size = shape[0] * shape[1]
    return np.reshape(sum(np.bincount(cells, mass, size) for cells, mass in tallies), shape)


class Resampled(NamedTuple):
    """Each metric's estimate and interval, and replicates of each class's or label's counts."""

    estimates: dict[str, float]
    intervals: dict[str, Interval]
    each: Counts


def resampled(
    tallies: Iterable[Tally],
    expected: Array,
    possible: Array,
    rows: Matrix,
    metrics: TableMetrics,
    options: Options,
    variation: Variation | None,
) -> Resampled:
    """Resample the table that the tallies add up to, and centre it on ``expected``.

    Only the ``possible`` cells can ever hold a row.
    """
    rng, mass = options.generator(), rows.row_mass
    units, sizes = _units(rows, options, rng)
    shape = len(sizes), expected.size
    held = _by_unit(tallies, units, shape)
    totals = held.sum(axis=1) / expected.sum() * mass.sum()
    one_row = float((totals**2 / sizes).sum() / totals.sum()) if rows.groups is not None else 1.0
    if rows.groups is None and options.weight_kind == "importance":
        one_row = float(mass @ (mass / mass.sum()))
    smoothed = (metrics.smoothed(expected) & possible).ravel()
    cells = np.flatnonzero((held.sum(axis=0) != 0) | (expected.ravel() != 0) | smoothed)
    held, wanted, smoothed = held[:, cells], expected.ravel()[cells], smoothed[cells]
    seen = held.sum(axis=0)
    of_a_unit = np.full(len(cells), one_row)
    if rows.groups is not None:  # which may each put one row in a cell, or all that they have
        np.divide((held * held).sum(axis=0), seen, out=of_a_unit, where=seen > 0)
    if held.nnz > math.prod(held.shape) / 20:
        held = held.toarray()

    def as_tables(counts: Array) -> Any:
        scaled = counts * (expected.sum() / counts.sum(axis=1, keepdims=True))
        return metrics.tables(scaled, cells, expected.shape)

    plain, each, with_prior = [], [], []
    # Jeffreys' half a row is shared out among the classes.
    prior = np.full(smoothed.sum(), 0.5 / len(expected))
    step = max(_CELLS_AT_ONCE // max(shape), _FEWEST_AT_ONCE)
    for start in range(0, options.n_resamples, step):
        count = min(step, options.n_resamples - start)
        weights, halves = (rng.standard_gamma(own, (count, len(own))) for own in (sizes, prior))
        counts = _moved((weights / sizes) @ held, seen, wanted, of_a_unit, rng)
        plain.append(np.array(metrics.each(as_tables(counts))))
        each.append(plain[-1])
        if variation is not None:
            counts = variation.applied(counts, wanted, rng, cells)
            each[-1] = np.array(metrics.each(as_tables(counts)))
        counts[:, smoothed] += one_row * halves
        with_prior.append(metrics.summarised(as_tables(counts)))
    counts = np.concatenate(each, axis=1)
    independent = metrics.tables((wanted / of_a_unit)[None], cells, expected.shape)
    drawn = TableReplicates(with_prior, np.concatenate(plain, axis=1), independent, possible)
    halves = rng.gamma(0.5, 1, counts.shape) * (np.array(metrics.each(1.0 * possible)) > 0)[:, None]
    return Resampled(
        *metrics.figures(expected, drawn, options), Counts(*(counts + one_row * halves))
    )


def _moved(
    draws: Array, seen: Array, wanted: Array, of_a_unit: Array, rng: np.random.Generator
) -> Array:
    """Replicates of the counts ``seen``, made to vary as those ``wanted`` would.

    The mass of n rows is Gamma(n), so a Beta share of it is that of fewer, and a Gamma adds more.
    """
    change = ((wanted - seen) / of_a_unit).round(7)
    fewer, more = np.flatnonzero(change < 0), np.flatnonzero(change > 0)
    kept = (wanted / of_a_unit)[fewer].round(7).clip(min=1e-9)
    draws[:, fewer] *= rng.beta(kept, -change[fewer], (len(draws), len(fewer)))
    draws[:, more] += of_a_unit[more] * rng.standard_gamma(change[more], (len(draws), len(more)))
    return draws


def _by_unit(tallies: Iterable[Tally], units: Array, shape: tuple[int, int]) -> Any:
    """A sparse table of each unit's mass in each cell."""
    from scipy import sparse

    parts = [sparse.csr_array((mass, (units, cells)), shape).tocoo() for cells, mass in tallies]
    mass, rows, cells = map(np.concatenate, zip(*((p.data, *p.coords) for p in parts), strict=True))
    return sparse.csr_array((mass, (rows, cells)), shape)


def _units(rows: Matrix, options: Options, rng: np.random.Generator) -> tuple[Array, Array]:
    """Each row's unit of resampling, and how many observations each unit is."""
    if rows.groups is None and options.weight_kind == "frequency":
        return np.arange(len(rows.mass)), rows.row_mass
    own = np.arange(len(rows.mass)) if rows.groups is None else rows.groups
    units = np.unique(own, return_inverse=True)[1]
    count = int(units.max()) + 1
    return rng.permutation(count)[units] % MAX_BUCKETS, np.ones(min(count, MAX_BUCKETS))
