"""Every segment's candidate cuts, and its mass between them, in one table.

A segment may be cut at its own candidates or at those of all the rows together. The second kind
lets a segment of a few rows take a threshold that is finer than the gaps between its scores.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from phicut._arrays import Array
from phicut._search.cells import Cells
from phicut._search.source import Source
from phicut._search.steps import cells_between
from phicut._stats.options import Options
from phicut._stats.resampling import Grouped, buckets_of, effective_rows, independent_sizes
from phicut._stats.risk_curve.scales import middles


class Segment(NamedTuple):
    source: Source
    groups: Grouped | None

    @property
    def masses(self) -> Array:
        """Of the two classes."""
        return np.asarray(self.source.survey.mass.sum(axis=1))


class Slots(NamedTuple):
    """The stretches of scores between one segment's candidate cuts. Some hold none of its rows."""

    low: Array
    high: Array  # the greatest score of its own rows, or else of any, that is known below the next
    cells: Cells  # the slots that hold some rows
    held: Array  # their positions
    rows: Array  # how many equal rows each class's mass in each of those is worth

    @classmethod
    def of(cls, source: Source, own: Cells, shared: Cells, options: Options) -> Self:
        low = np.union1d(shared.low, own.low[1:].astype(shared.low.dtype))
        cells = cells_between(source, low, ("higher",))
        held = np.searchsorted(low, cells.low, side="right") - 1
        high = low.copy()
        high[held] = cells.high
        ends = np.append(np.searchsorted(low, shared.low[1:]), len(low)) - 1
        high[ends] = shared.high
        return cls(low, high, cells, held, effective_rows(cells, source, options))


@dataclass(frozen=True)
class SlotTable:
    """Arrays run over class, segment and slot. Slots rise, and end with empty ones as padding.

    Edge ``i`` lies just below slot ``i``. The last edge lies above every segment's last slot.
    """

    slots: Sequence[Slots]
    sizes: Array  # how many independent rows each class of each segment is worth
    groups: Sequence[Grouped]  # of each segment, or none

    @cached_property
    def width(self) -> int:
        return max(len(each.low) for each in self.slots)

    @cached_property
    def mass(self) -> Array:
        return self._padded([each.cells.mass for each in self.slots])

    @cached_property
    def shares(self) -> Array:
        """About what share of a segment's new rows will lie in each slot."""
        return np.asarray(self.mass.sum(axis=0) / self.mass.sum(axis=(0, 2))[:, None])

    def folds(self, count: int, rng: np.random.Generator) -> Iterator[Array]:
        """The mass of each fold, when the rows or the groups are dealt out at random."""
        if self.groups:
            yield from self._folds_of_groups(count, rng)
            return
        rows = self._padded([np.ceil(each.rows).clip(max=2**53) for each in self.slots])
        left, of_a_row = rows.astype(np.int64), self.mass / rows.clip(min=1)
        for remaining in range(count, 0, -1):
            dealt = rng.binomial(left, 1 / remaining)
            left -= dealt
            yield dealt * of_a_row

    def _folds_of_groups(self, count: int, rng: np.random.Generator) -> Iterator[Array]:
        lows = [each.low for each in self.slots]
        buckets, places, weights = bucketed(self.groups, lows, self.width)
        folds = (rng.permutation(buckets.max() + 1) % count)[buckets]
        for fold in range(count):
            rows = np.flatnonzero(folds == fold)
            mass = np.bincount(places[rows], weights[rows], self.mass.size)
            yield mass.reshape(self.mass.shape)

    def _padded(self, by_cell: Sequence[Array]) -> Array:
        table = np.zeros((2, len(self.slots), self.width))
        for at, (each, values) in enumerate(zip(self.slots, by_cell, strict=True)):
            table[:, at, each.held] = values
        return table


@dataclass(frozen=True)
class SegmentTable(SlotTable):
    """For segments whose scores are on one scale, so that their rows can be taken together."""

    segments: Sequence[Segment]
    shared: Cells  # of all the rows together

    @classmethod
    def of(
        cls, segments: Sequence[Segment], own: Sequence[Cells], shared: Cells, options: Options
    ) -> Self:
        pairs = zip(segments, own, strict=True)
        slots = [Slots.of(each.source, cells, shared, options) for each, cells in pairs]
        sizes = np.column_stack([independent_sizes(*each, options) for each in segments])
        groups = [each.groups for each in segments if each.groups is not None]
        return cls(slots, sizes, groups, segments, shared)

    @cached_property
    def shared_edges(self) -> Array:
        """Where each edge of the shared cells lies among each segment's."""
        inner = [np.searchsorted(each.low, self.shared.low) for each in self.slots]
        return np.column_stack([inner, np.full(len(inner), self.width)])

    def in_shared_cells(self, mass: Array) -> Array:
        starts = self.shared_edges[:, :-1] + self.width * np.arange(len(self.slots))[:, None]
        summed = np.add.reduceat(mass.reshape(2, -1), starts.ravel(), axis=1)
        return np.asarray(summed.reshape(2, *starts.shape))

    def in_slots(self, values: Array) -> Array:
        """Interpolate each segment's values in the shared cells."""
        left = self._places.astype(int)
        right, part = np.minimum(left + 1, len(self.shared) - 1), self._places - left
        ends = [np.take_along_axis(values, at, axis=1) for at in (left, right)]
        return np.asarray((1 - part) * ends[0] + part * ends[1])

    @cached_property
    def shares(self) -> Array:
        """About what share of all the rows lies in each slot."""
        shares, counts = np.zeros(self.mass.shape[1:]), np.diff(self.shared_edges)
        of_cells = self.shared.mass.sum(axis=0) / self.shared.mass.sum()
        for row, count, each in zip(shares, counts, self.slots, strict=True):
            count[-1] -= self.width - len(each.low)
            row[: len(each.low)] = np.repeat(of_cells / count, count)
        return shares

    def middles(self, at: int) -> Array:
        slots = self.slots[at]
        return middles(Cells(slots.low, slots.high, np.empty(0)))

    @cached_property
    def _places(self) -> Array:
        places, known = np.zeros(self.mass.shape[1:]), middles(self.shared)
        for at, row in enumerate(places):
            own = np.interp(self.middles(at), known, np.arange(len(known)))
            # Floats cannot tell long integers apart, but their cells are known.
            cell = np.searchsorted(self.shared.low, self.slots[at].low, side="right") - 1
            own = np.fmin(np.fmax(own, cell - 0.5), cell + 0.5).clip(0, len(known) - 1)
            row[:] = own.take(np.arange(self.width), mode="clip")
        return places


def bucketed(grouped: Sequence[Grouped], lows: Sequence[Array], width: int) -> tuple[Array, ...]:
    """Each row's bucket of groups, its place in a table by class, segment and cell, and its mass.

    A group may have rows in several segments, and is in one bucket.
    """
    places, weights = [], []
    for at, (((scores, positive, mass), _), low) in enumerate(zip(grouped, lows, strict=True)):
        cell = np.searchsorted(low, scores, side="right") - 1
        places.append((positive * len(lows) + at) * width + cell)
        weights.append(np.ones(len(cell)) if mass is None else mass)
    codes, place = np.concatenate([each.codes for each in grouped]), np.concatenate(places)
    return buckets_of(codes, place, 2 * len(lows) * width), place, np.concatenate(weights)
