"""``phicut evaluate``."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from phicut._cli import choosing
from phicut._cli.capacity import CapacityFlags
from phicut._cli.console import check_outputs, fail_check
from phicut._cli.field import field_prevalence
from phicut._cli.labels import LateLabelFlags
from phicut._cli.options import (
    COST,
    FLAGGED,
    LABEL,
    NEGATIVE,
    PREVALENCE_FROM,
    SCORE,
    TRUSTED,
    File,
    InputFlags,
    LabellingFlags,
    OutputFlags,
    Saved,
    one_by,
    option,
    parse_costs,
    switch,
)
from phicut._cli.saved import is_written, open_saved, rule_score_columns
from phicut._errors import InputError, refuse_options
from phicut._labels import Label

if TYPE_CHECKING:
    from phicut._data.table import Table
    from phicut._estimator.saved import SavedModel


def evaluate(
    saved: Saved,
    file: File,
    *,
    label: list[str] | None = LABEL,
    score: list[str] | None = SCORE,
    positive: str | None = FLAGGED,
    negative: str | None = NEGATIVE,
    trusted: list[str] | None = TRUSTED,
    by: list[str] | None = option("--by COLUMN", "Report each segment. For patients, see --group."),
    measuring: LabellingFlags,
    joining: LateLabelFlags,
    cost: list[str] | None = COST,
    limiting: CapacityFlags,
    interval: str | None = option(
        "--interval KIND", "For plain rates: bootstrap (the default), wilson or exact."
    ),
    prevalence_from: str | None = PREVALENCE_FROM,
    guarantee: bool = switch("--guarantee", "Judge the constraints on the population."),
    check: bool = switch("--check", "Exit with status 3 unless the constraints hold."),
    showing: OutputFlags,
    reading: InputFlags,
) -> None:
    """Measure a rule or a model on labelled rows that played no part in making it.

    \b
    Examples:
      phicut evaluate rule.json held_out.csv
      phicut evaluate "s100b>=0.205" study.csv --label outcome --positive Poor --by gender
      phicut evaluate "nodes>=4" study.csv --label status --follow-up days --horizon 1826
      phicut evaluate rule.json held_out.csv --top 384 --per date --every month
      phicut evaluate model.skops held_out.csv --require "precision>=0.8" --check --json
    """
    from phicut._data.judging import WrittenLabels
    from phicut._evaluate import evaluate_columns

    check_outputs({"page": showing.report}, [saved, file, prevalence_from, *joining.files])
    own = {"interval": interval, "guarantee": guarantee, "prevalence_from": prevalence_from}
    options = joining.offered(measuring.options(pos_label=positive, **own))
    if (capacity := limiting.capacity()) is not None:
        refuse_options("--top", sql=showing.sql, prevalence_from=prevalence_from)
        options = replace(options, capacity=capacity)
    if check and not options.constraints:
        raise InputError('--check needs something to check, such as --require "recall>=0.9".')
    rule, model = open_saved(saved, positive, negative, trusted)
    costs = parse_costs(cost)
    segments = one_by(by) or rule._needs.extra_columns.get("by")
    extra_columns = {**rule._needs.extra_columns, **(costs or {}), "by": segments}
    taken = [
        *measuring.columns,
        joining.id,
        limiting.per,
        *(name for name in extra_columns.values() if isinstance(name, str)),
    ]
    label = label or [name for name in rule._needs.labels if name is not None]
    scores = [] if model else score or rule._needs.scores or []
    classes: Sequence[Label] = positive, negative
    if not is_written(saved) and rule._task in ("binary", "triage"):
        classes = rule._classes[::-1]
    expected = model._features[:1] if model else scores
    table = joining.open(file, reading, measuring, label, expected, *classes)
    counts = joining.counts(table)
    labels = choosing.label_columns(table, label, [*scores, *taken])
    if model is None:
        scores = rule_score_columns(table, rule, score, [*labels, *taken])
    else:
        refuse_options("a model", score=score)
        scores = rule._needs.score_names("\0score")
    table = _scored(table, model, scores)
    columns = measuring.columns_with(labels, scores).adding(by=segments, per=limiting.per)
    if prevalence_from is not None:
        refuse_options("several scores per row", prevalence_from=len(scores) > 1)
        field = _scored(reading.open(prevalence_from, [] if model else scores), model, scores)
        known = options if is_written(saved) else replace(options, pos_label=rule._classes[1])
        options = replace(options, prevalence=field_prevalence(table, columns, field, known))
    written = WrittenLabels(negative and rule._classes[0]) if is_written(saved) else None
    result = evaluate_columns(rule, columns, table, options, costs, written)
    showing.present(result, table.notes(), **counts)
    if check and not result.passed:
        fail_check()


def _scored(table: "Table", model: "SavedModel | None", scores: list[str]) -> "Table":
    return table if model is None else model._scored(table, scores)
