"""What the constraints and the prevalence that were asked for mean in one segment."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from phicut._arrays import Array
from phicut._errors import InputError
from phicut._messages import Message
from phicut._stats.options import Options
from phicut.metrics._constraints import Constraint
from phicut.metrics._rates import WITHIN_A_CLASS


def holds(constraint: Constraint, values: Array) -> Array:
    """``values`` run over the segments first, and are NaN where the metric has no meaning."""
    if constraint.scope == "gap":
        return constraint.admits(widest(values))
    return np.asarray((constraint.admits(values) | np.isnan(values)).all(axis=0))


def widest(values: Array) -> Array:
    """The largest difference along the first axis, leaving out NaN."""
    highest, lowest = np.fmax.reduce(values), np.fmin.reduce(values)
    with np.errstate(invalid="ignore"):
        return np.where(highest > lowest, highest - lowest, 0.0)


def refuse_guarantee(constraints: Sequence[Constraint], remedy: str) -> None:
    for constraint in constraints:
        template = (
            "No guarantee can be given for {}, since no exact bound covers it. {}, or drop "
            "{guarantee:True}."
        )
        raise InputError(Message(template, constraint.text, remedy))


def check_guarantee_at_prevalence(options: Options) -> None:
    """A segment's prevalence in the field is then an estimate, on which most metrics depend."""
    if options.prevalence is not None:
        bound = [c for c in options.scoped("each") if c.metric.name not in WITHIN_A_CLASS]
        refuse_guarantee(bound, Message("Drop {prevalence}"))


def class_factors(totals: Array, prevalence: float | None) -> Array:
    """What multiplies each class's mass, in every segment, to give the prevalence in the field."""
    if prevalence is None:
        return np.ones(2)
    return np.asarray([1 - prevalence, prevalence] / totals * totals.sum())


def own_prevalence(own: Array, totals: Array, prevalence: Any) -> Any:
    """A segment's, where that of all the rows is ``prevalence``. With one class it has none."""
    if prevalence is None or not own.all():
        return None
    negatives, positives = map(float, own / totals)
    return 1 / (1 + negatives * (1 - prevalence) / (positives * prevalence))


def in_segment(options: Options, own: Array, totals: Array, *scopes: str) -> Options:
    """For a segment whose classes have these masses, with the constraints of these scopes."""
    share = own_prevalence(own, totals, options.binding().goal.prevalence)
    return replace(options.binding(*scopes), prevalence=share, average=None)
