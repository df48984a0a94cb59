"""Applying a rule to a table's batches, and keeping count."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from phicut._arrays import missing_numbers
from phicut._errors import InputError, counted
from phicut._labels import Label
from phicut._rules.threshold import ThresholdRule, flags
from phicut._sources.columns import NumberColumn
from phicut._sources.table import Table


class RuleDecider:
    def __init__(self, rule: ThresholdRule, table: Table, score: str, column: str) -> None:
        if table.has(column):
            raise InputError(
                f"{table.name} already has a column {column!r}. Name the new one with --column."
            )
        self.rule, self.table, self.column = rule, table, column
        self.scores = NumberColumn(table, score)
        self.tally: Counter[Label] = Counter()
        self.first_blank: int | None = None

    def __call__(self, frame: pl.DataFrame, start: int) -> pl.DataFrame:
        scores = self.scores.read(frame, start)
        blank = missing_numbers(scores)
        if self.first_blank is None and blank.any():
            self.first_blank = start + int(blank.argmax())
        labels = [self.rule.negative, self.rule.positive, None]
        codes = np.where(blank, 2, flags(self.rule, np.asarray(scores)))
        self.tally.update(dict(zip(labels, np.bincount(codes, minlength=3).tolist(), strict=True)))
        return label_series(labels).gather(codes).alias(self.column).to_frame()

    def account(self) -> str:
        decided = ", ".join(
            f"{n:,} as {label}" for label, n in self.tally.items() if label is not None
        )
        told = (
            f"Decided {counted(self.tally.total() - self.tally[None], 'row')}: {decided or 'none'}."
        )
        if self.first_blank is None:
            return told
        return (
            f"{told} Left {counted(self.tally[None], 'row')} blank for want of a score, "
            f"first at {self.table.locate(self.first_blank)}."
        )


def label_series(labels: Sequence[Label]) -> pl.Series:
    if len({type(label) for label in labels if label is not None}) > 1:
        return pl.Series([None if label is None else str(label) for label in labels])
    return pl.Series(labels)
