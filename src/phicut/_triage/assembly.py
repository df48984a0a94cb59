"""Measuring a triage rule, on the rows that chose it or on fresh ones."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from phicut._data.sample import Sample
from phicut._errors import InputError, counted
from phicut._report.profile import Profile
from phicut._results import cautions
from phicut._results.assembly import as_reported, figures_of, sample_provenance
from phicut._results.base import Frozen
from phicut._results.metrics import ClassFigures
from phicut._rules.decisions import reachable_cells
from phicut._rules.triage import TriageRule
from phicut._search.cells import Cells
from phicut._search.exact import Cut
from phicut._search.lookup import edge_of
from phicut._stats.options import Options
from phicut._triage.aims import Aim
from phicut._triage.result import ZONE_METRICS, Zone, budget_text
from phicut._triage.tables import ZONES, EstimatedCounts, estimated, three_way
from phicut.metrics._catalog import flag_rate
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


def measure(
    rule: TriageRule,
    sample: Sample,
    parted: Cells,
    cells: Cells,
    sides: Sides,
    aim: Aim | None = None,
    budget: float | None = None,
    unmeasurable: Mapping[str, Collection[str]] = {},
) -> dict[str, Any]:
    """The attributes that both results have.

    ``parted`` are cells to count, and ``cells`` a few hundred to resample and to draw.
    """
    options, source = replace(sides.ruling_in, constraints=()), sample.source
    goal, tuned = options.goal, aim is not None
    exact = rule._exact_for(source.dtype)
    table = three_way(exact, parted, parted.mass)
    found = estimated(exact, table, cells, sample, options, aim)
    zones = {name: _zone(found[name], sample, options, tuned) for name in ZONES}
    (outer, outer_chances), (inner, inner_chances), (after, _) = (
        _figures(found[matrix], sample, own, tuned, unmeasurable.get(name, ()))
        for name, matrix, own in (
            ("ruling_out", "ruling_out", sides.ruling_out),
            ("ruling_in", "ruled_in", sides.ruling_in),
            ("reviewed", "reviewed", options),
        )
    )
    chances = None
    if (posterior := found["undecided"].posterior) is not None:
        chances = outer_chances | {
            text: min(chance, outer_chances.get(text, 1)) for text, chance in inner_chances.items()
        }
        if budget is not None:
            chances[budget_text(budget)] = float(np.mean(flag_rate(*posterior.draws) <= budget))
    profile, provenance = None, sample_provenance(sample, options)
    if has_both_classes(inner.counts):
        cut = Cut(cells, edge_of(exact._ruling_in, cells), rule.direction, inner.counts)
        profile = Profile.of(cut, sample, goal)
    warnings = cautions.size_warnings(sample) + cautions.group_warnings(provenance.groups)
    warnings += getattr(options.prevalence, "warnings", ())
    in_field = options.estimated_prevalence
    return {
        "rule": rule,
        "counts": tuple((zone.positives, zone.negatives) for zone in zones.values()),
        "zones": Frozen(zones),
        "undecided": zones["undecided"].share,
        "undecided_interval": (zones["undecided"].intervals or {}).get("share"),
        "ruling_out": outer,
        "ruling_in": inner,
        "reviewed": after,
        "interval": (after.intervals or {}).get(goal.metric.name),
        "chances": None if chances is None else Frozen(chances),
        "rule_out": sides.ruling_out.constraints,
        "rule_in": sides.ruling_in.constraints,
        "guarantee": options.guarantee,
        "metric": goal.metric.name,
        "confidence": options.confidence,
        "prevalence": goal.prevalence,
        "prevalence_interval": None if in_field is None else in_field.interval,
        "warnings": warnings + _handful_warnings(exact, parted, sample, tuned),
        "_profile": profile,
        "_provenance": provenance,
    }


def _figures(
    matrix: EstimatedCounts,
    sample: Sample,
    options: Options,
    tuned: bool,
    unmeasurable: Collection[str] = (),
) -> tuple[ClassFigures, dict[str, float]]:
    """Every metric of one matrix, and the chance that each of its constraints holds."""
    counts = as_reported(matrix.observed, sample)
    figures, shared = figures_of(counts, matrix.posterior, options, None, unmeasurable)
    estimates = figures.estimates if tuned else None
    return ClassFigures(counts, figures.metrics, estimates, figures.intervals), dict(
        shared["chances"] or {}
    )


def _zone(matrix: EstimatedCounts, sample: Sample, options: Options, tuned: bool) -> Zone:
    figures, _ = _figures(matrix, sample, options, tuned)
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

    estimates, intervals = own(figures.estimates, math.nan), own(figures.intervals, (math.nan,) * 2)
    seen = own(figures.metrics, math.nan)
    return Zone(positives, negatives, **seen, estimates=estimates, intervals=intervals)


def _handful_warnings(
    rule: TriageRule, cells: Cells, sample: Sample, tuned: bool
) -> tuple[str, ...]:
    rows = three_way(rule, cells, sample.counted_rows(cells))
    found = []
    ends = zip(("out", "in"), rows.sum(axis=0)[::2], reachable_cells(rule)[::2, 0], strict=True)
    for verb, size, reachable in ends:
        if 0 < size < cautions.HANDFUL:
            found.append(
                f"The rule rules {verb} only {counted(size, 'row')} here, so that zone's risk "
                "rests on a handful and may be far off on new rows."
            )
        elif tuned and not size:
            found.append(f"The rule rules {verb} no row. Ask for less, or use a better score.")
        elif not size and reachable:
            found.append(f"The rule rules {verb} no row here, so figures that need one are n/a.")
    return tuple(found)
