"""From a model's matrix of scores to its rule's decisions."""

from typing import Any

import numpy as np

from phicut._arrays import Array
from phicut._errors import InputError, excerpt, listed
from phicut._labels import Label
from phicut._rules.argmax import adjusted
from phicut._rules.threshold import ThresholdRule, flags

_TINY = np.finfo(np.float64).tiny


def positive_index(classes: Array, pos_label: Label) -> int:
    if pos_label is None:
        return 1
    if pos_label not in classes.tolist():
        raise InputError(
            f"y holds {listed(classes.tolist())}, and not the positive class "
            f"{excerpt(pos_label)}. The two must be spelled alike."
        )
    return int(classes.tolist().index(pos_label))


def rule_input(scores: Array, positive: Label, classes: Array) -> Array:
    return scores[:, positive_index(classes, positive)]


def margins(scores: Array, rule: Any, classes: Array | None) -> Array:
    if classes is None:
        pairs = zip(rule.rules, scores.T, strict=True)
        return np.column_stack([_beyond(one, column) for one, column in pairs])
    if len(classes) > 2:
        return adjusted(rule, scores)
    beyond = _beyond(rule, rule_input(scores, rule.positive, classes))
    if positive_index(classes, rule.positive) == 1:
        return beyond
    return np.where(beyond == 0, _TINY, -beyond)


def predictions(scores: Array, rule: Any, classes: Array | None) -> Array:
    found = margins(scores, rule, classes)
    if classes is None:
        return (found > 0).astype(int)
    return np.asarray(classes[found.argmax(axis=1) if found.ndim == 2 else (found > 0).astype(int)])


def _beyond(rule: ThresholdRule, scores: Array) -> Array:
    """How far each score lies past the threshold: above 0 exactly where it is flagged."""
    toward = scores if rule.direction == "higher" else -scores
    flagged = flags(rule, scores)
    if rule.threshold is None or np.isinf(rule.threshold):
        # No finite distance exists, so keep only the scores' order.
        return np.asarray(np.arctan(toward) + np.where(flagged, 2, -2))
    distance = toward - (rule.threshold if rule.direction == "higher" else -rule.threshold)
    return np.where(flagged, np.maximum(distance, _TINY), distance)
