"""One threshold rule for each label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from phicut._arrays import Array, as_array, as_matrix
from phicut._rules.base import Needs, Outcomes, Output, Rule, Scores, named_columns
from phicut._rules.entries import optional_entries, read_fields
from phicut._rules.scale import Scale
from phicut._rules.sql import get_dialect
from phicut._rules.threshold import ThresholdRule, spell

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False)
class MultilabelRule(Rule):
    """Decides each label by its own column of scores.

    As SQL, Polars or Spark it gives a column for each label, named ``prediction_<label>``.

    Parameters
    ----------
    rules : tuple of ThresholdRule
    probabilities : bool or None
        As in `ThresholdRule`, for all the labels. By default, each rule keeps what it knows.

    Examples
    --------
    >>> MultilabelRule((ThresholdRule(0.5), ThresholdRule(0.1))).predict([[0.3, 0.3]]).tolist()
    [[0, 1]]
    """

    _kind = _task = "multilabel"

    rules: tuple[ThresholdRule, ...]
    probabilities: bool | None = field(default=None, kw_only=True, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.probabilities is not None:
            vars(self).update(rules=tuple(r._knowing(self.probabilities) for r in self.rules))
        elif len(known := {rule.probabilities for rule in self.rules}) == 1:
            vars(self).update(probabilities=known.pop())

    def __eq__(self, other: object) -> bool:
        """The labels count, since they name the columns of decisions."""
        if not isinstance(other, MultilabelRule):
            return False
        return (self.rules, self._needs.subjects) == (other.rules, other._needs.subjects)

    def __hash__(self) -> int:
        return hash(self.rules)

    @property
    def score_columns(self) -> tuple[str, ...] | None:
        """The names of the score columns, if every rule remembers its own."""
        names = tuple(rule.score_column for rule in self.rules if rule.score_column)
        return names if len(names) == len(self.rules) else None

    def predict(self, scores: Any) -> Array:
        """Return a matrix of decisions, shaped like the scores. A NaN score is an error.

        Parameters
        ----------
        scores : array-like of shape (n, K)
            A frame is read by name, if it has the columns or the labels that the rule knows.

        Returns
        -------
        ndarray of shape (n, K)
        """
        names = self._needs.columns_of(scores)
        matrix = as_matrix(scores, "scores", len(self.rules), names)
        pairs = zip(self._exact_for(column_types(scores, names)).rules, matrix.T, strict=True)
        return np.column_stack([rule.predict(column) for rule, column in pairs])

    def to_sql(self, columns: Sequence[str] | None = None, *, dialect: str = "ansi") -> str:
        """Return named SQL expressions for a SELECT, in one string.

        Parameters
        ----------
        columns : list of str
            The names of the score columns. By default, those that the rule remembers.
        dialect : str
            ansi, athena, bigquery, clickhouse, databricks, duckdb, mysql, oracle, postgres,
            redshift, snowflake, spark, sqlite, sqlserver (or tsql) or trino. A column's name is
            quoted, so its case matters.

        Returns
        -------
        str
        """
        return ",\n".join(
            f"{rule.to_sql(column, dialect=dialect)} AS {get_dialect(dialect).name(name)}"
            for rule, column, name in self._named(columns)
        )

    def to_polars(self, columns: Sequence[str] | None = None) -> "list[pl.Expr]":
        """Return an expression for each label.

        Parameters
        ----------
        columns : list of str
            The names of the score columns. By default, those that the rule remembers.

        Returns
        -------
        list of polars.Expr
        """
        return [rule.to_polars(column).alias(name) for rule, column, name in self._named(columns)]

    def to_spark(self, columns: Sequence[str] | None = None) -> Any:
        """Return a Spark column for each label.

        Parameters
        ----------
        columns : list of str
            The names of the score columns. By default, those that the rule remembers.

        Returns
        -------
        list of pyspark.sql.Column
        """
        return [rule.to_spark(column).alias(name) for rule, column, name in self._named(columns)]

    def to_dict(self) -> dict[str, Any]:
        shared = optional_entries(self)
        entries = (rule.to_dict().items() for rule in self.rules)
        rules = [{name: value for name, value in own if name not in shared} for own in entries]
        return {"kind": self._kind, **shared, "rules": rules}

    def __str__(self) -> str:
        return f"Decide each of {len(self.rules):,} labels by a threshold of its own."

    @classmethod
    def _from_dict(cls, entry: Any) -> Self:
        fields = read_fields(entry, cls)
        rules, known = fields["rules"], fields["probabilities"]
        if not isinstance(rules, list) or not rules:
            raise ValueError("it lists no rules")
        return cls(tuple(map(ThresholdRule._from_dict, rules)), probabilities=known)

    @property
    def _needs(self) -> Needs:
        labels = [rule.label_column for rule in self.rules]
        subjects = [name or str(at) for at, name in enumerate(labels)]
        return Needs(subjects, self.score_columns, labels)

    @property
    def _outputs(self) -> list[Output]:
        pairs = [(rule.negative, rule.positive) for rule in self.rules]
        names = self._needs.subjects
        return [Output(pairs[at], n, slice(at, at + 1)) for at, n in enumerate(names)]

    @property
    def _scales(self) -> Sequence[Scale]:
        return [rule._scales[0] for rule in self.rules]

    def _exact_for(self, dtypes: Sequence[np.dtype[Any]]) -> Self:
        """The rule for columns that had these types, if any are given, once they share one."""
        if not dtypes:
            return self
        return type(self)(tuple(map(ThresholdRule._exact_for, self.rules, dtypes)))

    @property
    def _parts(self) -> Sequence[Rule]:
        return self.rules

    def _with_parts(self, parts: Sequence[Any]) -> Any:
        return type(self)(tuple(parts))

    def _decide(self, scores: Scores, extra_columns: Mapping[str, Array] = {}) -> list[Array]:
        return [rule._flags(scores[at]) for at, rule in enumerate(self.rules)]

    def _cells(self, scores: Scores, truth: Array) -> list[Array]:
        """The table has each rule's row."""
        return [4 * at + r._cells([scores[at]], truth[:, at])[0] for at, r in enumerate(self.rules)]

    def _reachable(self) -> Array:
        return np.vstack([rule._reachable() for rule in self.rules])

    def _margins(self, scores: Array) -> Array:
        return np.column_stack([rule._margins(scores[:, at]) for at, rule in enumerate(self.rules)])

    def _renamed(self, needs: Needs, outcomes: Outcomes) -> Self:
        scores: Any = needs.scores or [rule.score_column for rule in self.rules]
        parts = zip(self.rules, scores, needs.labels, outcomes, strict=True)
        return type(self)(tuple(r._renamed(Needs([None], (s,), [y]), [o]) for r, s, y, o in parts))

    def _parameters(self) -> list[list[str]]:
        rows = [["label", "flag when"]]
        for name, rule in zip(self._needs.subjects, self.rules, strict=True):
            side = ">=" if rule.direction == "higher" else "<="
            cut = f"{rule.score_column or 'score'} {side} {spell(rule.threshold or 0)}"
            rows.append([name, "never" if rule.threshold is None else cut])
        return rows

    def _named(self, columns: Sequence[str] | None) -> list[tuple[ThresholdRule, str, str]]:
        """Each rule, with the names of its score and of its decision."""
        names = self._needs.score_names("prediction")
        return list(zip(self.rules, named_columns(columns, self._needs), names, strict=True))


def column_types(frame: Any, names: Sequence[str] | None) -> list[np.dtype[Any]]:
    """The type of each column that `as_matrix` would read from a frame. A matrix gives none."""
    own = list(getattr(frame, "column_names", getattr(frame, "columns", ())))
    chosen = names if names and set(names) <= set(own) else own
    if len(set(own)) < len(own):
        return []
    return [as_array(frame[name], "scores").dtype for name in chosen]
