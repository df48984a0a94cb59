"""``phicut apply``."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from phicut._cli.console import check_outputs, in_flags, tell
from phicut._cli.costs import COST, parse_costs
from phicut._cli.options import (
    NEGATIVE,
    RULE_BY,
    SCORE,
    TRUSTED,
    File,
    Reading,
    Saved,
    one_by,
    option,
    switch,
)
from phicut._cli.saved import open_saved, rule_scores
from phicut._errors import InputError, refuse_options
from phicut._files import descriptor_of, is_replaced

if TYPE_CHECKING:
    import polars as pl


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
    out: Path | None = option("--out FILE", "Where to write. By default, standard output."),
    prediction_name: str = option("--prediction-name NAME", "The decisions' column.", "prediction"),
    score_name: str | None = option("--score-name NAME", "A model's scores' column, if not score."),
    as_json: bool = switch("--json", "Print the counts as JSON. The rows must go to --out."),
    reading: Reading,
) -> None:
    """Decide each row: write the file as it is, plus a prediction, and a model's score.

    A row with no score, or no cost that the rule needs, gets a blank prediction, and is counted.
    A row whose segment is unseen or missing gets the rule's default, and is counted too.

    \b
    Examples:
      phicut apply rule.json new.csv --out decided.csv
      phicut apply rule.json new.parquet --score risk_v2 --out decided.parquet
      phicut apply "s100b>=0.205" new.csv --positive Poor --negative Good
      phicut apply model.skops library.csv --out scored.xlsx
    """
    from phicut._apply.deciding import RuleDecider, check_free
    from phicut._apply.writing import write_extended

    check_outputs({"table": out}, [saved, file])
    refuse_options("apply, which keeps every row", drop_missing=reading.drop_missing)
    if as_json and (out is None or descriptor_of(out) == 1):
        raise InputError("--json takes standard output. Give the rows a file with --out.")
    rule, model = open_saved(saved, positive, negative, trusted)
    rule = rule._with_costs(parse_costs(cost))._with_segments(one_by(by))
    table = reading.open(file, model._features[:1] if model else score or rule._needs.scores)
    if model is None:
        refuse_options("a rule", score_name=score_name)
        needed = rule_scores(table, rule, score, [*rule._needs.extra_columns.values()])
        decider = RuleDecider(rule, table, needed, prediction_name)
        if out is None or not is_replaced(out):  # rows that are sent on cannot be taken back
            decider.look_ahead()
        needed = list(dict.fromkeys([*needed, *decider.extra_columns.values()]))
        write_extended(table, out, needed, decider, decider.check_scales)
    else:
        from phicut._estimator.scored import ScoredTable

        refuse_options("a model", score=score)
        names = rule._needs.score_names(score_name or "score")
        check_free(table, names, "score_name")
        scored = ScoredTable(table, model, names)
        decider = RuleDecider(rule, scored, names, prediction_name)

        def decide(frame: "pl.DataFrame", start: int) -> "pl.DataFrame":
            scores = scored.score(frame, start)
            return scores.hstack(decider(frame.hstack(scores), start))

        needed = [*scored.features.columns, *decider.extra_columns.values()]
        write_extended(table, out, list(dict.fromkeys(needed)), decide)
    notes, warnings = decider.table.notes(), decider.warnings()
    tell(*notes, *warnings, decider.account())
    if as_json:
        warnings = [warning.removeprefix("Warning: ") for warning in warnings]
        told = {"warnings": warnings, "notes": list(map(in_flags, notes))}
        print(json.dumps(decider.counts() | told, indent=2))
