"""The one pass over the reference, which keeps it, and the one over the new rows, which counts."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

import numpy as np

from phicut._data.engines.cluster import Partition
from phicut._data.sources import check_loaded
from phicut._data.table import Table
from phicut._errors import InputError
from phicut._labels import Label
from phicut._monitor.histograms import Binning, Histogram
from phicut._monitor.reading.batches import Part, PeriodBatch, Plan, read_batches
from phicut._monitor.reading.classes import numbered
from phicut._monitor.reading.periods import check_count
from phicut._rules.scale import Extent

Summary = TypeVar("Summary")
ByPeriod = dict[Label, list[Histogram]]  # one for each output of the rule
_MOST_BYTES = 2**29  # of histograms


@dataclass(frozen=True)
class Pass(ABC, Generic[Summary]):
    """It runs on a table, or on a cluster, whose workers hand back bad input as a value."""

    plan: Plan

    @abstractmethod
    def of_table(self, table: Table) -> Summary: ...

    @abstractmethod
    def joined(self, summaries: Iterable[Summary]) -> Summary: ...

    def for_cluster(self, n_partitions: int) -> Self:
        return self

    def on_table(self, table: Table, part: int = 0) -> Summary | InputError:
        try:
            return self.joined(map(self.of_table, self._each_batch(table, part)))
        except InputError as error:
            return InputError(str(error))

    def merge(self, outcomes: Sequence[Any]) -> Summary | InputError:
        try:
            errors = [outcome for outcome in outcomes if isinstance(outcome, InputError)]
            return errors[0] if errors else self.joined(outcomes)
        except InputError as error:
            return InputError(str(error))

    def _each_batch(self, partition: Table, part: int) -> Iterator[Table]:
        """A partition can be read only once, but a column of dates looks ahead."""
        for at, frame in enumerate(partition.frames(partition.columns)):
            table: Table = Partition([frame], partition.columns)
            table.name = f"batch {at + 1:,} of partition {part:,}"
            model = self.plan.model
            yield table if model is None else model._scored(table, self.plan.scores)


@dataclass(frozen=True)
class Keeping(Pass[list[list[Part]]]):
    """Gives each batch's parts."""

    def of_table(self, table: Table) -> list[list[Part]]:
        batches = read_batches(table, self.plan, strict=not table.options.drop_missing)
        return self.joined([batch.parts] for batch in batches)

    def joined(self, summaries: Iterable[list[list[Part]]]) -> list[list[Part]]:
        kept: list[list[Part]] = []
        for summary in summaries:
            kept += summary
            entries = sum(len(parts) * len(parts[0].lacking) for parts in kept)
            check_loaded(100 * entries, "the reference")
        return kept


@dataclass(frozen=True)
class Counting(Pass[ByPeriod]):
    layouts: Sequence[Binning]
    classes: Sequence[Sequence[Label]]

    def of_table(self, table: Table) -> ByPeriod:
        batches = read_batches(table, self.plan, strict=False)
        return self.joined(summary for batch in batches for summary in self._counted(batch))

    def joined(self, summaries: Iterable[ByPeriod]) -> ByPeriod:
        total: ByPeriod = {}
        for summary in summaries:
            for period, own in summary.items():
                if period in total:
                    total[period] = list(map(Histogram.merged, total[period], own))
                    continue
                total[period] = own
                check_count(len(total), self.plan.period or "")
                if len(total) * sum(each.nbytes for each in own) > _MOST_BYTES:
                    raise InputError(
                        f"{len(total):,} periods are too many for so many classes or labels. "
                        "Use longer periods, or fewer labels."
                    )
        return total

    def _counted(self, batch: PeriodBatch) -> Iterator[ByPeriod]:
        parts = [
            (p.rows._replace(classes=p.labels and numbered(p.labels, own, batch.locate)), p.lacking)
            for p, own in zip(batch.parts, self.classes, strict=True)
        ]
        extents = [part.extent for part in batch.parts]
        for period, index in _rows_by_period(batch):
            histograms = []
            for (rows, lacking), layout, extent in zip(parts, self.layouts, extents, strict=True):
                own, left_out = rows.take(index), lacking[index]
                absent = left_out if own.weights is None else left_out | (own.weights == 0)
                own = own.take(~absent) if absent.any() else own
                histograms.append(layout.count(own, int(left_out.sum()))._replace(extent=extent))
            extents = [Extent()] * len(extents)  # they are the batch's, and so count once
            yield {period: histograms}


def _rows_by_period(batch: PeriodBatch) -> Iterator[tuple[Label, Any]]:
    if batch.periods is None:
        yield None, slice(None)
        return
    codes, values = batch.periods
    periods = {period: at for at, period in enumerate(dict.fromkeys(values))}
    # Short integers are sorted in linear time.
    kind = np.min_scalar_type(len(periods))
    places = np.array([periods[value] for value in values], kind)[codes]
    ends = np.bincount(places, minlength=len(periods)).cumsum()
    yield from zip(periods, np.split(np.argsort(places, kind="stable"), ends[:-1]), strict=False)
