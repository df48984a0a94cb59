"""Order-preserving bins.

Every score maps to a 64-bit key of the same order. A grid is a sorted list of key ranges,
each split into bins by a bit shift. A guide table finds a key's range in one step.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from phicut._arrays import Array
from phicut._search.cells import run_starts

_SIGN = np.uint64(2**63)
_LAST_KEY = 2**64 - 1
# 2**12 slots give each sign and exponent of a float its own, at the worst.
_SLOT_BITS = 12


def wide_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The 64-bit type that holds such scores exactly."""
    return np.dtype(dtype.kind + "8")


def to_keys(scores: Array) -> Array:
    """Keys of 64-bit scores. -0.0 and 0.0 share one."""
    bits = scores.view(np.uint64)
    if scores.dtype.kind == "f":
        return np.where(bits >= _SIGN, np.negative(bits), bits ^ _SIGN)
    return bits ^ _SIGN if scores.dtype.kind == "i" else bits


def to_scores(keys: Array, dtype: np.dtype[Any]) -> Array:
    if dtype.kind == "f":
        return np.where(keys < _SIGN, np.negative(keys), keys ^ _SIGN).view(dtype)
    return (keys ^ _SIGN).view(dtype) if dtype.kind == "i" else keys


@dataclass(frozen=True)
class Grid:
    ranges: Array  # one row a range: lowest key, highest key, shift, index of its first bin
    n_bins: int
    guide: Array  # for each slot, the first range that can hold its keys
    base: int  # slot 0 lies below this key, and each later slot spans 2**shift keys
    shift: int
    bulk: int = -1  # the bin that holds most rows, if one was meant to

    @classmethod
    def over(cls, low: Array, high: Array, bins: Array) -> Self:
        """Split each interval of scores into at most so many bins, and at least half."""
        low, high = to_keys(low), to_keys(high)
        return cls._build(low, high, bins, int(low[0]), int(high[-1]))

    @classmethod
    def fitted(cls, pilot: Array, n_bins: int, bulk: tuple[Any, Any] | None = None) -> Self:
        """Cover every possible score, with bins that are about equally full on the pilot.

        The ``bulk``, a stretch of scores at one end, gets a single bin.
        """
        if bulk is not None:
            pilot = pilot[(pilot < bulk[0]) | (pilot > bulk[1])]
        keys = np.sort(to_keys(pilot)) if len(pilot) else np.array([_SIGN])
        base, top = int(keys[0]), int(keys[-1])
        shift = _slot_shift(base, top)
        slots = (keys - np.uint64(base)) >> np.uint64(shift)
        firsts = run_starts(slots)
        # A range starts at each slot that the pilot met, and after it.
        met = (slots[firsts] << np.uint64(shift)) + np.uint64(base)
        low = np.sort(np.concatenate([np.zeros(1, np.uint64), met, met + np.uint64(1 << shift)]))
        if bulk is not None:
            first, last = to_keys(np.array(bulk, pilot.dtype))
            ends = np.array([first, min(int(last) + 1, _LAST_KEY)], np.uint64)
            low = np.sort(np.concatenate([low[(low < first) | (low > last)], ends]))
        low = low[run_starts(low)]
        high = np.append(low[1:] - np.uint64(1), np.uint64(_LAST_KEY))
        bins = np.ones(len(low))
        # The pilot may be the head of a sorted file, with most rows beyond it.
        bins[[0, -1]] = n_bins / 8
        rows = np.append(firsts[1:], len(keys)) - firsts
        bins[np.searchsorted(low, met, side="right") - 1] = rows * (n_bins / len(keys))
        if bulk is None:
            return cls._build(low, high, bins, base, top)
        at = np.searchsorted(low, first)
        bins[at] = 1
        grid = cls._build(low, high, bins, base, top)
        return replace(grid, bulk=int(grid.ranges[at, 3]))

    @classmethod
    def _build(cls, low: Array, high: Array, bins: Array, base: int, top: int) -> Self:
        spans = high - low
        wanted = np.ceil(np.log2((spans + 1.0) / np.maximum(bins, 1)))
        shifts = np.clip(wanted, 0, 63).astype(np.uint64)
        sizes = (spans >> shifts) + np.uint64(1)
        ranges = np.column_stack([low, high, shifts, np.cumsum(sizes) - sizes])
        shift = _slot_shift(base, top)
        slots = np.arange(((top - base) >> shift) + 1, dtype=np.uint64)
        firsts = np.searchsorted(high, (slots << np.uint64(shift)) + np.uint64(base))
        guide = np.concatenate([[0], firsts, [len(low) - 1]]).astype(np.int32)
        return cls(ranges, int(sizes.sum()), guide, base, shift)

    def locate(self, keys: Array) -> tuple[Array, Array]:
        """Return the positions of the keys that lie in a range, and their bins."""
        low, high, shifts, offsets = self.ranges.T
        rows = np.flatnonzero(keys - low[0] <= high[-1] - low[0])
        if len(rows) < len(keys):
            keys = keys[rows]
        slots = ((keys - np.uint64(self.base)) >> np.uint64(self.shift)) + np.uint64(1)
        slots[keys < self.base] = 0
        at = self.guide.take(slots.view(np.int64).clip(0, len(self.guide) - 2)).astype(np.intp)
        beyond = np.flatnonzero(keys > high.take(at))
        at[beyond] = np.searchsorted(high, keys[beyond])
        starts = low.take(at)
        bins = (offsets.take(at) + ((keys - starts) >> shifts.take(at))).view(np.int64)
        inside = keys >= starts
        return (rows, bins) if inside.all() else (rows[inside], bins[inside])


def _slot_shift(base: int, top: int) -> int:
    return max((top - base).bit_length() - _SLOT_BITS, 0)
