"""``phicut triage``."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from phicut._cli import choosing
from phicut._cli.field import field_prevalence
from phicut._cli.labels import LateLabelFlags, draw_of, with_chances
from phicut._cli.options import (
    GUARANTEE,
    POSITIVE,
    PREVALENCE_FROM,
    SCORE,
    File,
    InputFlags,
    LabellingFlags,
    OutputFlags,
    option,
)
from phicut._cli.outputs import check_outputs
from phicut._errors import InputError, listed
from phicut._labels import from_text


@dataclass(frozen=True)
class _TriageFlags(LabellingFlags):
    """Without the flags that have no meaning for two cuts."""

    constraints: ClassVar[None] = None  # type: ignore[misc]
    average: ClassVar[None] = None  # type: ignore[misc]
    group: str | None = option("--group COLUMN", "Each row's patient or customer.")


def triage(
    file: File,
    *,
    label: list[str] | None = option("--label COLUMN", "The true classes."),
    score: list[str] | None = SCORE,
    rule_out: list[str] | None = option(
        "--rule-out CONSTRAINT", 'For ruling out, such as "sensitivity>=0.98". May be repeated.'
    ),
    rule_in: list[str] | None = option(
        "--rule-in CONSTRAINT", 'For ruling in, such as "precision>=0.9". May be repeated.'
    ),
    guarantee: bool = GUARANTEE,
    max_undecided: float | None = option(
        "--max-undecided SHARE", "Instead, the best metric with at most this share reviewed."
    ),
    undecided_label: str = option("--undecided-label VALUE", "The third outcome.", "undecided"),
    measuring: _TriageFlags,
    joining: LateLabelFlags,
    pos_label: str | None = POSITIVE,
    direction: str | None = option(
        "--direction SIDE", "Rule in higher scores (the default), or lower ones."
    ),
    prevalence_from: str | None = PREVALENCE_FROM,
    out: Path | None = option("--out FILE", "Save the rule, as JSON."),
    showing: OutputFlags,
    reading: InputFlags,
) -> None:
    """Choose two cuts that rule rows out and in, and leave the rest undecided.

    \b
    Examples:
      phicut triage scores.csv --rule-out "sensitivity>=0.98" --rule-in "precision>=0.9"
      phicut triage payments.csv --label fraud --score risk --max-undecided 0.05 --out rule.json
    """
    from phicut._triage.triage import triage_columns

    check_outputs({"rule": out, "page": showing.report}, [file, prevalence_from, *joining.files])
    for flag, names in (("--label", label), ("--score", score)):
        if names and len(names) > 1:
            raise InputError(f"Triage takes one {flag}, not {listed(names)}. Run it for each.")
    own = {"pos_label": pos_label, "direction": direction, "guarantee": guarantee}
    options = joining.offered(measuring.options(prevalence_from=prevalence_from, **own))
    table = joining.open(file, reading, measuring, label or (), score or (), pos_label)
    taken = [*measuring.columns, joining.id]
    labels = choosing.label_columns(table, label, [*(score or ()), *taken])[:1]
    scores = [choosing.score_column(table, score, [*labels, *taken])]
    columns = with_chances(measuring.columns_with(labels, scores), draw_of(table))
    if prevalence_from is not None:
        field = reading.open(prevalence_from, scores)
        options = replace(options, prevalence=field_prevalence(table, columns, field, options))
    asked = rule_out, rule_in, max_undecided, from_text(undecided_label)
    result = triage_columns(columns, table, options, *asked)
    showing.present(result, table.notes(), out, **joining.counts(table))
