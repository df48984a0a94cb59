"""From a model's matrix of scores to its rule's decisions."""

from typing import Any

import numpy as np

from phicut._arrays import Array
from phicut._errors import InputError, excerpt, listed, refuse_options
from phicut._label_sets import positive_class
from phicut._labels import Label
from phicut._rules.amounts import given_costs
from phicut._rules.capacity import Capacity

_TINY = np.finfo(np.float64).tiny


def positive_index(classes: Array, pos_label: Label) -> int:
    if pos_label is None:
        return 1
    if (pos_label := positive_class(pos_label)) not in classes.tolist():
        raise InputError(
            f"y holds {listed(classes.tolist())}, and not the positive class "
            f"{excerpt(pos_label)}. The two must be spelled alike."
        )
    return int(classes.tolist().index(pos_label))


def rule_input(scores: Array, positive: Label, classes: Array) -> Array:
    return scores[:, positive_index(classes, positive)]


def rule_scores(scores: Array, rule: Any, classes: Array | None) -> Array:
    """The columns that the rule reads: for two classes, the positive one's."""
    if classes is None or len(classes) > 2:
        return scores
    return rule_input(scores, rule.positive, classes)[:, None]


def rule_margins(scores: Array, rule: Any, classes: Array | None, costs: Any) -> Array:
    if classes is not None and len(classes) <= 2:
        scores = rule_input(scores, rule.positive, classes)
    return np.asarray(rule._margins(scores, _costs_for(rule, costs)))


def _costs_for(rule: Any, costs: Any) -> dict[str, Any]:
    if not rule._needs.costs:
        refuse_options("a rule that decides by the score alone", costs=costs)
    return {} if costs is None else given_costs(costs)


def within_capacity(
    scores: Array, rule: Any, classes: Array | None, costs: Any, capacity: Capacity, per: Any
) -> Array:
    """`predictions`, where only the rows that rank first are flagged."""
    own = rule_scores(scores, rule, classes)[:, 0]
    flagged = rule._flags_within(capacity, own, _costs_for(rule, costs), per)
    assert classes is not None
    positive = positive_index(classes, rule.positive)
    return np.asarray(classes[np.where(flagged, positive, 1 - positive)])


def margins(scores: Array, rule: Any, classes: Array | None, costs: Any = None) -> Array:
    beyond = rule_margins(scores, rule, classes, costs)
    if classes is None or len(classes) > 2 or positive_index(classes, rule.positive) == 1:
        return beyond
    return np.where(beyond == 0, _TINY, -beyond)


def predictions(scores: Array, rule: Any, classes: Array | None, costs: Any = None) -> Array:
    found = margins(scores, rule, classes, costs)
    if classes is None:
        return (found > 0).astype(int)
    return np.asarray(classes[found.argmax(axis=1) if found.ndim == 2 else (found > 0).astype(int)])
