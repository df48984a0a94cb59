"""Rules as Polars expressions. Polars is imported only when one is asked for."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from phicut._arrays import Array, as_number_column
from phicut._labels import Label
from phicut._rules.amounts import unusable
from phicut._rules.entries import label_literals
from phicut._rules.needs import Needs, Output

if TYPE_CHECKING:
    import polars as pl


def polars_column(name: str) -> "pl.Expr":
    """The column of just this name, even if Polars 1.35 would read the name as a pattern."""
    import polars as pl

    if name == "*" or (name.startswith("^") and name.endswith("$")):
        return pl.coalesce(pl.col(f"^{pl.escape_regex(name)}$"))  # which fails if it is absent
    return pl.col(name)


def polars_case(conditions: "Sequence[pl.Expr]", labels: Sequence[Label]) -> "pl.Expr":
    """The label of the first condition that holds, or else the last. Null stays null."""
    import polars as pl

    *first, last = map(pl.lit, label_literals(labels))
    case: Any = pl
    for condition, label in zip(conditions, first, strict=True):
        case = case.when(condition).then(label)
    expression: pl.Expr = case.when(~conditions[-1]).then(last)
    return expression


def labelled_decisions(output: Output, chosen: Array, blank: Array) -> "pl.Series":
    import polars as pl

    labels = pl.Series([*label_literals(output.outcomes), None])
    return labels.gather(np.where(blank, len(output.outcomes), chosen))


def by_batches(
    decide: Callable[..., list[Array]], scores: Sequence[str], needs: Needs, outputs: list[Output]
) -> "list[pl.Expr]":
    """For each output, an expression that calls ``decide`` on each batch of rows."""
    import polars as pl

    def decided(batch: pl.Series, at: int) -> pl.Series:
        frame = batch.struct.unnest()
        filled, gaps = zip(*map(_filled, frame.get_columns()[: len(scores)]), strict=True)
        blank = np.any(gaps[outputs[at].scores], axis=0)
        extra_columns: dict[str, Any] = {role: frame[role] for role in needs.extra_columns}
        for role in extra_columns.keys() & needs.costs:
            lacking = unusable(amounts := frame[role].cast(pl.Float64).to_numpy())
            extra_columns[role], blank = np.where(lacking, 0, amounts), blank | lacking
        return labelled_decisions(outputs[at], decide(filled, extra_columns)[at], blank)

    names = {str(at): name for at, name in enumerate(scores)} | needs.extra_columns
    row = pl.struct(polars_column(name).alias(key) for key, name in names.items())
    dtypes = (pl.Series(label_literals(output.outcomes)).dtype for output in outputs)
    return [
        row.map_batches(partial(decided, at=at), dtype, is_elementwise=True)
        for at, dtype in enumerate(dtypes)
    ]


def _filled(scores: "pl.Series") -> tuple[Array, Array]:
    """With 0 for a missing score, and which rows those are."""
    import polars as pl

    wide = scores.cast(pl.Float64)
    gaps = wide.is_nan().fill_null(True).to_numpy()
    typed = scores if scores.dtype.is_integer() or scores.dtype.is_float() else wide
    return np.where(gaps, 0, as_number_column(typed.fill_null(0), "scores")), gaps
