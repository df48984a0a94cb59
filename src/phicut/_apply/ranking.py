"""Deciding a table's rows by a fixed capacity, in memory that grows only with the capacity.

A first pass keeps the best rows of each period. The second knows those by their positions.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from phicut._apply.deciding import RowCount, RuleDecider, check_free
from phicut._arrays import Array, stacked
from phicut._data.periods import PeriodColumn
from phicut._data.table import Table
from phicut._errors import counted
from phicut._rules.base import Rule
from phicut._rules.capacity import Capacity, Queue, QueueRanking
from phicut._rules.expressions import labelled_decisions
from phicut._search.source import changed_between_passes


class _Shortlist:
    """The rows that may yet be flagged, and one more for each period, which shows a tie."""

    def __init__(self, top: int, ranking: QueueRanking) -> None:
        self.top, self.ranking = top, ranking
        self.sign = 1.0 if ranking.direction == "higher" else -1.0
        self.parts: list[tuple[Array, Array, Array]] = []  # values, periods and positions
        self.bars = np.zeros(0)  # for each period, a signed value below which no row has a chance

    def add(self, values: Array, periods: Array, rows: Array) -> None:
        new = max(periods.max(initial=-1) + 1 - len(self.bars), 0)
        self.bars = np.append(self.bars, np.full(new, -np.inf))
        hopeful = self.sign * values.astype(np.float64) >= self.bars[periods]
        self.parts.append((values[hopeful], periods[hopeful], rows[hopeful]))
        # Sorting only once it has doubled keeps the time near that of one sort, for any capacity.
        if sum(len(part[0]) for part in self.parts) > 2 * len(self.parts[0][0]):
            self.pruned()

    def pruned(self) -> tuple[Array, Queue]:
        """The positions of the rows that were on it, rising, and their ranks."""
        values, periods, rows = (stacked(column) for column in zip(*self.parts, strict=True))
        queue = Queue.of(values, self.ranking, periods, self.top)
        kept, last = queue.ranks <= self.top + 1, queue.ranks == self.top + 1
        self.parts = [(values[kept], periods[kept], rows[kept])]
        self.bars[periods[last]] = self.sign * values[last].astype(np.float64)
        return rows, queue


class CapacityDecider(RuleDecider):
    """Adds each flagged row's rank too. Ranking the others would need every row in memory."""

    def __init__(
        self,
        rule: Rule,
        table: Table,
        scores: Sequence[str],
        column: str,
        capacity: Capacity,
        rank_name: str,
    ) -> None:
        super().__init__(rule, table, scores, column)
        check_free(table, [rank_name], "rank_name", [*scores, column])
        self.capacity, self.rank_name, self.undated = capacity, rank_name, RowCount()
        self.ranking, self.periods = rule._ranking(), None
        if capacity.per is not None:
            self.periods = PeriodColumn(table, table.find(capacity.per), capacity.every)
        self._rank_rows()

    @property
    def extra_columns(self) -> list[str]:
        """The periods are read again only to find the rows that have none."""
        again = [self.periods.name] if self.periods and self.undated.rows else []
        return [*super().extra_columns, *again]

    def _rank_rows(self) -> None:
        numeric = [*(column.name for column in self.scores), *super().extra_columns]
        dated = [self.periods.name] if self.periods else []
        shortlist = _Shortlist(self.capacity.top, self.ranking)
        for start, frame in self.table.numbered([*numeric, *dated], {*numeric} - {*dated}):
            batch, periods = self._read(frame, start), self._periods_of(frame, start)
            scored, undated = ~np.any(batch.gaps, axis=0), np.isnan(periods)
            priorities = self.rule._priorities(batch.filled, batch.extra_columns)
            rows = np.flatnonzero(scored & ~undated & self.ranking.admits(priorities))
            shortlist.add(priorities[rows], periods[rows].astype(np.intp), start + rows)
            self.blanks.add(~scored, start)
            self.undated.add(scored & undated, start)
            self.rows += frame.height
            if self.rule._needs.costs:  # a score's rank is the same on any scale, but a gain is not
                self.extents = self._with_batch(self.extents, batch.scores)
        self.check_scales()
        rows, self.queue = shortlist.pruned()
        self.chosen, self.ranks = rows[self.queue.flagged], self.queue.ranks[self.queue.flagged]
        self.rows_written = 0

    def _periods_of(self, frame: pl.DataFrame, start: int) -> Array:
        if self.periods is None:
            return np.zeros(frame.height)
        return self.periods.read_numbers(frame, start)

    def __call__(self, frame: pl.DataFrame, start: int) -> pl.DataFrame:
        blank = np.any(self._read(frame, start).gaps, axis=0)
        if self.undated.rows:
            blank |= np.isnan(self._periods_of(frame, start))
        own = slice(*np.searchsorted(self.chosen, [start, start + frame.height]))
        ranks = np.zeros(frame.height, np.int64)
        ranks[self.chosen[own] - start] = self.ranks[own]
        ((name, output),), flagged = self.added.items(), ranks > 0
        counts = np.bincount(flagged[~blank], minlength=2).tolist()
        self.tally.update(dict(zip(output.outcomes, counts, strict=True)))
        self.rows_written += frame.height
        decisions = labelled_decisions(output, flagged.astype(np.intp), blank)
        shown = pl.Series(ranks).set(pl.Series(~flagged), None)
        return pl.DataFrame({name: decisions, self.rank_name: shown})

    def look_ahead(self) -> None:
        """The first pass has seen every score."""

    def check_written(self) -> None:
        if self.rows_written != self.rows:
            raise changed_between_passes()

    @property
    def n_blank(self) -> int:
        return super().n_blank + self.undated.rows

    def warnings(self) -> list[str]:
        return [*super().warnings(), *self.capacity.tie_warnings(self.queue)]

    def counts(self) -> dict[str, Any]:
        return super().counts() | {"capacity": self.capacity.to_dict()}

    def account(self) -> str:
        told = f"Flagged {self.capacity.in_words()}: {self.ranking.words}. {super().account()}"
        if not self.undated.rows:
            return told
        return (
            f"{told} Left {counted(self.undated.rows, 'row')} blank for want of a period, "
            f"first at {self.table.locate(self.undated.first)}."
        )
