"""What a rule gets on the rows at hand."""

from phicut._api.result import Frozen
from phicut._errors import warn
from phicut._inputs.sample import Sample
from phicut._search.goal import Goal
from phicut._search.lookup import counts_at, runs_backwards
from phicut.metrics._catalog import CATALOG
from phicut.metrics._counts import Counts, at_prevalence


def as_reported(counts: Counts, sample: Sample) -> Counts:
    """Integers for rows, floats for weights."""
    return Counts(*map(int if sample.source.unit is None else float, counts))


def every_metric(counts: Counts, goal: Goal) -> Frozen[float]:
    in_field = at_prevalence(counts, goal.prevalence)
    wanted = [*CATALOG.values(), *(c.metric for c in goal.constraints), goal.metric]
    return Frozen({metric.name: float(metric(*in_field)) for metric in wanted})


def value_at_half(sample: Sample, goal: Goal, direction: str) -> float | None:
    """The metric at the usual cut, where the scores look like probabilities."""
    cells = sample.source.survey
    if direction != "higher" or cells.low[0] < 0 or cells.high[-1] > 1:
        return None
    return float(goal.value(counts_at(sample.source, sample.rule(0.5, direction))))


def direction_warnings(sample: Sample, goal: Goal) -> tuple[str, ...]:
    direction, *others = goal.directions
    if others or not runs_backwards(sample.source.survey, direction):
        return ()
    other = "lower" if direction == "higher" else "higher"
    message = (
        f"The positives tend to have {other} scores, but the rule flags {direction} ones. "
        f"Check the positive class, or use direction='{other}'."
    )
    warn(message)
    return (message,)
