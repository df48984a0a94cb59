"""Options that several commands share."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from phicut._errors import check_choice

if TYPE_CHECKING:
    from phicut._sources.table import Table


def option(flag: str, metavar: str | None, text: str, **more: Any) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, **more)


File = Annotated[str, typer.Argument(metavar="FILE", help="A table, or - for standard input.")]
Saved = Annotated[Path, typer.Argument(metavar="RULE", help="What --out saved.")]
Label = Annotated[str | None, option("--label", "COLUMN", "The column of true classes.")]
Score = Annotated[list[str] | None, option("--score", "COLUMN", "The column of scores.")]
Positive = Annotated[
    str | None,
    option("--positive", "VALUE", "The class to flag, unless it is 1, true, yes or positive."),
]
Json = Annotated[bool, option("--json", None, "Print the result as JSON.")]


@dataclass(frozen=True)
class Measuring:
    """What is measured, on which rows."""

    metric: Annotated[
        str,
        option(
            "--metric",
            "NAME",
            "mcc, f1, fbeta:2, balanced_accuracy, youden, gmean, hmean, kappa, jaccard, accuracy, "
            "markedness, precision, recall, specificity, npv, fpr, flag_rate or cost:fp=1,fn=20.",
        ),
    ] = "mcc"
    require: Annotated[
        list[str] | None,
        option("--require", "CONSTRAINT", 'Such as "precision>=0.8". May be repeated.'),
    ] = None
    prevalence: Annotated[
        float | None, option("--prevalence", "SHARE", "The share of positives in the field.")
    ] = None
    weight: Annotated[str | None, option("--weight", "COLUMN", "The column of weights.")] = None

    def keywords(self) -> dict[str, Any]:
        return {
            "metric": self.metric,
            "constraints": self.require or (),
            "prevalence": self.prevalence,
            "sample_weight": self.weight,
        }


@dataclass(frozen=True)
class Reading:
    """Each overrides one guess about the file."""

    delimiter: Annotated[
        str | None, option("--delimiter", "CHAR", "Between cells: one character, tab or space.")
    ] = None
    decimal: Annotated[str | None, option("--decimal", "MARK", "The decimal mark: . or ,")] = None
    encoding: Annotated[str | None, option("--encoding", "NAME", "Such as utf-8 or cp1252.")] = None
    header_line: Annotated[
        int | None, option("--header-line", "N", "The line of column names; 0 for none.", min=0)
    ] = None
    missing: Annotated[
        list[str] | None,
        option(
            "--missing", "TEXT", "What means missing, instead of NA and its kin. May be repeated."
        ),
    ] = None
    drop_missing: Annotated[
        bool, option("--drop-missing", None, "Pass over rows with a missing value, and count them.")
    ] = False

    def open(self, path: str) -> "Table":
        from phicut._sources.opening import open_table
        from phicut._sources.table import ReadOptions

        if self.decimal is not None:
            check_choice("decimal mark", self.decimal, (".", ","))
        chosen: dict[str, Any] = {**vars(self), "missing": tuple(self.missing or ()) or None}
        return open_table(path, ReadOptions(**chosen))


def spread(command: Callable[..., None]) -> Callable[..., None]:
    """Give Typer each field of a dataclass parameter as an option of its own."""
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            parameters += inspect.signature(groups[name]).parameters.values()
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        built = {
            name: group(**{f.name: arguments.pop(f.name) for f in dataclasses.fields(group)})
            for name, group in groups.items()
        }
        command(**arguments, **built)

    signature = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in parameters])
    run.__dict__["__signature__"] = signature
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
