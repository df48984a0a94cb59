"""One pass over rows. Any share of the rows can be summarised apart, and the results merged."""

import importlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from phicut._arrays import Array
from phicut._search.cells import Batch, Cells, run_starts
from phicut._search.grid import LAST_KEY, Grid, to_keys, to_scores, wide_type
from phicut._search.window import Buffer, Window

try:
    kernel: Any = importlib.import_module("phicut._search._kernel")
except ImportError:
    kernel = None

_KINDS = "fiu"  # in the order of the kernel's enum
_CACHED = 2**15  # rows whose temporaries stay in cache
_QUICKER_SEARCHED = 2**13  # rows that take less time to search for than to make a grid for


class Summary(NamedTuple):
    """What one pass learns: the cells, and the rows that it kept near the likely best cut."""

    cells: Cells
    window: Window


@dataclass(frozen=True)
class Scan:
    """What to count: the rows inside ``grid``, by bin, or else by distinct score."""

    grid: Grid | None  # None: every row, by distinct score
    by_score: bool
    dtype: np.dtype[Any]  # 64 bits wide
    unit: float | None  # weights are scaled by it before they are squared; None if unweighted
    # While counting by bin, keep up to `room` rows in a `Window` of these spans, beside the bulk.
    spans: Array = field(default_factory=lambda: np.empty((0, 2), np.uint64))
    room: int = 0
    keeps_all: bool = False  # the room holds every row in the grid, however they are shared out

    def shared_among(self, n_shares: int) -> Self:
        return self if self.keeps_all else replace(self, room=self.room // n_shares)

    def keeping(self, n_rows: int) -> Self:
        """The same scan, which also keeps the rows in its grid. There are so many."""
        assert self.grid is not None
        first, last = int(self.grid.ranges[0, 0]), int(self.grid.ranges[-1, 1])
        spans = np.array([[first, min(last - first + 1, LAST_KEY)]], np.uint64)
        return replace(self, spans=spans, room=2 * n_rows, keeps_all=True)

    def summarise(self, batches: Iterable[Batch]) -> Summary:
        grid, buffer = self.grid, Buffer(self.spans, self.room, self.dtype, self.unit is not None)
        blocks = (block for batch in batches for block in self._blocks(batch))
        if grid is None:
            cells = self._atoms(list(blocks))
        elif self.by_score:
            cells = self._atoms([block.rows(locate(grid, block.scores)[0]) for block in blocks])
        else:
            cells = self._bins(grid, blocks, buffer)
        return Summary(cells, buffer.window)

    def merge(self, parts: Sequence[Summary]) -> Summary:
        if len(parts) < 2:
            return parts[0] if parts else self.summarise([])
        cells = Cells.interleave([part.cells for part in parts])
        places = cells.low
        if self.grid is not None and not self.by_score:
            places = self.grid.locate(to_keys(cells.low))[1]
        return Summary(cells.join(run_starts(places)), Window.merge([p.window for p in parts]))

    def _blocks(self, batch: Batch) -> Iterator[Batch]:
        # Temporaries must stay in cache. Without any, long blocks keep threads off the GIL.
        as_they_are = batch.scores.dtype == self.dtype and batch.scores.flags.contiguous
        size = _CACHED if kernel is None else 2**21 if as_they_are and not self.by_score else 2**18
        for start in range(0, len(batch.scores), size):
            scores, positive, weights = batch.rows(slice(start, start + size))
            yield Batch(
                np.require(scores, self.dtype, ["C", "A"]),
                np.ascontiguousarray(positive),
                None if weights is None else np.require(weights, np.float64, ["C", "A"]),
            )

    def _atoms(self, blocks: list[Batch]) -> Cells:
        scores = np.concatenate([np.empty(0, self.dtype), *(b.scores for b in blocks)])
        order = np.argsort(scores)
        scores = scores[order] + self.dtype.type(0)  # -0.0 becomes 0.0
        positive = np.concatenate([np.empty(0, bool), *(b.positive for b in blocks)])[order]
        tally = np.array([~positive, positive], dtype=np.float64)
        if self.unit is not None:
            parts = [b.weights for b in blocks if b.weights is not None]
            mass = tally * np.concatenate([np.empty(0), *parts])[order]
            with np.errstate(over="ignore", under="ignore"):
                tally = np.concatenate([mass, tally, (mass * self.unit) ** 2])
        return Cells(scores, scores, tally).join(run_starts(scores))

    def _bins(self, grid: Grid, blocks: Iterable[Batch], buffer: Buffer) -> Cells:
        size = grid.n_bins
        bins = np.zeros((size, 4), dtype=np.uint64)  # negatives, positives, least, most
        bins[:, 2] = np.iinfo(np.uint64).max
        sums = np.zeros((0 if self.unit is None else size, 4))  # mass twice, squares twice
        bulk = -1 if grid.bulk is None else int(grid.locate(grid.bulk)[1][0])
        if grid.bulk is not None:
            bins[bulk, 2:] = grid.bulk
        for block in blocks:
            _count(grid, block, (self.unit or 1.0, bulk, bins, sums), buffer)
        return filled_cells(bins, sums, self.dtype)


def filled_cells(bins: Array, sums: Array, dtype: np.dtype[Any]) -> Cells:
    """The bins that hold a row. Without weights, ``sums`` is empty."""
    filled = np.flatnonzero(bins[:, 0] | bins[:, 1])
    bins = bins.take(filled, axis=0)
    tally = bins[:, :2].T.astype(np.float64, order="C")
    if len(sums):
        tally = np.concatenate([sums[filled, :2].T, tally, sums[filled, 2:].T])
    return Cells(to_scores(bins[:, 2], dtype), to_scores(bins[:, 3], dtype), tally)


def match(labels: Array, one: int, other: int, marks: Array) -> tuple[int, int]:
    """Mark the rows whose label is that of row ``one``, and count them and those like ``other``."""
    wide = labels.itemsize == 8 and labels.dtype.kind in _KINDS
    if kernel is None or not (wide and labels.flags.contiguous and labels.flags.aligned):
        marks[:] = labels == labels[one]
        return int(np.count_nonzero(marks)), int(np.count_nonzero(labels == labels[other]))
    bits = labels.view(np.uint64)
    ones, others = kernel.match(bits, int(bits[one]), int(bits[other]), marks)
    return ones, others


def locate(grid: Grid, scores: Array) -> tuple[Array, Array]:
    """The positions of the 64-bit scores that lie in the grid, and their bins."""
    if kernel is None:
        return grid.locate(to_keys(scores))
    rows, bins = np.empty((2, len(scores)), dtype=np.intp)
    found = kernel.locate(*_tables(grid, scores), rows, bins)
    return rows[:found], bins[:found]


def ranks_among(cuts: Array, scores: Array) -> Array:
    """How many of the rising, distinct ``cuts`` each score reaches. Neither holds NaN."""
    if len(scores) < max(_QUICKER_SEARCHED, 8 * len(cuts)) or not len(cuts):
        return np.searchsorted(cuts, scores, side="right")
    dtype = wide_type(cuts.dtype)
    if not to_keys(cuts[:1].astype(dtype))[0]:  # the least of all integers leaves no bin below it
        return ranks_among(cuts[1:], scores) + 1
    grid, ranks = Grid.split_at(cuts.astype(dtype)), np.empty(len(scores), np.intp)
    for start in range(0, len(scores), _CACHED):
        block = np.require(scores[start : start + _CACHED], dtype, ["C", "A"])
        ranks[start : start + _CACHED] = locate(grid, block)[1]
    return ranks


def _tables(grid: Grid, scores: Array) -> tuple[Any, ...]:
    tables = grid.ranges, grid.slots, grid.firsts, grid.base, grid.shift, grid.n_bins
    return *tables, _KINDS.index(scores.dtype.kind), scores


def _count(
    grid: Grid, block: Batch, tally: tuple[float, int, Array, Array], buffer: Buffer
) -> None:
    if kernel is not None:
        rows, spare = (
            [bytearray() if column is None else column for column in batch]
            for batch in (block, buffer.spare)
        )
        tables = _tables(grid, block.scores)
        buffer.note_added(kernel.count(*tables, *rows[1:], *tally, *buffer.span, *spare))
        return
    unit, _, bins, sums = tally
    keys = to_keys(block.scores)
    inside, index = grid.locate(keys)
    if len(inside) < len(keys):
        keys, block = keys[inside], block.rows(inside)
    add_rows(bins, sums, index, keys, block.positive, block.weights, unit)
    if buffer.span[1]:
        buffer.add(block)


def add_rows(
    bins: Array,
    sums: Array,
    index: Array,
    keys: Array,
    positive: Array,
    weights: Array | None,
    unit: float,
) -> None:
    """Add each row to the bin at its ``index``."""
    entry = index * 4
    np.minimum.at(bins.ravel()[2:], entry, keys)
    np.maximum.at(bins.ravel()[3:], entry, keys)
    entry += positive
    np.add.at(bins.ravel(), entry, np.uint64(1))
    if weights is not None:
        with np.errstate(over="ignore", under="ignore"):
            np.add.at(sums.ravel(), entry, weights)
            np.add.at(sums.ravel()[2:], entry, (weights * unit) ** 2)
