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
from phicut._stats.resampling import CountTable
from phicut._stats.risk_curve.scales import middles
from phicut._stats.study import Study, tabulate_side_by_side


class Slots(NamedTuple):
    """The stretches of scores between one segment's candidate cuts. Some hold none of its rows."""

    low: Array
    high: Array  # the greatest score of its own rows, or else of any, that is known below the next
    cells: Cells  # the slots that hold some rows
    held: Array  # their positions

    @classmethod
    def of(cls, source: Source, own: Cells, shared: Cells) -> Self:
        low = np.union1d(shared.low, own.low[1:].astype(shared.low.dtype))
        cells = cells_between(source, low, ("higher",))
        held = np.searchsorted(low, cells.low, side="right") - 1
        high = low.copy()
        high[held] = cells.high
        ends = np.append(np.searchsorted(low, shared.low[1:]), len(low)) - 1
        high[ends] = shared.high
        return cls(low, high, cells, held)


@dataclass(frozen=True)
class SlotTable:
    """Arrays run over class, segment and slot. Slots rise, and end with empty ones as padding.

    Edge ``i`` lies just below slot ``i``. The last edge lies above every segment's last slot.
    """

    slots: Sequence[Slots]
    segments: Sequence[Study]

    @cached_property
    def sizes(self) -> Array:
        """How many independent rows each class of each segment is worth."""
        return np.column_stack([each.sizes for each in self.segments])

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
        ends = np.cumsum([len(each.cells) for each in self.slots])
        for fold in self._counted.folds(count, rng):
            yield self._padded(np.split(fold, ends[:-1], axis=1))

    @cached_property
    def _counted(self) -> CountTable:
        return tabulate_side_by_side(self.segments, [each.cells for each in self.slots])

    def _padded(self, by_cell: Sequence[Array]) -> Array:
        table = np.zeros((2, len(self.slots), self.width))
        for at, (each, values) in enumerate(zip(self.slots, by_cell, strict=True)):
            table[:, at, each.held] = values
        return table


@dataclass(frozen=True)
class SegmentTable(SlotTable):
    """For segments whose scores are on one scale, so that their rows can be taken together."""

    shared: Cells  # of all the rows together

    @classmethod
    def of(cls, segments: Sequence[Study], own: Sequence[Cells], shared: Cells) -> Self:
        pairs = zip(segments, own, strict=True)
        slots = [Slots.of(each.source, cells, shared) for each, cells in pairs]
        return cls(slots, segments, shared)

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
