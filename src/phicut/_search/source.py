"""Where rows come from, as the search sees it: something that answers a `Scan`."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from phicut._arrays import Array
from phicut._errors import InputError
from phicut._search.cells import Batch, Cells, run_starts
from phicut._search.counting import Scan, Summary
from phicut._search.fixed_grid import GridHistogram, bins_of
from phicut._search.focus import Focus, bulk_of, spans_near_best
from phicut._search.grid import Grid, to_keys, wide_type
from phicut._search.window import Kept

T = TypeVar("T")
ResultT = TypeVar("ResultT")

_QUICKER_SORTED = range(2**12, 2**15)  # rows that take less time to sort than to plan bins for
_SOONER_SORTED = 2**12  # rows that take less time to sort than to count in bins once more
_ROWS_A_BIN = 128  # fewer would cost more to bound than to sort
_ROWS_FOR_A_THREAD = 2**18  # fewer do not repay the cost of starting one
_BLOCK = 2**21  # rows that are copied at once, if they are not contiguous
_FIXED_BITS = 9  # of the fixed grid; with more, its filled bins leave the cache
_MOST_IN_A_BIN = 0.02  # of the rows, beyond which the fixed grid is too coarse for these scores


class Source(ABC):
    """Rows that can be read again and again, one pass for each `Scan`.

    The sizes below trade memory against the number of passes. None changes an answer.
    """

    capacity = 2**20  # the most rows that a pass may return one by one
    pilot_rows = 2**16  # how many rows set the first pass's bins
    n_bins = 2**15  # about how many bins a pass may fill
    bins_beside_bulk = 2**15
    window_rows = 2**23  # the most that a pass keeps
    rows_for_a_guess, sampling = 2**16, 1  # guesses are made from one in so many of `batch`

    def __init__(self, batch: Batch, focus: Focus | None = None) -> None:
        """``batch`` is all the rows or some."""
        self.batch, self.focus = batch, focus or Focus()
        self.dtype: np.dtype[Any] = batch.scores.dtype
        some = batch.rows(slice(None, None, len(batch.scores) // 2**11 | 1)).weights
        self.unit = None if some is None else _unit_for(some)
        self._kept: Kept | None = None

    @abstractmethod
    def run(self, scan: Scan) -> Summary:
        """Summarise every row once."""

    @property
    def every_row(self) -> Batch | None:
        """All the rows in their order, if they are at hand without another pass."""
        return None

    def count(self, grid: Grid | None, *, by_score: bool = False) -> Cells:
        return self._answer(self._scan(grid, by_score))

    def atoms_by_class(self) -> list[Cells]:
        """A cell for each score of the negatives, and for each of the positives."""
        atoms = self.survey if self.survey.is_atom.all() else self.count(None, by_score=True)
        return [atoms.of_class(at) for at in (0, 1)]

    def _scale_to(self, size: int) -> None:
        """Take the sizes that suit so many rows, where a pass over them costs little."""
        # Sorting a row costs about as much as counting 64.
        self.capacity = min(max(size // 64, 2**12), Source.capacity)
        self.pilot_rows = min(size // 32, 2**11)
        self.n_bins = min(max(size // 32, 2**6), 2**13)
        self.bins_beside_bulk = self.n_bins // 4
        self.window_rows = min(size // 8, Source.window_rows)

    def _scan(self, grid: Grid | None, by_score: bool = False) -> Scan:
        return Scan(grid, by_score, wide_type(self.dtype), self.unit)

    def _answer(self, scan: Scan) -> Cells:
        if self._kept and scan.grid and self._kept.covers(*scan.grid.ranges.T[:2]):
            return scan.summarise(self._kept.rows).cells
        cells, window = self.run(scan)
        if scan.room and scan.grid:
            self._kept = window.as_kept(scan.grid)
        with np.errstate(over="ignore"):
            if not np.isfinite(cells.mass.sum()):
                raise InputError(
                    "The weights add up to more than a float can hold. "
                    "Divide them all by one number; no rule or rate changes."
                )
        return cells

    @cached_property
    def survey(self) -> Cells:
        """The cells of the first pass, which covers every row."""
        cells = self._first_pass()
        if cells.weighted and cells.tally[4:].max(initial=0) > 1e290:
            self.unit = _unit_for(cells.mass)  # the weights that set it were far from the greatest
            cells = self._first_pass()
        if 0 < cells.mass.sum() < 1e-305:
            raise InputError("The weights are too small to divide. Multiply all by one number.")
        return cells

    def _sample(self, size: int) -> Batch:
        sample = self.batch.rows(slice(None, None, len(self.batch.scores) // max(size, 1) | 1))
        return sample._replace(scores=np.require(sample.scores, wide_type(self.dtype), "C"))

    def _first_pass(self) -> Cells:
        goal, only_best, threshold = self.focus
        self._kept = None
        size, pilot = len(self.batch.scores), self._sample(self.pilot_rows).scores
        if goal is None or size < self.rows_for_a_guess:
            return self.count(Grid.fitted(pilot, self.n_bins, threshold=threshold))
        sample = self._sample(size // self.sampling)
        sampled = self._scan(Grid.fitted(pilot, self.n_bins // 16)).summarise([sample]).cells
        bulk = bulk_of(sampled, goal) if only_best and self.unit is None else None
        if bulk is None:
            if only_best and (cells := self._in_fixed_grid(pilot)) is not None:
                return cells
            grid = Grid.fitted(pilot, self.n_bins)
        else:
            some = sample.scores[:: len(sample.scores) // 2**16 | 1]
            grid = Grid.fitted(some, self.bins_beside_bulk, bulk)
        spans = spans_near_best(sampled, goal, bulk)
        return self._answer(replace(self._scan(grid), spans=spans, room=self.window_rows))

    def _in_fixed_grid(self, pilot: Array) -> Cells | None:
        """The quickest count of every row. It keeps none, so passes must cost little."""
        return None

    def split(self, cells: Cells, wanted: Array) -> Cells:
        """Look inside the wanted cells, or as many of them as one bounded summary allows."""
        chosen = np.flatnonzero(wanted)
        rows = cells.rows[:, chosen].sum(axis=0)
        if not self._holds(cells.low[chosen], cells.high[chosen]):
            self._keep_around(cells.low[chosen[0]], cells.high[chosen[-1]])
        held = self._holds(cells.low[chosen], cells.high[chosen])
        keep = not held and rows.sum() <= self.window_rows
        fitting = int(np.searchsorted(np.cumsum(rows), self.capacity, side="right"))
        if len(chosen) > (most_cells := max(self.n_bins // 2, 1)):
            by_score = fitting > 0
        elif held or keep:
            by_score = rows.sum() <= min(self.capacity, _SOONER_SORTED)  # passes cost little
        else:
            by_score = fitting == len(chosen)
        taken = slice(fitting if by_score else most_cells)
        chosen, rows = chosen[taken], rows[taken]
        shares = rows * min(self.n_bins / rows.sum(), 1 / _ROWS_A_BIN)
        bins = np.ones(len(rows)) if by_score else np.maximum(shares, 4)
        scan = self._scan(Grid.over(cells.low[chosen], cells.high[chosen], bins), by_score)
        inner = self._answer(scan.keeping(int(rows.sum())) if keep and not by_score else scan)
        parents = np.searchsorted(cells.low[chosen], inner.low, side="right") - 1
        found = [np.bincount(parents, side, len(chosen)) for side in inner.rows]
        if not np.array_equal(found, cells.rows[:, chosen]):
            raise changed_between_passes()
        others = np.ones(len(cells), dtype=bool)
        others[chosen] = False
        return Cells.interleave([cells.take(others), inner])

    def _holds(self, low: Array, high: Array) -> bool:
        """Whether the rows in these ranges of scores are kept, so that they need no pass."""
        return self._kept is not None and self._kept.covers(to_keys(low), to_keys(high))

    def _keep_around(self, low: Any, high: Any) -> None:  # noqa: B027
        """Where passes are costly, keep these rows and those that will be asked for next."""


def _unit_for(weights: Array) -> float:
    """A power of two that brings them near 1."""
    return math.ldexp(1.0, -max(math.frexp(float(weights.max(initial=0)))[1], -1000))


def changed_between_passes() -> InputError:
    return InputError(
        "The data changed between two passes, so no answer would be exact. "
        "Use a copy that nothing writes to, or persist the frame first."
    )


class ArraySource(Source):
    """Rows in memory, shared out among threads."""

    rows_for_a_guess, sampling = 2**19, 256

    def __init__(self, batch: Batch, focus: Focus | None = None) -> None:
        super().__init__(batch, focus)
        self._scale_to(len(batch.scores))

    @property
    def every_row(self) -> Batch:
        return self.batch

    def _first_pass(self) -> Cells:
        if len(self.batch.scores) <= self.capacity:
            return self.count(None, by_score=True)
        if self.unit is None and len(self.batch.scores) in _QUICKER_SORTED:
            return self._sorted_cells()
        return super()._first_pass()

    def _in_fixed_grid(self, pilot: Array) -> Cells | None:
        scores, positive, weights = self.batch
        if weights is not None or scores.dtype not in (np.float32, np.float64):
            return None
        with np.errstate(invalid="ignore"):
            held = np.unique_counts(bins_of(pilot, _FIXED_BITS)).counts
        if held.max() > _MOST_IN_A_BIN * len(pilot):
            return None

        def count(share: slice) -> GridHistogram:
            histogram = GridHistogram(_FIXED_BITS, weighted=False)
            for start in range(share.start, share.stop, _BLOCK):
                rows = slice(start, min(start + _BLOCK, share.stop))
                sides = np.ascontiguousarray(positive[rows]).view(np.uint8)
                histogram.add(np.require(scores[rows], requirements=["C", "A"]), sides, None)
            return histogram

        total, *others = in_threads(count, thread_shares(len(scores)))
        for other in others:
            total.absorb(other)
        cells = total.cells()
        return cells if cells.rows.sum() == len(scores) else None  # it skips NaN

    def atoms_by_class(self) -> list[Cells]:
        if self.unit is not None or self.survey.is_atom.all():
            return super().atoms_by_class()
        dtype, (scores, positive, _), found = wide_type(self.dtype), self.batch, []
        for at, rows in enumerate((~positive, positive)):
            ordered = np.sort(scores[rows]).astype(dtype, copy=False) + dtype.type(0)
            starts = run_starts(ordered)
            tally = np.zeros((2, len(starts)))
            tally[at] = np.diff(starts, append=len(ordered))
            found.append(Cells(ordered[starts], ordered[starts], tally))
        return found

    def _sorted_cells(self) -> Cells:
        dtype = wide_type(self.dtype)
        scores = self.batch.scores.astype(dtype) + dtype.type(0)  # -0.0 becomes 0.0
        ordered, positives = np.sort(scores), np.sort(scores[self.batch.positive])
        # With each positive in a cell of its own, most metrics need no second pass.
        few = positives if len(positives) < len(scores) / 16 else positives[:0]
        after = ordered.take(np.searchsorted(ordered, few, side="right"), mode="clip")
        low = np.sort(np.concatenate([ordered[::32], few, after]))
        low = low[run_starts(low)]
        rows, hits = (np.append(np.searchsorted(s, low), len(s)) for s in (ordered, positives))
        tally = np.diff([rows - hits, hits]).astype(np.float64)
        return Cells(low, ordered[rows[1:] - 1], tally)

    def run(self, scan: Scan) -> Summary:
        shares = thread_shares(len(self.batch.scores))
        scan = scan.shared_among(len(shares))
        return scan.merge(in_threads(lambda rows: scan.summarise([self.batch.rows(rows)]), shares))


def thread_count() -> int:
    """The cores that this process may use, or fewer if OMP_NUM_THREADS says so."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(min(cores or 1, int(limit) if limit.isdecimal() else 16), 1)


def thread_shares(size: int) -> list[slice]:
    """One run of rows for each thread that is worth starting."""
    threads = size // _ROWS_FOR_A_THREAD
    threads = min(threads, thread_count()) if threads > 1 else 1
    return [slice(size * i // threads, size * (i + 1) // threads) for i in range(threads)]


def in_threads(work: Callable[[T], ResultT], items: Sequence[T]) -> list[ResultT]:
    """Do the first item here and each other in a thread of its own."""
    if len(items) == 1:
        return [work(items[0])]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(len(items) - 1) as pool:
        others = pool.map(work, items[1:])
        return [work(items[0]), *others]
