"""Evaluating a fixed rule for two classes."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from phicut._arrays import Array
from phicut._data.judging import DECISIONS, WrittenLabels, read_two_classes
from phicut._data.request import Columns
from phicut._data.sample import Sample
from phicut._results import gates
from phicut._results.assembly import assemble
from phicut._results.by_segment import Segment, in_each_segment
from phicut._results.metrics import MeasuredCounts
from phicut._results.unknown import Unknown
from phicut._rules.base import Rule
from phicut._rules.decisions import is_constant
from phicut._rules.threshold import ThresholdRule
from phicut._search.cells import Cells, run_starts
from phicut._search.exact import Cut
from phicut._search.lookup import cells_split_by, edge_of, split_counts
from phicut._stats.candidates import quantile_cells, thinned
from phicut._stats.intervals import posterior_of
from phicut._stats.optimism import Optimism
from phicut._stats.options import Options
from phicut._threshold import assumptions
from phicut._threshold.edge import Edge
from phicut._threshold.result import Evaluation
from phicut.metrics._counts import Counts, has_both_classes


def evaluate_binary(
    rule: Rule, columns: Columns, data: Any, options: Options, written: WrittenLabels | None
) -> Evaluation:
    options.check("binary")
    return evaluate_sample(*read_two_classes(rule, columns, data, options, written), options)


def evaluate_sample(
    rule: Any,
    sample: Sample,
    options: Options,
    measure: Callable[[Any, Sample, Options], MeasuredCounts] | None = None,
) -> Evaluation:
    """Unless cuts alone make the rule's decisions, the rows must carry those.

    ``measure`` counts several cuts on all the rows, of which any one segment has a single one.
    """
    gates.check_exact_bounds(sample, options)
    warnings = assumptions.check_classes(rule, sample, options)

    def evaluate(
        rows: Sample, own: Options, segment: Segment | None
    ) -> tuple[Evaluation, MeasuredCounts]:
        its: Any = rule
        given: dict[str, Any] = {"asked": options, "on_input": () if segment else warnings}
        if options.capacity or not rule._cuts:
            flagged = rows.extra_columns[DECISIONS].view(bool)
            table = measure_decisions(rows, flagged, own, constant=is_constant(rule))
            table, given["_profile"] = with_score_cells(table, rows, rule._direction), None
        elif segment is None:
            table = (measure or measure_cut)(rule, rows, own)
        else:
            its = rule._rule_for(segment.value)
            table = measure_cut(its, rows, own)
        table = table._replace(whole=segment.whole if segment else None)
        if rows.design.unknown is not None:
            table = table._replace(unknown=Unknown.among(rows, rows.extra_columns[DECISIONS]))
        return assemble(Evaluation, its, table, rows, own, **given), table

    return in_each_segment(evaluate, sample, sample.segments, options, scoped=True)


def measure_cut(
    rule: ThresholdRule, sample: Sample, options: Options, optimism: Optimism | None = None
) -> MeasuredCounts:
    rule = rule._exact_for(sample.source.dtype)
    split = cells_split_by(sample.source, rule)
    cells = split.join(run_starts(rule._flags(split.low)))
    table = _measure_cells(
        sample, cells, rule._flags(cells.low), options, rule._is_constant, optimism
    )
    return table._replace(cut=as_cut(rule, split, table.counts))


def measure_decisions(
    sample: Sample,
    flagged: Array,
    options: Options,
    *,
    constant: bool,
    optimism: Optimism | None = None,
) -> MeasuredCounts:
    """Of any rule that flags these rows, which must be in memory."""
    decided = replace(sample, segments=None).rescored(flagged.view(np.int8))
    # The first pass may put a few flagged rows in one cell with all the rest.
    cells = cells_split_by(decided.source, ThresholdRule(1))
    constant = constant and options.capacity is None
    if (edge := Edge.of(sample)) is None or not options.n_resamples:
        return _measure_cells(decided, cells, cells.low > 0, options, constant, optimism)
    table = _measure_cells(decided, cells, cells.low > 0, replace(options, n_resamples=0), constant)
    return table._replace(posterior=edge.posterior(sample, flagged, options))


def with_score_cells(
    table: MeasuredCounts, sample: Sample, direction: str | None
) -> MeasuredCounts:
    """So that the score gets its own figures, although no one cut in it makes the decisions."""
    if direction is None or not has_both_classes(table.counts):
        return table
    cells = quantile_cells(sample.source, sample.row_sizes.sum())
    return table._replace(cut=Cut(cells, 0, direction, table.counts))


def _measure_cells(
    sample: Sample,
    cells: Cells,
    flagged: Array,
    options: Options,
    constant: bool,
    optimism: Optimism | None = None,
) -> MeasuredCounts:
    counts, rows = (split_counts(m, flagged) for m in (cells.mass, sample.counted_rows(cells)))
    if not options.n_resamples:
        return MeasuredCounts(counts, rows, None, constant)
    table, rng = sample.tabulate(cells).merged(flagged.astype(np.intp), 2), options.generator()
    replicates = table.replicates(options.n_resamples, rng)
    in_field = sample.design.prevalence_draws(options.n_resamples, rng)
    posterior = posterior_of(table, replicates, in_field, rng, optimism, constant=constant)
    return MeasuredCounts(counts, rows, posterior, constant)


def as_cut(rule: ThresholdRule, split: Cells, counts: Counts) -> Cut | None:
    """The rule's own edge, among a few hundred to draw, if the rows have both classes."""
    if not has_both_classes(counts):
        return None
    cells = thinned(split, run_starts(rule._flags(split.low)))
    return Cut(cells, edge_of(rule, cells), rule.direction, counts)
