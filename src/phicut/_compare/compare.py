"""`compare`: rival scores on the same rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from phicut._arrays import names_of
from phicut._compare.by_costs import ByCosts
from phicut._compare.result import Comparison
from phicut._compare.rivals import ByMetric, compare_samples
from phicut._costs.assembly import as_stated, with_amounts
from phicut._costs.means import Stated
from phicut._costs.tuning import check_tuning
from phicut._data.arrays import column_of
from phicut._data.judging import focus_on
from phicut._data.reader import read_rows
from phicut._data.request import Columns, NamedScores
from phicut._data.sample import samples_of
from phicut._errors import InputError, excerpt, listed, unknown
from phicut._labels import Label
from phicut._messages import Message, option
from phicut._results.base import Frozen
from phicut._results.remembering import with_memory
from phicut._rules.amounts import given_costs
from phicut._rules.base import Rule, remembering
from phicut._rules.costs import CostRule
from phicut._rules.memory import Expected
from phicut._rules.threshold import ThresholdRule
from phicut._search.focus import Focus
from phicut._stats.options import Options, PrevalenceLike, Seed
from phicut.metrics._catalog import MetricLike
from phicut.metrics._constraints import COST_PER_ROW, ConstraintsLike

MAX_SCORES = 100  # which make 4,950 pairs
BY_SCORE = ("direction", "step")  # the options that each score may have its own value of


def compare(
    y_true: Any,
    y_scores: Any,
    *,
    rules: Mapping[str, ThresholdRule | CostRule] | None = None,
    metric: MetricLike | None = None,
    costs: Mapping[str, Any] | None = None,
    method: str | None = None,
    sample_weight: Any = None,
    weight_kind: str = "importance",
    groups: Any = None,
    partial_labels: bool = False,
    label_chance: Any = None,
    follow_up: Any = None,
    horizon: Any = None,
    censored: Any = None,
    pos_label: Label = None,
    direction: str | Mapping[str, str] | None = None,
    constraints: ConstraintsLike = (),
    guarantee: bool = False,
    prevalence: PrevalenceLike = None,
    step: float | Mapping[str, float] | None = None,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: Seed = 0,
    data: Any = None,
) -> Comparison:
    """Tune each of several scores on the same rows, and say which is best and how surely.

    Parameters
    ----------
    y_true : array-like of shape (n,), or a column's name
        Labels of two classes.
    y_scores : mapping of name to array-like, or a data frame
        With ``data=``, a list of columns' names. There may be from 2 to 100.
    rules : mapping of name to ThresholdRule or CostRule
        The scores that come with a fixed rule, as a champion does. These are not tuned.
    costs : mapping
        As in `tune`, to compare the scores by their cost per row. A `CostRule` then decides by
        these costs too.
    direction, step
        As in `tune`, or a mapping that gives some of the scores their own.
    metric, method, sample_weight, weight_kind, groups, pos_label, constraints, guarantee
        As in `tune`. A guarantee is for each score alone.
    partial_labels, label_chance
        As in `tune`, where only some rows have a label.
        Any one of the scores may have decided which rows have a label.
    follow_up, horizon, censored
        As in `tune`.
    prevalence, confidence, n_resamples, random_state, data
        As in `tune`. The rows are held in memory.

    Returns
    -------
    Comparison

    References
    ----------
    DeLong, DeLong and Clarke-Pearson (1988). Comparing the areas under two or more correlated
    receiver operating characteristic curves. Biometrics 44(3), 837–845.

    Holm (1979). A simple sequentially rejective multiple test procedure. Scandinavian Journal of
    Statistics 6(2), 65–70.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> sick = rng.random(1000) < 0.2
    >>> old, new = rng.normal(size=(2, 1000)) + np.outer([1, 2], sick)
    >>> found = compare(sick, {"old": old, "new": new}, rules={"old": ThresholdRule(1.0)})
    >>> found.best, found.settled
    ('new', True)
    """
    given = dict(locals())
    own = {name: given.pop(name) for name in BY_SCORE if isinstance(given[name], Mapping)}
    columns = Columns.among(given)._replace(scores=y_scores)
    return compare_columns(
        columns, data, Options.among(given), {} if rules is None else rules, own, costs
    )


def compare_columns(
    columns: Columns,
    data: Any,
    options: Options,
    rules: Mapping[str, Any],
    own: Mapping[str, Mapping[str, Any]],
    costs: Any = None,
) -> Comparison:
    """`compare`, for a caller that holds its options. ``own`` has those of `BY_SCORE`."""
    options.check_tuning("binary")
    names = _names(columns.scores, data)
    _check_rules(rules, names, costs)
    _check_horizon(rules, options)
    each = {name: _options_of(name, names, options, rules, own) for name in names}
    if costs is not None:
        for name, its in each.items():
            if name in rules:
                its.check("priced")
            else:
                check_tuning(its)
        costs, options = given_costs(costs), replace(options, metric=COST_PER_ROW)
        each = {name: replace(its, metric=COST_PER_ROW) for name, its in each.items()}
    pos_label = options.pos_label
    if pos_label is None:
        pos_label = next((own for r in rules.values() if (own := r._classes[1]) != 1), None)
    scores = {name: column_of(columns.scores, name) if data is None else name for name in names}
    columns = with_amounts(columns._replace(scores=NamedScores(scores)), costs or {})
    rows = read_rows(columns, data, pos_label, rules, options=options)
    focuses = [Focus() if costs else _focus(rules.get(name), each[name]) for name in names]
    samples = dict(zip(names, samples_of(rows, options.design, focuses), strict=True))
    if costs is None:
        found = compare_samples(ByMetric(), samples, rules, each, options)
    else:
        stated = as_stated(costs, samples[names[0]])
        priced = {name: _at_costs(rule, stated) for name, rule in rules.items()}
        found = compare_samples(ByCosts(stated), samples, priced, each, options)
    if (fixed := rules.get(found.best)) is not None and fixed == found.rule:
        found = replace(found, rule=remembering(found.rule, fixed.tuned_for, fixed._reference))
    return _with_memories(found, columns, {n: each[n] for n in names if n not in rules})


def _with_memories(found: Comparison, columns: Columns, tuned: Mapping[str, Options]) -> Comparison:
    """The winner's rule remembers the estimate that allows for its having been picked."""
    results = {
        name: with_memory(own, columns, tuned[name]) if name in tuned else own
        for name, own in found.results.items()
    }
    rule = results[found.best].rule if found.best in tuned else found.rule
    if found.best in tuned and rule.tuned_for and found.estimate is not None and found.interval:
        picked = {found.metric: Expected(found.estimate, *found.interval)}
        if not any(map(math.isnan, picked[found.metric])):
            aim = replace(rule.tuned_for, expected={**rule.tuned_for.expected, **picked})
            rule = remembering(rule, aim, rule._reference)
    return replace(found, rule=rule, results=Frozen(results))


def _focus(rule: Rule | None, options: Options) -> Focus | None:
    return Focus(options.goal) if rule is None else focus_on(rule)


def _at_costs(rule: Rule, stated: Stated) -> Rule:
    """A rule that decides by costs does so by these."""
    costs = {role: stated[role] for role in rule._needs.costs}
    return rule._renamed(rule._needs._replace(costs=costs), [rule._outputs[0].outcomes])


def _names(scores: Any, data: Any) -> list[str]:
    if data is not None:
        names = list(scores) if isinstance(scores, list | tuple) else None
    else:
        names = (
            list(scores) if isinstance(scores, Mapping) else list(names_of(scores) or ()) or None
        )
    if names is None or not all(isinstance(name, str) for name in names):
        raise InputError(
            "compare takes scores that have names: a dict such as {'old': a, 'new': b}, a data "
            f"frame or, with data=, a list of columns. It was given {excerpt(scores)}."
        )
    if not 2 <= len(set(names)) == len(names) <= MAX_SCORES:
        raise InputError(
            f"compare takes from 2 to {MAX_SCORES} scores, each once, not "
            f"{listed(names) or 'none'}. For one score, use tune or evaluate. To compare two "
            "rules on one score, copy its column under another name."
        )
    return names


def _check_rules(rules: Any, names: Sequence[str], costs: Any) -> None:
    if not isinstance(rules, Mapping):
        raise InputError("rules must map a score's name to its rule, as in {'old': rule}.")
    for name, rule in rules.items():
        if name not in names:
            raise unknown("score", name, names)
        if not (isinstance(rule, Rule) and _flags_by_one_score(rule)):
            given = excerpt(rule)
            if isinstance(rule, Rule):
                given = f"a {type(rule).__name__}. Measure that with evaluate"
            raise InputError(
                f"The rule of {name!r} must be one threshold on one score, not {given}."
            )
        if rule._needs.costs and costs is None:
            template = "The rule of {!r} decides by costs. Give them with {costs}."
            raise InputError(Message(template, name))


def _check_horizon(rules: Mapping[str, Rule], options: Options) -> None:
    for name, rule in rules.items():
        if options.horizon is None and rule.tuned_for and rule.tuned_for.horizon is not None:
            template = (
                "The rule of {!r} was tuned for an event by the horizon {}. Give {follow_up} and "
                "{horizon}, or a censored row would count as a negative. If the labels are already "
                "every row's outcome by then, write the rule's cut out in its place."
            )
            raise InputError(Message(template, name, rule.tuned_for.horizon))


def _flags_by_one_score(rule: Rule) -> bool:
    needs, ranks = rule._needs, rule._direction is not None
    return rule._task == "binary" and ranks and len(needs.subjects) == 1 and not needs.categories


def _options_of(
    name: str,
    names: Sequence[str],
    options: Options,
    rules: Mapping[str, Any],
    own: Mapping[str, Mapping[str, Any]],
) -> Options:
    for keyword, values in own.items():
        for other in values.keys() - names:
            raise unknown("score", other, names)
        if name in values and name in rules:
            template = "{!r} has a fixed rule, so {} has no use for it. Leave it out."
            raise InputError(Message(template, name, option(keyword)))
    return replace(options, **{k: values[name] for k, values in own.items() if name in values})
