"""Labelled scores with each row's costs, checked together."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from phicut._arrays import Array, as_number_column, check_lengths, check_paired
from phicut._data.audit import Policy, Raw
from phicut._data.faults import Wording, two_classes
from phicut._data.frames import from_frame
from phicut._data.sample import (
    Columns,
    Sample,
    as_raw,
    column_name,
    group_codes,
    inspect_all,
)
from phicut._data.segments import rows_by_segment
from phicut._labels import Label
from phicut._rules.amounts import Costs, as_amounts, check_amounts
from phicut._rules.threshold import ThresholdRule
from phicut._search.source import ArraySource
from phicut._stats.design import StudyDesign

Stated = Mapping[str, float | str | None]  # each cost's number, or its column's name if it has one


class RawCosts(NamedTuple):
    """As they came."""

    rows: Raw
    costs: Costs
    stated: Stated
    names: tuple[str | None, str | None]  # of the score's column and the label's
    policy: Policy
    wording: Wording
    notes: Callable[[int], tuple[str, ...]]  # is told how many rows were dropped


class CostSample(NamedTuple):
    """Checked rows in memory, and their costs."""

    sample: Sample
    costs: Costs
    stated: Stated
    segments: Mapping[Label, Array] | None  # each one's rows


def raw_costs(columns: Columns, costs: Mapping[str, Any], pos_label: Label, data: Any) -> RawCosts:
    columns, wording = from_frame(data, columns), Wording()
    rows = as_raw(columns, as_number_column(columns.scores, wording.score), wording)
    found: dict[str, Any] = Costs()._asdict() | dict(costs)
    stated, given = dict(found), wording.named(columns)
    for role, cost in costs.items():
        if isinstance(cost, float):
            continue
        stated[role], found[role] = name_of(cost), amounts_of(role, cost, data)
        given[f"the cost {role}"] = column_of(cost, data)
        check_lengths({wording.score: rows.scores, f"the cost {role}": found[role]})
    names = column_name(columns.scores), column_name(columns.labels)
    check_paired(given)
    about = names, Policy(pos_label), wording, lambda dropped: ()
    return RawCosts(rows, Costs(**found), stated, *about)


def name_of(cost: Any) -> str | None:
    return cost if isinstance(cost, str) else column_name(cost)


def column_of(cost: Any, data: Any) -> Any:
    """From a column, or from its name in a frame."""
    named = data is not None and isinstance(cost, str)
    return from_frame(data, Columns(cost, None)).labels if named else cost


def amounts_of(role: str, cost: Any, data: Any) -> Array:
    return as_amounts(role, column_of(cost, data))


def cost_sample(raw: RawCosts, design: StudyDesign, *, one_class_will_do: bool) -> CostSample:
    rows, costs, wording = raw.rows, raw.costs, raw.wording
    policy = replace(raw.policy, one_class_will_do=one_class_will_do)
    if policy.drop_missing:
        for amounts in costs.columns.values():
            rows = rows._replace(scores=np.where(np.isnan(amounts), np.nan, rows.scores))
    batch, kept, audit = inspect_all(rows, policy)
    negative, positive = two_classes(audit, policy, wording)
    if kept is not None:
        rows, costs = rows.rows(kept), costs.rows(kept)

    def locate(row: int) -> str:
        return wording.locate((0, row if kept is None else int(kept[row])))

    for role, amounts in costs.columns.items():
        whose = "" if raw.stated[role] is None else f" (column {raw.stated[role]!r})"
        check_amounts(f"The cost {role}{whose}", amounts, locate, wording.dropping)
    template = ThresholdRule(None, "higher", positive, negative, *raw.names)
    design = design.with_rows(
        batch.weights, rows.groups and group_codes(rows.groups, None, wording)
    )
    notes = raw.notes(audit.dropped)
    sample = Sample(ArraySource(batch), design, template, notes, dropped=audit.dropped)
    segments = None if rows.segments is None else rows_by_segment(rows.segments)
    return CostSample(sample, costs, raw.stated, segments)
