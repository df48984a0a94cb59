"""Checked rows in a temporary file, from which any one segment's can be read alone."""

import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from phicut import _progress
from phicut._arrays import Array, stacked
from phicut._data.audit import Audit, Inspected
from phicut._data.engines.passes import Extremes, note_extremes
from phicut._data.engines.temporary import discard, gathered, writing
from phicut._data.rows import Coded
from phicut._data.segments import codes_by_segment
from phicut._labels import Label
from phicut._search.cells import Batch
from phicut._search.counting import Scan, Summary
from phicut._search.focus import Focus
from phicut._search.source import Source

CHUNK_ROWS = 2**21  # sorted at once: each of 2,000 segments then has some kilobytes in a row
_BLOCK_ROWS = 2**18  # read and counted at once
_BINS_IN_ALL = 2**21  # each segment keeps its first pass, so they share this many bins
_PILOT_IN_ALL = 2**20  # and this many rows


class _SortedRun(NamedTuple):
    """Rows in the order of their segments' codes, stored one column after another."""

    columns: list[tuple[int, np.dtype[Any]]]  # where each begins in the file, and its type
    starts: Array  # the first row of each code that had been met, and then the number of rows

    def rows_of(self, codes: range) -> range:
        return range(*self.starts.take([codes.start, codes.stop], mode="clip").tolist())


class Spill:
    """The file has no name, so the system removes it however the process ends."""

    def __init__(self, batches: Iterable[Inspected], name: str) -> None:
        self.name, self.audit = name, Audit()
        self._values: Sequence[Label] = ()
        self._chunks: list[_SortedRun] = []
        self._extremes: Extremes = {}
        self._lock = threading.Lock()
        with writing(self.name):
            self._file = tempfile.TemporaryFile(prefix="phicut-")  # noqa: SIM115
        close = weakref.finalize(self, discard, self._file)
        try:
            for some in gathered(batches, lambda each: len(each.rows), CHUNK_ROWS):
                self._add(some)
        except BaseException:
            close()  # a traceback that is kept, as in a notebook, would hold on to the space
            raise

    def whole(self, focus: Focus | None) -> Source:
        return SpilledSource(self, [range(len(self._values))], focus)

    def segments(self, focus: Focus | None) -> dict[Label, Source]:
        """Those that have rows, in the order of their values."""
        codes = {
            value: [range(code, code + 1) for code in own]
            for value, own in codes_by_segment(self._values).items()
        }
        return {
            value: SpilledSource(self, own, focus, among=len(codes))
            for value, own in codes.items()
            if self.size(own)
        }

    def size(self, codes: Sequence[range]) -> int:
        return sum(len(chunk.rows_of(own)) for chunk in self._chunks for own in codes)

    def blocks(self, codes: Sequence[range]) -> Iterator[Batch]:
        """The rows that have these codes, with the scores in a type that holds every chunk's."""
        dtype = stacked(list(self._extremes.values())).dtype
        pieces = (
            self._read(chunk, rows[start : start + _BLOCK_ROWS], dtype)
            for chunk in self._chunks
            for rows in map(chunk.rows_of, codes)
            for start in range(0, len(rows), _BLOCK_ROWS)
        )
        return map(Batch.stack, gathered(pieces, lambda piece: len(piece.scores), _BLOCK_ROWS))

    def _add(self, some: list[Inspected]) -> None:
        for each in some:
            self.audit.absorb(each.audit)
            note_extremes(self._extremes, each.rows.scores[0])
        codes, self._values, _ = Coded.joined([each.rows.extra_columns["by"] for each in some])
        order, columns = np.argsort(codes, kind="stable"), []
        for column in Batch.stack([each.rows.batch() for each in some]):
            if column is not None:
                with writing(self.name):
                    columns.append((self._file.tell(), column.dtype))
                    self._file.write(column[order].data)
                    self._file.flush()
        self._chunks.append(_SortedRun(columns, np.append(0, np.cumsum(np.bincount(codes)))))

    def _read(self, chunk: _SortedRun, rows: range, dtype: np.dtype[Any]) -> Batch:
        columns = []
        with self._lock:
            for start, kind in chunk.columns:
                self._file.seek(start + rows.start * kind.itemsize)
                columns.append(np.frombuffer(self._file.read(len(rows) * kind.itemsize), kind))
        return Batch(columns[0].astype(dtype, copy=False), *columns[1:])


class SpilledSource(Source):
    """Some of a spill's rows. It takes its share of memory, as one ``among`` so many."""

    def __init__(
        self, spill: Spill, codes: Sequence[range], focus: Focus | None, among: int | None = None
    ) -> None:
        self.spill, self.codes, size = spill, codes, spill.size(codes)
        if among is not None:
            self._scale_to(size)
            self.n_bins = min(self.n_bins, _BINS_IN_ALL // among)
            self.pilot_rows = min(self.pilot_rows, _PILOT_IN_ALL // among)
            # No window is kept, since another pass over one segment costs little.
            self.rows_for_a_guess = size + 1
        kept = _PILOT_IN_ALL if among is None else max(self.pilot_rows, 1)
        step = size // kept | 1  # odd, so that rows whose classes alternate still show both
        some = [b.rows(np.arange(0, len(b.scores), step)) for b in spill.blocks(codes)]
        super().__init__(Batch.stack(some), focus)

    def run(self, scan: Scan) -> Summary:
        _progress.tick("Reading the rows again")
        return scan.summarise(self.spill.blocks(self.codes))
