"""Arrays, frames, files and clusters, each as something that a pass can run on."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import polars as pl

from phicut._arrays import as_column, check_lengths, is_missing
from phicut._data.formats.typed import Typed
from phicut._data.request import Columns
from phicut._data.sources import for_python, opened
from phicut._data.table import Header, ReadOptions, Table
from phicut._errors import InputError
from phicut._labels import native
from phicut._monitor.reading.batches import Plan
from phicut._monitor.reading.passes import Pass, Summary


class Side(NamedTuple):
    """The reference, or the new rows."""

    header: Header
    cluster: Any = None  # its engine, if the header is no table
    frame: Any = None

    def run(self, job: Pass[Summary]) -> Summary:
        if isinstance(self.header, Table):
            return job.of_table(self.header)
        names = [self.header.find(name) for name in job.plan.columns]
        found: Summary | InputError = self.cluster.reduce(self.frame, names, job)
        if isinstance(found, InputError):
            raise found
        return found

    def resolved(self, plan: Plan, *, labelled: bool) -> Plan:
        """With this side's own spellings. New rows may lack labels, weights and groups."""
        header = self.header

        def found(name: str | None, *, needed: bool = labelled) -> Any:
            wanted = name is not None and (needed or name in plan.required or header.has(name))
            return header.find(name) if name is not None and wanted else None

        return plan._replace(
            scores=plan.scores if plan.model else [header.find(name) for name in plan.scores],
            labels=[found(name) for name in plan.labels],
            weights=found(plan.weights or header.weight),
            groups=found(plan.groups),
            period=found(plan.period, needed=True),
        )


@contextlib.contextmanager
def open_side(data: Any, plan: Plan, notes: list[str]) -> Iterator[Side]:
    """Once the block ends, ``notes`` say how a file was read, unless it came as a `Table`."""
    expected = plan.scores if plan.model is None else plan.model._features[:1]
    with opened(data, Columns(None, list(expected))) as (rows, engine):
        if not isinstance(rows, Table):
            cluster: Any = engine
            yield Side(cluster.header_of(rows), cluster, rows)
            return
        table = rows if plan.model is None else plan.model._scored(rows, plan.scores)
        yield Side(table)
        if rows is not data:
            notes += map(for_python, table.notes())


def table_of(columns: Mapping[str, Any], name: str) -> Table:
    """Columns that are in memory, in any container."""
    series = {key: _as_series(values, key) for key, values in columns.items()}
    check_lengths(dict(series))  # type: ignore[arg-type]
    return Typed(pl.DataFrame(series).lazy(), name, ReadOptions(typed_by_hand=False))


def _as_series(values: Any, name: str) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    column = as_column(values, name)
    if column.dtype.kind == "M":
        return pl.Series(column.astype("datetime64[us]"))
    if column.dtype.kind in "biuf":
        return pl.Series(column)
    cells: Sequence[Any] = [None if is_missing(c) else native(c) for c in column.tolist()]
    # Polars would move a time to UTC, and perhaps to another day.
    cells = [c.replace(tzinfo=None) if isinstance(c, datetime) else c for c in cells]
    kinds = {type(cell) for cell in cells} - {type(None)}
    if len(kinds) == 1 or kinds <= {int, float}:
        series = pl.Series(cells, strict=False)
        if series.dtype != pl.Object:
            return series
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
