"""Tables whose columns have types: Parquet, Arrow and Polars' own frames."""

import contextlib
import itertools
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, BinaryIO, cast

import polars as pl

from phicut._data.table import ReadOptions, Table, batch_rows
from phicut._errors import InputError, excerpt

_RAISES_IN_BATCHES = tuple(map(int, pl.__version__.split(".")[:2])) >= (1, 38)
_END = "phicut_end_of_rows"


@contextlib.contextmanager
def readable(name: str, *also: type[Exception], verb: str = "read") -> Iterator[None]:
    """Turn an error of Polars, or of these other kinds, into one that names the file."""
    kinds: tuple[type[BaseException], ...]
    kinds = pl.exceptions.PolarsError, pl.exceptions.PanicException, *also
    try:
        yield
    except kinds as error:
        cause = str(error).partition("\n")[0]
        remedy = "Check it, or save it again"
        if lacking := re.search(r"Arrow datatype (.+) not supported by Polars", cause):
            cause = f"Polars {pl.__version__} cannot read a column of the type {lacking[1]}"
            remedy = "Upgrade Polars, or save it without that column"
        raise InputError(f"Cannot {verb} {name}: {cause}. {remedy}.") from None


def allow_offsets(schema: bytes) -> None:
    """Polars panics at a time zone such as +05:30 in an Arrow schema, unless this is set."""
    if re.search(rb"\x06\0\0\0[+-]\d\d:\d\d", schema):
        os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")


class Typed(Table):
    """A lazy Polars frame, collected batch by batch."""

    def __init__(self, rows: pl.LazyFrame, name: str, options: ReadOptions) -> None:
        with readable(name):
            self.rows, self.types = rows, rows.collect_schema()
        super().__init__(name, list(self.types), options)
        for at, (column, kind) in enumerate(self.types.items()):
            # Polars can hold times at a fixed offset, but not show them.
            if isinstance(kind, pl.Datetime) and (kind.time_zone or "").startswith(("+", "-")):
                self.rows = self.rows.with_columns(pl.nth(at).dt.convert_time_zone("UTC"))
                self.types = self.rows.collect_schema()
                self.guess("the times of {!r} in UTC, not at {}", column, kind.time_zone)

    def frames(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        # By position, since Polars would read some names as patterns.
        chosen = self.rows.select(pl.nth(self.places[name]) for name in dict.fromkeys(names))
        with readable(self.name):
            # Batches of Polars' own size need no copying.
            for frame in _batches(chosen):
                yield from frame.iter_slices(batch_rows(len(names)))


def _batches(rows: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """Old versions of Polars end them at an error and raise none, so there a row marks the end."""
    if _RAISES_IN_BATCHES:
        yield from rows.collect_batches()
        return
    for frame in pl.concat([rows, pl.LazyFrame({_END: [True]})], how="diagonal").collect_batches():
        if frame[_END].any():
            yield frame[:-1, :-1]
            return
        yield frame[:, :-1]
    rows.sink_batches(lambda _: None)  # which meets the error again, and raises it
    raise pl.exceptions.ComputeError("its rows ended early")


def stream_to(sink: Callable[..., Any], frames: Iterator[pl.DataFrame], out: BinaryIO) -> None:
    """Write batches with a sink of `polars.LazyFrame`, without holding them all."""
    from polars.io.plugins import register_io_source

    first = next(frames)
    failures: list[Exception] = []

    def batches(*_: Any) -> Iterator[pl.DataFrame]:
        try:
            for frame in itertools.chain([first], frames):
                if frame.schema != first.schema:
                    raise InputError("The files' columns differ in type. Apply to each apart.")
                yield frame
        except Exception as error:  # Polars would hide it in an error of its own
            failures.append(error)

    sink(register_io_source(batches, schema=first.schema), out)
    if failures:
        raise failures[0]


def as_lazy(data: Any) -> pl.LazyFrame:
    """A table of another library."""
    from narwhals.stable.v2.dependencies import is_duckdb_relation

    if isinstance(data, pl.LazyFrame):
        return data
    if is_duckdb_relation(data):
        try:
            return cast(pl.LazyFrame, data.pl(lazy=True))
        except TypeError:
            raise InputError(
                "Reading a relation in batches needs DuckDB 1.4 or later. Upgrade DuckDB, or pass "
                "relation.pl(), which holds all the rows in memory."
            ) from None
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
