"""The rule that decides each row from its score and its costs."""

import decimal
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from phicut._arrays import Array, check_paired
from phicut._errors import InputError
from phicut._labels import Label
from phicut._messages import Message
from phicut._rules.amounts import LARGEST, Costs, checked_amounts, given_costs, one_cost
from phicut._rules.base import Outcomes, Scores, with_columns
from phicut._rules.capacity import QueueRanking
from phicut._rules.entries import check_probabilities, read_fields, read_number
from phicut._rules.expressions import polars_case, polars_column
from phicut._rules.needs import Needs
from phicut._rules.one_score import OneScoreRule
from phicut._rules.risks import RiskCurve
from phicut._rules.scale import Scale
from phicut._rules.sql import Dialect
from phicut._rules.threshold import ThresholdRule, spell

if TYPE_CHECKING:
    import polars as pl

_BLOCK = 2**18  # rows decided at once, which bounds the temporary arrays
_OUTCOMES = "true positive", "false positive", "false negative", "true negative"
Named = Mapping[str, float | str] | None


@dataclass(frozen=True)
class CostRule(OneScoreRule):
    """Flags a row where ``risk * (fn - tp) - (1 - risk) * (fp - tn) >= min_gain``.

    `tune` makes one when it is given ``costs=``.

    Parameters
    ----------
    curve
        From a score to its risk: the chance that the row is positive.
    tp, fp, fn, tn : float, str or None
        What each outcome costs: a number, a column's name, or None for a column with no name.
    min_gain : float or None
        What flagging must be expected to save: 0, unless a constraint binds. None flags nothing.
    positive, negative, score_column, label_column, probabilities
        As in `ThresholdRule`.

    Examples
    --------
    >>> import phicut
    >>> y, scores = [0, 0, 0, 1, 0, 1, 1, 1] * 20, [1, 2, 3, 4, 5, 6, 7, 8] * 20
    >>> rule = phicut.tune(y, scores, costs={"fp": 20, "fn": [50] * 160}).rule
    >>> rule.predict([5, 5], costs={"fn": [1, 1000]}).tolist()
    [0, 1]
    """

    _kind = "costs"

    curve: RiskCurve
    tp: float | str | None = 0.0
    fp: float | str | None = 0.0
    fn: float | str | None = 0.0
    tn: float | str | None = 0.0
    min_gain: float | None = 0.0
    positive: Label = 1
    negative: Label = 0
    score_column: str | None = None
    label_column: str | None = field(default=None, compare=False)
    probabilities: bool | None = field(default=None, kw_only=True, compare=False, repr=False)

    def __post_init__(self) -> None:
        numbers = {r: c for r, c in self._costs.items() if not isinstance(c, str | None)}
        vars(self).update({role: one_cost(role, cost) for role, cost in numbers.items()})
        check_probabilities(self.probabilities)
        cut = self._cut
        vars(self).update(min_gain=cut.threshold, positive=cut.positive, negative=cut.negative)

    @property
    def direction(self) -> str:
        """Whether ``"higher"`` or ``"lower"`` scores have more risk."""
        return "lower" if self.curve.risks[-1] < self.curve.risks[0] else "higher"

    def predict(
        self,
        scores: ArrayLike,
        *,
        costs: Mapping[str, Any] | None = None,
        top: int | None = None,
        per: Any = None,
    ) -> Any:
        """Return one of the two labels for each row. A NaN score or cost is an error.

        Parameters
        ----------
        scores : array-like of shape (n,), or one number
        costs : mapping
            Each cost that varies by row, such as ``{"fn": amounts}``. Any other that is given
            replaces the rule's own.
        top, per
            As in `ThresholdRule.predict`. Rows are ranked by what flagging is expected to save,
            and none is flagged at a loss, even if there is room.

        Returns
        -------
        ndarray of shape (n,), or one label
        """
        given = {} if costs is None else given_costs(costs)
        check_paired({"scores": scores, **{f"the cost {r}": c for r, c in (costs or {}).items()}})
        return self._predict(scores, given, top, per)

    def to_sql(
        self, column: str | None = None, *, costs: Named = None, dialect: str = "ansi"
    ) -> str:
        """Return a SQL expression that decides as `predict` does.

        Parameters
        ----------
        column, dialect
            As in `ThresholdRule.to_sql`.
        costs : mapping
            The name of each cost's column. By default, those that the rule remembers.

        Returns
        -------
        str
            It is NULL where the score or a cost is NULL or NaN, or a cost is infinite.
        """
        return OneScoreRule.to_sql(with_columns(self, costs=costs), column, dialect=dialect)

    def to_polars(self, column: str | None = None, *, costs: Named = None) -> "pl.Expr":
        """Return a Polars expression named ``prediction``, which is null where `to_sql` is.

        Parameters
        ----------
        column, costs
            As in `to_sql`.

        Returns
        -------
        polars.Expr
        """
        return OneScoreRule.to_polars(with_columns(self, costs=costs), column)

    def to_spark(self, column: str | None = None, *, costs: Named = None) -> Any:
        """Return a Spark column named ``prediction``, which is null where `to_sql` is.

        Parameters
        ----------
        column, costs
            As in `to_sql`.

        Returns
        -------
        pyspark.sql.Column
        """
        return OneScoreRule.to_spark(with_columns(self, costs=costs), column)

    def to_dict(self) -> dict[str, Any]:
        entry = super().to_dict()
        entry["curve"] = entry.pop("curve")  # last, since it is long
        return entry

    def __str__(self) -> str:
        if self._cut._is_constant:
            return str(self._cut)
        if all(isinstance(cost, float) for cost in self._costs.values()):
            return str(self._threshold_at(Costs(**self._costs), digits=5))
        enough = f"{spell(self.min_gain)} or more" if self.min_gain else "at least what it costs"
        return (
            f"Predict {self.positive} when that is expected to save {enough}, judging by "
            f"{self._cut._subject()} and the row's costs; otherwise {self.negative}."
        )

    @classmethod
    def _from_dict(cls, entry: Any) -> Self:
        fields = read_fields(entry, cls)
        for role in Costs._fields:
            if not isinstance(fields[role], str | None):
                read_number(fields[role], f"cost {role}")
        if fields["min_gain"] == "-inf":
            fields["min_gain"] = -math.inf
        elif fields["min_gain"] is not None:
            read_number(fields["min_gain"], "min_gain")
        fields["curve"] = RiskCurve.from_dict(fields["curve"])
        return cls(**fields)

    @cached_property
    def _cut(self) -> ThresholdRule:
        """The threshold on the gain."""
        names = self.score_column, self.label_column
        return ThresholdRule(self.min_gain, "higher", self.positive, self.negative, *names)

    @property
    def _costs(self) -> dict[str, float | str | None]:
        return {role: getattr(self, role) for role in Costs._fields}

    @property
    def _scales(self) -> Sequence[Scale]:
        return [Scale(self.probabilities, self.curve.scores)]

    @property
    def _needs(self) -> Needs:
        return super()._needs._replace(costs=self._costs)

    def _checked(self, scores: Array, costs: Mapping[str, Any]) -> Costs:
        given = checked_amounts(costs, scores=scores)
        for role, own in self._costs.items():
            if role not in given and not isinstance(own, float):
                template = "This rule's cost {} varies by row. Give each row's in {costs}."
                raise InputError(Message(template, role))
        return Costs(**self._costs | given)

    def _terms(self, column: Callable[[str], Any]) -> Costs:
        return Costs(*(column(c) if isinstance(c, str) else c for c in self._costs.values()))

    def _gains(self, scores: Array, costs: Costs) -> Array:
        gains = np.empty(len(scores))
        for start in range(0, len(scores), _BLOCK):
            block = slice(start, start + _BLOCK)
            gains[block] = costs.rows(block).gains(self.curve(scores[block].astype(np.float64)))
        return gains

    def _threshold_at(self, costs: Costs, digits: int = 2) -> ThresholdRule:
        """The rule for rows with these costs, to so many digits of the way between two knots.

        It is rounded towards the flagged side, so a score of no more digits is decided alike.
        """

        def flags(scores: Any) -> Array:
            return self._cut._flags(self._gains(np.array(scores, np.float64), costs))

        knots = self.curve.scores
        flagged = flags(knots)
        if flagged[0] == flagged[-1]:
            return replace(self._cut, threshold=-math.inf if flagged[0] else None)
        at, higher = int(np.argmax(flagged != flagged[0])), bool(flagged[-1])
        passed, cut = (knots[at - 1], knots[at]) if higher else (knots[at], knots[at - 1])
        unit = decimal.Decimal(10) ** (math.floor(math.log10(abs(cut - passed))) - digits)
        while (middle := passed / 2 + cut / 2) not in (passed, cut):
            passed, cut = (passed, middle) if flags([middle])[0] else (middle, cut)
        inwards = math.ceil if higher else math.floor
        rounded = float(inwards(decimal.Decimal(repr(cut)) / unit) * unit)
        return replace(self._cut, threshold=rounded, direction="higher" if higher else "lower")

    def _decide(self, scores: Scores, extra_columns: Mapping[str, Any] = {}) -> list[Array]:
        column = np.asarray(scores[0])
        return [self._cut._flags(self._gains(column, self._checked(column, extra_columns)))]

    def _ranking(self) -> QueueRanking:
        return QueueRanking(
            "higher", "those that are expected to save most, and none at a loss", 0.0
        )

    def _priorities(self, scores: Scores, extra_columns: Mapping[str, Any] = {}) -> Array:
        column = np.asarray(scores[0])
        return self._gains(column, self._checked(column, extra_columns))

    def _ranks(self, scores: Scores, extra_columns: Mapping[str, Any]) -> Array:
        return self._priorities(scores, extra_columns)

    def _with_cut(self, cut: float) -> Self:
        return replace(self, min_gain=cut)

    def _reachable(self) -> Array:
        return self._cut._reachable()

    def _margins(self, scores: Array, extra_columns: Mapping[str, Any] = {}) -> Array:
        return self._cut._margins(self._gains(scores, self._checked(scores, extra_columns)))

    def _renamed(self, needs: Needs, outcomes: Outcomes, **others: Any) -> Self:
        return super()._renamed(needs, outcomes, **needs.costs)

    def _sql(self, sql: Dialect, scores: Sequence[str]) -> list[str]:
        def wide(name: str) -> str:
            return sql.double(sql.name(name))

        score, terms = wide(scores[0]), self._terms(wide)
        amounts = dict.fromkeys(term for term in terms if isinstance(term, str))
        missing = [sql.is_missing(term) for term in (score, *amounts)]
        missing += [f"ABS({term}) > {sql.number(LARGEST)}" for term in amounts]
        wasted = _sql_step(sql, terms.fp, "-", terms.tn)
        stake = _sql_step(sql, _sql_step(sql, terms.fn, "-", terms.tp), "+", wasted)
        saved = _sql_step(sql, self.curve.to_sql(sql, score), "*", stake)
        flagged = sql.compare(_sql_step(sql, saved, "-", wasted), "higher", self.min_gain)
        return [sql.case(missing, [flagged], (self.positive, self.negative))]

    def _polars(self, scores: Sequence[str]) -> "list[pl.Expr]":
        import polars as pl

        def wide(name: str) -> pl.Expr:
            return polars_column(name).cast(pl.Float64)

        score, terms = wide(scores[0]), self._terms(wide)
        gain = terms.gains(self.curve.to_polars(score))
        flagged = pl.lit(False) if self.min_gain is None else gain >= self.min_gain
        usable = (term.abs() <= LARGEST for term in terms if isinstance(term, pl.Expr))
        known = pl.when(score.is_not_nan(), *usable).then(flagged)
        return [polars_case([known], (self.positive, self.negative))]

    def _parameters(self) -> list[list[str]]:
        return cost_table(self._costs)


def cost_table(costs: Mapping[str, float | str | None]) -> list[list[str]]:
    rows = [["outcome", "cost"]]
    for (role, cost), outcome in zip(costs.items(), _OUTCOMES, strict=True):
        if cost != 0:
            told = spell(cost) if isinstance(cost, float) else f"each row's {cost or 'own'}"
            rows.append([f"{outcome} ({role})", told])
    return rows


def _sql_step(sql: Dialect, left: Any, operator: str, right: Any) -> Any:
    """Two numbers are combined here, since some engines would take them for exact decimals."""
    if isinstance(left, float) and isinstance(right, float):
        return left + right if operator == "+" else left - right
    if right == 0 and operator != "*":
        return left
    left, right = (f"({sql.number(t)})" if isinstance(t, float) else t for t in (left, right))
    return f"({left} {operator} {right})"
