"""The ``phicut`` command."""

import typer

import phicut
from phicut._cli import apply, compare, evaluate, fit, monitor, plan, sample, triage, tune
from phicut._cli.console import guarded
from phicut._cli.options import with_flag_groups
from phicut._cli.repeats import StrictCommand
from phicut._search import counting

app = typer.Typer(
    name="phicut",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
_CHOOSING = compare.compare, tune.tune, triage.triage, fit.fit
for command in (
    *_CHOOSING,
    evaluate.evaluate,
    apply.apply,
    monitor.monitor,
    plan.plan,
    sample.sample,
):
    app.command(cls=StrictCommand, no_args_is_help=True)(guarded(with_flag_groups(command)))


def _show_version(asked: bool) -> None:
    if asked:
        print(f"phicut {phicut.__version__}")
        if counting.kernel is None:
            print(
                "Its compiled kernel is missing, so counting is ten times slower. To build it, "
                "install phicut again where there is a C compiler."
            )
        raise typer.Exit


@app.callback()
def overview(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Its version."),
) -> None:
    """Turn scores into the decision rule that is best for MCC, or for another metric.

    \b
    Examples:
      phicut compare scores.csv --label sick --score old --score new
      phicut tune scores.csv --label sick --score risk --out rule.json
      phicut triage scores.csv --label sick --score risk --max-undecided 0.05
      phicut fit table.csv --label sick --out model.skops
      phicut apply rule.json new.csv --out decided.csv
      phicut evaluate rule.json held_out.csv
      phicut monitor rule.json live.csv --reference held_out.csv
      phicut plan --expect sensitivity=0.8 --prevalence 0.1 --width 0.1

    The exit status is 0 on success, 2 for bad input, 3 for constraints that cannot be met or a
    check that fails.
    """


def main() -> None:
    # On Windows, Typer would turn a glob into several arguments.
    app(prog_name="phicut", windows_expand_args=False)
