"""Unwrapping the containers that NumPy alone would misread or refuse."""

import re
from typing import Any

import numpy as np


def unwrapped(values: Any) -> Any:
    """The same values, with their nulls and masks, in a form that `numpy.asarray` keeps."""
    if isinstance(values, np.ma.MaskedArray):
        return _unmasked(values)
    if isinstance(values, list | tuple) and values and isinstance(values[0], np.ndarray):
        return list(map(unwrapped, values)) if any(map(np.ma.is_masked, values)) else values
    if isinstance(values, np.ndarray | list | tuple):
        return values
    # A tensor may track gradients or lie on a GPU. Its type is asked, as pandas answers for keys.
    if hasattr(type(values), "detach"):
        values = values.detach().cpu()
        return values.float() if is_bfloat16(values) else values
    if hasattr(type(values), "toarray"):  # a sparse matrix
        return values.toarray()
    if is_bfloat16(values):
        return np.asarray(values).astype(np.float32)
    if hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
        return _from_arrow(values)
    return values


def is_bfloat16(values: Any) -> bool:
    """NumPy lacks this type, whose values are the float32s that end in 16 zero bits."""
    return str(getattr(values, "dtype", "")).endswith("bfloat16")


def holds_integers(values: Any) -> bool:
    """Whether a column's own type is of integers, which a null would make floats in NumPy."""
    kind = values.dtype if hasattr(values, "dtype") else getattr(values, "type", "")
    return str(kind).lower().startswith(("int", "uint"))


def _unmasked(values: Any) -> Any:
    mask = np.ma.getmaskarray(values)
    if not mask.any():
        return values.data
    if values.dtype.kind == "f":
        return values.filled(np.nan)
    return np.where(mask, np.array(None), values.data.astype(object))


def _from_arrow(values: Any) -> Any:
    if not hasattr(values, "__array__"):
        import polars as pl

        column = pl.Series(values)
        return column.struct.unnest() if column.dtype == pl.Struct else column
    # Polars has integers of 128 bits, which NumPy lacks. Python's own hold them whole.
    if str(getattr(values, "dtype", "")).endswith("Int128"):
        return values.to_list()
    if hasattr(type(values), "rows") and "Int128" in str(values.dtypes):
        return values.rows()
    # PyArrow would give NumPy a real value in place of each null in a dictionary column.
    if hasattr(type(values), "num_columns") and any(map(_is_dictionary, values.columns)):
        return np.column_stack([np.asarray(unwrapped(c), object) for c in values.columns])
    return values.cast(values.type.value_type) if _is_dictionary(values) else values


def _is_dictionary(column: Any) -> bool:
    return hasattr(type(column), "null_count") and hasattr(getattr(column, "type", 0), "index_type")


def dictionary_encoded(values: Any) -> tuple[Any, Any] | None:
    """A column's codes and its distinct values, if its own library can find them quickly.

    The code of a null is the number of values.
    """
    if hasattr(type(values), "factorize"):  # pandas
        codes, distinct = values.factorize()
        return np.where(codes < 0, len(distinct), codes), distinct
    in_arrow = hasattr(type(values), "dictionary_encode")
    if in_arrow and re.fullmatch(r"u?int\d+|.*string.*", str(values.type)):
        import polars as pl

        values = pl.Series(values)
    if not hasattr(type(values), "replace_strict") or not hasattr(values, "dtype"):
        return None
    import polars as pl

    if not (values.dtype.is_integer() or values.dtype in (pl.String, pl.Categorical, pl.Enum)):
        return None
    values = values.alias("cell")
    distinct = values.unique(maintain_order=True).drop_nulls()
    if distinct.is_empty():
        return np.zeros(len(values), np.intp), distinct
    codes = pl.int_range(len(distinct), dtype=pl.UInt32, eager=True)
    return values.replace_strict(distinct, codes, default=len(distinct)).to_numpy(), distinct


def level_numbers(values: Any) -> str | None:
    """If these are ordered categories, the code that gives each one's number."""
    dtype = getattr(values, "dtype", None)
    if getattr(dtype, "ordered", False):
        return "pandas.Series(scores).cat.codes.where(pandas.notna(scores))"
    if type(dtype).__name__ == "Enum":
        return "scores.to_physical()"
    if _is_dictionary(values) and values.type.ordered:
        return "scores.to_pandas().cat.codes.replace(-1, None)"
    return None


def is_reordered(first: Any, second: Any) -> bool:
    """Whether two pandas indexes hold the same keys in another order."""
    return bool(
        (len(first), first.nlevels) == (len(second), second.nlevels)
        and not first.equals(second)
        and first.isin(second).all()
        and second.isin(first).all()
    )
