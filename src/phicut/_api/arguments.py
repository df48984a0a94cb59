"""From the keywords that the public functions share to a goal and a sample."""

from collections.abc import Hashable
from typing import Any

from phicut._errors import InputError, check_choice, check_share, excerpt
from phicut._inputs.audit import Policy
from phicut._inputs.sample import Columns, Sample, from_arrays
from phicut._inputs.verdict import Wording
from phicut._labels import Label, native
from phicut._search.goal import DIRECTIONS, Goal
from phicut._tuning.prevalence import Prevalence
from phicut.metrics._catalog import MetricLike, get
from phicut.metrics._constraints import ConstraintsLike, parse_constraints

PrevalenceLike = float | Prevalence | None


def make_goal(
    metric: MetricLike, direction: str, constraints: ConstraintsLike, prevalence: PrevalenceLike
) -> Goal:
    check_choice("direction", direction, DIRECTIONS)
    estimated = as_estimated(prevalence)
    if estimated is not None and not 0 < estimated.estimate < 1:
        raise InputError(
            f"The estimated prevalence is {estimated.estimate:g}, which leaves one class. Give a "
            f"number instead: the scores allow {estimated.interval[0]:.3g} to "
            f"{estimated.interval[1]:.3g}."
        )
    given = prevalence if estimated is None else estimated.estimate
    share = None if given is None else check_share("prevalence", given)
    return Goal(get(metric), DIRECTIONS[direction], parse_constraints(constraints), share)


def as_estimated(prevalence: PrevalenceLike) -> Prevalence | None:
    return prevalence if isinstance(prevalence, Prevalence) else None


def make_sample(columns: Columns, pos_label: Label, data: Any, goal: Goal | None = None) -> Sample:
    """A ``goal`` says that only its best cut is wanted, which makes the first pass faster."""
    if not isinstance(pos_label, Hashable):
        raise InputError(f"The positive class must be one label, not {excerpt(pos_label)}.")
    if data is None:
        return from_arrays(columns, Policy(native(pos_label)), Wording(), goal)
    from phicut._sources.samples import from_data

    return from_data(data, columns, native(pos_label))
