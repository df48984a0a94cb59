"""The named columns of a table, as checked batches."""

from collections.abc import Iterator
from typing import NamedTuple

from phicut._arrays import Array
from phicut._data.audit import Audit, Coded, Policy, Raw, inspect
from phicut._data.cells.columns import GroupColumn, NumberColumn, SegmentColumn, read_labels
from phicut._data.cells.limits import LimitsFound
from phicut._data.sample import Columns
from phicut._data.table import Table
from phicut._search.cells import Batch


class Checked(NamedTuple):
    """The sound rows of a batch, what checking it found, and the rows' groups and segments."""

    batch: Batch
    audit: Audit
    groups: Array | None
    segments: Coded | None  # whose values are those met so far

    @property
    def nbytes(self) -> int:
        columns = *self.batch, self.groups, self.segments and self.segments.codes
        return sum(column.nbytes for column in columns if column is not None)


def used(names: Columns) -> list[str]:
    """The columns that are named, each once."""
    return list(dict.fromkeys(name for name in names if name is not None))


def checked_batches(
    table: Table, names: Columns, policy: Policy, part: int = 0
) -> Iterator[Checked]:
    scores = NumberColumn(table, names.scores)
    weights = None if names.weights is None else NumberColumn(table, names.weights)
    groups = None if names.groups is None else GroupColumn(table, names.groups)
    segments = None if names.by is None else SegmentColumn(table, names.by)
    texts = ({names.labels} - table.flags) | {names.groups, names.by}
    for start, frame in table.numbered(used(names), set(used(names)) - texts):
        known, values = names.scores in table.limits, scores.read(frame, start)
        if limits := table.limits.get(names.scores):
            if not known:
                raise LimitsFound
            values = limits.merged(values, names.scores) if table.seeks_cut else values
        raw = Raw(
            read_labels(table, frame[names.labels], policy.pos_label),
            values,
            None if weights is None else weights.read_floats(frame, start),
            None if groups is None else groups.read(frame),
            None if segments is None else segments.read(frame, table.segments),
        )
        batch, kept, audit = inspect(raw, policy, (part, start))
        raw = raw if kept is None else raw.rows(kept)
        yield Checked(batch, audit, raw.groups and raw.groups.codes, raw.segments)
