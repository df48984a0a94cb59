"""Bins that are the same for all scores, so that rows can be counted before their range is known.

A float's own bits give ``2**bits`` bins to each power of two from 2**-64 to 2**32, and 256 times
fewer beyond. From 0.5 to 1 the bits of its distance from 1 add as many again, so that a probability
is resolved as well at one end as at the other. Negative scores mirror the positive ones' own bits.
"""

from typing import Any, Self

import numpy as np

from phicut._arrays import Array
from phicut._search import counting
from phicut._search.cells import Cells
from phicut._search.grid import LAST_KEY, to_keys

FINEST = 10  # bits, which give every float16 a bin of its own
SKIPPED = 2  # the side of a row that is not counted; negatives are 0 and positives 1

_FRACTION, _COARSER = 52, 8  # bits
_LEAST, _MOST, _NEAREST, _HALF, _INFINITY = (
    np.array([2.0**-64, 2.0**32, 2.0**-54, 0.5, np.inf]).view(np.int64).tolist()
)
_CACHED = 2**14  # rows whose temporaries stay in cache


def _from_zero(magnitudes: Any, shift: int) -> Any:
    finely = (np.clip(magnitudes, _LEAST, _MOST) - _LEAST) >> shift
    return finely + (magnitudes >> (shift + _COARSER))


def bins_of(scores: Array, bits: int) -> Array:
    """The bin of each float64 that is not NaN. It never falls as the score rises."""
    shift = _FRACTION - bits
    away = _from_zero(np.abs(scores).view(np.int64), shift)
    # Of floats, a negative one has the least bits as an integer.
    distance = np.clip((1 - scores).view(np.int64), _NEAREST, _HALF)
    signed = np.where(scores < 0, -1 - away, away + ((_HALF - distance) >> shift))
    return np.asarray(signed + _from_zero(_INFINITY, shift) + 1)


def bin_count(bits: int) -> int:
    return int(bins_of(np.array([np.inf]), bits)[0]) + 1


class GridHistogram:
    """The rows of each class in each bin, with the least and the greatest score there."""

    def __init__(self, bits: int, *, weighted: bool) -> None:
        self.bits, self.weighted = bits, weighted
        size = bin_count(bits) + 1  # the last takes the skipped rows
        self._bins = np.zeros((size, 4), np.uint64)  # negatives, positives, least key, greatest
        self._bins[:, 2] = LAST_KEY
        self._sums = np.zeros((size if weighted else 0, 4))  # mass twice, squares twice

    @property
    def nbytes(self) -> int:
        return self._bins.nbytes + self._sums.nbytes

    @property
    def filled(self) -> Array:
        """The bins that hold a row, one for each of `cells`."""
        return np.flatnonzero(self._bins[:-1, 0] | self._bins[:-1, 1])

    def add(
        self, scores: Array, sides: Array, weights: Array | None, found: Array | None = None
    ) -> None:
        """Count contiguous rows of float32 or float64 scores, uint8 sides and float64 weights.

        A NaN is skipped. Each row's bin is written to ``found``, of uint32.
        """
        if counting.kernel is not None:
            optional = (bytearray() if column is None else column for column in (weights, found))
            counting.kernel.count_fixed(scores, sides, *optional, self._bins, self._sums, self.bits)
            return
        for start in range(0, len(scores), _CACHED):
            rows = slice(start, start + _CACHED)
            with np.errstate(invalid="ignore"):
                wide = scores[rows].astype(np.float64)
                bins = bins_of(wide, self.bits)
            bins[(sides[rows] == SKIPPED) | np.isnan(wide)] = len(self._bins) - 1
            if found is not None:
                found[rows] = bins
            own = None if weights is None else weights[rows]
            tally = self._bins, self._sums
            counting.add_rows(*tally, bins, to_keys(wide), sides[rows] == 1, own, 1.0)

    def absorb(self, other: Self) -> None:
        self._absorb(*other.__getstate__()[2:])

    def cells(self) -> Cells:
        return counting.filled_cells(self._bins[:-1], self._sums[:-1], np.dtype(np.float64))

    def _absorb(self, filled: Array, bins: Array, sums: Array) -> None:
        self._bins[filled, :2] += bins[:, :2]
        self._bins[filled, 2] = np.minimum(self._bins[filled, 2], bins[:, 2])
        self._bins[filled, 3] = np.maximum(self._bins[filled, 3], bins[:, 3])
        if self.weighted:
            self._sums[filled] += sums

    def __getstate__(self) -> tuple[int, bool, Array, Array, Array]:
        """Most bins are empty, and are left out."""
        filled = self.filled
        sums = self._sums[filled] if self.weighted else self._sums
        return self.bits, self.weighted, filled, self._bins[filled], sums

    def __setstate__(self, state: tuple[int, bool, Array, Array, Array]) -> None:
        GridHistogram.__init__(self, state[0], weighted=state[1])
        self._absorb(*state[2:])
