"""Who the rivals are, and the column that each one reads."""

from collections.abc import Mapping
from typing import Any

from phicut._arrays import names_of
from phicut._data.arrays import column_of
from phicut._errors import InputError, excerpt, listed, unknown
from phicut._messages import Message
from phicut._rules.base import Rule
from phicut._rules.written import WrittenRule

MAX_SCORES = 100  # which make 4,950 pairs


def is_decided(rule: Rule) -> bool:
    """Whether its score is its decisions, which are made as its columns are read."""
    return isinstance(rule, WrittenRule)


def rivals_of(scores: Any, rules: Any, data: Any, costs: Any) -> dict[str, str | None]:
    """Each rival's name, and its column unless it is a rule that reads its own.

    A rule that is named after one of the scores is for that score. Any other is a further rival.
    """
    _check_rules(rules, costs)
    given = _names(scores, data)
    columns: dict[str, str | None] = {name: name for name in given}
    for name, rule in rules.items():
        reads = [*(rule._needs.scores or ()), *rule._needs.extra_columns.values()]
        if is_decided(rule):
            columns[name] = None
        elif name not in given:
            if scores is not None and not rule._needs.scores:
                raise unknown("score", name, given)
            columns[name] = (rule._needs.scores or [name])[0]
        if data is None and columns[name] != name:  # the rule's columns came among the scores
            columns = {n: own for n, own in columns.items() if n in rules or n not in reads}
    if not 2 <= len(columns) <= MAX_SCORES or len(set(given)) < len(given):
        raise InputError(
            f"compare takes from 2 to {MAX_SCORES} scores or rules, each once, not "
            f"{listed(given or columns) or 'none'}. For one, use tune or evaluate."
        )
    return columns


def values_of(columns: Mapping[str, str | None], scores: Any) -> dict[str, Any]:
    """With no ``data=``, each rival's array or, for a rule that reads its own, all of them."""
    return {n: scores if own is None else column_of(scores, own) for n, own in columns.items()}


def _names(scores: Any, data: Any) -> list[str]:
    if data is not None and scores is None:
        return []
    if data is not None:
        names = scores if isinstance(scores, list | tuple) else None
    else:
        names = list(scores) if isinstance(scores, Mapping) else names_of(scores)
    if names is None or not all(isinstance(name, str) for name in names):
        raise InputError(
            "compare takes scores that have names: a dict such as {'old': a, 'new': b}, a data "
            f"frame or, with data=, a list of columns. It was given {excerpt(scores)}."
        )
    return list(names)


def _check_rules(rules: Any, costs: Any) -> None:
    if not isinstance(rules, Mapping) or not all(isinstance(name, str) for name in rules):
        raise InputError("rules must map a name to each rule, as in {'old': rule}.")
    for name, rule in rules.items():
        if not (isinstance(rule, Rule) and (is_decided(rule) or _flags_by_one_score(rule))):
            given = excerpt(rule)
            if isinstance(rule, Rule):
                given = f"a {type(rule).__name__}. Measure that with evaluate"
            raise InputError(
                f"The rule of {name!r} must be one threshold, a CostRule or a condition from "
                f"parse_rule, not {given}."
            )
        if rule._needs.costs and costs is None:
            template = "The rule of {!r} decides by costs. Give them with {costs}."
            raise InputError(Message(template, name))


def _flags_by_one_score(rule: Rule) -> bool:
    needs, ranks = rule._needs, rule._direction is not None
    return rule._task == "binary" and ranks and len(needs.subjects) == 1 and not needs.categories
