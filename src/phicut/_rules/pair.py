"""A threshold rule for two columns of class scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from phicut._arrays import Array, as_array, as_matrix, reject_nan
from phicut._labels import Label
from phicut._rules.argmax import MulticlassRule
from phicut._rules.base import storable
from phicut._rules.threshold import ThresholdRule

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class PairRule(ThresholdRule):
    """Cuts the positive class's column or, if ``difference``, that less the other column.

    It also has the ``classes``, ``weights`` and ``offsets`` of a multiclass rule.
    """

    classes: tuple[Label, ...] = (0, 1)
    difference: bool = False
    score_columns: tuple[str, ...] | None = None

    @property
    def weights(self) -> Array:
        return as_argmax(self).weights

    @property
    def offsets(self) -> Array:
        return as_argmax(self).offsets

    def predict(self, scores: Any) -> Array:
        """Return a class for each row of two scores, or for each number that is cut."""
        if as_array(scores, "scores").ndim == 2:
            scores = contrast(self, as_matrix(scores, "scores", 2, self.score_columns))
        return super().predict(scores)

    def to_sql(self, column: Sequence[str] | None = None, *, dialect: str = "ansi") -> str:
        return as_argmax(self).to_sql(column, dialect=dialect)

    def to_polars(self, column: Sequence[str] | None = None) -> "pl.Expr":
        return as_argmax(self).to_polars(column)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "kind": "pair",
            "classes": [storable(label) for label in self.classes],
            "difference": self.difference,
            "score_columns": self.score_columns and list(self.score_columns),
        }

    def _subject(self) -> str:
        names = self.score_columns or [f"the score of {label}" for label in self.classes]
        at = self.classes.index(self.positive)
        return names[at] + f" less {names[1 - at]}" * self.difference


def contrast(rule: PairRule, scores: Array) -> Array:
    """The one number that the rule cuts."""
    reject_nan(scores, "scores")
    at = rule.classes.index(rule.positive)
    own, other = scores[:, at].astype(np.float64), scores[:, 1 - at]
    with np.errstate(invalid="ignore", over="ignore"):
        return own - other if rule.difference else own


def as_argmax(rule: PairRule) -> MulticlassRule:
    at, way = rule.classes.index(rule.positive), 1 if rule.direction == "higher" else -1
    weights, offsets = np.zeros((2, 2)), np.zeros(2)
    limit = math.inf if rule.threshold is None else way * rule.threshold
    if rule.threshold is None or limit == -math.inf:
        offsets[1 - at] = math.copysign(1, limit)
    else:
        weights[[at, 1 - at], at] = way, -way * rule.difference
        # A tie goes to the first class, but a score at the threshold is flagged.
        lower = at == 1 or limit == math.inf
        offsets[1 - at] = math.nextafter(limit, -math.inf) if lower else limit
    return MulticlassRule(rule.classes, weights, offsets, rule.score_columns, rule.label_column)
