"""``phicut tune``."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import phicut
from phicut._api.bayes import BayesClassifier
from phicut._api.tune import tune as tune_rule
from phicut._cli import choosing
from phicut._cli.console import check_outputs, refuse_with, show, tell
from phicut._cli.options import File, Json, Label, Measuring, Positive, Reading, Score, option
from phicut._errors import check_choice
from phicut._rules.sql import DIALECTS, get_dialect

if TYPE_CHECKING:
    from phicut._sources.table import Table


def tune(
    file: File,
    *,
    label: Label = None,
    score: Score = None,
    positive: Positive = None,
    measuring: Measuring,
    method: Annotated[str, option("--method", "NAME", "exact.")] = "exact",
    direction: Annotated[
        str, option("--direction", "SIDE", "Flag higher scores, lower ones, or auto.")
    ] = "higher",
    calibrated: Annotated[
        bool, option("--calibrated", None, "Use no labels: the scores are true probabilities.")
    ] = False,
    out: Annotated[Path | None, option("--out", "FILE", "Save the rule, as JSON.")] = None,
    sql: Annotated[
        str | None, option("--sql", "DIALECT", f"Print the rule as SQL: {', '.join(DIALECTS)}.")
    ] = None,
    as_json: Json = False,
    reading: Reading,
) -> None:
    """Choose the threshold, and say what it will achieve.

    \b
    Examples:
      phicut tune scores.csv --label outcome --positive Poor --score s100b --out rule.json
      phicut tune scores.csv --require "sensitivity>=0.9" --metric specificity
      phicut tune forecasts.parquet --score risk --calibrated --sql postgres
    """
    check_outputs([out], [file])
    check_choice("method", method, ["exact"])
    if sql is not None:
        get_dialect(sql)
    table = reading.open(file)
    result: Any
    if calibrated:
        refuse_with(
            "--calibrated",
            label=label,
            positive=positive,
            require=measuring.require,
            prevalence=measuring.prevalence,
            direction=direction != "higher",
        )
        result = _from_probabilities(table, choosing.one_score(score), measuring)
    else:
        label = choosing.label_column(table, label, [*(score or ()), measuring.weight])
        column = choosing.score_column(table, choosing.one_score(score), [label, measuring.weight])
        result = tune_rule(
            label,
            column,
            data=table,
            pos_label=positive,
            direction=direction,
            **measuring.keywords(),
        )
    tell(*table.notes())
    statement = None if sql is None else result.rule.to_sql(dialect=sql)
    if out is not None:
        result.rule.save(out)
    show(result, as_json=as_json, sql=statement)


def _from_probabilities(table: "Table", score: str | None, measuring: Measuring) -> BayesClassifier:
    from phicut._sources.samples import read_probabilities

    column = choosing.score_column(table, score, [measuring.weight])
    eta, mass = read_probabilities(table, column, measuring.weight)
    result = phicut.bayes_classifier(eta, mass, metric=measuring.metric)
    return replace(result, rule=replace(result.rule, score_column=column))
