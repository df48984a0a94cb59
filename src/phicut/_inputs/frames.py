"""Named columns of a frame that is already in memory."""

from collections.abc import Mapping
from typing import Any

from phicut._errors import InputError, excerpt, unknown
from phicut._inputs.sample import Columns


def library_of(data: Any) -> str:
    return next(
        (
            name
            for kind in type(data).__mro__
            if (name := kind.__module__.partition(".")[0])
            in ("pandas", "polars", "pyarrow", "dask", "pyspark")
        ),
        "",
    )


def in_memory(data: Any) -> bool:
    eager = library_of(data) in ("pandas", "polars", "pyarrow") and not hasattr(data, "collect")
    return eager or isinstance(data, Mapping)


def check_name(name: Any) -> None:
    if not isinstance(name, str | int):
        raise InputError(f"With data=, give each column by its name, not {excerpt(name)}.")


def from_frame(data: Any, columns: Columns) -> Columns:
    if data is None:
        return columns
    known = list(data if isinstance(data, Mapping) else getattr(data, "column_names", data.columns))

    def column(name: Any) -> Any:
        if isinstance(name, list | tuple):
            parts = [column(one) for one in name]
            if isinstance(data, Mapping):
                return list(zip(*parts, strict=True))
            if library_of(data) == "polars":
                return type(data)(parts)  # its select would read some names as patterns
            return data[list(name)] if library_of(data) == "pandas" else data.select(name)
        check_name(name)
        if name not in known:
            raise unknown("column", name, [str(each) for each in known])
        if known.count(name) > 1:
            raise InputError(f"The column name {name!r} is repeated. Rename all but one.")
        return data[name]

    return Columns(*(None if name is None else column(name) for name in columns))
