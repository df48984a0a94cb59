"""Writing Arrow tables as Parquet or Arrow files, and telling why Polars' own writing failed."""

import contextlib
import io
import itertools
from collections.abc import Iterator
from typing import Any, BinaryIO, cast

from phicut._errors import InputError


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


@contextlib.contextmanager
def watched(out: BinaryIO) -> Iterator[BinaryIO]:
    """Raise a file's own error, such as a full disk, which Polars hides in one of its own."""
    failures: list[OSError] = []

    class Watched(io.RawIOBase):
        def write(self, content: Any) -> int:
            try:
                return out.write(content)
            except OSError as error:
                failures.append(error)
                raise

    try:
        yield cast(BinaryIO, Watched())
    finally:
        if failures:
            raise failures[0] from None
