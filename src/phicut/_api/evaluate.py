"""`evaluate`: a fixed rule on fresh rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from phicut._api.arguments import make_goal, make_sample
from phicut._api.result import Frozen, Result
from phicut._api.scoring import as_reported, every_metric
from phicut._errors import InputError, excerpt
from phicut._report import phrases
from phicut._report.summary import Block, Lead
from phicut._rules.threshold import ThresholdRule
from phicut._search.lookup import counts_at
from phicut.metrics._catalog import MetricLike
from phicut.metrics._constraints import ConstraintsLike
from phicut.metrics._counts import Counts


@dataclass(frozen=True, repr=False)
class Evaluation(Result):
    rule: ThresholdRule
    value: float
    counts: Counts
    metrics: Mapping[str, float]
    metric: str
    constraints: Mapping[str, bool]
    prevalence: float | None

    def _summary(self) -> list[Block]:
        return [
            Lead(self.rule),
            phrases.metric_table("on these rows", self.metrics, list(self.metrics)),
            phrases.confusion_table(self.rule, self.counts),
            *phrases.prevalence_note(self.prevalence),
        ]


def evaluate(
    rule: ThresholdRule,
    y_true: Any,
    y_score: Any,
    *,
    metric: MetricLike = "mcc",
    sample_weight: Any = None,
    constraints: ConstraintsLike = (),
    prevalence: float | None = None,
    data: Any = None,
) -> Evaluation:
    """Measure a fixed rule on rows that played no part in choosing it."""
    if not isinstance(rule, ThresholdRule):
        raise InputError(f"evaluate takes a rule first, not {excerpt(rule)}. Pass result.rule.")
    goal = make_goal(metric, rule.direction, constraints, prevalence)
    sample = make_sample(y_true, y_score, sample_weight, rule.positive, data)
    counts = as_reported(counts_at(sample.source, rule), sample)
    values = every_metric(counts, goal)
    met = {c.text: bool(c.admits(values[c.metric.name])) for c in goal.constraints}
    name = goal.metric.name
    return Evaluation(rule, values[name], counts, values, name, Frozen(met), goal.prevalence)
