"""From the named columns of a table to a checked sample."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from phicut._arrays import Array
from phicut._inputs.audit import Audit, Coded, Policy, Raw, Seen, inspect
from phicut._inputs.probabilities import as_probabilities
from phicut._inputs.sample import Columns, Sample, group_codes
from phicut._inputs.verdict import Wording, raise_faults, two_classes
from phicut._labels import Label
from phicut._rules.threshold import ThresholdRule
from phicut._search.cells import Batch
from phicut._search.source import ArraySource
from phicut._sources.columns import GroupColumn, NumberColumn, read_labels
from phicut._sources.table import Table
from phicut._tuning.resampling import Grouped


def from_data(data: Any, columns: Columns, pos_label: Label) -> Sample:
    table: Table = data
    names = Columns(*(None if name is None else table.find(name) for name in columns))
    policy = Policy(pos_label, table.typed_by_hand, table.options.drop_missing)
    audit, batches, groups = Audit(), [], []
    for start, raw in raw_rows(table, names):
        batch, kept, found = inspect(raw, policy, (0, start))
        audit.absorb(found)
        batches.append(batch)
        if raw.groups is not None:
            groups.append(raw.groups.codes if kept is None else raw.groups.codes[kept])
    wording = wording_for(table, names)
    negative, positive = two_classes(audit, policy, wording)
    table.dropped = audit.dropped
    blank = ThresholdRule(None, "higher", positive, negative, names.scores, names.labels)
    batch = Batch.stack(batches)
    if names.groups is None:
        return Sample(ArraySource(batch), blank)
    codes = group_codes(Coded(np.concatenate(groups), ()), None, wording)
    return Sample(ArraySource(batch), blank, Grouped(batch, codes))


def wording_for(table: Table, names: Columns) -> Wording:
    label, score, weight, group = (f"Column {name!r}" for name in names)
    dropping = "Fill those cells, or leave the rows out with --drop-missing."
    return Wording(label, score, weight, group, lambda place: table.locate(place[1]), dropping)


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


def read_scores(table: Table, name: str) -> Array:
    """Read scores that have no labels."""
    (scores,) = read_numbers(table, [name])
    missing = np.flatnonzero(np.isnan(scores))
    if len(missing) and not table.options.drop_missing:
        audit = Audit({"missing score": Seen(len(missing), (0, int(missing[0])))})
        raise_faults(audit, wording_for(table, Columns(None, name)))
    table.dropped = len(missing)
    return np.delete(scores, missing)


def read_numbers(table: Table, names: list[str]) -> list[Array]:
    readers = [NumberColumn(table, name) for name in names]
    parts, start = [], 0
    for frame in table.frames(names, names):
        parts.append([reader.read_floats(frame, start) for reader in readers])
        start += frame.height
    return [
        np.concatenate(part) for part in zip(*parts or [[np.empty(0)] * len(names)], strict=True)
    ]


def raw_rows(table: Table, names: Columns) -> Iterator[tuple[int, Raw]]:
    """Yield each batch of rows, after the number of rows before it."""
    scores = NumberColumn(table, names.scores)
    weights = None if names.weights is None else NumberColumn(table, names.weights)
    groups = None if names.groups is None else GroupColumn(table, names.groups)
    wanted = list(dict.fromkeys(name for name in names if name is not None))
    start = 0
    for frame in table.frames(wanted, set(wanted) - {names.labels, names.groups}):
        yield (
            start,
            Raw(
                read_labels(table, frame[names.labels]),
                scores.read(frame, start),
                None if weights is None else weights.read_floats(frame, start),
                None if groups is None else groups.read(frame),
            ),
        )
        start += frame.height
