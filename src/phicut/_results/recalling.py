"""Using what a rule remembers, in place of the options that were not given."""

from dataclasses import replace
from typing import Any

from phicut._errors import InputError, refuse_options
from phicut._frozen import Frozen
from phicut._messages import Advice, Message, option
from phicut._results.by_segment import EvaluationT
from phicut._results.gates import FLATTERED, Breach
from phicut._results.promises import promises_of, shortfalls
from phicut._rules.amounts import given_costs
from phicut._rules.base import Rule
from phicut._rules.memory import TunedFor
from phicut._stats.digest import Digest, draw_digest
from phicut._stats.horizon import SECONDS, Horizon
from phicut._stats.options import Options
from phicut._stats.sampling import Draw
from phicut.metrics._rates import WITHIN_A_CLASS

NONE = "none"  # given for an option, in place of what the rule remembers


def recalled_follow_up(
    rule: Rule, follow_up: Any, horizon: Any, censored: Any, *, by_name: bool
) -> dict[str, Any]:
    """These three arguments, with those that the rule remembers. Stop if the follow-up is unknown.

    Without them, a censored row would be taken for a negative. ``by_name`` says whether a column
    can be found by its name.
    """
    aim = rule.tuned_for
    if isinstance(horizon, str) and horizon == NONE:
        refuse_options(Message("{horizon:'none'}"), follow_up=follow_up is not None)
        horizon = None
    elif aim is not None and aim.horizon is not None:
        if follow_up is None and not (by_name and aim.follow_up):
            raise needs_follow_up(aim)
        follow_up = aim.follow_up if follow_up is None else follow_up
        horizon = aim.horizon if horizon is None else horizon
        censored = (aim.censored or None) if censored is None else censored
    return {"follow_up": follow_up, "horizon": horizon, "censored": censored}


def needs_follow_up(aim: TunedFor) -> InputError:
    template = (
        "This rule was tuned for an event by the horizon {}, so it needs each row's follow-up{}, "
        "or a censored row would count as a negative. Give {follow_up}. If the labels are already "
        "every row's outcome by then, give {horizon:'none'}."
    )
    column = f" (then {aim.follow_up!r})" if aim.follow_up else ""
    return InputError(Message(template, Horizon.of(aim.horizon), column))


def applicable_aim(rule: Rule, options: Options, costs: Any) -> TunedFor | None:
    """What the rule remembers, without what these options make untrue."""
    if (aim := rule.tuned_for) is None:
        return None
    other_outcome = options.horizon is not None and not _same_time(options.horizon, aim.horizon)
    if other_outcome or options.capacity is not None:
        return TunedFor(aim.metric)
    if _changes_decisions(rule, costs):
        return TunedFor(aim.metric, prevalence=aim.prevalence)
    return aim


def _comparable(aim: TunedFor, result: Any) -> TunedFor:
    """Without the estimates that mean something else at this average, or this prevalence."""
    expected = dict(aim.expected)
    if result.rule._task == "multilabel" and result.average != aim.average:
        expected.pop(aim.metric, None)
    if result._provenance.prevalence != aim.prevalence:
        expected = {name: own for name, own in expected.items() if _is_within_a_class(name)}
    return replace(aim, expected=expected)


def _same_time(given: Horizon, remembered: Any) -> bool:
    if remembered is None:
        return False
    one, other = (h * SECONDS.get(h.unit or "", 1) for h in (given, Horizon.of(remembered)))
    return abs(one - other) <= 1e-3 * other  # 1826 days are 5 years


def _changes_decisions(rule: Rule, costs: Any) -> bool:
    """Another column for a cost that varies by row is only that cost under another name."""
    given, own = {} if costs is None else given_costs(costs), rule._needs.costs
    return any(
        not (isinstance(cost, float) and cost == own[role])
        for role, cost in given.items()
        if role in own and (isinstance(cost, float) or isinstance(own[role], float))
    )


def _is_within_a_class(name: str) -> bool:
    return name.partition("[")[0].rpartition(":")[2] in WITHIN_A_CLASS


def with_remembered_metric(rule: Rule, options: Options, costs: Any) -> tuple[Options, list[str]]:
    """Also a note, if the metric was a function that the rule knows only by name."""
    if (aim := rule.tuned_for) is None:
        return options, []
    if rule._task == "multilabel" and options.average is None:
        options = replace(options, average=aim.average)
    if options.metric is not None or costs is not None or rule._needs.costs:
        return options, []
    if not aim.own_metric:
        return replace(options, metric=aim.metric), []
    template = (
        "This rule was tuned for your own function {!r}, of which it keeps only the name, so the "
        "metric here is MCC.{}"
    )
    remedy = Advice(" To measure yours, pass it as metric= in Python.")
    return options, [Message(template, aim.metric, remedy)]


def has_tuned(digest: Digest, rule: Rule) -> bool:
    return rule.tuned_for is not None and Digest.parse(rule.tuned_for.rows_digest).matches(digest)


def is_tuned_on(rule: Rule, draw: Draw | None) -> bool:
    return has_tuned(Digest(draw_digest(draw)), rule)


def as_flattered(result: EvaluationT) -> EvaluationT:
    """Of the rows that tuned the rule, on which nothing passes."""
    changes: dict[str, Any] = {"on_tuning_rows": True, "passed": False}
    if result.segments is not None:
        changes["segments"] = Frozen({v: as_flattered(own) for v, own in result.segments.items()})
    return replace(result, warnings=(*result.warnings, FLATTERED), **changes)


def check_fresh_rows(result: Any, test: str) -> None:
    """Refuse the option ``test`` on the labels that tuned the rule, which it was made to pass."""
    if result.on_tuning_rows:
        raise cannot_test(option(test), drawn=bool(result._provenance.digest.draw))


def cannot_test(test: str, *, drawn: bool = True) -> InputError:
    remedy: str = "Evaluate it on other rows."
    if drawn:
        remedy = Message("Start a new sampling: give sample the {rule}, and none of these labels.")
    template = "These labels tuned the rule, so they flatter it, and {} cannot test it on them. {}"
    return InputError(Message(template, test, remedy))


def with_promises(result: EvaluationT, aim: TunedFor, *, judged: bool) -> EvaluationT:
    """If the remembered constraints are ``judged``, only a clear shortfall fails."""
    promises = promises_of(result, _comparable(aim, result), judged=judged)
    changes: dict[str, Any] = {"promises": promises}
    if judged:
        limits = (each.constraint for each in promises if each.constraint)
        others = tuple(told for told in result.warnings if not isinstance(told, Breach))
        changes["constraints"] = tuple(dict.fromkeys(limits))
        changes["passed"] = not any(each._fails for each in promises)
        changes["warnings"] = shortfalls(promises) + others
    return replace(result, **changes)
