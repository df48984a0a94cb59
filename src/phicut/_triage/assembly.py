"""The figures of a triage rule, on the rows that chose it or on fresh ones."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from phicut._data.sample import Sample
from phicut._errors import InputError, counted
from phicut._frozen import Frozen
from phicut._report.profile import Profile
from phicut._results import cautions, gates
from phicut._results.assembly import AnalysisT, result_of
from phicut._results.metrics import (
    ClassFigures,
    Figures,
    MeasuredCounts,
    figures_of,
    reported_metrics,
)
from phicut._results.provenance import sample_provenance
from phicut._results.reference import expected_table, shown_edges, summary_of_cuts, with_summary
from phicut._results.unknown import Unknown, unknown_warnings
from phicut._rules.decisions import reachable_cells
from phicut._rules.triage import TriageRule
from phicut._search.cells import Cells
from phicut._search.exact import Cut
from phicut._search.lookup import edge_of
from phicut._search.zones import CUT_OF
from phicut._stats.options import Options
from phicut._triage.aims import Aim
from phicut._triage.result import ZONE_METRICS, Zone, budget_text
from phicut._triage.tables import FLAGGED, ZONES, matrices, posteriors, three_way
from phicut.metrics._catalog import CATALOG, flag_rate
from phicut.metrics._constraints import parse_with_labels
from phicut.metrics._counts import has_both_classes


class Sides(NamedTuple):
    """The same options twice, each with one cut's constraints."""

    ruling_out: Options
    ruling_in: Options


def check_pooled(options: Options) -> None:
    for constraint in options.scoped("each", "gap"):
        raise InputError(
            f"{constraint.text} cannot be used with triage, whose constraints bind all the rows "
            f"together. Leave out '{constraint.scope}:'."
        )
    for constraint in parse_with_labels(options.constraints):
        if constraint.label is not None:
            raise InputError(
                f"{constraint.text} names one of several labels, and triage takes only one. "
                f"Write {constraint.unlabelled_text!r} alone."
            )


def assemble_zones(
    kind: type[AnalysisT],
    rule: TriageRule,
    sample: Sample,
    split: Cells,
    cells: Cells,
    sides: Sides,
    warnings: tuple[str, ...],
    *,
    aim: Aim | None = None,
    whole: Cells | None = None,
    **own: Any,
) -> AnalysisT:
    """``split`` are cells to count, and ``cells`` a few hundred to resample and to draw.

    ``aim`` is what chose the rule, if these rows did. ``whole`` has the cells of all the rows, if
    these are a segment.
    """
    options, tuned = replace(sides.ruling_in, constraints=()), aim is not None
    exact = rule._exact_for(sample.source.dtype)
    tables = _measured(exact, sample, split, cells, options, aim, whole)
    if options.guarantee and not tuned:
        for least, name in enumerate(("ruling_out", "ruled_in"), 1):
            tables[name] = tables[name]._replace(sides=gates.labelled_sides(rule, sample, least))
    zones = {name: _zone(tables[name], sample, options, tuned) for name in ZONES}
    each = zip(("ruling_out", "ruled_in", "reviewed"), (*sides, options), strict=True)
    outer, inner, after = (
        figures_of(tables[name], sample, its, reported_metrics(its), tuned=tuned)
        for name, its in each
    )
    undecided, profile = zones["undecided"], None
    if has_both_classes(inner.counts) and sample.design.unknown is None:
        cut = Cut(cells, edge_of(exact._ruling_in, cells), rule.direction, inner.counts)
        profile = Profile.of(cut, sample, options.goal)
    if not tuned:
        warnings = outer.failures + inner.failures + warnings
        own |= _verdict(undecided, outer, inner, sides)
    warnings = sample.notes + warnings + cautions.sample_warnings(sample, options)
    warnings += unknown_warnings(sample)
    result = result_of(
        kind,
        rule,
        options.goal.metric.name,
        after,
        sample_provenance(sample, options, rule, tables["ruling_out"].rows),
        options,
        counts=tuple((zone.positives, zone.negatives) for zone in zones.values()),
        zones=Frozen(zones),
        undecided=undecided.share,
        undecided_interval=(undecided.intervals or {}).get("share"),
        ruling_out=_reported(outer, tuned),
        ruling_in=_reported(inner, tuned),
        reviewed=_reported(after, tuned),
        chances=_chances(outer, inner, tables["undecided"], own.get("max_undecided")),
        rule_out=sides.ruling_out.constraints,
        rule_in=sides.ruling_in.constraints,
        warnings=warnings + _handful_warnings(exact, split, sample, tuned),
        _profile=profile,
        **own,
    )
    if not tuned:
        return result
    expected = [expected_table(tables[name].posterior) for name in ZONES]
    by_zone = [table[:, 1] for table in expected if table is not None]
    on_new_rows = np.column_stack(by_zone) if by_zone else None
    return with_summary(
        result, summary_of_cuts(rule, sample, cells, on_new_rows, shown_edges(result))
    )


def _measured(
    rule: TriageRule,
    sample: Sample,
    split: Cells,
    cells: Cells,
    options: Options,
    aim: Aim | None,
    whole: Cells | None,
) -> dict[str, MeasuredCounts]:
    """Each of the `matrices`."""
    table = three_way(rule, split, split.mass)
    found = posteriors(rule, table, cells, sample, options, aim)
    rows = matrices(three_way(rule, split, sample.counted_rows(split)))
    together = {} if whole is None else matrices(three_way(rule, whole, whole.rows))
    possible, tables = matrices(reachable_cells(rule).T), {}
    for name, counts in matrices(table).items():
        # Review finds every positive that is not ruled out, so it needs some rows that are.
        of = "ruling_out" if name == "reviewed" else name
        posterior, constant = found.get(name), not all(possible[of])
        tables[name] = MeasuredCounts(counts, rows[of], posterior, constant, whole=together.get(of))
    if sample.design.unknown is not None:
        zones = rule._flags(sample.source.batch.scores).astype(np.intp)
        for name, flagged in FLAGGED.items():
            tables[name] = tables[name]._replace(unknown=Unknown.among(sample, flagged[zones]))
        # Review may put such a row on either side.
        outer = tables["ruling_out"].unknown
        after = outer and outer._replace(passed=outer.passed + outer.flagged)
        tables["reviewed"] = tables["reviewed"]._replace(unknown=after)
    return tables


def _reported(figures: Figures, tuned: bool) -> ClassFigures:
    estimates = figures.estimates if tuned else None
    return ClassFigures(figures.counts, figures.metrics, estimates, figures.intervals)


def _chances(
    outer: Figures, inner: Figures, undecided: MeasuredCounts, budget: float | None
) -> Frozen[float] | None:
    if undecided.posterior is None:
        return None
    chances = dict(outer.chances or {})
    for text, chance in (inner.chances or {}).items():
        chances[text] = min(chance, chances.get(text, 1))
    if budget is not None:
        shares = flag_rate(*undecided.posterior.draws)
        chances[budget_text(budget)] = float(np.mean(shares <= budget))
    return Frozen(chances)


def _verdict(undecided: Zone, outer: Figures, inner: Figures, sides: Sides) -> dict[str, Any]:
    """What only an evaluation has. Each of its metrics is that of the cut which it is about."""
    cuts = dict(zip(Sides._fields, (outer, inner), strict=True))
    metrics = {name: cuts[side].metrics[name] for name, side in CUT_OF.items()}
    intervals = {"undecided": (undecided.intervals or {}).get("share")}
    intervals |= {name: (cuts[side].intervals or {}).get(name) for name, side in CUT_OF.items()}
    known = {name: interval for name, interval in intervals.items() if interval}
    bounds = {**(outer.bounds or {}), **(inner.bounds or {})}
    return {
        "metrics": Frozen({"undecided": undecided.share} | metrics),
        "intervals": Frozen(known) if known else None,
        "constraints": tuple(text for side in sides for text in side.constraints or ()),
        "passed": outer.passed and inner.passed,
        "bounds": None if outer.bounds is None else Frozen(bounds),
    }


def _zone(table: MeasuredCounts, sample: Sample, options: Options, tuned: bool) -> Zone:
    # A zone may well hold all the rows, or none.
    metrics = [CATALOG[name] for name in ZONE_METRICS.values()]
    figures = figures_of(table._replace(constant=True), sample, options, metrics, tuned=tuned)
    positives, negatives, *_ = figures.counts

    def own(by_metric: Any, undefined: Any) -> Any:
        """A zone with no rows has a share, and no other figure."""
        return by_metric and Frozen(
            {
                name: by_metric[metric] if name == "share" or positives or negatives else undefined
                for name, metric in ZONE_METRICS.items()
                if metric in by_metric
            }
        )

    estimates = own(figures.estimates, math.nan) if tuned else None
    seen, intervals = own(figures.metrics, math.nan), own(figures.intervals, (math.nan,) * 2)
    return Zone(positives, negatives, **seen, estimates=estimates, intervals=intervals)


def _handful_warnings(
    rule: TriageRule, cells: Cells, sample: Sample, tuned: bool
) -> tuple[str, ...]:
    rows = three_way(rule, cells, sample.counted_rows(cells))
    found = []
    ends = zip(("out", "in"), rows.sum(axis=0)[::2], reachable_cells(rule)[::2, 0], strict=True)
    for verb, size, reachable in ends:
        if 0 < size < cautions.HANDFUL:
            few = counted(max(round(size), 1), sample.row_noun)
            found.append(
                f"The rule rules {verb} only {few} here, so that zone's risk "
                "rests on a handful and may be far off on new rows."
            )
        elif tuned and not size:
            found.append(f"The rule rules {verb} no row. Ask for less, or use a better score.")
        elif not size and reachable:
            found.append(f"The rule rules {verb} no row here, so figures that need one are n/a.")
    return tuple(found)
