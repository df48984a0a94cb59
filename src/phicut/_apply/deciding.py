"""Deciding a table's batches by a rule, and keeping count."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from phicut._arrays import Array, is_missing, missing_numbers
from phicut._data.cells.columns import NumberColumn, group_cells, tidied_names
from phicut._data.limits import undecided
from phicut._data.table import Table
from phicut._errors import InputError, counted, listed
from phicut._labels import Label
from phicut._messages import Message, option
from phicut._rules.amounts import unusable
from phicut._rules.base import Rule
from phicut._rules.expressions import labelled_decisions
from phicut._rules.needs import Category
from phicut._rules.scale import Extent, Scale

_MOST_TOLD = 8  # outcomes whose counts fit in one line
_MOST_NAMED = 5  # unseen values in a warning


def check_free(
    table: Table, names: Sequence[str], renaming: str, added: Sequence[str] = ()
) -> None:
    """Refuse new columns that the table has, or will. ``renaming`` is the option for them."""
    for name in (name for name in names if table.has(name) or name in added):
        template = "{} already has a column {!r}. Name the new one with {}."
        raise InputError(Message(template, table.name, name, option(renaming)))


@dataclass
class RowCount:
    """How many rows had something, and which was the first."""

    rows: int = 0
    first: int = 0

    def add(self, which: Array, start: int) -> None:
        if not self.rows and which.any():
            self.first = start + int(which.argmax())
        self.rows += int(which.sum())


class _CategoryColumn:
    """Reads a column of names, and counts the rows that get the rule's default for theirs."""

    def __init__(self, table: Table, category: Category) -> None:
        self.table, self.name, self.known = table, table.find(str(category.name)), category.known
        self.spellings = category.spellings
        table.codes.add(self.name)
        self.unseen = self.missing = self.first_unseen = 0
        self.examples: dict[Label, None] = {}

    def read(self, frame: pl.DataFrame) -> pl.Series:
        return tidied_names(self.table, self.name, group_cells(frame, self.name), self.spellings)

    def add(self, cells: pl.Series, decided: Array, start: int) -> None:
        if self.known is None:
            return
        rows = cells.to_frame("cell").with_row_index("row").filter(pl.Series(decided))
        tally = rows.group_by("cell").agg(pl.min("row"), pl.len()).sort("row")
        for value, row, count in tally.iter_rows():
            if is_missing(value):
                self.missing += count
            elif self.known.place(value) < 0:
                self.first_unseen = self.first_unseen if self.unseen else start + row
                self.unseen += count
                if len(self.examples) <= _MOST_NAMED:
                    self.examples[value] = None

    def account(self) -> str:
        if not (rows := self.unseen + self.missing):
            return ""
        return (
            f" The default rule decided {counted(rows, 'row')}: {self.unseen:,} whose segment is "
            f"unseen, and {self.missing:,} whose segment is missing."
        )

    def warnings(self) -> list[str]:
        if not self.unseen:
            return []
        values = listed(list(self.examples)[:_MOST_NAMED])
        values += " and more" if len(self.examples) > _MOST_NAMED else ""
        return [
            f"Column {self.name!r} has segments that the rule has not seen, first at "
            f"{self.table.locate(self.first_unseen)}: {values}. If they are not new, spell them "
            f"as the rule does: {listed(self.known or ()) or 'it has none'}."
        ]


class _Batch(NamedTuple):
    """What a rule reads of some rows. Each list has an entry for each score."""

    scores: list[Array]
    gaps: list[Array]  # the rows that lack it, or a cost
    filled: list[Array]  # with 0 there
    extra_columns: dict[str, Any]


class RuleDecider:
    """Gives the columns of decisions for each batch of a table, and counts them."""

    def __init__(self, rule: Rule, table: Table, scores: Sequence[str], column: str) -> None:
        self.rule, self.table, needs = rule, table, rule._needs
        self.scores = [NumberColumn(table, name) for name in scores]
        self.categories = {r: _CategoryColumn(table, own) for r, own in needs.categories.items()}
        self.amounts = {
            role: NumberColumn(table, table.find(cost))
            for role, cost in needs.costs.items()
            if isinstance(cost, str)
        }
        self.wanted = "a score or a finite cost" if self.amounts else "a score"  # by a blank row
        self.added = {output.name(column): output for output in rule._outputs}
        check_free(table, list(self.added), "prediction_name")
        self.tally: Counter[Label] = Counter()
        self.rows, self.blanks, self.doubts = 0, RowCount(), RowCount()
        self.incomplete: set[str] = set()  # the added columns that lacked a score
        self.extents = [Extent()] * len(rule._outputs)

    @property
    def extra_columns(self) -> list[str]:
        """Those that it reads beside the scores."""
        readers: list[Any] = [*self.categories.values(), *self.amounts.values()]
        return [reader.name for reader in readers]

    def _read(self, frame: pl.DataFrame, start: int) -> _Batch:
        scores = [column.read(frame, start) for column in self.scores]
        gaps = [missing_numbers(column) for column in scores]
        extra_columns: dict[str, Any] = {r: own.read(frame) for r, own in self.categories.items()}
        for role, reader in self.amounts.items():
            lacking = unusable(amounts := reader.read_floats(frame, start))
            extra_columns[role] = np.where(lacking, 0, amounts)
            gaps = [own | lacking for own in gaps]
        filled = [np.where(own, 0, column) for own, column in zip(gaps, scores, strict=True)]
        return _Batch(scores, gaps, filled, extra_columns)

    def __call__(self, frame: pl.DataFrame, start: int) -> pl.DataFrame:
        scores, gaps, filled, extra_columns = self._read(frame, start)
        sides = [column.sides for column in self.scores]
        doubts = undecided(self.rule, filled, sides, extra_columns)

        blank, doubt = np.any(gaps, axis=0), np.any(doubts, axis=0)
        self.rows += frame.height
        self.blanks.add(blank, start)
        self.doubts.add(doubt & ~blank, start)
        self.extents = self._with_batch(self.extents, scores)
        for role, category in self.categories.items():
            category.add(extra_columns[role], ~(blank | doubt), start)

        columns, decisions = {}, self.rule._decide(filled, extra_columns)
        for (name, output), chosen, unknown in zip(
            self.added.items(), decisions, doubts, strict=True
        ):
            if (unscored := np.any(gaps[output.scores], axis=0)).any():
                self.incomplete.add(name)
            left = unscored | unknown
            counts = np.bincount(chosen[~left], minlength=len(output.outcomes)).tolist()
            self.tally.update(dict(zip(output.outcomes, counts, strict=True)))
            columns[name] = labelled_decisions(output, chosen, left)
        return pl.DataFrame(columns)

    def look_ahead(self) -> None:
        """Refuse scores on another scale before any row is written, if the first ones show it."""
        scales, names = self.rule._scales, [column.name for column in self.scores]
        if not any(scale.probabilities for scale in scales):
            return
        readers, extents = [NumberColumn(self.table, n) for n in names], [Extent()] * len(scales)
        for start, frame in self.table.numbered(list(dict.fromkeys(names)), names):
            extents = self._with_batch(extents, [reader.read(frame, start) for reader in readers])
            if not any(map(Scale.refuses, scales, extents)):
                return
        self.rule._check_scales(extents, names)

    def check_scales(self) -> list[str]:
        """Refuse the rows that were decided, or warn of them, if they are on another scale."""
        return self.rule._check_scales(self.extents, [column.name for column in self.scores])

    def check_written(self) -> None:
        """A last check, which leaves the file as it was if it fails."""
        self.check_scales()

    @property
    def n_blank(self) -> int:
        return self.blanks.rows + self.doubts.rows

    def warnings(self) -> list[str]:
        found = self.check_scales()
        if self.doubts.rows:
            found.append(
                f"Left {counted(self.doubts.rows, 'row')} blank, first at "
                f"{self.table.locate(self.doubts.first)}, where a cell beyond a detection limit "
                "could lie on either side of the rule's cut. Measure those again, or tune the "
                "rule on rows that have these limits."
            )
        return found + [told for own in self.categories.values() for told in own.warnings()]

    def counts(self) -> dict[str, Any]:
        """What `account` says, as JSON holds it."""
        found: dict[str, Any] = {"n_rows": self.rows, "n_blank": self.n_blank}
        if len(self.added) == 1:
            found["decisions"] = {str(label): rows for label, rows in self.tally.items()}
        if defaulted := [own for own in self.categories.values() if own.known is not None]:
            found["n_default"] = {
                "unseen": sum(own.unseen for own in defaulted),
                "missing": sum(own.missing for own in defaulted),
            }
        return found

    def account(self) -> str:
        blanks = self.blanks
        if len(self.added) > 1 and blanks.rows:
            return (
                f"Decided {counted(self.rows, 'row')}, but left {listed(sorted(self.incomplete))} "
                f"blank in some, for want of a score: {counted(blanks.rows, 'row')}, "
                f"first at {self.table.locate(blanks.first)}."
            )
        told = f"Decided {counted(self.rows - self.n_blank, 'row')}"
        if len(self.added) == 1 and len(self.tally) <= _MOST_TOLD:
            told += ": " + ", ".join(f"{n:,} as {label}" for label, n in self.tally.items())
        told += "." + "".join(own.account() for own in self.categories.values())
        if not blanks.rows:
            return told
        return (
            f"{told} Left {counted(blanks.rows, 'row')} blank for want of {self.wanted}, "
            f"first at {self.table.locate(blanks.first)}."
        )

    def _with_batch(self, extents: Sequence[Extent], scores: Sequence[Array]) -> list[Extent]:
        return list(map(Extent.__add__, extents, self.rule._extents(scores)))
