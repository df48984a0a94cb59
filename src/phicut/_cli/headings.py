"""The headings under which ``--help`` lists a command's options."""

from typing import Any

from typer.core import TyperCommand

# Each command's first heading holds these, in this order.
_COMMON = {
    "compare": "--label --score --rule --positive --metric --require --out --report",
    "tune": "--label --score --positive --metric --require --guarantee --out --report",
    "triage": "--label --score --positive --rule-out --rule-in --guarantee --max-undecided --out "
    "--report",
    "fit": "--label --positive --model --metric --require --out --report",
    "evaluate": "--label --score --by --metric --require --check --report",
    "apply": "--score --out",
    "monitor": "--label --score --reference --period --every --check --out --report",
    "plan": "--expect --prevalence --width --require --power",
    "sample": "--score --label --rows --labels --out",
}
_HEADINGS = {
    "A pilot's columns": "--label --score",
    "Features and validation": "--feature --ignore --category --cv --time",
    "The aim": "--metric --require --guarantee --cost --average --rule --margin --tolerance "
    "--check",
    "The rule": "--positive --negative --classes --undecided-label --by --direction --method "
    "--step --calibrated --trusted",
    "A fixed capacity": "--top --per --every",
    "How the rows were sampled": "--group --weight --weight-kind --new-weight --prevalence "
    "--prevalence-from",
    "Labels that are partial or late": "--partial-labels --label-chance --labels --id "
    "--unlisted-negative",
    "An outcome that takes time": "--follow-up --horizon --censored",
    "Uncertainty": "--confidence --interval --resamples --seed",
    "Output": "--scores-out --prediction-name --score-name --rank-name --report --sql --json",
    "Reading the file": "--drop-missing --missing --format --sheet --delimiter --decimal "
    "--date-format --encoding --no-quotes --header-line",
}


class HeadedCommand(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        records = {own: own.get_help_record(ctx) for own in self.get_params(ctx)}
        shown = {own: record for own, record in records.items() if record is not None}
        left = {own.opts[0]: shown[own] for own in shown if own.param_type_name == "option"}
        sections = {"Arguments": [shown[own] for own in shown if own.param_type_name != "option"]}
        for heading, flags in {"Common options": _COMMON[str(self.name)], **_HEADINGS}.items():
            sections[heading] = [left.pop(flag) for flag in flags.split() if flag in left]
        sections["Other options"] = list(left.values())
        for heading, listed in sections.items():
            if listed:
                with formatter.section(heading):
                    formatter.write_dl(listed)
