"""Counting the rows that get a segment rule's default."""

from typing import Any

import polars as pl

from phicut._arrays import Array, is_missing
from phicut._data.cells.columns import group_cells, tidied_names
from phicut._data.table import Table
from phicut._errors import counted, listed
from phicut._labels import Label
from phicut._rules.segment_values import BySegment

_MOST_NAMED = 5  # unseen values in a warning


class DefaultCount:
    """Reads a column of segments, and counts the rows whose own is unseen or missing."""

    def __init__(self, table: Table, name: str, segments: BySegment[Any]) -> None:
        self.table, self.name, self.segments = table, name, segments
        table.codes.add(name)
        self.unseen = self.missing = self.first_unseen = 0
        self.examples: dict[Label, None] = {}

    def read(self, frame: pl.DataFrame) -> pl.Series:
        return tidied_names(self.table, self.name, group_cells(frame, self.name), self.segments)

    def add(self, cells: pl.Series, decided: Array, start: int) -> None:
        rows = cells.to_frame("cell").with_row_index("row").filter(pl.Series(decided))
        tally = rows.group_by("cell").agg(pl.min("row"), pl.len()).sort("row")
        for value, row, count in tally.iter_rows():
            if is_missing(value):
                self.missing += count
            elif self.segments.place(value) < 0:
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
            f"Warning: Column {self.name!r} has segments that the rule has not seen, first at "
            f"{self.table.locate(self.first_unseen)}: {values}. If they are not new, spell them "
            f"as the rule does: {listed(self.segments) or 'it has none'}."
        ]
