"""What a round is for: what was asked, or else what the rule or the round before was for."""

import math
from dataclasses import replace

from phicut._errors import InputError, excerpt, refuse_options
from phicut._messages import Message, option
from phicut._results.recalling import cannot_test, is_tuned_on
from phicut._rules.base import Rule
from phicut._rules.threshold import ThresholdRule
from phicut._stats.options import Options
from phicut._stats.sampling import Draw, SamplingAim
from phicut.metrics._multiclass import binary_metric


def aim_of(
    options: Options, rule: Rule | None = None, after: Draw | None = None
) -> tuple[SamplingAim, Options]:
    """Also the options, with those that were left out filled in."""
    cuts = None
    if rule is not None:
        cuts, options = _cuts_of(rule), _with_aim_of_rule(options, rule)
        if is_tuned_on(rule, after):
            raise cannot_test("an audit")
    elif after is not None and after.rounds:
        last = after.rounds[-1].aim
        options = replace(options, direction=options.direction or last.direction)
        if options.metric is None and not options.constraints:
            cuts, options = last.cuts, _with_last_aim(options, last)
    if options.guarantee and not options.constraints:
        raise InputError(Message("{guarantee:True} needs a constraint, such as 'precision>=0.9'."))
    options.check("binary")
    goal = options.goal
    constraints = tuple(constraint.text for constraint in goal.constraints)
    asked = options.guarantee, options.direction_used, options.confidence
    return SamplingAim(goal.metric.name, constraints, *asked, cuts), options


def edges_at(aim: SamplingAim) -> list[float]:
    """The edges that strata need, for none to have rows on both sides of a cut of an audit."""
    flags_above = aim.direction == "higher"
    return [math.nextafter(cut, -math.inf) if flags_above else cut for cut in aim.cuts or ()]


def _cuts_of(rule: Rule) -> tuple[float, ...]:
    if not isinstance(rule, Rule):
        template = "{rule!s} must be a rule, not {}. Give result.rule, or load_rule(path)."
        raise InputError(Message(template, excerpt(rule)))
    if len(rule._needs.subjects) > 1 or not rule._cuts:
        template = (
            "sample audits thresholds on one score, and a {} decides by more than that. Add its "
            "decisions as 1 and 0, as phicut apply does, and audit the rule prediction>=1. Or "
            "leave {rule} out, and choose by one score: evaluate can judge any rule on the labels."
        )
        raise InputError(Message(template, type(rule).__name__))
    cuts = {float(cut.threshold) for cut in rule._cuts if cut.threshold is not None}
    if not cuts:
        template = "This rule gives every row the same answer, so it has no cut. Leave {rule} out."
        raise InputError(Message(template))
    return tuple(sorted(cuts))


def _with_aim_of_rule(options: Options, rule: Rule) -> Options:
    direction, aim = rule._cuts[0].direction, rule.tuned_for
    refuse_options(option("rule"), direction=options.direction not in (None, direction))
    options = replace(options, direction=direction)
    if aim is None or not isinstance(rule, ThresholdRule):
        return options
    if options.metric is None and not aim.own_metric:
        options = replace(options, metric=aim.metric)
    return replace(options, constraints=options.constraints or aim.constraints)


def with_aim_of_sampling(options: Options, draw: Draw) -> tuple[Options, list[str]]:
    """Where `tune` was given no aim, the one that the rows were last chosen for. Also notes."""
    aim, notes = draw.rounds[-1].aim, list[str]()
    if options.direction is None and aim.direction != options.direction_used:
        options = replace(options, direction=aim.direction)
        notes.append(
            Message("The rows were chosen with {direction} {}, and so is the cut.", aim.direction)
        )
    if options.metric is None and not options.constraints:
        options = _with_last_aim(options, aim)
        notes.append(
            Message(
                "The aim is the one that the rows were chosen for. To change it, give {metric}."
            )
        )
    return options, notes


def _with_last_aim(options: Options, last: SamplingAim) -> Options:
    try:
        metric = binary_metric(last.metric)
    except InputError:
        template = "The last round was for your own function {!r}. Give it again, as {metric}."
        raise InputError(Message(template, last.metric)) from None
    is_default = options.confidence == Options.confidence
    return replace(
        options,
        metric=metric,
        constraints=last.constraints,
        guarantee=options.guarantee or last.guarantee,
        confidence=last.confidence if is_default else options.confidence,
    )
