"""Fewer rows on which the search ends in about the same place: those near a rule's boundaries."""

import numpy as np

from phicut._arrays import Array
from phicut._search.multiclass.line_search import Ranking

_FEWEST = 2000  # rows of each class, and as many at its boundary, that are kept in any case
# From sample to sample, the best offset of a class of n rows moves past about n^(2/3) rows.
_REACH = 3.0  # times that, within which every row is kept
_DOUBLINGS = 2.0 ** np.arange(5)  # of that reach. A chance falls with the square of them.


def chances_of_keeping(ranking: Ranking) -> Array:
    """For each row. One that is kept then stands for 1 / chance rows, so no count is biased."""
    points = ranking.points
    size, totals = len(points.mass), points.totals[points.truth]
    chances = _FEWEST * np.divide(points.mass, totals, out=np.zeros(size), where=totals > 0)
    for k, rows in enumerate(np.bincount(points.truth).tolist()):
        if chances.min() >= 1:
            break
        distances = np.abs(ranking.breakpoints(k) - ranking.offsets[k])
        ranks = (max(_REACH * rows ** (2 / 3), _FEWEST) * _DOUBLINGS).astype(int)
        limits = np.sort(distances)[ranks.clip(max=size - 1)]
        near = np.flatnonzero(distances <= limits[-1])
        own = _DOUBLINGS[np.searchsorted(limits, distances[near])] ** -2
        chances[near] = np.maximum(chances[near], own)
    return np.asarray(chances.clip(max=1))


def alike_in_turn(ranking: Ranking) -> Array:
    """The rows in order of their class, their two leading classes, and the lead."""
    size, (first, second) = ranking.points.n_classes, ranking.leaders
    kinds = (ranking.points.truth * size + first) * size + second
    leads = ranking.leads()
    return np.argsort(kinds + np.arctan(leads / (np.median(leads[::16]) or 1)) / 2)


def systematic_sample(order: Array, chances: Array, rng: np.random.Generator) -> Array:
    """At even steps through the ``order``. Independent draws would roughen the metric far more."""
    reached = np.floor(np.cumsum(chances[order]) + rng.random())
    return np.sort(order[np.diff(reached, prepend=0) > 0])
