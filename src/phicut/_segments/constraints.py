"""What tuning refuses, or warns of, when constraints bind each segment or the gaps."""

from collections.abc import Mapping
from typing import Any

from phicut._data.sample import Sample
from phicut._errors import InfeasibleError, InputError, counted
from phicut._labels import Label
from phicut._report import phrases
from phicut._results.by_segment import listed_segments, measured_in, unmeasured_in, with_a_segment
from phicut._results.cautions import HANDFUL
from phicut._stats.options import Options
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
                f"No threshold can be guaranteed to meet {constraint.text} in "
                f"{listed_segments(lone)}, whose rows are all of one class. Add rows, or merge "
                "such a segment with another."
            )
    for constraint in options.scoped("gap"):
        if sum(_can_measure(part, constraint) for part in with_a_segment(parts).values()) < 2:
            raise InputError(
                f"{constraint.text} needs two segments whose rows can measure "
                f"{constraint.metric.name}, and these rows have fewer. Add rows of both classes to "
                "each segment, or leave the constraint out."
            )


def _can_measure(part: Sample, constraint: Constraint) -> bool:
    """At a cut that has rows on both of its sides."""
    negatives, positives = part.source.survey.mass.sum(axis=1)
    return is_defined(constraint.metric, Counts(positives, negatives, positives, negatives))


def unbound_warnings(segments: Mapping[Label, Any], options: Options) -> tuple[str, ...]:
    """Of the segments whose thresholds a constraint played no part in choosing."""
    told = []
    for constraint in options.scoped("each", "gap"):
        if left := unmeasured_in(constraint, with_a_segment(segments)):
            told.append(
                f"{constraint.text} leaves out {listed_segments(left)}, where the rows that its "
                "metric is about do not exist."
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
        for value in measured_in(constraint, with_a_segment(segments)):
            rows, positives, *_ = segments[value]._provenance
            trials = hits_and_trials(name, Counts(positives, rows - positives, 0, 0))[1]
            coarse += [value] if trials < HANDFUL and trials * constraint.limit < 1 else []
        if coarse:
            told.append(
                f"{constraint.text} ties all the thresholds to a handful of rows in "
                f"{listed_segments(coarse)}, which may cost much. Merge such a segment with "
                "another."
            )
    return tuple(told)
