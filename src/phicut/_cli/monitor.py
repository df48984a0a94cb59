"""``phicut monitor``."""

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from phicut._cli import choosing
from phicut._cli.console import check_outputs, fail_check, tell
from phicut._cli.options import (
    COST,
    FLAGGED,
    LABEL,
    NEGATIVE,
    RULE_BY,
    SCORE,
    TRUSTED,
    File,
    InputFlags,
    MeasurementFlags,
    OutputFlags,
    Saved,
    one_by,
    option,
    parse_costs,
    switch,
)
from phicut._cli.saved import open_saved, rule_score_columns
from phicut._data.request import Columns
from phicut._errors import InputError, listed, refuse_options
from phicut._messages import Message
from phicut._monitor.result import TOLERANCE
from phicut._rules.base import with_columns
from phicut._stats.options import Options


@dataclass(frozen=True)
class _MonitorFlags(MeasurementFlags):
    """Without the flags that have no meaning for rows with no labels."""

    average: ClassVar[None] = None  # type: ignore[misc]
    prevalence: ClassVar[None] = None  # type: ignore[misc]
    n_resamples: int = option("--resamples N", "Bootstrap replicates.", Options.n_resamples)


def monitor(
    saved: Saved,
    file: File,
    *,
    reference: str = option("--reference FILE", "Labelled rows from when the rule worked.", ...),
    label: list[str] | None = LABEL,
    score: list[str] | None = SCORE,
    period: str | None = option("--period COLUMN", "Each new row's period, or its date."),
    every: str | None = option("--every UNIT", "Cut the dates by day, week or month."),
    tolerance: float = option(
        "--tolerance SHARE", "The least change in odds that raises an alarm.", TOLERANCE
    ),
    check: bool = switch("--check", "Exit with 3 on drift, a failing constraint or lost scores."),
    out: Path | None = option("--out FILE", "Save the suggested rule or, with none, this one."),
    positive: str | None = FLAGGED,
    negative: str | None = NEGATIVE,
    trusted: list[str] | None = TRUSTED,
    by: list[str] | None = RULE_BY,
    cost: list[str] | None = COST,
    measuring: _MonitorFlags,
    showing: OutputFlags,
    reading: InputFlags,
) -> None:
    """Say whether a deployed rule or model still works on new rows, which need no labels.

    If the new rows have the reference's columns of labels, groups or weights, those are read too.

    \b
    Examples:
      phicut monitor rule.json live.csv --reference held_out.csv
      phicut monitor rule.json live/ --reference labelled.parquet --period date --every month \\
          --require "flag_rate<=0.06" --check --report drift.html
    """
    from phicut._monitor.inputs import MODEL_SCORE, Input
    from phicut._monitor.monitor import check_settings, monitor_inputs

    check_outputs({"rule": out, "page": showing.report}, [saved, file, reference])
    check_settings(period, every, tolerance)
    options = measuring.options()
    rule, model = open_saved(saved, positive, negative, trusted)
    rule = with_columns(rule, costs=parse_costs(cost), by=one_by(by))
    refuse_options("a model", score=model and score)
    label = label or [name for name in rule._needs.labels if name is not None]
    expected = model._features[:1] if model else score or rule._needs.scores or []
    known, live = reading.open(reference, [*label, *expected]), reading.open(file, expected)
    taken = [*measuring.columns, *rule._needs.extra_columns.values()]
    taken += [period] if period and known.has(period) else []
    if absent := [name for name in label if not known.has(name)]:
        raise InputError(
            f"The reference, {known.name}, has no column {absent[0]!r}, but needs labels. "
            f"Name their column with --label, from {listed(known.columns)}."
        )
    labels = choosing.label_columns(known, label, [*([] if model else expected), *taken])
    if model is None:
        scores = rule_score_columns(known, rule, score, [*labels, *taken])
    else:
        scores = rule._needs.score_names(MODEL_SCORE)
        known, live = model._scored(known, scores), model._scored(live, scores)
    old = Columns(labels, scores, measuring.weight, measuring.group)
    new = Columns(None, scores).adding(period=period)
    result = monitor_inputs(
        Input(rule, known, old),
        Input(rule, live, new, new=True, inherited=old, every=every),
        options,
        tolerance,
    )
    notes = [*(Message("In the reference: {}", note) for note in known.notes()), *live.notes()]
    chosen = rule if result.advice == "keep" else result.suggested or rule
    with showing.presenting(result, notes):
        if out is not None and model is not None:
            changed = copy.copy(model)
            changed.rule_ = chosen
            changed.save(out)
        elif out is not None:
            chosen.save(out)
    if out is not None and chosen is rule:
        tell(f"No other rule is advised, so {out} has the same one.")
    elif out is not None:
        tell(f"{out} has the suggested rule.")
    if check and not result.passed:
        fail_check()
