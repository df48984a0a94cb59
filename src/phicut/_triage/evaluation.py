"""Evaluating a fixed triage rule."""

from dataclasses import replace
from typing import Any, cast

from phicut._data.judging import DECISIONS, WrittenLabels, read_two_classes
from phicut._data.request import Columns
from phicut._data.sample import Sample
from phicut._errors import InputError
from phicut._results.by_segment import Segment, in_each_segment
from phicut._results.gates import check_exact_bounds
from phicut._rules.base import Rule
from phicut._rules.memory import TunedFor
from phicut._rules.triage import TriageRule
from phicut._search.cells import run_starts
from phicut._search.lookup import cells_split_by
from phicut._search.zones import CUT_OF
from phicut._stats.candidates import thinned
from phicut._stats.options import Options
from phicut._threshold import assumptions
from phicut._triage.assembly import Sides, assemble_zones, check_pooled
from phicut._triage.result import TriageEvaluation
from phicut.metrics._constraints import parse_constraints

_ON_DECISIONS = TriageRule(0.5, 1.5)


def evaluate_zones(
    rule: Rule, columns: Columns, data: Any, options: Options, written: WrittenLabels | None = None
) -> TriageEvaluation:
    options.check("triage")
    check_pooled(options)
    cuts, sample = read_two_classes(rule, columns, data, options, written)
    rule = cuts
    check_exact_bounds(sample, options)
    renamed = assumptions.check_classes(rule, sample, options)
    if not rule._cuts:
        cuts, sample = _ON_DECISIONS, sample.rescored(sample.extra_columns[DECISIONS])
    exact, whole = cuts._exact_for(sample.source.dtype), cells_split_by(sample.source, cuts)

    def evaluate(
        rows: Sample, own: Options, segment: Segment | None
    ) -> tuple[TriageEvaluation, None]:
        split = whole if segment is None else cells_split_by(rows.source, cuts)
        starts = run_starts(exact._flags(split.low))
        cells = thinned(split, starts) if split.rows.any(axis=1).all() else split.join(starts)
        warnings, within = (renamed, None) if segment is None else ((), whole)
        sides = _sides_of(own, rule.tuned_for)
        seen = assemble_zones(
            TriageEvaluation, cuts, rows, split, cells, sides, warnings, whole=within
        )
        return (seen if rule._cuts else replace(seen, rule=cast(Any, rule), _profile=None)), None

    return in_each_segment(evaluate, sample, sample.segments, options)


def _sides_of(options: Options, aim: TunedFor | None) -> Sides:
    """Give each constraint to the cut that was tuned for it, or else that its metric is about."""
    tuned = {"ruling_out": aim.rule_out, "ruling_in": aim.rule_in} if aim else {}
    texts: dict[str, list[str]] = {side: [] for side in Sides._fields}
    for constraint in parse_constraints(options.constraints):
        sides = [side for side, own in tuned.items() if constraint.text in own]
        if not sides and constraint.metric.name not in CUT_OF:
            raise InputError(
                f"{constraint.text} cannot be used with a triage rule, since it could be about "
                f"either cut. Use one of {', '.join(CUT_OF)}."
            )
        for side in sides or [CUT_OF[constraint.metric.name]]:
            texts[side].append(constraint.text)
    return Sides(*(replace(options, constraints=own) for own in texts.values()))
