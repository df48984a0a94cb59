"""Tuning one threshold, from checked rows to the result."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from phicut._arrays import Array
from phicut._data.judging import with_decisions
from phicut._data.sample import Sample
from phicut._errors import InfeasibleError
from phicut._messages import Advice, Message, joined
from phicut._report.profile import Profile
from phicut._results import cautions
from phicut._results.assembly import assemble
from phicut._results.metrics import MeasuredCounts
from phicut._results.reference import expected_table, shown_edges, summary_of_cuts, with_summary
from phicut._results.unknown import (
    Unknown,
    beyond_known_range,
    check_outcomes_known,
    within_known_range,
)
from phicut._search.exact import Cut
from phicut._search.goal import Goal
from phicut._search.lookup import split_counts
from phicut._stats.candidates import within_unit
from phicut._stats.options import Options
from phicut._threshold import assumptions
from phicut._threshold.evaluation import measure_cut
from phicut._threshold.result import Tuning
from phicut._threshold.smoothing import steadied
from phicut._threshold.tuner import tune_threshold
from phicut.metrics._catalog import flag_rate

_NOT_RESAMPLED = None, None, None, None, 1.0


def tune_sample(
    sample: Sample, options: Options, otherwise: str = assumptions.OTHER_CLASS
) -> Tuning:
    """``otherwise`` is the second remedy for a score that clearly runs backwards."""
    sample = sample.for_guarantee(options)
    limited, partly_known = within_known_range(sample, options), sample.design.unknown is not None
    backwards = () if partly_known else assumptions.check_direction(sample, options, otherwise)
    try:
        cut, threshold, uncertainty = tune_threshold(sample, limited)
    except InfeasibleError as error:
        if partly_known:
            raise beyond_known_range(sample, options) from None
        raise InfeasibleError(joined(" ", [error.args[0], *backwards])) from None
    rule = sample.rule(threshold, cut.direction)
    posterior, optimism, threshold_interval, band, direction_share = uncertainty or _NOT_RESAMPLED
    flagged = rule._exact_for(sample.source.dtype)._flags(cut.cells.low)
    rows = split_counts(sample.counted_rows(cut.cells), flagged)
    table = MeasuredCounts(cut.counts, rows, posterior, rule._is_constant, cut)
    if sample.incomplete and not partly_known:
        if all(c.metric is flag_rate for c in options.goal.constraints):
            # As `evaluate` counts them, with no label standing for a row across the cut.
            sample = with_decisions(rule, sample)
            table = measure_cut(rule, sample, options, optimism)
        else:
            check_outcomes_known(rule, sample, "whether the best cut meets the constraints")
    posterior = table.posterior and table.posterior.varied(rule, options)
    table = table._replace(posterior=posterior and steadied(posterior, cut, sample, options))
    if sample.design.unknown is not None:
        flags = rule._flags(sample.source.batch.scores)
        table = table._replace(unknown=Unknown.among(sample, flags))
        kept = ("The cut was kept to the range of scores that has labels.",) if partly_known else ()
        tuning = assemble(
            Tuning, rule, table, sample, options, on_rule=kept, threshold_interval=None, peaks=()
        )
        return with_summary(tuning, summary_of_cuts(rule, sample, cut.cells, None))
    profile = Profile.of(cut, sample, options.goal, band)
    peaks = () if rule._is_constant or options.guarantee else _peaks(profile, cut, options)
    if peaks and cautions.trivial_warnings(cut.counts, posterior, options):
        peaks = ()
    tuning = assemble(
        Tuning,
        rule,
        table,
        sample,
        options,
        on_input=backwards + assumptions.turn_warnings(sample, cut.cells),
        on_rule=tuple(_rule_warnings(rule._is_constant, direction_share, options)),
        threshold_interval=threshold_interval,
        peaks=peaks,
        _profile=profile,
    )
    in_sample = replace(tuning.in_sample, value_at_half=_value_at_half(cut, options.goal))
    summary = summary_of_cuts(
        rule, sample, cut.cells, expected_table(posterior), shown_edges(tuning)
    )
    return with_summary(replace(tuning, in_sample=in_sample), summary)


def _rule_warnings(constant: bool, direction_share: float, options: Options) -> Iterator[str]:
    if direction_share < options.confidence:
        yield "These rows do not settle whether to flag higher or lower scores."
    if constant:
        remedy = "Relax a constraint" if options.constraints else "Check the metric"
        if options.guarantee:
            remedy = "Relax a constraint or the confidence, or add rows"
        yield Message(
            "This rule gives every row the same answer, since no allowed cut does better.{}",
            Advice(f" {remedy}, or use a better score."),
        )


def _peaks(profile: Profile, cut: Cut, options: Options) -> tuple[float, ...]:
    dtype = np.dtype(profile.dtype)
    step = options.step_for(dtype)
    allowed = profile.feasible & (step is None or step.allows(cut.cells, cut.direction))
    edges = two_peaks(profile, options.goal.sign, allowed, profile.sizes.min())
    cuts = [replace(cut, edge=edge) for edge in edges]
    return tuple(step.threshold(c) if step else c.threshold(dtype) or 0.0 for c in cuts)


def _value_at_half(cut: Cut, goal: Goal) -> float | None:
    """The metric at the usual cut, which is a candidate if the scores look like probabilities."""
    if cut.direction != "higher" or not within_unit(cut.cells):
        return None
    return float(goal.value(split_counts(cut.cells.mass, cut.cells.low >= 0.5)))


def two_peaks(profile: Profile, sign: int, allowed: Array, rarer: float) -> tuple[int, ...]:
    """The best edge and another that is nearly as good, if a deep dip lies between them.

    Both are judged against the best cut's gain on flagging all rows or none. With more rows of
    the ``rarer`` class, noise makes shallower dips and hides smaller differences.
    """
    merits = sign * profile.values
    edges = np.flatnonzero(allowed & np.isfinite(merits))
    if len(edges) < 3 or rarer < cautions.FEWEST_ROWS:
        return ()
    gain = merits[edges].max() - np.fmax(merits[0], merits[-1])
    if not np.isfinite(gain):  # an odds ratio has no value at either end
        return ()
    merits = merits[edges]
    tops = np.flatnonzero(merits >= merits.max() - 1e-12 * abs(gain))
    flagged = (profile.counts.tp + profile.counts.fp)[edges]
    best = int(tops[flagged[tops].argmin()])
    dips = np.concatenate(
        [np.minimum.accumulate(merits[best::-1])[:0:-1], np.minimum.accumulate(merits[best:])]
    )
    near = merits >= merits[best] - gain * min(0.1, 1 / np.sqrt(rarer))
    rivals = np.flatnonzero(near & (merits - dips > gain * min(0.25, 2.5 / np.sqrt(rarer))))
    if not len(rivals):
        return ()
    found = edges[[best, rivals[merits[rivals].argmax()]]]
    return tuple(found.tolist()) if 0 < found.min() <= found.max() < len(profile.cells) else ()
