"""The rows near the best cut, which a pass keeps so that no other is needed."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._search.cells import Batch
from phicut._search.grid import Grid, to_keys


class Kept(NamedTuple):
    """Every row in some rising ranges of keys."""

    low: Array
    high: Array
    rows: list[Batch]

    def covers(self, low: Array, high: Array) -> bool:
        """Whether it holds every row in each of these ranges."""
        at = np.searchsorted(self.low, low, side="right") - 1
        return bool((at >= 0).all() and (high <= self.high[at]).all())


class Window(NamedTuple):
    """Every row in the first of its spans. With no span left, it is closed."""

    spans: Array  # the first key and the number of keys of each, nested and widest first
    kept: list[Batch]

    def as_kept(self, grid: Grid) -> Kept | None:
        """Only the rows that have a bin in the pass's grid were kept."""
        if not (len(self.spans) and self.spans[0, 1]):
            return None
        first, last = self.spans[0, 0], self.spans[0, 0] + (self.spans[0, 1] - np.uint64(1))
        low, high = grid.ranges.T[:2]
        gaps = np.flatnonzero(low[1:] - high[:-1] > 1)
        low, high = low[np.append(0, gaps + 1)], high[np.append(gaps, -1)]
        met = (high >= first) & (low <= last)
        return Kept(np.maximum(low[met], first), np.minimum(high[met], last), self.kept)

    @staticmethod
    def merge(parts: Sequence["Window"]) -> "Window":
        spans = min((part.spans for part in parts), key=len)
        kept = [
            rows if len(part.spans) == len(spans) else _within(rows, spans[0])
            for part in parts
            for rows in part.kept
            if len(spans) or not len(part.spans)
        ]
        return Window(spans, kept)


class Buffer:
    """Fills a window in memory that is taken once, and narrows it to stay within that."""

    def __init__(self, spans: Array, room: int, dtype: np.dtype[Any], weighted: bool) -> None:
        self._spans, self._room, self._size = spans, room if len(spans) else 0, 0
        weights = np.empty(self._room) if weighted else None
        self._rows = Batch(np.empty(self._room, dtype), np.empty(self._room, bool), weights)

    @property
    def span(self) -> list[int]:
        return list(self._spans[0].tolist()) if len(self._spans) else [0, 0]

    @property
    def spare(self) -> Batch:
        return self._rows.rows(slice(self._size, None))

    @property
    def window(self) -> Window:
        return Window(self._spans, [self._rows.rows(slice(self._size))] if self._size else [])

    def add(self, rows: Batch) -> None:
        """Keep those of the rows that lie in the span."""
        rows = _within(rows, np.array(self.span, np.uint64))
        if len(rows.scores) <= self._room - self._size:
            for spare, column in zip(self.spare, rows, strict=True):
                if spare is not None:
                    spare[: len(rows.scores)] = column
        self.note_added(len(rows.scores))

    def note_added(self, count: int) -> None:
        """So many rows were written to `spare`, or would have been if they had fitted."""
        self._size += count
        if self._size > self._room:
            self._spans, self._size = self._spans[:0], 0
        elif self._size > 0.75 * self._room:  # narrow early, to leave room for the next block
            rows = self._rows.rows(slice(self._size))
            self._spans, self._size = self._spans[1:], 0
            self.add(rows)


def _within(rows: Batch, span: Array) -> Batch:
    return rows.rows(to_keys(rows.scores) - span[0] < span[1])
