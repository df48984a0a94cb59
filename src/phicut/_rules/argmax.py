"""The rule that picks the class with the greatest adjusted score."""

import functools
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from phicut._arrays import Array, as_matrix, read_only, reject_nan
from phicut._errors import InputError, listed
from phicut._labels import Label, label_array
from phicut._rules.base import Rule, label_literals, named_columns, spark_column, storable
from phicut._rules.sql import get_dialect

if TYPE_CHECKING:
    import polars as pl

_BLOCK_CELLS = 2**16


@dataclass(frozen=True, eq=False)
class MulticlassRule(Rule):
    """Predicts ``classes[argmax(scores @ weights + offsets)]``. A tie goes to the first.

    Attributes
    ----------
    classes : tuple
        One for each column of scores.
    weights : ndarray of shape (K, K)
    offsets : ndarray of shape (K,)
    score_columns : tuple of str, or None
    label_column : str or None
    """

    classes: tuple[Label, ...]
    weights: Array
    offsets: Array
    score_columns: tuple[str, ...] | None = None
    label_column: str | None = None

    def __post_init__(self) -> None:
        for name in ("weights", "offsets"):
            object.__setattr__(self, name, read_only(np.array(getattr(self, name), np.float64)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MulticlassRule) and all(
            np.array_equal(mine, theirs) if isinstance(mine, np.ndarray) else mine == theirs
            for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)
        )

    def __hash__(self) -> int:
        return hash(self.classes)

    def predict(self, scores: Any) -> Array:
        """Return a class for each row of scores. A NaN score is an error."""
        matrix = as_matrix(scores, "scores", len(self.classes), expected_names(self))
        reject_nan(matrix, "scores")
        return label_array(self.classes).take(choices(self, matrix))

    def to_sql(self, columns: Sequence[str] | None = None, *, dialect: str = "ansi") -> str:
        """Return a SQL expression that decides as `predict` does, and is NULL for NULL or NaN."""
        sql = get_dialect(dialect)
        scores = [sql.name(name) for name in self._columns(columns)]
        sums = [
            " + ".join([*(f"{scores[j]} * {sql.number(w)}" for j, w in terms), sql.number(offset)])
            for terms, offset in self._terms()
        ]
        *first, last = (sql.literal(storable(label)) for label in self.classes)
        wins = (
            f"WHEN {' AND '.join(f'{sums[k]} >= {other}' for other in sums[k + 1 :])} THEN {label}"
            for k, label in enumerate(first)
        )
        missing = " OR ".join(map(sql.is_missing, scores))
        return f"CASE WHEN {missing} THEN NULL {' '.join(wins)} ELSE {last} END"

    def to_polars(self, columns: Sequence[str] | None = None) -> "pl.Expr":
        """Return a Polars expression named ``prediction``, which is null for null or NaN."""
        import polars as pl

        scores = [pl.selectors.by_name(name).cast(pl.Float64) for name in self._columns(columns)]
        sums = [
            functools.reduce(operator.add, [*(scores[j] * w for j, w in terms), pl.lit(offset)])
            for terms, offset in self._terms()
        ]
        known = pl.all_horizontal(score.is_not_nan().fill_null(False) for score in scores)
        best = pl.when(known).then(pl.concat_list(sums).list.arg_max())
        labels = dict(enumerate(label_literals(self.classes)))
        return best.replace_strict(labels, default=None).alias("prediction")

    def to_spark(self, columns: Sequence[str] | None = None) -> Any:
        """Return a Spark column named ``prediction``, which is null for null or NaN."""
        return spark_column(self.to_sql(columns, dialect="spark"))

    def to_dict(self) -> dict[str, Any]:
        return {
            "kind": "multiclass",
            "classes": [storable(label) for label in self.classes],
            "weights": self.weights.tolist(),
            "offsets": self.offsets.tolist(),
            "score_columns": self.score_columns and list(self.score_columns),
            "label_column": self.label_column,
        }

    def __str__(self) -> str:
        plain = np.array_equal(self.weights, np.eye(len(self.classes)))
        how = " plus its offset" * bool(self.offsets.any()) if plain else ", weighted and offset,"
        return f"Of {listed(self.classes)}, predict the class whose score{how} is greatest."

    def _columns(self, columns: Sequence[str] | None) -> Sequence[str]:
        return named_columns(columns, self.score_columns, len(self.classes))

    def _terms(self) -> list[tuple[list[tuple[int, float]], float]]:
        """Each class's weights that are not 0, in the order of addition, and its offset."""
        return [
            ([(j, weight) for j, weight in enumerate(column) if weight], offset)
            for column, offset in zip(self.weights.T.tolist(), self.offsets.tolist(), strict=True)
        ]


def expected_names(rule: MulticlassRule) -> Sequence[str]:
    """What a frame's columns are found by, if it has them all."""
    return rule.score_columns or [str(label) for label in rule.classes]


def is_diagonal(weights: Array) -> bool:
    return bool(np.count_nonzero(weights) == np.count_nonzero(weights.diagonal()) == len(weights))


@np.errstate(all="ignore")
def adjusted(rule: MulticlassRule, scores: Array) -> Array:
    """Added term by term, as SQL does: a matrix product rounds differently on each machine."""
    if is_diagonal(rule.weights):
        return np.asarray(scores * rule.weights.diagonal() + rule.offsets)
    total = np.zeros(scores.shape)
    for column, weights in zip(scores.T, rule.weights, strict=True):
        total += np.where(weights == 0, 0, column[:, None] * weights)
    if np.isnan(total).any():
        raise InputError("This rule mixes probabilities, so it cannot take infinite scores.")
    return np.asarray(total + rule.offsets)


def row_blocks(rows: int, columns: int) -> list[slice]:
    size = max(_BLOCK_CELLS // columns, 1)
    return [slice(start, start + size) for start in range(0, max(rows, 1), size)]


def choices(rule: MulticlassRule, scores: Array) -> Array:
    """Each row's class, as its column."""
    blocks = row_blocks(*scores.shape)
    return np.concatenate([adjusted(rule, scores[rows]).argmax(axis=1) for rows in blocks])
