"""From the keywords that the public functions share to a goal and a sample."""

from typing import Any

from phicut._errors import check_choice, check_share
from phicut._inputs.audit import Policy
from phicut._inputs.sample import Sample, from_arrays
from phicut._labels import Label, native
from phicut._search.goal import DIRECTIONS, Goal
from phicut.metrics._catalog import MetricLike, get
from phicut.metrics._constraints import ConstraintsLike, parse_constraints


def make_goal(
    metric: MetricLike, direction: str, constraints: ConstraintsLike, prevalence: float | None
) -> Goal:
    check_choice("direction", direction, DIRECTIONS)
    share = None if prevalence is None else check_share("prevalence", prevalence)
    return Goal(get(metric), DIRECTIONS[direction], parse_constraints(constraints), share)


def make_sample(
    y_true: Any,
    y_score: Any,
    sample_weight: Any,
    pos_label: Label,
    data: Any,
    goal: Goal | None = None,
) -> Sample:
    """A ``goal`` says that only its best cut is wanted, which makes the first pass faster."""
    if data is None:
        return from_arrays(y_true, y_score, sample_weight, Policy(native(pos_label)), goal)
    from phicut._sources.samples import from_data

    return from_data(data, y_true, y_score, sample_weight, native(pos_label))
