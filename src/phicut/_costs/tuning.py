"""Tuning with costs, from the arguments to the result."""

from dataclasses import replace
from typing import Any

import numpy as np

from phicut._costs.assembly import as_stated, assemble_costs, mean_cost, with_amounts
from phicut._costs.cautions import amount_warnings, dependence_warnings
from phicut._costs.cuts import least_gain
from phicut._costs.knots import kept_curve
from phicut._costs.means import Population, Stated
from phicut._costs.optimism import optimism_of
from phicut._costs.result import CostTuning
from phicut._data.judging import DECISIONS, with_decisions
from phicut._data.reader import make_sample
from phicut._data.request import Columns, is_matrix
from phicut._data.sample import Sample
from phicut._errors import InputError
from phicut._messages import Message, option
from phicut._results.reference import expected_table, summary_of_rows, with_summary
from phicut._results.unknown import check_known, check_outcomes_known
from phicut._rules.amounts import given_costs
from phicut._rules.costs import CostRule
from phicut._stats.intervals import Variation
from phicut._stats.options import Options
from phicut._stats.risk_curve.fitting import fit_curve
from phicut._threshold import assumptions
from phicut._threshold.evaluation import measure_decisions
from phicut.metrics._constraints import COST_PER_ROW


def check_tuning(options: Options) -> None:
    if options.guarantee:
        template = (
            "No guarantee can be given with {costs}, since these rows also fit the curve that "
            "ranks them. Evaluate the rule on other rows with {guarantee:True}."
        )
        raise InputError(Message(template))
    options.check_tuning("costs")


def tune_costs(columns: Columns, given: Any, data: Any, options: Options) -> CostTuning:
    check_tuning(options)
    costs, options = given_costs(given), replace(options, metric=COST_PER_ROW)
    if is_matrix(columns.scores, data):
        template = "{costs} takes one score per row, such as the positive class's. Give one column."
        raise InputError(Message(template))
    sample = make_sample(with_amounts(columns, costs), options, data, held_for=option("costs"))
    return cost_tuning(sample, as_stated(costs, sample), options)


def cost_tuning(sample: Sample, stated: Stated, options: Options) -> CostTuning:
    check_known(sample, "the cost")
    population = Population(sample, stated, options)
    costs, untuned = population.costs, sample.rule_template
    if not np.any(costs.gains(0.0)) and not np.any(costs.gains(1.0)):
        raise InputError("With these costs, no decision is better than another. Give fp and fn.")
    backwards = assumptions.check_direction(sample, options)
    fitted = fit_curve(sample, options)
    assumptions.check_monotone(sample, fitted.cells, only_at_ends=True)
    names = untuned.positive, untuned.negative, untuned.score_column, untuned.label_column
    rule = CostRule(
        kept_curve(fitted), stated["tp"], stated["fp"], stated["fn"], stated["tn"], 0, *names
    )
    gains = rule._gains(population.batch.scores, costs)
    rule = replace(rule, min_gain=least_gain(population, gains), probabilities=sample.probabilities)
    flagged = rule._cut._flags(gains)
    optimism, of_counts = 0.0, None
    if options.n_resamples:
        optimism, of_counts = optimism_of(rule, fitted, population, gains)
    del gains
    check_outcomes_known(rule, sample, "the cost")
    if sample.incomplete and (own := with_decisions(rule, sample, stated)).design.unknown is None:
        sample, population = own, Population(own, stated, options)
        flagged = own.extra_columns[DECISIONS].view(bool)
    constant = rule._cut._is_constant
    table = measure_decisions(sample, flagged, options, constant=constant, optimism=of_counts)
    table = table._replace(
        posterior=table.posterior and table.posterior.varied(rule, options),
        cost=mean_cost(population, flagged, -optimism, Variation.of(rule, options)),
    )
    warnings: tuple[str, ...] = ()
    if flagged.all() or not flagged.any():
        warnings += ("This rule gives all these rows the same answer. Check the costs.",)
    warnings += amount_warnings(population, flagged)
    warnings += tuple(dependence_warnings(population, fitted.cells))
    tuning = assemble_costs(
        CostTuning,
        rule,
        table,
        population,
        on_input=backwards,
        on_rule=warnings,
        threshold_interval=None,
        peaks=(),
        _can_guarantee=False,
    )
    summary = summary_of_rows(rule, sample, flagged, expected_table(table.posterior))
    return with_summary(tuning, summary)
