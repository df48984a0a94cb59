"""From a table's batches to the rows that a rule sees."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from phicut._apply.defaults import DefaultCount
from phicut._arrays import Array, missing_numbers
from phicut._data.cells.columns import (
    NumberColumn,
    factorised,
    group_cells,
    read_labels,
    tidied_names,
)
from phicut._data.rows import Coded, coded
from phicut._data.table import Table
from phicut._errors import InputError, counted
from phicut._labels import Label
from phicut._messages import Message
from phicut._monitor.histograms import BUCKETS, DecidedRows
from phicut._monitor.reading.periods import PeriodColumn
from phicut._rules.amounts import unusable
from phicut._rules.base import Rule
from phicut._rules.scale import Extent


class Plan(NamedTuple):
    """The rule, and the columns to read for it."""

    rule: Rule
    scores: Sequence[str]
    labels: Sequence[str | None]  # for each of the rule's parts
    weights: str | None = None
    groups: str | None = None
    period: str | None = None
    every: str | None = None
    model: Any = None  # if the table has its features, and not its scores
    required: Sequence[str] = ()  # labels and groups that were named for the new rows themselves

    @property
    def columns(self) -> list[str]:
        """Those that the table must have."""
        scores = self.scores if self.model is None else self.model._features
        extra_columns = self.rule._needs.extra_columns.values()
        names = *scores, *extra_columns, *self.labels, self.weights, self.groups, self.period
        return list(dict.fromkeys(name for name in names if name is not None))


class Part(NamedTuple):
    """A batch, for one output of the rule."""

    rows: DecidedRows  # with no classes yet
    labels: Coded | None
    lacking: Array  # which rows have no score, or lack something else that is needed
    extent: Extent  # of its scores


class PeriodBatch(NamedTuple):
    parts: list[Part]
    periods: tuple[Array, list[Label]] | None
    locate: Callable[[int], str]  # a row of the batch, for a message


def read_batches(table: Table, plan: Plan, *, strict: bool) -> Iterator[PeriodBatch]:
    """If ``strict``, a missing value is refused."""
    rule = plan.rule
    extra_columns = {role: table.find(name) for role, name in rule._needs.extra_columns.items()}
    segments = (
        None if rule._segments is None else DefaultCount(table, extra_columns["by"], rule._segments)
    )
    costs = {role: name for role, name in extra_columns.items() if role in rule._costs}
    numeric = [*plan.scores, *costs.values(), *filter(None, [plan.weights])]
    readers = {name: NumberColumn(table, name) for name in numeric}
    periods = None if plan.period is None else PeriodColumn(table, plan.period, plan.every)
    texts = [
        name for name in (*plan.labels, plan.groups, plan.period, extra_columns.get("by")) if name
    ]

    for start, frame in table.numbered([*numeric, *texts], set(numeric) - set(texts)):

        def locate(row: int, start: int = start) -> str:
            return table.locate(start + row)

        def checked(name: str, lacking: Array) -> Array:
            if strict and lacking.any():
                cause = f"Column {name!r} has no value in {counted(lacking.sum(), 'row')}, first"
                remedy = table.on_missing if table.typed_by_hand else "Drop or fill those rows."
                where = locate(int(lacking.argmax()))
                raise InputError(Message("{} at {}. {}", cause.replace("\0", ""), where, remedy))
            return lacking

        lacking, weights, buckets = np.zeros(frame.height, bool), None, None
        inputs: dict[str, Any] = {} if segments is None else {"by": segments.read(frame)}
        for role, name in costs.items():
            amounts = readers[name].read_floats(frame, start)
            lacking |= checked(name, unusable(amounts))
            inputs[role] = np.where(lacking, 0, amounts)
        if plan.weights is not None:
            weights = readers[plan.weights].read_floats(frame, start)
            lacking |= checked(plan.weights, np.isnan(weights))
            if (faulty := (weights < 0) | (weights == np.inf)).any():
                raise InputError(
                    f"Column {plan.weights!r} has a negative or infinite weight at "
                    f"{locate(int(faulty.argmax()))}. Correct it."
                )
        if plan.groups is not None:
            buckets = _buckets(tidied_names(table, plan.groups, group_cells(frame, plan.groups)))
            lacking |= checked(plan.groups, buckets < 0)
        scores = [readers[name].read(frame, start) for name in plan.scores]
        gaps = [
            checked(*pair) for pair in zip(plan.scores, map(missing_numbers, scores), strict=True)
        ]
        extents = rule._extents(scores)
        scores = [np.where(g, 0, s) if g.any() else s for s, g in zip(scores, gaps, strict=True)]
        parts = []
        each = zip(rule._parts, rule._outputs, plan.labels, extents, strict=True)
        for part, output, label, extent in each:
            score, outcomes = part._placed(scores[output.scores], inputs)
            rising = part._direction_sign * np.asarray(score, np.float64)
            labels = None if label is None else coded(read_labels(table, frame[label]))
            if label and labels and len(plan.labels) == 1:
                checked(label, np.isin(labels.codes, labels.blanks))
            rows = DecidedRows(rising, outcomes.astype(np.intp), None, weights, buckets)
            parts.append(Part(rows, labels, lacking | np.any(gaps[output.scores], axis=0), extent))
        yield PeriodBatch(parts, None if periods is None else periods.read(frame, start), locate)


def _buckets(groups: pl.Series) -> Array:
    """A hash of each group's name, so that it is the same in every batch. Missing is -1."""
    names, codes = factorised(groups.cast(pl.String))
    known = names.fill_null("").to_list()
    bits = np.fromiter((zlib.crc32(name.encode()) for name in known), np.uint64, len(known))
    for _ in range(2):  # a checksum alone would deal consecutive names out too evenly
        bits *= np.uint64(0xBF58476D1CE4E5B9)
        bits ^= bits >> np.uint64(31)
    buckets = (bits % BUCKETS).astype(np.intp)
    return np.asarray(np.where(names.is_null().to_numpy(), -1, buckets)[codes])
