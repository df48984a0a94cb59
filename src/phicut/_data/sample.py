"""Labelled scores, checked and ready for the search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from phicut._arrays import Array
from phicut._data.audit import Audit, inspect_all
from phicut._data.faults import two_classes
from phicut._data.request import MAIN_ROLES
from phicut._data.rows import Rows, take
from phicut._data.segments import rows_by_segment
from phicut._errors import InputError
from phicut._labels import Label
from phicut._rules.scale import look_like_probabilities
from phicut._rules.threshold import ThresholdRule, in_bfloat16
from phicut._search.cells import Batch
from phicut._search.focus import Focus
from phicut._search.source import ArraySource, Source
from phicut._stats.design import StudyDesign
from phicut._stats.study import Study


@dataclass(frozen=True, eq=False)
class Sample(Study):
    """Checked rows with one score each, wherever they lie."""

    rule_template: ThresholdRule  # the labels and column names, with no threshold yet
    notes: tuple[str, ...] = ()  # what was guessed about a file
    bfloat16: bool = False  # whether the scores came in that type
    dropped: int = 0  # rows, for a missing value
    segments: Mapping[Label, "Sample"] | None = None
    extra_columns: Mapping[str, Any] = field(default_factory=dict)  # of rows that are in memory
    extra_names: Mapping[str, str | None] = field(default_factory=dict)  # of those columns

    @property
    def segment_column(self) -> str | None:
        return self.extra_names.get("by")

    def rescored(self, scores: Array) -> "Sample":
        """The same rows, which must be in memory, with other scores such as a rule's decisions."""
        source = ArraySource(self.source.batch._replace(scores=scores))
        other = replace(self, source=source, bfloat16=False)
        return other if self.segments is None else other.parted()

    def parted(self) -> "Sample":
        """With a sample for each segment, if its rows have segments."""
        if (segments := self.extra_columns.get("by")) is None:
            return self
        parts = {value: self._of_rows(rows) for value, rows in rows_by_segment(segments).items()}
        return self.with_segments(parts)

    def with_segments(self, parts: Mapping[Label, "Sample"]) -> "Sample":
        within = {v: replace(part, design=part.design_within(self)) for v, part in parts.items()}
        return replace(self, segments=within)

    def part(self, source: Source, design: StudyDesign, **extra_columns: Any) -> "Sample":
        """Some of its rows. What is to be said of them all is not said of these."""
        shared: Any = {"bfloat16": self.bfloat16, "extra_columns": extra_columns}
        return Sample(source, design, self.rule_template, **shared)

    def _of_rows(self, rows: Array) -> "Sample":
        design = self.design.of_rows(rows)
        scores, positive, _ = self.source.batch
        source = ArraySource(Batch(scores[rows], positive[rows], design.weights), self.source.focus)
        extra = {role: take(own, rows) for role, own in self.extra_columns.items() if role != "by"}
        return self.part(source, design, **extra)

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


def samples_of(
    rows: Rows, design: StudyDesign, focuses: Sequence[Focus | None] | None = None
) -> list[Sample]:
    """Check rows in memory, for a sample of each score. A row that lacks one is in none."""
    # A lone score's first pass meets any NaN anyway, so looking beforehand would waste a read.
    trusting = len(rows.scores) == 1 and not rows.origin.policy.drop_missing
    sound, audit, _ = inspect_all(rows, trust_scores=trusting)
    focuses = focuses or [None] * len(rows.scores)
    sources = [ArraySource(sound.batch(at), focus) for at, focus in enumerate(focuses)]
    if trusting and (audit.faults or (len(sound) and sources[0].survey.holds_nan)):
        audit = inspect_all(rows).audit
    return assemble(sources, sound, audit, design)


def assemble(
    sources: Sequence[Source], rows: Rows, audit: Audit, design: StudyDesign
) -> list[Sample]:
    """Refuse the rows if they have a fault, and otherwise make a sample of each score's source.

    ``rows`` are the inspected ones that the sources hold in memory, which may be only some.
    """
    origin = rows.origin
    negative, positive = two_classes(audit, origin)
    design, notes = design_of(rows, design), origin.notes(audit.dropped)
    samples = []
    for at, source in enumerate(sources):
        names = origin.name("scores", at), origin.name("labels")
        sample = Sample(
            source,
            design,
            ThresholdRule(None, "higher", positive, negative, *names),
            notes,
            bfloat16=at in origin.bfloat16,
            dropped=audit.dropped,
            extra_columns=rows.extra_columns,
            extra_names={r: origin.name(r) for r in origin.names if r not in MAIN_ROLES},
        )
        samples.append(sample.parted())
    return samples


def design_of(rows: Rows, design: StudyDesign) -> StudyDesign:
    """What the options say of the design, with the columns that these sound rows add to it."""
    groups = None if rows.groups is None else rows.groups.codes
    check_several_groups(groups, rows.origin.called("groups"))
    return design.with_rows(rows.weights, groups)


def check_several_groups(groups: Array | None, subject: str) -> None:
    if groups is not None and groups.min() == groups.max():
        raise InputError(
            f"{subject} has one group, and resampling needs several. Name each row's patient or "
            "customer, or leave the groups out."
        )
