"""What Dask and Spark share. Each partition does the job where it lies; only summaries travel."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, Protocol, TypeVar

import polars as pl

from phicut._data.audit import Inspected
from phicut._data.batches import checked_batches
from phicut._data.engines.passes import Engine, Job, Outcome
from phicut._data.request import Columns
from phicut._data.rows import Policy
from phicut._data.table import Header, ReadOptions, Table
from phicut._errors import refusal

FAN_IN = 16  # summaries merged by one task: few rounds, and about 16 MB held at once
_HEAD_ROWS = 2**18  # enough to plan the first pass by, and a few megabytes to fetch
_OF_A_FRAME = ReadOptions(typed_by_hand=False)


SummaryT = TypeVar("SummaryT")


class Work(Protocol[SummaryT]):
    """What a cluster can do: summarise each partition, and merge the summaries."""

    def for_cluster(self, n_partitions: int) -> "Work[SummaryT]": ...
    def on_table(self, table: Table, part: int = 0) -> SummaryT: ...
    def merge(self, outcomes: Sequence[SummaryT]) -> SummaryT: ...


class Partition(Table):
    """The batches of one partition."""

    def __init__(self, batches: Iterable[pl.DataFrame], names: Sequence[str]) -> None:
        super().__init__("a partition", names, _OF_A_FRAME)
        self.batches = batches

    def frames(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        return iter(self.batches)


class Cluster(Engine):
    """An engine whose rows are in a distributed ``frame``."""

    name: str

    def __init__(self, frame: Any, columns: Columns, policy: Policy) -> None:
        super().__init__(self.header_of(frame), columns, policy)
        self.frame = frame

    @classmethod
    def header_of(cls, frame: Any) -> Header:
        return Header(cls.name, [str(name) for name in frame.columns], _OF_A_FRAME)

    @staticmethod
    @abstractmethod
    def reduce(frame: Any, names: Sequence[str], work: Work[SummaryT]) -> SummaryT:
        """Do the work on these columns of every partition."""

    def run(self, job: Job) -> Outcome:
        return self.reduce(self.frame, self.names.names(), job)

    def first_rows(self, most_bytes: int) -> tuple[list[Inspected], bool]:
        head = self._head(_HEAD_ROWS)
        for name, kind in head.schema.items():
            if name != self.names.labels and not (kind.is_numeric() or kind == pl.Boolean):
                raise refusal(f"Column {name!r} of {self.name} holds {kind}.", "Make it numeric.")
        batches = checked_batches(Partition([head], head.columns), self.names, self.origin.policy)
        return [next(batches)], False

    @abstractmethod
    def _head(self, rows: int) -> pl.DataFrame:
        """Fetch the named columns of the first rows."""
