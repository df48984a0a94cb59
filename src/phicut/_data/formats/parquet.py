"""Parquet."""

import base64

import polars as pl

from phicut._data.formats.file import InputFile
from phicut._data.formats.typed import Typed, allow_offsets, readable, stream_to
from phicut._data.table import Format, ReadOptions


def _open(file: InputFile, options: ReadOptions) -> Typed:
    with readable(file.name), file.open() as opened:
        allow_offsets(base64.b64decode(pl.read_parquet_metadata(opened).get("ARROW:schema", "")))
    rows = pl.scan_parquet(file.path, glob=False, hive_partitioning=False)
    return Typed(rows, file.name, options)


PARQUET = Format(
    "parquet",
    recognises=lambda file: file.starts_with(b"PAR1"),
    open=_open,
    suffixes=(".parquet", ".pq"),
    write=lambda frames, out, _: stream_to(pl.LazyFrame.sink_parquet, frames, out),
    holds=lambda _: True,
)
