"""What `tune` and `evaluate` return when they are given costs."""

from collections.abc import Mapping
from dataclasses import dataclass

from phicut._errors import InputError
from phicut._report import phrases
from phicut._report.parts import Draw
from phicut._report.summary import Block, Lead, TextTable
from phicut._results import methods
from phicut._results.base import Record
from phicut._rules.costs import CostRule, cost_table
from phicut._rules.threshold import ThresholdRule
from phicut._stats.intervals import Interval
from phicut._threshold.result import Evaluation, Tuning

_UNCONSTRAINED = "Flagging all and none are priced whether or not they meet what was asked."
_BASELINES = {"all": "flagging all", "none": "flagging none", "cut": "the best single cut"}


@dataclass(frozen=True, eq=False)
class Baseline(Record):
    """What a simpler rule costs a row, on the same rows.

    Attributes
    ----------
    rule : ThresholdRule
    value : float
    interval : (float, float) or None
        It does not allow for the best single cut's being chosen on these rows.
    """

    rule: ThresholdRule
    value: float
    interval: Interval | None


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class CostFigures(Record):
    """What both results say of money."""

    costs: Mapping[str, float | str | None]
    baselines: Mapping[str, Baseline]

    def _choices(self) -> dict[str, tuple[float, Interval | None]]:
        """The cost of this rule and of each baseline, by name."""
        return {
            _BASELINES[key]: (each.value, each.interval) for key, each in self.baselines.items()
        }

    def _figure_for(self, plot: str) -> Draw:
        raise InputError("These plots are of one threshold's metric. For costs, use to_html().")

    def _on_money(self, confidence: float, constraints: tuple[str, ...]) -> list[Block]:
        choices = self._choices()
        rows = [["", "cost a row", phrases.interval_heading(confidence)]]
        for name, (value, interval) in choices.items():
            rows.append([name, phrases.figure(value), phrases.span(interval) if interval else ""])
        told = "No single cut of the score is shown to meet what was asked."
        if cut := self.baselines.get("cut"):
            told = f"The best single cut is chosen on these rows, which flatters it. {cut.rule}"
            told += "" if constraints else " It heeds no budget or other limit."
        table = TextTable(rows if rows[1][2] else [row[:2] for row in rows])
        return [TextTable(cost_table(self.costs)), table, told]

    def _on_the_interval(self, interval: Interval | None) -> list[str]:
        told = "The interval of a cost is that of a mean, with Hall's correction for skewness."
        return [] if interval is None else [told]


@dataclass(frozen=True, repr=False, eq=False)
class CostTuning(CostFigures, Tuning):
    """A `Tuning` whose metric, ``"cost"``, is the cost a row.

    It has no one threshold, so ``threshold_interval`` is None.

    Attributes
    ----------
    rule : CostRule
    costs : mapping
        For tp, fp, fn and tn: a number, a column's name, or None for a column with no name.
    baselines : mapping of str to Baseline
        ``"all"`` flags every row and ``"none"`` no row. ``"cut"`` is the threshold on the score
        that costs least on these rows, if any meets the constraints.

    Examples
    --------
    >>> import phicut
    >>> tuned = phicut.tune([0, 1, 0, 1], [1, 2, 3, 4], costs={"fp": 2, "fn": [5, 10, 5, 30]})
    >>> tuned.baselines["none"].value
    10.0
    """

    rule: CostRule  # type: ignore[assignment]

    def _choices(self) -> dict[str, tuple[float, Interval | None]]:
        own = self.in_sample.value if self.estimate is None else self.estimate
        return {"this rule": (own, self.interval), **super()._choices()}

    def _summary(self) -> list[Block]:
        columns = {"on new rows": self.estimates}
        columns[phrases.interval_heading(self.confidence)] = self.intervals  # type: ignore[assignment]
        columns["on these rows (optimistic)"] = self.in_sample.metrics
        names = phrases.headline_names(self.metric, ["flag_rate>=0", *self.constraints])
        return [
            Lead(self.rule),
            *phrases.expectation("a cost a row of", self.estimate, self.interval, self.confidence),
            *self._on_money(self.confidence, self.constraints),
            *([_UNCONSTRAINED] if self.constraints else []),
            phrases.metric_table(names, columns, self.in_sample.counts),
            *self._on_constraints(),
            phrases.confusion_table(self.rule, self.in_sample.counts),
            *self._on_the_score(self.confidence),
            *phrases.prevalence_note(self.prevalence, self.prevalence_interval),
        ]

    def _explorer(self) -> None:
        return None

    def _figures(self) -> dict[str, Draw]:
        from phicut._costs.figures import choices, risk

        return {"What each choice costs": choices, "The risk at each score": risk}

    def _assumptions(self) -> list[str]:
        return [*super()._assumptions(), "New rows have costs like these, known when deciding."]

    def _methods(self) -> list[str]:
        corrected = "Estimates were corrected by the bootstrap for the optimism of that fit."
        return [
            *methods.rows(self._provenance, self.rule.positive),
            "A monotone curve from score to risk was fitted, and rows were flagged in order of "
            "the expected saving, given their own costs.",
            *([corrected] if self._provenance.n_resamples else []),
            *methods.constraints(self.constraints, False, self.confidence),
            *methods.prevalence(self.prevalence, self.prevalence_interval),
            *self._on_the_interval(self.interval),
            *methods.bootstrap(self._provenance, self.confidence, "The other"),
            *methods.score(self),
        ]

    def _call(self) -> str:
        names = "costs", "constraints", "prevalence", "confidence"
        return methods.call(
            "tune", self._provenance, **{name: getattr(self, name) for name in names}
        )


@dataclass(frozen=True, repr=False, eq=False)
class CostEvaluation(CostFigures, Evaluation):
    """An `Evaluation` whose metric, ``"cost"``, is the cost a row.

    Attributes
    ----------
    rule : CostRule or ThresholdRule
    costs, baselines
        As in `CostTuning`.

    Examples
    --------
    >>> import phicut
    >>> costs = {"fp": 2, "fn": [5, 10, 5, 30]}
    >>> phicut.evaluate(phicut.ThresholdRule(3), [0, 1, 0, 1], [1, 2, 3, 4], costs=costs).value
    3.0
    """

    rule: CostRule | ThresholdRule  # type: ignore[assignment]

    def _choices(self) -> dict[str, tuple[float, Interval | None]]:
        return {"this rule": (self.value, self.interval), **super()._choices()}

    def _summary(self) -> list[Block]:
        rule, *rest = super()._summary()
        found = phrases.finding("the cost a row", self.value, self.interval, self.confidence)
        return [
            rule,
            *found,
            *self._on_money(self.confidence, self.constraints),
            *rest[len(found) :],
        ]

    def _figures(self) -> dict[str, Draw]:
        from phicut._costs.figures import choices

        return {"What each choice costs": choices}

    def _assumptions(self) -> list[str]:
        told = super()._assumptions()
        if self.auc is not None:  # the rows have both classes
            told[0] = methods.assumptions(self._provenance, self.prevalence)[0]
        return told

    def _methods(self) -> list[str]:
        return [*super()._methods(), *self._on_the_interval(self.interval)]

    def _call(self) -> str:
        names = "costs", "constraints", "guarantee", "prevalence", "confidence"
        asked = {name: getattr(self, name) for name in names}
        return methods.call("evaluate", self._provenance, **asked, interval=self.interval_kind)
