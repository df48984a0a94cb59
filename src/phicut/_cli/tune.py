"""``phicut tune``."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import phicut
from phicut._api.bayes import BayesClassifier
from phicut._arrays import Array
from phicut._cli import choosing
from phicut._cli.console import check_outputs, refuse_with, show, tell
from phicut._cli.options import (
    Cutting,
    File,
    Json,
    Label,
    Measuring,
    Reading,
    Score,
    changed,
    option,
)
from phicut._rules.sql import DIALECTS, get_dialect

if TYPE_CHECKING:
    from phicut._sources.table import Table


def tune(
    file: File,
    *,
    label: Label = None,
    score: Score = None,
    measuring: Measuring,
    cutting: Cutting,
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
    check_outputs([out], [file, cutting.prevalence_from])
    if sql is not None:
        get_dialect(sql)
    table = reading.open(file)
    result: Any
    if calibrated:
        unused = changed(measuring, cutting, but=["metric", "weight"])
        refuse_with("--calibrated", label=label, **unused)
        result = _from_probabilities(table, choosing.one_score(score), measuring)
    else:
        label = choosing.label_column(table, label, [*(score or ()), *measuring.columns])
        column = choosing.score_column(
            table, choosing.one_score(score), [label, *measuring.columns]
        )
        rows: dict[str, Any] = {
            "data": table,
            "sample_weight": measuring.weight,
            "pos_label": cutting.positive,
        }
        keywords: dict[str, Any] = measuring.keywords() | cutting.keywords() | rows
        if cutting.prevalence_from is not None:
            refuse_with("--prevalence-from", prevalence=measuring.prevalence)
            keywords["prevalence"] = phicut.estimate_prevalence(
                label,
                column,
                _unlabelled_scores(reading.open(cutting.prevalence_from), column),
                **{name: keywords[name] for name in (*rows, "weight_kind", "confidence")},
            )
            tell(*map(str, keywords["prevalence"]._summary()))
        result = phicut.tune(label, column, groups=measuring.group, **keywords)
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


def _unlabelled_scores(table: "Table", name: str) -> Array:
    from phicut._sources.samples import read_scores

    only = len(table.columns) == 1 and not table.has(name)
    scores = read_scores(table, choosing.score_column(table, None if only else name, []))
    tell(*table.notes())
    return scores
