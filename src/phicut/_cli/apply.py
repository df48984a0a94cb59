"""``phicut apply``."""

import json
from collections.abc import Sequence
from pathlib import Path

from phicut._cli.capacity import CapacityFlags
from phicut._cli.console import in_flags, tell
from phicut._cli.options import (
    COST,
    NEGATIVE,
    RULE_BY,
    SCORE,
    TRUSTED,
    File,
    InputFlags,
    Saved,
    one_by,
    option,
    parse_costs,
    switch,
)
from phicut._cli.outputs import check_no_rows_are_lost, check_outputs
from phicut._cli.saved import open_saved, rule_score_columns
from phicut._errors import InputError, refuse_options
from phicut._files import descriptor_of
from phicut._rules.base import with_columns
from phicut._rules.written import WrittenRule


def apply(
    saved: Saved,
    file: File,
    *,
    score: list[str] | None = SCORE,
    positive: str | None = option(
        "--positive VALUE", "What a rule written by hand predicts for 1."
    ),
    negative: str | None = NEGATIVE,
    trusted: list[str] | None = TRUSTED,
    by: list[str] | None = RULE_BY,
    cost: list[str] | None = COST,
    limiting: CapacityFlags,
    out: Path | None = option("--out FILE", "Where to write. By default, standard output."),
    prediction_name: str = option("--prediction-name NAME", "The decisions' column.", "prediction"),
    score_name: str | None = option("--score-name NAME", "A model's scores' column, if not score."),
    rank_name: str | None = option(
        "--rank-name NAME", "With --top, the ranks' column, if not rank."
    ),
    as_json: bool = switch("--json", "Print the counts as JSON. The rows must go to --out."),
    reading: InputFlags,
) -> None:
    """Decide each row: write the file as it is, plus a prediction, and a model's score.

    A row with no score, or no cost that the rule needs, gets a blank prediction, and is counted.
    A row whose segment is unseen or missing gets the rule's default, and is counted too.

    With --top, each flagged row gets its rank too, and a row with no period is left blank. A tie
    for the last place goes to the earlier row.

    \b
    Examples:
      phicut apply rule.json new.csv --out decided.csv
      phicut apply rule.json new.parquet --score risk_v2 --out decided.parquet
      phicut apply rule.json new.csv --top 384 --per date --every month --out queue.csv
      phicut apply "s100b>=0.205" new.csv --positive Poor --negative Good
      phicut apply model.skops library.csv --out scored.xlsx
    """
    from phicut._apply.applying import apply_model, apply_rule
    from phicut._apply.deciding import RuleDecider
    from phicut._apply.ranking import CapacityDecider
    from phicut._apply.written import WrittenDecider
    from phicut._data.table import Table

    check_outputs({"table": out}, [saved, file])
    refuse_options("apply, which keeps every row", drop_missing=reading.drop_missing)
    if as_json and (out is None or descriptor_of(out) == 1):
        raise InputError("--json takes standard output. Give the rows a file with --out.")
    rule, model = open_saved(saved, positive, negative, trusted)
    if (capacity := limiting.capacity()) is None:
        refuse_options("a rule's own cut, which gives no ranks", rank_name=rank_name)
    else:
        rule._ranking()
    rule = with_columns(rule, costs=parse_costs(cost), by=one_by(by))
    table = reading.open(file, model._features[:1] if model else score or rule._needs.scores)
    if out is not None:
        check_no_rows_are_lost(out, table, prediction_name)

    def make_decider(rows: Table, scores: Sequence[str]) -> RuleDecider:
        if isinstance(rule, WrittenRule):
            return WrittenDecider(rule, rows, scores, prediction_name)
        if capacity is None:
            return RuleDecider(rule, rows, scores, prediction_name)
        return CapacityDecider(rule, rows, scores, prediction_name, capacity, rank_name or "rank")

    if model is None:
        refuse_options("a rule", score_name=score_name)
        taken = [*rule._needs.extra_columns.values(), limiting.per]
        scores = rule_score_columns(table, rule, score, taken)
        decider = apply_rule(make_decider, table, scores, out)
    else:
        refuse_options("a model", score=score)
        decider = apply_model(make_decider, model, table, out, score_name or "score")
    notes, warnings = decider.table.notes(), decider.warnings()
    tell(*notes, *(f"Warning: {warning}" for warning in warnings), decider.account())
    if as_json:
        told = {"warnings": warnings, "notes": list(map(in_flags, notes))}
        print(json.dumps(decider.counts() | told, indent=2))
