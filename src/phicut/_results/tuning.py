"""What `tune` returns."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from phicut._arrays import Array
from phicut._classes.label_constraints import constraint_table
from phicut._classes.tags import tags_told
from phicut._messages import Message
from phicut._report import phrases
from phicut._report.parts import Draw, Explorer
from phicut._report.profile import Profile
from phicut._report.summary import Block, Lead
from phicut._results import methods
from phicut._results.base import Record, Reportable
from phicut._results.figures import ClassFigures, Figures, class_table
from phicut._results.provenance import Provenance
from phicut._results.scores import ScoreFigures
from phicut._rules.argmax import MulticlassRule
from phicut._rules.base import Rule
from phicut._rules.multilabel import MultilabelRule
from phicut._rules.threshold import ThresholdRule, spell
from phicut._stats.intervals import Interval
from phicut._stats.options import Options
from phicut.metrics._catalog import title_of
from phicut.metrics._rates import is_of_no_rows


@dataclass(frozen=True, eq=False)
class _Observed(Record):
    value: float
    counts: Any
    metrics: Mapping[str, float]

    @classmethod
    def _of(cls, figures: Figures, **own: Any) -> Self:
        return cls(figures.asked(figures.metrics), figures.counts, figures.metrics, **own)


@dataclass(frozen=True, eq=False)
class InSample(_Observed):
    """What the rule gets on the rows that chose it, which flatters it.

    Attributes
    ----------
    value : float
    counts : Counts
    metrics : mapping of str to float
        Every built-in metric.
    value_at_half : float or None
        The metric with a cut at 0.5, where the scores lie between 0 and 1.
    """

    value_at_half: float | None


@dataclass(frozen=True, eq=False)
class JointInSample(_Observed):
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
class BaseTuning(Reportable):
    """What every tuned rule comes with, and how its summary begins."""

    rule: Rule
    estimate: float | None
    interval: Interval | None
    estimates: Mapping[str, float] | None
    intervals: Mapping[str, Interval] | None
    in_sample: _Observed
    constraints: tuple[str, ...]
    metric: str
    method: str
    confidence: float
    warnings: tuple[str, ...]
    _provenance: Provenance

    @classmethod
    def _of(cls, rule: Rule, figures: Figures, options: Options, **own: Any) -> Self:
        method = options.method_used
        own = {"constraints": options.constraints, "method": method, "metric": figures.metric} | own
        return cls(
            rule=rule,
            estimate=figures.asked(figures.estimates),
            interval=figures.asked(figures.intervals),
            estimates=figures.estimates,
            intervals=figures.intervals,
            confidence=options.confidence,
            **own,
        )

    @property
    def _title(self) -> str:
        return title_of(self.metric)

    @abstractmethod
    def _metric_names(self) -> list[str]: ...

    @abstractmethod
    def _particulars(self) -> list[Block]:
        """The rest of the summary."""

    def _summary(self) -> list[Block]:
        heading = phrases.interval_heading(self.confidence)
        columns = {"on new rows": self.estimates, heading: self.intervals}
        columns["on these rows (optimistic)"] = self.in_sample.metrics
        return [
            Lead(self.rule),
            *phrases.expectation(self._title, self.estimate, self.interval, self.confidence),
            *phrases.rule_table(self.rule),
            phrases.metric_table(self._metric_names(), columns, self.in_sample.counts),
            *self._particulars(),
            *(self._provenance.model.blocks(self) if self._provenance.model else ()),
        ]

    def _on_the_choice(self) -> str:
        told = "The score was not picked as the best of several on these rows."
        if self.estimate is None:
            return f"{told} The figures do not allow for choosing the rule, so they flatter it."
        return f"{told} The estimate allows for choosing the rule, and for no earlier choice."


@dataclass(frozen=True, repr=False, eq=False)
class Tuning(ScoreFigures, BaseTuning):
    """A rule to deploy, and what it will get on new rows.

    With ``n_resamples=0`` the estimates, intervals and chances are None.

    Attributes
    ----------
    rule : ThresholdRule
    estimate : float
        The metric to expect on new rows.
    interval : (float, float)
        For the metric that this rule gets on the population.
    threshold_interval : (float, float)
        For the population's best threshold.
    estimates, intervals : mapping
        The same for every built-in metric, such as ``"recall"`` and ``"npv"``.
    in_sample : InSample
    chances : mapping of str to float
        The chance that each constraint holds on the population.
    peaks : tuple of float
        Where the metric has two distinct peaks on these rows: the exact best cut, then the other.
    auc : float
        The area under the ROC curve, in the rule's direction.
    auc_interval : (float, float) or None
        DeLong's, which allows for weights and groups.
    auc_error : float
        The most that ``auc`` can differ from the exact AUC of the rows: 0 up to a million rows.
    brier, calibration_slope, calibration_intercept : float or None
        Where the scores could be probabilities. The intercept is fitted with the slope held at 1,
        and both leave out scores of exactly 0 and 1.
    constraints, metric, method, confidence, guarantee, prevalence, step
        What was asked for.
    prevalence_interval : (float, float) or None
        Where the prevalence was estimated.
    warnings : tuple of str

    Examples
    --------
    >>> import phicut
    >>> phicut.tune([0, 0, 1, 0, 1, 1], [1, 2, 3, 4, 5, 6], method="exact").in_sample.counts
    Counts(tp=2, fp=0, fn=1, tn=3)
    """

    rule: ThresholdRule
    in_sample: InSample
    threshold_interval: Interval | None
    chances: Mapping[str, float] | None
    guarantee: bool
    prevalence: float | None
    prevalence_interval: Interval | None
    step: float | None
    peaks: tuple[float, ...]
    _can_guarantee: bool
    _profile: Profile | None  # None unless one cut parts two classes

    def _metric_names(self) -> list[str]:
        return phrases.headline_names(self.metric, self.constraints)

    @property
    def _reported(self) -> Mapping[str, float]:
        return self.estimates or self.in_sample.metrics

    def _shown(self, name: str) -> float:
        """The metric, or NaN where it would be a share of no rows."""
        return math.nan if is_of_no_rows(name, self.in_sample.counts) else self._reported[name]

    def _particulars(self) -> list[Block]:
        seen = self.in_sample
        at_half = None if self.constraints else seen.value_at_half  # 0.5 may break them
        return [
            *self._on_constraints(),
            phrases.confusion_table(self.rule, seen.counts),
            *phrases.best_threshold(self.threshold_interval, self.confidence),
            *self._on_peaks(),
            *phrases.gain_over_half(self.metric, seen.value, at_half),
            *self._on_the_score(self.confidence),
            *phrases.prevalence_note(self.prevalence, self.prevalence_interval),
        ]

    def _explorer(self) -> Explorer | None:
        from phicut._report.explorer import one_cut

        caution = "These are the true counts of the rows that chose the rule, so they flatter it."
        return None if self._profile is None else one_cut(self, caution, self.step)

    def _figures(self) -> dict[str, Draw]:
        from phicut._report.figures import of_one_cut

        return {} if self._profile is None else of_one_cut()

    def _assumptions(self) -> list[str]:
        told = [*methods.assumptions(self._provenance, self.prevalence), self._on_the_choice()]
        if self.guarantee:
            told.append(
                f"The guarantee means that at most {phrases.percent(1 - self.confidence)} of "
                "samples like this one would give a rule that breaks it."
            )
        return told

    def _on_the_method(self) -> list[str]:
        corrected = "Estimates were corrected by the bootstrap for the optimism of that choice."
        chosen = methods.chosen_cut(self.metric, self.method, self.step)
        return [chosen, *([corrected] if self._provenance.n_resamples else [])]

    def _methods(self) -> list[str]:
        return [
            *methods.rows(self._provenance, self.rule.positive),
            *self._on_the_method(),
            *methods.constraints(self.constraints, self.guarantee, self.confidence),
            *methods.prevalence(self.prevalence, self.prevalence_interval),
            *methods.bootstrap(self._provenance, self.confidence),
            *methods.score(self),
        ]

    def _call(self) -> str:
        names = "metric", "method", "constraints", "guarantee", "prevalence", "step", "confidence"
        return methods.call(
            "tune", self._provenance, **{name: getattr(self, name) for name in names}
        )

    def _optimism(self) -> Array:
        """By how much each of the four counts flatters the rule."""
        tp, fp, fn, tn = self.in_sample.counts
        rates = self._reported
        more_tp, more_fp = tp - rates["recall"] * (tp + fn), fp - rates["fpr"] * (fp + tn)
        return np.array([more_tp, more_fp, -more_tp, -more_fp])

    def _on_peaks(self) -> list[Block]:
        if not self.peaks:
            return []
        exact, other = map(spell, self.peaks)
        return [
            f"On these rows {self._title} has two peaks, at {exact} and at {other}. The exact best "
            f"cut is {exact}. New rows may favour either, so choose by which mistake costs more."
        ]

    def _on_constraints(self) -> list[Block]:
        if self.guarantee:
            sure, held = phrases.percent(self.confidence), " and ".join(self.constraints)
            return [f"Guaranteed on the population, with {sure} confidence: {held}."]
        if self.chances is None:
            return [f"{text} holds on these rows." for text in self.constraints]
        held = "{} holds on these rows; the chance that it holds on the population is {}."
        told: list[Block] = []
        for text, chance in self.chances.items():
            if math.isnan(chance):
                told.append(f"{text} cannot be checked in every segment, so it may not hold.")
                continue
            remedy = (
                "use {guarantee:True}" if self._guarantees(text) else "ask for a stricter limit"
            )
            template = (
                f"{held} To be surer of it, {remedy}." if chance < phrases.SURE_ENOUGH else held
            )
            told.append(Message(template, text, phrases.chance(chance)))
        return told

    def _guarantees(self, constraint: str) -> bool:
        """Whether a guarantee could be asked for."""
        return self._can_guarantee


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
        return phrases.joint_names(self.metric, self.average, self.in_sample.metrics)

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
            "Before tuning": [phrases.counts_table(self.per_class, self.in_sample.untuned_counts)],
            "After tuning": [phrases.counts_table(self.per_class, self.in_sample.counts)],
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
