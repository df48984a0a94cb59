"""``phicut apply``."""

from pathlib import Path
from typing import Annotated

import phicut
from phicut._cli import choosing
from phicut._cli.console import check_outputs, tell
from phicut._cli.options import File, Reading, Saved, Score, option


def apply(
    saved: Saved,
    file: File,
    *,
    score: Score = None,
    out: Annotated[
        Path | None, option("--out", "FILE", "Where to write. By default, standard output.")
    ] = None,
    column: Annotated[
        str, option("--column", "NAME", "What to call the decisions.")
    ] = "prediction",
    reading: Reading,
) -> None:
    """Decide each row: write the file as it is, plus a column of predictions.

    A row with no score gets a blank prediction, and is counted.

    \b
    Examples:
      phicut apply rule.json new.csv --out decided.csv
      phicut apply rule.json new.parquet --score risk_v2 --out decided.parquet
    """
    from phicut._sources.deciding import RuleDecider
    from phicut._sources.writing import write_extended

    check_outputs([out], [saved, file])
    rule = phicut.load_rule(saved)
    table = reading.open(file)
    needed = choosing.score_column(table, choosing.one_score(score) or rule.score_column, [])
    decider = RuleDecider(rule, table, needed, column)
    write_extended(table, out, [needed], [column], decider)
    tell(*table.notes(), decider.account())
