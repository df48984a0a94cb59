"""Stopping where some new rows were given twice, which would narrow every interval.

Coarse scores repeat all the time, but a long and varied run of them does not by chance. The runs
that have the least hashes are a sample in which every copy of a run is kept, in whichever batch.
"""

import zlib
from typing import NamedTuple, Self

import numpy as np

from phicut._arrays import Array
from phicut._data.rows import Rows
from phicut._errors import InputError
from phicut._messages import Message
from phicut._search.cells import run_starts
from phicut._stats.resampling import scrambled

_LENGTH = 64  # rows of a run, which is a power of two
_SAMPLED = 2**10  # runs
_FEWEST_TURNS = 12  # up and down; even of two scores, a run with so many has a chance under 1e-13
_LONGEST_SET = 16  # rows of a matched set, such as a case and its controls
_FEWEST_COPIES, _LEAST_SHARE = 5, 0.01  # of the sampled runs
_BLOCK = 2**15  # rows whose temporaries stay in cache
_MULTIPLIER = 0x9E3779B97F4A7C15


class Runs(NamedTuple):
    """A sample of the runs of consecutive rows."""

    hashes: Array = np.empty(0, np.uint64)  # of the scores, and of any periods and weights
    starts: Array = np.empty(0, np.int64)
    scores: Array = np.empty((0, _LENGTH))

    @classmethod
    def of(cls, rows: Rows, start: int) -> Self:
        if len(rows) < _LENGTH or rows.groups is not None:  # groups allow for rows that are alike
            return cls()
        columns = [np.asarray(own) for own in rows.scores]
        columns += [] if rows.weights is None else [np.asarray(rows.weights)]
        if (period := rows.extra_columns.get("period")) is not None:
            names = [zlib.crc32(str(name).encode()) for name in period.values]
            columns.append(np.array(names, np.float64)[period.codes])
        blocks = (slice(at, at + _BLOCK + _LENGTH - 1) for at in range(0, len(rows), _BLOCK))
        hashes = np.concatenate([_hashes([own[block] for own in columns]) for block in blocks])
        at = _least(hashes)
        scores = columns[0][at[:, None] + np.arange(_LENGTH)].astype(np.float64)
        return cls(hashes[at], start + at, scores)

    def joined(self, other: "Runs") -> "Runs":
        if not len(other.hashes):
            return self
        both = [np.concatenate(pair) for pair in zip(self, other, strict=True)]
        at = _least(both[0])
        return Runs(*(own[at] for own in both))


def _hashes(columns: list[Array]) -> Array:
    """The polynomial hash of the run that starts at each row, by doubling its length."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        hashes = scrambled(hashes ^ np.asarray(column, np.float64).view(np.uint64))
    for length in (2**doubled for doubled in range(_LENGTH.bit_length() - 1)):
        longer = hashes[:-length] * np.uint64(pow(_MULTIPLIER, length, 2**64))
        hashes = np.add(longer, hashes[length:], out=longer)
    return hashes


def _least(hashes: Array) -> Array:
    if len(hashes) <= _SAMPLED:
        return np.arange(len(hashes))
    return np.argpartition(hashes, _SAMPLED)[:_SAMPLED]


def check_given_once(runs: Runs, source: str) -> None:
    order = np.lexsort((runs.starts, runs.hashes))
    hashes, starts, scores = (own[order] for own in runs)
    is_copy = hashes[1:] == hashes[:-1]
    overlaps = is_copy & (np.diff(starts) > 0) & (np.diff(starts) < _LENGTH)  # as in a short cycle
    copies = scores[1:][is_copy & ~np.isin(hashes[1:], hashes[1:][overlaps])]
    count = sum(map(_is_varied, copies))
    if count >= max(_FEWEST_COPIES, _LEAST_SHARE * len(hashes)):
        template = (
            "In {}, some rows repeat earlier ones, score for score, in runs of {} or more. They "
            "seem to have been added twice, which would inflate the counts and narrow the "
            "intervals. Remove the copies. If the same cases were scored again, name each one's "
            "date with {period}, or its patient or customer with {new_groups}."
        )
        raise InputError(Message(template, source, _LENGTH))


def _is_varied(scores: Array) -> bool:
    """A sorted run is, only if its steps differ: ranks and rounded scores come again honestly."""
    steps = np.diff(scores[np.isfinite(scores)])
    if min(np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)) >= _FEWEST_TURNS:
        # A good test on matched sets gives one cycle, with a few slips that recur by chance.
        lags = range(2, _LONGEST_SET + 1)
        return all(np.count_nonzero(scores[lag:] != scores[:-lag]) >= _FEWEST_TURNS for lag in lags)
    sizes = np.round(np.log(np.abs(steps[steps != 0])), 2)
    return len(run_starts(np.sort(sizes))) >= _LENGTH // 2
