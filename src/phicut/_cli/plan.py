"""``phicut plan``."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import typer

from phicut._cli import choosing
from phicut._cli.options import POSITIVE, SCORE, InputFlags, LabellingFlags, OutputFlags, option
from phicut._cli.outputs import check_outputs
from phicut._data.request import Columns
from phicut._errors import InputError, listed, refuse_options
from phicut._stats.options import Options

_PILOT = "A pilot's labels and scores, for a cut that is still to be tuned."


@dataclass(frozen=True)
class _PlanFlags(LabellingFlags):
    """Without the flags that have no meaning for a plan."""

    average: ClassVar[None] = None  # type: ignore[misc]
    n_resamples: ClassVar[int] = Options.n_resamples  # type: ignore[misc]
    metric: str | None = option(
        "--metric NAME", "By default, each one in --expect or, with a pilot, mcc."
    )
    prevalence: float | None = option(
        "--prevalence SHARE", "The share of positives in the study or, with a pilot, in the field."
    )
    # These are taken only so that they can be refused with a remedy.
    group: str | None = option("--group COLUMN", "", hidden=True)
    follow_up: str | None = option("--follow-up COLUMN", "", hidden=True)
    horizon: str | None = option("--horizon TIME", "", hidden=True)
    censored: list[str] | None = option("--censored VALUE", "", hidden=True)


@dataclass(frozen=True)
class _PlanOutput(OutputFlags):
    sql: ClassVar[None] = None  # type: ignore[misc]


def plan(
    file: Annotated[str | None, typer.Argument(metavar="[FILE]", help=_PILOT)] = None,
    *,
    expect: list[str] | None = option(
        "--expect METRIC=VALUE", "Of a fixed rule, such as sensitivity=0.9. May be repeated."
    ),
    width: float | None = option("--width NUMBER", "The interval's whole width, from end to end."),
    power: float | None = option(
        "--power SHARE", "The chance that --guarantee shows the constraints; 0.8 by default."
    ),
    label: list[str] | None = option("--label COLUMN", "The true classes."),
    score: list[str] | None = SCORE,
    measuring: _PlanFlags,
    pos_label: str | None = POSITIVE,
    direction: str | None = option(
        "--direction SIDE", "Flag higher scores (the default), lower ones, or auto."
    ),
    showing: _PlanOutput,
    reading: InputFlags,
) -> None:
    """Find how many labelled rows a study needs.

    \b
    Examples:
      phicut plan --expect sensitivity=0.8 --prevalence 0.1 --width 0.1
      phicut plan --expect sensitivity=0.93 --prevalence 0.15 --require "sensitivity>=0.85"
      phicut plan pilot.csv --label sick --score risk --metric mcc --width 0.1
    """
    from phicut._planning.plan import plan_columns

    check_outputs({"page": showing.report}, [file])
    for flag, names in (("--label", label), ("--score", score)):
        if names and len(names) > 1:
            raise InputError(f"A plan takes one {flag}, not {listed(names)}. Run it for each.")
    refuse_options("plan", horizon=measuring.horizon, censored=measuring.censored)
    options = measuring.options(pos_label=pos_label, direction=direction)
    if file is None:
        refuse_options("no pilot's file", label=label, score=score)
        table, columns = None, Columns(None, None).adding(**measuring.by_role)
    else:
        table, taken = reading.open(file, [*(label or ()), *(score or ())]), measuring.columns
        labels = choosing.label_columns(table, label, [*(score or ()), *taken])[:1]
        scores = [choosing.score_column(table, score, [*labels, *taken])]
        columns = measuring.columns_with(labels, scores)
    result = plan_columns(columns, table, options, _parse_expected(expect), width, power)
    showing.present(result, () if table is None else table.notes())


def _parse_expected(given: list[str] | None) -> dict[str, float] | None:
    expected = {}
    for text in given or ():
        name, _, value = (part.strip() for part in text.rpartition("="))
        try:
            number = float(value.removesuffix("%")) / (100 if value.endswith("%") else 1)
        except ValueError:
            name = ""
        if not name or name[-1] in "<>":
            raise InputError(f"Cannot read --expect {text}. Write it as sensitivity=0.9.")
        if name in expected:
            raise InputError(f"--expect gives {name} twice. Give it once.")
        expected[name] = number
    return expected or None
