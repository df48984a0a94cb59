"""Excel workbooks, read by openpyxl."""

import contextlib
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO
from zipfile import ZipFile

from phicut._data.formats.file import XLSX_PART, InputFile
from phicut._data.formats.packing import open_zip, pieces
from phicut._data.formats.spreadsheet import (
    Book,
    Merged,
    Spreadsheet,
    as_shown,
    check_cells,
    damaged,
)
from phicut._data.formats.xlsx_writing import copy_with_cells, part_of, write_workbook
from phicut._data.table import Decide, Format, ReadOptions
from phicut._errors import InputError, as_input_error

_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_FORMULA_ENDS = (b"</f>", b":f>")
_AWAITS_COMPUTING = re.compile(rb"""fullCalcOnLoad=["'](1|true)""")
# Other files that are packed as a workbook is, by what their lists of parts hold.
_UNREAD = {
    b"purl.oclc.org/ooxml": "a Strict Open XML workbook",
    b"workbook.bin": "a binary workbook (xlsb)",
    b"word/document": "a Word document",
    b"ppt/presentation": "a PowerPoint presentation",
}
_TAG_BYTES = 256  # more than any tag that is sought takes


class _XlsxBook(Book):
    def __init__(self, file: InputFile, archive: ZipFile, stack: contextlib.ExitStack) -> None:
        self.file, self.archive, self.stack = file, archive, stack
        with archive.open("_rels/.rels") as part:
            links = next(pieces(part), b"")
        if kind := next((kind for mark, kind in _UNREAD.items() if mark in links), None):
            remedy = "Save the table as an ordinary Excel Workbook (.xlsx), or as CSV."
            raise InputError(f"{file.name} is {kind}, which phicut does not read. {remedy}")
        self.sheets = self._load(data_only=True)
        self.titles = list(self.sheets)
        self.has_formulas = False

    def _load(self, *, data_only: bool) -> dict[str, Any]:
        import openpyxl

        opened = self.stack.enter_context(self.file.open())
        with as_input_error(lambda error: damaged(self.file.name, error)):
            book = openpyxl.load_workbook(opened, read_only=True, data_only=data_only)
        self.stack.callback(book.close)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # which a file may state wrongly
        return {sheet.title: sheet for sheet in book.worksheets}

    def rows(self, title: str) -> Iterator[Sequence[Any]]:
        for row in self.sheets[title].iter_rows():
            yield [
                as_shown(c.value, c.number_format) if type(c.value) is int else c.value for c in row
            ]

    def merged(self, title: str) -> Sequence[Merged]:
        """openpyxl gives these only with every cell in memory, so the sheet's XML is searched.

        The same pass sees whether there are formulas, and refuses a vast sheet in seconds.
        """
        from openpyxl.utils import range_boundaries

        found: dict[bytes, None] = {}
        cells, before = 0, b""
        with self.archive.open(part_of(self.archive, title)) as part:
            for piece in pieces(part):
                check_cells(self.file.name, cells := cells + piece.count(b"</c>"))
                text, before = before + piece, piece[-_TAG_BYTES:]
                self.has_formulas |= any(end in text for end in _FORMULA_ENDS)
                if b"mergeCell" in text:
                    # A range at the very end may be cut short, and comes again in the next piece.
                    whole = (m[1] for m in _MERGED.finditer(text) if m.end() < len(text))
                    found |= dict.fromkeys(whole)
        return [Merged(*range_boundaries(cells.decode())) for cells in found]

    def uncomputed(self, title: str) -> Iterator[tuple[int, int]]:
        """openpyxl stores no result. XlsxWriter stores 0, and asks for all to be computed."""
        if not self.has_formulas:
            return
        zeros: dict[int, list[int]] = {}
        computed = set()
        formulas = self._load(data_only=False)[title]
        for typed, stored in zip(formulas.iter_rows(), self.sheets[title].iter_rows(), strict=True):
            for formula, result in zip(typed, stored, strict=True):
                if formula.data_type != "f":
                    continue
                if result.value is None and result.data_type == "n":
                    yield formula.row, formula.column
                elif result.value == 0 or (result.is_date and str(result.value) == "00:00:00"):
                    zeros.setdefault(formula.column, []).append(formula.row)
                else:
                    computed.add(formula.column)
        settings = (name for name in self.archive.namelist() if name.endswith("workbook.xml"))
        if any(_AWAITS_COMPUTING.search(self.archive.read(name)) for name in settings):
            yield from ((row, at) for at in zeros.keys() - computed for row in zeros[at])


class Workbook(Spreadsheet):
    """A sheet's table, which can be copied with all else that the workbook holds."""

    file: InputFile

    def __init__(self, file: InputFile, options: ReadOptions) -> None:
        with contextlib.ExitStack() as stack, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles that it skips
            archive = stack.enter_context(open_zip(file.path, file.name))
            super().__init__(_XlsxBook(file, archive, stack), file.name, options)
        self.file = file

    def copy_adding(self, out: BinaryIO, needed: Sequence[str], decide: Decide) -> None:
        added = self.decided(needed, decide)
        rows = dict(zip(self.lines, added.iter_rows(), strict=True))
        if self.layout.header is not None:
            rows[self.layout.header.first] = tuple(added.columns)
        with open_zip(self.file.path, self.file.name) as source:
            copy_with_cells(source, self.sheet, rows, out)


XLSX = Format(
    "xlsx",
    recognises=lambda file: XLSX_PART in file.members,
    open=Workbook,
    options=("header_line", "sheet"),
    suffixes=(".xlsx",),
    write=lambda frames, out, _: write_workbook(frames, out),
    copied=True,
)
