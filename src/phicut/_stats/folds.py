"""Assigning rows to stratified folds, with groups kept whole."""

import numpy as np

from phicut._arrays import Array


def strata_of(y: Array, present: Array) -> Array:
    """Each row's class, or its rarest label, numbered from the rarest."""
    if y.ndim == 2:
        ranks = (y[present] == 1).sum(axis=0).argsort(kind="stable").argsort()
        strata = np.where(y == 1, ranks, len(ranks)).min(axis=1)
    else:
        codes = np.unique(y, return_inverse=True)[1]
        strata = np.bincount(codes, present).argsort(kind="stable").argsort()[codes]
    return np.asarray(np.where(present, strata, strata.max() + 1))


def fold_order(strata: Array, groups: Array | None, rng: np.random.Generator) -> Array:
    """Each row's place in a random order of the groups, sorted by their rarest class.

    With place modulo k as the fold, even a class of two rows reaches two folds, so that every
    model learns it.
    """
    units = np.arange(len(strata)) if groups is None else np.unique(groups, return_inverse=True)[1]
    rarest = np.full(units.max() + 1, strata.max())
    np.minimum.at(rarest, units, strata)
    return np.asarray(np.lexsort((rng.random(len(rarest)), rarest)).argsort()[units])
