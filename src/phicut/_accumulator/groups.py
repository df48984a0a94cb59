"""Each group's counts in coarse bins, in a size that does not grow with the number of groups."""

import hashlib
import numbers
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from phicut._arrays import Array, as_array, is_missing
from phicut._errors import InputError
from phicut._search.cells import run_starts
from phicut._search.fixed_grid import SKIPPED, bin_count
from phicut._stats.resampling import STREAMED_BUCKETS, scrambled, sparse_table

_BITS = 3  # of the coarse bins, which only say how the groups differ
_MOST_KEYS = 2**16


def group_keys(groups: Any) -> Array:
    """A key for each group's name, which is the same in every process."""
    names = as_array(groups, "groups")
    if names.dtype.kind in "biu":
        return scrambled(names.ravel()).reshape(names.shape)
    flat = names.ravel().tolist()
    distinct = {name: _number_for(name) for name in set(flat)}
    return scrambled(np.array([distinct[name] for name in flat], np.uint64)).reshape(names.shape)


def _number_for(name: Any) -> int:
    if is_missing(name):
        raise InputError("groups has a missing value. Name the image or the patient of every row.")
    if isinstance(name, numbers.Real) and float(name).is_integer():
        return int(name) % 2**64  # type: ignore[call-overload, no-any-return]
    return int.from_bytes(hashlib.blake2b(str(name).encode(), digest_size=8).digest())


def coarse_bins(bins: Array, bits: int) -> Array:
    return np.asarray(bins >> (bits - _BITS), np.intp)


@dataclass(frozen=True, eq=False)
class GroupCounts:
    """Few groups have a row of the table each. Many are pooled into buckets by their keys."""

    keys: Array  # the least of them, rising
    mass: Any  # a sparse table, by group or bucket, and by class and coarse bin

    @classmethod
    def of(cls, keys: Array, sides: Array, bins: Array, weights: Array | None, bits: int) -> Self:
        """From each row's group, side, bin in the grid of so many ``bits``, and weight."""
        if not (counted := sides != SKIPPED).all():
            keys, sides, bins = keys[counted], sides[counted], bins[counted]
            weights = None if weights is None else weights[counted]
        # An image's pixels come together, so there are far fewer runs to sort than rows.
        starts = run_starts(keys)
        distinct = np.unique(keys[starts])
        homes = _homes(keys[starts], distinct).repeat(np.diff(starts, append=len(keys)))
        width = int(coarse_bins(np.array(bin_count(bits)), bits)) + 1
        places = coarse_bins(bins, bits) + width * sides.astype(np.intp)
        shape = min(len(distinct), STREAMED_BUCKETS), 2 * width
        return cls(distinct[:_MOST_KEYS], sparse_table(homes, places, weights, shape))

    def __add__(self, other: Self) -> Self:
        keys = np.union1d(self.keys, other.keys)
        mass = self._among(keys) + other._among(keys)
        mass.sort_indices()  # so that later sums do not depend on the order of merging
        return type(self)(keys[:_MOST_KEYS], mass)

    @property
    def pooled(self) -> bool:
        return len(self.keys) > STREAMED_BUCKETS

    @property
    def n_groups(self) -> int:
        """Past the keys that are kept, it is estimated from how closely they lie, to two digits."""
        if len(self.keys) < _MOST_KEYS:
            return len(self.keys)
        return int(float(f"{_MOST_KEYS * 2.0**64 / float(self.keys[-1]):.2g}"))

    @property
    def nbytes(self) -> int:
        arrays = self.keys, self.mass.data, self.mass.indices, self.mass.indptr
        return sum(array.nbytes for array in arrays)

    def _among(self, keys: Array) -> Any:
        """Its table, with the rows that a table of all these groups has."""
        if self.pooled:
            return self.mass
        shape = min(len(keys), STREAMED_BUCKETS), len(self.keys)
        moves = sparse_table(_homes(self.keys, keys), np.arange(len(self.keys)), None, shape)
        return moves @ self.mass


def _homes(keys: Array, distinct: Array) -> Array:
    """The row of the table that each of these groups has."""
    if len(distinct) > STREAMED_BUCKETS:
        return (keys % np.uint64(STREAMED_BUCKETS)).astype(np.intp)
    return np.searchsorted(distinct, keys)
