"""Splitting rows so that each is scored by a model that never saw it."""

import numbers
from typing import Any

import numpy as np
from scipy import sparse

from phicut._arrays import Array
from phicut._errors import InputError, excerpt, warn
from phicut._messages import Message
from phicut._stats.folds import fold_order, strata_of

Split = tuple[Array, Array]


def take_rows(table: Any, rows: Array) -> Any:
    if hasattr(table, "iloc"):
        return table.iloc[rows]
    if sparse.issparse(table):
        return table.tocsr()[rows]
    if isinstance(table, list | tuple):
        return [table[row] for row in rows]
    return table.take(rows) if hasattr(table, "column_names") else table[rows]


def count_rows(table: Any) -> int:
    return int(table.shape[0]) if hasattr(table, "shape") else len(table)


def is_own_split(cv: Any) -> bool:
    return cv is None or isinstance(cv, numbers.Real | str)


def make_splits(
    cv: Any,
    X: Any,
    y: Array,
    present: Array,
    groups: Array | None,
    for_splitter: dict[str, Any],
    rng: np.random.Generator,
) -> list[Split]:
    """``present`` marks the rows whose weight is above 0."""
    if is_own_split(cv):
        places = fold_order(strata_of(y, present), groups, rng)
        tests = _test_masks(5 if cv is None else cv, places)
        splits = [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests if test.any()]
    else:
        from sklearn.model_selection import check_cv

        rows = np.arange(len(y))
        given = check_cv(cv, y, classifier=True).split(X, y, **for_splitter)
        splits = [(rows[train], rows[test]) for train, test in given]
    if any(np.isin(test, train).any() for train, test in splits):
        raise InputError(Message("{cv!s} tests on rows that it trains on. Keep the two apart."))
    usable = [s for s in splits if len(np.unique(y[s[0]][present[s[0]]])) > 1]
    if not usable:
        raise InputError(Message("No split trains on two classes. Add rows, or change {cv!s}."))
    if len(usable) < len(splits):
        warn(f"Left out {len(splits) - len(usable)} of the splits: they train on one class only.")
    return usable


def _test_masks(cv: Any, places: Array) -> list[Array]:
    """Each split's test rows: every k-th in `fold_order`, or an evenly spaced share."""
    check_cv_number(cv)
    if cv > 1:
        return [places % int(cv) == fold for fold in range(min(int(cv), places.max() + 1))]
    return [np.floor((places + 1) * cv + 0.5) > np.floor(places * cv + 0.5)]


def check_cv_number(cv: Any) -> None:
    folds = isinstance(cv, numbers.Integral) and int(cv) >= 2
    if not (folds or (isinstance(cv, numbers.Real) and 0 < float(cv) < 1)):
        template = (
            "{cv!s} must be a number of folds from 2, a share such as 0.3, or a splitter, not {}. "
            "To tune a model that is already fitted, wrap it in FrozenEstimator."
        )
        raise InputError(Message(template, excerpt(cv)))
