"""Deciding a sample's rows by a fixed capacity, and marking those that its intervals depend on."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from phicut._arrays import Array, check_paired
from phicut._data.arrays import column_of, in_memory
from phicut._data.request import Columns
from phicut._data.sample import Sample
from phicut._errors import InputError
from phicut._messages import Message
from phicut._rules.base import Rule
from phicut._rules.capacity import Capacity, Queue

# The roles of two columns. One has, for each flagged row, how many its period flags, unless chance
# decided that. The other says which rows rank near the last that there was room for.
PLACES, NEAR_EDGE = "places", "near_edge"


def with_numbered_periods(
    columns: Columns, data: Any, capacity: Capacity
) -> tuple[Columns, tuple[str, ...]]:
    """For rows in memory, with notes on what was guessed. A file's reader numbers its own."""
    per = columns.extra_columns.get("per")
    if per is None or not (data is None or in_memory(data)):
        return columns, ()
    from phicut._data.periods import PeriodColumn, period_table

    if isinstance(per, str):
        if data is None:
            raise InputError(f"per names the column {per!r}. Give data=, or the column itself.")
        per = column_of(data, per)
    check_paired({"y_true": columns.labels, "y_score": columns.scores, "per": per})
    table = period_table(per, "per", "the data", per)
    periods = PeriodColumn(table, "per", capacity.every)
    numbers = [periods.read_numbers(frame, start) for start, frame in table.numbered(["per"])]
    return columns.adding(per=np.concatenate(numbers)), table.notes()


def with_queue(
    rule: Rule, sample: Sample, capacity: Capacity, costs: Mapping[str, Any], role: str
) -> Sample:
    """With the decisions in the column ``role``. The rows are ranked as they came."""
    for obstacle in sample.design.as_given.not_row_by_row():
        raise InputError(Message("{top} counts rows, so it cannot be used with {}.", obstacle))
    scores, columns = sample.source.batch.scores, sample.extra_columns
    if (incomplete := sample.incomplete) is not None:
        scores, columns = incomplete.labelling.scores[incomplete.score], incomplete.extra_columns
    amounts = {name: own for name, own in {**costs, **columns}.items() if name in rule._needs.costs}
    periods = columns.get("per", np.zeros(len(scores))).astype(np.intp)
    queue = Queue.of(rule._priorities([scores], amounts), rule._ranking(), periods, capacity.top)
    added = {role: queue.flagged.astype(np.int8), "per": periods}
    columns = {**columns, **added, **_marks(queue, periods, capacity.top)}
    sample = replace(sample, notes=(*sample.notes, *capacity.tie_warnings(queue)))
    if incomplete is None:
        return replace(sample, extra_columns=columns).parted()
    return incomplete._replace(extra_columns=columns).completed(sample, added[role])


def _marks(queue: Queue, periods: Array, top: int) -> dict[str, Array]:
    sizes, taken = np.bincount(periods), np.bincount(periods, queue.flagged)
    full = taken == np.minimum(sizes, top)
    # Enough rows to show the risk at the edge, and few enough for it to change little among them.
    reach = full * np.ceil(np.minimum(taken, sizes - taken) ** (2 / 3))
    return {
        PLACES: queue.flagged * (full * taken)[periods],
        NEAR_EDGE: np.abs(queue.ranks - (top + 0.5)) < reach[periods],
    }
