"""Every metric of one table of counts: its value, estimate and interval, or why it has none."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from phicut._frozen import Frozen
from phicut._results import gates
from phicut._results.base import Record
from phicut._results.unknown import Unknown
from phicut._search.exact import Cut
from phicut._stats.binomial import INTERVALS
from phicut._stats.design import StudyDesign
from phicut._stats.guarantee import fixed_rule_bounds
from phicut._stats.intervals import Interval, Posterior
from phicut._stats.options import Options
from phicut._stats.sides import DrawnSides, LabelledSides
from phicut.metrics._catalog import CATALOG
from phicut.metrics._constraints import COST_PER_ROW, parse_with_labels
from phicut.metrics._counts import Counts
from phicut.metrics._metric import Metric
from phicut.metrics._multiclass import binary_metric
from phicut.metrics._rates import (
    hits_and_trials,
    is_of_no_rows,
    measured,
    plain_rates,
    why_unmeasurable,
)


class CheckedRows(Protocol):
    """Checked rows, with one score each or several."""

    @property
    def design(self) -> StudyDesign: ...
    @property
    def unweighted(self) -> bool: ...


class MeanCost(NamedTuple):
    """The one metric that the counts do not give."""

    value: float
    estimate: float
    interval: Interval | None


class MeasuredCounts(NamedTuple):
    """A rule's four counts on some rows, and their replicates."""

    counts: Counts
    rows: Counts  # the numbers of rows behind them
    posterior: Posterior | None
    constant: bool  # whether the rule gives every row one answer
    cut: Cut | None = None  # of the score, where the rows have both classes
    cost: MeanCost | None = None
    whole: Counts | None = None  # ``rows`` for all the rows, if these are a segment
    unknown: Unknown | None = None
    sides: LabelledSides | DrawnSides | None = None  # for a guarantee on estimated counts


class Figures(NamedTuple):
    """Every metric of one rule. With no resampling, there are no estimates or intervals."""

    counts: Any
    metrics: Mapping[str, float]  # on the rows at hand
    estimates: Mapping[str, float] | None  # on new rows
    intervals: Mapping[str, Interval] | None
    chances: Mapping[str, float] | None = None  # that each constraint holds on the population
    bounds: Mapping[str, float] | None = None  # of a fixed rule with a guarantee
    bounds_hold: bool = True
    failures: tuple[str, ...] = ()  # for each constraint that is broken or cannot be checked
    unmeasurable: Mapping[str, str] = Frozen({})  # the reason, for each metric that is NaN

    @property
    def passed(self) -> bool:
        return self.bounds_hold and not self.failures


def figures_of(
    table: MeasuredCounts,
    sample: CheckedRows,
    options: Options,
    metrics: Iterable[Metric],
    *,
    tuned: bool = False,
) -> Figures:
    """What the rows cannot measure is NaN, and so are its constraints' chances and bounds."""
    goal, posterior, metrics = options.goal, table.posterior, list(metrics)
    counts = as_reported(table.counts, sample)
    estimates, intervals, chances, bounds, bounds_hold = None, None, None, None, True
    if posterior is None:
        values = every_metric(counts, metrics, goal.prevalence)
    else:
        values, estimates, intervals = posterior.figures(metrics, options, counts)
        chances = posterior.chances(goal)
    if options.interval in INTERVALS:
        intervals = (intervals or {}) | _binomial_intervals(counts, options)
    if options.guarantee and not tuned:
        if table.sides is None:
            bounds = fixed_rule_bounds(goal, counts, options.confidence)
        else:
            bounds = table.sides.bounds(goal, options.confidence)
        bounds_hold = all(c.admits(bounds[c.text]) for c in goal.constraints)

    reasons = _unmeasurable(table, metrics, tuned, goal.prevalence)
    unchecked = [c.text for c in goal.constraints if c.metric.name in reasons]
    weighted = not sample.unweighted and sample.design.row_masses is None
    figures = Figures(
        table.unknown.withheld(counts) if table.unknown else counts,
        _blanked(values, reasons),
        _blanked(estimates, reasons),
        _blanked(intervals, reasons, (math.nan, math.nan)),
        _blanked(chances, unchecked),
        _blanked(bounds, unchecked),
        bounds_hold,
        gates.failures(goal.constraints, values, reasons, weighted=weighted),
        Frozen(reasons),
    )
    return figures if table.cost is None else _with_cost(figures, table.cost)


def _unmeasurable(
    table: MeasuredCounts, metrics: list[Metric], tuned: bool, prevalence: float | None
) -> dict[str, str]:
    """The reason for each of these metrics that the rows cannot measure."""
    reasons = {}
    for metric in metrics:
        if table.unknown and table.unknown.could_change(metric, table.counts, prevalence):
            reasons[metric.name] = table.unknown.reason
            continue
        # A tuning reports what its search saw, for which a share of no rows is 0.
        if tuned and is_of_no_rows(metric.name, table.rows):
            continue
        constant = tuned or table.constant  # either way, the rule did not pick these rows
        if reason := why_unmeasurable(metric, table.rows, constant=constant, whole=table.whole):
            reasons[metric.name] = reason
    return reasons


def _blanked(figures: Any, names: Collection[str], blank: Any = math.nan) -> Any:
    if figures is None:
        return None
    return Frozen({name: blank if name in names else value for name, value in figures.items()})


def _with_cost(figures: Figures, cost: MeanCost) -> Figures:
    def added(by_metric: Any, own: Any) -> Any:
        return by_metric and Frozen({**by_metric, COST_PER_ROW.name: own})

    return figures._replace(
        metrics=added(figures.metrics, cost.value),
        estimates=added(figures.estimates, cost.estimate),
        intervals=added(figures.intervals, cost.interval),
    )


def _binomial_intervals(counts: Counts, options: Options) -> dict[str, Interval]:
    trials = {name: hits_and_trials(name, counts) for name in plain_rates(options.goal.prevalence)}
    interval = INTERVALS[str(options.interval)]
    return {
        name: interval(hits, total, options.confidence) if total else (math.nan, math.nan)
        for name, (hits, total) in trials.items()
    }


def reported_metrics(options: Options, but: Collection[str] = ()) -> list[Metric]:
    """The built-in ones, and any other that was asked for, whatever its constraint binds."""
    usual = (metric for name, metric in CATALOG.items() if name not in but)
    limited = (constraint.metric for constraint in parse_with_labels(options.constraints))
    return [*usual, *limited, binary_metric(options.metric_used)]


def every_metric(
    counts: Counts, metrics: Iterable[Metric] = CATALOG.values(), prevalence: float | None = None
) -> dict[str, float]:
    return {metric.name: measured(metric, counts, prevalence) for metric in metrics}


def as_reported(counts: Counts, sample: CheckedRows) -> Counts:
    """Integers for rows, floats for weights."""
    return Counts(*(round(count) if sample.unweighted else float(count) for count in counts))


@dataclass(frozen=True, eq=False)
class ClassFigures(Record):
    """One class against the rest, or one label.

    Attributes
    ----------
    counts : Counts
    metrics : mapping
        On these rows.
    estimates : mapping or None
        From `tune`, what to expect on new rows.
    intervals : mapping or None
    chances : mapping of str to float, or None
        The chance that each of a label's constraints holds on the population.
    bounds : mapping of str to float, or None
        From `evaluate` with a guarantee, the least favourable value that each one's metric may
        have.
    """

    counts: Counts
    metrics: Mapping[str, float]
    estimates: Mapping[str, float] | None
    intervals: Mapping[str, Interval] | None
    chances: Mapping[str, float] | None = None
    bounds: Mapping[str, float] | None = None

    def _shown(self, name: str) -> float:
        """The estimate if there is one, and NaN for a share of no rows."""
        values = self.estimates or self.metrics
        return math.nan if is_of_no_rows(name, self.counts) else values[name]
