"""Rows that do not fit in memory: each question of the search is one pass over them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from phicut import _progress
from phicut._arrays import Array, stacked
from phicut._data.audit import Audit, Inspected, merged
from phicut._data.batches import checked_batches, origin_of
from phicut._data.engines.thinning import Sampler, Thinned
from phicut._data.request import Columns
from phicut._data.rows import Place, Policy
from phicut._data.table import Header, Table
from phicut._search.cells import Batch, Cells
from phicut._search.counting import Scan, Summary
from phicut._search.focus import Focus, span_of_candidates
from phicut._search.grid import Grid, wide_type
from phicut._search.source import Source, changed_between_passes

_HEAD_ROWS = 2**21  # plenty to plan the first pass by, and little to copy
_SAMPLE_ROWS = 2**19  # the most that a first pass brings back, from all over the rows
_BEYOND_THE_HEAD = 0.1  # if more of the rows lie outside the first rows' range, they are sorted
# For each type of score that was met, one or two scores that show which type can hold them all.
Extremes = dict[np.dtype[Any], Array]


class Outcome(NamedTuple):
    """All that a share of the rows sends back. Its size does not grow with theirs."""

    summary: Summary
    audit: Audit
    # Sums that wrap around, so that the order of rows does not matter. None if some were not read.
    checksum: Array | None
    extremes: Extremes
    sample: Thinned


@dataclass(frozen=True)
class Job:
    """One pass: which columns to read, how to check them, and what to count."""

    names: Columns
    policy: Policy
    scan: Scan
    sample_rows: int = 0
    trust_scores: bool = False

    def for_cluster(self, n_partitions: int) -> "Job":
        """Kept rows must travel, so a cluster keeps a quarter as many."""
        scan = self.scan.shared_among(4 * n_partitions)
        return replace(self, scan=scan, sample_rows=-(-self.sample_rows // n_partitions))

    def on_table(self, table: Table, part: int = 0) -> Outcome:
        return self.on_batches(
            checked_batches(table, self.names, self.policy, part, trust_scores=self.trust_scores)
        )

    def on_batches(self, checked: Iterable[Inspected]) -> Outcome:
        audit, checksum = Audit(), np.zeros(4, np.uint64)
        extremes: Extremes = {}
        sampler = Sampler(self.sample_rows)

        def batches() -> Iterator[Batch]:
            for rows, found, _ in checked:
                batch = rows.batch()
                audit.absorb(found)
                note_extremes(extremes, batch.scores)
                with np.errstate(invalid="ignore"):  # if the type is wrong, there is another pass
                    scores = np.require(batch.scores, self.scan.dtype, ["C", "A"])
                bits = scores.view(np.uint64)
                mass = 0 if batch.weights is None else batch.weights.view(np.uint64).sum()
                sums = len(bits), bits.sum(), bits.take(np.flatnonzero(batch.positive)).sum(), mass
                np.add(checksum, np.array(sums, np.uint64), out=checksum)
                sampler.add(batch)
                yield batch._replace(scores=scores)

        return Outcome(self.scan.summarise(batches()), audit, checksum, extremes, sampler.sample)

    def merge(self, outcomes: Sequence[Outcome]) -> Outcome:
        extremes: Extremes = {}
        for outcome in outcomes:
            for scores in outcome.extremes.values():
                note_extremes(extremes, scores)
        return Outcome(
            self.scan.merge([outcome.summary for outcome in outcomes]),
            merged([outcome.audit for outcome in outcomes]),
            sum((o.checksum for o in outcomes if o.checksum is not None), np.zeros(4, np.uint64)),
            extremes,
            Thinned.join([outcome.sample for outcome in outcomes], _SAMPLE_ROWS),
        )


def note_extremes(extremes: Extremes, scores: Array) -> None:
    """Keep the extremes of each type or, once there is one, a score that is not whole."""
    known = extremes.get(scores.dtype, scores[:0])
    if len(known) == 1 or not len(scores):
        return
    broken = scores[scores != np.floor(scores)][:1] if scores.dtype.kind == "f" else scores[:0]
    both = np.concatenate([known, [scores.min(), scores.max()]])
    extremes[scores.dtype] = broken if len(broken) else np.array([both.min(), both.max()])


class Engine(ABC):
    """What runs jobs on the rows where they lie: in this process, or on a cluster.

    It is made for one question: ``columns`` are looked up in ``header``, and kept as ``names``.
    """

    def __init__(self, header: Header, columns: Columns, policy: Policy) -> None:
        self.header = header
        self.names = columns.found_by(header.find)
        self.origin = replace(origin_of(header, self.names, policy), locate=self.locate)

    @abstractmethod
    def first_rows(self, most_bytes: int) -> tuple[list[Inspected], bool]:
        """Return the first batches, up to about this size, and whether they are all the rows."""

    @abstractmethod
    def run(self, job: Job) -> Outcome:
        """Do the job on every row."""

    @abstractmethod
    def locate(self, place: Place) -> str:
        """Say where a row is, for a message."""


class PassingSource(Source):
    """Rows that an engine reads a pass at a time. The ``first`` rows plan the first pass."""

    def __init__(self, first: list[Inspected], focus: Focus | None, engine: Engine) -> None:
        # An odd step, so that rows whose classes alternate still show both.
        step = max(sum(len(each.rows) for each in first) // _HEAD_ROWS, 1) | 1
        head = [each.rows.batch().rows(slice(None, None, step)) for each in first]
        super().__init__(Batch.stack(head), focus)
        self.engine = engine
        self.first: Outcome | None = None

    def run(self, scan: Scan) -> Summary:
        _progress.tick("Reading the rows again" if self.first else "Reading the rows")
        # Once all rows are known to be sound, a new NaN would show in the checksum.
        sound = self.first is not None and not (self.first.audit.dropped or self.first.audit.faults)
        sample_rows = 0 if self.first else _SAMPLE_ROWS
        job = Job(self.engine.names, self.engine.origin.policy, scan, sample_rows, sound)
        outcome = self.engine.run(job)
        self.first = self.first or outcome
        if outcome.checksum is not None and self.first.checksum is not None:
            same = np.array_equal(outcome.checksum, self.first.checksum)
            if not same or outcome.audit.faults.keys() != self.first.audit.faults.keys():
                raise changed_between_passes()
        return outcome.summary

    @property
    def every_row(self) -> Batch | None:
        sample = self.first.sample if self.first else Thinned()
        return Batch.stack(sample.rows) if sample.rows and sample.step == 1 else None

    def audit(self) -> Audit:
        """Make the first pass, and return what it found."""
        self.survey  # noqa: B018
        assert self.first is not None
        return self.first.audit

    def _first_pass(self) -> Cells:
        cells = super()._first_pass()
        assert self.first is not None
        planned = wide_type(self.dtype)
        if self.first.extremes:
            self.dtype = stacked(list(self.first.extremes.values())).dtype
        retyped = wide_type(self.dtype) != planned
        if misled := self._misled_by_the_head():
            (self.batch,) = self.first.sample.rows
        if retyped:
            self.first = None
        return super()._first_pass() if retyped or misled else cells

    def _misled_by_the_head(self) -> bool:
        """Whether to count again, in bins that are planned on a sample of all the rows."""
        assert self.first is not None
        if self.focus.goal is None or self.first.audit.faults or not self.first.sample.rows:
            return False
        head, scores = self.batch.scores, self.first.sample.rows[0].scores
        beyond = (scores < head.min(initial=scores.max())) | (
            scores > head.max(initial=scores.min())
        )
        return bool(beyond.mean() > _BEYOND_THE_HEAD)

    def _keep_around(self, low: Any, high: Any) -> None:
        if self.focus.goal is None or self.focus.only_best:
            return
        if span := span_of_candidates(self.survey, low, high, self.window_rows):
            cells = self.survey.take(span)
            scan = self._scan(Grid.over(cells.low[:1], cells.high[-1:], np.zeros(1)))
            self._answer(scan.keeping(int(cells.rows.sum())))
