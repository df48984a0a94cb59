"""The rule with two cuts, which leaves the scores between them undecided."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from phicut._arrays import Array, is_missing
from phicut._errors import InputError, excerpt
from phicut._labels import Label, loose_key, native
from phicut._messages import Message
from phicut._rules.base import Outcomes, Scores
from phicut._rules.entries import read_fields, read_threshold
from phicut._rules.expressions import polars_case
from phicut._rules.needs import Needs, Output
from phicut._rules.one_score import OneScoreRule
from phicut._rules.scale import Scale, finite_cuts
from phicut._rules.sql import Dialect
from phicut._rules.threshold import IN_WORDS, ThresholdRule

if TYPE_CHECKING:
    import polars as pl

_OPPOSITE = {">=": "<", "<=": ">", ">": "<=", "<": ">="}
_SHARED = [each.name for each in fields(ThresholdRule) if each.name != "threshold"]


@dataclass(frozen=True, eq=False)
class TriageRule(OneScoreRule):
    """Rules a row out, rules it in, or leaves it undecided.

    For ``"higher"`` scores, ``score >= high`` is positive and ``score < low`` negative. For
    ``"lower"`` ones, ``score <= low`` is positive and ``score > high`` negative.

    Parameters
    ----------
    low, high : float, int or None
        With ``low <= high``; if they are equal, no row is undecided. None is a cut beyond every
        score on the positive side, so that no row is ruled in.
    direction, positive, negative, score_column, label_column, compare_in, probabilities
        As in `ThresholdRule`.
    undecided_label
        What is predicted between the cuts. Where the three labels differ in type, SQL, Polars,
        Spark and files give them all as text.

    Examples
    --------
    >>> rule = TriageRule(5, 52, positive="admit", negative="discharge", undecided_label="observe")
    >>> rule.predict([3, 5, 52]).tolist()
    ['discharge', 'observe', 'admit']
    """

    _kind = _task = "triage"

    low: float | None
    high: float | None
    direction: str = "higher"
    positive: Label = 1
    negative: Label = 0
    undecided_label: Label = "undecided"
    score_column: str | None = None
    label_column: str | None = field(default=None, compare=False)
    compare_in: str = field(default="column", kw_only=True, repr=False)
    probabilities: bool | None = field(default=None, kw_only=True, compare=False, repr=False)

    def __post_init__(self) -> None:
        names = "low", "high", "positive", "negative", "undecided_label"
        vars(self).update({name: native(vars(self)[name]) for name in names})
        outer, inner = self._ruling_out.threshold, self._ruling_in.threshold
        way = 1 if self.direction == "higher" else -1
        if inner is not None and (outer is None or way * outer > way * inner):
            raise InputError(
                f"The cuts cross: low is {self.low!r} and high is {self.high!r}. Give low <= high."
            )
        check_third_label(self.undecided_label, self.negative, self.positive)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TriageRule) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __str__(self) -> str:
        if self.low == self.high:
            return str(self._ruling_in)
        clauses = []
        if not self._ruling_out._is_constant:
            symbol, limit = self._ruling_out._comparison()
            clauses.append((self.negative, IN_WORDS[_OPPOSITE[symbol]].format(limit)))
        if not self._ruling_in._is_constant:
            symbol, limit = self._ruling_in._comparison()
            clauses.append((self.positive, IN_WORDS[symbol].format(limit)))
        if not clauses:
            return f"Predict {self.undecided_label} for every row: decide nothing."
        subjects = zip(clauses, (self._ruling_in._subject(), "it"), strict=False)
        told = (f"{label} when {subject} is {where}" for (label, where), subject in subjects)
        return f"Predict {', and '.join(told)}; otherwise {self.undecided_label}."

    @classmethod
    def _between(cls, ruling_out: ThresholdRule, ruling_in: ThresholdRule, label: Label) -> Self:
        cuts = ruling_out.threshold, ruling_in.threshold
        low, high = cuts if ruling_in.direction == "higher" else cuts[::-1]
        return cls(low, high, undecided_label=label, **{n: getattr(ruling_in, n) for n in _SHARED})

    @classmethod
    def _from_dict(cls, entry: Any) -> Self:
        given = read_fields(entry, cls)
        return cls(**given | {n: read_threshold(given[n], f"{n} cut") for n in ("low", "high")})

    @cached_property
    def _ruling_out(self) -> ThresholdRule:
        """It flags all that is not ruled out."""
        return self._cut_at(self.low if self.direction == "higher" else self.high)

    @cached_property
    def _ruling_in(self) -> ThresholdRule:
        """It flags what is ruled in."""
        return self._cut_at(self.high if self.direction == "higher" else self.low)

    def _cut_at(self, threshold: float | None) -> ThresholdRule:
        return ThresholdRule(threshold, **{name: getattr(self, name) for name in _SHARED})

    def _exact_for(self, dtype: np.dtype[Any]) -> Self:
        outer, inner = (cut._exact_for(dtype) for cut in (self._ruling_out, self._ruling_in))
        return self._between(outer, replace(inner, compare_in="float64"), self.undecided_label)

    @property
    def _cuts(self) -> Sequence[ThresholdRule]:
        return self._ruling_out, self._ruling_in

    @property
    def _identity(self) -> tuple[Any, ...]:
        """All that its decisions depend on."""
        return self._kind, self._ruling_out, self._ruling_in, self.undecided_label

    @property
    def _scales(self) -> Sequence[Scale]:
        return [Scale(self.probabilities, finite_cuts(self.low, self.high))]

    @property
    def _titled_thresholds(self) -> dict[str, float | None]:
        return {"low": self.low, "high": self.high}

    @property
    def _labels(self) -> tuple[Label, Label, Label]:
        return self.negative, self.undecided_label, self.positive

    @property
    def _outputs(self) -> list[Output]:
        return [Output(self._labels)]

    def _flags(self, scores: Array) -> Array:
        """How many of the two cuts flag each score, which is its zone's place in `_labels`."""
        return self._ruling_out._flags(scores).astype(np.intp) + self._ruling_in._flags(scores)

    def _decide(self, scores: Scores, extra_columns: Mapping[str, Any] = {}) -> list[Array]:
        return [self._flags(np.asarray(scores[0]))]

    def _reachable(self) -> Array:
        (rules_out, _), (_, rules_in) = (cut._reachable()[0] for cut in self._cuts)
        return np.array([[rules_out, self.low != self.high, rules_in]])

    def _margins(self, scores: Array, extra_columns: Mapping[str, Any] = {}) -> Array:
        return self._ruling_in._margins(scores)

    def _renamed(self, needs: Needs, outcomes: Outcomes, **others: Any) -> Self:
        return super()._renamed(needs, outcomes, undecided_label=outcomes[0][1])

    def _sql(self, sql: Dialect, scores: Sequence[str]) -> list[str]:
        (score,) = map(sql.name, scores)
        conditions = [cut._condition(sql, score) for cut in reversed(self._cuts)]
        return [sql.case([sql.is_missing(score)], conditions, self._labels[::-1])]

    def _polars(self, scores: Sequence[str]) -> "list[pl.Expr]":
        conditions = [cut._polars_flags(scores[0]) for cut in reversed(self._cuts)]
        return [polars_case(conditions, self._labels[::-1])]


def check_third_label(label: Any, *classes: Label) -> None:
    if not isinstance(label, Hashable) or is_missing(label) or not str(label).strip():
        template = "{undecided_label!s} must be a name or a number, such as 'review', not {}."
        raise InputError(Message(template, excerpt(label)))
    if loose_key(label) in map(loose_key, classes):
        template = "{} is one of the two classes. Name the third outcome with {undecided_label}."
        raise InputError(Message(template, excerpt(label)))
