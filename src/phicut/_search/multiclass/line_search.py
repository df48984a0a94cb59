"""The metric along one class's offset, with the others held still."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._rules.argmax import is_diagonal, row_blocks
from phicut._search.cells import run_starts
from phicut._search.counting import ranks_among
from phicut.metrics._multiclass import ClassMetric, Sums

_FAR = 1e150  # stands for infinity, so that differences stay numbers
_FEW_CLASSES = 24  # up to which going class by class is quicker than an argmax of each row


@dataclass(frozen=True)
class Points:
    """Rows of class scores. ``truth`` is each row's class, or its probability of each."""

    scores: Array
    truth: Array
    mass: Array
    stands_for: Array | None = None  # so many rows each, if they were thinned. ``mass`` has it too.

    @property
    def n_classes(self) -> int:
        return int(self.scores.shape[1])

    def mass_of(self, classes: Array | int) -> Array:
        """How much of each row is of the class given for it."""
        if self.truth.ndim == 1:
            return np.asarray(self.mass * (self.truth == classes))
        return np.asarray(self.mass * self.truth[np.arange(len(self.mass)), classes])

    def tally(self, cells: Array, n_cells: int) -> Array:
        """The mass of each true class in each cell."""
        if self.truth.ndim == 2:
            return np.array([np.bincount(cells, self.mass * eta, n_cells) for eta in self.truth.T])
        joint = np.bincount(self.truth * n_cells + cells, self.mass, self.n_classes * n_cells)
        return joint.reshape(-1, n_cells)

    def confusion(self, chosen: Array) -> Array:
        return self.tally(chosen, self.n_classes)

    @cached_property
    def finite(self) -> Array:
        """The scores, which are copied only if some are infinite or nearly so."""
        least, most = np.float64(-_FAR), np.float64(_FAR)
        plain = self.scores.min() >= least and self.scores.max() <= most
        return self.scores if plain else np.asarray(np.clip(self.scores, least, most))

    @cached_property
    def totals(self) -> Array:
        return self.tally(np.zeros(len(self.mass), np.intp), 1)[:, 0]


class Line(NamedTuple):
    """Any offset between ``ends[i]`` and ``ends[i + 1]`` gets about ``merits[i]``."""

    ends: Array
    offsets: Array  # one in each stretch, which gets exactly that
    merits: Array


class Ranking:
    """Each row's two leading classes under a rule whose offsets change."""

    def __init__(self, points: Points, weights: Array, offsets: Array) -> None:
        self.points, self.weights, self.offsets = points, weights, offsets.copy()
        self._diagonal, self._scales = is_diagonal(weights), weights.diagonal().copy()
        self._layout: Literal["C", "F"] = "F" if points.n_classes > _FEW_CLASSES else "C"
        self._last_column: tuple[int, Array] | None = None
        self.leaders = np.empty((2, len(points.mass)), np.int16)
        self._leads = np.empty((2, len(points.mass)))
        for rows in row_blocks(*points.scores.shape):
            self._rank(rows)

    def confusion(self) -> Array:
        return self.points.confusion(self.leaders[0])

    def leads(self) -> Array:
        """By how much each row's winner wins."""
        return np.asarray(self._leads[0] - self._leads[1])

    def usual_lead(self) -> float:
        """The scale of the scores: by how much a winner usually wins."""
        leads = self.leads()
        clear, counts = (leads > 0) & (leads < _FAR / 1e10), self.points.stands_for
        if not clear.any():
            return 1.0
        if counts is None:
            return float(np.median(leads[clear]))
        return float(np.quantile(leads[clear], 0.5, weights=counts[clear], method="inverted_cdf"))

    def move(self, k: int, offset: float) -> None:
        """Set class k's offset, and rank again the rows that it may affect."""
        self.offsets[k] = offset
        near = (self.leaders[0] == k) | (self.leaders[1] == k)
        near |= self._column(k) + offset >= self._leads[1]
        rows = np.flatnonzero(near)
        for block in row_blocks(len(rows), self.points.n_classes):
            self._rank(rows[block])

    def breakpoints(self, k: int) -> Array:
        """The offset of class k at which each row turns to it."""
        column, won = self._column(k), np.flatnonzero(self.leaders[0] == k)
        found = self._leads[0] - column
        found[won] = self._leads[1].take(won) - column.take(won)
        return np.asarray(found)

    def line(self, k: int, metric: ClassMetric) -> Line:
        """The metric as class k's offset varies."""
        first, second = self.leaders
        others = first + (first == k) * (second - first)  # far quicker than a where
        unordered = self.breakpoints(k)
        breaks = np.sort(unordered)
        cuts = self._cuts(breaks, self.offsets[k], metric)
        if metric.of_sums and len(cuts) * self.points.n_classes > 4 * len(breaks):
            with np.errstate(all="ignore"):
                values = metric.of_sums(self._sums(k, others, np.argsort(unordered), cuts))
        else:
            stretch = ranks_among(breaks[cuts], unordered)
            values = self._values(k, others, stretch, len(cuts) + 1, metric)
        merits = metric.sign * values
        below, above = breaks[cuts - 1], breaks[cuts]
        room = _room(breaks)
        inner = np.where(below < -_FAR / 4, above - room, below / 2 + above / 2)
        inner = np.where(above > _FAR / 4, below + room, inner)
        starts = np.concatenate([breaks[:1], above])
        return Line(
            np.concatenate([[-np.inf], starts, [np.inf]]),
            np.concatenate([breaks[:1] - room, inner, breaks[-1:] + room]),
            np.where(np.isnan(merits), -np.inf, merits),
        )

    def _cuts(self, breaks: Array, offset: float, metric: ClassMetric) -> Array:
        """Every rank between breakpoints or, of very many, all those near and some others."""
        size = self.points.n_classes
        rounding = np.abs(breaks[1:])
        rounding *= 1e-12
        cuts = np.flatnonzero(np.diff(breaks) > rounding)
        cuts += 1
        most = min(max(2**17 // (size if metric.of_margins else size**2), 32), 2048)
        if len(cuts) <= most:
            return cuts
        here = np.searchsorted(cuts, np.searchsorted(breaks, offset))
        steps = _steps(len(cuts), most // 2)
        chosen = np.minimum(np.maximum(here + steps, 0), len(cuts) - 1)
        return np.asarray(cuts[chosen[run_starts(chosen)]])

    def _sums(self, k: int, others: Array, order: Array, cuts: Array) -> Sums:
        """What `_values` finds from a table, but row by row: with many classes, it is sparse."""
        points, total = self.points, self.points.totals.sum()
        true, classes, mass = points.totals / total, others[order], points.mass[order]
        by_class = np.argsort(classes, kind="stable")
        ends = np.cumsum(np.bincount(classes, mass))
        later = np.empty(len(mass))  # the mass that stays with a row's class when the row leaves
        later[by_class] = ends[classes[by_class]] - np.cumsum(mass[by_class])
        share = mass / total
        leaving = points.mass_of(others)[order] / total, share * (2 * later / total + share)
        starts = np.append(0, cuts)
        left = np.zeros((3, len(starts) + 1))
        stretches = np.add.reduceat([*leaving, share * true[classes]], starts, axis=1)
        np.cumsum(stretches[:, ::-1], axis=1, out=left[:, -2::-1])
        taken = np.zeros((2, len(starts) + 1))
        stretches = np.add.reduceat([points.mass_of(k)[order], mass], starts, axis=1)
        np.cumsum(stretches, axis=1, out=taken[:, 1:])
        hits, predicted = taken[0] / total, taken[1] / taken[1, -1]
        return Sums(
            left[0] + hits, left[1] + predicted**2, left[2] + predicted * true[k], true @ true
        )

    def _values(
        self, k: int, others: Array, stretch: Array, n_stretches: int, metric: ClassMetric
    ) -> Array:
        """The metric as class k takes none of the rows, then one stretch more each time."""
        points, size = self.points, self.points.n_classes
        cells, n_cells = stretch * size, n_stretches * size
        cells += others

        def left(table: Array) -> Array:
            # Summed from the far end, so that a class with no rows left has exactly 0.
            after = np.cumsum(table[::-1], axis=0)[::-1]
            return np.concatenate([after, np.zeros_like(table[:1])])

        def taken(table: Array) -> Array:
            return np.concatenate([np.zeros_like(table[:1]), np.cumsum(table, axis=0)])

        if metric.of_margins is None:
            table = points.tally(cells, n_cells).reshape(size, -1, size).swapaxes(0, 1)
            confusion = left(table)
            confusion[:, :, k] = taken(table.sum(axis=2))
            return metric(confusion)
        rows = np.bincount(cells, points.mass, n_cells).reshape(-1, size)
        hits = left(np.bincount(cells, points.mass_of(others), n_cells).reshape(-1, size))
        hits[:, k] = taken(np.bincount(stretch, points.mass_of(k), n_stretches))
        predicted = left(rows)
        predicted[:, k] = taken(rows.sum(axis=1))
        return metric.from_margins(hits, predicted, points.totals)

    def _column(self, k: int) -> Array:
        """A line and the move along it need the same one."""
        if self._last_column is None or self._last_column[0] != k:
            scores, weights = self.points.finite, self.weights[:, k]
            column = scores[:, k] * weights[k : k + 1] if self._diagonal else scores @ weights
            self._last_column = k, column
        return self._last_column[1]

    def _rank(self, rows: Any) -> None:
        finite = self.points.finite
        scores = finite[rows] if isinstance(rows, slice) else finite.take(rows, axis=0)
        if self._diagonal:
            sums = np.multiply(scores.T, self._scales[:, None], order=self._layout)
        else:
            sums = np.asarray((scores @ self.weights).T, order=self._layout)
        sums += self.offsets[:, None]
        best, self._leads[0][rows] = _greatest(sums)
        self.leaders[0][rows], sums[best, np.arange(len(best))] = best, -np.inf
        self.leaders[1][rows], self._leads[1][rows] = _greatest(sums)


def _greatest(sums: Array) -> tuple[Array, Array]:
    """Each column's first greatest entry: its place and its value."""
    size = len(sums)
    if size > _FEW_CLASSES:
        best = sums.argmax(axis=0)
        return best, sums[best, np.arange(len(best))]
    greatest, countdown = sums.max(axis=0), np.arange(size - 1, -1, -1, dtype=np.uint8)
    from_the_end = ((sums == greatest).view(np.uint8) * countdown[:, None]).max(axis=0)
    return size - 1 - from_the_end, greatest


@lru_cache(maxsize=64)
def _steps(reach: int, count: int) -> Array:
    """Rising distances in both directions, which grow geometrically away from 0."""
    steps = np.geomspace(1, reach, count).astype(int) - 1
    return np.unique([-steps, steps])


def _room(breaks: Array) -> float:
    """How far to go past the last finite breakpoint."""
    finite = breaks[breaks.searchsorted(-_FAR / 4, "right") : breaks.searchsorted(_FAR / 4)]
    return float(max(abs(finite[0]), abs(finite[-1])) / 16 or 1) if len(finite) else 1.0
