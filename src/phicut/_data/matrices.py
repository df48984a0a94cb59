"""Reading whole columns: several scores a row, or scores with no labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from phicut._arrays import Array
from phicut._data.audit import Audit, Policy, Raw, Seen
from phicut._data.cells.columns import GroupColumn, NumberColumn, SegmentColumn, read_labels
from phicut._data.cells.limits import doubt_told, undecided
from phicut._data.faults import raise_faults
from phicut._data.frames import check_name
from phicut._data.matrix import RawMatrix
from phicut._data.rivals import RawRivals
from phicut._data.sample import Columns
from phicut._data.samples import check_loaded, for_python, opened
from phicut._data.table import Table
from phicut._errors import InputError, listed
from phicut._labels import Label
from phicut._rules.base import Rule


def read_matrix(
    data: Any, columns: Columns, pos_label: Label, rule: Rule | None = None
) -> RawMatrix:
    with opened(data, columns, local_for="Several score columns") as (table, _):
        names = tuple(table.find(str(name)) for name in columns.scores)
        if len(set(names)) < max(len(names), 2):
            raise InputError(f"The score columns {listed(names)} must be two or more, each once.")
        scores, dtypes = _read_typed(table, names, rule)
        if rule is None and len(_found(table, columns.labels)) > 1:  # each column gets a cut
            for name, column in zip(names, scores.T, strict=True):
                if limits := table.limits.get(name):
                    column[:] = limits.merged(column, name)
        raw = for_the_caller(read_targets(table, columns, pos_label, scores), table, data)
        wording = replace(raw.wording, score=f"One of {listed(names)}")
        return raw._replace(score_columns=names, wording=wording, dtypes=dtypes)


def read_rivals(
    data: Any,
    columns: Columns,
    pos_label: Label,
    fixed: Mapping[str, Rule],
    costs: Mapping[str, Any],
) -> RawRivals:
    """``fixed`` has the rule of each score that is not tuned, and ``costs`` names columns."""
    with opened(data, columns, local_for="compare") as (table, _):
        names = {name: table.find(str(name)) for name in columns.scores}
        scores = {}
        for name, found in names.items():
            cut = fixed[name] if name in fixed and fixed[name]._is_one_cut else None
            scores[name] = column = read_numbers(table, [found], cut)[:, 0]
            if name not in fixed and (limits := table.limits.get(found)):
                column[:] = limits.merged(column, found)
            check_loaded(column.nbytes * len(names), "compare")
        raw = for_the_caller(read_targets(table, columns, pos_label, column), table, data)
        amounts = {
            role: read_numbers(table, [table.find(str(check_name(name)))])[:, 0].astype(float)
            for role, name in costs.items()
        }
        about = raw.label_columns[0], raw.policy, raw.wording, raw.notes
        return RawRivals(scores, raw.rest, *about, amounts=amounts)


def for_the_caller(raw: RawMatrix, table: Table, data: Any) -> RawMatrix:
    """The command passes its own table and gives the notes itself. Python has no flags."""
    if table is data:
        return raw

    def notes(dropped: int) -> tuple[str, ...]:
        table.note_dropped(dropped)
        return tuple(map(for_python, table.notes()))

    wording = replace(raw.wording, dropping=for_python(raw.wording.dropping))
    return raw._replace(wording=wording, notes=notes)


def read_targets(table: Table, columns: Columns, pos_label: Label, scores: Array) -> RawMatrix:
    """Read the labels, weights and groups that go with these scores."""
    columns = table.weighted(columns)
    labels, weights, groups, by = (_found(table, columns[at]) for at in (0, 2, 3, 4))
    if len(weights) not in (0, 1, len(labels)):
        raise InputError("Give one column of weights, or one for each label.")
    frame = table.whole([*labels, *weights, *groups, *by])
    mass = [NumberColumn(table, name).read_floats(frame, 0) for name in weights]
    truth = [read_labels(table, frame[name], pos_label) for name in labels]
    rest = Raw(
        truth[0],
        scores,
        np.column_stack(mass) if len(mass) > 1 else next(iter(mass), None),
        GroupColumn(table, groups[0]).read(frame) if groups else None,
        SegmentColumn(table, by[0]).read(frame) if by else None,
    )
    policy = Policy(pos_label, table.typed_by_hand, table.options.drop_missing)
    wording = table.wording(Columns(labels[0], None, ", ".join(weights), ", ".join(groups)))
    return RawMatrix(truth, rest, labels, None, policy, wording, table.note_dropped)


def _found(table: Table, names: Any) -> list[str]:
    several = names if isinstance(names, list | tuple) else [names]
    return [table.find(str(name)) for name in several if name is not None]


def read_numbers(table: Table, names: Sequence[str], rule: Rule | None = None) -> Array:
    """A column for each name, with NaN for missing. ``rule`` is one that they are to judge."""
    return _read_typed(table, names, rule)[0]


def _read_typed(
    table: Table, names: Sequence[str], rule: Rule | None
) -> tuple[Array, list[np.dtype[Any]]]:
    """Also the type that each column had."""
    readers, parts, doubts = [NumberColumn(table, name) for name in names], [], 0
    for start, frame in table.numbered(names, names):
        columns = [_floats(reader.read(frame, start)) for reader in readers]
        parts.append(np.column_stack(columns))
        if rule is not None and table.limits and len(names) == len(rule._needs.subjects):
            doubts += np.any(undecided(rule, columns, [r.sides for r in readers]), axis=0).sum()
        check_loaded(8 * len(names) * (start + frame.height), "several scores or no labels")
    if doubts:
        table.remark(doubt_told(doubts))
    return np.concatenate(parts), [column.dtype for column in columns]


def _floats(column: Array) -> Array:
    """A rule compares float32 in its own precision, so that type is kept."""
    return column if column.dtype == np.float32 else np.ma.filled(column.astype(np.float64), np.nan)


def read_complete(table: Table, names: Sequence[str]) -> tuple[Array, Array]:
    """Return the rows that have all these numbers, and their positions."""
    matrix = read_numbers(table, names).astype(np.float64, copy=False)
    for name, column in zip(names, np.isnan(matrix).T, strict=True):
        if column.any() and not table.options.drop_missing:
            audit = Audit({"missing score": Seen(int(column.sum()), (0, int(column.argmax())))})
            raise_faults(audit, table.wording(Columns(None, name)))
    rows = np.flatnonzero(~np.isnan(matrix).any(axis=1))
    table.dropped = len(matrix) - len(rows)
    return matrix[rows], rows
