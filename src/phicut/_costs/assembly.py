"""What tuning and evaluating with costs share: the columns to read, and the figures."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from phicut._costs.cuts import cheapest_cut
from phicut._costs.means import Population, Stated
from phicut._costs.result import Baseline
from phicut._costs.schedule import schedule
from phicut._data.request import Columns
from phicut._data.sample import Sample
from phicut._frozen import Frozen
from phicut._results.assembly import AnalysisT, assemble
from phicut._results.metrics import MeanCost, MeasuredCounts
from phicut._rules.amounts import Costs
from phicut._rules.costs import CostRule
from phicut._stats.intervals import Variation
from phicut._threshold.edge import Edge
from phicut._threshold.evaluation import with_score_cells


def with_amounts(columns: Columns, costs: Mapping[str, Any]) -> Columns:
    """The columns, with those of the costs that vary by row."""
    return columns.adding(**{role: c for role, c in costs.items() if not isinstance(c, float)})


def as_stated(costs: Mapping[str, Any], sample: Sample) -> Stated:
    given = Costs()._asdict() | dict(costs)
    return {role: sample.extra_names.get(role, cost) for role, cost in given.items()}


def assemble_costs(
    kind: type[AnalysisT], rule: Any, table: MeasuredCounts, population: Population, **own: Any
) -> AnalysisT:
    """`assemble`, with the baselines, and with the score's figures although it has no one cut."""
    sample, options, stated = population.sample, population.options, population.stated
    table = with_score_cells(table, sample, rule._direction)
    own["baselines"] = _baselines(population, rule._direction)
    if isinstance(rule, CostRule) and options.capacity is None:
        own["_schedule"] = tuple(schedule(rule, population.costs, stated))
    return assemble(kind, rule, table, sample, options, costs=Frozen(stated), _profile=None, **own)


def mean_cost(
    population: Population,
    flagged: Any,
    correction: float = 0.0,
    variation: Variation | None = None,
    edge: Edge | None = None,
) -> MeanCost:
    """The cost per row on these rows, and the interval about its corrected value."""
    costs, paid = population.costs, population.paid(flagged)
    value = population.mean(paid)
    if not population.options.n_resamples:
        return MeanCost(value, value + correction, None)
    if paid.min() == paid.max():  # so that no rounding gives a certain cost an interval
        value, paid = float(paid[0]), paid * 0
    elif edge is not None:
        paid = edge.adjusted(paid, population.paid(True), population.paid(False))
    unseen = population.unseen(flagged, value)
    low, high = population.interval(paid, value + correction, unseen, correction)
    if variation is not None:
        positive, (_, more_fp, more_fn, _) = population.batch.positive, variation.shift
        mistakes = costs.paid(positive, ~positive) - costs.paid(positive, positive)
        shift = population.mean(mistakes * np.where(positive, more_fn, more_fp))
        low, high = variation.widened(value + correction, (low, high), shift, population.options)
    least = min(value + correction, *(float(np.min(cost)) for cost in costs))
    return MeanCost(value, value + correction, (float(max(low, least)), float(high)))


def _baselines(population: Population, direction: str | None) -> Frozen[Baseline]:
    """With no ``direction``, there is no one score to cut."""
    untuned = replace(population.sample.rule_template, direction=direction or "higher")

    def baseline(threshold: float | None, flagged: Any) -> Baseline:
        cost = mean_cost(population, flagged)
        return Baseline(replace(untuned, threshold=threshold), cost.value, cost.interval)

    everything = -math.inf if untuned.direction == "higher" else math.inf
    found = {"all": baseline(everything, True), "none": baseline(None, False)}
    unscaled = np.isnan(population.class_scales).any()  # a prevalence, and rows of one class
    if unscaled or direction is None:
        return Frozen(found)
    exists, threshold = cheapest_cut(population, untuned.direction)
    if exists:
        cut = replace(untuned, threshold=threshold)
        found["cut"] = baseline(threshold, cut._flags(population.batch.scores))
    return Frozen(found)
