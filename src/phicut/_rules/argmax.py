"""The rule that picks the class with the greatest adjusted score."""

import functools
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from phicut._arrays import Array, read_only
from phicut._errors import InputError, listed
from phicut._labels import Label
from phicut._rules import entries
from phicut._rules.base import Outcomes, Rule, Scores
from phicut._rules.expressions import polars_column
from phicut._rules.needs import Needs, Output
from phicut._rules.scale import Scale
from phicut._rules.sql import Dialect
from phicut._rules.threshold import spell

if TYPE_CHECKING:
    import polars as pl

_BLOCK_CELLS = 2**16  # half a megabyte of scores, which stays in cache


@dataclass(frozen=True, eq=False)
class MulticlassRule(Rule):
    """Predicts ``classes[argmax(scores @ weights + offsets)]``. A tie goes to the first.

    Parameters
    ----------
    classes : tuple
        One for each column of scores.
    weights : ndarray of shape (K, K)
    offsets : ndarray of shape (K,)
    score_columns : tuple of str, or None
    label_column, probabilities
        As in `ThresholdRule`.

    Examples
    --------
    >>> rule = MulticlassRule(("a", "b", "c"), np.eye(3), [0, 0, 0.3])
    >>> rule.predict([[0.5, 0.2, 0.3], [0.8, 0.1, 0.1]]).tolist()
    ['c', 'a']
    """

    _kind = _task = "multiclass"

    classes: tuple[Label, ...]
    weights: Array
    offsets: Array
    score_columns: tuple[str, ...] | None = None
    label_column: str | None = field(default=None, compare=False)
    probabilities: bool | None = field(default=None, kw_only=True, compare=False, repr=False)

    def __post_init__(self) -> None:
        for name in ("weights", "offsets"):
            object.__setattr__(self, name, read_only(np.array(getattr(self, name), np.float64)))
        entries.check_probabilities(self.probabilities)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, MulticlassRule)
            and (self.classes, self.score_columns) == (other.classes, other.score_columns)
            and np.array_equal(self.weights, other.weights)
            and np.array_equal(self.offsets, other.offsets)
        )

    def __hash__(self) -> int:
        return hash(self.classes)

    def __str__(self) -> str:
        how = ", weighted and offset,"
        if np.array_equal(self.weights, np.eye(len(self.classes))):
            how = " plus its offset" if self.offsets.any() else ""
        return f"Of {listed(self.classes)}, predict the class whose score{how} is greatest."

    @classmethod
    def _from_dict(cls, entry: Any) -> Self:
        fields = entries.read_fields(entry, cls)
        classes = entries.read_labels(fields["classes"])
        size = len(classes)
        for row in (*entries.read_list(fields["weights"], size, "weights"), fields["offsets"]):
            for value in entries.read_list(row, size, "weights or offsets"):
                entries.read_number(value, "weight or offset")
        names = entries.read_names(fields["score_columns"], size)
        fields.update(classes=classes, score_columns=names)
        return cls(**fields)

    @property
    def _scales(self) -> Sequence[Scale]:
        """The greatest score is the same one on any scale, unless it is weighted or offset."""
        size = len(self.classes)
        adjusted = self.offsets.any() or not np.array_equal(self.weights, np.eye(size))
        return [Scale(self.probabilities if adjusted else False, n_classes=size)]

    @property
    def _needs(self) -> Needs:
        return Needs(list(map(str, self.classes)), self.score_columns, [self.label_column])

    @property
    def _outputs(self) -> list[Output]:
        return [Output(self.classes)]

    def _decide(self, scores: Scores, extra_columns: Mapping[str, Any] = {}) -> list[Array]:
        return [choices(self, np.transpose(scores))]

    @np.errstate(invalid="ignore")
    def _one_score(self, scores: Scores) -> Array:
        """The greatest adjusted score's lead over the next."""
        table = np.transpose(scores)
        blocks = (self._adjusted(table[rows]) for rows in row_blocks(*table.shape))
        second, first = np.concatenate([np.sort(own, axis=1)[:, -2:].copy() for own in blocks]).T
        return np.asarray(np.nan_to_num(first - second))

    def _margins(self, scores: Array, extra_columns: Mapping[str, Any] = {}) -> Array:
        return self._adjusted(scores)

    @np.errstate(all="ignore")
    def _adjusted(self, scores: Array) -> Array:
        """Added term by term, as SQL does: a matrix product rounds differently on each machine."""
        if is_diagonal(self.weights):
            return np.asarray(scores * self.weights.diagonal() + self.offsets)
        total = np.zeros(scores.shape)
        for column, weights in zip(scores.T, self.weights, strict=True):
            total += np.where(weights == 0, 0, column[:, None] * weights)
        if np.isnan(total).any():
            raise InputError("This rule mixes probabilities, so it cannot take infinite scores.")
        return np.asarray(total + self.offsets)

    def _renamed(self, needs: Needs, outcomes: Outcomes) -> Self:
        names, label = needs.scores, needs.labels[0]
        return replace(self, classes=outcomes[0], score_columns=names, label_column=label)

    def _parameters(self) -> list[list[str]]:
        names = self.score_columns or [f"score {at}" for at in range(len(self.classes))]
        head, weights = [f"× {name}" for name in names], self.weights.T
        if is_diagonal(self.weights):
            head, weights = ["weight"], self.weights.diagonal()[:, None]
        rows = zip(self.classes, np.column_stack([weights, self.offsets]).tolist(), strict=True)
        return [["class", *head, "offset"], *([str(c), *map(spell, row)] for c, row in rows)]

    def _sql(self, sql: Dialect, scores: Sequence[str]) -> list[str]:
        names = [sql.name(name) for name in scores]
        sums = [
            " + ".join([*(f"{names[j]} * {sql.number(w)}" for j, w in terms), sql.number(offset)])
            for terms, offset in self._terms()
        ]
        wins = [
            " AND ".join(f"{own} >= {other}" for other in sums[k + 1 :])
            for k, own in enumerate(sums[:-1])
        ]
        return [sql.case([sql.is_missing(name) for name in names], wins, self.classes)]

    def _polars(self, scores: Sequence[str]) -> "list[pl.Expr]":
        import polars as pl

        columns = [polars_column(name).cast(pl.Float64) for name in scores]
        sums = [
            functools.reduce(operator.add, [*(columns[j] * w for j, w in terms), pl.lit(offset)])
            for terms, offset in self._terms()
        ]
        known = pl.all_horizontal(column.is_not_nan().fill_null(False) for column in columns)
        best = pl.when(known).then(pl.concat_list(sums).list.arg_max())
        labels = dict(enumerate(entries.label_literals(self.classes)))
        return [best.replace_strict(labels, default=None)]

    def _terms(self) -> list[tuple[list[tuple[int, float]], float]]:
        """Each class's weights that are not 0, in the order of addition, and its offset."""
        return [
            ([(j, weight) for j, weight in enumerate(column) if weight], offset)
            for column, offset in zip(self.weights.T.tolist(), self.offsets.tolist(), strict=True)
        ]


def is_diagonal(weights: Array) -> bool:
    return bool(np.count_nonzero(weights) == np.count_nonzero(weights.diagonal()) == len(weights))


def row_blocks(rows: int, columns: int) -> list[slice]:
    size = max(_BLOCK_CELLS // columns, 1)
    return [slice(start, start + size) for start in range(0, max(rows, 1), size)]


def choices(rule: MulticlassRule, scores: Array) -> Array:
    """Each row's class, as its column."""
    blocks = row_blocks(*scores.shape)
    return np.concatenate([rule._adjusted(scores[rows]).argmax(axis=1) for rows in blocks])
