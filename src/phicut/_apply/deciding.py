"""Applying a rule to a table's batches, and keeping count."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from phicut._apply.defaults import DefaultCount
from phicut._arrays import Array, missing_numbers
from phicut._data.cells.columns import NumberColumn
from phicut._data.cells.limits import undecided
from phicut._data.table import Table
from phicut._errors import InputError, counted, listed
from phicut._labels import Label
from phicut._messages import Message, option
from phicut._rules.amounts import unusable
from phicut._rules.base import Rule
from phicut._rules.entries import label_literals
from phicut._rules.needs import Output
from phicut._rules.scale import Extent, Scale

_MOST_TOLD = 8  # outcomes whose counts fit in one line


def check_free(table: Table, names: Sequence[str], renaming: str) -> None:
    """Refuse new columns that the table has. ``renaming`` is the option that names them."""
    for name in filter(table.has, names):
        template = "{} already has a column {!r}. Name the new one with {}."
        raise InputError(Message(template, table.name, name, option(renaming)))


class RuleDecider:
    """Gives the columns of decisions for each batch of a table, and counts them."""

    def __init__(self, rule: Rule, table: Table, scores: Sequence[str], column: str) -> None:
        self.rule, self.table = rule, table
        self.scores = [NumberColumn(table, name) for name in scores]
        self.extra_columns = {
            role: table.find(name) for role, name in rule._needs.extra_columns.items()
        }
        self.amounts = {
            role: NumberColumn(table, name)
            for role, name in self.extra_columns.items()
            if role in rule._costs
        }
        self.added = {output.name(column): output for output in rule._outputs}
        check_free(table, list(self.added), "prediction_name")
        self.tally: Counter[Label] = Counter()
        self.rows = self.blanks = self.first_blank = 0
        self.doubts = self.first_doubt = 0
        self.incomplete: set[str] = set()  # the added columns that lacked a score
        self.extents = [Extent()] * len(rule._outputs)
        self.defaults = None
        if rule._segments is not None:
            self.defaults = DefaultCount(table, self.extra_columns["by"], rule._segments)

    def __call__(self, frame: pl.DataFrame, start: int) -> pl.DataFrame:
        scores = [column.read(frame, start) for column in self.scores]
        blanks = [missing_numbers(column) for column in scores]
        extra_columns: dict[str, Any] = {"by": self.defaults.read(frame)} if self.defaults else {}
        extra_columns |= {
            r: frame[name].to_numpy()
            for r, name in self.extra_columns.items()
            if r not in extra_columns
        }
        for role, reader in self.amounts.items():
            lacking = unusable(amounts := reader.read_floats(frame, start))
            extra_columns[role], blanks = (
                np.where(lacking, 0, amounts),
                [b | lacking for b in blanks],
            )
        blank = np.any(blanks, axis=0)
        self.incomplete |= {n for n, out in self.added.items() if np.any(blanks[out.scores])}
        if not self.blanks and blank.any():
            self.first_blank = start + int(blank.argmax())
        self.rows, self.blanks = self.rows + len(blank), self.blanks + int(blank.sum())
        filled = [np.where(gaps, 0, column) for gaps, column in zip(blanks, scores, strict=True)]
        self.extents = self._with_batch(self.extents, scores)
        doubts = undecided(
            self.rule, filled, [column.sides for column in self.scores], extra_columns
        )
        doubt = np.any(doubts, axis=0) & ~blank
        if not self.doubts and doubt.any():
            self.first_doubt = start + int(doubt.argmax())
        self.doubts += int(doubt.sum())
        if self.defaults:
            self.defaults.add(extra_columns["by"], ~(blank | doubt), start)
        decided = zip(
            self.added.values(), self.rule._decide(filled, extra_columns), doubts, strict=True
        )
        columns = (
            self._labelled(output, chosen, np.any(blanks[output.scores], axis=0) | unknown)
            for output, chosen, unknown in decided
        )
        return pl.DataFrame(dict(zip(self.added, columns, strict=True)))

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

    def warnings(self) -> list[str]:
        found = [f"Warning: {warning}" for warning in self.check_scales()]
        if self.doubts:
            found.append(
                f"Warning: Left {counted(self.doubts, 'row')} blank, first at "
                f"{self.table.locate(self.first_doubt)}, where a cell beyond a detection limit "
                "could lie on either side of the rule's cut. Measure those again, or tune the "
                "rule on rows that have these limits."
            )
        return found + (self.defaults.warnings() if self.defaults else [])

    def counts(self) -> dict[str, Any]:
        """What `account` says, as JSON holds it."""
        blank = self.blanks + self.doubts
        found: dict[str, Any] = {"n_rows": self.rows, "n_blank": blank}
        if len(self.added) == 1:
            found["decisions"] = {str(label): rows for label, rows in self.tally.items()}
        if self.defaults:
            found["n_default"] = {"unseen": self.defaults.unseen, "missing": self.defaults.missing}
        return found

    def account(self) -> str:
        if len(self.added) > 1 and self.blanks:
            return (
                f"Decided {counted(self.rows, 'row')}, but left {listed(sorted(self.incomplete))} "
                f"blank in some, for want of a score: {counted(self.blanks, 'row')}, "
                f"first at {self.table.locate(self.first_blank)}."
            )
        told = f"Decided {counted(self.rows - self.blanks - self.doubts, 'row')}"
        if len(self.added) == 1 and len(self.tally) <= _MOST_TOLD:
            told += ": " + ", ".join(f"{n:,} as {label}" for label, n in self.tally.items())
        told += "." + (self.defaults.account() if self.defaults else "")
        if not self.blanks:
            return told
        wanted = "a score or a finite cost" if self.amounts else "a score"
        return (
            f"{told} Left {counted(self.blanks, 'row')} blank for want of {wanted}, "
            f"first at {self.table.locate(self.first_blank)}."
        )

    def _with_batch(self, extents: Sequence[Extent], scores: Sequence[Array]) -> list[Extent]:
        return list(map(Extent.__add__, extents, self.rule._extents(scores)))

    def _labelled(self, output: Output, chosen: Array, blank: Array) -> pl.Series:
        labels = output.outcomes
        codes = np.where(blank, len(labels), chosen)
        counts = np.bincount(codes, minlength=len(labels)).tolist()
        self.tally.update(dict(zip(labels, counts, strict=False)))
        return pl.Series([*label_literals(labels), None]).gather(codes)
