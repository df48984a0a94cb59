"""``phicut tune``."""

import csv
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import phicut
from phicut._cli import choosing
from phicut._cli.field import field_prevalence
from phicut._cli.labels import LateLabelFlags, draw_of, with_chances
from phicut._cli.options import (
    COST,
    LABEL,
    SCORE,
    File,
    InputFlags,
    LabellingFlags,
    OutputFlags,
    TuningFlags,
    cost_columns,
    one_by,
    option,
    parse_costs,
    switch,
)
from phicut._cli.outputs import check_outputs
from phicut._data.probabilities import as_probabilities
from phicut._errors import InputError, refuse_options
from phicut._labels import from_text
from phicut._rules.base import renamed

if TYPE_CHECKING:
    from phicut._data.table import Table


def tune(
    file: File,
    *,
    label: list[str] | None = LABEL,
    score: list[str] | None = SCORE,
    classes: list[str] | None = option(
        "--classes A,B,C", "The class of each --score column, if their names do not say."
    ),
    by: list[str] | None = option(
        "--by COLUMN", "A threshold for each segment. For patients, see --group."
    ),
    measuring: LabellingFlags,
    joining: LateLabelFlags,
    cost: list[str] | None = COST,
    cutting: TuningFlags,
    step: float | None = option("--step SIZE", "Cut only at its multiples, such as 0.01."),
    calibrated: bool = switch("--calibrated", "Use no labels: the scores are true probabilities."),
    out: Path | None = option("--out FILE", "Save the rule, as JSON."),
    showing: OutputFlags,
    reading: InputFlags,
) -> None:
    """Choose the rule, and say what it will achieve.

    \b
    Examples:
      phicut tune scores.csv --label outcome --positive Poor --score s100b --out rule.json
      phicut tune scores.xlsx --require "sensitivity>=0.9" --report report.html
      phicut tune payments.csv --label fraud --score risk --cost fp=20 --cost fn=amount
      phicut tune payments.csv --label fraud --score risk --by market --require "flag_rate<=0.02"
      phicut tune traffic.csv --score risk --labels reviews.csv --id payment --partial-labels
      phicut tune "scores/*.parquet" --score risk --calibrated --sql postgres
      phicut tune scores.csv --label kind --score a --score b --score c --classes A,B,C
    """
    inputs = [file, cutting.prevalence_from, *joining.files]
    check_outputs({"rule": out, "page": showing.report}, inputs)
    if calibrated:
        refuse_options("--calibrated", labels=joining.label_files or None)
    costs = parse_costs(cost)
    segments = one_by(by)
    taken = [*measuring.columns, joining.id, segments, *cost_columns(costs)]
    table = joining.open(file, reading, measuring, label or (), score or (), cutting.pos_label)
    if classes is not None and len(classes) == 1:
        classes = next(csv.reader(classes, skipinitialspace=True), [])
    options = joining.offered(measuring.options(**vars(cutting), classes=classes, step=step))
    if calibrated:
        options.check("calibrated")
        unused = {
            "label": label,
            "groups": measuring.group,
            "label_chance": measuring.label_chance,
            "follow_up": measuring.follow_up,
            "report": showing.report,
            "costs": costs,
            "by": by,
        }
        refuse_options("--calibrated", prevalence_from=cutting.prevalence_from, **unused)
        scores = _score_columns(table, score, measuring.columns, several=classes is not None)
        result = _from_probabilities(table, scores, classes, measuring)
    else:
        from phicut._sampling.aims import with_aim_of_sampling
        from phicut._tune import tune_columns

        labels = choosing.label_columns(table, label, [*(score or ()), *taken])
        several = classes is not None or len(labels) > 1
        several = several or choosing.name_the_classes(table, score, labels[0])
        scores = _score_columns(table, score, [*labels, *taken], several=several)
        columns = measuring.columns_with(labels, scores).adding(by=segments)
        columns = with_chances(columns, draw := draw_of(table))
        if draw is not None and costs is None:
            options, notes = with_aim_of_sampling(options, draw)
            for note in notes:
                table.remark(note)
        if cutting.prevalence_from is not None:
            refuse_options("several --score columns", prevalence_from=several)
            field = reading.open(cutting.prevalence_from, scores)
            options = replace(options, prevalence=field_prevalence(table, columns, field, options))
        result = tune_columns(columns, table, options, costs)
    showing.present(result, table.notes(), out, **joining.counts(table))


def _score_columns(
    table: "Table", given: list[str] | None, taken: list[str | None], *, several: bool
) -> list[str]:
    if not several:
        return [choosing.score_column(table, given, taken)]
    if given is None or len(given) < 2:
        raise InputError("Several classes or labels need a --score column for each. Name them.")
    return [table.find(name) for name in given]


def _from_probabilities(
    table: "Table", scores: list[str], classes: list[str] | None, measuring: LabellingFlags
) -> Any:
    from phicut._data.sources import read_complete

    named = table.weighted(measuring.columns_with([], scores)).weights
    weight = [] if named is None else [table.find(named)]
    numbers, rows = read_complete(table, [*scores, *weight])
    mass = numbers[:, -1] if weight else None
    for name, eta in zip(scores, numbers.T, strict=False):
        described = f"Column {name!r}", f"Column {named!r}"
        as_probabilities(eta, mass, described, lambda at: table.locate(rows[at]))
    result: Any = phicut.bayes_classifier(
        numbers[:, : len(scores)], mass, metric=measuring.metric or "mcc"
    )
    names = (0, 1) if classes is None else tuple(map(from_text, classes))
    if classes is not None and not len(scores) == len(names) == len(set(names)):
        raise InputError(f"--classes must list {len(scores)} distinct classes, one a --score.")
    return replace(result, rule=renamed(result.rule, [names], scores=scores))
