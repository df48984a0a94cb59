"""The ``phicut`` command."""

from collections.abc import Callable

import typer

import phicut
from phicut._cli import apply, compare, evaluate, fit, monitor, plan, sample, triage, tune
from phicut._cli.console import guarded
from phicut._cli.headings import HeadedCommand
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


class Command(StrictCommand, HeadedCommand):
    pass


_SUMMARIES: dict[Callable[..., None], str] = {
    tune.tune: "Choose the rule, and say what it will achieve.",
    compare.compare: "Say which of several scores or rules is best.",
    triage.triage: "Choose two cuts, to rule rows out and in.",
    fit.fit: "Learn a model from a table, and tune its rule.",
    evaluate.evaluate: "Measure a rule or a model on new labelled rows.",
    apply.apply: "Decide each row of a file.",
    monitor.monitor: "Say whether a deployed rule still meets its aim.",
    plan.plan: "Find how many labelled rows a study needs.",
    sample.sample: "Choose which rows to label.",
}
for command, summary in _SUMMARIES.items():
    register = app.command(cls=Command, no_args_is_help=True, short_help=summary)
    register(guarded(with_flag_groups(command)))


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
    version: bool = typer.Option(
        False, "--version", callback=_show_version, help="Show the version and exit."
    ),
) -> None:
    """Turn scores into the decision rule that is best for MCC, or for another metric.

    \b
    Examples:
      phicut tune scores.csv --label sick --score risk --out rule.json
      phicut compare scores.csv --label sick --score old --score new
      phicut triage scores.csv --label sick --score risk --max-undecided 0.05
      phicut fit table.csv --label sick --out model.skops
      phicut evaluate rule.json held_out.csv
      phicut apply rule.json new.csv --out decided.csv
      phicut monitor rule.json live.csv
      phicut plan --expect sensitivity=0.8 --prevalence 0.1 --width 0.1
      phicut sample scores.csv --score risk --rows 200 --out to_label.csv

    The exit status is 0 on success, 2 for bad input, 3 for constraints that cannot be met or a
    check that fails.
    """


def main() -> None:
    # On Windows, Typer would turn a glob into several arguments.
    app(prog_name="phicut", windows_expand_args=False)
