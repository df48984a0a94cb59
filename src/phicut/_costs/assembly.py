"""What a tuning and an evaluation with costs both hold."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from phicut._costs.amounts import Stated
from phicut._costs.cuts import cheapest_cut
from phicut._costs.means import Population
from phicut._costs.result import Baseline
from phicut._data.sample import Sample
from phicut._results.assembly import AnalysisT, assemble
from phicut._results.base import Frozen
from phicut._results.metrics import MeanCost, MeasuredCounts
from phicut._rules.amounts import Costs
from phicut._rules.threshold import ThresholdRule
from phicut._stats.intervals import Variation
from phicut._stats.options import Options
from phicut._threshold.evaluation import with_score_cells


def assemble_costs(
    kind: type[AnalysisT],
    rule: Any,
    table: MeasuredCounts,
    sample: Sample,
    costs: Costs,
    stated: Stated,
    options: Options,
    **own: Any,
) -> AnalysisT:
    """`assemble`, with the baselines, and with the score's figures although it has no one cut."""
    table = with_score_cells(table, sample, rule._direction)
    population = Population(sample, options)
    own["baselines"] = _baselines(population, costs, sample.rule_template, rule._direction)
    return assemble(kind, rule, table, sample, options, costs=Frozen(stated), _profile=None, **own)


def mean_cost(
    population: Population,
    costs: Costs,
    flagged: Any,
    correction: float = 0.0,
    variation: Variation | None = None,
) -> MeanCost:
    """The cost per row on these rows, and the interval about its corrected value."""
    paid = costs.paid(population.batch.positive, flagged)
    value = population.mean(paid)
    if not population.options.n_resamples:
        return MeanCost(value, value + correction, None)
    if paid.min() == paid.max():  # so that no rounding gives a certain cost an interval
        value, paid = float(paid[0]), paid * 0
    unseen = population.unseen(costs, flagged, value)
    low, high = population.interval(paid, value + correction, unseen)
    if variation is not None:
        positive, (_, more_fp, more_fn, _) = population.batch.positive, variation.shift
        mistakes = costs.paid(positive, ~positive) - costs.paid(positive, positive)
        shift = population.mean(mistakes * np.where(positive, more_fn, more_fp))
        low, high = variation.widened(value + correction, (low, high), shift, population.options)
    least = min(value + correction, *(float(np.min(cost)) for cost in costs))
    return MeanCost(value, value + correction, (float(max(low, least)), float(high)))


def _baselines(
    population: Population, costs: Costs, template: ThresholdRule, direction: str | None
) -> Frozen[Baseline]:
    """With no ``direction``, there is no one score to cut."""
    untuned = replace(template, direction=direction or "higher")

    def baseline(threshold: float | None, flagged: Any) -> Baseline:
        cost = mean_cost(population, costs, flagged)
        return Baseline(replace(untuned, threshold=threshold), cost.value, cost.interval)

    everything = -math.inf if untuned.direction == "higher" else math.inf
    found = {"all": baseline(everything, True), "none": baseline(None, False)}
    unscaled = np.isnan(population.class_scales).any()  # a prevalence, and rows of one class
    if unscaled or direction is None:
        return Frozen(found)
    exists, threshold = cheapest_cut(population, costs, untuned.direction)
    if exists:
        cut = replace(untuned, threshold=threshold)
        found["cut"] = baseline(threshold, cut._flags(population.batch.scores))
    return Frozen(found)
