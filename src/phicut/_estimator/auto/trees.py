"""Decision trees as plain arrays, which hold only what scoring needs."""

import importlib
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np

from phicut._arrays import Array

try:
    kernel: Any = importlib.import_module("phicut._estimator.auto._walk")
except ImportError:
    kernel = None

_LEAF = -1
_WALKS_AT_ONCE = 2**18  # of a row down a tree, which bounds NumPy's temporary arrays


class Trees(NamedTuple):
    """The nodes of any number of trees, in one row.

    A row goes left if its feature is at most the cut. A leaf has the feature -1, and its ``left``
    and ``right`` are the ends of its stretch of ``columns`` and ``values``: what it adds, and to
    which of the scores. Most of a leaf's classes have no share in it, and take no room.
    """

    roots: Array
    features: Array
    cuts: Array
    left: Array
    right: Array
    columns: Array
    values: Array

    @classmethod
    def one(cls, leaf: Array, features: Array, cuts: Array, links: Any, outputs: Array) -> Self:
        """``links`` are the left and the right children. ``outputs`` has a row for each leaf."""
        owners, columns = np.nonzero(outputs)
        ends = np.searchsorted(owners, np.arange(len(outputs) + 1))
        left, right = np.array(links, np.int32)
        left[leaf], right[leaf] = ends[:-1], ends[1:]
        splits = np.where(leaf, _LEAF, features), np.where(leaf, 0, cuts)
        return cls(np.zeros(1), *splits, left, right, columns, outputs[owners, columns]).typed()

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        moved, nodes, entries = [], 0, 0
        for part in parts:
            shift = np.where(part.features == _LEAF, entries, nodes).astype(np.int32)
            links = {"left": part.left + shift, "right": part.right + shift}
            moved.append(part._replace(roots=part.roots + nodes, **links))
            nodes, entries = nodes + len(part.features), entries + len(part.values)
        return cls(*map(np.concatenate, zip(*moved, strict=True))).typed()

    def typed(self) -> Self:
        """In the types that the kernel reads."""
        pairs = zip(self._fields, self, strict=True)
        floats = "cuts", "values"
        return type(self)(
            *(np.ascontiguousarray(a, "f8" if n in floats else "i4") for n, a in pairs)
        )

    def check(self, width: int, outputs: int) -> None:
        """Refuse indices that would lead outside an array, or round in circles."""
        size, leaf = len(self.features), self.features == _LEAF
        inner, left, right = np.flatnonzero(~leaf), self.left, self.right
        sound = (
            all(array.ndim == 1 for array in self)
            and size == len(self.cuts) == len(left) == len(right)
            and len(self.columns) == len(self.values)
            and _within(self.roots, 0, size)
            and _within(self.features, _LEAF, width)
            and _within(self.columns, 0, outputs)
            and all(_within(side[inner], inner + 1, size) for side in (left, right))
            and _within(left[leaf], 0, len(self.values) + 1)
            and _within(right[leaf], left[leaf], len(self.values) + 1)
        )
        if not sound:
            raise ValueError("a tree in it is malformed")

    def add_to(self, totals: Array, X: Array) -> Array:
        """Add each tree's leaf to each row's totals, in the trees' order."""
        X = np.ascontiguousarray(X, np.float64)
        if kernel is not None:
            kernel.add_leaves(*self, X, totals, len(X))
            return totals
        step = max(_WALKS_AT_ONCE // len(self.roots), 1)
        for start in range(0, len(X), step):
            rows = np.arange(start, min(start + step, len(X))).repeat(len(self.roots))
            at, moving = np.resize(self.roots, len(rows)), np.arange(len(rows))
            while len(moving := moving[self.features[at[moving]] != _LEAF]):
                node = at[moving]
                low = X[rows[moving], self.features[node]] <= self.cuts[node]
                at[moving] = np.where(low, self.left[node], self.right[node])
            sizes = self.right[at] - self.left[at]
            entries = (self.right[at] - sizes.cumsum()).repeat(sizes) + np.arange(sizes.sum())
            np.add.at(totals, (rows.repeat(sizes), self.columns[entries]), self.values[entries])
        return totals


def _within(values: Array, low: Any, high: int) -> bool:
    return bool(((values >= low) & (values < high)).all())
