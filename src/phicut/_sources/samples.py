"""From the named columns of a table to a checked sample."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from phicut._arrays import Array
from phicut._inputs.audit import Audit, Policy, Raw, inspect
from phicut._inputs.probabilities import as_probabilities
from phicut._inputs.sample import Sample
from phicut._inputs.verdict import Wording, two_classes
from phicut._labels import Label
from phicut._rules.threshold import ThresholdRule
from phicut._search.cells import Batch
from phicut._search.source import ArraySource
from phicut._sources.columns import NumberColumn, read_labels
from phicut._sources.table import Table


def from_data(data: Any, label: str, score: str, weight: str | None, pos_label: Label) -> Sample:
    table: Table = data
    label, score = table.find(label), table.find(score)
    weight = None if weight is None else table.find(weight)
    policy = Policy(pos_label, table.typed_by_hand, table.options.drop_missing)
    audit, batches = Audit(), []
    for start, raw in _raw_rows(table, label, score, weight):
        batch, _, found = inspect(raw, policy, (0, start))
        audit.absorb(found)
        batches.append(batch)
    wording = Wording(
        f"Column {label!r}",
        f"Column {score!r}",
        f"Column {weight!r}",
        locate=lambda place: table.locate(place[1]),
        dropping="Fill those cells, or leave the rows out with --drop-missing.",
    )
    negative, positive = two_classes(audit, policy, wording)
    blank = ThresholdRule(None, "higher", positive, negative, score, label)
    table.dropped = audit.dropped
    return Sample(ArraySource(Batch.stack(batches)), blank)


def read_probabilities(table: Table, score: str, weight: str | None) -> tuple[Array, Array]:
    """Read and check probabilities that have no labels."""
    names = [score] if weight is None else [score, table.find(weight)]
    columns = read_numbers(table, names)
    rows = np.arange(len(columns[0]))
    if table.options.drop_missing:
        rows = rows[~np.isnan(columns).any(axis=0)]
        table.dropped = len(columns[0]) - len(rows)
    mass = None if weight is None else columns[1][rows]
    described = (f"Column {score!r}", f"Column {weight!r}")
    return as_probabilities(columns[0][rows], mass, described, lambda at: table.locate(rows[at]))


def read_numbers(table: Table, names: list[str]) -> list[Array]:
    readers = [NumberColumn(table, name) for name in names]
    parts, start = [], 0
    for frame in table.frames(names, names):
        parts.append([reader.read(frame, start) for reader in readers])
        start += frame.height
    return [
        np.concatenate(part) for part in zip(*parts or [[np.empty(0)] * len(names)], strict=True)
    ]


def _raw_rows(
    table: Table, label: str, score: str, weight: str | None
) -> Iterator[tuple[int, Raw]]:
    numeric = [NumberColumn(table, name) for name in (score, weight) if name is not None]
    names = [column.name for column in numeric]
    start = 0
    for frame in table.frames([label, *names], set(names) - {label}):
        numbers = [column.read(frame, start) for column in numeric]
        yield start, Raw(read_labels(table, frame[label]), *numbers)
        start += frame.height
