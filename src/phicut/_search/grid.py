"""Order-preserving bins.

Every score maps to a 64-bit key of the same order. A grid is a sorted list of key ranges,
in each of which a key's bin is ``(key >> shift) + bias``. A table of equal slots finds most keys'
bins in one step. A key in a mixed slot, which no one range fills, is searched for among the ranges.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from phicut._arrays import Array
from phicut._search.cells import run_starts

_SIGN = np.uint64(2**63)
LAST_KEY = 2**64 - 1
# 2**12 slots give each sign and exponent of a float its own, at the worst.
_SLOT_BITS = 12
WHOLE = 64  # the shift of a range of one bin
_QUARTER_OCTAVE = 50  # in bits of a float's key
_PIECES = 32  # the most that crowded slots are cut into, so that a search takes five steps
_UNEVEN = 8  # times the mean density, at which a slot is crowded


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
    """The bins of one pass: ranges of keys, each divided evenly, and a table to find them by."""

    ranges: Array  # one row a range: lowest key, highest key, shift, bias
    n_bins: int
    slots: Array  # one row a slot: its first bin, and the shift of a key's place within it
    firsts: Array  # of each slot, the first range that can hold its keys; then the last range
    base: int  # slot 0 lies below this key, and each later slot spans 2**shift keys
    shift: int
    bulk: Array | None = None  # the least and greatest key of a bin that holds most rows

    @classmethod
    def over(cls, low: Array, high: Array, bins: Array) -> Self:
        """Split each interval of scores into about so many bins, or as few as half."""
        low, high = to_keys(low), to_keys(high)
        return cls._build(low, high, bins, int(low[0]), int(high[-1]))

    @classmethod
    def split_at(cls, scores: Array) -> Self:
        """One bin below these rising, distinct scores, and one from each of them on."""
        keys = to_keys(scores)
        low = np.append(np.uint64(0), keys)
        return cls._build(low, _ends(low), np.zeros(len(low)), int(keys[0]), int(keys[-1]))

    @classmethod
    def fitted(
        cls,
        pilot: Array,
        n_bins: int,
        bulk: tuple[Any, Any] | None = None,
        threshold: float | None = None,
    ) -> Self:
        """Cover every possible score, with bins that follow the pilot and are finer in its tails.

        The ``bulk``, a stretch between two rows' scores, gets a single bin. No bin has scores on
        both sides of the ``threshold``.
        """
        size = len(pilot)
        if bulk is not None:
            pilot = pilot[(pilot < bulk[0]) | (pilot > bulk[1])]
        keys = np.sort(to_keys(pilot)) if len(pilot) else np.array([_SIGN])
        ranks = np.arange(len(keys)) + 1.0
        # Fewer slots keep the tables in cache, but one that is too wide fills unevenly.
        fewest = _slot_shift(int(keys[0]), int(keys[-1]), max(n_bins.bit_length() - 5, 1))
        shift = max(min(fewest, _QUARTER_OCTAVE), _slot_shift(int(keys[0]), int(keys[-1])))
        base, top = int(keys[0]) >> shift << shift, int(keys[-1])
        slotted = keys >> np.uint64(shift) << np.uint64(shift)
        met = slotted[run_starts(slotted)]
        # A range starts at each slot that the pilot met, after it, and where it is crowded.
        low = np.concatenate([np.zeros(1, np.uint64), met, met + np.uint64(1 << shift)])
        low = np.append(low, _crowded_cuts(keys, slotted, shift))
        if bulk is not None:
            first, last = to_keys(np.array(bulk, pilot.dtype))
            ends = np.array([first, min(int(last) + 1, LAST_KEY)], np.uint64)
            low = np.concatenate([low[(low < first) | (low > last)], ends])
            ranks[keys > last] += size - len(pilot)
        low.sort()
        low = low[run_starts(low)]
        in_log_odds = 1 / (ranks * np.maximum(size + 1 - ranks, 1))
        earned = n_bins * (1 / len(keys) + in_log_odds / in_log_odds.sum()) / 2
        # A gap between two of the pilot's scores holds about as many rows as one stands for.
        bins = earned.take(np.searchsorted(keys, low), mode="clip")
        # The pilot may be the head of a sorted file, with most rows beyond it.
        bins[[0, -1]] = n_bins / 8
        homes = np.searchsorted(low, keys, side="right") - 1
        firsts = run_starts(homes)
        bins[homes[firsts]] = np.add.reduceat(earned, firsts)
        if threshold is not None:
            parted = np.union1d(low, _keys_around(threshold, pilot.dtype))
            low, bins = parted, bins[np.searchsorted(low, parted, side="right") - 1]
        if bulk is None:
            return cls._build(low, _ends(low), bins, base, top, shift)
        bins[np.searchsorted(low, first)] = 0
        grid = cls._build(low, _ends(low), bins, base, top, shift)
        return replace(grid, bulk=np.array([first, last]))

    @classmethod
    def _build(
        cls, low: Array, high: Array, bins: Array, base: int, top: int, shift: int | None = None
    ) -> Self:
        """A range that is given 0 bins is kept whole, even across zero."""
        wanted = np.ceil(np.log2((high - low + 1.0) / np.maximum(bins, 1)))
        shifts = np.where(bins > 0, wanted.clip(0, 63), WHOLE).astype(np.uint64)
        sizes = (high >> shifts) - (low >> shifts) + np.uint64(1)
        biases = np.cumsum(sizes) - sizes - (low >> shifts)  # wraps around

        n_bins, shift = int(sizes.sum()), _slot_shift(base, top) if shift is None else shift
        base = base >> shift << shift
        # The last slot lies beyond the top, unless no key does.
        count = min((top >> shift) + 1, LAST_KEY >> shift) - (base >> shift) + 1
        starts = (np.arange(count, dtype=np.uint64) << np.uint64(shift)) + np.uint64(base)
        starts = np.append(np.uint64(0), starts)
        at, ends = np.searchsorted(high, starts).clip(max=len(low) - 1), _ends(starts)
        filled = (low[at] <= starts) & (ends <= high[at])
        filled[[0, -1]] &= shifts[at[[0, -1]]] == WHOLE  # they are wider than the others
        empty = (ends < low[at]) | (high[at] < starts)
        slots = np.empty((len(at), 2), np.uint32)
        slots[:, 0] = np.where(filled, biases[at] + (starts >> shifts[at]), n_bins + ~empty)
        slots[:, 1] = np.where(filled, np.minimum(shifts[at], 63), 63)
        firsts = np.append(at, len(low) - 1).astype(np.uint32)
        return cls(np.column_stack([low, high, shifts, biases]), n_bins, slots, firsts, base, shift)

    @property
    def covers_all(self) -> bool:
        return bool(
            self.ranges[0, 0] == 0 and (_ends(self.ranges[:, 0]) == self.ranges[:, 1]).all()
        )

    def edges(self) -> Array:
        """The first key of each bin, and of each gap that follows a range."""
        low, high, shifts, biases = self.ranges.T
        sizes = ((high >> shifts) - (low >> shifts)).astype(np.intp) + 1
        bins = np.arange(self.n_bins, dtype=np.uint64)
        starts = (bins - biases.repeat(sizes)) << shifts.repeat(sizes)
        return np.union1d(np.maximum(starts, low.repeat(sizes)), high[high < LAST_KEY] + 1)

    def locate(self, keys: Array) -> tuple[Array, Array]:
        """Return the positions of the keys that lie in a range, and their bins."""
        low, high, shifts, biases = self.ranges.T
        rows = np.flatnonzero(keys - low[0] <= high[-1] - low[0])
        if len(rows) < len(keys):
            keys = keys[rows]
        slots = ((keys - np.uint64(self.base)) >> np.uint64(self.shift)) + np.uint64(1)
        slots[keys < self.base] = 0
        at = self.firsts.astype(np.intp)
        at = at.take(np.minimum(slots, len(at) - 2).view(np.int64))
        beyond = np.flatnonzero(keys > high.take(at))
        at[beyond] = np.searchsorted(high, keys[beyond])
        bins = (biases.take(at) + (keys >> shifts.take(at))).view(np.int64)
        inside = keys >= low.take(at)
        return (rows, bins) if inside.all() else (rows[inside], bins[inside])


def roundest(low: Array, high: Array) -> Array:
    """The key with the most trailing zeros above ``low`` and up to ``high``; or both, if equal."""
    differing: Array = low ^ high
    for bits in (1, 2, 4, 8, 16, 32):
        differing |= differing >> np.uint64(bits)
    return np.asarray(high & ~(differing >> np.uint64(1)))


def _crowded_cuts(keys: Array, slotted: Array, shift: int) -> Array:
    """Round keys that split the slots whose rows crowd together, as probabilities do against 1."""
    step = max(len(keys) // _PIECES, 8)
    # The pieces shrink toward both ends, where the crowding may go on.
    tail = step >> np.arange(1, 6)
    ranks = np.unique([*range(0, len(keys), step), *tail, *(len(keys) - 1 - tail), len(keys) - 1])
    ranks = ranks[(ranks >= 0) & (ranks < len(keys))]
    marks, slots = keys[ranks], slotted[ranks]
    in_slot = np.searchsorted(slotted, slots, side="right") - np.searchsorted(slotted, slots)
    rows, widths = np.diff(ranks), np.diff(marks).astype(np.float64)
    dense = rows * 2.0**shift > _UNEVEN * in_slot[1:] * widths
    # The default kind overflows on the upper half of uint64 in NumPy 2.0.0.
    crowded = np.isin(slots, slots[1:][dense & (widths > 0) & (rows >= 8)], kind="sort")
    return roundest(marks[:-1], marks[1:])[crowded[1:] & crowded[:-1]]


def _keys_around(threshold: float, dtype: np.dtype[Any]) -> Array:
    """The first key of the threshold's own score, and the first beyond it."""
    if dtype.kind != "f":
        threshold = math.floor(min(max(threshold, np.iinfo(dtype).min), np.iinfo(dtype).max))
    key = int(to_keys(np.array([threshold], dtype))[0])
    return np.array([key, min(key + 1, LAST_KEY)], np.uint64)


def _slot_shift(base: int, top: int, bits: int = _SLOT_BITS) -> int:
    return max((top - base).bit_length() - bits, 0)


def _ends(low: Array) -> Array:
    """The highest key of each range, where they leave no gap."""
    return np.append(low[1:] - np.uint64(1), np.uint64(LAST_KEY))
