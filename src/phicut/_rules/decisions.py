"""What follows from any rule's decisions, above all the table of counts that they fall in.

Its layout follows the task. Two classes have one row of tp, fp, fn and tn, and several labels one
such row each. Several classes have the confusion matrix, with a row for each true class. Triage has
a row for each zone, with its positives and then its negatives.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from phicut._arrays import Array
from phicut._errors import InputError
from phicut._labels import Label
from phicut._rules.base import Outcomes, Rule, Scores

_N_OUTCOMES = {"binary": 2, "multilabel": 2, "triage": 3}


def decisions_of(rule: Rule, scores: Scores, extra_columns: Mapping[str, Any] = {}) -> list[Array]:
    """`Rule._decide`, refused unless each decision has a place in the task's table."""
    decisions = [np.asarray(each) for each in rule._decide(scores, extra_columns)]
    for output, chosen in zip(rule._outputs, decisions, strict=True):
        size = len(output.outcomes)
        if size != _N_OUTCOMES.get(rule._task, size):
            raise InputError(
                f"A {type(rule).__name__} has {size} outcomes, and a {rule._task} rule is judged "
                f"by {_N_OUTCOMES[rule._task]}. It can only be applied."
            )
        one_a_row = chosen.shape == (len(scores[0]),) and chosen.dtype.kind in "biu"
        if not (one_a_row and chosen.min(initial=0) >= 0 and chosen.max(initial=0) < size):
            raise InputError(
                f"A {type(rule).__name__} must decide each row by a whole number from 0 to "
                f"{size - 1}: the position of its outcome."
            )
    return decisions


def table_cells(rule: Rule, decisions: Sequence[Array] | Array, truth: Array) -> list[Array]:
    """For each output of a rule for classes or labels, each row's cell of the flattened table."""
    if rule._task == "multiclass":
        return [truth * len(rule._classes) + decisions[0]]
    return [4 * at + 2 * (own == 0) + ~truth[:, at] for at, own in enumerate(decisions)]


def reachable_cells(rule: Rule) -> Array:
    """Which cells of the table any row could fall in."""
    outcomes = rule._reachable()
    if rule._task == "multiclass":
        return np.repeat(outcomes, len(rule._classes), axis=0)
    return np.repeat(outcomes.T if rule._task == "triage" else outcomes[:, ::-1], 2, axis=1)


def outcomes_with(rule: Rule, negative: Label, positive: Label) -> Outcomes:
    """Those of a rule for two classes, under these names. Any third outcome keeps its own."""
    return [(negative, *rule._outputs[0].outcomes[1:-1], positive)]


def is_constant(rule: Rule) -> bool:
    """Whether a rule with one output is known to give every row the same answer."""
    return int(rule._reachable().sum()) == 1


def when_flagged(rule: Rule, never: str = "never", always: str = "always") -> str:
    """For a cell of a table, such as ``>= 0.205``."""
    if len(rule._cuts) != 1:
        return "it pays" if rule._needs.costs else "its rule says"
    if is_constant(rule):
        return always if rule._reachable()[0, -1] else never
    return " ".join(rule._cuts[0]._comparison())
