"""Rival rules on the same rows: one bootstrap for all of them, and the cost of picking the best."""

from collections.abc import Sequence

import numpy as np

from phicut._arrays import Array
from phicut._search.cells import Batch
from phicut._stats.options import Options
from phicut._stats.resampling import (
    MAX_BUCKETS,
    bucket_table,
    buckets_of,
    effective_units,
)
from phicut.metrics._counts import Counts


def paired_counts(
    flags: Sequence[Array],
    rows: Batch,
    groups: Array | None,
    options: Options,
    rng: np.random.Generator,
) -> tuple[list[Counts], Array]:
    """Each rule's counts in the same replicates, and how many rows each class is worth.

    Rows that have one label and get the same decisions are alike, and are drawn together.
    """
    codes, patterns = _patterns(rows.positive, flags)
    truth = patterns[:, 0]
    cells = 2 * ~patterns[:, 1:].T + ~truth  # each rule's cell for each pattern
    if groups is None and len(patterns) <= MAX_BUCKETS:
        mass = np.bincount(codes, rows.weights).astype(np.float64)
        shapes: Array = mass
        sizes: Array = np.bincount(truth, mass)
        if rows.weights is not None and options.weight_kind == "importance":
            unit = float(rows.weights.max())
            squares = np.bincount(codes, (rows.weights / unit) ** 2).clip(min=1e-300)
            shapes = ((mass / unit) ** 2 / squares).round(7).clip(min=1)
            sizes = (sizes / unit) ** 2 / np.bincount(truth, squares)
        tables = [mass[:, None] * np.eye(4)[own] for own in cells]
    else:
        units = np.arange(len(codes)) if groups is None else groups
        buckets = buckets_of(units, codes, len(patterns))
        tables = [bucket_table(buckets, own[codes], 4, rows.weights) for own in cells]
        shapes = np.ones(len(tables[0]))
        sizes = effective_units(tables[0] @ np.eye(2)[[1, 0, 1, 0]])
        if groups is None and rows.weights is not None and options.weight_kind == "frequency":
            repeats = np.average(rows.weights, weights=rows.weights)
            shapes, sizes = repeats * shapes, repeats * sizes
    draws = rng.standard_gamma(shapes, (options.n_resamples, len(shapes))) / shapes
    return [Counts(*(draws @ table).T) for table in tables], sizes


def _patterns(positive: Array, flags: Sequence[Array]) -> tuple[Array, Array]:
    """Each row's pattern, and for each pattern its label and then each rule's decision."""
    codes, patterns = positive.astype(np.intp), np.array([[False], [True]])
    for flagged in flags:
        codes = 2 * codes + flagged
        met = np.bincount(codes) > 0
        present = np.flatnonzero(met)
        patterns = np.column_stack([patterns[present // 2], present % 2 == 1])
        codes = (np.cumsum(met) - 1)[codes]
    return codes, patterns


def winners_optimism(merits: Array, errors: Array) -> float:
    """By how much the greatest of these estimates is expected to flatter its rule.

    ``errors`` has a row of their errors for each replicate. The estimates lie further apart than
    the truths, so they are first drawn together until their spread is what noise does not explain.
    """
    errors = errors - errors.mean(axis=0)
    noise, spread = errors.var(axis=1).mean(), merits.var()
    kept = np.sqrt(max(1 - noise / spread, 0)) if spread > 0 else 0
    winners = (kept * merits + errors).argmax(axis=1)
    return max(float(errors[np.arange(len(errors)), winners].mean()), 0.0)
