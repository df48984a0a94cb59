"""Tables whose columns have types: Parquet, Arrow and Polars' own frames."""

import contextlib
from collections.abc import Collection, Iterator, Sequence

import polars as pl

from phicut._errors import InputError
from phicut._sources.table import BATCH_ROWS, ReadOptions, Table


@contextlib.contextmanager
def readable(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"Cannot read {name}: {cause}. Check it, or save it again.") from None


class Typed(Table):
    def __init__(self, rows: pl.LazyFrame, name: str, format: str, options: ReadOptions) -> None:
        self.rows, self.format = rows, format
        with readable(name):
            super().__init__(name, rows.collect_schema().names(), options)

    def frames(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        wanted = self.rows.select(pl.nth(self.columns.index(name)) for name in dict.fromkeys(names))
        with readable(self.name):
            yield from (f for f in wanted.collect_batches(chunk_size=BATCH_ROWS) if f.height)
