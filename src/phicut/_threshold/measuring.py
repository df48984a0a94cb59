"""The figures of a rule for two classes, and the evaluation of one that is fixed."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._data.sample import Sample
from phicut._errors import InputError, listed
from phicut._labels import segment_name
from phicut._messages import Message
from phicut._report.profile import Profile
from phicut._results import cautions, gates
from phicut._results import scoped_gates as scopes
from phicut._results.base import Frozen
from phicut._results.evaluation import Evaluation
from phicut._results.figures import Figures, every_metric, reported_metrics
from phicut._results.provenance import Provenance, provenance_of
from phicut._rules.threshold import ThresholdRule
from phicut._search.cells import Cells, run_starts
from phicut._search.exact import Cut
from phicut._search.lookup import cells_parted_by, edge_of, split_counts
from phicut._stats.auc import Auc
from phicut._stats.binomial import INTERVALS
from phicut._stats.candidates import thinned
from phicut._stats.distributions import distributions
from phicut._stats.intervals import Interval, Posterior, posterior_of
from phicut._stats.optimism import Optimism
from phicut._stats.options import Options
from phicut._stats.reliability import reliability
from phicut._stats.scopes import (
    check_guarantee_at_prevalence,
    in_segment,
    refuse_guarantee,
)
from phicut._threshold import assumptions
from phicut.metrics._constraints import parse_constraints
from phicut.metrics._counts import Counts, has_both_classes
from phicut.metrics._rates import PREDICTIVE, hits_and_trials, plain_rates


class Measured(NamedTuple):
    """A fixed rule's counts on some rows."""

    counts: Counts
    rows: Counts  # the numbers of rows behind them
    posterior: Posterior | None
    cut: Cut | None  # where one threshold parts two classes


def measure_cut(rule: ThresholdRule, sample: Sample, options: Options) -> Measured:
    rule = rule._exact_for(sample.source.dtype)
    parted = cells_parted_by(sample.source, rule)
    cells = parted.join(run_starts(rule._flags(parted.low)))
    counts = as_reported(split_counts(cells.mass, rule._flags(cells.low)), sample)
    posterior = decided_posterior(sample, cells, rule._flags(cells.low), options, rule._is_constant)
    cut = as_cut(rule, parted, counts) if has_both_classes(counts) else None
    return Measured(counts, rows_behind(rule, cells, sample), posterior, cut)


def evaluate_sample(
    rule: Any, sample: Sample, options: Options, measure: Callable[..., Measured] = measure_cut
) -> Evaluation:
    """``measure`` counts the rule on all the rows. In any one segment it is a single cut."""
    check_exact_bounds(sample, options)
    warnings = assumptions.check_classes(rule, sample, options)
    if sample.segments is None:
        return _evaluation(rule, sample, options, measure(rule, sample, options), warnings)
    if options.guarantee:
        refuse_guarantee(options.scoped("gap"), "Read its chance")
        check_guarantee_at_prevalence(options)
    pooled = options.binding("pooled")
    pooled = replace(pooled, guarantee=pooled.guarantee and bool(pooled.constraints))
    together = measure(rule, sample, pooled)
    whole = _evaluation(rule, sample, pooled, together, warnings, options)
    segments, posteriors, rng = {}, {}, options.generator()
    for value, part in sample.segments.items():
        alone, own = in_segment(options, part, "pooled", "each"), rule._rule_for(value)
        measured = measure_cut(own, part, alone)
        segments[value] = _evaluation(own, part, alone, measured, (), options, together.rows)
        # Segments that share a seed would vary together.
        posteriors[value] = measured.posterior and measured.posterior.shuffled(rng)
    chances = scopes.all_chances(whole.chances, segments, posteriors, options)
    whole = replace(whole, chances=chances, guarantee=options.guarantee)
    return scopes.judged(whole, segments, options)._with(segments, segment_warnings(segments))


def check_exact_bounds(sample: Sample, options: Options) -> None:
    """Refuse a guarantee, or a binomial interval, where the rows are not independent counts."""
    if options.guarantee:
        sample.check_guarantee(options)
    if options.interval in INTERVALS:
        for obstacle in sample.design.not_binomial(sample.source.survey.mass):
            template = "{interval:{!r}} cannot be used with {}, or leave the interval as it is."
            raise InputError(Message(template, options.interval, obstacle))


def segment_warnings(segments: dict[Any, Any]) -> tuple[str, ...]:
    sizes = {segment_name(value): each._provenance for value, each in segments.items()}
    if np.median([provenance.rows for provenance in sizes.values()]) < cautions.HANDFUL:
        template = (
            "Most segments have fewer than {} rows. {by!s} is for a sex, a site or a market; "
            "for each row's patient or customer, use {groups}."
        )
        return (Message(template, cautions.HANDFUL),)
    small = [
        name
        for name, (rows, positives, *_) in sizes.items()
        if positives is not None and min(positives, rows - positives) < cautions.FEWEST_ROWS
    ]
    told = (
        f"These segments have fewer than {cautions.FEWEST_ROWS} rows of a class: {listed(small)}."
    )
    return (f"{told} Their figures are rough.",) if small else ()


def _evaluation(
    rule: Any,
    sample: Sample,
    options: Options,
    measured: Measured,
    warnings: tuple[str, ...],
    asked: Options | None = None,
    whole: Counts | None = None,
) -> Evaluation:
    """``whole`` has the numbers of all the rows, if these are a segment."""
    (counts, rows, posterior, cut), goal = measured, options.goal
    provenance = sample_provenance(sample, options)
    unmeasurable = gates.unmeasurable_metrics(
        rows, asked or options, constant=rule._is_constant, whole=whole
    )
    figures, shared = figures_of(counts, posterior, options, asked, unmeasurable)
    broken, bounds, passed = gates.judge(counts, figures.metrics, unmeasurable, options)
    warnings = sample.notes + broken + warnings + cautions.size_warnings(sample)
    warnings += cautions.group_warnings(provenance.groups) + getattr(
        options.prevalence, "warnings", ()
    )
    warnings += cautions.handful_warnings(rows)
    profile = None
    if cut is not None:
        profile = Profile.of(cut, sample, goal)
        shared |= score_figures(sample, cut, options)
    if has_both_classes(counts) and not rule._is_constant:
        if unmeasurable.keys() - PREDICTIVE:
            warnings += cautions.one_side_warnings(rows, sample.source.survey)
        else:
            warnings += cautions.trivial_warnings(counts, posterior, options)
    return Evaluation._of(
        rule,
        figures,
        options,
        warnings=warnings,
        passed=passed,
        bounds=bounds,
        interval_kind=options.interval or "bootstrap",
        _profile=profile,
        _provenance=provenance,
        _unmeasurable=Frozen(unmeasurable),
        **shared,
    )


def decided_posterior(
    sample: Sample,
    cells: Cells,
    flagged: Array,
    options: Options,
    constant: bool,
    optimism: Optimism | None = None,
) -> Posterior | None:
    """Of a rule that flags these cells."""
    if not options.n_resamples:
        return None
    table, rng = sample.tabulate(cells).merged(flagged.astype(np.intp), 2), options.generator()
    replicates = table.replicates(options.n_resamples, rng)
    in_field = sample.design.prevalence_draws(options.n_resamples, rng)
    return posterior_of(table, replicates, in_field, rng, optimism, constant=constant)


def _binomial_intervals(counts: Counts, options: Options) -> dict[str, Interval]:
    trials = {name: hits_and_trials(name, counts) for name in plain_rates(options.goal.prevalence)}
    interval = INTERVALS[str(options.interval)]
    return {
        name: interval(hits, total, options.confidence) if total else (np.nan, np.nan)
        for name, (hits, total) in trials.items()
    }


def as_cut(rule: ThresholdRule, parted: Cells, counts: Counts) -> Cut:
    """The rule's own edge, among a few hundred to draw."""
    cells = thinned(parted, run_starts(rule._flags(parted.low)))
    return Cut(cells, edge_of(rule, cells), rule.direction, counts)


def figures_of(
    counts: Counts,
    posterior: Posterior | None,
    options: Options,
    asked: Options | None = None,
    unmeasurable: Collection[str] = (),
) -> tuple[Figures, dict[str, Any]]:
    """The figures, and the further attributes that a tuning and an evaluation both have.

    The figures include the metric of each constraint that was ``asked`` for, whatever it binds.
    Those that are ``unmeasurable`` are NaN, and so are their constraints' chances.
    """
    limits = parse_constraints((asked or options).constraints)
    goal, estimated = replace(options.goal, constraints=limits), options.estimated_prevalence
    estimates, intervals, chances = None, None, None
    if posterior is not None:
        estimates = every_metric(posterior.expected, goal)
        intervals = Frozen(posterior.intervals(reported_metrics(goal), options))
        unknown = [c.text for c in options.goal.constraints if c.metric.name in unmeasurable]
        chances = Frozen(posterior.chances(options.goal) | dict.fromkeys(unknown, np.nan))
    if options.interval in INTERVALS:
        intervals = Frozen({**(intervals or {}), **_binomial_intervals(counts, options)})
    figures = Figures(goal.metric.name, counts, every_metric(counts, goal), estimates, intervals)
    return figures.without(unmeasurable), {
        "chances": chances,
        "guarantee": options.guarantee,
        "prevalence": goal.prevalence,
        "prevalence_interval": None if estimated is None else estimated.interval,
    }


def score_figures(sample: Sample, cut: Cut, options: Options) -> dict[str, Any]:
    classes = distributions(sample, cut.cells)
    auc = Auc.of(classes, cut.direction)
    value, interval, error = auc.reported(auc.variance(sample), options.confidence)
    found = {"auc": value, "auc_interval": interval, "auc_error": error}
    if cut.direction == "lower" or sample.source.dtype.kind != "f":
        return found
    return found | reliability(classes, options.goal.prevalence)._asdict()


def sample_provenance(sample: Sample, options: Options) -> Provenance:
    negatives, positives = map(int, sample.source.survey.rows.sum(axis=1))
    return provenance_of(negatives + positives, positives, sample.dropped, sample.design, options)


def rows_behind(rule: ThresholdRule, cells: Cells, sample: Sample) -> Counts:
    return split_counts(sample.counted_rows(cells), rule._flags(cells.low))


def as_reported(counts: Counts, sample: Sample) -> Counts:
    """Integers for rows, floats for weights."""
    return Counts(*map(int if sample.source.unit is None else float, counts))
