"""Evaluating a fixed rule by what it costs."""

from dataclasses import replace
from typing import Any

from phicut._costs.assembly import as_stated, assemble_costs, mean_cost, with_amounts
from phicut._costs.cautions import amount_warnings
from phicut._costs.means import Population, Stated
from phicut._costs.result import CostEvaluation
from phicut._data.judging import DECISIONS, WrittenLabels, read_two_classes
from phicut._data.request import Columns
from phicut._data.sample import Sample
from phicut._errors import InputError, refuse_options
from phicut._messages import Message
from phicut._results import gates
from phicut._results.by_segment import Segment, in_each_segment
from phicut._results.metrics import MeasuredCounts
from phicut._results.unknown import check_known
from phicut._rules.amounts import given_costs
from phicut._rules.base import Rule
from phicut._rules.decisions import is_constant
from phicut._stats.options import TASKS, Options
from phicut._threshold import assumptions
from phicut._threshold.edge import Edge
from phicut._threshold.evaluation import measure_decisions
from phicut.metrics._constraints import COST_PER_ROW, Constraint
from phicut.metrics._counts import Counts


def evaluate_costs(
    rule: Rule,
    columns: Columns,
    data: Any,
    options: Options,
    given: Any,
    written: WrittenLabels | None,
) -> CostEvaluation:
    """The costs that are ``given`` replace any that the rule has, in deciding too."""
    on_cost, asked = options.on_cost, tuple(options.constraints or ())
    for constraint in on_cost:
        if options.guarantee or constraint.scope != "pooled":
            raise InputError(
                f"{constraint.text} can be checked only on all these rows together, and with no "
                "guarantee, since no exact bound covers amounts. Read the cost's interval instead."
            )
    options = replace(options, constraints=[t for t in asked if t not in {c.text for c in on_cost}])
    remembered = rule._needs.costs
    options.check("own costs" if remembered else "priced")
    refuse_options(TASKS[rule._task][0], costs=rule._task != "binary")
    options = replace(options, metric=COST_PER_ROW)
    wanted = dict(remembered) | ({} if given is None else given_costs(given))
    for role, cost in remembered.items():
        if wanted[role] is cost and (cost is None or (isinstance(cost, str) and data is None)):
            template = "This rule's cost {} varies by row. Give its column in {costs}."
            raise InputError(Message(template, role))
    columns = with_amounts(columns, wanted)
    rule, sample = read_two_classes(rule, columns, data, options, written, wanted)
    stated = as_stated(wanted, sample)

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
    rule: Rule, sample: Sample, stated: Stated, options: Options, whole: Counts | None = None
) -> tuple[CostEvaluation, MeasuredCounts]:
    """The rows carry its decisions. ``whole`` has the numbers of all, if these are a segment."""
    check_known(sample, "the cost")
    gates.check_exact_bounds(sample, options)
    population = Population(sample, stated, options)
    flagged = sample.extra_columns[DECISIONS].view(bool)
    renamed = assumptions.check_classes(rule, sample, options)
    table = measure_decisions(sample, flagged, options, constant=is_constant(rule))
    table = table._replace(cost=mean_cost(population, flagged, edge=Edge.of(sample)), whole=whole)
    warnings = {"on_input": renamed, "on_rule": amount_warnings(population, flagged)}
    return assemble_costs(CostEvaluation, rule, table, population, **warnings), table
