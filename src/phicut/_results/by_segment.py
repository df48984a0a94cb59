"""Evaluating any rule in each segment, and judging the constraints on segments and gaps."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from phicut._errors import listed
from phicut._frozen import Frozen
from phicut._labels import Label, segment_name
from phicut._report import phrases
from phicut._results.evaluation import BaseEvaluation
from phicut._results.gates import Breach, unchecked
from phicut._results.metrics import MeasuredCounts
from phicut._results.segments import gaps_among, segment_warnings
from phicut._stats.intervals import Posterior
from phicut._stats.options import Options
from phicut._stats.scopes import (
    check_guarantee_at_prevalence,
    holds,
    in_segment,
    refuse_guarantee,
    widest,
)
from phicut.metrics._constraints import Constraint
from phicut.metrics._counts import Counts

RowsT = TypeVar("RowsT")
EvaluationT = TypeVar("EvaluationT", bound=BaseEvaluation)


class Segment(NamedTuple):
    """What an evaluation is told when its rows are one segment."""

    value: Label
    whole: Counts | None  # the numbers of rows behind the counts of all the segments together


def in_each_segment(
    evaluate: Callable[[RowsT, Options, Segment | None], tuple[EvaluationT, MeasuredCounts | None]],
    rows: RowsT,
    parts: Mapping[Label, RowsT] | None,
    options: Options,
    *,
    scoped: bool = False,
) -> EvaluationT:
    """Evaluate all the rows, and then each of their ``parts``, at its own prevalence.

    ``evaluate`` also gives its table, if it has just one. ``scoped`` says that the rule takes
    ``each:`` and ``gap:`` constraints; otherwise they are left for ``evaluate`` to refuse.
    """
    if parts is None:
        return evaluate(rows, options, None)[0]
    scoped = scoped and bool(options.scoped("each", "gap"))
    whole, together = evaluate(rows, _pooled(options) if scoped else options, None)
    segments, posteriors, rng = {}, {}, options.generator()
    for value, part in parts.items():
        alone = in_segment(options, part, "pooled", "each")
        segments[value], table = evaluate(part, alone, Segment(value, together and together.rows))
        if scoped and table is not None and table.posterior is not None:
            posteriors[value] = table.posterior.shuffled(rng)  # or one seed would correlate them
    if scoped:
        whole = _judged(whole, segments, posteriors, options)
    return replace(
        whole,
        segments=Frozen(segments),
        gaps=gaps_among(segments, options.confidence),
        warnings=whole.warnings + segment_warnings(segments),
    )


def _pooled(options: Options) -> Options:
    """With only the constraints that bind all the rows together."""
    if options.guarantee:
        refuse_guarantee(options.scoped("gap"), "Read its chance")
        check_guarantee_at_prevalence(options)
    pooled = options.binding("pooled")
    return replace(pooled, guarantee=pooled.guarantee and bool(pooled.constraints))


def all_chances(
    pooled: Mapping[str, float] | None,
    segments: Mapping[Label, Any],
    posteriors: Mapping[Label, Posterior | None],
    options: Options,
) -> Frozen[float] | None:
    """The chance that each constraint holds on the population, in the order they were given.

    It is NaN for one that some segment cannot measure. Rows with no segment count as one more.
    """
    if pooled is None:
        return None
    chances = dict(pooled)
    for constraint in options.scoped("each", "gap"):
        chances[constraint.text] = np.nan
        if not unmeasured_in(constraint, segments) and not _lacks_a_pair(constraint, segments):
            draws = [constraint.metric(*own.draws) for own in posteriors.values() if own]
            chances[constraint.text] = float(holds(constraint, np.array(draws)).mean())
    return Frozen({text: chances[text] for text in options.constraints or ()})


def _judged(
    whole: Any,
    segments: Mapping[Label, Any],
    posteriors: Mapping[Label, Posterior],
    options: Options,
) -> Any:
    """With the verdict on these constraints too. Rows with no segment are judged as one more."""
    passed, failures, bounds = whole.passed, [], dict(whole.bounds or {})
    for constraint in options.scoped("each", "gap"):
        failures += [*map(Breach, _broken(constraint, segments)), *_unchecked(constraint, segments)]
        if options.guarantee:
            own = [(each.bounds or {})[constraint.plain_text] for each in segments.values()]
            bounds[constraint.text] = float((np.min if constraint.side > 0 else np.max)(own))
            passed = passed and bool(constraint.admits(bounds[constraint.text]))
    return replace(
        whole,
        constraints=tuple(options.constraints or ()),
        guarantee=options.guarantee,
        chances=all_chances(whole.chances, segments, posteriors, options),
        passed=passed and not failures,
        bounds=Frozen(bounds) if options.guarantee else None,
        warnings=(*whole.warnings, *failures),
    )


def _broken(constraint: Constraint, segments: Mapping[Label, Any]) -> list[str]:
    values = measured_in(constraint, segments)
    if constraint.scope == "each":
        short = [value for value, own in values.items() if not constraint.admits(own)]
        return [f"These rows break {constraint.text} in {listed_segments(short)}."] if short else []
    gap = float(widest(np.array([np.nan, *values.values()])))
    if constraint.admits(gap):
        return []
    highest, lowest = max(values, key=values.__getitem__), min(values, key=values.__getitem__)
    ends = f"{listed_segments([highest])} and {listed_segments([lowest])}"
    return [f"These rows break {constraint.text}: it is {phrases.figure(gap)}, between {ends}."]


def _unchecked(constraint: Constraint, segments: Mapping[Label, Any]) -> list[str]:
    whose: dict[str, list[Label]] = {}
    for value in unmeasured_in(constraint, segments):
        reason = segments[value]._unmeasurable.get(constraint.metric.name, "it has no value")
        whose.setdefault(reason, []).append(value)
    if not whose and _lacks_a_pair(constraint, segments):
        return [unchecked(constraint.text, "a gap needs two segments")]
    return [
        f"{unchecked(constraint.text, f'{reason} there', f'in {listed_segments(values)}')} Add "
        "rows, or merge such a segment with another."
        for reason, values in whose.items()
    ]


def listed_segments(values: list[Label]) -> str:
    return listed(map(segment_name, values))


def measured_in(constraint: Constraint, segments: Mapping[Label, Any]) -> dict[Label, float]:
    values = {value: each._shown(constraint.metric.name) for value, each in segments.items()}
    return {value: own for value, own in values.items() if not np.isnan(own)}


def unmeasured_in(constraint: Constraint, segments: Mapping[Label, Any]) -> list[Label]:
    measured = measured_in(constraint, segments)
    return [value for value in segments if value not in measured]


def _lacks_a_pair(constraint: Constraint, segments: Mapping[Label, Any]) -> bool:
    return constraint.scope == "gap" and len(with_a_segment(segments)) < 2


def with_a_segment(segments: Mapping[Label, Any]) -> dict[Label, Any]:
    return {value: each for value, each in segments.items() if value is not None}
