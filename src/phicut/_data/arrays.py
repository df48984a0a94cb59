"""Reading rows that are in memory already: arrays, or the named columns of a frame."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from phicut._arrays import (
    Array,
    as_array,
    as_column,
    as_matrix,
    as_number_column,
    check_lengths,
    check_paired,
    names_of,
)
from phicut._containers import holds_integers, is_bfloat16, unwrapped
from phicut._data.drawn import drawn_by, with_draw, without_draw
from phicut._data.durations import as_times
from phicut._data.request import (
    Columns,
    NamedScores,
    check_counts,
    check_name,
    each_name,
    has_columns,
    is_matrix,
    refuse_chosen_rows,
    role_of,
)
from phicut._data.rows import Coded, Column, Origin, Policy, Rows, coded, entries
from phicut._errors import InputError, excerpt, unknown
from phicut._labels import Label, factorised_objects, factorised_segments, label_array, plain_name
from phicut._rules.base import column_types


class _Given(NamedTuple):
    """One column, as it came."""

    values: Any
    name: str | None
    title: str  # what a message calls it
    key: Any = None  # by which it was found in ``data``


def in_memory(data: Any) -> bool:
    """Whether ``data`` is a mapping of columns, or an eager frame."""
    if not hasattr(data, "shape"):  # so that dicts, paths and open files do not load narwhals
        return isinstance(data, Mapping)
    from narwhals.stable.v2.dependencies import is_into_dataframe

    return is_into_dataframe(data) or _is_arrow(data)


def _is_arrow(data: Any) -> bool:
    from narwhals.stable.v2.dependencies import get_pyarrow

    # narwhals does not count a record batch as a frame.
    return bool(arrow := get_pyarrow()) and isinstance(data, arrow.Table | arrow.RecordBatch)


def column_of(data: Any, name: Any) -> Any:
    """The column of this name or, for a list of names, a frame of them.

    The frame is indexed as it is: narwhals will not wrap one in which any name is repeated.
    """
    if isinstance(name, list | tuple):
        parts = [column_of(data, one) for one in name]
        if isinstance(data, Mapping):
            return list(zip(*map(_cells, parts), strict=True))
        return data.select(name) if _is_arrow(data) else data[list(name)]
    known = names_in(data)
    if check_name(name) not in known:
        raise unknown("column", name, [str(each) for each in known])
    if known.count(name) > 1:
        raise InputError(f"The column name {name!r} is repeated. Rename all but one.")
    return data[name]


def names_in(data: Any) -> list[Any]:
    if isinstance(data, Mapping):
        return list(data)
    return list(data.column_names if _is_arrow(data) else data.columns)


def _cells(column: Any) -> Any:
    """Iterating over a PyArrow column would give its own scalars, in which a null is a value."""
    return column.to_pylist() if hasattr(type(column), "to_pylist") else unwrapped(column)


def column_name(values: Any) -> str | None:
    name = getattr(values, "name", None)
    return name if isinstance(name, str) and name else None


def as_labels(values: Any, name: str) -> Column:
    column = as_column(values, name)
    if column.dtype.kind == "f" and holds_integers(values):
        return Coded.of(*factorised_segments(values, name))
    try:
        return coded(column) if column.dtype.kind in "OT" else column
    except TypeError:
        raise InputError(f"{name} must hold one number or text per row, not lists.") from None


# By what a role holds. Each takes the values, and what a message calls them.
_READERS: dict[str, Callable[[Any, str], Column]] = {
    "labels": as_labels,
    "scores": as_number_column,
    "weights": as_number_column,
    "groups": lambda values, title: coded(as_labels(values, title)),
    "segments": lambda values, title: Coded.of(*factorised_segments(values, title)),
    "floats": lambda values, title: as_number_column(values, title).astype(float, copy=False),
}


def rows_in_memory(
    columns: Columns,
    data: Any,
    policy: Policy,
    remembered: Sequence[str] | None = None,
    titles: Mapping[str, str] = {},
) -> Rows:
    """``remembered`` are the score columns of a rule, by which a frame of scores is read.

    ``titles`` say what messages call a role, where that is not the usual argument.
    """
    if columns.labels is not None and "label_chance" not in columns.extra_columns:
        refuse_chosen_rows("the data", [] if data is None else names_in(data))
    columns, draw = without_draw(columns)
    matrix, asked = is_matrix(columns.scores, data), columns.by_role()
    whole = _score_matrix(asked.pop("scores"), remembered) if matrix and data is None else None
    given = {}
    for role, own in asked.items():
        title = titles.get(role, role_of(role).called)
        by_label = role == "labels" or (role == "weights" and has_columns(columns.labels))
        given[role] = _columns_of(role, own, title, data, by_label=matrix and by_label)
    counts = {role: len(own) for role, own in given.items()}
    check_counts(columns, counts if whole is None else counts | {"scores": len(whole[0])})
    found: dict[str, Any] = {
        role: [_read(each, role, policy) for each in own] for role, own in given.items()
    }
    names = {role: [each.name for each in own] for role, own in given.items()}
    called = {role: [each.title for each in own] for role, own in given.items()}
    if whole is None:
        dtypes = [column.dtype for column in found.get("scores", ())]
        coarse = [is_bfloat16(each.values) for each in given.get("scores", ())]
    else:
        found["scores"], names["scores"], dtypes = whole
        coarse = [is_bfloat16(columns.scores)] * len(found["scores"])
    origin = Origin(policy, names, called, dtypes=dtypes, bfloat16=np.flatnonzero(coarse).tolist())
    _check_lengths(found, origin)
    _check_paired(columns, given, data)
    if matrix and whole is None:
        found["scores"] = np.column_stack(found["scores"]).T
    rows = Rows.of(found, origin)
    return rows if draw is None else with_draw(rows, draw, score=drawn_by(draw, rows))


def _read(given: _Given, role: str, policy: Policy) -> Column:
    if role == "follow_up" and policy.horizon is not None:
        return as_times(given.values, given.title, policy.horizon)
    column = _READERS[policy.role(role).holds](given.values, given.title)
    if policy.role(role).holds in ("groups", "segments"):
        assert isinstance(column, Coded)
        return _with_plain_names(column, policy.categories.get(role, ()))
    return _blanks_as_missing(column) if role == "labels" and policy.keeps_unlabelled else column


def _with_plain_names(column: Coded, known: Collection[Label]) -> Coded:
    """As in a file, names that differ only in their spaces are one."""
    if not any(isinstance(value, str) for value in column.values):
        return column
    codes, names = factorised_objects(label_array([plain_name(v, known) for v in column.values]))
    return column if names == list(column.values) else Coded.of(codes[column.codes], names)


def _blanks_as_missing(labels: Column) -> Column:
    """As in a file, empty text is no label."""
    if not isinstance(labels, Coded) and labels.dtype.kind != "U":
        return labels
    codes, values, _ = coded(labels)
    return Coded.of(codes, [None if isinstance(v, str) and not v.strip() else v for v in values])


def _columns_of(role: str, given: Any, title: str, data: Any, *, by_label: bool) -> list[_Given]:
    """The columns of one role. If ``by_label``, it may have a matrix of them."""
    if isinstance(given, NamedScores):
        scores = {n: own if data is None else column_of(data, own) for n, own in given.items()}
        return [_Given(own, name, f"The score {excerpt(name)}") for name, own in scores.items()]
    if role_of(role).holds == "floats":  # which may come as a column even beside a frame
        named = data is not None and isinstance(given, str)
        values, name = (column_of(data, given), given) if named else (given, column_name(given))
        return [_Given(values, name, f"{title} (column {name!r})" if name else title)]
    if data is not None:
        keys = each_name(given)
        found = [column_of(data, check_name(key)) for key in keys]
        names = [key if isinstance(key, str) else None for key in keys]
        names = names if is_matrix(given, data) else [column_name(found[0])]
        return [_Given(v, n, title, key) for v, n, key in zip(found, names, keys, strict=True)]
    if by_label and has_columns(given):
        parts = as_array(given, title).T
        each = zip(parts, names_of(given) or [None] * len(parts), strict=True)
        return [_Given(values, name, title) for values, name in each]
    return [_Given(given, column_name(given), title)]


def _score_matrix(
    given: Any, remembered: Sequence[str] | None
) -> tuple[Array, list[str | None], list[np.dtype[Any]]]:
    """Its transpose, and the name and the type of each column."""
    title, own = role_of("scores").called, names_of(given)
    width = len(remembered) if remembered else as_array(given, title).shape[-1]
    names = remembered if remembered and set(remembered) <= set(own or ()) else own
    scores = as_matrix(given, title, width, remembered)
    return scores.T, list(names) if names else [None] * width, column_types(given, remembered)


def _check_lengths(found: Mapping[str, Any], origin: Origin) -> None:
    lengths: dict[str, Array | None] = {}
    for role, columns in found.items():
        for at, column in enumerate(map(entries, columns)):
            title = origin.called(role, at)
            first = lengths.setdefault(title, column)
            if first is not None and len(first) != len(column):
                lengths[f"its column {origin.name(role, at)!r}"] = column
    check_lengths({_in_a_sentence(title): column for title, column in lengths.items()})


def _check_paired(columns: Columns, given: Mapping[str, Sequence[_Given]], data: Any) -> None:
    """A matrix has one index for all its columns, and so has a frame."""
    keyed = {}
    for role, own in columns.by_role().items():
        if data is None and not isinstance(own, NamedScores):
            keyed[_in_a_sentence(role_of(role).called)] = own
            continue
        for each in given[role]:
            by_key = isinstance(data, Mapping) and each.key is not None
            keyed[repr(each.key) if by_key else _in_a_sentence(each.title)] = each.values
    check_paired(keyed)


def _in_a_sentence(title: str) -> str:
    return title[0].lower() + title[1:]
