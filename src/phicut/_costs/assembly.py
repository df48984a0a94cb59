"""What a tuning and an evaluation with costs both hold."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from phicut._arrays import Array
from phicut._costs.cautions import reversal_warning, tail_warning
from phicut._costs.cuts import cheapest_cut
from phicut._costs.means import Population
from phicut._costs.result import Baseline
from phicut._data.sample import Sample
from phicut._results.assembly import score_figures
from phicut._results.base import Frozen
from phicut._rules.amounts import Costs
from phicut._rules.threshold import ThresholdRule
from phicut._search.exact import Cut
from phicut._search.source import ArraySource
from phicut._stats.candidates import quantile_cells
from phicut._stats.intervals import Interval, Variation
from phicut._stats.options import Options
from phicut.metrics._constraints import COST_A_ROW
from phicut.metrics._counts import Counts


def population_of(sample: Sample, options: Options) -> Population:
    return Population(sample, options)


def decided(sample: Sample, flagged: Array) -> Sample:
    """The same rows, with each decision for a score."""
    batch = sample.source.batch._replace(scores=flagged.view(np.int8))
    return replace(sample, source=ArraySource(batch))


def mean_cost(
    population: Population,
    costs: Costs,
    flagged: Any,
    correction: float = 0.0,
    variation: Variation | None = None,
) -> tuple[float, Interval | None]:
    """The cost a row on these rows, and the interval about its corrected value."""
    paid = costs.paid(population.batch.positive, flagged)
    value = population.mean(paid)
    if not population.options.n_resamples:
        return value, None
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
    return value, (float(max(low, least)), float(high))


def baselines_of(population: Population, costs: Costs, untuned: ThresholdRule) -> Frozen[Baseline]:
    everything = -math.inf if untuned.direction == "higher" else math.inf
    found = {
        "all": Baseline(
            replace(untuned, threshold=everything), *mean_cost(population, costs, True)
        ),
        "none": Baseline(untuned, *mean_cost(population, costs, False)),
    }
    if np.isnan(population.class_scales).any():  # a prevalence, and rows of one class
        return Frozen(found)
    exists, threshold = cheapest_cut(population, costs, untuned.direction)
    if exists:
        cut = replace(untuned, threshold=threshold)
        found["cut"] = Baseline(
            cut, *mean_cost(population, costs, cut._flags(population.batch.scores))
        )
    return Frozen(found)


def amount_warnings(population: Population, costs: Costs, flagged: Array) -> tuple[str, ...]:
    choices = {"this rule": flagged, "flagging none": False, "flagging all": True}
    for whose, flags in choices.items() if costs.columns else ():
        if heavy := tail_warning(population, costs.paid(population.batch.positive, flags), whose):
            return reversal_warning(costs) + heavy
    return reversal_warning(costs)


def with_cost(by_metric: Any, cost: Any) -> Any:
    return None if by_metric is None else Frozen({**by_metric, COST_A_ROW.name: cost})


def cost_score_figures(
    sample: Sample, direction: str, counts: Counts, options: Options
) -> dict[str, Any]:
    cells = quantile_cells(sample.source, sample.row_sizes.sum())
    return score_figures(sample, Cut(cells, 0, direction, counts), options)
