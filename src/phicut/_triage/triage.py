"""`triage`: two cuts, with an undecided zone between them."""

import numbers
from dataclasses import replace
from typing import Any

from phicut._data.overlooked import watched
from phicut._data.reader import make_sample
from phicut._data.request import Columns
from phicut._data.sample import Sample
from phicut._errors import InfeasibleError, InputError, excerpt, refuse_options
from phicut._labels import Label
from phicut._messages import Message, joined, option
from phicut._results.remembering import with_memory
from phicut._results.unknown import check_known, check_outcomes_known
from phicut._rules.triage import TriageRule, check_third_label
from phicut._stats.options import Options, PrevalenceLike, Seed
from phicut._threshold import assumptions
from phicut._triage.aims import Aim, Budgeted, Constrained
from phicut._triage.assembly import Sides, assemble_zones, check_pooled
from phicut._triage.guarantee import GuardedGoal, guarded_by_draw, guarded_goals
from phicut._triage.result import Triage
from phicut._triage.tables import candidate_pairs
from phicut.metrics._catalog import MetricLike
from phicut.metrics._constraints import ConstraintsLike


def triage(
    y_true: Any,
    y_score: Any,
    *,
    rule_out: ConstraintsLike = (),
    rule_in: ConstraintsLike = (),
    guarantee: bool = False,
    max_undecided: float | None = None,
    metric: MetricLike | None = None,
    undecided_label: Label = "undecided",
    sample_weight: Any = None,
    weight_kind: str = "importance",
    groups: Any = None,
    partial_labels: bool = False,
    label_chance: Any = None,
    follow_up: Any = None,
    horizon: Any = None,
    censored: Any = None,
    pos_label: Label = None,
    direction: str | None = None,
    prevalence: PrevalenceLike = None,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: Seed = 0,
    data: Any = None,
) -> Triage:
    """Choose two cuts: one that rules rows out, one that rules them in, and a zone between.

    Give either ``rule_out`` and ``rule_in``, or ``max_undecided``. The search is exact.

    Parameters
    ----------
    y_true, y_score
        As in `optimize`: two classes, and one score per row.
    rule_out : str or sequence of str
        Constraints on the rule that flags all that is not ruled out, such as
        ``"sensitivity>=0.98"`` or ``"npv>=0.99"``.
    rule_in : str or sequence of str
        Constraints on the rule that flags what is ruled in, such as ``"precision>=0.9"``. The cuts
        meet both, and leave the fewest rows undecided.
    guarantee : bool
        Make ``rule_out`` and ``rule_in`` hold on the population, together, with the stated
        confidence.
    max_undecided : float
        The share of the rows that can be reviewed. The cuts give the best ``metric`` within it,
        taking each reviewed row to be decided rightly.
    metric : str, Metric or callable
        What is measured after review. Where single cuts meet both ``rule_out`` and ``rule_in``, it
        chooses among them.
    undecided_label
        What the rule predicts between the cuts.
    direction : {"higher", "lower"}
        The scores that are ruled in.
    partial_labels, label_chance
        As in `tune`, where only some rows have a label.
    follow_up, horizon, censored
        As in `tune`.
    sample_weight, weight_kind, groups, pos_label, prevalence, data
        As in `tune`. Shares of the rows are weighted, and are at the prevalence that is given.
    confidence, n_resamples, random_state
        Of the intervals, as in `tune`. The cuts do not depend on the resampling.

    Returns
    -------
    Triage

    Raises
    ------
    InfeasibleError
        If no cut meets ``rule_out``, or none meets ``rule_in``, or the two would cross.

    Examples
    --------
    >>> sick, scores = [0, 0, 0, 1, 0, 1, 1, 1], [1, 2, 3, 4, 5, 6, 7, 8]
    >>> found = triage(sick, scores, rule_out="sensitivity>=1", rule_in="precision>=1")
    >>> print(found.rule)
    Predict 0 when the score is below 3.5, and 1 when it is 5.5 or higher; otherwise undecided.
    >>> found.undecided
    0.25
    """
    options = Options.among(locals())
    columns = Columns.among(locals())
    return triage_columns(columns, data, options, rule_out, rule_in, max_undecided, undecided_label)


def triage_columns(
    columns: Columns,
    data: Any,
    options: Options,
    rule_out: ConstraintsLike,
    rule_in: ConstraintsLike,
    budget: float | None,
    label: Label,
) -> Triage:
    """`triage`, for a caller that holds its options already."""
    sides = Sides(*(replace(options, constraints=each) for each in (rule_out, rule_in)))
    _check(sides, budget)
    both = replace(options, constraints=[t for side in sides for t in side.constraints or ()])
    check_third_label(label)
    budgeted = None if budget is None else Budgeted(options.goal, float(budget))
    sample = make_sample(columns, options, watched(data, columns, options)).for_guarantee(both)
    check_third_label(label, sample.rule_template.negative, sample.rule_template.positive)
    check_known(sample, "the best pair of cuts")
    warnings = assumptions.check_direction(sample, options)
    aim: Aim = budgeted or _constrained(sample, sides, both)
    try:
        cuts, thresholds = aim.search(sample.source)
    except InfeasibleError as error:  # scores that run backwards are then the likely cause
        raise InfeasibleError(joined(" ", [error.args[0], *warnings])) from None
    outer, inner = (sample.rule(threshold, options.direction_used) for threshold in thresholds)
    rule = TriageRule._between(outer, inner, label)
    check_outcomes_known(rule, sample, "the best pair of cuts")
    cells = candidate_pairs(sample, cuts)
    result = assemble_zones(
        Triage,
        rule,
        sample,
        cuts.ruling_in.cells,
        cells,
        sides,
        warnings + assumptions.turn_warnings(sample, cells),
        aim=aim,
        max_undecided=None if budgeted is None else budgeted.budget,
        _can_guarantee=not (budgeted or any(sample.obstacles())),
    )
    return with_memory(result, columns, options)


def _check(sides: Sides, budget: Any) -> None:
    options, (rule_out, rule_in) = sides.ruling_in, (bool(side.constraints) for side in sides)
    if options.direction == "auto":
        template = "{direction:'auto'} cannot be used with triage. Say 'higher' or 'lower'."
        raise InputError(Message(template))
    for side in sides:
        check_pooled(side)
    if budget is None:
        if not (rule_out and rule_in):
            template = (
                "Give both {rule_out} and {rule_in}, such as 'sensitivity>=0.98' and "
                "'precision>=0.9', or else {max_undecided}. For one cut, use tune."
            )
            raise InputError(Message(template))
        return
    given = {"rule_out": rule_out, "rule_in": rule_in, "guarantee": options.guarantee}
    refuse_options(option("max_undecided"), **given)
    if isinstance(budget, bool) or not (
        isinstance(budget, numbers.Real) and 0 <= float(budget) < 1
    ):
        template = "{max_undecided!s} must be from 0 to below 1, not {}. Give 0.05 for 5%."
        raise InputError(Message(template, excerpt(budget)))


def _constrained(sample: Sample, sides: Sides, options: Options) -> Constrained:
    """``options`` has the constraints of both cuts."""
    goals = [side.goal for side in sides]
    if not options.guarantee:
        return Constrained(*map(GuardedGoal.of, goals))
    sample.check_guarantee(options, by_sides=sample.drawn is not None)
    if sample.drawn is not None:
        return Constrained(*guarded_by_draw(sample.drawn, goals, options.confidence))
    return Constrained(
        *guarded_goals(sample.source, goals, options.confidence), confidence=options.confidence
    )
