"""Checking what fit is given beside the features."""

import copy
from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from phicut._arrays import Array, as_array, as_matrix, check_paired, is_missing
from phicut._data.arrays import rows_in_memory
from phicut._data.audit import inspect_all
from phicut._data.faults import raise_faults
from phicut._data.request import Columns, has_columns
from phicut._data.rows import Policy
from phicut._errors import InputError, counted, excerpt, listed, warn
from phicut._estimator.members import UNLABELLED, Examples
from phicut._label_sets import LabelSet, merged_classes, merged_labels
from phicut._labels import Label, factorised_objects
from phicut._messages import Message
from phicut._rules.amounts import checked_amounts, given_costs
from phicut._stats.options import Options

_SYMMETRIC = ("mcc", "kappa", "accuracy", "balanced_accuracy", "youden", "gmean", "hmean")


def checked_rows(X: Any, y: Any, weights: Any, groups: Any) -> Examples:
    labels = as_array(y, "y")
    several = labels.ndim == 2 and labels.shape[1] > 1
    if not several:
        labels = column_or_1d(labels, warn=True)
    check_consistent_length(X, labels)
    check_paired({"X": X, "y": y, "sample_weight": weights, "groups": groups})
    by_label = None
    if several and has_columns(weights):
        by_label = as_matrix(weights, "sample_weight", labels.shape[1]).astype(np.float64)
        check_consistent_length(labels, by_label)
        by_label[np.isnan(by_label) & _missing(labels)] = 0  # an unlabelled entry needs no weight
        weights = np.where((by_label < 0).any(axis=1), -1, by_label.max(axis=1))
    columns = Columns(np.zeros(len(labels)) if several else labels, None, weights, groups)
    read = rows_in_memory(columns, None, Policy(), titles={"labels": "y"})
    raise_faults(inspect_all(read).audit, read.origin)
    if several:
        labels = _label_matrix(labels, by_label)
    elif isinstance(y, list | tuple):
        labels = np.array(labels.tolist())
    with np.errstate(invalid="ignore"):
        check_classification_targets(labels.clip(0) if several else labels)
    by_row = None if read.weights is None else read.weights.astype(np.float64)
    codes = None if read.groups is None else read.groups.codes
    return Examples(X, labels, by_row if by_label is None else by_label, codes)


def with_merged_labels(rows: Examples, positive: Label) -> tuple[Examples, Any]:
    """Where several labels are positive: the rows with two classes, as text, and those two."""
    if not isinstance(positive, LabelSet) or rows.y.ndim == 2:
        return rows, None
    classes = merged_classes(factorised_objects(rows.y)[1], positive, "y")
    return rows._replace(y=merged_labels(rows.y, classes).astype(str)), classes


def _missing(labels: Array) -> Array:
    if labels.dtype == object:
        return np.asarray(np.frompyfunc(is_missing, 1, 1)(labels), bool)
    return np.asarray(labels != labels)


def _label_matrix(labels: Array, weights: Array | None) -> Array:
    """0 and 1, with `UNLABELLED` for an entry that is missing or has no weight."""
    unlabelled = _missing(labels) | (weights == 0)
    if not np.isin(labels[~unlabelled], (0, 1)).all():
        raise InputError("A matrix of labels must hold only 0 and 1. Fit each output apart.")
    return np.where(unlabelled, UNLABELLED, np.where(unlabelled, 0, labels).astype(int))


def check_learnable(rows: Examples) -> None:
    """Two classes must each be in two rows or groups: one to learn from, and one to test on."""
    if rows.y.ndim == 2:
        return
    y = rows.y[rows.present]
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise InputError(
            f"y has only one class, {listed(classes.tolist())}, in {counted(len(y), 'row')}. "
            "Give rows of both classes, with any weights above 0."
        )
    units = np.arange(len(y)) if rows.groups is None else rows.groups[rows.present]
    sizes = np.bincount(np.unique(units * len(classes) + codes) % len(classes))
    if np.count_nonzero(sizes > 1) < 2:
        unit = "row" if rows.groups is None else "group"
        raise InputError(
            f"The class {excerpt(classes.tolist()[sizes.argmin()])} is in 1 {unit}, which cannot "
            f"be both learnt from and tested on. Give at least 2 {unit}s of each class."
        )


def check_known_classes(y: Array, classes: Array) -> None:
    if unknown := [label for label in np.unique(y).tolist() if label not in classes.tolist()]:
        raise InputError(
            f"y holds {listed(unknown)}, but the frozen model knows only "
            f"{listed(classes.tolist())}. Spell the labels as it does."
        )


def warn_of_common_positive(y: Array, positive: str, options: Options) -> None:
    """scikit-learn's convention picks "ok" over "fraud", which matters to most metrics."""
    either_way = isinstance(options.metric_used, str) and options.metric_used in _SYMMETRIC
    matters = not either_way or options.constraints or options.prevalence is not None
    if matters and (y == positive).mean() > 0.5:
        template = (
            "The positive class is taken to be {!r}, which sorts last but is the commoner. "
            "Name the one that you mean with {pos_label}."
        )
        warn(Message(template, str(positive)))


def checked_costs(costs: Any, y: Array) -> dict[str, Any]:
    return copy.deepcopy(checked_amounts(given_costs(costs), y=y))


def costs_of(costs: dict[str, Any] | None, rows: Any) -> dict[str, Any] | None:
    return costs and {role: c if isinstance(c, float) else c[rows] for role, c in costs.items()}
