"""``phicut evaluate``."""

import phicut
from phicut._cli import choosing
from phicut._cli.console import show, tell
from phicut._cli.options import File, Json, Label, Measuring, Reading, Saved, Score


def evaluate(
    saved: Saved,
    file: File,
    *,
    label: Label = None,
    score: Score = None,
    measuring: Measuring,
    as_json: Json = False,
    reading: Reading,
) -> None:
    """Measure a saved rule on labelled rows that played no part in choosing it.

    \b
    Examples:
      phicut evaluate rule.json held_out.csv
      phicut evaluate rule.json held_out.csv --require "precision>=0.8" --json
    """
    rule = phicut.load_rule(saved)
    table = reading.open(file)
    given = choosing.one_score(score) or rule.score_column
    taken = measuring.columns
    label = choosing.label_column(table, label or rule.label_column, [given, *taken])
    column = choosing.score_column(table, given, [label, *taken])
    result = phicut.evaluate(
        rule,
        label,
        column,
        sample_weight=measuring.weight,
        groups=measuring.group,
        data=table,
        **measuring.keywords(),
    )
    tell(*table.notes())
    show(result, as_json=as_json)
