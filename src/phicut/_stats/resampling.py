"""The Bayesian bootstrap, drawn over cells and not over rows.

Giving each row an exponential weight gives a cell of k rows a Gamma(k) mass, so the cost of
a replicate does not grow with the data.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._messages import Message
from phicut._search.cells import Batch, Cells
from phicut._search.counting import ranks_among
from phicut._search.source import Source
from phicut._stats.options import Options

# Independent groups may be pooled into independent buckets at no cost in variance.
MAX_BUCKETS = 2000


class Grouped(NamedTuple):
    """Rows that are resampled in whole groups."""

    batch: Batch
    codes: Array  # each row's group, from 0


class Replicates(NamedTuple):
    """Bootstrap replicates of each class's mass in each cell."""

    mass: Array  # class, replicate, cell
    sizes: Array  # how many independent rows each class is worth


def effective_rows(cells: Cells, source: Source, options: Options) -> Array:
    """How many equal rows each cell's mass is worth: Kish's number, for importance weights."""
    if source.unit is None or options.weight_kind == "frequency":
        return cells.mass
    with np.errstate(all="ignore"):
        kish = (cells.mass * source.unit) ** 2 / cells.tally[4:]
    # Rounded, or a change of scale could tip a Gamma sampler into its other algorithm.
    return np.where(np.isfinite(kish), kish.round(7), 1).clip(cells.rows > 0, cells.rows)


def class_sizes(source: Source, options: Options) -> Array:
    return effective_rows(source.survey.join(np.zeros(1, int)), source, options)[:, 0]


def independent_sizes(source: Source, groups: Grouped | None, options: Options) -> Array:
    """How many independent rows, or groups, each class is worth."""
    if groups is None:
        return class_sizes(source, options)
    _, positive, weights = groups.batch
    totals = bucket_table(groups.codes.astype(np.intp), positive, 2, weights)
    return effective_units(np.sort(totals, axis=0)).round(7)


def not_binomial(source: Source, groups: Grouped | None, options: Options) -> Iterator[str]:
    """What keeps the counts from being those of independent rows, each with its remedy."""
    if groups is not None:
        yield "groups: rows of one group are not independent. Keep one row of each"
    if source.unit is not None and options.weight_kind == "importance":
        yield Message(
            "importance weights: they are not counts of independent rows. If they do count rows, "
            "say so with {weight_kind:'frequency'}"
        )
    if (source.survey.mass % 1).any():
        yield "frequencies that are not whole numbers. Round them"


def resample(
    cells: Cells, source: Source, groups: Grouped | None, options: Options, rng: np.random.Generator
) -> Replicates:
    if groups is not None:
        return _resample_groups(cells, groups, options, rng)
    shape = effective_rows(cells, source, options)[:, None]
    draws = rng.standard_gamma(shape, (2, options.n_resamples, len(cells)))
    draws *= cells.mass[:, None] / np.where(shape > 0, shape, 1)
    return Replicates(draws, class_sizes(source, options))


def _resample_groups(
    cells: Cells, groups: Grouped, options: Options, rng: np.random.Generator
) -> Replicates:
    scores, positive, weights = groups.batch
    cell = ranks_among(cells.low, scores) - 1
    place = cell + positive * len(cells)
    buckets = buckets_of(groups.codes, place, 2 * len(cells))
    table = bucket_table(buckets, place, 2 * len(cells), weights)
    draws = rng.standard_exponential((options.n_resamples, len(table))) @ table
    totals = table.reshape(len(table), 2, -1).sum(axis=2)
    return Replicates(draws.reshape(len(draws), 2, -1).swapaxes(0, 1), effective_units(totals))


def effective_units(totals: Array) -> Array:
    """Kish's number for each column of masses, or 0 for an empty one."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nan_to_num(1 / ((totals / totals.sum(axis=0)) ** 2).sum(axis=0)))


def buckets_of(codes: Array, cell: Array, n_cells: int) -> Array:
    """Each row's bucket, which holds one group or, if they are many, several."""
    rng = np.random.default_rng(0)
    # Ordering groups by what they hold makes their names, and the rows' order, irrelevant.
    contents = np.bincount(codes, rng.integers(1, 2**24, n_cells)[cell])
    present = np.flatnonzero(contents)
    places = np.arange(len(present))
    if len(present) > MAX_BUCKETS:
        # Dealt in order, like groups would spread evenly, and the buckets would hardly vary.
        places = rng.permutation(places) % MAX_BUCKETS
    bucket = np.zeros(len(contents), dtype=np.intp)
    bucket[present[np.argsort(contents[present], kind="stable")]] = places
    return np.asarray(bucket[codes])


def bucket_table(buckets: Array, cell: Array, n_cells: int, weights: Array | None) -> Array:
    """The mass of each bucket in each cell."""
    table = np.bincount(buckets * n_cells + cell, weights, (buckets.max() + 1) * n_cells)
    return np.asarray(table.reshape(-1, n_cells), np.float64)
