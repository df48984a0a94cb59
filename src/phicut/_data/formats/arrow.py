"""Arrow, as a file or as a stream."""

import polars as pl

from phicut._data.formats.file import InputFile
from phicut._data.formats.typed import Typed, allow_offsets, readable, stream_to
from phicut._data.table import Format, ReadOptions

_STREAM = b"\xff\xff\xff\xff"
_SCHEMA_BYTES = 2**20  # the schema comes first


def _open(file: InputFile, options: ReadOptions) -> Typed:
    with file.open() as opened:
        allow_offsets(opened.read(_SCHEMA_BYTES))
    if file.starts_with(_STREAM):
        with readable(file.name, also=OSError):  # which a stream that ends too soon raises
            return Typed(pl.read_ipc_stream(file.path).lazy(), file.name, options)
    return Typed(pl.scan_ipc(file.path, glob=False, hive_partitioning=False), file.name, options)


ARROW = Format(
    "arrow",
    recognises=lambda file: file.starts_with(b"ARROW1") or file.starts_with(_STREAM),
    open=_open,
    suffixes=(".arrow", ".feather", ".ipc"),
    write=lambda frames, out, _: stream_to(pl.LazyFrame.sink_ipc, frames, out),
    holds=lambda _: True,
)
