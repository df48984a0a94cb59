"""Whether a fixed rule passes the constraints that bind all of some rows together."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from phicut._data.sample import Sample
from phicut._errors import InputError
from phicut._messages import Message
from phicut._report import phrases
from phicut._results.base import Frozen
from phicut._results.metrics import reported_metrics
from phicut._stats.binomial import INTERVALS
from phicut._stats.guarantee import fixed_rule_verdict
from phicut._stats.options import Options
from phicut.metrics._constraints import Constraint, parse_constraints
from phicut.metrics._counts import Counts
from phicut.metrics._rates import why_unmeasurable


class Verdict(NamedTuple):
    failures: tuple[str, ...]  # a warning for each constraint that is broken or cannot be checked
    bounds: Frozen[float] | None  # with a guarantee
    passed: bool


def unmeasurable_metrics(
    rows: Counts, options: Options, *, constant: bool = False, whole: Counts | None = None
) -> dict[str, str]:
    """The reason for each reported or constrained metric that `why_unmeasurable` rules out."""
    goal = replace(options.binding().goal, constraints=parse_constraints(options.constraints))
    reasons = {
        metric.name: why_unmeasurable(metric, rows, constant=constant, whole=whole)
        for metric in reported_metrics(goal)
    }
    return {name: reason for name, reason in reasons.items() if reason is not None}


def judge(
    counts: Counts, metrics: Mapping[str, float], unmeasurable: Mapping[str, str], options: Options
) -> Verdict:
    """``unmeasurable`` gives the reason for each metric that these rows cannot measure."""
    goal, weighted = options.goal, isinstance(counts.tp, float)
    told = failures(goal.constraints, metrics, unmeasurable, weighted=weighted)
    if not options.guarantee:
        return Verdict(told, None, not told)
    bounds, shown = fixed_rule_verdict(goal, counts, options.confidence)
    bounds |= {c.text: math.nan for c in goal.constraints if c.metric.name in unmeasurable}
    return Verdict(told, Frozen(bounds), shown and not told)


def failures(
    constraints: Iterable[Constraint],
    metrics: Mapping[str, float],
    unmeasurable: Mapping[str, str],
    *,
    weighted: bool = False,
) -> tuple[str, ...]:
    told, how = [], ", counting each row by its weight" if weighted else ""
    for constraint in constraints:
        name = constraint.metric.name
        if name in unmeasurable:
            told.append(unchecked(constraint.text, unmeasurable[name]))
        elif not constraint.admits(metrics[name]):
            value = phrases.figure(metrics[name])
            told.append(f"These rows break {constraint.text}: it is {value}{how}.")
    return tuple(told)


def unchecked(text: str, reason: str, where: str = "on these rows") -> str:
    return f"{text} cannot be checked {where}, since {reason}, so it does not pass."


def check_exact_bounds(sample: Sample, options: Options) -> None:
    """Refuse a guarantee, or a binomial interval, where the rows are not independent counts."""
    if options.guarantee:
        sample.check_guarantee(options)
    if options.interval in INTERVALS:
        for obstacle in sample.design.not_binomial(sample.source.survey.mass):
            template = "{interval:{!r}} cannot be used with {}, or leave the interval as it is."
            raise InputError(Message(template, options.interval, obstacle))
