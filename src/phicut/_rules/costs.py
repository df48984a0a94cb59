"""The rule that decides each row from its score and its costs."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from phicut._arrays import (
    Array,
    as_array,
    as_number_column,
    check_lengths,
    check_paired,
    is_scalar,
    reject_nan,
)
from phicut._errors import InputError, excerpt, listed
from phicut._files import plain
from phicut._labels import Label, label_array
from phicut._messages import Message
from phicut._rules.amounts import (
    LARGEST,
    Costs,
    as_amounts,
    check_amounts,
    given_costs,
    one_cost,
    refuse_names,
)
from phicut._rules.base import Needs, Outcomes, Output, Rule, Scores, label_literals, spark_column
from phicut._rules.entries import (
    check_probabilities,
    optional_entries,
    read_fields,
    read_labels,
    read_number,
    storable,
)
from phicut._rules.risks import RiskCurve
from phicut._rules.scale import Scale
from phicut._rules.sql import Dialect, get_dialect
from phicut._rules.threshold import ThresholdRule, spell

if TYPE_CHECKING:
    import polars as pl

_BLOCK = 2**18  # rows decided at once, which bounds the temporary arrays
_OUTCOMES = "true positive", "false positive", "false negative", "true negative"
Named = Mapping[str, float | str] | None


@dataclass(frozen=True)
class CostRule(Rule):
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

    _kind, _task = "costs", "binary"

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

    def predict(self, scores: ArrayLike, *, costs: Mapping[str, Any] | None = None) -> Any:
        """Return one of the two labels for each row. A NaN score or cost is an error.

        Parameters
        ----------
        scores : array-like of shape (n,), or one number
        costs : mapping
            Each cost that varies by row, such as ``{"fn": amounts}``. Any other that is given
            replaces the rule's own.

        Returns
        -------
        ndarray of shape (n,), or one label
        """
        if is_scalar(scores):
            return self.predict(as_array(scores, "scores").reshape(1), costs=costs).tolist()[0]
        column = as_number_column(scores, "scores")
        reject_nan(column, "scores")
        self._scales[0].check_array(column)
        if isinstance(costs, Mapping):
            check_paired({"scores": scores, **{f"the cost {r}": c for r, c in costs.items()}})
        flagged = self._cut._flags(self._gains(column, self._checked(column, costs)))
        return label_array([self.negative, self.positive]).take(flagged)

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
        sql, rule = get_dialect(dialect), self._with_costs(costs)
        score = sql.double(sql.name(self._cut._column(column)))
        tp, fp, fn, tn = terms = rule._terms(lambda name: sql.double(sql.name(name)))
        amounts = dict.fromkeys(term for term in terms if isinstance(term, str))
        missing = [sql.is_missing(term) for term in (score, *amounts)]
        missing += [f"ABS({term}) > {sql.number(LARGEST)}" for term in amounts]
        wasted = _sql_step(sql, fp, "-", tn)
        stake = _sql_step(sql, _sql_step(sql, fn, "-", tp), "+", wasted)
        gain = _sql_step(sql, _sql_step(sql, self._risk_sql(sql, score), "*", stake), "-", wasted)
        positive, negative = sql.literals([self.positive, self.negative])
        return (
            f"CASE WHEN {' OR '.join(missing)} THEN NULL "
            f"WHEN {sql.compare(str(gain), 'higher', self.min_gain)} "
            f"THEN {positive} ELSE {negative} END"
        )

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
        import polars as pl

        def wide(name: str) -> pl.Expr:
            return pl.selectors.by_name(name).as_expr().cast(pl.Float64)

        score, terms = wide(self._cut._column(column)), self._with_costs(costs)._terms(wide)
        gain = terms.gains(self._risk_polars(score))
        flagged = pl.lit(False) if self.min_gain is None else gain >= self.min_gain
        usable = (term.abs() <= LARGEST for term in terms if isinstance(term, pl.Expr))
        positive, negative = map(pl.lit, label_literals([self.positive, self.negative]))
        decided = pl.when(flagged).then(positive).otherwise(negative)
        return pl.when(score.is_not_nan(), *usable).then(decided).alias("prediction")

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
        return spark_column(self.to_sql(column, costs=costs, dialect="spark"))

    def to_dict(self) -> dict[str, Any]:
        return {
            "kind": self._kind,
            **self._costs,
            "min_gain": plain(self.min_gain),
            "positive": storable(self.positive),
            "negative": storable(self.negative),
            "score_column": self.score_column,
            "label_column": self.label_column,
            **optional_entries(self),
            "curve": {"scores": list(self.curve.scores), "risks": list(self.curve.risks)},
        }

    def __str__(self) -> str:
        if self._cut._is_constant:
            return str(self._cut)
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
        read_labels([fields["positive"], fields["negative"]])
        fields["curve"] = _read_curve(fields["curve"])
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
        named = {role: cost for role, cost in self._costs.items() if isinstance(cost, str)}
        return self._cut._needs._replace(extra_columns=named)

    @property
    def _outputs(self) -> list[Output]:
        return self._cut._outputs

    def _with_costs(self, costs: Any) -> Self:
        given = {} if costs is None else given_costs(costs)
        if arrays := [role for role, cost in given.items() if not isinstance(cost, str | float)]:
            raise InputError(f"Give the name of the column for {listed(arrays)}, not its values.")
        rule = replace(self, **given)
        if unnamed := [role for role, cost in rule._costs.items() if cost is None]:
            template = "This rule remembers no column for the cost {}. Name it with {costs}."
            raise InputError(Message(template, listed(unnamed)))
        return rule

    def _with_stand_ins(self) -> Self:
        unnamed = {role: f"{role}_cost" for role, cost in self._costs.items() if cost is None}
        return self._with_costs(unnamed or None)

    def _checked(self, scores: Array, costs: Any) -> Costs:
        given: dict[str, Any] = {} if costs is None else given_costs(costs)
        refuse_names(given)
        for role, own in self._costs.items():
            if role not in given and not isinstance(own, float):
                template = "This rule's cost {} varies by row. Give each row's in {costs}."
                raise InputError(Message(template, role))
            if not isinstance(given.setdefault(role, own), float):
                given[role] = as_amounts(role, given[role])
                check_lengths({"scores": scores, f"the cost {role}": given[role]})
                check_amounts(f"The cost {role}", given[role])
        return Costs(**given)

    def _terms(self, column: Callable[[str], Any]) -> Costs:
        return Costs(*(column(c) if isinstance(c, str) else c for c in self._costs.values()))

    def _gains(self, scores: Array, costs: Costs) -> Array:
        gains = np.empty(len(scores))
        for start in range(0, len(scores), _BLOCK):
            block = slice(start, start + _BLOCK)
            gains[block] = costs.rows(block).gains(self.curve(scores[block].astype(np.float64)))
        return gains

    def _flags_at(self, scores: Array, costs: Costs) -> Array:
        return self._cut._flags(self._gains(scores, costs))

    def _decide(self, scores: Scores, extra_columns: Mapping[str, Array] = {}) -> list[Array]:
        column = np.asarray(scores[0])
        return [self._flags_at(column, self._checked(column, extra_columns or None))]

    def _cells(self, scores: Scores, truth: Array) -> list[Array]:
        return [2 * ~self._decide(scores)[0] + ~truth]

    def _reachable(self) -> Array:
        return self._cut._reachable()

    def _margins(self, scores: Array) -> Array:
        return self._margins_at(scores, None)

    def _margins_at(self, scores: Array, costs: Any) -> Array:
        return self._cut._margins(self._gains(scores, self._checked(scores, costs)))

    def _renamed(self, needs: Needs, outcomes: Outcomes) -> Self:
        cut = self._cut._renamed(needs, outcomes)
        names = "positive", "negative", "score_column", "label_column"
        return replace(self, **{name: getattr(cut, name) for name in names})

    def _parameters(self) -> list[list[str]]:
        return cost_table(self._costs)

    def _risk_sql(self, sql: Dialect, score: str) -> str:
        knots, risks = self.curve.scores, self.curve.risks
        cases = [f"WHEN {score} < {sql.number(knots[0])} THEN {sql.number(risks[0])}"]
        for piece, end in zip(self.curve.pieces(), knots[1:], strict=False):
            start, risk, slope = (f"({sql.number(float(number))})" for number in piece)
            line = f"{risk} + ({score} - {start}) * {slope}"
            cases.append(f"WHEN {score} < {sql.number(end)} THEN {line}")
        return sql.double(f"CASE {' '.join(cases)} ELSE {sql.number(risks[-1])} END")

    def _risk_polars(self, score: "pl.Expr") -> "pl.Expr":
        import polars as pl

        knots, risks = self.curve.scores, self.curve.risks
        cases: Any = pl.when(score < knots[0]).then(risks[0])
        for (start, risk, slope), end in zip(self.curve.pieces(), knots[1:], strict=False):
            cases = cases.when(score < end).then(risk + (score - start) * slope)
        return cases.otherwise(risks[-1])  # type: ignore[no-any-return]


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


def _read_curve(entry: Any) -> RiskCurve:
    shaped = isinstance(entry, dict) and entry.keys() == {"scores", "risks"}
    if not shaped or not all(isinstance(part, list) for part in entry.values()):
        raise ValueError(f"its curve is {excerpt(entry)}")
    scores, risks = (
        tuple(float(read_number(value, f"curve's {part[:-1]}")) for value in entry[part])
        for part in ("scores", "risks")
    )
    if not len(scores) == len(risks) > 0 or sorted(set(scores)) != list(scores):
        raise ValueError("its curve's scores do not rise, or lack a risk each")
    if list(risks) not in (sorted(risks), sorted(risks)[::-1]) or min(risks) < 0 or max(risks) > 1:
        raise ValueError("its curve's risks do not run one way between 0 and 1")
    return RiskCurve(scores, risks)
