"""A threshold rule for two columns of class scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from phicut._arrays import Array, as_array, as_number_column, reject_nan
from phicut._labels import Label
from phicut._rules.argmax import MulticlassRule
from phicut._rules.base import Outcomes, Scores
from phicut._rules.entries import read_labels, read_names
from phicut._rules.needs import Needs
from phicut._rules.scale import Scale
from phicut._rules.sql import Dialect
from phicut._rules.threshold import ThresholdRule

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False)
class PairRule(ThresholdRule):
    """Cuts the positive class's column or, if ``difference``, that less the other column.

    It also has the ``weights`` and ``offsets`` of a multiclass rule that decides alike. `predict`
    takes two scores per row, or the one number that is cut.

    Parameters
    ----------
    threshold, direction, positive, negative, score_column, label_column, probabilities
        As in `ThresholdRule`.
    classes : tuple
        The class of each of the two columns.
    difference : bool
    score_columns : tuple of str, or None

    Examples
    --------
    >>> PairRule(0.2).predict([[0.9, 0.1], [0.7, 0.3]]).tolist()
    [0, 1]
    """

    _kind = "pair"

    # Like every rule for classes, it adds and compares in float64.
    compare_in: str = field(default="float64", init=False, repr=False)
    classes: tuple[Label, ...] = (0, 1)
    difference: bool = False
    score_columns: tuple[str, ...] | None = None

    @property
    def weights(self) -> Array:
        return self._as_argmax().weights

    @property
    def offsets(self) -> Array:
        return self._as_argmax().offsets

    @classmethod
    def _from_dict(cls, entry: Any) -> Self:
        rule = super()._from_dict(entry)
        classes = read_labels(entry["classes"])
        if set(classes) != {rule.positive, rule.negative} or not isinstance(rule.difference, bool):
            raise ValueError("its classes are not its two labels, or its difference is no boolean")
        return replace(rule, classes=classes, score_columns=read_names(entry["score_columns"], 2))

    @property
    def _needs(self) -> Needs:
        return Needs(list(map(str, self.classes)), self.score_columns, [self.label_column])

    @property
    def _scales(self) -> Sequence[Scale]:
        return [Scale(False) if self.difference else Scale(self.probabilities, n_classes=2)]

    @property
    def _identity(self) -> tuple[Any, ...]:
        return *super()._identity, self.classes, self.difference, self.score_columns

    def _given_scores(self, scores: Any) -> Scores:
        if as_array(scores, "scores").ndim == 2:
            return super()._given_scores(scores)
        return [as_number_column(scores, "scores")]

    def _one_score(self, scores: Scores) -> Array:
        at = self.classes.index(self.positive)
        with np.errstate(invalid="ignore", over="ignore"):
            own = np.array(scores[at], np.float64)
            cut = own - scores[1 - at] if self.difference else own
        reject_nan(cut, "The difference between the two scores")
        return cut

    def _sql(self, sql: Dialect, scores: Sequence[str]) -> list[str]:
        return self._as_argmax()._sql(sql, scores)

    def _polars(self, scores: Sequence[str]) -> "list[pl.Expr]":
        return self._as_argmax()._polars(scores)

    def _renamed(self, needs: Needs, outcomes: Outcomes, **others: Any) -> Self:
        no, yes = outcomes[0]
        classes = (no, yes) if self.classes[1] == self.positive else (yes, no)
        cut = replace(self, classes=classes, positive=yes, negative=no)
        return replace(cut, score_columns=needs.scores, label_column=needs.labels[0])

    def _subject(self) -> str:
        names = self.score_columns or [f"the score of {label}" for label in self.classes]
        at = self.classes.index(self.positive)
        return f"{names[at]} less {names[1 - at]}" if self.difference else names[at]

    def _as_argmax(self) -> MulticlassRule:
        at, way = self.classes.index(self.positive), 1 if self.direction == "higher" else -1
        weights, offsets = np.zeros((2, 2)), np.zeros(2)
        limit = math.inf if self.threshold is None else way * self.threshold
        if self.threshold is None or limit == -math.inf:
            offsets[1 - at] = math.copysign(1, limit)
        else:
            weights[[at, 1 - at], at] = way, -way if self.difference else 0
            # A tie goes to the first class, but a score at the threshold is flagged.
            lower = at == 1 or limit == math.inf
            offsets[1 - at] = math.nextafter(limit, -math.inf) if lower else limit
        return MulticlassRule(self.classes, weights, offsets, self.score_columns, self.label_column)
