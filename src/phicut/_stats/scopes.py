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


def in_segment(options: Options, segment: Any, *scopes: str) -> Options:
    """With the segment's own prevalence, and the constraints of these scopes."""
    in_field = segment.design.prevalence
    return replace(options.binding(*scopes), prevalence=in_field and in_field.share, average=None)
