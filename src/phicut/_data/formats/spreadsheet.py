"""The table in a workbook of any format: its sheet, its merged cells and its formulas."""

import bisect
import datetime
import itertools
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from phicut._data.formats.layout import (
    Layout,
    Row,
    count_footnotes,
    find_layout,
    footnotes_told,
    numeric_columns,
)
from phicut._data.formats.loaded import Loaded
from phicut._data.table import ReadOptions, folded, unnamed
from phicut._errors import InputError, as_input_error, counted, listed, refusal, unknown
from phicut._messages import Message

MAX_CELLS = 2**25  # all are held as text, and one stray cell can make a sheet span far more
_SAMPLE_ROWS = 200  # in which the header is sought: more than any title takes


class Merged(NamedTuple):
    """A block of cells that shows one value. Its ends are inside it, and count from 1."""

    left: int
    top: int
    right: int
    bottom: int


class Book(ABC):
    """An open workbook, as one library reads it."""

    titles: Sequence[str]

    @abstractmethod
    def rows(self, title: str) -> Iterator[Sequence[Any]]:
        """The values of every row, from the cell A1 on."""

    @abstractmethod
    def merged(self, title: str) -> Sequence[Merged]: ...

    def uncomputed(self, title: str) -> Iterable[tuple[int, int]]:
        """The row and column, from 1, of each formula for which no result is stored."""
        return ()


def damaged(name: str, error: BaseException) -> InputError:
    cause = str(error).partition("\n")[0]
    return InputError(f"Cannot read the workbook {name}: {cause}. Open it and save it again.")


def check_cells(name: str, cells: int, most: int | None = None) -> None:
    if cells > (most := most or MAX_CELLS):
        raise InputError(
            f"A sheet of {name} spans over the limit of {most:,} cells. "
            "Delete any stray cell far from the table, or save the sheet as CSV."
        )


class Spreadsheet(Loaded):
    """The table on one sheet of a workbook."""

    unit = "row"
    on_missing = Message(
        "{} A formula has no value until a spreadsheet program has saved it.", Loaded.on_missing
    )

    def __init__(self, book: Book, file_name: str, options: ReadOptions) -> None:
        self.file_name, self.options = file_name, options
        with as_input_error(lambda error: damaged(file_name, error)):
            self.sheet = self._choose(book)
            merged = book.merged(self.sheet)
            records = list(self._records(book, self.sheet))
            uncomputed = list(book.uncomputed(self.sheet))
        name = f"sheet {self.sheet!r} of {file_name}"
        width = max((len(record.cells) for record in records), default=0)
        check_cells(file_name, width * len(records))
        for record in records:
            record.cells.extend([""] * (width - len(record.cells)))
        self._spread(merged, records)
        # A table need not start in column A.
        margin = min((next(i for i, c in enumerate(r.cells) if c) for r in records), default=0)
        records = [record._replace(cells=record.cells[margin:]) for record in records]
        head = records[: _SAMPLE_ROWS + (options.header_line or 0)]
        self.layout = layout = _layout(head, merged, options, name)
        body = [record for record in records if record.first >= layout.first_line]
        columns = [*layout.columns, *map(unnamed, range(len(layout.columns), width - margin))]
        end = len(body) - count_footnotes(body, len(columns), numeric_columns(body), body[:1])
        body, notes = body[:end], body[end:]
        self._spread(merged, body, across=True, margin=margin)
        cells = [[record.cells[at] or None for record in body] for at in range(len(columns))]
        super().__init__(name, columns, options, cells, [record.first for record in body])
        self.headless = layout.header is None
        self.uncomputed: dict[int, list[int]] = {}  # the rows, by the column's place
        for row, column in uncomputed:
            if body and layout.first_line <= row <= body[-1].first:
                self.uncomputed.setdefault(column - 1 - margin, []).append(row)
        if len(book.titles) > 1 and options.sheet is None:
            self.guess("the other sheets left out ({sheet})")
        self.guesses |= dict.fromkeys(layout.guesses)
        if body and any(block.top >= layout.first_line for block in merged):
            self.guess("a merged cell's value in each cell that it covers")
        if notes:
            self.guess("{}", footnotes_told(notes))

    def frames(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        for name in names:
            if rows := self.uncomputed.get(self.places[name]):
                raise InputError(
                    f"Column {name!r} has {counted(len(rows), 'formula')} whose result was never "
                    f"computed, first at row {rows[0]:,} of {self.name}. Open the workbook in a "
                    "spreadsheet program, recalculate it and save it, or write values instead."
                )
        return super().frames(names, numeric)

    def _choose(self, book: Book) -> str:
        if (wanted := self.options.sheet) is not None:
            named = [title for title in book.titles if folded(title) == folded(wanted)]
            if not named and wanted.isdecimal():
                named = list(book.titles)[int(wanted) - 1 : int(wanted)]
            if not named:
                raise unknown("sheet", wanted, book.titles)
            return named[0]
        heads = {t: list(itertools.islice(self._records(book, t), 30)) for t in book.titles}
        filled = [title for title, head in heads.items() if head] or list(book.titles)[:1]
        tables = [t for t in filled if sum(record.filled > 1 for record in heads[t]) > 1] or filled
        expected = set(map(folded, self.options.expected))
        found = {
            title: max((len(expected & {*map(folded, r.cells)}) for r in heads[title]), default=0)
            for title in tables
        }
        candidates = [title for title in tables if found[title] == max(found.values())]
        if len(candidates) != 1:
            cause = f"{self.file_name} has a table on each of the sheets {listed(candidates)}."
            raise refusal(cause, "Name one with {sheet}.")
        return candidates[0]

    def _records(self, book: Book, title: str) -> Iterator[Row]:
        decimal, seen = self.options.decimal or ".", 0
        for row, values in enumerate(book.rows(title), 1):
            # An empty row counts too, since walking over it takes time.
            check_cells(self.file_name, seen := seen + (len(values) or 16))
            cells = ["" if value is None else _as_text(value, decimal) for value in values]
            while cells and not cells[-1].strip():
                cells.pop()
            if cells:
                yield Row(row, row, cells)

    def _spread(
        self, merged: Sequence[Merged], records: list[Row], *, across: bool = False, margin: int = 0
    ) -> None:
        """Copy each block's value down its first column, or else across its rows.

        Rows with nothing else in them stay as they are: they are headings, or no rows at all.
        """
        numbers, seen = [record.first for record in records], 0
        for left, top, right, bottom in merged:
            rows = records[bisect.bisect_left(numbers, top) : bisect.bisect_right(numbers, bottom)]
            at = left - 1 - margin
            if not rows or rows[0].first != top or not 0 <= at < len(rows[0].cells):
                continue
            check_cells(self.file_name, seen := seen + len(rows) * (right - left + 1))
            value = rows[0].cells[at]
            for row in rows:
                if not across:
                    row.cells[at] = value or row.cells[at]
                elif right > left and row.filled > 1:
                    row.cells[at : right - margin] = [value] * len(row.cells[at : right - margin])


def _layout(head: list[Row], merged: Sequence[Merged], options: ReadOptions, name: str) -> Layout:
    """Where headings are merged over several rows, the lowest of those has the columns' names."""
    layout = find_layout(head, options, name)
    if (header := layout.header) is None:
        return layout
    end = max((block.bottom for block in merged if block.top <= header.first), default=0)
    if not (lower := [record for record in head if header.first < record.first <= end]):
        return layout
    columns = zip(*(record.cells for record in [header, *lower]), strict=True)
    names = [next(filter(str.strip, reversed(column)), "") for column in columns]
    lowest = lower[-1]._replace(cells=names)
    rest = [record for record in head if record.first > end]
    layout = find_layout([lowest, *rest], replace(options, header_line=lowest.first), name)
    merging = f"a header that is merged down to row {lowest.first}"
    return layout._replace(guesses=[merging, *layout.guesses])


def _as_text(value: Any, decimal: str) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value)


def as_shown(value: Any, number_format: str) -> Any:
    """A code that is shown with leading zeros keeps them."""
    if type(value) is int and not number_format.strip("0"):
        return str(value).zfill(len(number_format))
    return value
