"""The columns of Parquet and Arrow files just as they are stored.

Polars reads the columns that a rule needs. The rest pass through PyArrow, which keeps what Polars
drops or cannot read: pandas' index, UUIDs, wide decimals, and the units and offsets of times.
"""

import contextlib
import itertools
import json
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Any, BinaryIO

import polars as pl

from phicut._data.formats.file import InputFile
from phicut._data.formats.parts import Parts
from phicut._data.formats.typed import readable
from phicut._data.table import Decide, Table, batch_rows
from phicut._errors import InputError
from phicut._search.source import changed_between_passes

# Readers trust these lists of columns over the file's own, and would miss the added ones.
_OUTDATED = (
    b"org.apache.spark.sql.parquet.row.metadata",
    b"parquet.avro.schema",
    b"avro.schema",
    b"iceberg.schema",
    b"huggingface",
)
_NANOSECOND_RANGE = 2**63 // 1000  # in microseconds: the years 1677 to 2262
_BROKEN_HOUR = re.compile(r"[+-]\d\d:?(?!00)\d\d")  # an offset that Polars has no zone for


class StoredColumns:
    """One file, or a folder's files where they all have the same columns."""

    def __init__(self, table: Table, parts: Sequence[tuple[Table, Any]], schema: Any) -> None:
        self.table, self.parts, self.schema = table, parts, schema

    @classmethod
    def of(cls, table: Table) -> "StoredColumns | None":
        parts: Any = table.parts if isinstance(table, Parts) else [(table, {})]
        if not all(part.format and part.format.name in ("parquet", "arrow") for part, _ in parts):
            return None
        # Polars alone can read its 128-bit integers, and put its Arrow categories in Parquet.
        if any("Int128" in str(kind) for part, _ in parts for kind in part.types.values()):
            return None
        first, *others = ((next(_tables(part)).schema, list(keys)) for part, keys in parts)
        if any("dictionary<values=string_view" in str(kind) for kind in first[0].types):
            return None
        return cls(table, parts, first[0]) if all(other == first for other in others) else None

    def decided(self, needed: Sequence[str], decide: Decide) -> Iterator[tuple[Any, pl.DataFrame]]:
        """Yield at least one Arrow table of rows, each with the columns to add to it."""
        added = (decide(cells, start) for start, cells in self.table.numbered(needed))
        ready, metadata = next(added), _kept_metadata(self.schema.metadata or {})
        tables = (_with_keys(rows, keys) for part, keys in self.parts for rows in _tables(part))
        for at, rows in enumerate(tables):
            while ready.height < len(rows):
                if (more := next(added, None)) is None:
                    raise changed_between_passes()
                ready = pl.concat([ready, more])
            if len(rows) or not at:
                yield rows.replace_schema_metadata(metadata), ready[: len(rows)]
            ready = ready[len(rows) :]
        if ready.height or any(more.height for more in added):
            raise changed_between_passes()

    def extended(self, needed: Sequence[str], decide: Decide) -> Iterator[Any]:
        for rows, added in self.decided(needed, decide):
            for name, column in zip(added.columns, added.to_arrow().columns, strict=True):
                rows = rows.append_column(name, column)
            yield rows


def _tables(part: Table) -> Iterator[Any]:
    """A file's rows, after an empty table that shows its schema."""
    import pyarrow as pa
    from pyarrow import ipc

    assert isinstance(part.file, InputFile)
    size = batch_rows(len(part.columns))
    with readable(part.name, pa.ArrowException, OSError), pa.OSFile(str(part.file.path)) as source:
        if part.file.starts_with(b"PAR1"):
            file = _open_parquet(source)
            schema, batches = (
                file.schema_arrow,
                file.iter_batches(size) if file.num_row_groups else (),
            )
        elif part.file.starts_with(b"ARROW1"):
            file = ipc.open_file(source)
            schema, batches = file.schema, map(file.get_batch, range(file.num_record_batches))
        else:
            batches = ipc.open_stream(source)
            schema = batches.schema
        yield pa.Table.from_batches([], schema)
        for batch in batches:
            yield pa.Table.from_batches([batch], schema)


def _open_parquet(source: Any) -> Any:
    """Spark's INT96 times fit no one unit: they are nanoseconds, unless a date is out of range."""
    from pyarrow import compute, parquet

    # Buffering ahead would keep all that was read, and so the whole file.
    file = parquet.ParquetFile(source, pre_buffer=False, coerce_int96_timestamp_unit="us")
    names = [c.path for c in file.schema if c.physical_type == "INT96" and c.path == c.name]
    for batch in file.iter_batches(columns=names) if names and file.num_row_groups else ():
        farthest = (compute.max(compute.abs(times.cast("int64"))).as_py() for times in batch)
        if any((each or 0) >= _NANOSECOND_RANGE for each in farthest):
            return file
    return parquet.ParquetFile(source, pre_buffer=False)


def _with_keys(rows: Any, keys: dict[str, str | None]) -> Any:
    """Add the columns that a folder's names give."""
    import pyarrow as pa

    for name, value in keys.items():
        if name.casefold() not in map(str.casefold, rows.column_names):
            column = pa.repeat(pa.scalar(value, pa.large_string()), len(rows))
            rows = rows.append_column(name, column)
    return rows


def _kept_metadata(metadata: dict[bytes, bytes]) -> dict[bytes, bytes]:
    kept = {key: value for key, value in metadata.items() if key not in _OUTDATED}
    with contextlib.suppress(KeyError, ValueError, TypeError):  # absent, or not as pandas writes it
        pandas = json.loads(kept[b"pandas"])
        kinds = [level["numpy_type"] for level in pandas["column_indexes"]]
        # pandas would try to read the added names as numbers or tuples, like the others.
        if kinds not in (["object"], ["str"], ["string"]):
            kept[b"pandas"] = json.dumps(pandas | {"column_indexes": []}).encode()
    return kept


def write_tables(tables: Iterator[Any], out: BinaryIO, format: str) -> None:
    """There is at least one table, and all have one schema."""
    import pyarrow as pa
    from pyarrow import ipc, parquet

    first = next(tables)
    tables = itertools.chain([first], tables)
    try:
        if format == "parquet":
            writer = parquet.ParquetWriter(out, first.schema, compression="zstd")
        else:
            writer = ipc.new_file(out, first.schema)
            # A file has one dictionary a column, and batches may each bring their own.
            if any("dictionary<" in str(kind) for kind in first.schema.types):
                tables = iter([pa.concat_tables(tables).unify_dictionaries()])
        with writer:
            for table in tables:
                writer.write_table(table)
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
        raise InputError(f"Cannot write {format}: {error}. Write the input's own format.") from None


def from_arrow(rows: Any) -> pl.DataFrame:
    """An Arrow table as a frame, with text for the types that Polars lacks."""
    columns = zip(rows.column_names, rows.columns, strict=True)
    return pl.DataFrame({name: _series(column) for name, column in columns})


def _series(column: Any) -> pl.Series:
    import pyarrow as pa

    kind = column.type
    if kind == pa.uuid():
        return spelled_out(column.to_pylist(), str)
    if isinstance(kind, pa.BaseExtensionType):
        return _series(pa.chunked_array([c.storage for c in column.chunks], kind.storage_type))
    if pa.types.is_decimal256(kind):
        return spelled_out(column.to_pylist(), "{:f}".format)
    if pa.types.is_timestamp(kind) and _BROKEN_HOUR.fullmatch(kind.tz or ""):
        return _at_offset(column)
    return pl.Series(column)


def _at_offset(times: Any) -> pl.Series:
    """Times as text, at their fixed offset. PyArrow 18 formats only those of a named zone."""
    import pyarrow as pa
    from pyarrow import compute

    unit, offset = times.type.unit, times.type.tz.replace(":", "")
    ahead = pa.scalar(datetime.strptime(offset, "%z").utcoffset(), pa.duration(unit))
    local = compute.add(times.cast(pa.timestamp(unit)), ahead)
    return pl.Series(compute.strftime(local, f"%Y-%m-%dT%H:%M:%S{offset}"))


def spelled_out(values: list[Any], spell: Callable[[Any], str]) -> pl.Series:
    return pl.Series([None if value is None else spell(value) for value in values], dtype=pl.String)
