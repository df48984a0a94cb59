"""The rule that flags scores on one side of a threshold."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from phicut._arrays import Array, is_missing
from phicut._errors import InputError, check_choice, excerpt
from phicut._label_sets import positive_class
from phicut._labels import Label, native
from phicut._rules.base import Scores
from phicut._rules.capacity import QueueRanking
from phicut._rules.entries import check_probabilities, read_fields, read_threshold
from phicut._rules.expressions import polars_case, polars_column
from phicut._rules.one_score import OneScoreRule
from phicut._rules.scale import Scale, finite_cuts
from phicut._rules.sql import Dialect

if TYPE_CHECKING:
    import polars as pl

IN_WORDS = {">=": "{} or higher", "<=": "{} or lower", ">": "above {}", "<": "below {}"}
_FLOAT32 = np.dtype(np.float32)
_NARROW: tuple[np.dtype[Any], ...] = _FLOAT32, np.dtype(np.float16)


@dataclass(frozen=True, eq=False)
class ThresholdRule(OneScoreRule):
    """Flags ``score >= threshold`` (direction ``"higher"``) or ``<=`` (``"lower"``).

    Parameters
    ----------
    threshold : float, int or None
        None flags nothing. An int appears only where a float could not hold it.
    direction : {"higher", "lower"}
    positive, negative
        The labels predicted for the flagged rows and for the rest.
    score_column, label_column : str or None
        The columns that it was tuned on, where they had names.
    compare_in : {"column", "float64"}
        Whether the threshold is first rounded to the type of float32 or float16 scores, as NumPy
        rounds it, so that a float32 5.7 reaches a threshold of 5.7. A rule from a file of format 1
        or 2 has ``"float64"``, and does not round.
    probabilities : bool or None
        Whether it was tuned on probabilities, if that is known. If so, it refuses scores of which
        most lie outside 0 to 1, such as percentages.

    Examples
    --------
    >>> rule = ThresholdRule(0.205, positive="Poor", negative="Good")
    >>> rule.predict([0.1, 0.205]).tolist()
    ['Good', 'Poor']
    >>> print(rule.to_sql("s100b", dialect="bigquery"))
    CASE WHEN `s100b` IS NULL OR IS_NAN(`s100b`) THEN NULL WHEN `s100b` >= 0.205e0 THEN 'Poor' ...
    """

    _kind = "threshold"

    threshold: float | None
    direction: str = "higher"
    positive: Label = 1
    negative: Label = 0
    score_column: str | None = None
    label_column: str | None = field(default=None, compare=False)
    compare_in: str = field(default="column", kw_only=True, repr=False)
    probabilities: bool | None = field(default=None, kw_only=True, compare=False, repr=False)

    def __post_init__(self) -> None:
        vars(self).update({n: native(vars(self)[n]) for n in ("threshold", "negative")})
        vars(self).update(positive=positive_class(self.positive))
        check_choice("direction", self.direction, ("higher", "lower"))
        check_choice("compare_in", self.compare_in, ("column", "float64"))
        check_probabilities(self.probabilities)
        if not isinstance(self.threshold, int | float | None) or is_missing(self.threshold or 0):
            raise InputError(f"The threshold must be a number, not {excerpt(self.threshold)}.")
        if self.positive == self.negative:
            raise InputError(
                f"Both of the rule's labels are {excerpt(self.positive)}. "
                "Name the positive one and the negative one."
            )

    def __eq__(self, other: object) -> bool:
        alike = isinstance(other, type(self)) and other._kind == self._kind
        return alike and self._identity == cast(Self, other)._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __str__(self) -> str:
        if self.threshold is None:
            return f"Predict {self.negative} for every row: flag nothing."
        if self._is_constant:
            return f"Predict {self.positive} for every row: flag everything."
        return (
            f"Predict {self.positive} when {self._subject()} is {self._range()}; "
            f"otherwise {self.negative}."
        )

    @classmethod
    def _from_dict(cls, entry: Any) -> Self:
        fields = read_fields(entry, cls)
        if fields["direction"] not in ("higher", "lower"):
            raise ValueError(f"its direction is {excerpt(fields['direction'])}")
        fields["threshold"] = read_threshold(fields["threshold"], "threshold")
        return cls(**fields)

    @property
    def _cuts(self) -> Sequence["ThresholdRule"]:
        return [self]

    @property
    def _direction_sign(self) -> int:
        return -1 if self.direction == "lower" else 1

    def _with_cut(self, cut: float) -> Self:
        return replace(self, threshold=self._direction_sign * cut + 0.0)

    @property
    def _scales(self) -> Sequence[Scale]:
        return [Scale(self.probabilities, finite_cuts(self.threshold))]

    @property
    def _identity(self) -> tuple[Any, ...]:
        """All that its decisions depend on."""
        thresholds = self.threshold, *map(self._threshold_for, _NARROW)
        return thresholds, self.direction, self.positive, self.negative, self.score_column

    def _threshold_for(self, dtype: np.dtype[Any]) -> float | None:
        """The threshold that decides scores of this type as the rule does, with no rounding."""
        threshold, way = self.threshold, self._direction_sign
        if threshold is None or self.compare_in == "float64" or dtype not in _NARROW:
            return threshold
        before = math.nextafter(threshold, -way * math.inf)
        with np.errstate(over="ignore", under="ignore"):
            nearest, was_float32 = float(dtype.type(threshold)), float(np.float32(before)) == before
        if nearest in (threshold, 0, math.inf, -math.inf):
            return threshold
        # "Above 5.8" is held as the next float64, and must leave out the float32 5.8.
        strict = was_float32 or "=" not in self._comparison()[0]
        if (way * nearest > way * threshold) != strict:
            return threshold
        return math.nextafter(nearest, way * math.inf) if strict else nearest

    def _exact_for(self, dtype: np.dtype[Any]) -> Self:
        """The rule for scores that had this type, once they are widened, as they are in cells."""
        threshold = self._threshold_for(dtype)
        if threshold == self.threshold:
            return self
        return replace(self, threshold=threshold, compare_in="float64")

    def _sql(self, sql: Dialect, scores: Sequence[str]) -> list[str]:
        (score,), labels = map(sql.name, scores), (self.positive, self.negative)
        return [sql.case([sql.is_missing(score)], [self._condition(sql, score)], labels)]

    def _polars(self, scores: Sequence[str]) -> "list[pl.Expr]":
        (name,) = scores
        return [polars_case([self._polars_flags(name)], (self.positive, self.negative))]

    def _condition(self, sql: Dialect, score: str) -> str:
        """The SQL that is true where it flags."""
        condition = sql.compare(score, self.direction, self.threshold)
        if self.threshold is None or self._threshold_for(_FLOAT32) == self.threshold:
            return condition
        nearest = np.float32(self.threshold)
        flagged = bool(self._flags(np.array([nearest]))[0])
        return sql.except_float32(condition, score, float(nearest), flagged=flagged)

    def _polars_flags(self, name: str) -> "pl.Expr":
        """True where it flags, and null where the score is missing."""
        import polars as pl

        score = polars_column(name)
        wide = score.cast(pl.Float64)
        beyond = pl.Expr.ge if self.direction == "higher" else pl.Expr.le
        if self.threshold is None:
            flagged = pl.lit(False)
        elif 2**53 <= abs(self.threshold) <= 2**64:
            # Long integers round to one float, so those near the threshold are compared whole.
            limit = pl.lit(int(self.threshold), pl.Int128)
            whole = beyond(score.cast(pl.Int128, strict=False), limit)
            flagged = whole.fill_null(beyond(wide, float(self.threshold)))
        else:
            flagged = beyond(wide, self._polars_threshold(score))
        return pl.when(wide.is_not_nan()).then(flagged)

    def _polars_threshold(self, score: "pl.Expr") -> "pl.Expr":
        """`_threshold_for` the column's type, which an expression is not told."""
        import polars as pl

        # A literal takes on the type of a column of floats, and its rounding shows which that is.
        tenth = pl.when(pl.lit(False)).then(score).otherwise(0.1).cast(pl.Float64)
        threshold = pl.lit(self.threshold, pl.Float64)
        for dtype in _NARROW:
            if (own := self._threshold_for(dtype)) != self.threshold:
                threshold = pl.when(tenth == float(dtype.type(0.1))).then(own).otherwise(threshold)
        return threshold

    @property
    def _titled_thresholds(self) -> dict[str, float | None]:
        """For a plot's legend."""
        return {"this rule": self.threshold}

    @property
    def _is_constant(self) -> bool:
        return self.threshold in (None, -math.inf if self.direction == "higher" else math.inf)

    def _knowing(self, probabilities: bool | None) -> Self:
        same = probabilities is self.probabilities
        return self if same else replace(self, probabilities=probabilities)

    def _rule_for(self, segment: Label) -> Self:
        return self

    def _one_score(self, scores: Scores) -> Array:
        """The number that is cut, for a kind that takes several scores per row."""
        return np.asarray(scores[0])

    def _flags(self, scores: Array) -> Array:
        """Which of these numbers the rule flags."""
        if (threshold := self._threshold_for(scores.dtype)) is None:
            return np.zeros(scores.shape, dtype=bool)
        limit = limit_for(threshold, self.direction, integers=scores.dtype.kind != "f")
        # NumPy would round a Python float to the scores' type, whatever the rule says.
        exact = np.float64(limit) if isinstance(limit, float) else limit
        return scores >= exact if self.direction == "higher" else scores <= exact

    def _decide(self, scores: Scores, extra_columns: Mapping[str, Any] = {}) -> list[Array]:
        return [self._flags(self._one_score(scores) if len(scores) > 1 else np.asarray(scores[0]))]

    def _ranking(self) -> QueueRanking:
        end = "highest" if self.direction == "higher" else "lowest"
        return QueueRanking(self.direction, f"those with the {end} scores")

    def _priorities(self, scores: Scores, extra_columns: Mapping[str, Any] = {}) -> Array:
        return self._one_score(scores) if len(scores) > 1 else np.asarray(scores[0])

    def _reachable(self) -> Array:
        flags_some = self.threshold is not None
        return np.array([[not (flags_some and self._is_constant), flags_some]])

    def _margins(self, scores: Array, extra_columns: Mapping[str, Any] = {}) -> Array:
        way, flagged = self._direction_sign, self._flags(scores)
        if self.threshold is None or np.isinf(self.threshold):
            # No finite distance exists, so keep only the scores' order.
            return np.asarray(np.arctan(way * scores) + np.where(flagged, 2, -2))
        distance = way * scores - way * self.threshold
        return np.asarray(np.where(flagged, np.maximum(distance, np.finfo(float).tiny), distance))

    def _comparison(self) -> tuple[str, str]:
        """Such as >= and 0.205. The float just beyond a round number reads better as > it."""
        higher, threshold = self.direction == "higher", self.threshold or 0
        before = spell(math.nextafter(threshold, -math.inf if higher else math.inf) + 0.0)
        symbol, own = ">" if higher else "<", spell(threshold)
        if isinstance(threshold, float) and math.isfinite(threshold) and len(before) + 4 < len(own):
            return symbol, before
        return f"{symbol}=", own

    def _range(self) -> str:
        """The scores that it flags, in words, if it flags any."""
        if self._is_constant:
            return "anything"
        symbol, limit = self._comparison()
        return IN_WORDS[symbol].format(limit)

    def _subject(self) -> str:
        return self.score_column or "the score"


def in_bfloat16(rule: ThresholdRule) -> ThresholdRule:
    """The same decisions on bfloat16 scores, by a threshold that a comparison will not round."""
    if rule.threshold is None or not 0 < abs(rule.threshold) < math.inf:
        return rule
    step = 2.0 ** max(math.frexp(rule.threshold)[1] - 8, -133)  # the type has 8 significant bits
    inward = math.ceil if rule.direction == "higher" else math.floor
    return replace(rule, threshold=inward(rule.threshold / step) * step)


def spell(number: float) -> str:
    """Every digit, so that the printed rule is the rule."""
    return repr(number).removesuffix(".0")


def limit_for(threshold: float, direction: str, *, integers: bool) -> float:
    """The integer or float64 that cuts such scores exactly where ``threshold`` does."""
    higher = direction == "higher"
    if integers and math.isfinite(threshold):
        return math.ceil(threshold) if higher else math.floor(threshold)
    limit = float(threshold)
    if limit < threshold if higher else limit > threshold:
        return math.nextafter(limit, math.inf if higher else -math.inf)
    return limit
