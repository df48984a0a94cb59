"""Text for the values that a format has no type for, from which each can be read back."""

import json
import re
from collections.abc import Callable
from typing import Any

import polars as pl

_BROKEN_HOUR = re.compile(r"[+-]\d\d:?(?!00)\d\d")  # an offset that Polars has no zone for


def from_arrow(rows: Any) -> pl.DataFrame:
    """An Arrow table as a frame, with text for the types that Polars lacks."""
    columns = zip(rows.column_names, rows.columns, strict=True)
    return pl.DataFrame({name: _series(column) for name, column in columns})


def held_by(holds: Callable[[pl.DataType], bool], frame: pl.DataFrame) -> pl.DataFrame:
    """The frame, with text in place of each column whose type a format does not hold."""
    return frame.with_columns(_as_text(column) for column in frame if not holds(column.dtype))


def _series(column: Any) -> pl.Series:
    import pyarrow as pa

    kind = column.type
    if kind == pa.uuid():
        return _each(column.to_pylist(), str)
    if isinstance(kind, pa.BaseExtensionType):
        return _series(pa.chunked_array([c.storage for c in column.chunks], kind.storage_type))
    if pa.types.is_decimal256(kind):
        return _each(column.to_pylist(), "{:f}".format)
    if pa.types.is_timestamp(kind) and _BROKEN_HOUR.fullmatch(kind.tz or ""):
        from pyarrow import compute

        return pl.Series(compute.strftime(column, "%Y-%m-%dT%H:%M:%S%z"))
    return pl.Series(column)


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Duration:
        return column.dt.to_string("iso")
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    return _each(column.to_list(), _as_json).alias(column.name)


def _as_json(value: Any) -> str:
    def text(inner: Any) -> str:
        return inner.hex() if isinstance(inner, bytes) else str(inner)

    return json.dumps(value, ensure_ascii=False, default=text)


def _each(values: list[Any], spell: Callable[[Any], str]) -> pl.Series:
    return pl.Series([None if value is None else spell(value) for value in values], dtype=pl.String)
