"""Whether a fixed rule passes the constraints that bind all of some rows together."""

from collections.abc import Iterable, Mapping

from phicut._data.judging import outcomes_of
from phicut._data.sample import Sample
from phicut._errors import InputError
from phicut._messages import Message
from phicut._report import phrases
from phicut._rules.base import Rule
from phicut._stats.binomial import INTERVALS
from phicut._stats.incomplete import IncompleteDesign
from phicut._stats.options import Options
from phicut._stats.sides import DrawnSides, LabelledSides
from phicut.metrics._constraints import Constraint

FLATTERED = "These labels tuned the rule, so the figures flatter it. Test it on other rows."
ON_TUNING_ROWS = "These figures are from the rows that chose the rule, so they are no test of it."


class Breach(str):
    """A warning that some rows break a constraint, by however little."""

    __slots__ = ()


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
            told.append(Breach(f"These rows break {constraint.text}: it is {value}{how}."))
    return tuple(told)


def unchecked(text: str, reason: str, where: str = "on these rows") -> str:
    return f"{text} cannot be checked {where}, since {reason}, so it does not pass."


def labelled_sides(rule: Rule, sample: Sample, least: int = 1) -> LabelledSides | DrawnSides | None:
    """None if every row has a label. The flagged rows are those from the ``least`` outcome on."""
    if not isinstance(sample.design, IncompleteDesign):
        return None
    return sample.design.sides(outcomes_of(rule, sample) >= least)


def check_exact_bounds(sample: Sample, options: Options) -> None:
    """Refuse a guarantee, or a binomial interval, where the rows are not independent counts."""
    if options.guarantee:
        sample.check_guarantee(options, by_sides=True)
    if options.interval in INTERVALS:
        for obstacle in sample.design.not_binomial(sample.source.survey.mass):
            template = "{interval:{!r}} cannot be used with {}, or leave the interval as it is."
            raise InputError(Message(template, options.interval, obstacle))
