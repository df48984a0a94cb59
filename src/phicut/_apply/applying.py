"""Applying a rule or a model to a table. Each returns the decider, which has kept count."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from phicut._apply.deciding import RuleDecider, check_free
from phicut._apply.writing import write_extended
from phicut._data.table import Table
from phicut._files import is_replaced

# Makes the decider of a table's rows, from the names of their scores.
MakeDecider = Callable[[Table, Sequence[str]], RuleDecider]


def apply_rule(
    make_decider: MakeDecider, table: Table, scores: Sequence[str], out: Path | None
) -> RuleDecider:
    """Write the table, with the rule's decisions by these columns, to ``out`` or else stdout."""
    decider = make_decider(table, scores)
    if out is None or not is_replaced(out):  # rows that are sent on cannot be taken back
        decider.look_ahead()
    needed = list(dict.fromkeys([*scores, *decider.extra_columns]))
    write_extended(table, out, needed, decider, decider.check_written)
    return decider


def apply_model(
    make_decider: MakeDecider, model: Any, table: Table, out: Path | None, score_name: str
) -> RuleDecider:
    """Likewise for a saved model, whose scores are written too."""
    names = model.rule_._needs.score_names(score_name)
    check_free(table, names, "score_name")
    scored = model._scored(table, names)
    decider = make_decider(scored, names)

    def decide(frame: pl.DataFrame, start: int) -> pl.DataFrame:
        scores: pl.DataFrame = scored.score(frame, start)
        return scores.hstack(decider(frame.hstack(scores), start))

    needed = list(dict.fromkeys([*scored.features.columns, *decider.extra_columns]))
    write_extended(table, out, needed, decide)
    return decider
