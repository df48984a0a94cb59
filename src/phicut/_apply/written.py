"""Deciding a table's batches by a written rule, which may do without a missing cell."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from phicut._apply.deciding import RuleDecider
from phicut._data.table import Table
from phicut._labels import Label
from phicut._rules.conditions import TRUE, UNKNOWN
from phicut._rules.expressions import labelled_decisions
from phicut._rules.written import WrittenRule


class WrittenDecider(RuleDecider):
    rule: WrittenRule

    def __init__(self, rule: WrittenRule, table: Table, scores: Sequence[str], column: str) -> None:
        super().__init__(rule, table, scores, column)
        self.held: dict[str, set[Label]] = {role: set() for role in self.categories}
        self.wanted = "a value that the rule needs"

    def __call__(self, frame: pl.DataFrame, start: int) -> pl.DataFrame:
        scores = [column.read(frame, start) for column in self.scores]
        cells = {role: column.read(frame) for role, column in self.categories.items()}
        for role, own in cells.items():
            self.held[role].update(own.unique())
        truth = self.rule._truth(scores, cells, [column.sides for column in self.scores])
        left = blank = truth == UNKNOWN
        if self.table.limits:
            blank = self.rule._truth(scores, cells) == UNKNOWN
        self.rows += frame.height
        self.blanks.add(blank, start)
        self.doubts.add(left & ~blank, start)
        ((name, output),), flagged = self.added.items(), truth == TRUE
        counts = np.bincount(flagged[~left], minlength=2).tolist()
        self.tally.update(dict(zip(output.outcomes, counts, strict=True)))
        return pl.DataFrame({name: labelled_decisions(output, flagged, left)})

    def look_ahead(self) -> None:
        """Refuse a value that its column cannot hold, before any row is written."""
        for role, column in self.categories.items():
            for frame in self.table.frames([column.name]):
                self.held[role].update(column.read(frame).unique())
        self.check_scales()

    def check_scales(self) -> list[str]:
        return self.rule._check_values(self.held)
