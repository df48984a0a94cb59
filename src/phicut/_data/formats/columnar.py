"""Parquet, and Arrow as a file or as a stream."""

import base64
import re

import polars as pl

from phicut._data.formats.file import InputFile
from phicut._data.formats.typed import Typed, allow_offsets, readable, stream_to
from phicut._data.table import Format, ReadOptions
from phicut._errors import InputError

_STREAM = b"\xff\xff\xff\xff"
_SCHEMA_BYTES = 2**20  # the schema comes first
_UNREAD_TYPES = re.compile(r"\b(run_end_encoded|(large_)?list_view|(dense|sparse)_union)<")


def _check_end(file: InputFile, kind: str, mark: bytes) -> None:
    """Such a file ends with the mark that it begins with."""
    with file.open() as opened:
        opened.seek(max(file.path.stat().st_size - len(mark), 0))
        if file.starts_with(mark) and opened.read() != mark:
            raise InputError(f"{file.name} is {kind} file that is cut short. Copy it again.")


def _check_types(file: InputFile, opener: str) -> None:
    """Polars can read no column of a file that has one of these types."""
    import pyarrow as pa

    try:
        with pa.OSFile(str(file.path)) as opened:
            schema = getattr(pa.ipc, opener)(opened).schema
    except (pa.ArrowException, OSError):  # Polars has types of its own, such as Int128
        return
    if unread := [field for field in schema if _UNREAD_TYPES.search(str(field.type))]:
        raise InputError(
            f"{file.name} is an Arrow file whose column {unread[0].name!r} has a type that phicut "
            f"does not read, {unread[0].type}. Leave it out with: import pyarrow.parquet; "
            f"pyarrow.parquet.write_table(pyarrow.ipc.{opener}({file.name!r}).read_all()"
            f".drop_columns({[field.name for field in unread]}), 'table.parquet')"
        )


def _open_arrow(file: InputFile, options: ReadOptions) -> Typed:
    _check_end(file, "an Arrow", b"ARROW1")
    _check_types(file, "open_stream" if file.starts_with(_STREAM) else "open_file")
    with file.open() as opened:
        allow_offsets(opened.read(_SCHEMA_BYTES))
    if file.starts_with(_STREAM):
        with readable(file.name, OSError):  # which a stream that ends too soon raises
            return Typed(pl.read_ipc_stream(file.path).lazy(), file.name, options)
    return Typed(pl.scan_ipc(file.path, glob=False, hive_partitioning=False), file.name, options)


ARROW = Format(
    "arrow",
    recognises=lambda file: file.starts_with(b"ARROW1") or file.starts_with(_STREAM),
    open=_open_arrow,
    suffixes=(".arrow", ".feather", ".ipc"),
    write=lambda frames, out, _: stream_to(pl.LazyFrame.sink_ipc, frames, out),
    holds=lambda _: True,
)


def _open_parquet(file: InputFile, options: ReadOptions) -> Typed:
    _check_end(file, "a Parquet", b"PAR1")
    with readable(file.name), file.open() as opened:
        allow_offsets(base64.b64decode(pl.read_parquet_metadata(opened).get("ARROW:schema", "")))
    rows = pl.scan_parquet(file.path, glob=False, hive_partitioning=False)
    return Typed(rows, file.name, options)


PARQUET = Format(
    "parquet",
    recognises=lambda file: file.starts_with(b"PAR1"),
    open=_open_parquet,
    suffixes=(".parquet", ".pq"),
    write=lambda frames, out, _: stream_to(pl.LazyFrame.sink_parquet, frames, out),
    holds=lambda _: True,
)
