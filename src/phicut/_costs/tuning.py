"""Tuning and evaluating with costs, from the arguments to the result."""

import math
from dataclasses import fields, replace
from typing import Any

import numpy as np

from phicut._arrays import Array
from phicut._costs.cautions import dependence_warnings, reversal_warning, tail_warning
from phicut._costs.cuts import cheapest_cut, counts_of, least_gain
from phicut._costs.knots import kept_curve
from phicut._costs.means import Population
from phicut._costs.optimism import optimism_of
from phicut._costs.result import Baseline, CostEvaluation, CostTuning
from phicut._data.arguments import is_matrix
from phicut._data.costs import CostSample, Stated, cost_sample, raw_costs
from phicut._data.frames import in_memory
from phicut._data.sample import Columns, Sample
from phicut._data.scale import with_checked_scale
from phicut._errors import InputError, refuse_options
from phicut._labels import Label
from phicut._messages import Message
from phicut._results import cautions, gates
from phicut._results.base import Frozen
from phicut._results.figures import Figures
from phicut._results.scores import ScoreFigures
from phicut._results.tuning import InSample
from phicut._rules.amounts import Costs, given_costs
from phicut._rules.base import Rule
from phicut._rules.costs import CostRule
from phicut._rules.threshold import ThresholdRule
from phicut._search.exact import Cut
from phicut._search.source import ArraySource
from phicut._stats.candidates import quantile_cells
from phicut._stats.intervals import Interval, Variation
from phicut._stats.optimism import Optimism
from phicut._stats.options import TASKS, Options
from phicut._stats.risk_curve.fitting import fit_curve
from phicut._threshold import assumptions
from phicut._threshold import measuring as binary
from phicut.metrics._constraints import COST_A_ROW, Constraint
from phicut.metrics._counts import Counts, has_both_classes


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
    options = replace(options, metric=COST_A_ROW)
    sample, costs, stated, _ = _read(columns, given_costs(given), options, data, None)
    return cost_tuning(sample, costs, stated, options)


def cost_tuning(sample: Sample, costs: Costs, stated: Stated, options: Options) -> CostTuning:
    population, untuned = population_of(sample, options), sample.rule_template
    if not np.any(costs.gains(0.0)) and not np.any(costs.gains(1.0)):
        raise InputError("With these costs, no decision is better than another. Give fp and fn.")
    assumptions.check_direction(sample, options)
    warnings = sample.notes + cautions.direction_warnings(sample, options.goal, options)
    fitted = fit_curve(sample, options)
    assumptions.check_monotone(sample, fitted.cells, only_at_ends=True)
    names = untuned.positive, untuned.negative, untuned.score_column, untuned.label_column
    rule = CostRule(
        kept_curve(fitted), stated["tp"], stated["fp"], stated["fn"], stated["tn"], 0, *names
    )
    gains = rule._gains(population.batch.scores, costs)
    rule = replace(rule, min_gain=least_gain(population, gains), probabilities=sample.probabilities)
    flagged = rule._cut._flags(gains)
    counts = binary.as_reported(counts_of(population.batch, flagged), sample)
    posterior, optimism = None, 0.0
    if options.n_resamples:
        optimism, surplus = optimism_of(rule, fitted, population, costs, gains, options.generator())
        decided, constant = _decided(sample, flagged), rule._cut._is_constant
        cells = decided.source.survey
        posterior = binary.decided_posterior(
            decided, cells, cells.low > 0, options, constant, Optimism(surplus)
        )
        posterior = posterior and posterior.varied(rule, options)
    del gains
    figures, shared = binary.figures_of(counts, posterior, options)
    variation = Variation.of(rule, options)
    value, interval = _cost(population, costs, flagged, -optimism, variation)
    figures = Figures(
        figures.metric,
        counts,
        _with_cost(figures.metrics, value),
        _with_cost(figures.estimates, value - optimism),
        _with_cost(figures.intervals, interval),
    )
    provenance = binary.sample_provenance(sample, options)
    warnings += cautions.size_warnings(sample) + cautions.group_warnings(provenance.groups)
    warnings += getattr(options.prevalence, "warnings", ())
    if flagged.all() or not flagged.any():
        warnings += ("This rule gives all these rows the same answer. Check the costs.",)
    warnings += cautions.handful_warnings(_rows(population, flagged))
    warnings += _amount_warnings(population, costs, flagged)
    warnings += tuple(dependence_warnings(population, fitted.cells, costs, stated))
    return CostTuning._of(
        rule,
        figures,
        options,
        method="smooth",
        in_sample=InSample._of(figures, value_at_half=None),
        threshold_interval=None,
        warnings=warnings,
        step=None,
        peaks=(),
        costs=Frozen(stated),
        baselines=_baselines(population, costs, replace(untuned, direction=fitted.direction)),
        _can_guarantee=False,
        _profile=None,
        _provenance=provenance,
        **shared,
        **_score_figures(sample, fitted.direction, counts, options),
    )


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
    sample, costs, stated, segments = _read(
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
    return whole._with(parts, binary.segment_warnings(parts))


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
    flagged = rule._flags_at(population.batch.scores, costs)
    flags_some, passes_some = rule._reachable()[0, ::2]
    threshold = None if not flags_some else 0.5 if passes_some else -math.inf
    cut = ThresholdRule(threshold, "higher", rule.positive, rule.negative)
    seen = binary.evaluate_sample(cut, _decided(sample, flagged), options)
    value, interval = _cost(population, costs, flagged)
    found = {field.name: getattr(seen, field.name) for field in fields(seen)}
    found |= dict.fromkeys(field.name for field in fields(ScoreFigures))
    if has_both_classes(seen.counts):
        found |= _score_figures(sample, rule.direction, seen.counts, options)
    found |= {
        "rule": rule,
        "value": value,
        "interval": interval,
        "metrics": _with_cost(seen.metrics, value),
        "intervals": _with_cost(seen.intervals, interval),
        "warnings": seen.warnings + _amount_warnings(population, costs, flagged),
        "_profile": None,
    }
    baselines = _baselines(
        population, costs, replace(sample.rule_template, direction=rule.direction)
    )
    return CostEvaluation(**found, costs=Frozen(stated), baselines=baselines)


def _read(
    columns: Columns, costs: dict[str, Any], options: Options, data: Any, rule: Rule | None
) -> CostSample:
    if is_matrix(columns.scores, data):
        template = "{costs} takes one score a row, such as the positive class's. Give one column."
        raise InputError(Message(template))
    if data is None or in_memory(data):
        raw = raw_costs(columns, costs, options.pos_label, data)
    else:
        from phicut._data.read_costs import read_costs

        raw = read_costs(data, columns, costs, options.pos_label, rule)
    return cost_sample(raw, options.design, one_class_will_do=rule is not None)


def population_of(sample: Sample, options: Options) -> Population:
    return Population(sample.source.batch, sample.design, options)


def _decided(sample: Sample, flagged: Array) -> Sample:
    """The same rows, with each decision for a score."""
    batch = sample.source.batch._replace(scores=flagged.view(np.int8))
    return replace(sample, source=ArraySource(batch))


def _rows(population: Population, flagged: Array) -> Counts:
    return counts_of(population.batch._replace(weights=population.design.copies), flagged)


def _cost(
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
    unseen = population.half_a_mistake(costs) if np.ndim(flagged) else 0.0
    low, high = population.interval(paid, value + correction, unseen)
    if variation is not None:
        positive, (_, more_fp, more_fn, _) = population.batch.positive, variation.shift
        mistakes = costs.paid(positive, ~positive) - costs.paid(positive, positive)
        shift = population.mean(mistakes * np.where(positive, more_fn, more_fp))
        low, high = variation.widened(value + correction, (low, high), shift, population.options)
    least = min(value + correction, *(float(np.min(cost)) for cost in costs))
    return value, (float(max(low, least)), float(high))


def _baselines(population: Population, costs: Costs, untuned: ThresholdRule) -> Frozen[Baseline]:
    everything = -math.inf if untuned.direction == "higher" else math.inf
    found = {
        "all": Baseline(replace(untuned, threshold=everything), *_cost(population, costs, True)),
        "none": Baseline(untuned, *_cost(population, costs, False)),
    }
    if np.isnan(population.class_scales).any():  # a prevalence, and rows of one class
        return Frozen(found)
    exists, threshold = cheapest_cut(population, costs, untuned.direction)
    if exists:
        cut = replace(untuned, threshold=threshold)
        found["cut"] = Baseline(cut, *_cost(population, costs, cut._flags(population.batch.scores)))
    return Frozen(found)


def _amount_warnings(population: Population, costs: Costs, flagged: Array) -> tuple[str, ...]:
    choices = {"this rule": flagged, "flagging none": False, "flagging all": True}
    for whose, flags in choices.items() if costs.columns else ():
        if heavy := tail_warning(population, costs.paid(population.batch.positive, flags), whose):
            return reversal_warning(costs) + heavy
    return reversal_warning(costs)


def _with_cost(by_metric: Any, cost: Any) -> Any:
    return None if by_metric is None else Frozen({**by_metric, COST_A_ROW.name: cost})


def _score_figures(
    sample: Sample, direction: str, counts: Counts, options: Options
) -> dict[str, Any]:
    cells = quantile_cells(sample.source, sample.row_sizes.sum())
    return binary.score_figures(sample, Cut(cells, 0, direction, counts), options)
