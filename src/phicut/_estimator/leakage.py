"""Features that a model should probably not be given."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from phicut._arrays import Array
from phicut._estimator.auto.encoding import reads_as_prose
from phicut._messages import Message

_NAMED_ID = re.compile(r"(?i:(^|[\W_])(id|no|nr|number|index|key))$|[a-z](Id|ID|No|Number)$")
_FEWEST_ROWS = 20  # with fewer, a column may be distinct or match the label by chance
_UNIQUE = 0.95  # the share of an identifier's cells that differ, if it names single rows


def leakage_warnings(X: Any, names: Sequence[str], y: Array, *, grouped: bool) -> Iterator[str]:
    if not isinstance(X, pl.DataFrame) or len(y) < _FEWEST_ROWS:
        return
    labels = [np.unique(column, return_inverse=True)[1] for column in y.reshape(len(y), -1).T]
    for name, column in zip(names, X, strict=True):
        cells = column.fill_nan(None) if column.dtype.is_float() else column
        remedy = Message("leave it out with {ignore}")
        if _identifies(name, cells):
            kind = "an identifier, which teaches nothing about new rows"
            if not grouped and cells.n_unique() <= _UNIQUE * cells.count():
                remedy = Message("give it as {groups}, since its values repeat")
        elif any(_copies(column, label) for label in labels):
            kind = "a copy of the label, which would make the estimate far too good"
        else:
            continue
        yield Message("Column {!r} looks like {}. If so, {}.", name, kind, remedy)


def copied_rows_warnings(X: Any, y: Array) -> Iterator[str]:
    """Where most of a class is copies, as after oversampling, of rows too fine to recur."""
    if not isinstance(X, pl.DataFrame) or y.ndim > 1:
        return
    distinct, labels = X.n_unique(), np.unique(y, return_inverse=True)[1]
    copied = np.bincount(labels, X.is_duplicated().to_numpy())
    most = (copied > 0.75 * np.bincount(labels)) & (copied >= _FEWEST_ROWS)
    if most.any() and max(column.n_unique() for column in X) > max(distinct / 2, _FEWEST_ROWS):
        yield (
            f"{len(X) - distinct:,} of the rows are copies of others, so the model is tested on "
            "rows that it has learnt from. Unless new rows will be copies of these too, the "
            "estimate is far too good: keep one of each."
        )


def is_named_as_id(name: str) -> bool:
    return bool(_NAMED_ID.search(name))


def is_serial(values: Array) -> bool:
    """Whether these different numbers look dealt out, and not measured."""
    consecutive = np.ptp(values) < 1.5 * len(values)
    large = values.min() > 1e5 and (values % 60).any()  # and not times in whole minutes
    return bool((values % 1 == 0).all() and (consecutive or large))


def _identifies(name: str, column: pl.Series) -> bool:
    known = column.drop_nulls()
    distinct = known.n_unique()
    if distinct < _FEWEST_ROWS:
        return False
    named, unique = is_named_as_id(name), distinct > _UNIQUE * len(known)
    if column.dtype == pl.String:
        return (named or unique) and not reads_as_prose(known.unique().to_list(), len(known))
    values = known.to_numpy()
    counts_up = unique and (known.is_sorted() or is_serial(values))
    return bool((values % 1 == 0).all() and (named or counts_up))


def _copies(column: pl.Series, label: Array) -> bool:
    """Whether it alone leaves under 2% of the mistakes that always guessing one class makes."""
    baseline = len(label) - np.bincount(label).max()
    if column.n_unique() <= len(label) / 10:
        pairs = pl.DataFrame({"value": column, "label": label}).group_by("value", "label").len()
        right = pairs.group_by("value").agg(pl.max("len"))["len"].sum()
        return bool(len(label) - right < 0.02 * baseline)
    if column.dtype == pl.String or baseline < 10:
        return False
    changes = np.count_nonzero(np.diff(label[np.argsort(column.to_numpy())]))
    return bool(changes <= label.max())
