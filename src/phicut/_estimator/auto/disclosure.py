"""Summaries that a model file may hold, since they give away no single row."""

from typing import Any

import numpy as np

from phicut._arrays import Array
from phicut._rules.base import FEWEST_SHOWN


def round_step(most: Any) -> Any:
    """The greatest power of ten that is at most ``most``, or a tiny one if that is 0."""
    return 10.0 ** np.floor(np.log10(np.maximum(most, 1e-250)))


def rounded_median(values: Array) -> float:
    """To within a twentieth of the interquartile range, since a median is some row's value."""
    low, median, high = np.quantile(values, [0.25, 0.5, 0.75])
    if low == high:  # half of the rows share it
        return float(median)
    step = round_step((high - low) / 10)
    return _tidy(np.round(median / step) * step)


def rounded_range(low: float, high: float) -> tuple[float, float]:
    """Round numbers that enclose these, in from 3 to 30 steps."""
    step = round_step((high - low) / 3 or abs(high) or 1)
    return _tidy(np.floor(low / step) * step), _tidy(np.ceil(high / step) * step)


def cuts_between(values: Array, cuts: Array) -> Array:
    """Round cuts that split the values just as ``cuts`` do, and lie well away from any of them."""
    distinct = np.unique(values)
    above = np.searchsorted(distinct, cuts, side="right").clip(1, len(distinct) - 1)
    low, high = distinct[above - 1], distinct[above]
    step = round_step((high - low) / 2)
    moved = np.round((low + high) / 2 / step) * step
    return np.where((low <= cuts) & (cuts < high) & (low < moved) & (moved < high), moved, cuts)


def centres(X: Array, y: Array, groups: Array | None, most_a_class: int) -> Array:
    """Means of five different rows each, which are near each other and, if possible, of one class.

    This is microaggregation (Domingo-Ferrer and Mateo-Sanz 2002). No row is in two of the means,
    so they cannot be solved for a row, and each spans three groups if there are so many.
    """
    X, first = np.unique(X, axis=0, return_index=True)
    _, classes, sizes = np.unique(y[first], return_inverse=True, return_counts=True)
    owners = np.arange(len(X)) if groups is None else groups[first]
    most_a_group = max(-(-FEWEST_SHOWN // len(np.unique(owners))), 2)
    free, squares, found = np.ones(len(X), bool), (X * X).sum(axis=1), []
    room = np.full(len(sizes), most_a_class)
    shuffled = np.random.default_rng(0).permutation(len(X))
    for seed in shuffled[np.argsort(sizes[classes[shuffled]], kind="stable")]:  # rare classes first
        if not (free[seed] and room[classes[seed]]):
            continue
        apart = squares - X @ (2 * X[seed])
        apart += (classes != classes[seed]) * (np.ptp(apart) + 1)
        near = _nearest(np.where(free, apart, np.inf), owners, most_a_group)
        if len(near) < FEWEST_SHOWN:
            break
        found.append(X[near].mean(axis=0))
        free[near] = False
        room[classes[seed]] -= 1
    return np.reshape(found, (-1, X.shape[1]))


def _nearest(apart: Array, owners: Array, most_a_group: int) -> list[int]:
    near: list[int] = []
    while len(near) < FEWEST_SHOWN and apart[row := int(apart.argmin())] < np.inf:
        near.append(row)
        apart[row] = np.inf
        if np.count_nonzero(owners[near] == owners[row]) == most_a_group:
            apart[owners == owners[row]] = np.inf
    return near


def _tidy(value: float) -> float:
    """Without the error of the last bit, as in 0.30000000000000004."""
    return float(f"{value:.15g}") + 0.0
