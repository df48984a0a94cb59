"""Reading the named columns of a table, batch by batch."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import polars as pl

from phicut._arrays import Array
from phicut._data.audit import Inspected, inspect
from phicut._data.cells.columns import GroupColumn, NumberColumn, SegmentColumn, read_labels
from phicut._data.cells.duration_column import DurationColumn
from phicut._data.drawn import without_draw
from phicut._data.drawn_batches import drawn_batches
from phicut._data.limits import LimitsFound
from phicut._data.periods import PeriodColumn
from phicut._data.request import Columns, NamedScores, each_name, refuse_chosen_rows, role_of
from phicut._data.rows import Column, Origin, Policy, Rows
from phicut._data.table import Header, Table

# Given a batch and the number of rows before it, one of its columns.
ColumnReader = Callable[[pl.DataFrame, int], Column]

_NUMBERS = "scores", "weights", "floats"


def origin_of(header: Header, names: Columns, policy: Policy) -> Origin:
    """Of the rows that are read by these names, as the table spells them."""
    if names.labels is not None and "label_chance" not in names.extra_columns:
        refuse_chosen_rows(header.name, header.columns)
    names, draw = without_draw(names)
    found = {role: each_name(own) for role, own in names.by_role().items()}
    titles = {role: [_title(role, name) for name in own] for role, own in found.items()}
    if isinstance(names.scores, NamedScores):
        found["scores"] = list(names.scores)
    policy = replace(
        policy, typed_by_hand=header.typed_by_hand, drop_missing=header.options.drop_missing
    )
    dropping = header.on_missing if header.typed_by_hand else Origin.dropping
    origin = Origin(policy, found, titles, lambda place: header.locate(place[1]), dropping)
    return replace(origin, has_frequencies=header.has_frequencies, draw=draw)


def _title(role: str, name: str) -> str:
    own = role_of(role)
    described = own.holds == "floats" and own.called != role
    return f"{own.called} (column {name!r})" if described else f"Column {name!r}"


class RowReader:
    """Yields each batch's rows, unchecked, after the number of rows before it.

    ``names`` are as the table spells them. ``readers`` replace the usual reading of some roles.
    """

    def __init__(
        self,
        table: Table,
        names: Columns,
        policy: Policy | None = None,
        readers: Mapping[str, ColumnReader] = {},
    ) -> None:
        self.table, self.names = table, names.names()
        self.origin = origin_of(table, names, policy or Policy())
        names = without_draw(names)[0]
        self.scores = [NumberColumn(table, name) for name in each_name(names.scores)]
        self._readers: dict[str, list[ColumnReader]] = {}
        self._numeric = set(self.names)
        for role, given in names.by_role().items():
            own, holds = each_name(given), self.origin.policy.role(role).holds
            if role in readers:
                self._readers[role] = [readers[role]]
            elif role == "scores":
                self._readers[role] = [column.read for column in self.scores]
            else:
                self._readers[role] = [self._reader(role, name) for name in own]
            if role in (*readers, "per") or holds not in _NUMBERS:
                self._numeric -= set(own) - (table.flags if holds == "labels" else set())

    def __iter__(self) -> Iterator[tuple[int, Rows]]:
        draw = self.origin.draw
        if draw is None:
            return self._batches()
        return drawn_batches(self._batches, self.table, [own.name for own in self.scores], draw)

    def _batches(self) -> Iterator[tuple[int, Rows]]:
        for start, frame in self.table.numbered(self.names, self._numeric):
            found = {role: [r(frame, start) for r in own] for role, own in self._readers.items()}
            yield start, Rows.of(found, self.origin)

    @property
    def sides(self) -> list[Array | None]:
        """For each score of the last batch, which cells lay beyond a detection limit."""
        return [column.sides for column in self.scores]

    def _reader(self, role: str, name: str) -> ColumnReader:
        table, policy = self.table, self.origin.policy
        holds = policy.role(role).holds
        if holds == "labels":
            return lambda frame, start: read_labels(table, frame[name], policy.pos_label)
        if holds == "groups":
            groups = GroupColumn(table, name)
            return lambda frame, start: groups.read(frame)
        if holds == "segments":
            segments = SegmentColumn(table, name)
            return lambda frame, start: segments.read(frame, policy.categories.get(role, ()))
        if role == "per":
            return PeriodColumn(table, name, policy.every).read_numbers
        if role == "follow_up" and policy.horizon is not None:
            return DurationColumn(table, name, self.origin.called(role), policy.horizon).read
        return NumberColumn(table, name).read_floats


def checked_batches(
    table: Table, names: Columns, policy: Policy, part: int = 0, *, trust_scores: bool = False
) -> Iterator[Inspected]:
    """Of rows with one score each."""
    known = names.scores in table.limits
    for start, rows in RowReader(table, names, policy):
        if limits := table.limits.get(names.scores):
            if not known:
                raise LimitsFound
            if not policy.judging:
                rows = replace(rows, scores=[limits.merged(rows.scores[0], names.scores)])
        sound, audit, _ = inspect(rows, (part, start), trust_scores=trust_scores)
        yield Inspected(replace(sound, scores=[sound.batch().scores]), audit)
