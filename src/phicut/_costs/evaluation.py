"""Evaluating a fixed rule by what it costs."""

from dataclasses import replace
from typing import Any

from phicut._costs.amounts import Stated, costs_of, read_priced_rows
from phicut._costs.assembly import assemble_costs, mean_cost
from phicut._costs.cautions import amount_warnings
from phicut._costs.means import Population
from phicut._costs.result import CostEvaluation
from phicut._data.request import Columns
from phicut._data.sample import Sample
from phicut._data.scale import with_checked_scale
from phicut._errors import InputError, refuse_options
from phicut._labels import Label
from phicut._messages import Message
from phicut._results import gates
from phicut._results.by_segment import Segment, in_each_segment
from phicut._results.metrics import MeasuredCounts
from phicut._rules.amounts import given_costs
from phicut._rules.threshold import ThresholdRule
from phicut._stats.options import TASKS, Options
from phicut._threshold import assumptions
from phicut._threshold.evaluation import measure_decisions, with_decisions
from phicut.metrics._constraints import COST_A_ROW, Constraint
from phicut.metrics._counts import Counts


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
    sample, stated = read_priced_rows(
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

    def evaluate(
        rows: Sample, own: Options, segment: Segment | None
    ) -> tuple[CostEvaluation, MeasuredCounts]:
        seen, table = cost_evaluation(rule, rows, stated, own, segment and segment.whole)
        return (seen if segment else _checked_against(seen, on_cost)), table

    return in_each_segment(evaluate, replace(sample, segments=None), sample.segments, options)


def _checked_against(seen: CostEvaluation, on_cost: tuple[Constraint, ...]) -> CostEvaluation:
    broken = gates.failures(on_cost, seen.metrics, seen._unmeasurable)
    return replace(
        seen,
        constraints=(*seen.constraints, *(constraint.text for constraint in on_cost)),
        passed=seen.passed and not broken,
        warnings=broken + seen.warnings,
    )


def cost_evaluation(
    rule: Any,
    sample: Sample,
    stated: Stated,
    options: Options,
    whole: Counts | None = None,
) -> tuple[CostEvaluation, MeasuredCounts]:
    """``whole`` has the numbers of all the rows, if these are a segment."""
    gates.check_exact_bounds(sample, options)
    costs = costs_of(sample, stated)
    population = Population(sample, options)
    flagged = rule._decide([population.batch.scores], costs._asdict())[0]
    on_decisions = ThresholdRule(0.5, "higher", rule.positive, rule.negative)
    renamed = assumptions.check_classes(on_decisions, with_decisions(sample, flagged), options)
    table = measure_decisions(sample, flagged, options, constant=not rule._reachable().all())
    table = table._replace(cost=mean_cost(population, costs, flagged), whole=whole)
    warnings = {"on_input": renamed, "on_rule": amount_warnings(population, costs, flagged)}
    seen = assemble_costs(CostEvaluation, rule, table, sample, costs, stated, options, **warnings)
    return seen, table
