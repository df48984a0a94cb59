"""The rule that flags scores on one side of a threshold."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from phicut._arrays import Array, as_number_column, reject_nan
from phicut._errors import InputError
from phicut._files import plain
from phicut._labels import Label, label_array
from phicut._rules.base import Rule, label_literals, spark_column, storable
from phicut._rules.sql import get_dialect

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class ThresholdRule(Rule):
    """Flags ``score >= threshold`` (direction ``"higher"``) or ``<=`` (``"lower"``).

    Attributes
    ----------
    threshold : float, int or None
        None flags nothing. An int appears only where a float could not hold it.
    direction : {"higher", "lower"}
    positive, negative
        The labels predicted for the flagged rows and for the rest.
    score_column, label_column : str or None
        The columns that it was tuned on, where they had names.
    """

    threshold: float | None
    direction: str = "higher"
    positive: Label = 1
    negative: Label = 0
    score_column: str | None = None
    label_column: str | None = None

    def predict(self, scores: ArrayLike) -> Array:
        """Return one of the two labels for each score. A NaN score is an error."""
        column = as_number_column(scores, "scores")
        reject_nan(column, "scores")
        return label_array([self.negative, self.positive]).take(flags(self, column))

    def to_sql(self, column: str | None = None, *, dialect: str = "ansi") -> str:
        """Return a SQL expression that decides as `predict` does, and is NULL for NULL or NaN.

        ``column`` is one name, quoted for you; by default the one that the rule remembers.
        ``dialect`` is ansi, bigquery, duckdb, mysql, postgres, snowflake, spark, sqlite or
        sqlserver.
        """
        sql = get_dialect(dialect)
        score = sql.name(self._column(column))
        return (
            f"CASE WHEN {sql.is_missing(score)} THEN NULL "
            f"WHEN {sql.compare(score, self.direction, self.threshold)} "
            f"THEN {sql.literal(storable(self.positive))} "
            f"ELSE {sql.literal(storable(self.negative))} END"
        )

    def to_polars(self, column: str | None = None) -> "pl.Expr":
        """Return a Polars expression named ``prediction``, which is null for null or NaN."""
        import polars as pl

        score = pl.selectors.by_name(self._column(column)).as_expr()
        wide, beyond = score.cast(pl.Float64), pl.Expr.ge
        if self.direction == "lower":
            beyond = pl.Expr.le
        if self.threshold is None:
            flagged = pl.lit(False)
        elif 2**53 <= abs(self.threshold) <= 2**64:
            # Long integers round to one float, so those near the threshold are compared whole.
            whole = beyond(
                score.cast(pl.Int128, strict=False), pl.lit(int(self.threshold), pl.Int128)
            )
            flagged = whole.fill_null(beyond(wide, float(self.threshold)))
        else:
            flagged = beyond(wide, float(self.threshold))
        positive, negative = map(pl.lit, label_literals([self.positive, self.negative]))
        decided = pl.when(flagged).then(positive).otherwise(negative)
        return pl.when(wide.is_not_nan()).then(decided).alias("prediction")

    def to_spark(self, column: str | None = None) -> Any:
        """Return a Spark column named ``prediction``, which is null for null or NaN."""
        return spark_column(self.to_sql(column, dialect="spark"))

    def to_dict(self) -> dict[str, Any]:
        return {
            "kind": "threshold",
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
        if is_constant(self):
            return f"Predict {self.positive} for every row: flag everything."
        side = "or higher" if self.direction == "higher" else "or lower"
        return (
            f"Predict {self.positive} when {self._subject()} is "
            f"{spell(self.threshold)} {side}; otherwise {self.negative}."
        )

    def _subject(self) -> str:
        return self.score_column or "the score"

    def _column(self, column: str | None) -> str:
        name = self.score_column if column is None else column
        if not isinstance(name, str) or not name:
            raise InputError("Name the score column: this rule remembers none.")
        return name


def is_constant(rule: ThresholdRule) -> bool:
    return rule.threshold in (None, -math.inf if rule.direction == "higher" else math.inf)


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


def flags(rule: ThresholdRule, scores: Array) -> Array:
    """Which of these numbers the rule flags."""
    if rule.threshold is None:
        return np.zeros(scores.shape, dtype=bool)
    limit = limit_for(rule.threshold, rule.direction, integers=scores.dtype.kind != "f")
    # NumPy would round a Python float to the type of float32 scores.
    exact = np.float64(limit) if isinstance(limit, float) else limit
    return scores >= exact if rule.direction == "higher" else scores <= exact


def midways(passed: Array, flagged: Array, dtype: np.dtype[Any]) -> Array:
    """The thresholds between neighbouring scores of type ``dtype``."""
    if dtype.kind != "f":
        exact = max(
            max(abs(int(x.min(initial=0))), int(x.max(initial=0))) for x in (passed, flagged)
        )
        if exact < 2**52:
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
