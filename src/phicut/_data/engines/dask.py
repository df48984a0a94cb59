"""The engine for Dask frames."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from phicut._data.engines.cluster import FAN_IN, Cluster, Partition, SummaryT, Work
from phicut._data.rows import Place
from phicut._data.table import BATCH_ROWS


def _as_polars(frame: Any) -> pl.DataFrame:
    return pl.from_pandas(frame.rename(columns=str), nan_to_null=False)


def _selected(frame: Any, names: Sequence[str]) -> Any:
    """phicut knows the columns by text, and pandas perhaps by numbers."""
    own = {str(name): name for name in frame.columns}
    return frame[[own[name] for name in names]]


def _on_partition(work: Work[SummaryT], frame: Any, part: int) -> SummaryT:
    rows = _as_polars(frame)
    return work.on_table(Partition(rows.iter_slices(BATCH_ROWS), rows.columns), part)


def _merged(work: Work[SummaryT], summaries: Sequence[SummaryT]) -> SummaryT:
    return work.merge(summaries)


class Dask(Cluster):
    """Runs one task a partition, and merges their outcomes in a tree."""

    name = "the Dask frame"

    @staticmethod
    def reduce(frame: Any, names: Sequence[str], work: Work[SummaryT]) -> SummaryT:
        from dask import delayed

        parts = _selected(frame, names).to_delayed()
        # Wrapped, or Dask would take the work apart and copy it into each task.
        shared = delayed(work.for_cluster(len(parts)), traverse=False)
        tasks = [delayed(_on_partition)(shared, part, at) for at, part in enumerate(parts)]
        while len(tasks) > 1:
            runs = range(0, len(tasks), FAN_IN)
            tasks = [delayed(_merged)(shared, tasks[at : at + FAN_IN]) for at in runs]
        outcome: SummaryT = tasks[0].compute()
        return outcome

    def locate(self, place: Place) -> str:
        # Reading fewer columns may have joined partitions, so count from the start.
        earlier = _selected(self.frame, self.names.names()).to_delayed()[: place[0]]
        row = place[1] + sum(part.shape[0].compute() for part in earlier)
        sizes, at = list(self.frame.map_partitions(len).compute()), 0
        while row >= sizes[at]:
            row, at = row - sizes[at], at + 1
        return f"row {row:,} of partition {at:,} (counting from 0)"

    def _head(self, rows: int) -> pl.DataFrame:
        first = _selected(self.frame, self.names.names()).partitions[0].to_delayed()[0]
        return _as_polars(first.head(rows).compute())
