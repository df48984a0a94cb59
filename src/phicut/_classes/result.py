"""What `tune` and `evaluate` return for several classes or labels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from phicut._report import phrases
from phicut._report.phrases import (
    amount,
    headline_names,
)
from phicut._report.summary import Block, TextTable
from phicut._results import methods
from phicut._results.evaluation import AS_GIVEN, FIXED, BaseEvaluation
from phicut._results.metrics import ClassFigures
from phicut._results.tuning import BaseTuning, Observed
from phicut._rules.argmax import MulticlassRule
from phicut._rules.multilabel import MultilabelRule
from phicut.metrics._catalog import title_of
from phicut.metrics._constraints import parse_constraints, texts_by_label
from phicut.metrics._counts import Counts
from phicut.metrics._rates import is_defined

_WIDEST_MATRIX = 30  # classes, beyond which nobody could read the table


@dataclass(frozen=True, eq=False)
class JointInSample(Observed):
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

    untuned_value: float
    untuned_counts: Any


@dataclass(frozen=True, repr=False, eq=False)
class JointTuning(BaseTuning):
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

    @property
    def _title(self) -> str:
        return f"{self.average}-averaged {super()._title}" if self.average else super()._title

    def _metric_names(self) -> list[str]:
        return joint_names(self.metric, self.average, self.in_sample.metrics)

    def _particulars(self) -> list[Block]:
        before, after = map(phrases.figure, (self.in_sample.untuned_value, self.in_sample.value))
        untuned = "every cut at 0.5 (or 0, for margins)" if self.average else "plain argmax"
        return [
            *tags_told(self.tags_per_row),
            "Each one, on new rows:" if self.estimates else "Each one, on these rows:",
            class_table(self.per_class),
            *self._on_constraints(),
            f"On these rows, {self._title} is {before} with {untuned} and {after} with this rule.",
            *([] if self.average else ["The search is local, so a better rule may exist."]),
        ]

    def _on_constraints(self) -> list[Block]:
        if not self.constraints:
            return []
        told = "Each label's constraints:"
        if self.guarantee:
            sure = phrases.percent(self.confidence)
            told = f"Guaranteed on the population, for all labels together, with {sure} confidence:"
        return [told, constraint_table(self.per_class, self.constraints)]

    def _sections(self) -> dict[str, list[Block]]:
        return {
            "Before tuning": [counts_table(self.per_class, self.in_sample.untuned_counts)],
            "After tuning": [counts_table(self.per_class, self.in_sample.counts)],
        }

    def _assumptions(self) -> list[str]:
        told = [*methods.assumptions(self._provenance), self._on_the_choice()]
        if self.guarantee:
            told.append(
                f"The guarantee means that at most {phrases.percent(1 - self.confidence)} of "
                "samples like this one would give a rule that breaks it for any label."
            )
        return told

    def _methods(self) -> list[str]:
        chosen = "The rule was chosen by a local search"
        estimated = "Estimates for new rows are from cross-validation of that choice."
        shared = "The chance of error was shared equally among the constrained labels (Bonferroni)."
        if self.average:
            chosen = "A threshold for each label was chosen"
        if self.average and self.method == "smooth":
            chosen += (
                ", with each label replaced by its risk as fitted by hierarchical logistic splines "
                "that shrink the labels toward a common curve,"
            )
        elif self.average:
            estimated = "Estimates were corrected by the bootstrap for the optimism of that choice."
        return [
            *methods.rows(self._provenance),
            *methods.entries(self.per_class, self._provenance, self.average),
            f"{chosen} for the best {self._title} (method: {self.method}).",
            *([] if self.estimate is None else [estimated]),
            *methods.constraints(self.constraints, self.guarantee, self.confidence),
            *([shared] if self.guarantee else []),
            *methods.bootstrap(self._provenance, self.confidence),
        ]

    def _call(self) -> str:
        names = "metric", "average", "method", "constraints", "guarantee", "confidence"
        return methods.call(
            "tune", self._provenance, **{name: getattr(self, name) for name in names}
        )


@dataclass(frozen=True, repr=False, eq=False)
class JointEvaluation(BaseEvaluation):
    """What a fixed multiclass or multilabel rule gets on some rows.

    Attributes
    ----------
    rule, value, interval, metrics, intervals, passed, segments, gaps, warnings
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

    def _summary(self) -> list[Block]:
        names = joint_names(self.metric, self.average, self.metrics)
        return [
            *self._opening(names, f"{self.average} average" if self.average else "on these rows"),
            *tags_told(self.tags_per_row),
            class_table(self.per_class),
            *self._on_constraints(),
            counts_table(self.per_class, self.counts),
            *self._on_segments(names),
        ]

    def _on_constraints(self) -> list[Block]:
        if not self.constraints:
            return []
        verdict = "Passed: every constraint" if self.passed else "Failed: not every constraint"
        where = "holds on these rows"
        if self.guarantee:
            sure = phrases.percent(self.confidence)
            where = f"is shown to hold on the population, with {sure} confidence"
        return [f"{verdict} {where}.", constraint_table(self.per_class, self.constraints)]

    def _assumptions(self) -> list[str]:
        return [*methods.assumptions(self._provenance), FIXED]

    def _methods(self) -> list[str]:
        return [
            *methods.rows(self._provenance),
            *methods.entries(self.per_class, self._provenance, self.average),
            AS_GIVEN,
            *([f"Metrics are {self.average} averages over the labels."] if self.average else []),
            *methods.constraints(self.constraints, self.guarantee, self.confidence),
            *methods.bootstrap(self._provenance, self.confidence),
            *methods.gaps(self.segments, self.gaps),
        ]

    def _call(self) -> str:
        names = "metric", "average", "constraints", "guarantee", "confidence"
        return methods.call("evaluate", self._provenance, **{n: getattr(self, n) for n in names})


def tags_told(tags: Mapping[str, float] | None) -> list[Block]:
    if tags is None:
        return []
    flagged, true = (f"{tags[name]:.3g}" for name in ("flagged", "true"))
    return [f"Tags per row: the rule gives {flagged}, and these rows have {true}."]


def constraint_table(per_label: Mapping[str, ClassFigures], texts: Sequence[str]) -> Block:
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


def class_table(per_class: Mapping[Any, ClassFigures]) -> TextTable:
    names = ("recall", "precision", "mcc")
    rows = [["", "rows", "cases", *map(title_of, names)]]
    for label, own in per_class.items():
        sizes = map(phrases.amount, (sum(own.counts), own.counts.tp + own.counts.fn))
        rows.append([str(label), *sizes, *map(own._cell, names)])
    if len({row[1] for row in rows[1:]}) == 1:  # all have the same rows
        rows = [[row[0], *row[2:]] for row in rows]
    return TextTable(rows)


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
    body = ([label, *map(amount, row)] for label, row in zip(labels, rows, strict=True))
    return TextTable([head, *body])


def joint_names(metric: str, average: str | None, reported: Iterable[str]) -> list[str]:
    return headline_names(metric) if average else list(dict.fromkeys([metric, *reported]))
