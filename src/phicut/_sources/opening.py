"""Telling what a file is from its first bytes."""

import polars as pl

from phicut._files import PathLike
from phicut._sources.delimited import Delimited
from phicut._sources.origin import Origin
from phicut._sources.table import ReadOptions, Table
from phicut._sources.text import Text
from phicut._sources.typed import Typed


def open_table(path: PathLike, options: ReadOptions) -> Table:
    origin = Origin(path)
    if origin.start(4) == b"PAR1":
        return Typed(pl.scan_parquet(origin.path, glob=False), origin.name, "parquet", options)
    return Delimited(Text(origin, options.encoding), options)
