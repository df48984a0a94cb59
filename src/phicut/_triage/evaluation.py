"""Evaluating a fixed triage rule."""

from dataclasses import replace

from phicut._data.sample import Sample
from phicut._errors import InputError
from phicut._results import gates
from phicut._results.base import Frozen
from phicut._results.gates import check_exact_bounds
from phicut._results.segments import segment_warnings
from phicut._rules.decisions import reachable_cells
from phicut._rules.triage import TriageRule
from phicut._search.cells import Cells, run_starts
from phicut._search.lookup import cells_parted_by
from phicut._search.zones import CUT_OF
from phicut._stats.candidates import thinned
from phicut._stats.options import Options
from phicut._stats.scopes import in_segment
from phicut._threshold import assumptions
from phicut._triage.assembly import Sides, check_pooled, measure
from phicut._triage.result import TriageEvaluation
from phicut._triage.tables import matrices, three_way
from phicut.metrics._constraints import parse_constraints


def evaluate_zones(rule: TriageRule, sample: Sample, options: Options) -> TriageEvaluation:
    sides = _sides_of(options)
    check_exact_bounds(sample, options)
    parted = cells_parted_by(sample.source, rule)
    warnings = assumptions.check_classes(rule._ruling_in, sample, options)
    whole = _evaluation(rule, sample, parted, sides, warnings)
    if sample.segments is None:
        return whole
    segments = {}
    for value, part in sample.segments.items():
        alone = Sides(*(in_segment(side, part, "pooled") for side in sides))
        cells = cells_parted_by(part.source, rule)
        segments[value] = _evaluation(rule, part, cells, alone, whole=parted)
    return whole._with(segments, segment_warnings(segments))


def _sides_of(options: Options) -> Sides:
    """Give each constraint to the cut that its metric is about."""
    check_pooled(options)
    texts: dict[str, list[str]] = {side: [] for side in Sides._fields}
    for constraint in parse_constraints(options.constraints):
        if constraint.metric.name not in CUT_OF:
            raise InputError(
                f"{constraint.text} cannot be used with a triage rule, since it could be about "
                f"either cut. Use one of {', '.join(CUT_OF)}."
            )
        texts[CUT_OF[constraint.metric.name]].append(constraint.text)
    return Sides(*(replace(options, constraints=own) for own in texts.values()))


def _evaluation(
    rule: TriageRule,
    sample: Sample,
    parted: Cells,
    sides: Sides,
    warnings: tuple[str, ...] = (),
    whole: Cells | None = None,
) -> TriageEvaluation:
    """``whole`` has the cells of all the rows, if these are a segment."""
    exact = rule._exact_for(sample.source.dtype)
    starts = run_starts(exact._flags(parted.low))
    cells = thinned(parted, starts) if parted.rows.any(axis=1).all() else parted.join(starts)
    options, lacking = sides.ruling_in, _unmeasurable(exact, parted, whole, sides.ruling_in)
    found = measure(rule, sample, parted, cells, sides, unmeasurable=lacking)
    verdicts = [
        gates.judge(found[side].counts, found[side].metrics, lacking[side], own)
        for side, own in sides._asdict().items()
    ]
    broken = [warning for own, _, _ in verdicts for warning in own]
    bounds = {text: bound for _, own, _ in verdicts for text, bound in (own or {}).items()}
    metrics = {"undecided": found["undecided"]}
    metrics |= {name: found[side].metrics[name] for name, side in CUT_OF.items()}
    intervals = {"undecided": found["undecided_interval"]}
    intervals |= {name: (found[side].intervals or {}).get(name) for name, side in CUT_OF.items()}
    intervals = {name: interval for name, interval in intervals.items() if interval}
    found["warnings"] = (*sample.notes, *broken, *warnings, *found["warnings"])
    return TriageEvaluation(
        value=found["reviewed"].metrics[found["metric"]],
        metrics=Frozen(metrics),
        intervals=Frozen(intervals) if intervals else None,
        constraints=found["rule_out"] + found["rule_in"],
        passed=all(passed for _, _, passed in verdicts),
        bounds=Frozen(bounds) if options.guarantee else None,
        interval_kind=options.interval or "bootstrap",
        segments=None,
        gaps=None,
        **found,
    )


def _unmeasurable(
    rule: TriageRule, parted: Cells, whole: Cells | None, options: Options
) -> dict[str, dict[str, str]]:
    """For each cut, and after review, why these rows cannot measure some metrics."""
    own = matrices(three_way(rule, parted, parted.rows))
    together = {} if whole is None else matrices(three_way(rule, whole, whole.rows))
    possible = matrices(reachable_cells(rule).T)
    found = {
        side: gates.unmeasurable_metrics(
            own[name], options, constant=not all(possible[name]), whole=together.get(name)
        )
        for side, name in zip(Sides._fields, ("ruling_out", "ruled_in"), strict=True)
    }
    # Review finds every positive that is not ruled out, so it needs some rows that are.
    return found | {"reviewed": found["ruling_out"]}
