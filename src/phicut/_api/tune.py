"""`tune`: the rule to deploy."""

from dataclasses import dataclass
from typing import Any

from phicut._api.arguments import make_goal, make_sample
from phicut._api.result import Record, Result
from phicut._api.scoring import as_reported, direction_warnings, every_metric, value_at_half
from phicut._report import phrases
from phicut._report.summary import Block, Lead
from phicut._rules.threshold import ThresholdRule
from phicut._search.exact import best_cut
from phicut.metrics._counts import Counts


@dataclass(frozen=True)
class InSample(Record):
    value: float
    counts: Counts
    metrics: Any
    value_at_half: float | None


@dataclass(frozen=True, repr=False)
class Tuning(Result):
    rule: ThresholdRule
    in_sample: InSample
    metric: str
    warnings: tuple[str, ...]

    def _summary(self) -> list[Block]:
        seen = self.in_sample
        return [
            Lead(self.rule),
            phrases.metric_table(
                "on these rows", seen.metrics, phrases.headline_names(self.metric)
            ),
            phrases.confusion_table(self.rule, seen.counts),
            *phrases.gain_over_half(self.metric, seen.value, seen.value_at_half),
        ]


def tune(label: str, score: str, **options: Any) -> Tuning:
    goal = make_goal(*(options[k] for k in ("metric", "direction", "constraints", "prevalence")))
    sample = make_sample(
        label, score, *(options[k] for k in ("sample_weight", "pos_label", "data"))
    )
    cut = best_cut(sample.source, goal)
    counts = as_reported(cut.counts, sample)
    at_half = value_at_half(sample, goal, cut.direction)
    seen = InSample(float(goal.value(counts)), counts, every_metric(counts, goal), at_half)
    rule = sample.rule(cut.threshold(sample.source.dtype), cut.direction)
    return Tuning(rule, seen, goal.metric.name, direction_warnings(sample, goal))
