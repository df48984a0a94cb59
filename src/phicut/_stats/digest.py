"""Recognising some labelled rows again, whatever their order, their weights or the costs."""

import hashlib
import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from phicut._arrays import Array
from phicut._rules.base import FEWEST_SHOWN
from phicut._search.cells import Batch, run_starts
from phicut._stats.resampling import scrambled
from phicut._stats.sampling import Draw

MOST_KEPT = 2**15  # rows, beyond which two samples all but never have the same totals
_BLOCK = 2**16  # rows whose temporaries stay in cache
_COINCIDENCE = 1e-4  # the chance that a fresh sample is the same, above which order counts too
_NEARLY_ALL = 0.9


class Digest(NamedTuple):
    """Hashes that are too short to give a row away. One that would take another pass is empty."""

    draw: str = ""  # the sampling that chose the rows, which all its rounds share
    totals: str = ""  # the size of each class, and four bits of the least and greatest score
    flagged: str = ""  # how many of each class the rule flags
    rows: str = ""

    @classmethod
    def parse(cls, text: str | None) -> Self:
        return cls(*(text or "").split("-")[: len(cls._fields)])

    @classmethod
    def of_totals(cls, sizes: Array, least: float, greatest: float, flagged: Array | None) -> Self:
        """``sizes`` and ``flagged`` are of the negatives and the positives."""
        with np.errstate(over="ignore"):  # a score may have been a float32 before it was text
            ends = np.array([least, greatest], np.float32) + 0.0
        # Each end is one row's score, which more of its hash would let anyone find by trial.
        totals = _hashed(*map(int, sizes), _hashed(*(f"{end:.3g}" for end in ends.tolist()))[0])
        return cls("", totals, "" if flagged is None else _hashed(*map(round, flagged.tolist())))

    def __str__(self) -> str:
        return "-".join(self)

    def matches(self, other: "Digest") -> bool:
        if self.draw and self.draw == other.draw:
            return True
        shared = [own == its for own, its in zip(self[1:], other[1:], strict=True) if own and its]
        return bool(shared) and all(shared)


def _hashed(*marks: object) -> str:
    return hashlib.sha256(" ".join(map(str, marks)).encode()).hexdigest()[:5]


def draw_digest(draw: Draw | None) -> str:
    return "" if draw is None else _hashed(draw.seed, draw.fingerprint)


@dataclass(frozen=True)
class LabelledRows:
    """What a digest needs of some rows of two classes. Those of different batches add up."""

    sizes: Array  # of the negatives and the positives
    least: float
    greatest: float
    checksum: int
    kept: Batch | None  # while they are few

    @classmethod
    def of(cls, rows: Batch) -> Self:
        size, positives = len(rows.scores), np.count_nonzero(rows.positive)
        blocks = (rows.rows(slice(at, at + _BLOCK)) for at in range(0, size, _BLOCK))
        return cls(
            np.array([size - positives, positives]),
            float(rows.scores.min()) if size else math.inf,
            float(rows.scores.max()) if size else -math.inf,
            sum(int(scrambled(_keys(block) >> 1).sum()) for block in blocks),
            rows if size <= MOST_KEPT else None,
        )

    def __add__(self, other: "LabelledRows") -> "LabelledRows":
        sizes, kept = self.sizes + other.sizes, None
        if self.kept and other.kept and sizes.sum() <= MOST_KEPT:
            kept = Batch.stack([self.kept, other.kept])
        ends = min(self.least, other.least), max(self.greatest, other.greatest)
        return LabelledRows(sizes, *ends, self.checksum + other.checksum, kept)

    def digest(self, flagged: Array | None = None) -> Digest:
        if not self.sizes.any():
            return Digest()
        if self.kept is None:
            rows = _hashed(self.checksum % 2**64)
        else:
            rows = _digest_of_few(self.kept)
            if self.kept.weights is not None:  # they may be frequencies, which change the counts
                flagged = None
        return Digest.of_totals(self.sizes, self.least, self.greatest, flagged)._replace(rows=rows)


def _keys(rows: Batch) -> Array:
    """They rise with the score as a float32, and their last bit is the label."""
    with np.errstate(over="ignore"):
        bits = (rows.scores.astype(np.float32) + np.float32(0)).view(np.int32)
    return np.asarray((bits ^ ((bits >> 31) & 0x7FFFFFFF)).astype(np.int64) * 2 + rows.positive)


def _digest_of_few(rows: Batch) -> str:
    """Labels enter by their rank sum alone. Whoever knows the scores could try a hash of them."""
    keys = _keys(rows)
    marks: Array
    ordered = np.sort(keys)
    starts = run_starts(ordered)
    distinct, counts = ordered[starts], np.diff(starts, append=len(keys))
    if rows.weights is not None and _is_table(distinct, counts):
        weights = _keys(rows._replace(scores=rows.weights))
        marks = np.sort(scrambled(scrambled(keys >> 1)) ^ scrambled(weights >> 1))
    elif _log_chance(distinct, counts) > math.log(_COINCIDENCE):
        marks = keys >> 1
    elif len(run_starts(distinct >> 1)) > _NEARLY_ALL * len(keys):
        marks = keys[:0]  # their sum is enough, and survives a file that rounds the scores
    else:
        marks = ordered >> 1
    with np.errstate(over="ignore"):
        size = np.sort(np.abs(rows.scores.astype(np.float32))).sum(dtype=np.float64)
    ranks = np.flatnonzero(ordered & 1)
    rank_sum = ranks.sum() if FEWEST_SHOWN <= len(ranks) <= len(keys) - FEWEST_SHOWN else 0
    content = hashlib.sha256(marks.astype(marks.dtype.newbyteorder("<")).data).hexdigest()
    return _hashed(content, f"{size:.4g}", rank_sum)


def _is_table(distinct: Array, counts: Array) -> bool:
    """Whether each score is listed alike for both classes, so that the weights are the data."""
    pairs = np.flatnonzero(np.diff(distinct >> 1) == 0)
    alike, positives = np.count_nonzero(counts[pairs] == counts[pairs + 1]), (distinct & 1).sum()
    rarer = min(positives, len(distinct) - positives)
    return bool(len(pairs) >= rarer / 2 and alike >= _NEARLY_ALL * len(pairs))


def _log_chance(distinct: Array, counts: Array) -> float:
    """That classes of these sizes have just these counts again: the multinomial, by Stirling."""
    sizes = np.bincount(distinct & 1, counts)
    return float(np.log(2 * np.pi * sizes[sizes > 0]).sum() - np.log(2 * np.pi * counts).sum()) / 2
