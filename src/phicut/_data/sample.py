"""Labelled scores, checked and ready for the search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from phicut._arrays import Array, as_column, as_number_column, check_lengths, check_paired
from phicut._containers import is_bfloat16
from phicut._data.audit import Audit, Coded, Policy, Raw, coded, inspect
from phicut._data.faults import Wording, two_classes
from phicut._data.segments import as_segments, rows_by_segment
from phicut._errors import InputError
from phicut._labels import Label
from phicut._rules.scale import look_like_probabilities
from phicut._rules.threshold import ThresholdRule, in_bfloat16
from phicut._search.cells import Batch
from phicut._search.focus import Focus
from phicut._search.source import ArraySource, in_threads, thread_shares
from phicut._stats.design import StudyDesign
from phicut._stats.study import Study

_BLOCK = 2**21  # rows checked at once, which bounds the temporary arrays


@dataclass(frozen=True, eq=False)
class Sample(Study):
    """Checked rows with one score each, wherever they lie."""

    rule_template: ThresholdRule  # the labels and column names, with no threshold yet
    notes: tuple[str, ...] = ()  # what was guessed about a file
    bfloat16: bool = False  # whether the scores came in that type
    dropped: int = 0  # rows, for a missing value
    segments: Mapping[Label, "Sample"] | None = None
    segment_column: str | None = None  # the name of their column, where it has one

    def parted(self, segments: Coded | None, column: str | None = None) -> "Sample":
        """With a sample for each segment. Its own rows must be in memory."""
        if segments is None:
            return self
        parts = {value: self._of_rows(rows) for value, rows in rows_by_segment(segments).items()}
        return self.with_segments(parts, column)

    def with_segments(self, parts: Mapping[Label, "Sample"], column: str | None) -> "Sample":
        within = {v: replace(part, design=part.design_within(self)) for v, part in parts.items()}
        return replace(self, segments=within, segment_column=column)

    def _of_rows(self, rows: Array) -> "Sample":
        design = self.design.of_rows(rows)
        scores, positive, _ = self.source.batch
        source = ArraySource(Batch(scores[rows], positive[rows], design.weights), self.source.focus)
        return Sample(source, design, self.rule_template, bfloat16=self.bfloat16)

    @cached_property
    def probabilities(self) -> bool | None:
        """Whether the scores are probabilities, as a rule that is tuned on them records it."""
        cells = self.source.survey
        return look_like_probabilities(np.append(cells.low, cells.high), cells.rows.sum())

    def rule(self, threshold: float | None, direction: str) -> ThresholdRule:
        """A rule that was tuned on these rows."""
        known = self.probabilities
        rule = replace(
            self.rule_template, threshold=threshold, direction=direction, probabilities=known
        )
        return in_bfloat16(rule) if self.bfloat16 else rule


def as_labels(values: Any, name: str) -> Array | Coded:
    column = as_column(values, name)
    try:
        return coded(column) if column.dtype.kind in "OT" else column
    except TypeError:
        raise InputError(f"{name} must hold one number or text a row, not lists.") from None


def column_name(values: Any) -> str | None:
    name = getattr(values, "name", None)
    return name if isinstance(name, str) and name else None


class Columns(NamedTuple):
    """The data arguments of a public function: arrays, or names of columns."""

    labels: Any
    scores: Any
    weights: Any = None
    groups: Any = None
    by: Any = None


def from_arrays(
    columns: Columns,
    design: StudyDesign,
    policy: Policy,
    wording: Wording,
    focus: Focus | None = None,
) -> Sample:
    check_paired(wording.named(columns))
    raw = as_raw(columns, as_number_column(columns.scores, wording.score), wording)
    # The first pass meets any NaN anyway, so looking for one beforehand would waste a read.
    batch, kept, audit = inspect_all(raw, replace(policy, trust_scores=True))
    source = ArraySource(batch, focus)
    if audit.faults or (len(batch.scores) and source.survey.holds_nan):
        audit = inspect_all(raw, policy)[2]
    negative, positive = two_classes(audit, policy, wording)
    names = column_name(columns.scores), column_name(columns.labels)
    template = ThresholdRule(None, "higher", positive, negative, *names)
    design = design.with_rows(batch.weights, raw.groups and group_codes(raw.groups, kept, wording))
    sample = Sample(source, design, template, (), is_bfloat16(columns.scores))
    return sample.parted(
        (raw if kept is None else raw.rows(kept)).segments, column_name(columns.by)
    )


def as_raw(columns: Columns, scores: Array, wording: Wording) -> Raw:
    labels = as_labels(columns.labels, wording.label)
    weights = None if columns.weights is None else as_number_column(columns.weights, wording.weight)
    groups = None if columns.groups is None else coded(as_labels(columns.groups, wording.group))
    segments = None if columns.by is None else as_segments(columns.by, wording.segment)
    check_lengths(
        {
            wording.label: labels.codes if isinstance(labels, Coded) else labels,
            wording.score: scores,
            wording.weight: weights,
            wording.group: None if groups is None else groups.codes,
            wording.segment: None if segments is None else segments.codes,
        }
    )
    return Raw(labels, scores, weights, groups, segments)


def group_codes(groups: Coded, kept: Array | None, wording: Wording) -> Array:
    codes = groups.codes if kept is None else groups.codes[kept]
    if codes.min() == codes.max():
        raise InputError(
            f"{wording.group} has one group, and resampling needs several. Name each row's "
            "patient or customer, or leave the groups out."
        )
    return codes


def inspect_all(raw: Raw, policy: Policy) -> tuple[Batch, Array | None, Audit]:
    """`inspect` rows in memory, in threads, copying them only if some must be left out."""
    positive = np.empty(len(raw.scores), dtype=bool)
    thinned: list[tuple[slice, Array]] = []

    def inspect_share(share: slice) -> Audit:
        audit = Audit()
        for start in range(share.start, share.stop, _BLOCK):
            block = slice(start, min(start + _BLOCK, share.stop))
            batch, kept, found = inspect(raw.rows(block), policy, (0, start), positive[block])
            audit.absorb(found)
            if kept is not None:
                positive[start + kept] = batch.positive
                thinned.append((block, start + kept))
        return audit

    audit = merged(in_threads(inspect_share, thread_shares(len(positive))))
    batch = Batch(raw.scores, positive, raw.weights)
    if not thinned:
        return batch, None, audit
    sound = np.ones(len(positive), dtype=bool)
    for block, kept in thinned:
        sound[block] = False
        sound[kept] = True
    return batch.rows(sound), np.flatnonzero(sound), audit


def merged(audits: Sequence[Audit]) -> Audit:
    total = Audit()
    for audit in audits:
        total.absorb(audit)
    return total
