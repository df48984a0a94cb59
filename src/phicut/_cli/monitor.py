"""``phicut monitor``."""

import copy
import itertools
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from phicut._cli import choosing
from phicut._cli.console import fail_check, tell
from phicut._cli.labels import LateLabelFlags, draw_of, with_chances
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
from phicut._data.request import Columns
from phicut._errors import InputError, listed, refuse_options
from phicut._label_sets import members_of
from phicut._labels import Label
from phicut._messages import Advice, Message
from phicut._monitor.result import TOLERANCE
from phicut._rules.base import Rule, with_columns
from phicut._stats.options import Options

if TYPE_CHECKING:
    from phicut._data.table import Table

_FIRST_AUDIT = 300  # rows, after which a round says how many more are needed


@dataclass(frozen=True)
class _MonitorFlags(LabellingFlags):
    """Without the flags that have no meaning here."""

    average: ClassVar[None] = None  # type: ignore[misc]
    prevalence: ClassVar[None] = None  # type: ignore[misc]
    censored: ClassVar[None] = None  # type: ignore[misc]
    weight: str | None = option(
        "--weight COLUMN", "The reference's weights. Frequencies are read from the new rows too."
    )
    n_resamples: int = option("--resamples N", "Bootstrap replicates.", Options.n_resamples)
    horizon: str | None = option(
        "--horizon none", "The labels are already outcomes by the rule's horizon."
    )
    partial_labels: bool = switch(
        "--partial-labels", "The score alone decided which new rows have a label: the default."
    )


def monitor(
    saved: Saved,
    file: File,
    *,
    reference: str | None = option(
        "--reference FILE", "Labelled rows from when the rule worked, in place of its own summary."
    ),
    label: list[str] | None = LABEL,
    score: list[str] | None = SCORE,
    period: str | None = option("--period COLUMN", "Each new row's period, or its date."),
    every: str | None = option("--every UNIT", "Cut the dates by day, week or month."),
    tolerance: float = option(
        "--tolerance SHARE", "The least change, in odds or in the metric, that matters.", TOLERANCE
    ),
    check: bool = switch("--check", "Exit with 3 if the aim is not met, or scores are unusable."),
    out: Path | None = option("--out FILE", "Save the suggested rule or, with none, this one."),
    positive: str | None = FLAGGED,
    negative: str | None = NEGATIVE,
    trusted: list[str] | None = TRUSTED,
    by: list[str] | None = RULE_BY,
    cost: list[str] | None = COST,
    new_weight: str | None = option("--new-weight COLUMN", "How much each new row matters."),
    measuring: _MonitorFlags,
    joining: LateLabelFlags,
    showing: OutputFlags,
    reading: InputFlags,
) -> None:
    """Say whether a deployed rule or model still meets its aim on new rows.

    One that was tuned needs no other file, and is held to its own metric and constraints unless you
    give others. To use no constraints, give --require none. The new rows need no labels, but any
    that they have, or that --labels gives, outrank the estimates.

    \b
    Examples:
      phicut monitor rule.json live.csv
      phicut monitor rule.json live/ --period date --every month --labels reviews.csv \\
          --id payment --check --report months.html
      phicut monitor "risk>=0.3" live.csv --reference held_out.csv --require "flag_rate<=0.06"
    """
    from phicut._data.judging import WrittenLabels
    from phicut._monitor.inputs import MODEL_SCORE, Input
    from phicut._monitor.workflow import Settings, check_settings, monitor_inputs
    from phicut._results.recalling import NONE, cannot_test, is_tuned_on

    check_outputs({"rule": out, "page": showing.report}, [saved, file, reference, *joining.files])
    check_settings(period, every, tolerance)
    if reference is None:
        refuse_options(
            "--new-weight, unless there is a reference",
            sample_weight=new_weight and measuring.weight,
        )
    limits = None if measuring.constraints == [NONE] else measuring.constraints
    weight = measuring.weight or new_weight
    options = replace(measuring, constraints=limits, horizon=None, weight=weight).options()
    rule, model = open_saved(saved, positive, negative, trusted)
    rule = with_columns(rule, costs=parse_costs(cost), by=one_by(by))
    refuse_options("a model", score=model and score)
    labels = label or [name for name in rule._needs.labels if name is not None]
    expected = model._features[:1] if model else score or rule._needs.scores or []
    taken = [weight, measuring.group, *rule._needs.extra_columns.values()]
    if reference is None:
        _check_no_reference_is_needed(rule, measuring)
        known, new = None, Columns(label, None, new_weight or weight, measuring.group)
    else:
        known, new = reading.open(reference, [*labels, *expected]), Columns(None, None, new_weight)
        taken = [measuring.weight, *taken[1:]]
        taken += [name for name in (period, joining.id) if name and known.has(name)]
        labels = _reference_labels(known, labels, [*([] if model else expected), *taken])

    classes: Sequence[Label] = positive, negative
    if not is_written(saved) and rule._task in ("binary", "triage"):
        classes = rule._classes[::-1]
    remembered = rule.tuned_for.follow_up if rule.tuned_for and not measuring.horizon else None
    joined = replace(measuring, follow_up=measuring.follow_up or remembered)
    live = joining.open(file, reading, joined, labels if joining.files else [], expected, *classes)
    counts, draw = joining.counts(live), draw_of(live)
    if joining.files:
        new = new._replace(labels=list(live.labels))
    if model is not None:
        scores = rule._needs.score_names(MODEL_SCORE)
        known, live = known and model._scored(known, scores), model._scored(live, scores)
    elif known is not None:
        scores = rule_score_columns(known, rule, score, [*labels, *taken])
    else:
        others = *labels, *taken, period, joining.id, measuring.label_chance, joined.follow_up
        scores = rule_score_columns(live, rule, score, [n for n in others if n and live.has(n)])
    of_labels = {"label_chance": measuring.label_chance, "follow_up": measuring.follow_up}
    new = with_chances(new.adding(scores=scores, period=period, **of_labels), draw)
    columns = Columns(labels, scores, measuring.weight, measuring.group)
    old = None if known is None else Input(rule, known, columns)
    written = WrittenLabels(negative and rule._classes[0]) if is_written(saved) else None
    settings = Settings(tolerance, not measuring.constraints, measuring.horizon, written)
    result = monitor_inputs(old, Input(rule, live, new, new=True, every=every), options, settings)
    if check and result.on_tuning_rows:
        raise cannot_test("--check", drawn=draw is not None)
    of_reference = () if known is None else known.notes()
    notes = [*(Message("In the reference: {}", note) for note in of_reference), *live.notes()]
    can_sample = model is None and len(scores) == 1 and remembered is None
    if result.advice == "label" and can_sample:
        command = ["phicut", "sample", file, "--score", scores[0]]
        command += [word for name in labels for word in ("--label", name)]
        if draw and not is_tuned_on(rule, draw):
            command += [word for own in joining.files for word in ("--labels", own)]
        notes.append(_how_to_audit(command, saved, rule))
    chosen = result.suggested or result.rule
    with showing.presenting(result, notes, counts):
        if out is not None and model is not None:
            changed = copy.copy(model)
            changed.rule_ = chosen
            changed.save(out)
        elif out is not None:
            chosen.save(out)
    if out is not None and result.suggested is None:
        tell(f"No other rule is advised, so {out} has the same one.")
    elif out is not None:
        tell(f"{out} has the suggested rule.")
    if check and not result.passed:
        fail_check()


def _how_to_audit(command: list[str], saved: str, rule: Rule) -> str:
    has_a_cut = any(cut.threshold is not None for cut in rule._cuts)
    words = [*command, *(["--rule", saved] if has_a_cut else [])]
    positive = rule._classes[1]
    if (is_written(saved) or not has_a_cut) and positive != 1:
        for member in members_of(positive):
            words += "--positive", str(member)
    names = itertools.chain(["to_label.csv"], (f"to_label_{n}.csv" for n in itertools.count(2)))
    out = next(name for name in names if not Path(name).exists())
    return Advice(
        "To choose the rows that tell most, fill in the file that this writes, and give it to "
        f"monitor with --labels: {shlex.join(words)} --rows {_FIRST_AUDIT} --out {out}"
    )


def _check_no_reference_is_needed(rule: Rule, measuring: _MonitorFlags) -> None:
    from phicut._monitor.reading import NEEDS_A_REFERENCE
    from phicut._monitor.reference import Reference

    if not all(Reference.stored(rule, at) for at in range(len(rule._outputs))):
        raise InputError(f"{NEEDS_A_REFERENCE}, with --reference.")
    if measuring.weight is not None and measuring.weight_kind != "frequency":
        raise InputError(
            "--weight describes a reference, and none was given. For an audit of the new rows, "
            "give each one's chance with --label-chance. If some matter more than others, give "
            "--new-weight. If the weights count rows, give --weight-kind frequency."
        )


def _reference_labels(known: "Table", named: list[str], taken: list[str | None]) -> list[str]:
    if absent := [name for name in named if not known.has(name)]:
        raise InputError(
            f"The reference, {known.name}, has no column {absent[0]!r}, but needs labels. "
            f"Name their column with --label, from {listed(known.columns)}."
        )
    return choosing.label_columns(known, named, taken)
