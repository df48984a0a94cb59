"""What `tune` and `evaluate` return for several classes or labels."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from phicut._report import phrases
from phicut._report.summary import Block, Sections, TextTable
from phicut._results.analysis import Analysis
from phicut._results.base import Record
from phicut._results.evaluation import BaseEvaluation
from phicut._results.metrics import ClassFigures
from phicut._results.tuning import BaseTuning
from phicut._rules.argmax import MulticlassRule
from phicut._rules.multilabel import MultilabelRule
from phicut.metrics._catalog import title_of
from phicut.metrics._constraints import parse_constraints, texts_by_label
from phicut.metrics._counts import Counts
from phicut.metrics._rates import is_defined

_WIDEST_MATRIX = 30  # classes, beyond which nobody could read the table


@dataclass(frozen=True, eq=False)
class JointInSample(Record):
    """What the rule gets on the rows that chose it, and what no tuning would get.

    Attributes
    ----------
    value : float
    counts : ndarray or Counts
        For classes, the confusion matrix, with a row for each true class. For labels, four
        arrays.
    metrics : mapping of str to float
    untuned_value, untuned_counts
        The same by plain argmax, or with cuts at 0.5 (at 0, unless all scores lie in 0 to 1).
    """

    value: float
    counts: Any
    metrics: Mapping[str, float]
    untuned_value: float
    untuned_counts: Any


class _Joint(Analysis):
    """What both results say of their classes or labels."""

    per_class: Mapping[Any, ClassFigures]
    tags_per_row: Mapping[str, float] | None
    average: str | None
    metric: str

    def _metric_names(self: Any) -> list[str]:
        if self.average:
            return phrases.headline_names(self.metric)
        return list(dict.fromkeys([self.metric, *self._reported]))

    def _summary_sections(self) -> Sections:
        tags = []
        if self.tags_per_row is not None:
            flagged, true = (f"{self.tags_per_row[name]:.3g}" for name in ("flagged", "true"))
            tags = [f"Tags per row: the rule gives {flagged}, and these rows have {true}."]
        each = [_class_table(self.per_class)]
        return super()._summary_sections().adding("metrics", tags=tags, per_class=each)

    def _method_sections(self) -> Sections:
        sizes = [sum(figures.counts) for figures in self.per_class.values()]
        gaps = (
            self.average and not self._provenance.weight_kind and min(sizes) < self._provenance.rows
        )
        told = f"Each label used only the rows that had it: from {min(sizes):,} to {max(sizes):,}."
        return super()._method_sections().adding("rows", labels=[told] if gaps else [])


@dataclass(frozen=True, repr=False, eq=False)
class JointTuning(_Joint, BaseTuning):
    """A multiclass or multilabel rule, and what it will get on new rows.

    Attributes
    ----------
    rule : MulticlassRule or MultilabelRule
    estimate, interval, estimates, intervals
        As in `Tuning`.
    per_class : mapping of class or label to ClassFigures
    tags_per_row : mapping or None
        For labels, how many of them a row is ``"flagged"`` for and how many are ``"true"``, on
        average over these rows.
    in_sample : JointInSample
    metric, average, method, confidence, constraints, guarantee
        What was asked for. One label's constraint reads ``"recall[toxic]>=0.9"``.
    warnings : tuple of str

    Examples
    --------
    >>> import numpy as np, phicut
    >>> phicut.tune(["a", "b", "c"], np.eye(3)).per_class["c"].counts
    Counts(tp=1, fp=0, fn=0, tn=2)
    """

    rule: MulticlassRule | MultilabelRule
    in_sample: JointInSample
    per_class: Mapping[Any, ClassFigures]
    tags_per_row: Mapping[str, float] | None
    average: str | None
    guarantee: bool

    _guaranteed = "it for any label"

    @property
    def _title(self) -> str:
        return f"{self.average}-averaged {super()._title}" if self.average else super()._title

    def _summary_sections(self) -> Sections:
        before, after = map(phrases.figure, (self.in_sample.untuned_value, self.in_sample.value))
        untuned = "every cut at 0.5 (or 0, for margins)" if self.average else "plain argmax"
        gain = [
            f"On these rows, {self._title} is {before} with {untuned} and {after} with this rule."
        ]
        if not self.average:
            gain.append("The search is local, so a better rule may exist.")
        heading = "Each one, on new rows:" if self.estimates else "Each one, on these rows:"
        sections = super()._summary_sections().replacing(constraints=self._on_constraints())
        return sections.adding("tags", heading=[heading]).adding("constraints", untuned=gain)

    def _on_constraints(self) -> list[Block]:
        if not self.constraints:
            return []
        told = "Each label's constraints:"
        if self.guarantee:
            sure = phrases.percent(self.confidence)
            told = f"Guaranteed on the population, for all labels together, with {sure} confidence:"
        return [told, _constraint_table(self.per_class, self.constraints)]

    def _appendix(self) -> dict[str, list[Block]]:
        return {
            "Before tuning": [counts_table(self.per_class, self.in_sample.untuned_counts)],
            "After tuning": [counts_table(self.per_class, self.in_sample.counts)],
        }

    def _method_sections(self) -> Sections:
        chosen, smooth = "The rule was chosen by a local search", self.method == "smooth"
        if self.average:
            chosen = "A threshold for each label was chosen"
        if self.average and smooth:
            chosen += (
                ", with each label replaced by its risk as fitted by hierarchical logistic splines "
                "that shrink the labels toward a common curve,"
            )
        chosen += f" for the best {self._title} (method: {self.method})."
        sections = super()._method_sections().replacing(rule=[chosen])
        if self.estimate is not None and (smooth or not self.average):
            held_out = "Estimates for new rows are from cross-validation of that choice."
            sections = sections.replacing(optimism=[held_out])
        shared = "The chance of error was shared equally among the constrained labels (Bonferroni)."
        return sections.adding("constraints", guarantee=[shared] if self.guarantee else [])


@dataclass(frozen=True, repr=False, eq=False)
class JointEvaluation(_Joint, BaseEvaluation):
    """What a fixed multiclass or multilabel rule gets on some rows.

    Attributes
    ----------
    rule, value, interval, metrics, intervals, passed, promises, segments, gaps, warnings
        As in `Evaluation`.
    on_tuning_rows
        As in `Evaluation`.
    counts
        As in `JointInSample`.
    tags_per_row
        As in `JointTuning`.
    per_class : mapping of class or label to ClassFigures
    metric, average, confidence, constraints, guarantee
        What was asked for.

    Examples
    --------
    >>> import numpy as np, phicut
    >>> argmax = phicut.MulticlassRule((0, 1, 2), np.eye(3), np.zeros(3))
    >>> phicut.evaluate(argmax, [0, 1, 1], np.eye(3)).counts.tolist()
    [[1, 0, 0], [0, 1, 1], [0, 0, 0]]
    """

    rule: MulticlassRule | MultilabelRule
    per_class: Mapping[Any, ClassFigures]
    tags_per_row: Mapping[str, float] | None
    average: str | None
    guarantee: bool

    def _summary_sections(self) -> Sections:
        heading = f"{self.average} average" if self.average else "on these rows"
        return (
            super()
            ._summary_sections()
            .replacing(
                metrics=[self._metric_table(self._metric_names(), heading)],
                counts=[counts_table(self.per_class, self.counts)],
            )
        )

    def _on_each_constraint(self) -> list[Block]:
        return [_constraint_table(self.per_class, self.constraints)]

    def _method_sections(self) -> Sections:
        told = [f"Metrics are {self.average} averages over the labels."] if self.average else []
        return super()._method_sections().adding("rule", average=told)


def _constraint_table(per_label: Mapping[str, ClassFigures], texts: Sequence[str]) -> Block:
    """A row for each constraint of each label."""
    rows = [["label", "constraint", "on these rows", "bound", "chance on the population"]]
    for label, own in texts_by_label(texts, per_label).items():
        figures = per_label[label]
        for constraint in parse_constraints(own):
            text, known = constraint.text, is_defined(constraint.metric, figures.counts)
            value = float(constraint.metric(*figures.counts)) if known else None
            bound = "" if figures.bounds is None else phrases.figure(figures.bounds[text])
            chance = "" if figures.chances is None else phrases.chance(figures.chances[text])
            rows.append([label, text, phrases.figure(value), bound, chance])
    filled = (column for column in zip(*rows, strict=True) if any(column[1:]))
    return TextTable(list(zip(*filled, strict=True)))


def _class_table(per_class: Mapping[Any, ClassFigures]) -> TextTable:
    names = ("recall", "precision", "mcc")
    rows = [["", "rows", "cases", *map(title_of, names)]]
    for label, own in per_class.items():
        sizes = map(phrases.amount, (sum(own.counts), own.counts.tp + own.counts.fn))
        rows.append([str(label), *sizes, *(_cell(own, name) for name in names)])
    if len({row[1] for row in rows[1:]}) == 1:  # all have the same rows
        rows = [[row[0], *row[2:]] for row in rows]
    return TextTable(rows)


def _cell(figures: ClassFigures, name: str) -> str:
    value = figures._shown(name)
    if figures.intervals is None or math.isnan(value):
        return phrases.figure(value)
    return "{} ({:.2f} to {:.2f})".format(phrases.figure(value), *figures.intervals[name])


def counts_table(names: Iterable[Any], counts: Any) -> Block:
    """Each label's four counts, or a confusion matrix of several classes."""
    labels = [str(name) for name in names]
    if isinstance(counts, Counts):
        head, rows = ["", "TP", "FP", "FN", "TN"], list(zip(*counts, strict=True))
    elif len(labels) > _WIDEST_MATRIX:
        return "The confusion matrix is too wide to show; the result's counts hold it."
    else:
        head, rows = ["", *(f"predicted {label}" for label in labels)], list(counts)
        labels = [f"truly {label}" for label in labels]
    body = ([label, *map(phrases.amount, row)] for label, row in zip(labels, rows, strict=True))
    return TextTable([head, *body])
