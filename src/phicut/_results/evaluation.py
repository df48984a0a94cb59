"""What `evaluate` returns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from phicut._classes.label_constraints import constraint_table
from phicut._classes.tags import tags_told
from phicut._labels import Label
from phicut._report import phrases
from phicut._report.parts import Draw, Explorer
from phicut._report.profile import Profile
from phicut._report.summary import Block, Lead
from phicut._results import methods
from phicut._results.base import Frozen, Reportable
from phicut._results.figures import ClassFigures, Figures, class_table
from phicut._results.provenance import Provenance
from phicut._results.scores import ScoreFigures
from phicut._results.segments import Gap, gaps_among, segment_blocks, with_named_segments
from phicut._rules.argmax import MulticlassRule
from phicut._rules.base import Rule
from phicut._rules.multilabel import MultilabelRule
from phicut._rules.threshold import ThresholdRule
from phicut._stats.intervals import Interval
from phicut._stats.options import Options
from phicut.metrics._catalog import RATIOS, title_of
from phicut.metrics._counts import Counts, has_both_classes
from phicut.metrics._rates import plain_rates

_FIXED = "The rule was fixed beforehand. If these rows helped to choose it, the figures flatter it."
_AS_GIVEN = "The rule was applied as given, with no tuning."


@dataclass(frozen=True, repr=False, eq=False)
class BaseEvaluation(Reportable):
    """What every evaluation holds, and how its summary begins."""

    rule: Rule
    value: float
    interval: Interval | None
    counts: Any
    metrics: Mapping[str, float]
    intervals: Mapping[str, Interval] | None
    metric: str
    confidence: float
    warnings: tuple[str, ...]
    constraints: tuple[str, ...]
    passed: bool
    segments: Mapping[Label, Self] | None
    gaps: Mapping[str, Gap] | None
    _provenance: Provenance

    @classmethod
    def _of(cls, rule: Rule, figures: Figures, options: Options, **own: Any) -> Self:
        return cls(
            rule=rule,
            value=figures.asked(figures.metrics),
            interval=figures.asked(figures.intervals),
            counts=figures.counts,
            metrics=figures.metrics,
            intervals=figures.intervals,
            metric=figures.metric,
            confidence=options.confidence,
            constraints=options.constraints,  # type: ignore[arg-type]
            segments=None,
            gaps=None,
            **own,
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as strict JSON holds them: NaN is None, and infinity text."""
        return with_named_segments(self)

    def _with(self, segments: Mapping[Label, Self], warnings: tuple[str, ...]) -> Self:
        gaps = gaps_among(segments, self.confidence)
        return replace(
            self, segments=Frozen(segments), gaps=gaps, warnings=self.warnings + warnings
        )

    @property
    def _reported(self) -> Mapping[str, float]:
        return self.metrics

    def _shown(self, name: str) -> float:
        """The metric, or NaN where it would be a share of no rows."""
        return self.metrics[name]

    def _on_segments(self, names: Iterable[str]) -> list[Block]:
        if self.segments is None or self.gaps is None:
            return []
        return segment_blocks(self.segments, self.gaps, names, self.confidence)

    def _opening(self, names: Iterable[str], heading: str = "on these rows") -> list[Block]:
        columns = {heading: self.metrics, phrases.interval_heading(self.confidence): self.intervals}
        return [Lead(self.rule), phrases.metric_table(names, columns, self.counts)]


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(ScoreFigures, BaseEvaluation):
    """What a fixed rule gets on some rows.

    Attributes
    ----------
    rule : ThresholdRule
    value : float
    interval : (float, float) or None
        For the metric that the rule gets on the population.
    counts : Counts
    metrics, intervals : mapping
        The value and the interval of every built-in metric. One that these rows cannot measure is
        NaN: its constraints do not pass, and their chances and bounds are NaN too.
    chances : mapping of str to float
        The chance that each constraint holds on the population.
    passed : bool
        Whether every constraint holds on these rows or, with a guarantee, on the population.
    bounds : mapping of str to float, or None
        With a guarantee, the least favourable value that each constraint's metric may have.
    segments : mapping of value to Evaluation, or None
        With ``by=``, each segment's own. Rows that have no segment are under None.
    gaps : mapping of str to Gap, or None
        With ``by=``, each metric's largest difference between two segments.
    auc, auc_interval, auc_error, brier, calibration_slope, calibration_intercept
        As in `Tuning`. With one class they are None.
    constraints, guarantee, metric, confidence, interval_kind, prevalence
        What was asked for.
    prevalence_interval : (float, float) or None
        Where the prevalence was estimated.
    warnings : tuple of str
        A constraint that these rows break is named here.

    Examples
    --------
    >>> import phicut
    >>> phicut.evaluate(phicut.ThresholdRule(3), [0, 1, 1, 0], [1, 2, 3, 4]).counts
    Counts(tp=1, fp=1, fn=1, tn=1)
    """

    rule: ThresholdRule
    counts: Counts
    chances: Mapping[str, float] | None
    prevalence: float | None
    prevalence_interval: Interval | None
    guarantee: bool
    bounds: Mapping[str, float] | None
    interval_kind: str
    _profile: Profile | None  # None unless one cut parts two classes
    _unmeasurable: Mapping[str, str]  # why, for each metric that these rows cannot measure

    def _summary(self) -> list[Block]:
        headline = phrases.headline_names(self.metric, self.constraints)
        rule, table = self._opening(dict.fromkeys([*headline, *RATIOS, *self.metrics]))
        return [
            rule,
            *phrases.finding(title_of(self.metric), self.value, self.interval, self.confidence),
            table,
            *self._on_intervals(),
            *self._on_constraints(),
            phrases.confusion_table(self.rule, self.counts),
            *self._on_the_score(self.confidence),
            *self._on_segments(headline),
            *phrases.prevalence_note(self.prevalence, self.prevalence_interval),
        ]

    def _explorer(self) -> Explorer | None:
        from phicut._report.explorer import one_cut

        caution = "A threshold that is picked here would need new rows to validate it."
        return None if self._profile is None else one_cut(self, caution)

    def _figures(self) -> dict[str, Draw]:
        from phicut._report.figures import of_one_cut

        return {} if self._profile is None else of_one_cut()

    def _assumptions(self) -> list[str]:
        told = [*methods.assumptions(self._provenance, self.prevalence), _FIXED]
        if not has_both_classes(self.counts):
            told[0] = "New rows of this class are like these. Nothing is known of the other class."
        return told

    def _methods(self) -> list[str]:
        named = []
        if self.interval_kind != "bootstrap":
            whose = "Wilson's" if self.interval_kind == "wilson" else "Clopper–Pearson"
            rates = ", ".join(map(title_of, plain_rates(self.prevalence)))
            heading = phrases.interval_heading(self.confidence)
            named = [f"These rates have {whose} {heading}s: {rates}."]
        return [
            *methods.rows(self._provenance, self.rule.positive),
            _AS_GIVEN,
            *methods.constraints(self.constraints, self.guarantee, self.confidence),
            *methods.prevalence(self.prevalence, self.prevalence_interval),
            *named,
            *methods.bootstrap(self._provenance, self.confidence, "The other" if named else "The"),
            *methods.score(self),
            *methods.gaps(self.segments, self.gaps),
        ]

    def _call(self) -> str:
        names = "metric", "constraints", "guarantee", "prevalence", "confidence"
        asked = {name: getattr(self, name) for name in names}
        return methods.call("evaluate", self._provenance, **asked, interval=self.interval_kind)

    def _on_intervals(self) -> list[Block]:
        if self.interval_kind == "bootstrap":
            return []
        whose = "Wilson's" if self.interval_kind == "wilson" else "Clopper and Pearson's"
        rates = "; ".join(map(title_of, plain_rates(self.prevalence)))
        rest = " The others are from the bootstrap." if self._provenance.n_resamples else ""
        return [f"These intervals are {whose}: {rates}.{rest}"]

    def _on_constraints(self) -> list[Block]:
        return phrases.verdict(self) if self.constraints else []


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
        names = phrases.joint_names(self.metric, self.average, self.metrics)
        return [
            *self._opening(names, f"{self.average} average" if self.average else "on these rows"),
            *tags_told(self.tags_per_row),
            class_table(self.per_class),
            *self._on_constraints(),
            phrases.counts_table(self.per_class, self.counts),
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
        return [*methods.assumptions(self._provenance), _FIXED]

    def _methods(self) -> list[str]:
        return [
            *methods.rows(self._provenance),
            *methods.entries(self.per_class, self._provenance, self.average),
            _AS_GIVEN,
            *([f"Metrics are {self.average} averages over the labels."] if self.average else []),
            *methods.constraints(self.constraints, self.guarantee, self.confidence),
            *methods.bootstrap(self._provenance, self.confidence),
            *methods.gaps(self.segments, self.gaps),
        ]

    def _call(self) -> str:
        names = "metric", "average", "constraints", "guarantee", "confidence"
        return methods.call("evaluate", self._provenance, **{n: getattr(self, n) for n in names})
