"""``--labels``: files of labels that came later than the scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from phicut._cli import choosing
from phicut._cli.options import InputFlags, LabellingFlags, option, switch
from phicut._errors import InputError, listed, refuse_options
from phicut._labels import Label
from phicut._stats.options import Options

if TYPE_CHECKING:
    from phicut._data.table import Table


@dataclass(frozen=True)
class LateLabelFlags:
    """Where the labels are, if they are not beside the scores."""

    label_files: list[str] | None = option(
        "--labels FILE", "A table of labels that came later, matched by --id. May be repeated."
    )
    id: str | None = option("--id COLUMN", "What names each row, in the scores and in --labels.")
    unlisted_negative: bool = switch(
        "--unlisted-negative", "Rows that --labels does not list are negative, as for chargebacks."
    )

    def __post_init__(self) -> None:
        if self.label_files and self.id is None:
            raise InputError("--labels needs --id, the column that names each row in both files.")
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
        if self.id is None:
            return reading.open(file, [*labels, *scores])
        from phicut._data.late_labels import LabelFiles, LabelledTable

        if self.unlisted_negative:
            kept = {name: getattr(measuring, name) for name in ("partial_labels", "label_chance")}
            refuse_options("--unlisted-negative, which gives every row a label", **kept)
        if [file, *self.files].count("-") > 1:
            raise InputError("Standard input can be only one of the files. Name the others.")
        base = reading.open(file, [self.id, *scores])
        tables = [_reading_of(own, file, reading).open(own, [self.id]) for own in self.files]
        others = [] if measuring.follow_up is None else [measuring.follow_up]
        labels = labels or _label_column(tables, [self.id, *others])
        classes = self.unlisted_negative, positive, negative
        return LabelledTable(base, LabelFiles(tables, self.id, labels, others, *classes))

    def counts(self, table: Any) -> dict[str, Any]:
        """For the JSON, of the table that `open` gave."""
        return {"late_labels": table.counts} if self.files else {}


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
