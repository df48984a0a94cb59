"""Turning whatever holds a column into a NumPy array, with nothing misread."""

import datetime
import itertools
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phicut._containers import is_reordered, level_numbers, unwrapped
from phicut._errors import InputError, counted, excerpt

Array = NDArray[Any]


def is_missing(value: object) -> bool:
    """None, NaN, NaT or pandas' NA."""
    try:
        return value is None or bool(value != value)
    except TypeError:
        return True


def as_array(values: Any, name: str) -> Array:
    try:
        array = np.asarray(unwrapped(values))
    except ValueError:
        raise InputError(f"{name} has rows of unequal length. Give every row the same.") from None
    if array.dtype.kind == "U" and isinstance(values, list | tuple):
        # NumPy would turn a NaN or a number among strings into text.
        return np.array(values, dtype=object)
    listed_floats = array.dtype.kind == "f" and isinstance(values, list | tuple)
    if listed_floats and (np.abs(array) >= 2**53).any():
        # It would also round integers that fit no signed type.
        return np.array(values, dtype=object)
    return array


def is_scalar(values: Any) -> bool:
    return np.isscalar(values) or getattr(values, "shape", None) == ()


def as_column(values: Any, name: str) -> Array:
    array = as_array(values, name)
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim == 0:
        hint = " A column's name needs data= too." if isinstance(values, str) else ""
        raise InputError(f"{name} must hold one value per row, not {excerpt(values)}.{hint}")
    if array.ndim > 2:
        raise InputError(
            f"{name} must hold one value per row, but has shape {array.shape}. For masks, use "
            "phicut.Accumulator. Or flatten the labels and the scores with .reshape(-1), and keep "
            "each image's pixels together with "
            f"groups=numpy.repeat(range({len(array)}), {math.prod(array.shape[1:])})."
        )
    if array.ndim != 1:
        raise InputError(
            f"{name} must hold one value per row, but has shape {array.shape}. "
            "Pass one column, such as predict_proba(X)[:, 1]."
        )
    return array


def as_images(values: Any) -> Array | None:
    """Scores along several axes. A frame, one column and classes' probabilities are not that."""
    nested = isinstance(values, list | tuple) and values and np.iterable(values[0])
    if hasattr(values, "columns") or not (nested or len(getattr(values, "shape", ())) > 1):
        return None
    array = as_array(values, "scores")
    if array.ndim != 2:
        return array if array.ndim > 2 else None
    with np.errstate(over="ignore", invalid="ignore"):
        shares = array.dtype.kind == "f" and len(array) and np.allclose(array.sum(axis=1), 1, 1e-3)
    return None if array.shape[1] == 1 or (shares and array.min() >= 0) else array


def as_numbers(array: Array, name: str) -> Array:
    """Return floats or integers, in their own type where it is one. Missing becomes NaN."""
    kind = array.dtype.kind
    if kind == "b":
        return array.astype(np.int8)
    if kind == "f" and array.dtype.itemsize > 8:
        return array.astype(np.float64)
    if kind in "fiu":
        return array.astype(array.dtype.newbyteorder("="), copy=False)
    if kind not in "OUST":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}. Convert it first.")
    return _objects_as_numbers(array.ravel().tolist(), name).reshape(array.shape)


def _objects_as_numbers(cells: list[Any], name: str) -> Array:
    cells = [np.nan if is_missing(cell) else cell for cell in cells]
    strays = [
        row
        for row, cell in enumerate(cells)
        if not isinstance(cell, numbers.Number | np.bool_) or isinstance(cell, complex)
    ]
    if strays:
        raise InputError(
            f"{name} has {counted(len(strays), 'row')} with text or no number, first "
            f"{excerpt(cells[strays[0]])} at {index_of(strays[0])}. Convert it to numbers."
        )
    try:
        if not all(isinstance(cell, numbers.Integral) for cell in cells):
            return np.array(cells, dtype=np.float64)
        return np.array(cells, dtype=np.uint64 if max(cells, default=0) >= 2**63 else np.int64)
    except OverflowError:
        raise InputError(f"{name} has integers too long to compare. Rescale it.") from None


def as_seconds(day: datetime.date) -> float:
    """Since 1970. With no zone, it is taken for UTC."""
    moment = day if isinstance(day, datetime.datetime) else datetime.datetime(*day.timetuple()[:3])
    return moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp()


def as_number_column(values: Any, name: str) -> Array:
    column = as_column(values, name)
    try:
        return as_numbers(column, name)
    except InputError:
        if code := level_numbers(values):
            raise InputError(
                f"{name} holds ordered levels, and a threshold is a number. "
                f"Pass each level's number, from 0: {code}"
            ) from None
        raise


def names_of(frame: Any) -> tuple[str, ...] | None:
    """A frame's column names, if all are text."""
    names = tuple(getattr(frame, "column_names", getattr(frame, "columns", ())))
    return names if names and all(isinstance(name, str) for name in names) else None


def as_matrix(values: Any, name: str, width: int, names: Sequence[str] | None = None) -> Array:
    """A frame that has all of ``names`` is read by name, and anything else by position."""
    if names and set(names) <= set(names_of(values) or ()):
        values = np.column_stack([as_column(values[column], name) for column in names])
    matrix = as_array(values, name)
    if matrix.ndim != 2 or matrix.shape[1] != width:
        raise InputError(
            f"{name} must have {width} columns, but has shape {matrix.shape}. "
            "Give one score column for each class or label."
        )
    return as_numbers(matrix, name)


def missing_numbers(values: Array) -> Array:
    """Which rows hold a NaN, or a masked integer."""
    missing = np.ma.getmaskarray(values) if np.ma.isMaskedArray(values) else np.isnan(values)
    return np.asarray(missing if missing.ndim == 1 else missing.any(axis=1))


def stacked(parts: Sequence[Array]) -> Array:
    """Join a column's batches, keeping long integers exact if all its numbers are whole."""
    whole = [part.dtype for part in parts if part.dtype.kind != "f"]
    if whole and len({part.dtype for part in parts}) > 1:
        exact = np.uint64 if np.uint64 in whole else np.int64
        with np.errstate(invalid="ignore"):
            cast = [part.astype(exact) for part in parts]
        if all(map(np.array_equal, cast, parts)):
            parts = cast
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def index_of(row: int) -> str:
    return f"row {row} (counting from 0)"


def reject_nan(scores: Array, name: str) -> None:
    if scores.dtype.kind == "f" and scores.size and np.isnan(scores.min()):
        rows = np.flatnonzero(missing_numbers(scores))
        raise InputError(
            f"{name} is NaN or missing in {counted(len(rows), 'row')}, first at "
            f"{index_of(rows[0])}. No rule can decide those rows: drop or fill them."
        )


def check_lengths(columns: dict[str, Array | None]) -> None:
    lengths = {name: len(column) for name, column in columns.items() if column is not None}
    if len(set(lengths.values())) > 1:
        told = ", ".join(f"{name} has {counted(size, 'row')}" for name, size in lengths.items())
        raise InputError(f"The lengths differ: {told}. Give each one value per row.")


def check_paired(columns: Mapping[str, Any]) -> None:
    """Refuse two pandas objects whose keys, if they were used, would pair the rows otherwise."""
    keyed = [(name, column.index) for name, column in columns.items() if hasattr(column, "iloc")]
    for (one, first), (other, second) in itertools.combinations(keyed, 2):
        if is_reordered(first, second):
            raise InputError(
                f"The pandas indexes of {one} and {other} hold the same keys in another order, so "
                "it is not clear which rows belong together. To pair them by key, pass "
                "b.loc[a.index] in place of b, where a and b are the two. To pair them by "
                "position, pass b.to_numpy(), or b.set_axis(a.index) to keep its names."
            )


def read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array


def refuse_rows(
    faulty: Array, cause: str, remedy: str, locate: Callable[[int], str] = index_of
) -> None:
    if faulty.any():
        rows, where = counted(faulty.sum(), "row"), locate(int(faulty.argmax()))
        raise InputError(f"{cause} in {rows}, first at {where}. {remedy}")
