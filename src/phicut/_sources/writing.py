"""Writing a table's rows again, with more columns."""

import contextlib
import gzip
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, cast

import polars as pl

from phicut._files import whole_file
from phicut._sources.safe_text import defused
from phicut._sources.table import Decide, Table


def write_extended(
    table: Table, out: Path | None, needed: Sequence[str], added: Sequence[str], decide: Decide
) -> None:
    """Write to ``out`` in the format that its name implies, or else to standard output."""
    parquet = out is not None and out.suffix.lower() == ".parquet"
    with _opened(out) as file:
        if parquet:
            pl.concat(_extended(table, decide)).write_parquet(file)
        elif table.format == "csv":
            table.copy_adding(file, needed, added, decide)
        else:
            frames = _extended(table, lambda frame, start: defused(decide(frame, start)))
            for index, frame in enumerate(frames):
                file.write(frame.write_csv(include_header=index == 0).encode())


def _extended(table: Table, decide: Decide) -> Iterator[pl.DataFrame]:
    start = 0
    for frame in table.frames(table.columns):
        yield frame.hstack(decide(frame, start))
        start += frame.height


@contextlib.contextmanager
def _opened(out: Path | None) -> Iterator[BinaryIO]:
    if out is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with whole_file(out) as file:
        if out.suffix.lower() != ".gz":
            yield file
        else:
            with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                yield cast(BinaryIO, packed)
