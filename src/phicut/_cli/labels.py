"""``--labels``: files of labels that came later than the scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from phicut._cli import choosing
from phicut._cli.options import InputFlags, LabellingFlags, option, switch
from phicut._data.request import ROW, Columns, refuse_chosen_rows
from phicut._errors import InputError, listed, refuse_options
from phicut._labels import Label
from phicut._stats.options import Options

if TYPE_CHECKING:
    from phicut._data.sampled import SampledTable
    from phicut._data.table import Table
    from phicut._stats.sampling import Draw


@dataclass(frozen=True)
class LateLabelFlags:
    """Where the labels are, if they are not beside the scores."""

    label_files: list[str] | None = option(
        "--labels FILE",
        "Labels that came later: a file from sample, or one matched by --id. May be repeated.",
    )
    id: str | None = option("--id COLUMN", "What names each row, in the scores and in --labels.")
    unlisted_negative: bool = switch(
        "--unlisted-negative", "Rows that --labels does not list are negative, as for chargebacks."
    )

    def __post_init__(self) -> None:
        if not self.label_files and (self.id is not None or self.unlisted_negative):
            flag = "--id" if self.id is not None else "--unlisted-negative"
            raise InputError(f"{flag} needs --labels, the file of labels to match with the scores.")

    @property
    def files(self) -> list[str]:
        return self.label_files or []

    def offered(self, options: Options) -> Options:
        """With the flag that could still give a row its missing label."""
        if self.unlisted_negative:
            return options
        return options.offering("unlisted_negative" if self.files else "labels")

    def open(
        self,
        file: str,
        reading: InputFlags,
        measuring: LabellingFlags,
        labels: Sequence[str],
        scores: Sequence[str],
        positive: Label = None,
        negative: Label = None,
    ) -> "Table":
        """The table of scores, with the labels joined to it. The columns are those named so far."""
        from phicut._data.late_labels import LabelFiles, LabelledTable
        from phicut._data.sheets import is_sheet

        if not self.files:
            table = reading.open(file, [*labels, *scores])
            refuse_chosen_rows(table.name, table.columns)
            return table
        tables = open_label_files(self.files, file, reading, self.id or ROW)
        designs = {name: getattr(measuring, name) for name in ("partial_labels", "label_chance")}
        if any(map(is_sheet, tables)):
            refuse_options(
                "files from phicut sample, which name their rows and their chances",
                **designs,
                id=self.id,
                unlisted_negative=self.unlisted_negative,
                follow_up=measuring.follow_up,
            )
            return with_sheets(reading.open(file, scores), tables, labels, positive)
        if self.id is None:
            base = reading.open(file, scores)
            refuse_chosen_rows(base.name, base.columns)  # as when the two files are swapped
            raise InputError(
                "--labels needs --id, the column that names each row in both files. A file from "
                f"phicut sample needs none, if it keeps its column {ROW!r}."
            )
        if self.unlisted_negative:
            refuse_options("--unlisted-negative, which gives every row a label", **designs)
        base = reading.open(file, [self.id, *scores])
        refuse_chosen_rows(base.name, base.columns)
        others = [] if measuring.follow_up is None else [measuring.follow_up]
        labels = labels or _label_column(tables, [self.id, *others])
        classes = self.unlisted_negative, positive, negative
        return LabelledTable(base, LabelFiles(tables, self.id, labels, others, *classes))

    def counts(self, table: Any) -> dict[str, Any]:
        """For the JSON, of the table that `open` gave."""
        return {"late_labels": table.counts} if self.files else {}


def open_label_files(
    files: Sequence[str], scores: str, reading: InputFlags, id: str
) -> list["Table"]:
    if [scores, *files].count("-") > 1:
        raise InputError("Standard input can be only one of the files. Name the others.")
    return [_reading_of(own, scores, reading).open(own, [id]) for own in files]


def with_sheets(
    base: "Table", tables: Sequence["Table"], labels: Sequence[str], positive: Label
) -> "SampledTable":
    """The table of scores, with the labels of the files that ``sample`` wrote."""
    from phicut._data.sampled import SampledTable
    from phicut._data.sheets import Sheets, is_sheet

    refuse_chosen_rows(base.name, base.columns)
    for table in (table for table in tables if not is_sheet(table)):
        raise InputError(
            f"{table.name} has no column {ROW!r}, so it is not from phicut sample, and nothing "
            "says why its rows have a label. Leave it out, or restore the columns that it had."
        )
    if len(labels) > 1:
        raise InputError(f"A sampling is for one label, not {listed(labels)}. Give one --label.")
    sheets = Sheets.of(tables)
    return SampledTable(base, sheets, labels[0] if labels else sheets.record.label, positive)


def draw_of(table: "Table") -> "Draw | None":
    """The sampling that chose which of the table's rows have a label, if one did."""
    from phicut._data.sampled import SampledTable

    return table.draw if isinstance(table, SampledTable) else None


def with_chances(columns: Columns, draw: "Draw | None") -> Columns:
    return columns if draw is None else columns.adding(label_chance=draw)


def _reading_of(path: str, scores: str, reading: InputFlags) -> InputFlags:
    """The flags describe the file of scores, and those for its kind suit another of that kind."""
    shared = ["missing"]
    if Path(path).suffix.lower() == Path(scores).suffix.lower():
        shared += ["delimiter", "decimal", "encoding", "no_quotes"]
    unset: dict[str, Any] = dict.fromkeys(vars(reading)) | {"no_quotes": False}
    return InputFlags(**unset | {name: getattr(reading, name) for name in shared})


def _label_column(tables: Sequence["Table"], taken: Sequence[str]) -> list[str]:
    """Where none was named. A bare list of ids has no name for it."""
    for table in tables:
        own = [name for name in taken if table.has(name)]
        others = choosing.free(table, own)
        if others and not table.headless:
            found = others if len(others) == 1 else choosing.two_valued(table, own)
            if len(found) != 1:
                raise InputError(
                    f"Name the label column with --label. The columns of {table.name} are "
                    f"{listed(table.columns, 25)}."
                )
            return found
    return ["label"]
