"""Many rows with no label, counted in bins of the score that each then stand as one row.

A bin is one *mark*, or all the scores between two. Every labelled score is a mark, and so is each
cut of a rule that is to be judged. The bins therefore give the same strata and the same counts at
those cuts as their rows would. No mark depends on the order of the rows or on their batches.
"""

import contextlib
import itertools
import math
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import IO, Any, NamedTuple

import numpy as np

from phicut._arrays import Array, stacked
from phicut._data.engines.temporary import discard, gathered, writing
from phicut._data.rows import (
    BIN_HIGH,
    BIN_ROWS,
    LABELLED,
    NO_POSITION,
    POSITION,
    UNASKED,
    Coded,
    Rows,
)
from phicut._search.cells import run_starts
from phicut._search.source import thread_count
from phicut._stats.resampling import sparse_table

MOST_UNBINNED = 2**17  # rows with no label, which take about as long as their bins would
_SAMPLED_MARKS = 2**14  # beside the labelled scores, so that no bin holds much of the rows
_RUN_ROWS = 2**20  # sorted at once; the memory of longer runs is not reused
_CACHED = 2**15  # rows whose temporaries stay in cache
_BYTES_IN_MEMORY = 2**25  # of sorted runs, before they move to a file
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # of Knuth's multiplicative hash


class _Run(NamedTuple):
    """Rows with no label."""

    scores: Array
    codes: Array | None  # of their segments


def in_batches(rows: Rows) -> Iterator[Rows]:
    return (rows.take(slice(at, at + _RUN_ROWS)) for at in range(0, max(len(rows), 1), _RUN_ROWS))


def kept_whole(rows: Rows) -> Array:
    """The inspected rows that no bin may hold: those that have a label, or were asked for one."""
    if rows.origin.draw is None:
        return np.asarray(rows.extra_columns[LABELLED])
    return np.asarray(rows.extra_columns[UNASKED] | rows.asked)


def binned(batches: Iterator[Rows], thresholds: Sequence[float], name: str) -> Rows:
    """These inspected rows, with a row for each bin and segment if many lack a label."""
    first, unlabelled = [], 0
    for rows in batches:
        first.append(rows)
        unlabelled += len(rows) - int(np.count_nonzero(rows.extra_columns[LABELLED]))
        if unlabelled > MOST_UNBINNED:
            break
    else:
        return Rows.joined(first)
    kept: list[Rows] = []

    def without_labels(rows: Rows) -> _Run:
        known, segments = kept_whole(rows), rows.extra_columns.get("by")
        kept.append(rows.take(np.flatnonzero(known)))
        return _Run(rows.scores[0][~known], segments and segments.codes[~known])

    with contextlib.ExitStack() as stack:
        file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY, prefix="phicut-")  # noqa: SIM115
        stack.callback(discard, file)
        runs = _SortedRuns(file, name)
        each = map(without_labels, itertools.chain(first, batches))
        runs.add_all(gathered(each, lambda run: len(run.scores), _RUN_ROWS))
        return _with_bins(Rows.joined(kept), runs, thresholds)


class _SortedRuns:
    """The rows wait here until the last labelled score is known, so the data is read once."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file, self._name = file, name
        self._layouts: list[list[tuple[int, np.dtype[Any]]]] = []  # each column's bytes and type
        self._limit = np.uint64(2**64 - 1)
        self.sampled: list[Array] = []  # the distinct scores that have the least hashes
        self.extremes: list[Array] = []

    def add_all(self, runs: Iterator[Sequence[_Run]]) -> None:
        """Each is sorted and written while the next is read, if there is a core for that."""
        with ThreadPoolExecutor(1) as pool:
            parts = next(runs, None)
            while parts is not None:
                added = pool.submit(self._add, parts)
                if thread_count() == 1:
                    added.result()
                parts = next(runs, None)
                added.result()

    def _add(self, parts: Sequence[_Run]) -> None:
        scores = stacked([part.scores for part in parts])
        if not len(scores):
            return
        codes = [part.codes for part in parts if part.codes is not None]
        if codes:
            order = np.argsort(scores)
            columns = [scores[order], np.concatenate(codes)[order]]
        else:
            scores.sort()
            columns = [scores]
        self.extremes.append(columns[0][[0, -1]])
        self._sample(columns[0])
        self._layouts.append([(column.nbytes, column.dtype) for column in columns])
        with writing(self._name):
            for column in columns:
                self._file.write(column.data)
            self._file.flush()

    def __iter__(self) -> Iterator[_Run]:
        self._file.seek(0)
        for layout in self._layouts:
            scores, *codes = (np.frombuffer(self._file.read(size), kind) for size, kind in layout)
            yield _Run(scores, codes[0] if codes else None)

    def _sample(self, scores: Array) -> None:
        blocks = np.split(scores, range(_CACHED, len(scores), _CACHED))
        chosen = [block[_hashes(block) <= self._limit] for block in blocks]
        found = np.sort(stacked([*self.sampled, *chosen]))
        found = found[run_starts(found)]
        found = found[found != 0]  # which is always a mark, since its two signs hash differently
        if len(found) > _SAMPLED_MARKS:
            self._limit = np.partition(_hashes(found), _SAMPLED_MARKS)[_SAMPLED_MARKS]
        self.sampled = [found[_hashes(found) <= self._limit]]


def _hashes(scores: Array) -> Array:
    return np.asarray(scores.astype(np.float64, copy=False).view(np.uint64) * _MULTIPLIER)


def _marks(labelled: Array, runs: _SortedRuns, thresholds: Sequence[float]) -> Array:
    """Rising, and in a type that holds every score."""
    seen = stacked([labelled, *runs.sampled, *runs.extremes])
    least, greatest = seen.min().item(), seen.max().item()
    cuts = [min(max(cut, least), greatest) for cut in (0, least, greatest, *thresholds)]
    if seen.dtype.kind != "f":
        cuts = list(map(math.floor, cuts))
    inner = seen[: -2 * len(runs.extremes)]  # a run's own extremes depend on the order of the rows
    return np.union1d(inner, np.array(cuts, seen.dtype))


def _with_bins(labelled: Rows, runs: _SortedRuns, thresholds: Sequence[float]) -> Rows:
    own, segments = np.asarray(labelled.scores[0]), labelled.extra_columns.get("by")
    marks = _marks(own, runs, thresholds)
    # Each starts at the far end of its bin, from which the rows move it.
    sides = np.repeat(marks, 2)
    low, high = sides[1:].copy(), sides[:-1].copy()
    shape = len(segments.values) if segments else 1, len(low)
    counts: Any = 0
    for scores, codes in runs:
        scores = scores.astype(marks.dtype, copy=False)
        ends = np.ravel([np.searchsorted(scores, marks, side) for side in ("left", "right")], "F")
        sizes = np.diff(ends)
        np.minimum(low, scores.take(ends[:-1], mode="clip"), out=low, where=sizes > 0)
        np.maximum(high, scores[ends[1:] - 1], out=high, where=sizes > 0)
        if codes is None:
            counts = counts + sizes[None]
        else:
            counts = counts + sparse_table(codes, np.arange(len(low)).repeat(sizes), None, shape)
    codes, bins = counts.nonzero()
    no_label = np.zeros(len(bins), bool)
    extra_columns: dict[str, Any] = {
        LABELLED: np.append(labelled.extra_columns[LABELLED], no_label),
        BIN_ROWS: np.append(np.ones(len(own)), counts[codes, bins]),
        BIN_HIGH: np.append(own.astype(marks.dtype), high[bins]),
    }
    if (draw := labelled.origin.draw) is not None:
        of_bins = {
            "label_chance": draw.chance(low[bins]),
            POSITION: np.full(len(bins), NO_POSITION),
            UNASKED: no_label,
        }
        for role, column in of_bins.items():
            extra_columns[role] = np.append(labelled.extra_columns[role], column)
    if isinstance(segments, Coded):
        extra_columns["by"] = segments._replace(codes=np.append(segments.codes, codes))
    return replace(
        labelled,
        labels=[np.append(labelled.batch().positive, no_label)],
        scores=[np.append(own.astype(marks.dtype), low[bins])],
        extra_columns=extra_columns,
    )
