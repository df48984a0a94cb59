"""What the kinds of rule that decide two classes by one score have in common."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from phicut._rules.base import Outcomes, Rule
from phicut._rules.needs import Needs, Output

if TYPE_CHECKING:
    import polars as pl


class OneScoreRule(Rule):
    """It has a ``direction``, ``positive``, ``negative``, ``score_column`` and ``label_column``."""

    def to_sql(self, column: Any = None, *, dialect: str = "ansi") -> str:
        """Return a SQL expression that decides as `predict` does, and is NULL for NULL or NaN.

        Parameters
        ----------
        column : str
            The name of the score column. By default, the one that the rule remembers. A
            `PairRule` takes a list of two.
        dialect : str
            ansi, athena, bigquery, clickhouse, databricks, duckdb, mysql, oracle, postgres,
            redshift, snowflake, spark, sqlite, sqlserver (or tsql) or trino. A column's name is
            quoted, so its case matters.

        Returns
        -------
        str
            Names and labels are quoted for you.
        """
        return super().to_sql(column, dialect=dialect)

    def to_polars(self, column: Any = None) -> "pl.Expr":
        """Return a Polars expression named ``prediction``, which is null for null or NaN.

        Parameters
        ----------
        column : str
            As in `to_sql`.

        Returns
        -------
        polars.Expr
        """
        expression: pl.Expr = super().to_polars(column)
        return expression

    def to_spark(self, column: Any = None) -> Any:
        """Return a Spark column named ``prediction``, which is null for null or NaN.

        Parameters
        ----------
        column : str
            As in `to_sql`.

        Returns
        -------
        pyspark.sql.Column
        """
        return super().to_spark(column)

    @property
    def _needs(self: Any) -> Needs:
        scores = None if self.score_column is None else (self.score_column,)
        return Needs([None], scores, [self.label_column])

    @property
    def _outputs(self: Any) -> list[Output]:
        return [Output((self.negative, self.positive))]

    @property
    def _direction(self: Any) -> Any:
        ranks = self._cuts or len(self._needs.subjects) == 1
        return self.direction if ranks else None

    def _renamed(self, needs: Needs, outcomes: Outcomes, **others: Any) -> Self:
        """``others`` are further fields to replace."""
        names = {"score_column": needs.scores and needs.scores[0], "label_column": needs.labels[0]}
        classes = {"negative": outcomes[0][0], "positive": outcomes[0][-1]}
        return replace(self, **names, **classes, **others)  # type: ignore[type-var]
