"""A table of scores with the labels of the sheets that ``sample`` wrote for it."""

import contextlib
import copy
from collections.abc import Iterator

import polars as pl

from phicut._data.cells.columns import NumberColumn
from phicut._data.joining import JoinedTable, LateColumn, label_text
from phicut._data.request import ROW
from phicut._data.sheets import Sheets
from phicut._data.table import CopiedScores, Table
from phicut._errors import InputError, counted, excerpt
from phicut._labels import Label, loose_key
from phicut._messages import Message
from phicut._stats.sampling import Draw

# The ways to say no and yes, which differ between people and between spreadsheets.
_ANSWERS = ("0", "1"), ("no", "yes"), ("false", "true"), ("negative", "positive"), ("n", "y")
_IS_YES = {loose_key(word): word == pair[1] for pair in _ANSWERS for word in pair}


class SampledTable(JoinedTable):
    """Its labels are the sheets' alone, since nothing says why any other row has one."""

    on_missing = Message("Leave those rows out with {drop_missing}.")

    def __init__(self, base: Table, sheets: Sheets, label: str, positive: Label) -> None:
        name = base.find(label) if base.has(label) else label
        if name == sheets.record.score:
            template = "{!r} holds the scores. Give {label!s} {}."
            raise InputError(Message(template, name, sheets.record.label))
        super().__init__(base, sheets.tables, [name])
        self.sheets, self.draw = sheets, Draw.from_dict(sheets.record.sampling)
        self.labels, self._called = [name], " and ".join(table.name for table in self.tables)
        self.drawn_by = sheets.record.score
        self.copied_scores = list(_copied_scores(sheets))
        entries = pl.concat([self._entries(at, label) for at in range(len(self.tables))])
        entries = entries.with_columns(_spelled_alike(entries["cell"], positive))
        self._check_each_round_has_labels(entries)
        entries = self._one_for_each_row(name, entries)
        self._late = {name: LateColumn.of(entries)}
        asked, labelled = self.draw.n_asked, entries["cell"].count()
        self.counts = {"n_ids": labelled, "n_matched": labelled, "n_unmatched": 0}
        self.counts["n_blank"] = asked - labelled
        if absent := asked - entries.height:
            self.remark(
                f"Counted as blank: {counted(absent, 'row')} that sample asked for, deleted from "
                f"{self._called}."
            )

    def _entries(self, file: int, label: str) -> pl.DataFrame:
        table, places = self.tables[file], self.sheets.places[file]
        if not table.has(label):
            template = (
                "{} has no column {!r}. Name its labels with {label}, or rename their column."
            )
            raise InputError(Message(template, table.name, label))
        name = table.find(label)
        cells = label_text(table, table.whole([name]), name)
        entries = places.with_columns(cells, file=file).with_row_index("place")
        for entry in entries.filter(pl.col("id").is_null()).drop_nulls("cell").to_dicts():
            raise InputError(
                f"The label {excerpt(entry['cell'])} at {table.locate(entry['place'])} has nothing "
                f"in column {ROW!r}. Restore that cell or, if sample did not choose the row, "
                "delete it."
            )
        return entries.drop_nulls("row")

    def _check_each_round_has_labels(self, entries: pl.DataFrame) -> None:
        filled = entries.drop_nulls("cell")["round"].unique().implode()
        for entry in entries.filter(~pl.col("round").is_in(filled)).head(1).to_dicts():
            raise InputError(
                f"Round {entry['round'] + 1}, in {self.tables[entry['file']].name}, has no labels. "
                f"Fill in its column {self.labels[0]!r}, and save the file."
            )

    def _filled(self, name: str, frame: pl.DataFrame, start: int) -> pl.Series:
        if name in self.base.places and label_text(self.base, frame, name).count():
            self.remark(unused_labels(self.base, name))
        return super()._filled(name, frame, start)


def _copied_scores(sheets: Sheets) -> Iterator[CopiedScores]:
    """By round, since each may have been rounded in its own way. They need not be legible."""
    for table, places in zip(sheets.tables, sheets.places, strict=True):
        with contextlib.suppress(InputError):
            name, own = table.find(sheets.record.score), copy.copy(table)
            own.guesses, own.remarks = {}, {}  # which are of no concern for this column
            scores = NumberColumn(own, name).read_floats(own.whole([name]), 0)
            named = places.with_columns(score=scores).drop_nulls().drop_nans().sort("row")
            for rows in named.partition_by("round"):
                yield CopiedScores(table.name, rows["row"].to_numpy(), rows["score"].to_numpy())


def unused_labels(table: Table, name: str) -> str:
    return (
        f"The labels in column {name!r} of {table.name} are not used, since sample did not choose "
        "their rows."
    )


def _spelled_alike(cells: pl.Series, positive: Label) -> pl.Series:
    """With one spelling of yes and no: that of the positive class, or else the first that came."""
    answers = [c for c in cells.drop_nulls().unique(maintain_order=True) if loose_key(c) in _IS_YES]
    spelled = [str(word).strip().casefold() for word in (positive, *answers)]
    # Unless it is named, y is no positive class.
    pairs = _ANSWERS[:-1] if positive is None else _ANSWERS
    pair = next((pair for word in spelled for pair in pairs if word in pair), _ANSWERS[0])
    return cells.replace({cell: pair[_IS_YES[loose_key(cell)]] for cell in answers})
