"""The rule that flags scores on one side of a threshold."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from phicut._arrays import Array, as_array, as_number_column, is_missing, is_scalar, reject_nan
from phicut._errors import InputError, check_choice, excerpt
from phicut._files import plain
from phicut._labels import Label, label_array, native
from phicut._rules.base import Needs, Outcomes, Output, Rule, Scores, label_literals, spark_column
from phicut._rules.entries import (
    check_probabilities,
    optional_entries,
    read_fields,
    read_labels,
    read_threshold,
    storable,
)
from phicut._rules.scale import Scale, finite_cuts
from phicut._rules.sql import Dialect, get_dialect

if TYPE_CHECKING:
    import polars as pl

IN_WORDS = {">=": "{} or higher", "<=": "{} or lower", ">": "above {}", "<": "below {}"}
_FLOAT32 = np.dtype(np.float32)
_NARROW: tuple[np.dtype[Any], ...] = _FLOAT32, np.dtype(np.float16)


@dataclass(frozen=True, eq=False)
class ThresholdRule(Rule):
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

    _kind, _task, _is_one_cut = "threshold", "binary", True
    _has_one_threshold = True

    threshold: float | None
    direction: str = "higher"
    positive: Label = 1
    negative: Label = 0
    score_column: str | None = None
    label_column: str | None = field(default=None, compare=False)
    compare_in: str = field(default="column", kw_only=True, repr=False)
    probabilities: bool | None = field(default=None, kw_only=True, compare=False, repr=False)

    def __post_init__(self) -> None:
        vars(self).update({n: native(vars(self)[n]) for n in ("threshold", "positive", "negative")})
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

    def predict(self, scores: ArrayLike) -> Any:
        """Return one of the two labels for each score. A NaN score is an error.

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
        return label_array([self.negative, self.positive]).take(self._flags(column))

    def to_sql(self, column: str | None = None, *, dialect: str = "ansi") -> str:
        """Return a SQL expression that decides as `predict` does, and is NULL for NULL or NaN.

        Parameters
        ----------
        column : str
            The name of the score column. By default, the one that the rule remembers.
        dialect : str
            ansi, athena, bigquery, clickhouse, databricks, duckdb, mysql, oracle, postgres,
            redshift, snowflake, spark, sqlite, sqlserver (or tsql) or trino. A column's name is
            quoted, so its case matters.

        Returns
        -------
        str
            Names and labels are quoted for you.
        """
        sql = get_dialect(dialect)
        score = sql.name(self._column(column))
        positive, negative = sql.literals([self.positive, self.negative])
        return (
            f"CASE WHEN {sql.is_missing(score)} THEN NULL "
            f"WHEN {self._condition(sql, score)} THEN {positive} ELSE {negative} END"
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

        score = pl.selectors.by_name(self._column(column)).as_expr()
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
        positive, negative = map(pl.lit, label_literals([self.positive, self.negative]))
        decided = pl.when(flagged).then(positive).otherwise(negative)
        return pl.when(wide.is_not_nan()).then(decided).alias("prediction")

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
            "threshold": plain(self.threshold),
            "direction": self.direction,
            "positive": storable(self.positive),
            "negative": storable(self.negative),
            "score_column": self.score_column,
            "label_column": self.label_column,
            **optional_entries(self),
        }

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
        read_labels([fields["positive"], fields["negative"]])
        return cls(**fields)

    @property
    def _needs(self) -> Needs:
        scores = None if self.score_column is None else (self.score_column,)
        return Needs([None], scores, [self.label_column])

    @property
    def _outputs(self) -> list[Output]:
        return [Output((self.negative, self.positive))]

    @property
    def _cuts(self) -> Sequence["ThresholdRule"]:
        """Every cut that it may make in the one score."""
        return [self]

    def _moved(self, cut: float) -> Self:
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

    def _condition(self, sql: Dialect, score: str) -> str:
        """The SQL that is true where it flags."""
        condition = sql.compare(score, self.direction, self.threshold)
        if self.threshold is None or self._threshold_for(_FLOAT32) == self.threshold:
            return condition
        nearest = np.float32(self.threshold)
        flagged = bool(self._flags(np.array([nearest]))[0])
        return sql.except_float32(condition, score, float(nearest), flagged=flagged)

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
        """The one number a row that is cut."""
        return np.asarray(scores[0])

    def _flags(self, scores: Array) -> Array:
        """Which of these numbers the rule flags."""
        if (threshold := self._threshold_for(scores.dtype)) is None:
            return np.zeros(scores.shape, dtype=bool)
        limit = limit_for(threshold, self.direction, integers=scores.dtype.kind != "f")
        # NumPy would round a Python float to the scores' type, whatever the rule says.
        exact = np.float64(limit) if isinstance(limit, float) else limit
        return scores >= exact if self.direction == "higher" else scores <= exact

    def _flags_at(self, scores: Array, costs: Any) -> Array:
        return self._flags(scores)

    def _decide(self, scores: Scores, extra_columns: Mapping[str, Array] = {}) -> list[Array]:
        return [self._flags(self._one_score(scores))]

    def _cells(self, scores: Scores, truth: Array) -> list[Array]:
        """The table is one row: tp, fp, fn and tn."""
        return [2 * ~self._flags(self._one_score(scores)) + ~truth]

    def _reachable(self) -> Array:
        flags_some = self.threshold is not None
        return np.repeat([[flags_some, not (flags_some and self._is_constant)]], 2, axis=1)

    def _margins(self, scores: Array) -> Array:
        way, flagged = 1 if self.direction == "higher" else -1, self._flags(scores)
        if self.threshold is None or np.isinf(self.threshold):
            # No finite distance exists, so keep only the scores' order.
            return np.asarray(np.arctan(way * scores) + np.where(flagged, 2, -2))
        distance = way * scores - way * self.threshold
        return np.asarray(np.where(flagged, np.maximum(distance, np.finfo(float).tiny), distance))

    def _renamed(self, needs: Needs, outcomes: Outcomes) -> Self:
        (no, yes), label = outcomes[0], needs.labels[0]
        score = needs.scores[0] if needs.scores else None
        return replace(self, negative=no, positive=yes, score_column=score, label_column=label)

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

    def _column(self, column: str | None) -> str:
        name = self.score_column if column is None else column
        if not isinstance(name, str) or not name:
            raise InputError("Name the score column: this rule remembers none.")
        return name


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


def midways(passed: Array, flagged: Array, dtype: np.dtype[Any]) -> Array:
    """The thresholds between neighbouring scores of type ``dtype``."""
    if dtype.kind != "f":
        ends = (end for x in (passed, flagged) for end in (x.min(initial=0), x.max(initial=0)))
        if max(abs(int(end)) for end in ends) < 2**52:
            return np.asarray((passed + flagged) / 2)
        pairs = zip(passed.tolist(), flagged.tolist(), strict=True)
        return np.array([_between_integers(*pair) for pair in pairs], dtype=object)
    with np.errstate(all="ignore"):
        middle = (passed + flagged) / 2
        middle = np.where(np.isinf(middle), passed / 2 + flagged / 2, middle)
        adjacent = np.nextafter(passed.astype(dtype), flagged.astype(dtype)) == flagged
        # So may float32 scores be that were widened on their way here.
        narrow = passed.astype(np.float32)
        adjacent |= (narrow == passed) & (
            np.nextafter(narrow, flagged.astype(np.float32)) == flagged
        )
    return np.where(adjacent | ~np.isfinite(middle), flagged, middle)


def _between_integers(passed: int, flagged: int) -> float:
    total = passed + flagged
    if abs(total) < 2**53:
        return total / 2
    return (total + 1) // 2 if flagged > passed else total // 2


def midway(passed: Any, flagged: Any, dtype: np.dtype[Any]) -> float:
    """One of `midways`, in few digits where those are as good."""
    middle: float = midways(np.array([passed]), np.array([flagged]), dtype).tolist()[0]
    if dtype.kind != "f" or middle == flagged:
        return middle
    # Between 0.19 and 0.22 lies 0.205, which binary arithmetic makes 0.20500000000000002.
    decimal = float(f"{middle:.12g}")
    between = min(passed, flagged) < decimal < max(passed, flagged)
    return decimal if between and abs(decimal - middle) <= 2 * math.ulp(middle) else middle


@np.errstate(over="ignore", under="ignore")
def roundest(below: float, above: float, dtype: np.dtype[Any]) -> tuple[int, float] | None:
    """The fewest digits that a number strictly between two scores can have, and that number."""
    if below < 0 < above:
        return 0, 0.0
    middle = below / 2 + above / 2
    if math.isinf(middle):
        middle = 2 * below + 1 if middle > 0 else 2 * above - 1
    for digits in range(1, 18):
        cut = float(f"{middle:.{digits}g}")
        if below < (float(dtype.type(cut)) if dtype.kind == "f" else cut) < above:
            return digits, cut
    return None
