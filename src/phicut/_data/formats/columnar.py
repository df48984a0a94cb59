"""Parquet, and Arrow as a file or as a stream."""

import base64

import polars as pl

from phicut._data.formats.file import InputFile
from phicut._data.formats.typed import Typed, allow_offsets, readable, stream_to
from phicut._data.table import Format, ReadOptions

_STREAM = b"\xff\xff\xff\xff"
_SCHEMA_BYTES = 2**20  # the schema comes first


def _open_arrow(file: InputFile, options: ReadOptions) -> Typed:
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
