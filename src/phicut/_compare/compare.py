"""`compare`: rival scores on the same rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from phicut._compare.by_costs import ByCosts
from phicut._compare.reading import is_decided, rivals_of, values_of
from phicut._compare.result import Comparison
from phicut._compare.rivals import ByMetric, compare_samples
from phicut._costs.assembly import as_stated, with_amounts
from phicut._costs.means import Stated
from phicut._costs.tuning import check_tuning
from phicut._data.judging import focus_on
from phicut._data.overlooked import watched
from phicut._data.reader import read_rows
from phicut._data.request import Columns, NamedScores
from phicut._data.sample import samples_of
from phicut._errors import InputError, check_share, listed, unknown
from phicut._frozen import Frozen
from phicut._labels import Label
from phicut._messages import Message, option
from phicut._results.remembering import with_memory
from phicut._rules.amounts import given_costs
from phicut._rules.base import Rule, remembering
from phicut._rules.memory import Expected
from phicut._search.focus import Focus
from phicut._stats.options import Options, PrevalenceLike, Seed
from phicut.metrics._catalog import MetricLike
from phicut.metrics._constraints import COST_PER_ROW, ConstraintsLike

BY_SCORE = ("direction", "step")  # the options that each score may have its own value of


def compare(
    y_true: Any,
    y_scores: Any = None,
    *,
    rules: Mapping[str, Rule] | None = None,
    margin: float | None = None,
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
    """Compare scores or fixed rules on the same rows, and say which is best and how surely.

    Parameters
    ----------
    y_true : array-like of shape (n,), or a column's name
        Labels of two classes.
    y_scores : mapping of name to array-like, or a data frame
        With ``data=``, a list of columns' names. Each is tuned, unless it has a rule.
    rules : mapping of name to ThresholdRule, WrittenRule or CostRule
        Fixed rules, which are not tuned. One that is named after a score is for that score. Any
        other reads the columns that it names, in ``data`` or else in ``y_scores``, where they are
        then no rivals. There may be from 2 to 100 rivals in all.
    margin : float
        Test whether each other rule is non-inferior to the first in ``rules``: whether both its
        sensitivity and its specificity are less than this far below. It is an absolute
        difference, and the test is one-sided, at 2.5% for the usual ``confidence``.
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

    Tango (1998). Equivalence test and confidence interval for the difference in proportions for
    the paired-sample design. Statistics in Medicine 17(8), 891–908.

    Examples
    --------
    >>> import numpy as np
    >>> from phicut import ThresholdRule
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
        columns, data, Options.among(given), {} if rules is None else rules, own, costs, margin
    )


def compare_columns(
    columns: Columns,
    data: Any,
    options: Options,
    rules: Mapping[str, Any],
    own: Mapping[str, Mapping[str, Any]],
    costs: Any,
    margin: float | None,
) -> Comparison:
    """`compare`, for a caller that holds its options. ``own`` has those of `BY_SCORE`."""
    options.check_tuning("binary")
    rivals = rivals_of(columns.scores, rules, data, costs)
    names, margin = list(rivals), _checked_margin(margin, rivals.keys() - rules.keys())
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
    scores = values_of(rivals, columns.scores) if data is None else rivals
    columns = with_amounts(columns._replace(scores=NamedScores(scores)), costs or {})
    read = [*filter(None, rivals.values())]
    for rule in filter(is_decided, rules.values()):
        read += *(rule._needs.scores or ()), *rule._needs.extra_columns.values()
    data = watched(data, columns._replace(scores=read), options)
    rows = read_rows(columns, data, pos_label, rules, options=options)
    named = {**rows.origin.names, "scores": [own or name for name, own in rivals.items()]}
    rows = replace(rows, origin=replace(rows.origin, names=named))
    focuses = [Focus() if costs else _focus(rules.get(name), each[name]) for name in names]
    samples = dict(zip(names, samples_of(rows, options.design, focuses), strict=True))
    if costs is None:
        found = compare_samples(ByMetric(), samples, rules, each, options, margin)
    else:
        stated = as_stated(costs, samples[names[0]])
        priced = {name: _at_costs(rule, stated) for name, rule in rules.items()}
        found = compare_samples(ByCosts(stated), samples, priced, each, options, margin)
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
    if rule is None:
        return Focus(options.goal)
    return None if is_decided(rule) else focus_on(rule)


def _at_costs(rule: Rule, stated: Stated) -> Rule:
    """A rule that decides by costs does so by these."""
    costs = {role: stated[role] for role in rule._needs.costs}
    return rule._renamed(rule._needs._replace(costs=costs), [rule._outputs[0].outcomes])


def _checked_margin(margin: Any, tuned: set[str]) -> float | None:
    if margin is None:
        return None
    if tuned:
        template = (
            "{margin} tests fixed rules, and {} would be tuned on these same rows. Give a rule "
            "that was chosen beforehand."
        )
        raise InputError(Message(template, listed(sorted(tuned))))
    return check_share("margin", margin)


def _check_horizon(rules: Mapping[str, Rule], options: Options) -> None:
    for name, rule in rules.items():
        if options.horizon is None and rule.tuned_for and rule.tuned_for.horizon is not None:
            template = (
                "The rule of {!r} was tuned for an event by the horizon {}. Give {follow_up} and "
                "{horizon}, or a censored row would count as a negative. If the labels are already "
                "every row's outcome by then, write the rule's cut out in its place."
            )
            raise InputError(Message(template, name, rule.tuned_for.horizon))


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
