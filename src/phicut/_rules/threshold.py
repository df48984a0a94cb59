"""The rule that flags scores on one side of a threshold."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from phicut._arrays import Array, as_array, as_number_column, is_missing, is_scalar, reject_nan
from phicut._errors import InputError, check_choice, excerpt
from phicut._files import plain
from phicut._labels import Label, label_array, native
from phicut._rules.base import Needs, Outcomes, Output, Rule, Scores, label_literals, spark_column
from phicut._rules.entries import read_fields, read_labels, read_threshold, storable
from phicut._rules.sql import get_dialect

if TYPE_CHECKING:
    import polars as pl

IN_WORDS = {">=": "{} or higher", "<=": "{} or lower", ">": "above {}", "<": "below {}"}


@dataclass(frozen=True)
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

    Examples
    --------
    >>> rule = ThresholdRule(0.205, positive="Poor", negative="Good")
    >>> rule.predict([0.1, 0.205]).tolist()
    ['Good', 'Poor']
    >>> print(rule.to_sql("s100b", dialect="sqlserver"))
    CASE WHEN [s100b] IS NULL THEN NULL WHEN [s100b] >= 0.205e0 THEN N'Poor' ELSE N'Good' END
    """

    _kind, _task, _is_one_cut = "threshold", "binary", True
    _has_one_threshold = True

    threshold: float | None
    direction: str = "higher"
    positive: Label = 1
    negative: Label = 0
    score_column: str | None = None
    label_column: str | None = None

    def __post_init__(self) -> None:
        vars(self).update({n: native(vars(self)[n]) for n in ("threshold", "positive", "negative")})
        check_choice("direction", self.direction, ("higher", "lower"))
        if not isinstance(self.threshold, int | float | None) or is_missing(self.threshold or 0):
            raise InputError(f"The threshold must be a number, not {excerpt(self.threshold)}.")
        if self.positive == self.negative:
            raise InputError(
                f"Both of the rule's labels are {excerpt(self.positive)}. "
                "Name the positive one and the negative one."
            )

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
            f"WHEN {sql.compare(score, self.direction, self.threshold)} "
            f"THEN {positive} ELSE {negative} END"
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
            flagged = beyond(wide, float(self.threshold))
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
        return replace(self, threshold=self._way * cut + 0.0)

    @property
    def _thresholds(self) -> Sequence[float | None]:
        return [self.threshold] if self._is_one_cut else []

    @property
    def _titled_thresholds(self) -> dict[str, float | None]:
        """For a plot's legend."""
        return {"this rule": self.threshold}

    @property
    def _is_constant(self) -> bool:
        return self.threshold in (None, -math.inf if self.direction == "higher" else math.inf)

    def _rule_for(self, segment: Label) -> Self:
        return self

    def _one_score(self, scores: Scores) -> Array:
        """The one number a row that is cut."""
        return np.asarray(scores[0])

    def _flags(self, scores: Array) -> Array:
        """Which of these numbers the rule flags."""
        if self.threshold is None:
            return np.zeros(scores.shape, dtype=bool)
        limit = limit_for(self.threshold, self.direction, integers=scores.dtype.kind != "f")
        # NumPy would round a Python float to the type of float32 scores.
        exact = np.float64(limit) if isinstance(limit, float) else limit
        return scores >= exact if self.direction == "higher" else scores <= exact

    def _flags_at(self, scores: Array, costs: Any) -> Array:
        return self._flags(scores)

    def _decide(self, scores: Scores, further: Mapping[str, Array] = {}) -> list[Array]:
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
