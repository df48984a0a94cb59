"""Named columns of a frame that is already in memory."""

from collections.abc import Mapping
from typing import Any

from phicut._arrays import check_paired
from phicut._containers import unwrapped
from phicut._data.sample import Columns
from phicut._errors import InputError, excerpt, unknown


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


def _cells(column: Any) -> Any:
    """Iterating over a PyArrow column would give its own scalars, in which a null is a value."""
    return column.to_pylist() if hasattr(type(column), "to_pylist") else unwrapped(column)


def check_name(name: Any) -> str | int:
    if not isinstance(name, str | int):
        raise InputError(f"With data=, give each column by its name, not {excerpt(name)}.")
    return name


def from_frame(data: Any, columns: Columns) -> Columns:
    """Replace each name by its column, and each list of names by a frame of them.

    The frame is indexed as it is: narwhals will not wrap one in which any name is repeated.
    """
    if data is None:
        return columns
    if isinstance(data, Mapping):
        known = list(data)
    else:
        known = list(data.column_names if _is_arrow(data) else data.columns)

    def column(name: Any) -> Any:
        if isinstance(name, list | tuple):
            parts = [column(one) for one in name]
            if isinstance(data, Mapping):
                return list(zip(*map(_cells, parts), strict=True))
            return data.select(name) if _is_arrow(data) else data[list(name)]
        if check_name(name) not in known:
            raise unknown("column", name, [str(each) for each in known])
        if known.count(name) > 1:
            raise InputError(f"The column name {name!r} is repeated. Rename all but one.")
        return data[name]

    found = Columns(*(None if name is None else column(name) for name in columns))
    if isinstance(data, Mapping):
        parts = (part if isinstance(part, list | tuple) else [part] for part in columns)
        check_paired(
            {repr(name): data[name] for part in parts for name in part if name is not None}
        )
    return found
