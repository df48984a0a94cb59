"""Each class's scores: exact up to a million rows, and beyond that as the first pass saw them."""

from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._search.cells import Cells
from phicut._stats.study import Study

MOST_EXACT = 2**20  # rows, which take a few hundredths of a second to sort


class Distribution(NamedTuple):
    """One class's share of each interval of scores, in rising order."""

    low: Array
    high: Array
    shares: Array
    squares: Array  # the sum of the squares of its rows' shares
    total: float  # of the masses

    def below(self, scores: Array) -> Array:
        """The share below each interval that begins at one of ``scores``, with half of a tie."""
        at = np.searchsorted(self.low, scores)
        tied = self.low.take(at, mode="clip") == scores
        shares = np.append(0, np.cumsum(self.shares))
        return np.asarray(shares[at] + tied * self.shares.take(at, mode="clip") / 2)


class Distributions(NamedTuple):
    negatives: Distribution
    positives: Distribution
    unordered: float  # the share of pairs of a negative and a positive whose order is not known
    exact: bool


def unordered_share(cells: Cells) -> float:
    """Of the pairs of a negative and a positive, those that share a cell of several scores."""
    shares = cells.mass / cells.mass.sum(axis=1, keepdims=True)
    return float(shares.prod(axis=0) @ ~cells.is_atom)


def distributions(study: Study, known: Cells) -> Distributions:
    """``known`` are further cells of the same rows, which may part some of the survey's."""
    source = study.source
    cells, unordered = source.survey, 0.0
    if exact := bool(cells.rows.sum() <= MOST_EXACT or cells.is_atom.all()):
        by_class = source.atoms_by_class()
    else:
        cells = cells.refined_by(known)
        by_class = [cells.of_class(at) for at in (0, 1)]
        unordered = unordered_share(cells)

    def of_class(at: int) -> Distribution:
        own = by_class[at]
        total = float(own.mass[at].sum())
        shares = own.mass[at] / total
        squares = shares**2 / study.effective_rows(own)[at]
        return Distribution(own.low, own.high, shares, squares, total)

    return Distributions(of_class(0), of_class(1), unordered, exact)
