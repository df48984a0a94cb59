"""Several rival scores of the same rows, checked together."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from phicut._arrays import Array, as_number_column, check_lengths
from phicut._containers import is_bfloat16
from phicut._data.audit import Policy, Raw
from phicut._data.faults import Wording, two_classes
from phicut._data.sample import (
    Columns,
    Sample,
    as_raw,
    column_name,
    group_codes,
    inspect_all,
)
from phicut._errors import excerpt
from phicut._labels import Label
from phicut._rules.amounts import check_amounts
from phicut._rules.threshold import ThresholdRule
from phicut._search.focus import Focus
from phicut._search.source import ArraySource
from phicut._stats.design import StudyDesign


class RawRivals(NamedTuple):
    """As they came."""

    scores: Mapping[str, Array]
    rest: Raw  # whose own scores are not used
    label_column: str | None
    policy: Policy
    wording: Wording
    notes: Callable[[int], tuple[str, ...]]  # is told how many rows were dropped
    bfloat16: Collection[str] = ()
    amounts: Mapping[str, Array] = {}  # the costs that vary by row


def raw_rivals(columns: Columns, pos_label: Label) -> RawRivals:
    """``columns.scores`` maps each name to its scores."""
    given: Mapping[str, Any] = columns.scores
    scores = {name: as_number_column(values, _called(name)) for name, values in given.items()}
    check_lengths({_called(name): column for name, column in scores.items()})
    rest = as_raw(columns, next(iter(scores.values())), Wording(score="each score"))
    coarse = [name for name, values in given.items() if is_bfloat16(values)]
    about = column_name(columns.labels), Policy(pos_label), Wording()
    return RawRivals(scores, rest, *about, lambda dropped: (), coarse)


def rival_samples(
    raw: RawRivals, design: StudyDesign, focuses: Mapping[str, Focus]
) -> tuple[dict[str, Sample], dict[str, Array]]:
    """Also return the amounts. A row that lacks any number is dropped, or refused, for all."""
    gaps, wording = np.zeros(len(raw.rest.scores), np.float32), raw.wording
    needed = {_called(name): column for name, column in raw.scores.items()}
    needed |= {f"The cost {role}": column for role, column in raw.amounts.items()}
    check_lengths(dict(needed))
    for name, column in reversed(list(needed.items())):
        if (missing := np.isnan(column)).any():
            gaps[missing], wording = np.nan, replace(wording, score=name)
            if not raw.policy.drop_missing:
                gaps[~missing] = 0  # so that the error counts this score's rows
    shared, kept, audit = inspect_all(raw.rest._replace(scores=gaps), raw.policy)
    negative, positive = two_classes(audit, raw.policy, wording)
    codes = raw.rest.groups and group_codes(raw.rest.groups, kept, wording)
    design = design.with_rows(shared.weights, codes)
    notes, samples = raw.notes(audit.dropped), {}
    for name, column in raw.scores.items():
        batch = shared._replace(scores=column if kept is None else column[kept])
        template = ThresholdRule(None, "higher", positive, negative, name, raw.label_column)
        source = ArraySource(batch, focuses[name])
        samples[name] = Sample(source, design, template, notes, name in raw.bfloat16, audit.dropped)
    amounts = {role: own if kept is None else own[kept] for role, own in raw.amounts.items()}
    for role, own in amounts.items():
        check_amounts(f"The cost {role}", own)
    return samples, amounts


def _called(name: str) -> str:
    return f"The score {excerpt(name)}"
