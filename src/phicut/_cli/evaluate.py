"""``phicut evaluate``."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from phicut._cli import choosing
from phicut._cli.capacity import CapacityFlags
from phicut._cli.console import fail_check
from phicut._cli.field import field_prevalence
from phicut._cli.labels import LateLabelFlags, draw_of, with_chances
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
from phicut._cli.outputs import check_outputs
from phicut._cli.saved import is_written, open_saved, rule_score_columns
from phicut._errors import InputError, refuse_options
from phicut._labels import Label, from_text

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

    One that was tuned is held to its own metric, constraints and horizon, unless you give others.
    A constraint of its own fails only if it is clearly worse than was expected. To use none, give
    --require none, or --horizon none.

    \b
    Examples:
      phicut evaluate rule.json held_out.csv --check
      phicut evaluate "s100b>=0.205" study.csv --label outcome --positive Poor --by gender
      phicut evaluate "crp>=90 or (age>62 and fever==yes)" study.csv --label infected
      phicut evaluate "rule out troponin<5, rule in troponin>=52" study.csv --label infarction
      phicut evaluate "nodes>=4" study.csv --label status --follow-up days --horizon 1826
      phicut evaluate rule.json held_out.csv --top 384 --per date --every month
      phicut evaluate model.skops held_out.csv --require "precision>=0.8" --check --json
    """
    from phicut._data.judging import WrittenLabels
    from phicut._evaluate import evaluate_as_tuned
    from phicut._results import recalling

    check_outputs({"page": showing.report}, [saved, file, prevalence_from, *joining.files])
    rule, model = open_saved(saved, positive, negative, trusted)
    own_limits = not measuring.constraints
    if measuring.constraints == [recalling.NONE]:
        measuring = replace(measuring, constraints=None)
    censored = list(map(from_text, measuring.censored or ())) or None
    outcome = recalling.recalled_follow_up(
        rule, measuring.follow_up, measuring.horizon, censored, by_name=True
    )
    recalled = measuring.follow_up is None and outcome["follow_up"]
    horizon = outcome["horizon"] or measuring.horizon
    measuring = replace(measuring, follow_up=outcome["follow_up"], horizon=horizon)
    own = {"interval": interval, "guarantee": guarantee, "prevalence_from": prevalence_from}
    options = joining.offered(measuring.options(pos_label=positive, **own))
    options = replace(options, censored=outcome["censored"])
    if (capacity := limiting.capacity()) is not None:
        refuse_options("--top", sql=showing.sql, prevalence_from=prevalence_from)
        options = replace(options, capacity=capacity)
    costs = parse_costs(cost)
    aim = recalling.applicable_aim(rule, options, costs)
    if check and not (options.constraints or (own_limits and aim and aim._has_limits)):
        raise InputError('--check needs something to check, such as --require "recall>=0.9".')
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
    if recalled and rule.tuned_for and not table.has(recalled):
        raise recalling.needs_follow_up(rule.tuned_for)
    counts, draw = joining.counts(table), draw_of(table)
    labels = choosing.label_columns(table, label, [*scores, *taken])
    if model is None:
        scores = rule_score_columns(table, rule, score, [*labels, *taken])
    else:
        refuse_options("a model", score=score)
        scores = rule._needs.score_names("\0score")
    table = _scored(table, model, scores)
    columns = measuring.columns_with(labels, scores).adding(by=segments, per=limiting.per)
    columns = with_chances(columns, draw)
    if prevalence_from is not None:
        refuse_options("several scores per row", prevalence_from=len(scores) != 1)
        field = _scored(reading.open(prevalence_from, [] if model else scores), model, scores)
        known = options if is_written(saved) else replace(options, pos_label=rule._classes[1])
        options = replace(options, prevalence=field_prevalence(table, columns, field, known))
    written = WrittenLabels(negative and rule._classes[0]) if is_written(saved) else None
    result = evaluate_as_tuned(rule, columns, table, options, costs, written, own_limits=own_limits)
    if check:
        recalling.check_fresh_rows(result, "check")
    showing.present(result, table.notes(), **counts)
    if check and not result.passed:
        fail_check()


def _scored(table: "Table", model: "SavedModel | None", scores: list[str]) -> "Table":
    return table if model is None else model._scored(table, scores)
