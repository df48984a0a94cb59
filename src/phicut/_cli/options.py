"""Options that several commands share."""

import contextlib
import dataclasses
import functools
import inspect
import re
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from phicut._cli.console import as_typed, show
from phicut._data.remedies import DESIGNS
from phicut._data.request import Columns
from phicut._errors import InputError, check_choice, refuse_options
from phicut._files import whole_file
from phicut._label_sets import LabelSet
from phicut._labels import from_text
from phicut._rules.sql import DIALECTS, get_dialect
from phicut._stats.options import Options
from phicut.metrics._catalog import CATALOG, WITH_PARAMETERS

if TYPE_CHECKING:
    from phicut._data.table import Table


def option(usage: str, text: str, default: Any = None, **more: Any) -> Any:
    flag, metavar = usage.split()
    return typer.Option(default, flag, metavar=metavar, help=text, **more)


def switch(flag: str, text: str) -> Any:
    return typer.Option(False, flag, help=text)


_FILE = "A table, a folder or glob of them, or - for standard input."
File = Annotated[str, typer.Argument(metavar="FILE", help=_FILE)]
_SAVED = 'A saved rule, a model from fit, or a rule such as "risk>=0.5".'
Saved = Annotated[str, typer.Argument(metavar="RULE", help=_SAVED)]
_METRICS = (
    f"One of {', '.join([*CATALOG, *WITH_PARAMETERS])}. By default, mcc, or what a saved rule was "
    "tuned for."
)
LABEL = option("--label COLUMN", "The true classes. Repeat it for several labels.")
SCORE = option("--score COLUMN", "The column of scores.")
POSITIVE = option(
    "--positive VALUE", "The class to flag, unless it is 1, true, yes or positive. May be repeated."
)
FLAGGED = option(
    "--positive VALUE", "The class that a rule written by hand flags. May be repeated."
)
NEGATIVE = option("--negative VALUE", "What a rule written by hand calls the other class.")
TRUSTED = option("--trusted TYPE", "A type in a model of your own to build. May be repeated.")
RULE_BY = option("--by COLUMN", "Each row's segment, for a rule that has segments.")
METHOD = option("--method NAME", "smooth (the default) or bagged, for new rows; exact, for these.")
GUARANTEE = switch("--guarantee", "Make the constraints hold on the population.")
PREVALENCE_FROM = option("--prevalence-from FILE", "Estimate the prevalence from unlabelled rows.")
COST = option(
    "--cost OUTCOME=AMOUNT",
    "What tp, fp, fn or tn costs: a number or a column, as in fp=20 or fn=amount. May be repeated.",
)

_NEXT_COST = re.compile(r",(?=\s*[tf][pn]\s*=)", re.IGNORECASE)  # as in --metric cost:fp=1,fn=20


@dataclass(frozen=True)
class MeasurementFlags:
    """What is measured, on which rows, and how surely."""

    metric: str | None = option("--metric NAME", _METRICS)
    constraints: list[str] | None = option(
        "--require CONSTRAINT",
        'Such as "precision>=0.8", or "recall[toxic]>=0.9" for one label. May be repeated.',
    )
    average: str | None = option("--average KIND", "Over labels or segments: macro or micro.")
    prevalence: float | None = option("--prevalence SHARE", "The share of positives in the field.")
    weight: str | None = option("--weight COLUMN", "The column of weights.")
    weight_kind: str = option(
        "--weight-kind KIND", "importance, or frequency if weights count rows.", Options.weight_kind
    )
    group: str | None = option(
        "--group COLUMN", "Each row's patient or customer, if one may have several rows."
    )
    confidence: float = option(
        "--confidence SHARE", "Of the intervals and the guarantee.", Options.confidence
    )
    n_resamples: int = option(
        "--resamples N", "Bootstrap replicates; 0 for no estimate.", Options.n_resamples
    )
    random_state: int = option("--seed N", "The same seed gives the same result.", 0)

    @property
    def by_role(self) -> dict[str, str | None]:
        """The per-row columns that these flags name."""
        return {"weights": self.weight, "groups": self.group}

    @property
    def columns(self) -> list[str | None]:
        return list(self.by_role.values())

    def columns_with(self, labels: list[str], scores: list[str]) -> Columns:
        label, score = (names[0] if len(names) == 1 else names for names in (labels, scores))
        return Columns(label, score).adding(**self.by_role)

    def options(self, **others: Any) -> Options:
        if self.weight is None and self.weight_kind == "frequency":
            raise InputError("--weight-kind describes the weights. Name them with --weight.")
        if others.get("prevalence_from") is not None:
            refuse_options("--prevalence-from", prevalence=self.prevalence)
        return Options.among(vars(self) | others)


@dataclass(frozen=True)
class FollowUpFlags(MeasurementFlags):
    """With those for an outcome that takes time."""

    follow_up: str | None = option(
        "--follow-up COLUMN", "Each row's time to its event, or to when it was last seen."
    )
    horizon: str | None = option(
        "--horizon TIME",
        "The positive class is an event by this time: a number in the unit of --follow-up or, if "
        "that holds durations, one such as 1826d or 5y.",
    )
    censored: list[str] | None = option(
        "--censored VALUE", "With --follow-up, a status that means censoring. May be repeated."
    )

    @property
    def by_role(self) -> dict[str, str | None]:
        return {**super().by_role, "follow_up": self.follow_up}

    def options(self, **others: Any) -> Options:
        censored = list(map(from_text, self.censored or ())) or None
        if self.horizon == "none":  # the labels are every row's outcome
            refuse_options("--horizon none", follow_up=self.follow_up)
        return super().options(censored=censored, **others)


@dataclass(frozen=True)
class LabellingFlags(FollowUpFlags):
    """With those for labels on only some of the rows."""

    partial_labels: bool = switch(
        "--partial-labels", "Keep the unlabelled rows: the score alone decided which have a label."
    )
    label_chance: str | None = option(
        "--label-chance COLUMN", "Keep the unlabelled rows: each row's known chance of a label."
    )

    @property
    def by_role(self) -> dict[str, str | None]:
        return {**super().by_role, "label_chance": self.label_chance}

    def options(self, **others: Any) -> Options:
        if others.get("prevalence_from") is not None:
            designs = {name: getattr(self, name) for name in DESIGNS}
            refuse_options("--prevalence-from, which needs a label for every row", **designs)
        return super().options(**others)


@dataclass(frozen=True)
class TuningFlags:
    """How the rule is chosen."""

    pos_label: str | None = POSITIVE
    method: str | None = METHOD
    direction: str | None = option(
        "--direction SIDE", "Flag higher scores (the default), lower ones, or auto."
    )
    guarantee: bool = GUARANTEE
    prevalence_from: str | None = PREVALENCE_FROM


@dataclass(frozen=True)
class OutputFlags:
    """The forms that a result is given in."""

    report: Path | None = option("--report FILE", "Write a page to hand on, such as report.html.")
    sql: str | None = option(
        "--sql DIALECT",
        f"Print the rule as SQL: {', '.join(DIALECTS)}. Names are quoted, so their case matters.",
    )
    as_json: bool = switch("--json", "Print the result as JSON.")

    def __post_init__(self) -> None:
        get_dialect(self.sql or "ansi")

    def present(
        self, result: Any, notes: Sequence[str], out: Path | None = None, **extra: Any
    ) -> None:
        """``out`` is where to save its rule, and ``extra`` is added to the JSON."""
        with self.presenting(result, notes, extra):
            if out is not None:
                result.rule.save(out)

    @contextlib.contextmanager
    def presenting(
        self,
        result: Any,
        notes: Sequence[str],
        extra: Mapping[str, Any] = {},
        told: Collection[str] = (),
    ) -> Iterator[None]:
        """Prepare every form, let the block save the result, and only then give them."""
        if self.sql is not None and "sql" not in extra:
            extra = {**extra, "sql": (result._exported() or result.rule).to_sql(dialect=self.sql)}
        with contextlib.ExitStack() as stack:
            if self.report is not None:
                command = as_typed(["phicut", *sys.argv[1:]])
                page = result._page(command, self.sql or "ansi", notes)
                stack.enter_context(whole_file(self.report, "page")).write(
                    page.encode(errors="replace")
                )
            yield
        show(result, as_json=self.as_json, notes=notes, extra=extra, told=told)


@dataclass(frozen=True)
class InputFlags:
    """Each overrides one guess about the file."""

    format: str | None = option(
        "--format NAME",
        "csv, xlsx, xls, ods, parquet, arrow, json, jsonl, arff, libsvm, spss, stata or sas.",
    )
    sheet: str | None = option("--sheet NAME", "The sheet of a workbook.")
    delimiter: str | None = option("--delimiter CHAR", "Between cells: a character, tab or space.")
    decimal: str | None = option("--decimal MARK", "The decimal mark: . or ,")
    date_format: str | None = option("--date-format CODES", "Of dates, such as %d/%m/%Y.")
    encoding: str | None = option("--encoding NAME", "Such as utf-8 or cp1252.")
    no_quotes: bool = switch("--no-quotes", "A quote is a character like any other.")
    header_line: int | None = option("--header-line N", "The line of names; 0 for none.", min=0)
    missing: list[str] | None = option(
        "--missing TEXT", "What means missing, instead of NA and its kin. May be repeated."
    )
    drop_missing: bool = switch(
        "--drop-missing",
        "Drop and count the rows with a missing value. A gap in a model's feature is filled, and "
        "its row is left in.",
    )

    def open(self, path: str, expected: Sequence[str] | None = None) -> "Table":
        from phicut._data.formats.opening import open_table
        from phicut._data.table import ReadOptions

        if self.decimal is not None:
            check_choice("decimal mark", self.decimal, (".", ","))
        chosen: dict[str, Any] = {**vars(self), "missing": tuple(self.missing or ()) or None}
        return open_table(path, ReadOptions(**chosen, expected=tuple(expected or ())))


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Give Typer each field of a dataclass parameter as an option of its own."""
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            parameters += inspect.signature(groups[name]).parameters.values()
        else:
            parameters.append(parameter)
    # The flag may be repeated, but a command is given the one class that its values make.
    positives = {"positive", "pos_label"} & {parameter.name for parameter in parameters}
    parameters = [
        p.replace(annotation=list[str] | None) if p.name in positives else p for p in parameters
    ]

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        arguments |= {name: _one_class(arguments[name]) for name in positives}
        built = {
            name: group(**{f.name: arguments.pop(f.name) for f in dataclasses.fields(group)})
            for name, group in groups.items()
        }
        command(**arguments, **built)

    signature = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in parameters])
    run.__dict__["__signature__"] = signature
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _one_class(given: list[str] | None) -> str | None:
    if not given:
        return None
    merged = LabelSet(map(from_text, given))
    return merged if len(merged.members) > 1 else given[0]


def one_by(given: list[str] | None) -> str | None:
    """Repeating it looks like a way to cross two columns, so the last must not just win."""
    if given and len(set(given)) > 1:
        raise InputError(
            "--by takes one column. For a segment for each combination, join the columns' values "
            "into one."
        )
    return given[0] if given else None


def parse_costs(given: list[str] | None) -> dict[str, float | str] | None:
    costs: dict[str, float | str] = {}
    for text in (part for each in given or () for part in _NEXT_COST.split(each)):
        role, _, cost = (part.strip() for part in text.partition("="))
        if not cost:
            raise InputError(f"Cannot read --cost {text}. Write it as fp=20 or fn=amount.")
        if (role := role.lower()) in costs:
            raise InputError(f"--cost gives {role} twice. Give each outcome one cost.")
        try:
            costs[role] = float(cost)
        except ValueError:
            costs[role] = cost
    return costs or None


def cost_columns(costs: Mapping[str, Any] | None) -> list[str]:
    return [cost for cost in (costs or {}).values() if isinstance(cost, str)]
