"""The engine for Spark frames."""

import itertools
import pickle
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from phicut._data.engines.cluster import FAN_IN, Cluster, Partition, SummaryT, Work
from phicut._data.engines.passes import Job, Outcome
from phicut._data.engines.spark_counts import count_by_bin, has_plain_numbers, quoted, rows_in
from phicut._data.rows import Place
from phicut._data.table import BATCH_ROWS, Header
from phicut._errors import InputError, needs_extra


class Spark(Cluster):
    """Counts in the JVM where it can. Other work maps over each partition's Arrow batches."""

    name = "the Spark frame"

    @classmethod
    def header_of(cls, frame: Any) -> Header:
        # A managed cluster brings its own Spark, whatever version the extra asks for.
        if not hasattr(type(frame), "toArrow"):
            raise InputError(
                "Reading a Spark frame needs Spark 4.0 or later. Upgrade Spark, or write the "
                "columns to Parquet and pass that folder."
            )
        return super().header_of(frame)

    def run(self, job: Job) -> Outcome:
        scan, names = job.scan, self.names.names()
        frame = _selected(self.frame, names)
        if scan.grid is None or not has_plain_numbers(frame, job):
            return super().run(job)
        with needs_extra("spark"):
            if not (scan.by_score or scan.keeps_all) and (outcome := count_by_bin(frame, job)):
                return outcome
        if scan.grid.covers_all:
            return super().run(job)
        near = rows_in(frame, self.names.scores, scan.grid, scan.dtype)
        return self.reduce(near, names, job)._replace(checksum=None)

    @staticmethod
    def reduce(frame: Any, names: Sequence[str], work: Work[SummaryT]) -> SummaryT:
        with needs_extra("spark"):
            import pyarrow as pa
            from pyspark import TaskContext

        n_partitions = _partitions(frame)
        work = work.for_cluster(max(n_partitions, 1))

        def message(part: int, outcome: SummaryT) -> Any:
            return pa.record_batch({"part": [part], "outcome": [pickle.dumps(outcome)]})

        def received(messages: Any) -> SummaryT:
            return work.merge([pickle.loads(each) for each in messages["outcome"].to_pylist()])

        def on_partition(batches: Iterator[Any]) -> Iterator[Any]:
            part = TaskContext.get().partitionId()
            yield message(part, work.on_table(Partition(_joined(batches, names), names), part))

        def on_group(messages: Any) -> Any:
            return pa.Table.from_batches([message(messages["part"][0].as_py(), received(messages))])

        schema = "part long, outcome binary"
        # mapInArrow cannot find a column whose name holds a dot.
        plain = _selected(frame, names).toDF(*(f"c{at}" for at in range(len(names))))
        messages = plain.mapInArrow(on_partition, schema)
        for groups in (FAN_IN**3, FAN_IN**2, FAN_IN):
            if n_partitions > groups:
                key = (messages["part"] % groups).alias("group")
                messages = messages.groupBy(key).applyInArrow(on_group, schema)
        return received(messages.toArrow())

    def locate(self, place: Place) -> str:
        from pyspark.errors import AnalysisException
        from pyspark.sql import functions

        where = f"row {place[1]:,} of partition {place[0]:,} (counting from 0)"
        file = functions.input_file_name().alias("file")
        try:
            marked = self.frame.select(file, functions.spark_partition_id().alias("part"))
            found = marked.where(marked["part"] == place[0]).offset(place[1]).first()
        except AnalysisException:  # a joined row comes from several files, and Spark names none
            return where
        return f"{where}, in {found['file']}" if found and found["file"] else where

    def _head(self, rows: int) -> pl.DataFrame:
        return pl.DataFrame(_selected(self.frame, self.names.names()).limit(rows).toArrow())


def _selected(frame: Any, names: Sequence[str]) -> Any:
    return frame.select(*map(quoted, names))


def _partitions(frame: Any) -> int:
    try:
        return int(frame.rdd.getNumPartitions())
    except (AttributeError, NotImplementedError):  # Spark Connect does not tell
        return FAN_IN**3


def _joined(batches: Iterator[Any], names: Sequence[str]) -> Iterator[pl.DataFrame]:
    """Spark's batches are too small to count quickly: 32 of its usual 10,000 rows make one."""
    import pyarrow as pa

    while some := list(itertools.islice(batches, 32)):
        rows = pa.Table.from_batches(some).rename_columns(list(names))
        yield from pl.DataFrame(rows).iter_slices(BATCH_ROWS)
