"""A rule's figures, from which every tuning and evaluation is assembled."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from phicut._report import phrases
from phicut._results.base import Frozen, Record
from phicut._search.goal import Goal
from phicut._stats.intervals import Interval
from phicut.metrics._catalog import CATALOG
from phicut.metrics._counts import Counts
from phicut.metrics._metric import Metric
from phicut.metrics._rates import measured


class Figures(NamedTuple):
    """Every metric of one rule. With no resampling, there are no estimates or intervals."""

    metric: str  # the one that was asked for
    counts: Any
    metrics: Mapping[str, float]  # on the rows at hand
    estimates: Mapping[str, float] | None  # on new rows
    intervals: Mapping[str, Interval] | None

    def asked(self, by_metric: Mapping[str, Any] | None) -> Any:
        return None if by_metric is None else by_metric.get(self.metric)

    def without(self, names: Collection[str]) -> "Figures":
        """With NaN for these metrics."""

        def blanked(figures: Any, blank: Any) -> Any:
            return figures and Frozen({n: blank if n in names else v for n, v in figures.items()})

        return self._replace(
            metrics=blanked(self.metrics, math.nan),
            estimates=blanked(self.estimates, math.nan),
            intervals=blanked(self.intervals, (math.nan, math.nan)),
        )


def reported_metrics(goal: Goal, but: Collection[str] = ()) -> list[Metric]:
    usual = (metric for name, metric in CATALOG.items() if name not in but)
    return [*usual, *(constraint.metric for constraint in goal.constraints), goal.metric]


def every_metric(counts: Counts, goal: Goal) -> Frozen[float]:
    return Frozen({m.name: measured(m, counts, goal.prevalence) for m in reported_metrics(goal)})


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

    def _cell(self, name: str) -> str:
        if not any(self.counts):
            return "n/a"
        value = (self.estimates or self.metrics)[name]
        if self.intervals is None or math.isnan(value):
            return phrases.figure(value)
        return "{} ({:.2f} to {:.2f})".format(phrases.figure(value), *self.intervals[name])
