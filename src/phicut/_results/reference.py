"""Summarising the rows that tuned a rule, too coarsely to give any of them away."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np

from phicut._arrays import Array
from phicut._report.stops import Stops, fewest_of_a_class, round_ends
from phicut._rules.base import FEWEST_ALIKE, FEWEST_SHOWN, Rule, remembering
from phicut._rules.reference import ReferenceSummary
from phicut._search.cells import Cells
from phicut._search.counting import ranks_among
from phicut._search.midpoints import roundest_between
from phicut._stats.candidates import thinned
from phicut._stats.design import StudyDesign
from phicut._stats.homogeneity import design_effect_of
from phicut._stats.intervals import Posterior
from phicut._stats.optimism import corrected
from phicut._stats.resampling import CountTable, ratio, sparse_table
from phicut._stats.risk_curve.scales import middles
from phicut._stats.study import Study
from phicut.metrics._counts import as_table

TunedT = TypeVar("TunedT")

MOST_BINS = 100
_LARGEST = 1e300  # of a score or a mass
_BINS_FOR_AN_EFFECT = 8  # of groups, which many small cells would understate


def with_summary(result: TunedT, *summaries: ReferenceSummary | None) -> TunedT:
    """The result whose rule carries these, one for each of its outputs."""
    own: Any = result
    rule = remembering(own.rule, own.rule.tuned_for, summaries if any(summaries) else None)
    return cast(TunedT, replace(own, rule=rule))


def expected_table(posterior: Posterior | None) -> Array | None:
    """Each class's mass that a rule is expected to pass, and to flag."""
    return None if posterior is None else np.asarray(as_table(posterior.expected))


def summary_of_rows(
    rule: Rule, study: Study, outcomes: Array, expected: Array | None = None
) -> ReferenceSummary | None:
    """For any rule on one score, which gives these outcomes to rows that are in memory."""
    (scores, positive, _), n_outcomes = study.source.batch, len(rule._outputs[0].outcomes)
    cells = thinned(study.source.survey, np.zeros(1, int))
    width, bins = n_outcomes * len(cells), ranks_among(cells.low, scores) - 1
    table = study.design.tabulate(positive * width + bins * n_outcomes + outcomes, (2, width))
    return summary_of(rule, table, cells, study.design, study.source.dtype, expected)


def shown_edges(result: Any) -> Array | None:
    """Those of its cells at which a result's page shows the counts."""
    return None if result._profile is None else Stops.of_result(result).edges


def summary_of_cuts(
    rule: Any,
    study: Study,
    cells: Cells,
    expected: Array | None,
    edges: Array | None = None,
    most: int = MOST_BINS,
) -> ReferenceSummary | None:
    """For thresholds on one score, which decide each of these cells whole."""
    outcomes, width = rule._exact_for(study.source.dtype)._flags(cells.low), len(rule._cuts) + 1
    table = study.tabulate(cells).merged(
        width * np.arange(len(cells)) + outcomes, width * len(cells)
    )
    return summary_of(rule, table, cells, study.design, study.source.dtype, expected, edges, most)


def summary_of(
    rule: Rule,
    table: CountTable,
    cells: Cells,
    design: StudyDesign,
    dtype: np.dtype[Any],
    expected: Array | None,
    edges: Array | None = None,
    most: int = MOST_BINS,
) -> ReferenceSummary | None:
    """None if some outcome has too few rows to hide each one.

    ``table`` has each class's mass in each outcome of each cell, and ``expected`` the masses to
    expect in each outcome on new rows. If a page shows the counts at some ``edges``, only those are
    used, since the difference from any other could be one row.
    """
    n_classes, n_outcomes = len(table.mass), table.mass.shape[1] // len(cells)
    fine = table.mass.reshape(n_classes, -1, n_outcomes)
    ends = round_ends(cells, np.append(0, cells.rows.sum(axis=0).cumsum()), np.empty(0))
    if not fine.sum() < _LARGEST or not max(map(abs, ends)) < _LARGEST:
        return None
    scored_row_mass = _scored_row_mass(design)
    labelled = design.unknown is None and fine.any(axis=(1, 2)).all()
    # Weights that the labelling implies are shared by whole strata, and single out no row.
    fewest = 0 if design.as_given.counts_rows else fewest_of_a_class(table.mass, table.rows)
    rows = _RowCounts(table.rows.reshape(fine.shape), table, fewest)
    if not (labelled and rows.are_hidden(0, len(cells))):
        each = ratio(fine, np.array(scored_row_mass)) if scored_row_mass else rows.by_class
        rows = _RowCounts(each.sum(axis=0, keepdims=True), table)
        if not rows.are_hidden(0, len(cells)):
            return None

    cuts = _round_cuts(cells, dtype, _offered(fine, edges, most))
    starts = [0]
    for edge in cuts:
        if rows.are_hidden(starts[-1], edge) and rows.are_hidden(edge, len(cells)):
            starts.append(edge)
    inner = [cuts[edge] for edge in starts[1:]]
    bounds = np.array([min(ends[0], *inner, np.inf), *inner, max(ends[1], *inner, -np.inf)])
    bins = np.searchsorted(starts, np.arange(len(cells)), side="right") - 1
    means = _round_means(cells, fine.sum(axis=(0, 2)), bins, bounds)
    # Where the scores have no end, no new one must seem to lie beyond it.
    for end, beyond in ((0, cells.low < -_LARGEST), (-1, cells.high > _LARGEST)):
        if cells.rows[:, beyond].sum() >= FEWEST_SHOWN:
            bounds[end] = np.inf if end else -np.inf
    table = _in_bins(table, bins, n_outcomes)
    mass, row_mass = _on_new_rows(table.ungrouped, n_outcomes, design, expected)
    if len(rows.by_class) == 1:
        total = mass.sum(axis=0, keepdims=True)
        mass, row_mass = total, (ratio(mass, total) * row_mass).sum(axis=0, keepdims=True)
    if rule._direction == "lower":
        bounds, means = 0.0 - bounds[::-1], 0.0 - means[::-1]
        mass, row_mass = mass[:, ::-1], row_mass[:, ::-1]
    # A mass is kept far more closely than it is known, and no more than that.
    digits = 3 + np.log10(ratio(mass, np.array(scored_row_mass or row_mass)).clip(min=1))
    return ReferenceSummary(
        bounds,
        means,
        _rounded(mass, digits),
        _rounded(row_mass, np.array(2)),
        scored_row_mass,
        _design_effects(table, n_outcomes),
        tuple(cut.threshold for cut in rule._cuts),
    )


@dataclass(frozen=True)
class _RowCounts:
    """The rows and the groups between any two edges of a table's cells."""

    by_class: Array  # by class, cell and outcome; one class stands for no labels
    table: CountTable
    fewest_of_a_class: int = 0  # unless it has none

    def are_hidden(self, start: int, end: int) -> bool:
        """Whether each outcome here has no rows, or so many that none can be told from the rest."""
        for outcome, held in enumerate((self._below[end] - self._below[start]).tolist()):
            if any(1e-6 < rows < self.fewest_of_a_class - 1e-6 for rows in held):
                return False
            total, classes = sum(held), sum(rows > 1e-6 for rows in held)
            if not classes or total >= FEWEST_ALIKE:
                continue
            if total < FEWEST_SHOWN - 1e-6 or classes < min(len(held), 2):
                return False
            if (groups := self._groups_below) is not None and (
                np.count_nonzero(groups[end, outcome] - groups[start, outcome]) < FEWEST_SHOWN
            ):
                return False
        return True

    @cached_property
    def _below(self) -> Array:
        return _running_totals(self.by_class.transpose(1, 2, 0))

    @cached_property
    def _groups_below(self) -> Array | None:
        if (clusters := self.table.clusters) is None or not clusters.grouped:
            return None
        size, width = self.table.mass.size, self.table.mass.shape[1]
        by_cell = sparse_table(np.arange(size), np.arange(size) % width, None, (size, width))
        held = (clusters.mass @ by_cell).toarray().T > 0
        return _running_totals(held.reshape(*self.by_class.shape[1:], -1))


def _running_totals(values: Array) -> Array:
    return np.concatenate([np.zeros((1, *values.shape[1:])), values.cumsum(axis=0)])


def _offered(fine: Array, edges: Array | None, most: int) -> list[int]:
    """About so many inner edges, and the few at which an outcome begins."""
    inner = np.arange(1, fine.shape[1]) if edges is None else edges[1:-1]
    if len(inner) < most:
        return list(inner.tolist())
    present = fine.sum(axis=0) > 0
    changes = np.append(present.argmax(axis=0), len(present) - present[::-1].argmax(axis=0))
    spaced = inner[np.linspace(0, len(inner) - 1, most - 1).round().astype(int)]
    return list(np.union1d(spaced, np.intersect1d(changes, inner)).tolist())


def _round_cuts(cells: Cells, dtype: np.dtype[Any], edges: Sequence[int]) -> dict[int, float]:
    """For each edge that has room for one, a number of few digits that is no row's score."""
    below, above = cells.high.tolist(), cells.low.tolist()
    found = {edge: roundest_between(below[edge - 1], above[edge], dtype) for edge in edges}
    return {edge: cut[1] for edge, cut in found.items() if cut and abs(cut[1]) < _LARGEST}


def _round_means(cells: Cells, mass: Array, bins: Array, bounds: Array) -> Array:
    """To a tenth of each bin's width or better. The most extreme scores count as its ends."""
    scores = middles(cells).clip(bounds[0], bounds[-1])
    means = np.bincount(bins, ratio(mass, np.bincount(bins, mass)[bins]) * scores)
    places = [1 - math.floor(math.log10(width or 1)) for width in np.diff(bounds).tolist()]
    return np.array(list(map(round, means.tolist(), places))).clip(bounds[:-1], bounds[1:])


def _in_bins(table: CountTable, bins: Array, n_outcomes: int) -> CountTable:
    targets = (bins[:, None] * n_outcomes + np.arange(n_outcomes)).ravel()
    return table.merged(targets, int(bins[-1] + 1) * n_outcomes)


def _on_new_rows(
    table: CountTable, n_outcomes: int, design: StudyDesign, expected: Array | None
) -> tuple[Array, Array]:
    """The masses and the rows' weights, with no optimism and at the prevalence in the field."""
    mass = table.mass.reshape(len(table.mass), -1, n_outcomes)
    if expected is not None and design.unknown is None:
        seen = mass.sum(axis=1)
        wanted = corrected(seen, seen - expected) * seen.any(axis=0)
        # A mistake that these rows never show is spread as its outcome's rows are.
        like = np.where(seen[:, None] > 0, mass, mass.sum(axis=0))
        moved = ratio(like, like.sum(axis=1, keepdims=True)) * wanted[:, None]
        mass = np.where(moved.any(axis=(0, 2), keepdims=True), moved, mass)
    row_mass = np.where(table.mass > 0, table.row_mass, table.unit_mass).reshape(mass.shape)
    factors = np.nan_to_num(design.class_factors(mass.sum(axis=(1, 2))), nan=1)
    factors = np.resize(factors, len(mass))[:, None, None]
    return mass * factors, row_mass * factors * (mass > 0)


def _scored_row_mass(design: StudyDesign) -> float | None:
    """Every row shows how the scores fall, unless the classes are weighted by their labels."""
    given = design.as_given
    if given is design or design.prevalence is not None:
        return None
    weights = given.weights
    unit = 1.0 if weights is None or given.counts_rows else (weights / weights.sum()) @ weights
    return float(f"{unit:.2g}")


def _design_effects(table: CountTable, n_outcomes: int) -> tuple[float, float]:
    if table.clusters is None:
        return 1.0, 1.0
    n_classes, width = table.mass.shape
    bins = np.arange(width // n_outcomes) * _BINS_FOR_AN_EFFECT * n_outcomes // width
    table = _in_bins(table, np.unique(bins, return_inverse=True)[1], n_outcomes)
    together, width = table.flattened(np.arange(table.mass.size)), table.mass.shape[1]
    classes, cells = np.divmod(np.arange(table.mass.size), width)
    of_scores = design_effect_of(together.merged(cells, width))
    of_classes = design_effect_of(together.merged(classes, n_classes))
    return round(of_scores, 2), round(max(of_scores, of_classes), 2)


def _rounded(values: Array, digits: Array) -> Array:
    rounded, filled = np.zeros(values.shape), values > 0
    each = values[filled].tolist(), np.broadcast_to(digits, values.shape)[filled].astype(int)
    rounded[filled] = [float(f"{value:.{own}g}") for value, own in zip(*each, strict=True)]
    return rounded
