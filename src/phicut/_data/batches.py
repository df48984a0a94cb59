"""Reading the named columns of a table, batch by batch."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import polars as pl

from phicut._arrays import Array
from phicut._data.audit import Inspected, inspect
from phicut._data.cells.columns import GroupColumn, NumberColumn, SegmentColumn, read_labels
from phicut._data.cells.duration_column import DurationColumn
from phicut._data.drawn import with_draw, without_draw
from phicut._data.limits import LimitsFound
from phicut._data.periods import PeriodColumn
from phicut._data.request import Columns, NamedScores, each_name, role_of
from phicut._data.rows import Column, Origin, Policy, Rows
from phicut._data.sheets import refuse_sheet
from phicut._data.table import Header, Table
from phicut._errors import InputError, listed
from phicut._stats.sampling import Draw, fingerprint

# Given a batch and the number of rows before it, one of its columns.
ColumnReader = Callable[[pl.DataFrame, int], Column]

_NUMBERS = "scores", "weights", "floats"


def origin_of(header: Header, names: Columns, policy: Policy) -> Origin:
    """Of the rows that are read by these names, as the table spells them."""
    if names.labels is not None:
        refuse_sheet(header)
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
        return self._batches() if draw is None else self._with_draw(draw)

    def _with_draw(self, draw: Draw) -> Iterator[tuple[int, Rows]]:
        """Several scores need a pass to tell which drew the rows. One is checked as it is read."""
        score = 0
        if len(self.scores) > 1:
            for _ in self._checked(draw, prints := [0] * len(self.scores)):
                pass
            score = prints.index(draw.fingerprint)
        for start, rows in self._checked(draw, [0] * len(self.scores)):
            yield start, with_draw(rows, draw, start, score)

    def _checked(self, draw: Draw, prints: list[int]) -> Iterator[tuple[int, Rows]]:
        """``prints`` become each score's fingerprint, on as many rows as the draw had."""
        n_rows = 0
        for start, rows in self._batches():
            for at, scores in enumerate(rows.scores):
                prints[at] = fingerprint(scores[: max(draw.n_rows - start, 0)], start, prints[at])
            n_rows = start + len(rows)
            yield start, rows
        if n_rows != draw.n_rows or draw.fingerprint not in prints:
            raise self._other_scores(draw, n_rows, begins_alike=draw.fingerprint in prints)

    def _other_scores(self, draw: Draw, n_rows: int, *, begins_alike: bool) -> InputError:
        name, scores = self.table.name, listed([column.name for column in self.scores])
        cause = f"The sampling was drawn from {draw.n_rows:,} rows, and {name} has {n_rows:,}."
        remedy = "Give the file just as it was then, or draw a new sample from this one."
        if n_rows == draw.n_rows:
            cause = (
                f"The sampling was not drawn from {scores} of {name}: those are other scores, or "
                "in another order."
            )
            remedy = (
                "Give that score, in the file just as it was then, or draw a new sample. To judge "
                "another score of the same rows, give both to compare."
            )
        elif begins_alike and n_rows > draw.n_rows:
            remedy = f"The added rows had no chance of a label. Keep the first {draw.n_rows:,}."
        if self.table.drawn_by is not None:
            cause += f" Its rows were chosen by a column called {self.table.drawn_by!r}."
        return InputError(f"{cause} {remedy}")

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
