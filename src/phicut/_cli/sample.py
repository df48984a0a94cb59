"""``phicut sample``."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from phicut._cli import choosing
from phicut._cli.console import show
from phicut._cli.labels import open_label_files, with_sheets
from phicut._cli.options import POSITIVE, SCORE, File, InputFlags, option, switch
from phicut._cli.outputs import check_no_rows_are_lost, check_outputs
from phicut._cli.saved import open_rule, rule_score_columns
from phicut._data.request import ROW, refuse_chosen_rows
from phicut._errors import InputError
from phicut._files import descriptor_of
from phicut._rules.base import Rule
from phicut._rules.threshold import ThresholdRule
from phicut._stats.options import Options

if TYPE_CHECKING:
    from phicut._data.table import Table


def sample(
    file: File,
    *,
    score: list[str] | None = SCORE,
    label: str | None = option("--label COLUMN", "The column to fill in. By default, label."),
    n_rows: int = option("--rows N", "How many new rows to choose.", ..., min=1),
    out: Path = option("--out FILE", "The file to fill in, such as to_label.xlsx.", ...),
    label_files: list[str] | None = option(
        "--labels FILE", "An earlier round's file, filled in. Repeat it for each."
    ),
    metric: str | None = option("--metric NAME", "What the cut will be best for. By default, mcc."),
    constraints: list[str] | None = option(
        "--require CONSTRAINT", 'Such as "precision>=0.8". May be repeated.'
    ),
    guarantee: bool = switch("--guarantee", "Choose rows that can prove the constraints."),
    saved: str | None = option("--rule RULE", 'Audit this rule: saved, or such as "risk>=0.5".'),
    pos_label: str | None = POSITIVE,
    direction: str | None = option(
        "--direction SIDE", "Flag higher scores (the default) or lower."
    ),
    confidence: float = option("--confidence SHARE", "Of the guarantee.", Options.confidence),
    random_state: int = option("--seed N", "The same seed gives the same rows.", 0),
    as_json: bool = switch("--json", "Print the result as JSON."),
    reading: InputFlags,
) -> None:
    """Choose which rows to label, and write them to a file to fill in.

    Give the filled-in files to a later round, and to tune, evaluate, compare, triage or monitor,
    with --labels. A later round keeps the score, the label and the aim, unless you give others.

    \b
    Examples:
      phicut sample scores.parquet --score toxic --label truth --rows 170 --metric recall \\
          --require "precision>=0.9" --guarantee --out first.xlsx
      phicut sample scores.parquet --rows 330 --labels first.xlsx --out second.xlsx
      phicut sample live.csv --rule rule.json --rows 300 --out audit.csv
    """
    from phicut._apply.writing import check_distinct_names, new_format, write_rows
    from phicut._data.cells.columns import NumberColumn
    from phicut._data.reader import policy_for
    from phicut._data.sampled import unused_labels
    from phicut._data.sheets import SheetRecord, as_sheet
    from phicut._sampling.aims import aim_of
    from phicut._sampling.files import Candidates, asked_so_far, surveyed
    from phicut._sampling.rounds import NextRound, seed_of
    from phicut._stats.sampling import Asked

    options, earlier = Options.among(locals()), label_files or []
    check_outputs({"table": out}, [file, saved, *earlier])
    if descriptor_of(out) == 1:
        raise InputError("The summary takes standard output. Give the rows a file with --out.")
    check_no_rows_are_lost(out)
    output = new_format(out)
    if reading.drop_missing:
        raise InputError("sample never chooses a row with no score. Leave --drop-missing out.")
    rule = None if saved is None else open_rule(saved, pos_label)
    positive = options.pos_label if rule is None else rule._classes[1]
    base = reading.open(file, score if score or rule is None else rule._needs.scores)
    refuse_chosen_rows(base.name, base.columns)
    check_distinct_names(base)
    sampled = None
    if earlier:
        tables = open_label_files(earlier, file, reading, ROW)
        sampled = with_sheets(base, tables, [label] if label else [], positive)
        label = sampled.labels[0]
    label = label or (rule and rule._needs.labels[0]) or "label"
    label = base.find(label) if base.has(label) else label
    aim_of(options, rule, None if sampled is None else sampled.draw)  # to refuse before reading
    name = _score_column(sampled or base, score, label, rule)

    if sampled is None:
        draw, asked, rounds = surveyed(base, name, seed_of(options, rule)), Asked.none(), []
    else:
        draw, rounds = sampled.draw, sampled.sheets.record.rounds
        asked = asked_so_far(sampled, label, name, draw, policy_for(positive, None))
    if isinstance(rule, ThresholdRule):
        rule = rule._exact_for(NumberColumn(base, name).read(base.head([name]), 0).dtype)
    next_round = NextRound(draw, asked, n_rows, options, rule)
    candidates = Candidates(base, name, draw, next_round)
    result = next_round.result()
    rows = candidates.at(result.rows)
    if label in rows.columns and rows[label].cast(str, strict=False).str.len_bytes().sum():
        base.remark(unused_labels(base, label))
    record = SheetRecord.of(name, label, result._draw.to_dict(), rounds)
    write_rows(as_sheet(rows, result.rows.tolist(), record), out, *output)
    given = " ".join(f"--labels {shlex.quote(str(each))}" for each in (*earlier, out))
    use = "tune" if saved is None else f"evaluate {shlex.quote(saved)}"
    told = (
        f"Fill in the column {label!r} of {out}, and keep its phicut_ columns: these rows are no "
        f"random sample, and alone give false figures. Then run: phicut {use} {shlex.quote(file)} "
        f"{given}"
    )
    show(result, as_json=as_json, notes=[*(sampled or base).notes(), told])


def _score_column(table: "Table", given: list[str] | None, label: str, rule: Rule | None) -> str:
    if given and len(given) > 1:
        raise InputError("sample chooses rows by one score. Give one --score.")
    taken: list[str | None] = [label] if table.has(label) else []
    if rule is None:
        name = choosing.score_column(table, given, taken)
    else:
        (name,) = rule_score_columns(table, rule, given, taken)
    if name == label:
        raise InputError(f"{name!r} holds the scores. Name a new column to fill in with --label.")
    return name
