"""Labelled scores, checked and ready for the search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._data.audit import Audit, inspect_all
from phicut._data.dropping import check_dropped
from phicut._data.faults import two_classes
from phicut._data.labelling import labelling_of
from phicut._data.remedies import ALL_LABELLED
from phicut._data.request import MAIN_ROLES
from phicut._data.rows import BIN_HIGH, Rows, take
from phicut._data.segments import rows_by_segment
from phicut._data.status import status_classes
from phicut._errors import InputError
from phicut._labels import Label
from phicut._rules.amounts import Costs
from phicut._rules.scale import look_like_probabilities
from phicut._rules.threshold import ThresholdRule, in_bfloat16
from phicut._search.cells import Batch, Cells
from phicut._search.focus import Focus
from phicut._search.grid import wide_type
from phicut._search.lookup import between_cells
from phicut._search.source import ArraySource, Source
from phicut._stats.design import LabelCounts, StudyDesign
from phicut._stats.incomplete import IncompleteDesign
from phicut._stats.labelling import NO_DONOR, Labelling
from phicut._stats.options import Options
from phicut._stats.study import Study, needs_no_labels


@dataclass(frozen=True, eq=False)
class Sample(Study):
    """Checked rows with one score each, wherever they lie."""

    rule_template: ThresholdRule  # the labels and column names, with no threshold yet
    notes: tuple[str, ...] = ()  # what was guessed about a file
    bfloat16: bool = False  # whether the scores came in that type
    dropped_by_class: tuple[int, int] = field(default=(0, 0), kw_only=True)  # negatives first
    dropped: int = 0  # rows, for a missing value
    segments: Mapping[Label, "Sample"] | None = None
    extra_columns: Mapping[str, Any] = field(default_factory=dict)  # of rows that are in memory
    extra_names: Mapping[str, str | None] = field(default_factory=dict)  # of those columns
    incomplete: "IncompleteRows | None" = None  # where the sample's rows are pieces of those

    @property
    def segment_column(self) -> str | None:
        return self.extra_names.get("by")

    @cached_property
    def label_counts(self) -> LabelCounts | None:
        negatives, positives = map(int, self.source.survey.rows.sum(axis=1))
        return self.design.label_counts(negatives, positives)

    @property
    def n_rows(self) -> int:
        """As they came, labelled or not."""
        counts = self.label_counts
        return int(self.source.survey.rows.sum()) if counts is None else counts.rows

    @property
    def row_noun(self) -> str:
        """What a warning calls the rows whose class is known."""
        counts = self.label_counts
        if counts is None or not counts.estimated:
            return "row"
        return "uncensored row" if counts.kind == "censored" else "labelled row"

    def rescored(self, scores: Array) -> "Sample":
        """The same rows, which must be in memory, with other scores such as a rule's decisions."""
        source = ArraySource(self.source.batch._replace(scores=scores))
        other = replace(self, source=source, bfloat16=False)
        return other if self.segments is None else other.parted()

    def given_outcomes(self, role: str) -> "Sample":
        """With labels that stand only for rows of their own outcome, which this column holds.

        Each piece then has its donor's amounts, since those may say something of the label.
        """
        if self.incomplete is None:
            return self
        assert isinstance(self.design, IncompleteDesign)
        outcomes = np.zeros(len(self.incomplete.labelling.known), np.int8)
        outcomes[self.design.donations.recipients] = self.extra_columns[role]
        columns = {**self.incomplete.extra_columns, role: outcomes}
        return self.incomplete._replace(extra_columns=columns).completed(self, outcomes)

    def labelled_rows(self) -> "Sample":
        """Those that have a label, weighted to stand for all. Rival scores have the same ones."""
        if self.incomplete is None:
            return self
        labelling, whole, *_ = self.incomplete
        donations = labelling.donations(labelling.deciding)
        weights = np.bincount(donations.donors + 1, donations.mass, len(labelling.known) + 1)[1:]
        rows = np.flatnonzero(weights)
        design = replace(whole.of_rows(rows), weights=weights[rows], weight_kind="importance")
        return self.incomplete.only(rows, self, design)

    def for_guarantee(self, options: Options) -> "Sample":
        """The labelled rows alone, if a guarantee is to be tuned and they are a random sample."""
        if self.incomplete is None or not options.guarantee or needs_no_labels(options):
            return self
        labelling, whole, *_ = self.incomplete
        chances, rows = labelling.chances, np.flatnonzero(labelling.known)
        if chances is None or labelling.draw or np.ptp(chances) or chances[0] == 1:
            return self
        design = replace(whole.of_rows(rows), from_chances=True)
        return self.incomplete.only(rows, self, design, self.source.focus).parted()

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
        template = self.rule_template
        return Sample(source, design, template, bfloat16=self.bfloat16, extra_columns=extra_columns)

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
        if self._bins is not None:
            rule = between_cells(rule, self._bins, self.source.dtype)
        return in_bfloat16(rule) if self.bfloat16 else rule

    @cached_property
    def _bins(self) -> Cells | None:
        """Those of the rows with no label. The search sees each as its least score."""
        if BIN_HIGH not in self.extra_columns:
            return None
        low, firsts = np.unique(self.source.batch.scores, return_index=True)
        ends = np.array([low, self.extra_columns[BIN_HIGH][firsts]], wide_type(self.source.dtype))
        return Cells(ends[0], ends[1], np.empty((0, len(low))))


class IncompleteRows(NamedTuple):
    """The rows as they came, where only some have a label."""

    labelling: Labelling
    design: StudyDesign
    score: int  # which of the labelling's scores is the sample's
    extra_columns: Mapping[str, Any]

    def completed(self, sample: Sample, outcomes: Array | None = None) -> Sample:
        """The sample, with each row's label taken from its donors."""
        # The labels of a draw may have been tested before, which only its own test allows for.
        sequential = self.labelling.draw is not None and self.design.guarantee
        if self.labelling.known.all() and not sequential:
            return self._with_every_label(sample)
        return self.donated(sample, outcomes)

    def donated(self, sample: Sample, outcomes: Array | None = None) -> Sample:
        """`completed`, with a row as its own donor even if every row has a label."""
        labelling = self.labelling
        donations = labelling.donations(self.score, outcomes)
        own, has_donor = donations.recipients, donations.donors != NO_DONOR
        donors = np.where(has_donor, donations.donors, own)
        batch = Batch(
            labelling.scores[self.score][own],
            labelling.positive[donors] & has_donor,
            donations.mass,
        )
        extra_columns = {
            role: take(column, donors if outcomes is not None and role in Costs._fields else own)
            for role, column in self.extra_columns.items()
        }
        return replace(
            sample,
            source=ArraySource(batch, sample.source.focus),
            design=IncompleteDesign.of(self.design, labelling, donations),
            extra_columns=extra_columns,
            incomplete=self,
        ).parted()

    def only(
        self, rows: Array, sample: Sample, design: StudyDesign, focus: Focus | None = None
    ) -> Sample:
        """The sample of these labelled ``rows`` alone, whose ``design`` is given."""
        labelling = self.labelling
        batch = Batch(labelling.scores[self.score][rows], labelling.positive[rows], design.weights)
        return replace(
            sample,
            source=ArraySource(batch, focus),
            design=design,
            extra_columns={role: take(own, rows) for role, own in self.extra_columns.items()},
            segments=None,
            incomplete=None,
        )

    def _with_every_label(self, sample: Sample) -> Sample:
        """With no other rows to count, a chance is only the inverse of a weight."""
        labelling, design = self.labelling, self.design
        if labelling.chances is not None and (labelling.chances < 1).any():
            design = replace(design, from_chances=True)
        if labelling.chances is not None and np.ptp(labelling.chances):
            weights = labelling.mass / labelling.chances
            design = replace(design, weights=weights, weight_kind="importance")
        batch = Batch(labelling.scores[self.score], labelling.positive, design.weights)
        return replace(
            sample, source=ArraySource(batch, sample.source.focus), design=design
        ).parted()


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
    classes_of = two_classes if design.horizon is None else status_classes
    negative, positive = classes_of(audit, origin)
    check_dropped(audit.scores, origin, design)
    design, notes = design_of(rows, design), origin.notes(audit.dropped)
    samples, labelling = [], labelling_of(rows, design)
    if design.partial_labels and labelling is None:
        raise InputError(ALL_LABELLED)
    for at, source in enumerate(sources):
        names = origin.name("scores", at), origin.name("labels")
        sample = Sample(
            source,
            design,
            ThresholdRule(None, "higher", positive, negative, *names),
            notes,
            bfloat16=at in origin.bfloat16,
            dropped=audit.dropped,
            dropped_by_class=audit.dropped_by_class,
            extra_columns=rows.extra_columns,
            extra_names={r: origin.name(r) for r in origin.names if r not in MAIN_ROLES},
        )
        if labelling is None:
            samples.append(sample.parted())
        else:
            samples.append(
                IncompleteRows(labelling, design, at, rows.extra_columns).completed(sample)
            )
    return samples


def design_of(rows: Rows, design: StudyDesign) -> StudyDesign:
    """What the options say of the design, with the columns that these sound rows add to it."""
    groups = None if rows.groups is None else rows.groups.codes
    check_several_groups(groups, rows.origin.called("groups"))
    if rows.origin.has_frequencies:
        design = replace(design, weight_kind="frequency")
    return design.with_rows(rows.weights, groups)


def check_several_groups(groups: Array | None, subject: str) -> None:
    if groups is not None and groups.min() == groups.max():
        raise InputError(
            f"{subject} has one group, and resampling needs several. Name each row's patient or "
            "customer, or leave the groups out."
        )
