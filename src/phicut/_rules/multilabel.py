"""One threshold rule for each label."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from phicut._arrays import Array, as_matrix
from phicut._rules.base import Rule, named_columns
from phicut._rules.sql import get_dialect
from phicut._rules.threshold import ThresholdRule

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class MultilabelRule(Rule):
    """Decides each label by its own column of scores.

    As SQL, Polars or Spark it gives a column for each label, named ``prediction_<label>``.

    Attributes
    ----------
    rules : tuple of ThresholdRule
    """

    rules: tuple[ThresholdRule, ...]

    @property
    def score_columns(self) -> tuple[str, ...] | None:
        names = tuple(rule.score_column for rule in self.rules if rule.score_column)
        return names if len(names) == len(self.rules) else None

    def predict(self, scores: Any) -> Array:
        """Return a matrix of decisions, shaped like the scores. A NaN score is an error."""
        matrix = as_matrix(
            scores, "scores", len(self.rules), self.score_columns or label_names(self)
        )
        pairs = zip(self.rules, matrix.T, strict=True)
        return np.column_stack([rule.predict(column) for rule, column in pairs])

    def to_sql(self, columns: Sequence[str] | None = None, *, dialect: str = "ansi") -> str:
        """Return named SQL expressions for a SELECT, in one string."""
        return ",\n".join(
            f"{rule.to_sql(column, dialect=dialect)} AS {get_dialect(dialect).name(name)}"
            for rule, column, name in self._outputs(columns)
        )

    def to_polars(self, columns: Sequence[str] | None = None) -> "list[pl.Expr]":
        """Return an expression for each label."""
        return [rule.to_polars(column).alias(name) for rule, column, name in self._outputs(columns)]

    def to_spark(self, columns: Sequence[str] | None = None) -> Any:
        """Return a Spark column for each label."""
        return [rule.to_spark(column).alias(name) for rule, column, name in self._outputs(columns)]

    def to_dict(self) -> dict[str, Any]:
        return {"kind": "multilabel", "rules": [rule.to_dict() for rule in self.rules]}

    def __str__(self) -> str:
        return f"Decide each of {len(self.rules):,} labels by a threshold of its own."

    def _outputs(self, columns: Sequence[str] | None) -> list[tuple[ThresholdRule, str, str]]:
        scores = named_columns(columns, self.score_columns, len(self.rules))
        names = [f"prediction_{name}" for name in label_names(self)]
        return list(zip(self.rules, scores, names, strict=True))


def label_names(rule: MultilabelRule) -> list[str]:
    return [one.label_column or str(at) for at, one in enumerate(rule.rules)]
