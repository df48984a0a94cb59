"""Judging the constraints on each segment, and on the gaps, from the segments' results."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from phicut._data.sample import Sample
from phicut._errors import InfeasibleError, InputError, counted, listed
from phicut._labels import Label, segment_name
from phicut._report import phrases
from phicut._results.base import Frozen
from phicut._results.cautions import HANDFUL
from phicut._results.evaluation import Evaluation
from phicut._results.gates import unchecked
from phicut._stats.intervals import Posterior
from phicut._stats.options import Options
from phicut._stats.scopes import holds, widest
from phicut.metrics._constraints import Constraint
from phicut.metrics._counts import Counts
from phicut.metrics._rates import OF_ALL_ROWS, WITHIN_A_CLASS, hits_and_trials, is_defined


def check_tunable(sample: Sample, options: Options) -> None:
    """Refuse the constraints on segments that tuning could only seem to meet."""
    parts = sample.segments or {}
    for constraint in options.scoped("each") if options.guarantee else ():
        if None in parts:
            rows = counted(parts[None].source.survey.rows.sum(), "row")
            raise InputError(
                f"{constraint.text} cannot be guaranteed for the {rows} with no segment, which the "
                "default threshold would decide. Give them a segment, such as 'unknown', or leave "
                "them out."
            )
        if lone := [value for value, part in parts.items() if not _can_measure(part, constraint)]:
            raise InfeasibleError(
                f"No threshold can be guaranteed to meet {constraint.text} in {_names(lone)}, "
                "whose rows are all of one class. Add rows, or merge such a segment with another."
            )
    for constraint in options.scoped("gap"):
        if sum(_can_measure(part, constraint) for part in _named(parts).values()) < 2:
            raise InputError(
                f"{constraint.text} needs two segments whose rows can measure "
                f"{constraint.metric.name}, and these rows have fewer. Add rows of both classes to "
                "each segment, or leave the constraint out."
            )


def _can_measure(part: Sample, constraint: Constraint) -> bool:
    """At a cut that has rows on both of its sides."""
    negatives, positives = part.source.survey.mass.sum(axis=1)
    return is_defined(constraint.metric, Counts(positives, negatives, positives, negatives))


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
        if not _unmeasured(constraint, segments) and not _lacks_a_pair(constraint, segments):
            draws = [constraint.metric(*own.draws) for own in posteriors.values() if own]
            chances[constraint.text] = float(holds(constraint, np.array(draws)).mean())
    return Frozen({text: chances[text] for text in options.constraints or ()})


def judged(whole: Evaluation, segments: Mapping[Label, Evaluation], options: Options) -> Evaluation:
    """With the verdict on these constraints too. Rows with no segment are judged as one more."""
    passed, failures, bounds = whole.passed, [], dict(whole.bounds or {})
    for constraint in options.scoped("each", "gap"):
        failures += [*_broken(constraint, segments), *_unchecked(constraint, segments)]
        if options.guarantee:
            own = [(each.bounds or {})[constraint.plain_text] for each in segments.values()]
            bounds[constraint.text] = float((np.min if constraint.side > 0 else np.max)(own))
            passed = passed and bool(constraint.admits(bounds[constraint.text]))
    return replace(
        whole,
        constraints=tuple(options.constraints or ()),
        passed=passed and not failures,
        bounds=Frozen(bounds) if options.guarantee else None,
        warnings=(*whole.warnings, *failures),
    )


def _broken(constraint: Constraint, segments: Mapping[Label, Any]) -> list[str]:
    values = _measured(constraint, segments)
    if constraint.scope == "each":
        short = [value for value, own in values.items() if not constraint.admits(own)]
        return [f"These rows break {constraint.text} in {_names(short)}."] if short else []
    gap = float(widest(np.array([np.nan, *values.values()])))
    if constraint.admits(gap):
        return []
    ends = " and ".join(_names([end(values, key=values.__getitem__)]) for end in (max, min))
    return [f"These rows break {constraint.text}: it is {phrases.figure(gap)}, between {ends}."]


def _unchecked(constraint: Constraint, segments: Mapping[Label, Evaluation]) -> list[str]:
    whose: dict[str, list[Label]] = {}
    for value in _unmeasured(constraint, segments):
        reason = segments[value]._unmeasurable.get(constraint.metric.name, "it has no value")
        whose.setdefault(reason, []).append(value)
    if not whose and _lacks_a_pair(constraint, segments):
        return [unchecked(constraint.text, "a gap needs two segments")]
    return [
        f"{unchecked(constraint.text, f'{reason} there', f'in {_names(values)}')} Add rows, or "
        "merge such a segment with another."
        for reason, values in whose.items()
    ]


def unbound_warnings(segments: Mapping[Label, Any], options: Options) -> tuple[str, ...]:
    """Of the segments whose thresholds a constraint played no part in choosing."""
    told = []
    for constraint in options.scoped("each", "gap"):
        if left := _unmeasured(constraint, _named(segments)):
            told.append(
                f"{constraint.text} leaves out {_names(left)}, where the rows that its metric is "
                "about do not exist."
            )
        if None in segments:
            own = phrases.figure(segments[None]._shown(constraint.metric.name))
            told.append(
                f"{constraint.text} does not bind the rows with no segment, whose "
                f"{constraint.metric.name} is {own}. To bind them, give them a segment."
            )
    return tuple(told)


def coarse_gap_warnings(segments: Mapping[Label, Any], options: Options) -> tuple[str, ...]:
    """A rate over so few rows has only a few values, and all the other segments must match one."""
    told = []
    for constraint in options.scoped("gap"):
        name = constraint.metric.name
        if name not in (*WITHIN_A_CLASS, *OF_ALL_ROWS):
            continue
        coarse = []
        for value in _measured(constraint, _named(segments)):
            rows, positives, *_ = segments[value]._provenance
            trials = hits_and_trials(name, Counts(positives, rows - positives, 0, 0))[1]
            coarse += [value] if trials < HANDFUL and trials * constraint.limit < 1 else []
        if coarse:
            told.append(
                f"{constraint.text} ties all the thresholds to a handful of rows in "
                f"{_names(coarse)}, which may cost much. Merge such a segment with another."
            )
    return tuple(told)


def _names(values: list[Label]) -> str:
    return listed(map(segment_name, values))


def _measured(constraint: Constraint, segments: Mapping[Label, Any]) -> dict[Label, float]:
    values = {value: each._shown(constraint.metric.name) for value, each in segments.items()}
    return {value: own for value, own in values.items() if not np.isnan(own)}


def _unmeasured(constraint: Constraint, segments: Mapping[Label, Any]) -> list[Label]:
    measured = _measured(constraint, segments)
    return [value for value in segments if value not in measured]


def _lacks_a_pair(constraint: Constraint, segments: Mapping[Label, Any]) -> bool:
    return constraint.scope == "gap" and len(_named(segments)) < 2


def _named(segments: Mapping[Label, Any]) -> dict[Label, Any]:
    return {value: each for value, each in segments.items() if value is not None}
