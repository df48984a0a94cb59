"""Keeping the rows around a guess at the best cut, which usually saves the second pass."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from phicut._arrays import Array
from phicut._errors import InfeasibleError, InputError
from phicut._search.cells import Batch
from phicut._search.counting import Scan
from phicut._search.exact import best_cut
from phicut._search.goal import Goal
from phicut._search.grid import Grid, wide_type
from phicut._search.source import ArraySource

MOST_ROWS = 2**23
_WIDEST = 0.02  # of the rows, on each side of the guess


class Window:
    """It narrows as it fills, and always holds every row seen between its two ends."""

    def __init__(self, nested: Iterator[Array]) -> None:
        self._nested = nested
        self.kept: list[Batch] = []
        self._size = 0
        self._scan: Scan | None = None
        self._narrow()

    @classmethod
    def around_best(cls, head: Batch, goal: Goal) -> Self | None:
        if head.positive.all() or not head.positive.any():
            return None
        try:
            cut = best_cut(ArraySource(head, goal), goal)
        except (InfeasibleError, InputError):  # the other rows may differ
            return None
        some = np.sort(head.scores[:: len(head.scores) // 2**18 + 1]).astype(
            wide_type(head.scores.dtype)
        )
        centre = np.searchsorted(some, cut.cells.low[min(cut.edge, len(cut.cells) - 1)])
        reaches = (_WIDEST * len(some) / 1.5 ** np.arange(12)).astype(int)
        return cls(some.take([centre - reach, centre + reach], mode="clip") for reach in reaches)

    def add(self, batch: Batch) -> None:
        if self._scan is not None:
            with np.errstate(invalid="ignore"):
                rows = Batch.stack(list(self._scan.select([batch])) or [batch])
            self.kept.append(rows)
            self._size += len(rows.scores)
            if self._size > MOST_ROWS:
                self._narrow()

    def covers(self, scan: Scan) -> bool:
        own = self._scan
        if own is None or own.grid is None or scan.grid is None or scan.dtype != own.dtype:
            return False
        low, high = own.grid.ranges[0, :2]
        return bool(low <= scan.grid.ranges[0, 0] and scan.grid.ranges[-1, 1] <= high)

    def _narrow(self) -> None:
        ends, self._scan = next(self._nested, None), None
        if ends is not None:
            self._scan = Scan(Grid.over(ends[:1], ends[1:], np.ones(1)), True, ends.dtype, None)
        rows, self.kept, self._size = self.kept, [], 0
        while rows:
            self.add(rows.pop())
