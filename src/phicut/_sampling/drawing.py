"""The two passes over the scores, each in bounded memory: to find strata, and to draw a round."""

from dataclasses import replace

import numpy as np

from phicut._arrays import Array
from phicut._errors import InputError
from phicut._sampling.allocation import Allocation
from phicut._stats.sampling import Draw, Round, SamplingAim, as_floats, fingerprint, random_numbers

_KEPT = 2**17  # scores at each end, and as many at random, from which the strata are set
_FEWEST, _GROWTH, _WIDEST = 8, 0.15, 0.04  # a stratum's rows; their share of those beyond; of all
_ROUNDING = 1e-12


class _Least:
    """The entries that have the least keys so far, in columns of which the first is the key."""

    def __init__(self, count: int) -> None:
        self.count, self._limit, self._size = count, np.inf, 0
        self._parts: list[list[Array]] = []

    def add(self, *columns: Array) -> Array:
        """Return those that may be among the least. A key that is NaN never is."""
        full = self._size >= self.count and self._limit < np.inf
        kept = np.flatnonzero(columns[0] < self._limit if full else columns[0] <= self._limit)
        if len(kept) > self.count:
            kept = np.sort(kept[np.argpartition(columns[0][kept], self.count)[: self.count]])
        self._parts.append([column[kept] for column in columns])
        self._size += len(kept)
        if self._size > 2 * self.count:
            self._parts, self._size = [self.columns()], self.count
            self._limit = self._parts[0][0][-1]
        return kept

    def columns(self) -> list[Array]:
        """By rising key."""
        columns = [np.concatenate(own) for own in zip(*self._parts, strict=True)]
        order = np.argsort(columns[0])[: self.count]
        return [column[order] for column in columns]


class Survey:
    """The first pass, which only the first round needs. Give it the batches in order."""

    def __init__(self, seed: int) -> None:
        self._seed, self._n_rows, self._scored, self._fingerprint = seed, 0, 0, 0
        self._lowest, self._highest, self._sampled = (_Least(_KEPT) for _ in range(3))

    def add(self, start: int, scores: Array) -> None:
        scores = as_floats(scores)
        self._n_rows, self._fingerprint = (
            start + len(scores),
            fingerprint(scores, start, self._fingerprint),
        )
        rows = np.flatnonzero(~np.isnan(scores))
        self._scored += len(rows)
        self._lowest.add(scores)
        self._highest.add(-scores)
        # By numbers of their own, so that the strata say nothing of which rows will be drawn.
        self._sampled.add(random_numbers(self._seed ^ 2**63, start + rows), scores[rows])

    def finish(self) -> Draw:
        """With no rounds yet."""
        if not self._scored:
            raise InputError("No row has a score, so there is none to choose. Give the scores.")
        scores, ranks = self._ranked()
        places = np.searchsorted(ranks, _stratum_ends(self._scored)).clip(max=len(scores) - 1)
        marks, repeats = np.unique(scores[places], return_counts=True)
        # A score that many rows share gets a stratum to itself.
        before = np.searchsorted(scores, marks[repeats > 1]) - 1
        edges = np.union1d(marks, scores[before[before >= 0]])
        edges = edges[edges < scores[-1]]
        ends = ranks[np.searchsorted(scores, edges, "right") - 1].round()
        sizes = np.diff(ends, prepend=0, append=self._scored).clip(min=1).astype(int)
        strata = tuple(edges.tolist()), tuple(sizes.tolist())
        return Draw(self._seed, self._n_rows, self._fingerprint, *strata)

    def _ranked(self) -> tuple[Array, Array]:
        """Rising scores with their ranks from 1, which are exact near each end."""
        lowest, count = self._lowest.columns()[0], self._scored
        highest = -self._highest.columns()[0][: count - len(lowest)][::-1]
        middle = np.sort(self._sampled.columns()[1]) if count > 2 * _KEPT else np.zeros(0)
        if len(middle):
            middle = middle[(middle >= lowest[-1]) & (middle <= highest[0])]
        between = np.linspace(len(lowest), count - len(highest), len(middle) + 1)[1:]
        ranks = np.arange(1, len(lowest) + 1), between, np.arange(-len(highest), 0) + count + 1
        return np.concatenate([lowest, middle, highest]), np.concatenate(ranks)


def _stratum_ends(count: int) -> Array:
    """Ranks. Strata are narrow at both ends, where a rare class and its cuts lie."""
    ends = [0.0]
    while (end := ends[-1] + min(max(_FEWEST, _GROWTH * ends[-1]), _WIDEST * count)) < count / 2:
        ends.append(end)
    half = np.ceil(ends[1:])
    return np.unique(np.concatenate([half, [count // 2], count - half, [count]]))


class Drawing:
    """The second pass: it keeps the new rows whose numbers are least, for their weights."""

    def __init__(self, draw: Draw, allocation: Allocation, count: int, aim: SamplingAim) -> None:
        assert (allocation.weights > 0).all()
        self._draw, self._allocation, self._count, self._aim = draw, allocation, count, aim
        self._least, self._sizes = _Least(count + 1), np.zeros(len(draw.sizes), np.int64)

    def add(self, start: int, scores: Array) -> Array:
        """Return the indices of this batch's rows that may be drawn."""
        scores, positions = as_floats(scores), np.arange(start, start + len(scores))
        strata, numbers = self._draw.strata(scores), self._draw.numbers(positions)
        scored = ~np.isnan(scores)
        self._sizes += np.bincount(strata[scored], minlength=len(self._sizes))
        free = scored & (numbers >= self._draw.chances[strata])
        keys = np.where(free, numbers / self._allocation.weights[strata], np.nan)
        return self._least.add(keys, positions)

    def finish(self) -> tuple[Draw, Array]:
        """The draw with one more round, and the positions of that round's rows in random order."""
        draw, (keys, positions) = self._draw, self._least.columns()
        if not len(keys):
            raise InputError("Every row has been asked for already, so there is none to choose.")
        # Up to the first row that is left out, as in priority sampling (Duffield et al., 2007).
        scale = keys[-1] * (1 - _ROUNDING) if len(keys) > self._count else np.inf
        weights, without_one = self._allocation
        chances = np.maximum(draw.chances, (scale * weights).clip(max=1))
        factors = np.ones((2, len(weights)))
        if without_one is not None:
            factors = (scale * without_one).clip(max=1) / chances
        rows = positions[: self._count]
        without = map(tuple, factors.round(2).tolist())
        rounds = *draw.rounds, Round(len(rows), tuple(chances.tolist()), self._aim, *without)
        rows = rows[np.argsort(draw.places(rows))]
        return replace(draw, sizes=tuple(self._sizes.tolist()), rounds=rounds), rows
