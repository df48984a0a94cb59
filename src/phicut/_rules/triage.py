"""The rule with two cuts, which leaves the scores between them undecided."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from phicut._arrays import Array, as_array, as_number_column, is_missing, is_scalar, reject_nan
from phicut._errors import InputError, excerpt
from phicut._files import plain
from phicut._labels import Label, label_array, loose_key, native
from phicut._messages import Message
from phicut._rules.base import Needs, Outcomes, Output, Rule, Scores, label_literals, spark_column
from phicut._rules.entries import (
    optional_entries,
    read_fields,
    read_labels,
    read_threshold,
    storable,
)
from phicut._rules.scale import Scale, finite_cuts
from phicut._rules.sql import get_dialect
from phicut._rules.threshold import IN_WORDS, ThresholdRule

if TYPE_CHECKING:
    import polars as pl

_OPPOSITE = {">=": "<", "<=": ">", ">": "<=", "<": ">="}
_SHARED = (
    "direction",
    "positive",
    "negative",
    "score_column",
    "label_column",
    "compare_in",
    "probabilities",
)


@dataclass(frozen=True, eq=False)
class TriageRule(Rule):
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
        return isinstance(other, TriageRule) and (self._cuts, self._labels) == (
            other._cuts,
            other._labels,
        )

    def __hash__(self) -> int:
        return hash(self._cuts)

    def predict(self, scores: ArrayLike) -> Any:
        """Return one of the three labels for each score. A NaN score is an error.

        Parameters
        ----------
        scores : array-like of shape (n,), or one number

        Returns
        -------
        ndarray of shape (n,), or one label
        """
        if is_scalar(scores):
            return self.predict(as_array(scores, "scores").reshape(1)).tolist()[0]
        column = as_number_column(scores, "scores")
        reject_nan(column, "scores")
        self._scales[0].check_array(column)
        return label_array(self._labels).take(self._flags(column))

    def to_sql(self, column: str | None = None, *, dialect: str = "ansi") -> str:
        """Return a SQL expression that decides as `predict` does, and is NULL for NULL or NaN.

        Parameters
        ----------
        column, dialect
            As in `ThresholdRule.to_sql`.

        Returns
        -------
        str
        """
        sql = get_dialect(dialect)
        score = sql.name(self._ruling_in._column(column))
        negative, undecided, positive = sql.literals(self._labels)
        ruled_in, kept = (cut._condition(sql, score) for cut in (self._ruling_in, self._ruling_out))
        return (
            f"CASE WHEN {sql.is_missing(score)} THEN NULL WHEN {ruled_in} THEN {positive} "
            f"WHEN {kept} THEN {undecided} ELSE {negative} END"
        )

    def to_polars(self, column: str | None = None) -> "pl.Expr":
        """Return a Polars expression named ``prediction``, which is null for null or NaN.

        Parameters
        ----------
        column : str
            The name of the score column. By default, the one that the rule remembers.

        Returns
        -------
        polars.Expr
        """
        import polars as pl

        ruled_in, kept = (
            replace(cut, positive=True, negative=False).to_polars(column)
            for cut in (self._ruling_in, self._ruling_out)
        )
        negative, undecided, positive = map(pl.lit, label_literals(self._labels))
        decided = pl.when(ruled_in).then(positive).when(kept).then(undecided)
        return decided.when(~kept).then(negative).alias("prediction")

    def to_spark(self, column: str | None = None) -> Any:
        """Return a Spark column named ``prediction``, which is null for null or NaN.

        Parameters
        ----------
        column : str
            The name of the score column. By default, the one that the rule remembers.

        Returns
        -------
        pyspark.sql.Column
        """
        return spark_column(self.to_sql(column, dialect="spark"))

    def to_dict(self) -> dict[str, Any]:
        return {
            "kind": self._kind,
            "low": plain(self.low),
            "high": plain(self.high),
            "direction": self.direction,
            "positive": storable(self.positive),
            "negative": storable(self.negative),
            "undecided_label": storable(self.undecided_label),
            "score_column": self.score_column,
            "label_column": self.label_column,
            **optional_entries(self),
        }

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
        fields = read_fields(entry, cls)
        for name in ("low", "high"):
            fields[name] = read_threshold(fields[name], f"{name} cut")
        read_labels([fields["positive"], fields["negative"], fields["undecided_label"]])
        return cls(**fields)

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
        outer, inner = (cut._exact_for(dtype) for cut in self._cuts)
        return self._between(outer, replace(inner, compare_in="float64"), self.undecided_label)

    @property
    def _cuts(self) -> Sequence[ThresholdRule]:
        return self._ruling_out, self._ruling_in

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
    def _needs(self) -> Needs:
        return self._ruling_in._needs

    @property
    def _outputs(self) -> list[Output]:
        return [Output(self._labels)]

    def _flags(self, scores: Array) -> Array:
        """How many of the two cuts flag each score, which is its zone's place in `_labels`."""
        return self._ruling_out._flags(scores).astype(np.intp) + self._ruling_in._flags(scores)

    def _decide(self, scores: Scores, extra_columns: Mapping[str, Array] = {}) -> list[Array]:
        return [self._flags(np.asarray(scores[0]))]

    def _cells(self, scores: Scores, truth: Array) -> list[Array]:
        """The table has a row for each zone, with its positives and then its negatives."""
        return [2 * self._decide(scores)[0] + ~truth]

    def _reachable(self) -> Array:
        outer, inner = self._ruling_out._reachable()[0], self._ruling_in._reachable()[0]
        return np.array([outer[2:], [self.low != self.high] * 2, inner[:2]])

    def _margins(self, scores: Array) -> Array:
        return self._ruling_in._margins(scores)

    def _renamed(self, needs: Needs, outcomes: Outcomes) -> Self:
        no, third, yes = outcomes[0]
        cuts = (cut._renamed(needs, [(no, yes)]) for cut in (self._ruling_out, self._ruling_in))
        return self._between(next(cuts), next(cuts), third)


def check_third_label(label: Any, *classes: Label) -> None:
    if not isinstance(label, Hashable) or is_missing(label) or not str(label).strip():
        template = "{undecided_label!s} must be a name or a number, such as 'review', not {}."
        raise InputError(Message(template, excerpt(label)))
    if loose_key(label) in map(loose_key, classes):
        template = "{} is one of the two classes. Name the third outcome with {undecided_label}."
        raise InputError(Message(template, excerpt(label)))
