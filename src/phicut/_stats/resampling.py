"""A table of counts, and the one resampler: the Bayesian bootstrap of Rubin (1981).

Giving each row an exponential weight gives a cell of k rows a Gamma(k) mass, so the cost of a
replicate does not grow with the data. Rows that vary together, as those of a group do, share
one weight.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from phicut._arrays import Array

# Independent groups may be pooled into independent buckets at no cost in variance.
MAX_BUCKETS = 2000
STREAMED_BUCKETS = 256  # where many tables are kept; they measure a variance to about a tenth

_WEIGHTS_AT_ONCE = 2**21  # of clusters, which bounds the memory of a draw
_DENSE = 0.05  # the share of filled entries beyond which a dense product is quicker
_FEW_ROWS, _FAR_LIGHTER = 20, 3  # the second is a ratio of weights
_FEWEST_GROUPS = 3  # that the correction for few groups is made for


class Clusters(NamedTuple):
    """Sets of rows that are drawn whole: groups, buckets of them, or rows in several cells."""

    mass: Any  # a sparse table, by cluster and flattened cell
    shapes: Array  # of their Gamma weights
    grouped: bool = False
    bucketed: bool = False  # whether `bucket_of` filled them


@dataclass(frozen=True)
class CountTable:
    """The mass of each true class in each cell, and what its sampling error depends on.

    A `StudyDesign` makes it. A cell is anything that divides the rows, such as a range of scores
    or a decision.
    """

    mass: Array
    row_mass: Array  # what one independent row weighs in each cell, or 0 in an empty one
    clusters: Clusters | None = None

    def in_groups(self, by_group: Any, *, bucketed: bool) -> "CountTable":
        """The same table, whose rows vary together as this sparse table of groups says.

        Exponential weights give a mean of n groups a variance that divides by n + 1, where n - 1
        is right. A smaller shape mends that, for the scarcest class that each group holds.
        """
        clusters = Clusters(by_group, np.ones(by_group.shape[0]), True, bucketed)
        classes = replace(self, clusters=clusters)._whole_classes
        assert classes.clusters is not None
        sizes = ratio(classes.mass, classes._group_mass)[:, 0].round(7).clip(min=_FEWEST_GROUPS)
        fewest = np.where(classes.clusters.mass.toarray() > 0, sizes, np.inf).min(axis=1)
        return replace(self, clusters=clusters._replace(shapes=1 - 2 / fewest))

    @cached_property
    def rows(self) -> Array:
        """How many independent rows each cell would be worth if there were no groups."""
        # Rounded, or a change of scale could tip a Gamma sampler into its other algorithm.
        return ratio(self.mass, self.row_mass).round(7)

    @cached_property
    def ungrouped(self) -> "CountTable":
        """The same counts, as if their rows were independent."""
        return CountTable(self.mass, self.row_mass)

    def with_design_effect(self, factor: float) -> "CountTable":
        """Rows with no groups of their own are taken to vary this many times as much."""
        return replace(self, row_mass=self.row_mass * factor) if self.clusters is None else self

    def merged(self, targets: Array, width: int) -> "CountTable":
        """With each cell added to its target, among ``width`` cells."""
        mass = sum_by(self.mass, targets, width)
        shares = ratio(self.mass, mass[:, targets])
        row_mass, clusters = sum_by(shares * self.row_mass, targets, width), self.clusters
        if clusters is not None:
            places = (width * np.arange(len(mass))[:, None] + targets).ravel()
            moves = sparse_table(np.arange(len(places)), places, None, (len(places), mass.size))
            clusters = clusters._replace(mass=clusters.mass @ moves)
        return CountTable(mass, row_mass, clusters)

    def by_outcome(
        self, outcomes: Array, width: int, replicates: Array, rng: np.random.Generator
    ) -> tuple["CountTable", Array]:
        """The table and the replicates of a rule that gives each of these cells an outcome."""
        return self.merged(outcomes, width), sum_by(replicates, outcomes, width)

    @property
    def lightness_at_a_cut(self) -> Array | float:
        """What a row beside a tuned cut weighs, as a share of each cell's `unit_mass`."""
        return 1.0

    def with_outcome_totals(self, tables: Array, totals: Array) -> Array:
        """The ``tables``, with these totals of the outcomes if a label cannot change those."""
        return tables

    def flattened(self, places: Array) -> "CountTable":
        """Only these places of the flattened table, as if of one class."""
        clusters = self.clusters and self.clusters._replace(mass=self.clusters.mass[:, places])
        return CountTable(
            self.mass.ravel()[None, places], self.row_mass.ravel()[None, places], clusters
        )

    def replicates(self, count: int, rng: np.random.Generator) -> Array:
        """The masses in each replicate, by class, replicate and cell."""
        if self.clusters is None:
            shape = len(self.mass), count, self.mass.shape[1]
            draws = rng.standard_gamma(self.rows[:, None], shape)
            draws *= ratio(self.mass, self.rows)[:, None]
            return draws
        shapes, parts = self.clusters.shapes, [np.empty((0, self.mass.size))]
        step = max(_WEIGHTS_AT_ONCE // len(shapes), 1)
        for start in range(0, count, step):
            weights = rng.standard_gamma(shapes, (min(step, count - start), len(shapes))) / shapes
            parts.append(weights @ self._cluster_masses)
        return np.concatenate(parts).reshape(count, *self.mass.shape).swapaxes(0, 1)

    def replicates_around(self, smooth: Array, count: int, rng: np.random.Generator) -> Array:
        """`replicates` of a ``smooth`` estimate of the masses, in which empty cells vary too."""
        draws = CountTable(smooth, self.unit_mass).replicates(count, rng)
        if self.clusters is None:
            return draws
        by_cluster = self.replicates(count, rng) * ratio(smooth, self.mass)[:, None]
        return np.where(self.mass[:, None] > 0, by_cluster, draws)

    def folds(self, count: int, rng: np.random.Generator) -> Iterator[Array]:
        """The mass of each fold, when the rows or the groups are dealt out at random."""
        if self.clusters is not None:
            places = rng.permutation(len(self.clusters.shapes)) % count
            for fold in range(count):
                yield (1.0 * (places == fold) @ self.clusters.mass).reshape(self.mass.shape)
            return
        rows = np.ceil(self.rows).clip(max=2**53)
        left = rows.astype(np.int64)
        for remaining in range(count, 0, -1):
            dealt = rng.binomial(left, 1 / remaining)
            left -= dealt
            yield dealt * ratio(self.mass, rows)

    @cached_property
    def unit_mass(self) -> Array:
        """What one more independent row, or group, would add to each cell, even an empty one.

        A cell of a few rows says little of that, so it leans on the cells that are like it.
        """
        typical, classes = _typical_row_mass(self.row_mass), self._whole_classes
        # A few rows may lack their class's heavy ones by chance.
        typical *= np.maximum(classes.row_mass / typical, 1) ** (1 / (1 + self.rows / _FEW_ROWS))
        if self.clusters is None or not self.clusters.grouped:
            share = typical / (typical + self.mass)  # of a typical row, if the cell had one more
            return np.asarray(share * typical + (1 - share) * self.row_mass)
        typical = typical * ratio(classes._group_mass, classes.row_mass).clip(min=1)
        # A mean of logarithms, since a whole group may weigh a hundred times what one puts here.
        groups = ratio(self.mass, self._group_mass)
        own = np.where(groups > 0, self._group_mass / typical, 1)
        return np.asarray(typical * own ** (groups / (groups + 1)))

    @cached_property
    def _whole_classes(self) -> "CountTable":
        return self.merged(np.zeros(self.mass.shape[1], np.intp), 1)

    @cached_property
    def _group_mass(self) -> Array:
        """The mass that a row's own group has in its cell, on average over the cell's mass."""
        assert self.clusters is not None
        shares = self.clusters.mass.multiply(ratio(1.0, self.mass.ravel()))
        concentration = shares.multiply(shares).sum(axis=0).reshape(self.mass.shape)
        if self.clusters.bucketed:  # groups that share a bucket add this much by chance
            by_chance = 1 / len(self.clusters.shapes)
            concentration = (concentration - by_chance) / (1 - by_chance)
        return np.asarray(np.maximum(concentration * self.mass, self.row_mass))

    @cached_property
    def _cluster_masses(self) -> Any:
        assert self.clusters is not None
        table = self.clusters.mass
        return table.toarray() if table.nnz > _DENSE * np.prod(table.shape) else table


@dataclass(frozen=True)
class PartialTable:
    """The counts of some batches of rows, in a size that does not grow with their number.

    Those of different batches add up, even if a group has rows in several.
    """

    ungrouped: CountTable
    by_bucket: Array | None = None  # with groups, the mass by bucket and flattened cell

    def __add__(self, other: "PartialTable") -> "PartialTable":
        first, second = self.ungrouped, other.ungrouped
        mass = first.mass + second.mass
        # A mean by mass, written so that it is exact where the two are equal.
        row_mass = first.row_mass + ratio(second.mass, mass) * (second.row_mass - first.row_mass)
        by_bucket = None if self.by_bucket is None else self.by_bucket + other.by_bucket
        return PartialTable(CountTable(mass, row_mass), by_bucket)

    @property
    def nbytes(self) -> int:
        arrays = self.ungrouped.mass, self.ungrouped.row_mass, self.by_bucket
        return sum(array.nbytes for array in arrays if array is not None)

    def completed(self) -> CountTable:
        """The table, once every batch is in."""
        if self.by_bucket is None:
            return self.ungrouped
        from scipy import sparse

        return self.ungrouped.in_groups(sparse.csr_array(self.by_bucket), bucketed=True)


def _typical_row_mass(row_mass: Array) -> Array:
    """What a row may weigh in each cell: as much as the rows of any class do there.

    So a missed case weighs as the audited rows around it do, and not as the cases that were found.
    Only a class that is far lighter everywhere, as the cases of a case-control study are, stays so.
    """
    if not row_mass.any():
        return np.ones(row_mass.shape)
    filled = np.where(row_mass > 0, row_mass, np.inf)
    lightest = filled.min(axis=1)
    # A class that has no row among the lightest may weigh more only for where its rows lie.
    beside = row_mass[:, filled.min(axis=0) <= 1.1 * lightest.min()].sum(axis=1) > 0
    usual = lightest[beside].max()
    factors = np.where(_FAR_LIGHTER * row_mass.max(axis=1) < usual, lightest, usual).clip(max=usual)
    levels = (row_mass / factors[:, None]).max(axis=0)
    return np.asarray(np.outer(factors, np.where(levels > 0, levels, 1)).clip(max=row_mass.max()))


def bucket_of(keys: Array, count: int) -> Array:
    """Each group's bucket, from a whole number that stands for the group.

    The keys are scrambled first, as in SplitMix64. Otherwise similar groups would balance across
    buckets, and the variance would be underestimated.
    """
    return np.asarray(scrambled(keys) % np.uint64(count), np.intp)


def scrambled(keys: Array) -> Array:
    mixed = keys.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(mixed ^ (mixed >> np.uint64(31)))


def sparse_table(rows: Array, columns: Array, mass: Array | None, shape: tuple[int, int]) -> Any:
    """The sum of the masses at each pair of a row and a column."""
    from scipy import sparse

    if shape[0] * shape[1] <= 4 * len(rows):  # then counting is quicker than sorting
        places = rows.astype(np.intp) * shape[1] + columns
        return sparse.csr_array(1.0 * np.bincount(places, mass, np.prod(shape)).reshape(shape))
    table = sparse.csr_array((np.ones(len(rows)) if mass is None else mass, (rows, columns)), shape)
    table.sum_duplicates()  # which SciPy 1.13.0 leaves undone
    return table


def sum_by(values: Array, targets: Array, width: int) -> Array:
    """Along the last axis, into ``width`` sums."""
    sums = np.zeros((*values.shape[:-1], width))
    order = np.argsort(targets, kind="stable")
    present, starts = np.unique(targets[order], return_index=True)
    sums[..., present] = np.add.reduceat(values[..., order], starts, axis=-1)
    return sums


def ratio(top: Array | float, bottom: Array) -> Array:
    """0 where the bottom is."""
    found = np.zeros(np.broadcast_shapes(np.shape(top), bottom.shape))
    return np.asarray(np.divide(top, bottom, out=found, where=bottom > 0))
