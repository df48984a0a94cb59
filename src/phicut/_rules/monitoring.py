"""What `monitor` needs of a rule. Its decisions are enough, and the protocols here add to them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from phicut._arrays import Array
from phicut._labels import Label
from phicut._rules.base import Rule, Scores
from phicut._rules.decisions import decisions_of
from phicut._rules.needs import Output


@runtime_checkable
class CombinesScores(Protocol):
    """Its several scores come to one number per row, whose drift shows more than its decisions'."""

    def _one_score(self, scores: Scores) -> Array: ...


@runtime_checkable
class MovesItsCut(Protocol):
    """It is one threshold on a rank, so a better one can be suggested."""

    def _with_cut(self, cut: float) -> Rule:
        """The rule that flags from here on, on a scale that rises toward the flagged side."""


@runtime_checkable
class RanksItsRows(Protocol):
    """Its rank is not its score, but a number such as the expected gain."""

    def _ranks(self, scores: Scores, extra_columns: Mapping[str, Any]) -> Array: ...


@runtime_checkable
class HasParts(Protocol):
    """Each of its outputs is decided by a rule of its own."""

    def _part_rules(self) -> Sequence[Rule]: ...


class MonitoredOutput(NamedTuple):
    """One of a rule's columns of decisions, which is monitored alone."""

    rule: Rule  # its own, or else the whole
    task: str  # "binary", "triage" or "multiclass"
    output: Output
    classes: Sequence[Label]  # the true ones; of two, the negative comes first
    reachable: Array  # which outcomes any row could get
    sign: int  # -1 if lower scores are flagged
    with_cut: Callable[[float], Rule] | None
    ranks: Callable[[Scores, Mapping[str, Any]], Array] | None  # where the score is not the rank
    # From all the rule's columns, each row's score times the sign, and its decision.
    place: Callable[[Scores, Mapping[str, Any]], tuple[Array, Array]]


def monitored_outputs(rule: Rule) -> list[MonitoredOutput]:
    parts = rule._part_rules() if isinstance(rule, HasParts) else None
    several_labels, found = rule._task == "multilabel", []
    for at, (output, reachable) in enumerate(zip(rule._outputs, rule._reachable(), strict=True)):
        own = rule if parts is None else parts[at]
        sign = -1 if own._direction == "lower" else 1
        place = partial(_place, own, at if parts is None else None, output.scores, sign)
        with_cut = own._with_cut if isinstance(own, MovesItsCut) else None
        found.append(
            MonitoredOutput(
                rule=own,
                task="binary" if several_labels else rule._task,
                output=output,
                classes=output.outcomes if several_labels else rule._classes,
                reachable=reachable,
                sign=sign,
                with_cut=with_cut,
                ranks=own._ranks if with_cut and isinstance(own, RanksItsRows) else None,
                place=place,
            )
        )
    return found


def _place(
    rule: Rule,
    at: int | None,
    read: slice,
    sign: int,
    scores: Scores,
    extra_columns: Mapping[str, Any],
) -> tuple[Array, Array]:
    """``at`` is the output's position, or None if the rule is that output's own."""
    own = scores[read]
    chosen = decisions_of(rule, own if at is None else scores, extra_columns)[at or 0]
    if len(own) == 1:
        score = own[0]
    else:
        score = rule._one_score(own) if isinstance(rule, CombinesScores) else chosen
    return sign * np.asarray(score, np.float64), chosen.astype(np.intp)
