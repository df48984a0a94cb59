"""What `tune` and `evaluate` return for one threshold."""

import decimal
import math
from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from phicut._arrays import Array
from phicut._messages import Advice, Message
from phicut._report import phrases
from phicut._report.parts import Draw, Explorer
from phicut._report.profile import Profile
from phicut._report.summary import Block, Lead, Sections, TextTable
from phicut._results import validation
from phicut._results.analysis import Analysis
from phicut._results.evaluation import BaseEvaluation
from phicut._results.provenance import Provenance
from phicut._results.tuning import CHOSE_THE_RULE, BaseTuning, InSample
from phicut._rules.base import Rule
from phicut._rules.capacity import Capacity
from phicut._rules.threshold import ThresholdRule, spell
from phicut._stats.intervals import Interval
from phicut.metrics._catalog import RATIOS, title_of
from phicut.metrics._counts import Counts, has_both_classes
from phicut.metrics._rates import hits_and_trials, is_of_no_rows, plain_rates

_HOW = {
    "exact": "an exact search of the cuts",
    "bagged": "bagging (the centre of the best cuts of bootstrap resamples)",
    "smooth": "a search of the cuts with each label replaced by its risk, as fitted by penalised "
    "logistic splines",
}


def auc_method(provenance: Provenance) -> str:
    variance = "its linearised variance" if provenance.estimated else "DeLong's variance"
    return (
        f"The interval of an AUC is from {variance}, by the normal distribution or, where few "
        "rows are out of order, by a beta distribution."
    )


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ScoreFigures(Analysis):
    """What `Tuning` and `Evaluation` both say of the score. With one class, all are None."""

    auc: float | None = None
    auc_interval: Interval | None = None
    auc_error: float | None = None
    brier: float | None = None
    calibration_slope: float | None = None
    calibration_intercept: float | None = None
    _profile: Profile | None = None  # None unless one cut separates two classes

    def _summary_sections(self) -> Sections:
        return super()._summary_sections().adding("counts", score=self._on_the_score())

    def _method_sections(self) -> Sections:
        return super()._method_sections().adding("intervals", score=self._score_methods())

    def _figures(self) -> dict[str, Draw]:
        from phicut._threshold.figures import of_one_cut

        return super()._figures() | ({} if self._profile is None else of_one_cut())

    def _score_methods(self) -> Iterator[str]:
        if self.auc_interval is not None:
            yield auc_method(self._provenance)
        if self.auc_error:
            yield f"The AUC was computed from binned scores, to within {self.auc_error:g}."
        if self.brier is not None:
            yield (
                "Calibration was measured by the Brier score and by the slope and intercept of a "
                "logistic recalibration, the intercept with the slope held at 1."
            )

    def _figure_for(self, plot: str) -> Draw:
        from phicut._threshold.figures import figure_for

        return figure_for(self, plot)

    def _on_the_score(self) -> list[Block]:
        if self.auc is None:
            return []
        if math.isnan(self.auc):
            reason = getattr(self, "score_reason", validation.FAR_FROM_THE_CUT)
            return [f"The score's AUC is n/a, since {reason}."]
        told = f"The score's AUC is {phrases.figure(self.auc)}"
        if self.auc_error:
            told += f", to within {self.auc_error:g}"
        if self.auc_interval is not None:
            heading = phrases.interval_heading(self.confidence)
            told += f" ({heading} {phrases.span(self.auc_interval)})"
        return [f"{told}."] if self.brier is None else self._with_calibration(told)

    def _with_calibration(self, on_the_auc: str) -> list[Block]:
        brier, slope, intercept = map(
            phrases.figure, (self.brier, self.calibration_slope, self.calibration_intercept)
        )
        return [
            f"{on_the_auc}. Taken as a probability, it has a Brier score of {brier}, a calibration "
            f"slope of {slope} (ideally 1) and an intercept of {intercept} (ideally 0)."
        ]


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
        The area under the ROC curve, in the rule's direction. NaN if the labels that `sample`
        chose cannot show it.
    auc_interval : (float, float) or None
        From DeLong's variance, which allows for weights and groups.
    auc_error : float
        The most that ``auc`` can differ from the exact AUC of the rows: 0 up to a million rows.
    brier, calibration_slope, calibration_intercept : float or None
        Where the scores could be probabilities. The intercept is fitted with the slope held at 1,
        and both leave out scores of exactly 0 and 1.
    constraints, metric, method, confidence, guarantee, prevalence, step
        What was asked for.
    prevalence_interval : (float, float) or None
        Where the prevalence was estimated.
    labelling : mapping or None
        With partial or censored labels: their ``"kind"``, and the numbers of ``"rows"``, of those
        ``"labelled"`` and of their ``"positives"``. Follow-up adds ``"censored"``, ``"horizon"``
        and ``"horizon_unit"``. ``"counts_are_estimates"`` says whether some rows stand for others.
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

    def _shown(self, name: str) -> float:
        """The metric, or NaN where it would be a share of no rows."""
        return math.nan if is_of_no_rows(name, self.in_sample.counts) else self._reported[name]

    def _summary_sections(self) -> Sections:
        seen = self.in_sample
        at_half = None if self.constraints else seen.value_at_half  # 0.5 may break them
        sections = (
            super()
            ._summary_sections()
            .replacing(
                constraints=self._on_constraints(),
                counts=[phrases.confusion_table(self.rule, seen.counts, self._counts_heading)],
            )
        )
        return sections.adding(
            "counts",
            threshold=_best_threshold(self.threshold_interval, self.confidence),
            peaks=self._on_peaks(),
            at_half=_gain_over_half(self.metric, seen.value, at_half),
        )

    def _method_sections(self) -> Sections:
        chosen = self._how_chosen()
        return super()._method_sections().replacing(rule=[f"{chosen[0].upper()}{chosen[1:]}."])

    def _how_chosen(self) -> str:
        """A clause, with which a comparison describes its rivals too."""
        best = f"the best {title_of(self.metric)}"
        return f"the threshold was chosen for {best} by {_HOW[self.method]}{self._on_the_step()}"

    def _on_the_step(self) -> str:
        return "" if self.step is None else f", among multiples of {spell(self.step)}"

    def _explorer(self) -> Explorer | None:
        from phicut._threshold.explorer import one_cut

        return None if self._profile is None else one_cut(self, CHOSE_THE_RULE, self.step)

    def _optimism(self) -> Array:
        """By how much each of the four counts flatters the rule."""
        tp, fp, fn, tn = self.in_sample.counts
        rates = self._reported
        more_tp, more_fp = tp - rates["recall"] * (tp + fn), fp - rates["fpr"] * (fp + tn)
        # It is NaN where some rows' classes are unknown, which would leave no interval at all.
        return np.asarray(np.nan_to_num([more_tp, more_fp, -more_tp, -more_fp]))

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
        held = "{} holds on these rows; the chance that it holds on the population is {}.{}"
        told: list[Block] = []
        for text, chance in self.chances.items():
            if math.isnan(chance):
                told.append(f"{text} cannot be checked in every segment, so it may not hold.")
                continue
            remedy: str = Advice(" To be surer of it, ask for a stricter limit.")
            if chance >= phrases.SURE_ENOUGH:
                remedy = ""
            elif self._guarantees(text):
                remedy = Message(" To be surer of it, use {guarantee:True}.")
            told.append(Message(held, text, phrases.chance(chance), remedy))
        return told

    def _guarantees(self, constraint: str) -> bool:
        """Whether a guarantee could be asked for."""
        return self._can_guarantee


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
        Whether every constraint holds on these rows or, with a guarantee, on the population. One
        that the rule remembers passes too if it is missed only within the noise.
    on_tuning_rows : bool
        Whether these labelled rows are the ones that tuned the rule. Then ``passed`` is False.
    promises : tuple of Promise
        What a tuned rule was expected to get, beside what it got, for its metric and constraints.
    bounds : mapping of str to float, or None
        With a guarantee, the least favourable value that each constraint's metric may have.
    segments : mapping of value to Evaluation, or None
        With ``by=``, each segment's own. Rows that have no segment are under None.
    gaps : mapping of str to Gap, or None
        With ``by=``, each metric's largest difference between two segments.
    auc, auc_interval, auc_error, brier, calibration_slope, calibration_intercept
        As in `Tuning`. With one class they are None, and the last two need five rows of each.
    observed_to_expected : float or None
        The share of positives over the mean score, where the scores could be probabilities.
    calibration_slope_interval, calibration_intercept_interval, observed_to_expected_interval
        From their linearised variances, which allow for the study's design.
    score_reason : str or None
        Why these rows do not give the AUC or a figure of calibration.
    labelling : mapping or None
        As in `Tuning`.
    capacity : record or None
        Its ``top``, ``per`` and ``every``, where that was measured in place of the rule's cut.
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
    capacity: Capacity | None
    _: KW_ONLY
    calibration_slope_interval: Interval | None = None
    calibration_intercept_interval: Interval | None = None
    observed_to_expected: float | None = None
    observed_to_expected_interval: Interval | None = None
    score_reason: str | None = None

    def _summary_sections(self) -> Sections:
        volume = "flag_rate" if self.capacity is None else "lift"
        usual = list(dict.fromkeys([*self._metric_names(), volume]))
        rarer = [name for name in dict.fromkeys([*RATIOS, *self.metrics]) if name not in usual]
        folded = self._with_counts(rarer)._replace(folded_under="More metrics")
        sections = (
            super()
            ._summary_sections()
            .replacing(
                finding=self._finding(title_of(self.metric)),
                metrics=[self._with_counts(usual), *self._on_binomial_intervals(usual), folded],
                counts=[phrases.confusion_table(self.rule, self.counts, self._counts_heading)],
            )
            .adding("segments", validation=validation.across_segments(self))
        )
        if self.capacity is None:
            return sections
        negative, positive = self.rule._classes
        policy = f"Predict {positive} for {self._on_the_capacity()}. Otherwise predict {negative}."
        return sections.replacing(rule=[Lead(policy)])

    def _method_sections(self) -> Sections:
        sections = super()._method_sections()
        if self.capacity is None:
            return sections
        told = [f"The rule's own cut was ignored, and it flagged {self._on_the_capacity()}."]
        if self.interval is not None:
            told.append("The intervals allow for the ranking having set the cut.")
        return sections.replacing(rule=told)

    def _with_counts(self, names: list[str]) -> TextTable:
        """The table of these metrics, in which a rate that is a share of rows has its count."""
        table, provenance = self._metric_table(names), self._provenance
        fractional = any(count % 1 for count in self.counts)
        if provenance.estimated or provenance.weight_kind == "importance" or fractional:
            return table
        counted = {
            name: "/".join(map(phrases.amount, hits_and_trials(name, self.counts)))
            for name in plain_rates(self.prevalence)
            if name in names and not math.isnan(self.metrics[name])
        }
        if not counted:
            return table
        column = ["count", *(counted.get(name, "") for name in names)]
        return TextTable([[*row, cell] for row, cell in zip(table.rows, column, strict=True)])

    def _with_calibration(self, on_the_auc: str) -> list[Block]:
        brier = phrases.figure(self.brier)
        told = f"{on_the_auc}. Taken as a probability, it has a Brier score of {brier}."
        # With segments, their table has the calibration of all the rows too.
        return [told] if self.segments else [told, *validation.calibration_table(self)]

    def _score_methods(self) -> Iterator[str]:
        yield from super()._score_methods()
        if self.observed_to_expected_interval is not None:
            yield validation.METHOD

    def _figures(self) -> dict[str, Draw]:
        from phicut._results.forest import forest_of

        names = validation.names_across_segments(self)
        titles = {name: validation.FIGURES[name].title for name in names}
        forests = {f"{title} in each segment": forest_of(name) for name, title in titles.items()}
        return forests | super()._figures()

    def _on_the_capacity(self) -> str:
        assert self.capacity is not None
        return f"{self.capacity.in_words()}: {self.rule._ranking().words}"

    def _arguments(self) -> dict[str, Any]:
        return super()._arguments() | ({} if self.capacity is None else self.capacity.to_dict())

    def _exported(self) -> Rule | None:
        return super()._exported() if self.capacity is None else None

    def _finding(self, title: str) -> list[Block]:
        if math.isnan(self.value):
            return []
        told = f"On these rows, {title} is {phrases.figure(self.value)}"
        if self.interval is not None:
            told += f" ({phrases.interval_heading(self.confidence)} {phrases.span(self.interval)})"
        return [Lead(f"{told}.")]

    def _on_binomial_intervals(self, names: list[str]) -> list[Block]:
        if self.interval_kind == "bootstrap":
            return []
        whose = "Wilson's" if self.interval_kind == "wilson" else "Clopper and Pearson's"
        rates = "; ".join(title_of(name) for name in names if name in plain_rates(self.prevalence))
        rest = " The others are from the bootstrap." if self._provenance.n_resamples else ""
        return [f"These intervals are {whose}: {rates}.{rest}"]

    def _assumption_sections(self) -> Sections:
        sections = super()._assumption_sections()
        if has_both_classes(self.counts) or self._provenance.estimated:  # some may be withheld
            return sections
        told = "New rows of this class are like these. Nothing is known of the other class."
        return sections.replacing(population=[told])

    def _other_intervals(self) -> list[str]:
        if self.interval_kind == "bootstrap":
            return []
        whose = "Wilson's" if self.interval_kind == "wilson" else "Clopper–Pearson"
        rates = ", ".join(map(title_of, plain_rates(self.prevalence)))
        return [f"These rates have {whose} {phrases.interval_heading(self.confidence)}s: {rates}."]

    def _explorer(self) -> Explorer | None:
        from phicut._threshold.explorer import one_cut

        caution = "A threshold that is picked here would need new rows to validate it."
        return None if self._profile is None else one_cut(self, caution)


def _best_threshold(interval: tuple[float, float] | None, confidence: float) -> list[Block]:
    """Its interval, with enough digits to show the distance between the ends."""
    if interval is None:
        return []
    low, high = interval
    distance, size = high - low, max(abs(low), abs(high))
    digits = max(math.ceil(math.log10(size / distance)) + 2, 3) if 0 < distance < math.inf else 3
    # Each end is some row's score, so it is rounded outwards.
    low, high = (
        float(decimal.Context(digits, rounding).create_decimal(f"{end:.{max(digits, 7)}g}"))
        for end, rounding in ((low, decimal.ROUND_FLOOR), (high, decimal.ROUND_CEILING))
    )
    shown = max(digits, 6)
    between, heading = f"{low:.{shown}g} and {high:.{shown}g}", phrases.interval_heading(confidence)
    return [f"The population's best threshold lies between {between} ({heading})."]


def _gain_over_half(metric: str, value: float, at_half: float | None) -> list[Block]:
    if at_half is None:
        return []
    return [
        f"On these rows, {title_of(metric)} is {phrases.figure(at_half)} with a cut at 0.5 and "
        f"{phrases.figure(value)} with this rule ({phrases.signed(value - at_half)})."
    ]
