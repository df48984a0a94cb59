"""The summary that the search works on: each class's mass in ordered intervals of scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from phicut._arrays import Array, stacked
from phicut._search.midpoints import midway, midways
from phicut.metrics._counts import Counts


class Batch(NamedTuple):
    """Checked rows: no NaN, and weights above 0."""

    scores: Array
    positive: Array
    weights: Array | None = None

    def rows(self, index: Any) -> "Batch":
        weights = None if self.weights is None else self.weights[index]
        return Batch(self.scores[index], self.positive[index], weights)

    @staticmethod
    def stack(batches: Sequence["Batch"]) -> "Batch":
        weights = [batch.weights for batch in batches if batch.weights is not None]
        return Batch(
            stacked([batch.scores for batch in batches]),
            np.concatenate([batch.positive for batch in batches]),
            np.concatenate(weights) if weights else None,
        )


@dataclass(frozen=True)
class Cells:
    """Disjoint intervals of scores, in rising order and none empty.

    Edge ``i`` is the cut just below cell ``i``, so ``n`` cells have ``n + 1`` edges. An atom
    is a cell of one score: it hides no cut.
    """

    low: Array  # the least score that was seen in each cell
    high: Array
    # Pairs of rows, negatives then positives: mass; with weights also rows, then squares.
    tally: Array

    def __len__(self) -> int:
        return len(self.low)

    @property
    def weighted(self) -> bool:
        return len(self.tally) > 2

    @property
    def mass(self) -> Array:
        return self.tally[:2]

    @property
    def rows(self) -> Array:
        return self.tally[2:4] if self.weighted else self.mass

    @property
    def is_atom(self) -> Array:
        return np.equal(self.low, self.high)

    @property
    def holds_nan(self) -> bool:
        """NaN sorts to one end or the other."""
        return bool(np.isnan(self.low[0]) or np.isnan(self.high[-1]))

    def take(self, index: Any) -> Self:
        return type(self)(self.low[index], self.high[index], self.tally[:, index])

    def of_class(self, at: int) -> Self:
        """The cells that hold some negatives (0) or some positives (1)."""
        return self.take(self.rows[at] > 0)

    def refined_by(self, other: Self) -> Self:
        """The cells between the edges of both, which must be of the same rows."""
        parts = self, other
        low, firsts = np.unique(np.concatenate([part.low for part in parts]), return_index=True)
        before = np.concatenate([np.roll(part.high, 1) for part in parts])[firsts]
        below = np.hstack([part.tally.cumsum(axis=1) - part.tally for part in parts])[:, firsts]
        tally = np.diff(below, axis=1, append=self.tally.sum(axis=1, keepdims=True))
        return type(self)(low, np.roll(before, -1), tally.clip(min=0))

    @np.errstate(over="ignore")  # the source refuses such weights
    def join(self, starts: Array) -> Self:
        """Make one cell of each run that begins at one of ``starts``."""
        if len(starts) == len(self):
            return self
        return type(self)(
            np.minimum.reduceat(self.low, starts),
            np.maximum.reduceat(self.high, starts),
            np.add.reduceat(self.tally, starts, axis=1),
        )

    def balanced_starts(self, n_runs: int) -> Array:
        """Where runs begin that each hold about as much of the two classes taken equally."""
        shares = (self.mass / self.mass.sum(axis=1, keepdims=True)).mean(axis=0)
        return run_starts(np.floor((np.cumsum(shares) - shares / 2) * n_runs))

    @classmethod
    def interleave(cls, parts: Sequence[Self]) -> Self:
        """Put the cells of all parts in order of their least score."""
        low = np.concatenate([part.low for part in parts])
        high = np.concatenate([part.high for part in parts])
        tally = np.concatenate([part.tally for part in parts], axis=1)
        return cls(low, high, tally).take(np.argsort(low, kind="stable"))

    def counts(self, direction: str) -> Counts:
        """The confusion matrix at each edge."""
        return edge_counts(self.mass[0], self.mass[1], direction)

    def threshold(self, edge: int, direction: str, dtype: np.dtype[Any]) -> float | None:
        """The threshold that cuts at this edge; None flags nothing."""
        higher = direction == "higher"
        if edge == (len(self) if higher else 0):
            return None
        if edge == (0 if higher else len(self)):
            return -np.inf if higher else np.inf
        below, above = self.high[edge - 1], self.low[edge]
        return midway(below, above, dtype) if higher else midway(above, below, dtype)

    def thresholds(self, direction: str, dtype: np.dtype[Any]) -> Array:
        """`threshold` at every edge, with NaN for None."""
        below, above = self.high[:-1], self.low[1:]
        if direction == "higher":
            inner, ends = midways(below, above, dtype), (-np.inf, np.nan)
        else:
            inner, ends = midways(above, below, dtype), (np.nan, np.inf)
        return np.concatenate([ends[:1], inner, ends[1:]])


def edge_counts(negatives: Array, positives: Array, direction: str) -> Counts:
    """The confusion matrix at each edge of cells that lie along the last axis."""
    (neg_below, neg_above), (pos_below, pos_above) = _sides(negatives), _sides(positives)
    if direction == "higher":
        return Counts(pos_above, neg_above, pos_below, neg_below)
    return Counts(pos_below, neg_below, pos_above, neg_above)


def _sides(mass: Array) -> tuple[Array, Array]:
    # Summed from each end: total minus one side would not give an exact 0 under weights.
    below, above = np.zeros((2, *mass.shape[:-1], mass.shape[-1] + 1))
    np.cumsum(mass, axis=-1, out=below[..., 1:])
    np.cumsum(mass[..., ::-1], axis=-1, out=above[..., -2::-1])
    return below, above


def rank_lead(cells: Cells) -> float:
    """How far the AUC of flagging higher scores lies above 0.5."""
    negatives, positives = cells.mass / cells.mass.sum(axis=1, keepdims=True)
    return float(positives @ (np.cumsum(negatives) - negatives / 2)) - 0.5


def runs_backwards(
    cells: Cells, direction: str, errors: float = 1.9, sizes: Array | None = None
) -> bool:
    """Whether a rank test shows the positives on the side that is not flagged.

    The AUC must fall short of 0.5 by so many of Mann and Whitney's standard ``errors``, and by
    0.05, so that neither noise nor a trifling difference on many rows counts. ``sizes`` say how
    many independent rows each class is worth.
    """
    shortfall = rank_lead(cells) * (-1 if direction == "higher" else 1)
    m, n = cells.rows.sum(axis=1) if sizes is None else sizes
    return bool(shortfall > max(0.05, errors * math.sqrt((1 / m + 1 / n + 1 / m / n) / 12)))


def run_starts(values: Array) -> Array:
    """Where each run of equal values begins."""
    changes = np.ones(len(values), dtype=bool)
    np.not_equal(values[1:], values[:-1], out=changes[1:])
    return np.flatnonzero(changes)
