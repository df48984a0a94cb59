"""A threshold rule for two columns of class scores."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from phicut._arrays import Array, as_array, as_matrix, reject_nan
from phicut._files import plain
from phicut._labels import Label
from phicut._rules.argmax import MulticlassRule
from phicut._rules.base import Needs, Outcomes, Output, Scores
from phicut._rules.entries import read_labels, read_names, storable
from phicut._rules.scale import Scale
from phicut._rules.threshold import ThresholdRule

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False)
class PairRule(ThresholdRule):
    """Cuts the positive class's column or, if ``difference``, that less the other column.

    It also has the ``weights`` and ``offsets`` of a multiclass rule that decides alike.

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

    _kind, _is_one_cut = "pair", False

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

    def predict(self, scores: Any) -> Any:
        """Return a class for each row of two scores, or for each number that is cut.

        Parameters
        ----------
        scores : array-like of shape (n, 2) or (n,)

        Returns
        -------
        ndarray of shape (n,)
        """
        if as_array(scores, "scores").ndim == 2:
            matrix = as_matrix(scores, "scores", 2, self._needs.columns_of(scores))
            self._scales[0].check_array(matrix)
            scores = self._one_score(matrix.T)
        return super().predict(scores)

    def to_sql(self, column: Sequence[str] | None = None, *, dialect: str = "ansi") -> str:
        """Return a SQL expression that decides as `predict` does, and is NULL for NULL or NaN.

        Parameters
        ----------
        column : list of str
            The names of the two score columns. By default, those that the rule remembers.
        dialect : str
            ansi, athena, bigquery, clickhouse, databricks, duckdb, mysql, oracle, postgres,
            redshift, snowflake, spark, sqlite, sqlserver (or tsql) or trino. A column's name is
            quoted, so its case matters.

        Returns
        -------
        str
        """
        return self._as_argmax().to_sql(column, dialect=dialect)

    def to_polars(self, column: Sequence[str] | None = None) -> "pl.Expr":
        """Return a Polars expression named ``prediction``, which is null for null or NaN.

        Parameters
        ----------
        column : list of str
            The names of the two score columns. By default, those that the rule remembers.

        Returns
        -------
        polars.Expr
        """
        return self._as_argmax().to_polars(column)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "classes": [storable(label) for label in self.classes],
            "difference": self.difference,
            "score_columns": plain(self.score_columns),
        }

    @classmethod
    def _from_dict(cls, entry: Any) -> Self:
        rule = super()._from_dict(entry)
        classes = read_labels(entry["classes"])
        if set(classes) != {rule.positive, rule.negative} or not isinstance(rule.difference, bool):
            raise ValueError("its classes are not its two labels, or its difference is no boolean")
        return replace(rule, classes=classes, score_columns=read_names(entry["score_columns"], 2))

    @property
    def _needs(self) -> Needs:
        return self._as_argmax()._needs

    @property
    def _scales(self) -> Sequence[Scale]:
        return [Scale(False) if self.difference else Scale(self.probabilities, n_classes=2)]

    @property
    def _identity(self) -> tuple[Any, ...]:
        return *super()._identity, self.classes, self.difference, self.score_columns

    @property
    def _outputs(self) -> list[Output]:
        return [Output(self.classes)]

    def _one_score(self, scores: Scores) -> Array:
        reject_nan(np.transpose(scores), "scores")
        at = self.classes.index(self.positive)
        own = np.array(scores[at], np.float64)
        with np.errstate(invalid="ignore", over="ignore"):
            return own - scores[1 - at] if self.difference else own

    def _decide(self, scores: Scores, extra_columns: Mapping[str, Array] = {}) -> list[Array]:
        return self._as_argmax()._decide(scores)

    @property
    def _classes(self) -> Sequence[Label]:
        return self.negative, self.positive

    def _placed(self, scores: Scores, extra_columns: Mapping[str, Any]) -> tuple[Array, Array]:
        cut = self._one_score(scores) if len(scores) > 1 else scores[0]
        reject_nan(cut, "The difference between the two scores")
        return cut, self._flags(cut)

    def _renamed(self, needs: Needs, outcomes: Outcomes) -> Self:
        classes, at = outcomes[0], self.classes.index(self.positive)
        cut = replace(self, classes=classes, positive=classes[at], negative=classes[1 - at])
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
