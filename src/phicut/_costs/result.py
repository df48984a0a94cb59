"""What `tune` and `evaluate` return when they are given costs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from phicut._errors import InputError
from phicut._report import phrases
from phicut._report.parts import Draw
from phicut._report.summary import Block, Sections, TextTable
from phicut._results.analysis import Analysis
from phicut._results.base import Record
from phicut._rules.costs import CostRule, cost_table
from phicut._rules.threshold import ThresholdRule
from phicut._stats.intervals import Interval
from phicut._threshold.result import Evaluation, Tuning

_UNCONSTRAINED = "Flagging all and none are priced whether or not they meet what was asked."
_BASELINES = {"all": "flagging all", "none": "flagging none", "cut": "the best single cut"}


@dataclass(frozen=True, eq=False)
class Baseline(Record):
    """What a simpler rule costs per row, on the same rows.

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
class CostFigures(Analysis):
    """What both results say of money."""

    costs: Mapping[str, float | str | None]
    baselines: Mapping[str, Baseline]
    _schedule: tuple[Block, ...] = ()  # the cut at some typical amounts

    def _choices(self) -> dict[str, tuple[float, Interval | None]]:
        """The cost of this rule and of each baseline, by name."""
        return {
            _BASELINES[key]: (each.value, each.interval) for key, each in self.baselines.items()
        }

    def _figure_for(self, plot: str) -> Draw:
        raise InputError("These plots are of one threshold's metric. For costs, use to_html().")

    def _summary_sections(self) -> Sections:
        return (
            super()
            ._summary_sections()
            .adding("finding", schedule=self._schedule, money=self._on_money())
        )

    def _method_sections(self) -> Sections:
        costs = (f"A {outcome} cost {cost}." for outcome, cost in cost_table(self.costs)[1:])
        rule = phrases.rule_in_methods(self._exported(), with_table=False)
        return super()._method_sections().replacing(stated=[*rule, *costs])

    def _other_intervals(self: Any) -> list[str]:
        told = "The interval of a cost is that of a mean, with a gamma correction for skewness."
        return [*super()._other_intervals(), *([] if self.interval is None else [told])]

    def _arguments(self) -> dict[str, Any]:
        return super()._arguments() | {"metric": None, "method": None}

    def _figures(self) -> dict[str, Draw]:
        from phicut._costs.figures import choices

        return {"What each choice costs": choices} | super()._figures()

    def _on_money(self: Any) -> list[Block]:
        choices = self._choices()
        rows = [["", "cost per row", phrases.interval_heading(self.confidence)]]
        for name, (value, interval) in choices.items():
            rows.append([name, phrases.figure(value), phrases.span(interval) if interval else ""])
        told = "No single cut of the score is shown to meet what was asked."
        if self.rule._direction is None:
            told = "The rule has no one score, so there is no single cut to set beside it."
        if cut := self.baselines.get("cut"):
            told = f"The best single cut is chosen on these rows, which flatters it. {cut.rule}"
            told += "" if self.constraints else " It heeds no budget or other limit."
        table = TextTable(rows if rows[1][2] else [row[:2] for row in rows])
        return [TextTable(cost_table(self.costs)), table, told]


@dataclass(frozen=True, repr=False, eq=False)
class CostTuning(CostFigures, Tuning):
    """A `Tuning` whose metric, ``"cost"``, is the cost per row.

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

    def _in_words(self, value: float | None) -> str:
        return f"a cost of {phrases.figure(value)} per row"

    def _metric_names(self) -> list[str]:
        return phrases.headline_names(self.metric, ["flag_rate>=0", *self.constraints])

    def _summary_sections(self) -> Sections:
        sections = super()._summary_sections().replacing(parameters=[])  # they are the costs
        return sections.adding("money", baselines=[_UNCONSTRAINED] if self.constraints else [])

    def _figures(self) -> dict[str, Draw]:
        from phicut._costs.figures import risk

        return super()._figures() | {"The risk at each score": risk}

    def _assumption_sections(self) -> Sections:
        told = "New rows have costs like these, known when deciding."
        return super()._assumption_sections().adding("guarantee", costs=[told])

    def _how_chosen(self) -> str:
        return (
            "a monotone curve from score to risk was fitted, and rows were flagged in order of "
            "the expected saving, given their own costs"
        )


@dataclass(frozen=True, repr=False, eq=False)
class CostEvaluation(CostFigures, Evaluation):
    """An `Evaluation` whose metric, ``"cost"``, is the cost per row.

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

    def _summary_sections(self) -> Sections:
        return super()._summary_sections().replacing(finding=self._finding("the cost per row"))
