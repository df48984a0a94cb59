"""A threshold for each segment, from checked rows to the result."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from phicut._data.reader import make_sample
from phicut._data.request import Columns, is_matrix
from phicut._data.sample import Sample
from phicut._data.segments import check_some
from phicut._errors import InputError, counted, listed, refuse_options
from phicut._frozen import Frozen
from phicut._labels import Label, loose_key, segment_name
from phicut._messages import Message, option
from phicut._report.profile import Profile
from phicut._results import cautions
from phicut._results.assembly import assemble, score_figures
from phicut._results.by_segment import all_chances, with_a_segment
from phicut._results.deferred import Deferred
from phicut._results.metrics import MeasuredCounts
from phicut._results.reference import expected_table, with_summary
from phicut._results.segments import gaps_among, segment_warnings
from phicut._results.unknown import check_known, check_outcomes_known
from phicut._rules.segments import SegmentRule
from phicut._search.cells import Cells, rank_lead, runs_backwards
from phicut._search.lookup import split_counts
from phicut._search.source import ArraySource
from phicut._segments.constraints import check_tunable, coarse_gap_warnings, unbound_warnings
from phicut._segments.estimates import TOGETHER, SegmentEstimates, around
from phicut._segments.reference import summary_of_segments
from phicut._segments.result import OwnTuning, SegmentTuning
from phicut._segments.tuner import tune_segments
from phicut._stats.intervals import Posterior
from phicut._stats.options import Options
from phicut._stats.scopes import in_segment
from phicut._stats.shape import clearly_backwards
from phicut._threshold import assumptions
from phicut._threshold.evaluation import as_cut
from phicut._threshold.result import Tuning
from phicut.metrics._counts import has_both_classes

_FEW_ROWS = 1000  # which take about as much memory as the figures that are drawn from them


def tune_by_segment(columns: Columns, data: Any, options: Options, costs: Any) -> SegmentTuning:
    refuse_options(option("by"), costs=costs)
    if is_matrix(columns.scores, data):
        template = (
            "{by} cannot be used with several classes or labels. For two classes, give the "
            "positive one's column alone."
        )
        raise InputError(Message(template))
    options.check_tuning("segments")
    sample = make_sample(columns, options, data).for_guarantee(options)
    check_known(sample, "the best cut of each segment")
    check_tunable(sample, options)
    options = replace(options, average=options.average or "micro")
    parts, pooled = sample.segments or {}, options.binding("pooled")
    averaged = _averaged(parts, options)
    backwards = _check_direction(sample, parts, pooled)
    cuts = tune_segments(sample, parts, options)
    direction = cuts.default.cut.direction
    default = sample.rule(cuts.default.threshold, direction)
    rules = {v: sample.rule(t, direction) for v, t in zip(parts, cuts.thresholds, strict=True)}
    named = {value: own for value, own in rules.items() if value is not None}
    rule = SegmentRule(named, default, sample.segment_column)
    check_outcomes_known(rule, sample, "the best cut of each segment")

    rivals = [(own, default) for own in rules.values()]
    found = SegmentEstimates(sample, [*parts.values()], cuts.cells, rivals, options, cuts.optimism)
    segments, posteriors = {}, {}
    for at, (value, part) in enumerate(parts.items()):
        posterior = posteriors[value] = found.posterior(at, constant=rules[value]._is_constant)
        segments[value] = _own(value, part, at, found, cuts.cells[at], posterior, options)
    posterior = found.posterior(TOGETHER, constant=rule._is_constant)
    gain, gain_interval = found.gain(averaged) if options.n_resamples else (None, None)

    warnings = assumptions.turn_warnings(sample, cuts.default.cut.cells)
    warnings += _segment_warnings(parts, segments, direction)
    warnings += unbound_warnings(segments, options) + coarse_gap_warnings(segments, options)
    if rule._is_constant:
        warnings += (
            "This rule gives every row the same answer, since no allowed cuts do better. Relax a "
            "constraint, merge the smallest segments, or use a better score.",
        )
    counts = found.counts(TOGETHER), found.rows()
    tuning = assemble(
        SegmentTuning,
        rule,
        MeasuredCounts(*counts, posterior, rule._is_constant, cuts.default.cut),
        sample,
        pooled,
        asked=options,
        on_input=backwards,
        on_rule=warnings,
        constraints=options.constraints,
        threshold_interval=None,
        peaks=(),
        segments=Frozen(segments),
        gaps=gaps_among(segments, options.confidence),
        average=options.average,
        gain=gain,
        gain_interval=gain_interval,
        _higher_is_better=pooled.goal.sign > 0,
        _profile=None,
    )
    tuning = replace(tuning, chances=all_chances(tuning.chances, segments, posteriors, options))
    tuning = tuning if options.average == "micro" else _macro(tuning, posteriors, pooled)
    summary = summary_of_segments(rule, sample, cuts.cells, expected_table(posterior))
    return with_summary(tuning, summary)


def _own(
    value: Label,
    sample: Sample,
    at: int,
    found: SegmentEstimates,
    cells: Cells,
    posterior: Posterior | None,
    asked: Options,
) -> Tuning:
    """One segment's result."""
    binding = () if value is None else ("each",)
    options = in_segment(asked, sample, *binding)
    options = replace(options, guarantee=asked.guarantee and value is not None)
    rule, counts = found.rules[at][0], found.counts(at)
    exact = rule._exact_for(sample.source.dtype)
    rows = split_counts(sample.counted_rows(cells), exact._flags(cells.low))
    table = MeasuredCounts(counts, rows, None, rule._is_constant)

    def of_the_score() -> dict[str, Any]:
        if (cut := as_cut(exact, cells, counts)) is None:
            return {}
        figures = score_figures(sample, table._replace(cut=cut), options, tuned=True)
        return figures | {"_profile": Profile.of(cut, sample, options.goal)}

    deferred = Deferred(of_the_score)
    if not isinstance(sample.source, ArraySource) or len(sample.source.batch.scores) > _FEW_ROWS:
        deferred.values()  # so that the result keeps no file open, and no more than a few rows
    return assemble(
        OwnTuning,
        rule,
        table._replace(posterior=posterior),
        sample,
        options,
        asked=asked,
        warnings=cautions.size_warnings(sample),  # the rest are said once, for all the rows
        threshold_interval=None,
        peaks=(),
        _can_guarantee=False,
        _deferred=deferred,
    )


def _check_direction(
    sample: Sample, parts: Mapping[Label, Sample], options: Options
) -> tuple[str, ...]:
    """Stop if no direction was given, and the score clearly runs backwards within segments.

    All the rows together may run backwards only because the riskier segments score lower.
    """
    both = {value: part for value, part in parts.items() if part.masses.all()}
    # Weighted as in van Elteren's test of several strata.
    lead = sum(rank_lead(part.source.survey) / (1 / part.masses).sum() for part in both.values())
    against = not both or (lead < 0) == (options.direction_used == "higher")
    warnings = assumptions.check_direction(sample, options) if against else ()
    unasked = both.items() if options.direction is None else ()
    if names := [v for v, part in unasked if clearly_backwards(part, options, len(both))]:
        template = (
            "In {}, rows of the positive class, {!r}, clearly have lower scores, but higher ones "
            "are flagged unless a direction is given. Check the scores and labels there. One "
            "direction holds for all the segments, so if they are right, give {direction:{!r}}."
        )
        where, remedy = listed(map(segment_name, names)), "lower" if against else "higher"
        raise InputError(Message(template, where, sample.rule_template.positive, remedy))
    return warnings


def _averaged(parts: Mapping[Label, Sample], options: Options) -> list[int | None]:
    """What the metric is the mean over: all rows together, or the segments with both classes."""
    check_some(parts)
    if options.average == "micro":
        return [TOGETHER]
    pairs = enumerate(parts.items())
    if both := [at for at, (value, part) in pairs if value is not None and part.masses.all()]:
        return [*both]
    template = "No segment has both classes, so none has a metric. Drop {average:'macro'}."
    raise InputError(Message(template))


def _macro(
    tuning: SegmentTuning, posteriors: Mapping[Label, Posterior | None], options: Options
) -> SegmentTuning:
    """With the mean over the segments as its headline."""
    named = with_a_segment(tuning.segments)
    both = {v: each for v, each in named.items() if has_both_classes(each.in_sample.counts)}
    seen = float(np.mean([each.in_sample.value for each in both.values()]))
    tuning = replace(tuning, in_sample=replace(tuning.in_sample, value=seen))
    if tuning.estimate is None:
        return tuning
    estimate = float(np.mean([each._reported[tuning.metric] for each in both.values()]))
    draws = [options.goal.metric(*own.draws) for value in both if (own := posteriors[value])]
    interval = around(estimate, np.mean(draws, axis=0), options)
    return replace(tuning, estimate=estimate, interval=interval)


def _segment_warnings(
    parts: Mapping[Label, Sample], segments: Mapping[Label, Tuning], direction: str
) -> tuple[str, ...]:
    lone = [value for value, part in parts.items() if value is not None and not part.masses.all()]
    both = {v: each for v, each in segments.items() if v is not None and parts[v].masses.all()}
    backwards = [value for value in both if runs_backwards(parts[value].source.survey, direction)]
    warnings = segment_warnings(both if len(both) > len(lone) else dict(segments))
    if lone:
        warnings += (
            f"These segments have rows of one class only: {listed(map(segment_name, lone))}. "
            "Their own rows say little of where to cut.",
        )
    if backwards:
        warnings += (
            "In these segments the positives tend to lie on the side that is not flagged: "
            f"{listed(map(segment_name, backwards))}. Check their scores.",
        )
    spellings = Counter(map(loose_key, parts))
    if alike := [value for value in parts if spellings[loose_key(value)] > 1]:
        warnings += (
            "These segments are spelled nearly alike, and each got its own threshold: "
            f"{listed(map(segment_name, alike))}. If some are the same, spell them one way.",
        )
    if None in segments:
        rows = counted(segments[None]._provenance.rows, "row")
        warnings += (f"The default threshold decides {rows} with no segment.",)
    return warnings
