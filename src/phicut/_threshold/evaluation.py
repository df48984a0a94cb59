"""The figures of a rule for two classes, and the evaluation of one that is fixed."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._data.sample import Sample
from phicut._report.profile import Profile
from phicut._results import cautions, gates, scoped_gates
from phicut._results.assembly import as_reported, figures_of, sample_provenance, score_figures
from phicut._results.base import Frozen
from phicut._results.gates import check_exact_bounds
from phicut._results.segments import segment_warnings
from phicut._rules.threshold import ThresholdRule
from phicut._search.cells import Cells, run_starts
from phicut._search.exact import Cut
from phicut._search.lookup import cells_parted_by, edge_of, split_counts
from phicut._stats.candidates import thinned
from phicut._stats.intervals import Posterior, posterior_of
from phicut._stats.optimism import Optimism
from phicut._stats.options import Options
from phicut._stats.scopes import (
    check_guarantee_at_prevalence,
    in_segment,
    refuse_guarantee,
)
from phicut._threshold import assumptions
from phicut._threshold.result import Evaluation
from phicut.metrics._counts import Counts, has_both_classes
from phicut.metrics._rates import PREDICTIVE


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
    chances = scoped_gates.all_chances(whole.chances, segments, posteriors, options)
    whole = replace(whole, chances=chances, guarantee=options.guarantee)
    whole = scoped_gates.judged(whole, segments, options)
    return whole._with(segments, segment_warnings(segments))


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


def as_cut(rule: ThresholdRule, parted: Cells, counts: Counts) -> Cut:
    """The rule's own edge, among a few hundred to draw."""
    cells = thinned(parted, run_starts(rule._flags(parted.low)))
    return Cut(cells, edge_of(rule, cells), rule.direction, counts)


def rows_behind(rule: ThresholdRule, cells: Cells, sample: Sample) -> Counts:
    return split_counts(sample.counted_rows(cells), rule._flags(cells.low))
