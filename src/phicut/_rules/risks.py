"""A curve from score to probability, in a form that SQL and Polars can compute too."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from phicut._arrays import Array
from phicut._errors import excerpt
from phicut._rules.entries import read_number
from phicut._rules.sql import Dialect

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class RiskCurve:
    """Linear between its knots, and flat beyond them."""

    scores: tuple[float, ...]  # finite, and strictly rising
    risks: tuple[float, ...]

    def pieces(self) -> list[tuple[float, float, float]]:
        """From each knot on, the risk is ``risk + (score - start) * slope``. The last is flat."""
        slopes = [*(np.diff(self.risks) / np.diff(self.scores)).tolist(), 0.0]
        return list(zip(self.scores, self.risks, slopes, strict=True))

    def simplified(self) -> "RiskCurve":
        """The same curve, without the knots inside its flat stretches."""
        moves = np.diff(self.risks) != 0
        kept = np.flatnonzero(np.append(moves, True) | np.append(True, moves)).tolist()
        return RiskCurve(*(tuple(part[at] for at in kept) for part in (self.scores, self.risks)))

    def __call__(self, scores: Array) -> Array:
        starts, risks, slopes = np.transpose(self.pieces())
        within = np.clip(scores, starts[0], starts[-1], dtype=np.float64)
        at = np.searchsorted(starts, within, side="right") - 1
        within -= starts[at]
        within *= slopes[at]
        within += risks[at]
        return np.asarray(within)

    def to_sql(self, sql: Dialect, score: str) -> str:
        knots, risks = self.scores, self.risks
        cases = [f"WHEN {score} < {sql.number(knots[0])} THEN {sql.number(risks[0])}"]
        for piece, end in zip(self.pieces(), knots[1:], strict=False):
            start, risk, slope = (f"({sql.number(float(number))})" for number in piece)
            line = f"{risk} + ({score} - {start}) * {slope}"
            cases.append(f"WHEN {score} < {sql.number(end)} THEN {line}")
        return sql.double(f"CASE {' '.join(cases)} ELSE {sql.number(risks[-1])} END")

    def to_polars(self, score: "pl.Expr") -> "pl.Expr":
        import polars as pl

        knots, risks = self.scores, self.risks
        cases: Any = pl.when(score < knots[0]).then(risks[0])
        for (start, risk, slope), end in zip(self.pieces(), knots[1:], strict=False):
            cases = cases.when(score < end).then(risk + (score - start) * slope)
        return cases.otherwise(risks[-1])  # type: ignore[no-any-return]

    def to_dict(self) -> dict[str, list[float]]:
        return {"scores": list(self.scores), "risks": list(self.risks)}

    @classmethod
    def from_dict(cls, entry: Any) -> Self:
        shaped = isinstance(entry, dict) and entry.keys() == {"scores", "risks"}
        if not shaped or not all(isinstance(part, list) for part in entry.values()):
            raise ValueError(f"its curve is {excerpt(entry)}")
        scores, risks = (
            tuple(float(read_number(value, f"curve's {part[:-1]}")) for value in entry[part])
            for part in ("scores", "risks")
        )
        if not len(scores) == len(risks) > 0 or sorted(set(scores)) != list(scores):
            raise ValueError("its curve's scores do not rise, or lack a risk each")
        monotone = list(risks) in (sorted(risks), sorted(risks)[::-1])
        if not monotone or min(risks) < 0 or max(risks) > 1:
            raise ValueError("its curve's risks do not run one way between 0 and 1")
        return cls(scores, risks)
