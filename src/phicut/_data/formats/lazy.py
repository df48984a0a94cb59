"""Tables of other libraries, as lazy Polars frames."""

from typing import Any, cast

import polars as pl
from narwhals.stable.v2.dependencies import is_duckdb_relation

from phicut._errors import InputError, excerpt


def as_lazy(data: Any) -> pl.LazyFrame:
    if isinstance(data, pl.LazyFrame):
        return data
    if is_duckdb_relation(data):
        return cast(pl.LazyFrame, data.pl(lazy=True))
    if hasattr(data, "scanner"):
        return pl.scan_pyarrow_dataset(data)
    stream = data.to_reader() if hasattr(type(data), "to_reader") else data
    # A stream can be read only once, so it is kept.
    if hasattr(stream, "__arrow_c_stream__") and not hasattr(stream, "__array__"):
        return pl.DataFrame(stream).lazy()
    raise InputError(
        "data must be a path, a glob, a pandas, Polars, Dask or Spark frame, a DuckDB relation, "
        f"or an Arrow table, dataset or stream, not {excerpt(data)}."
    )
