"""Evaluating a fixed rule by what it costs."""

import math
from dataclasses import fields, replace
from typing import Any

from phicut._costs.assembly import (
    amount_warnings,
    baselines_of,
    cost_score_figures,
    decided,
    mean_cost,
    population_of,
    with_cost,
)
from phicut._costs.result import CostEvaluation
from phicut._costs.tuning import read_priced_rows
from phicut._data.costs import Stated
from phicut._data.sample import Columns, Sample
from phicut._data.scale import with_checked_scale
from phicut._errors import InputError, refuse_options
from phicut._labels import Label
from phicut._messages import Message
from phicut._results import gates
from phicut._results.base import Frozen
from phicut._results.segments import segment_warnings
from phicut._rules.amounts import Costs, given_costs
from phicut._rules.threshold import ThresholdRule
from phicut._stats.options import TASKS, Options
from phicut._threshold.evaluation import evaluate_sample
from phicut._threshold.result import ScoreFigures
from phicut.metrics._constraints import COST_A_ROW, Constraint
from phicut.metrics._counts import has_both_classes


def evaluate_costs(
    rule: Any,
    columns: Columns,
    given: Any,
    data: Any,
    options: Options,
    *,
    written: bool = False,
    negative: Label = None,
) -> CostEvaluation:
    """A ``written`` rule takes its labels from the rows, except a ``negative`` that is given."""
    on_cost, asked = options.on_cost, tuple(options.constraints or ())
    for constraint in on_cost:
        if options.guarantee or constraint.scope != "pooled":
            raise InputError(
                f"{constraint.text} can be checked only on all these rows together, and with no "
                "guarantee, since no exact bound covers amounts. Read the cost's interval instead."
            )
    options = replace(options, constraints=[t for t in asked if t not in {c.text for c in on_cost}])
    options.check("own costs" if rule._costs else "priced")
    refuse_options("a rule with several scores a row", costs=len(rule._needs.subjects) > 1)
    refuse_options(TASKS[rule._task][0], costs=rule._task != "binary")
    refuse_options("a threshold for each segment", costs=rule._segments is not None)
    options = replace(options, metric=COST_A_ROW)
    wanted = dict(rule._costs) | ({} if given is None else given_costs(given))
    for role, cost in rule._costs.items():
        if wanted[role] is cost and (cost is None or (isinstance(cost, str) and data is None)):
            template = "This rule's cost {} varies by row. Give its column in {costs}."
            raise InputError(Message(template, role))
    pos_label = options.pos_label if written else rule.positive
    sample, costs, stated, segments = read_priced_rows(
        columns, wanted, replace(options, pos_label=pos_label), data, rule
    )
    sample = with_checked_scale(rule, sample)
    if not sample.source.survey.rows[0].any() and rule.negative != sample.rule_template.positive:
        sample = replace(
            sample, rule_template=replace(sample.rule_template, negative=rule.negative)
        )
    if written:
        rule = replace(sample.rule_template, threshold=rule.threshold, direction=rule.direction)
        rule = rule if negative is None else replace(rule, negative=negative)
    whole = _checked_against(cost_evaluation(rule, sample, costs, stated, options), on_cost)
    if segments is None:
        return whole
    parts = {
        value: cost_evaluation(rule, sample._of_rows(rows), costs.rows(rows), stated, options)
        for value, rows in segments.items()
    }
    return whole._with(parts, segment_warnings(parts))


def _checked_against(seen: CostEvaluation, on_cost: tuple[Constraint, ...]) -> CostEvaluation:
    broken = gates.failures(on_cost, seen.metrics, seen._unmeasurable)
    return replace(
        seen,
        constraints=(*seen.constraints, *(constraint.text for constraint in on_cost)),
        passed=seen.passed and not broken,
        warnings=broken + seen.warnings,
    )


def cost_evaluation(
    rule: Any, sample: Sample, costs: Costs, stated: Stated, options: Options
) -> CostEvaluation:
    population = population_of(sample, options)
    flagged = rule._decide([population.batch.scores], costs._asdict())[0]
    passes_some, flags_some = rule._reachable()[0]
    threshold = None if not flags_some else 0.5 if passes_some else -math.inf
    cut = ThresholdRule(threshold, "higher", rule.positive, rule.negative)
    seen = evaluate_sample(cut, decided(sample, flagged), options)
    value, interval = mean_cost(population, costs, flagged)
    found = {field.name: getattr(seen, field.name) for field in fields(seen)}
    found |= dict.fromkeys(field.name for field in fields(ScoreFigures))
    if has_both_classes(seen.counts):
        found |= cost_score_figures(sample, rule.direction, seen.counts, options)
    found |= {
        "rule": rule,
        "value": value,
        "interval": interval,
        "metrics": with_cost(seen.metrics, value),
        "intervals": with_cost(seen.intervals, interval),
        "warnings": seen.warnings + amount_warnings(population, costs, flagged),
        "_profile": None,
    }
    baselines = baselines_of(
        population, costs, replace(sample.rule_template, direction=rule.direction)
    )
    return CostEvaluation(**found, costs=Frozen(stated), baselines=baselines)
