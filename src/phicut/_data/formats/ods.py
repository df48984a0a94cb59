"""OpenDocument spreadsheets, read by python-calamine."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any
from xml.parsers import expat

from phicut._data.formats.file import ODS_PART, InputFile
from phicut._data.formats.packing import open_zip
from phicut._data.formats.spreadsheet import Book, Merged, Spreadsheet, check_cells, damaged
from phicut._data.table import Format, ReadOptions
from phicut._errors import InputError

# The library holds every sheet at once, as a full rectangle with each repeat spelled out.
MAX_CELLS = 2**23
MAX_BYTES = 2**27

_CELLS = ("table:table-cell", "table:covered-table-cell")


class _Survey:
    """Measures the sheets before they are loaded, and finds the merged cells and the codes."""

    def __init__(self, file: InputFile) -> None:
        self.name, self.title = file.name, ""
        self.merged: dict[str, list[Merged]] = defaultdict(list)
        # The numbers that are shown with leading zeros, by their rows and columns from 0.
        self.codes: dict[str, list[tuple[range, range, str]]] = defaultdict(list)
        self.number = ""  # the current cell's
        self.row = self.column = 0  # the last that the current row and cell stand for
        self.rows = self.columns = 1  # how often they are repeated
        self.width = self.cells = self.cells_before = self.characters = 0
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = self._start
        parser.CharacterDataHandler = self._text
        with open_zip(file.path, file.name) as archive, archive.open(ODS_PART) as content:
            self._check_bytes(archive.getinfo(ODS_PART).file_size)
            parser.ParseFile(content)

    def _start(self, tag: str, given: dict[str, str]) -> None:
        if tag in _CELLS:
            self.columns = int(given.get("table:number-columns-repeated", 1))
            self.column += self.columns
            self._cell(given)
        elif tag == "table:table-row":
            self.rows = int(given.get("table:number-rows-repeated", 1))
            self.row, self.column, self.columns = self.row + self.rows, 0, 1
        elif tag == "table:table":
            self.title, self.cells_before = given.get("table:name", ""), self.cells
            self.row = self.width = 0
        elif tag == "text:s":
            self._add_text(int(given.get("text:c", 1)))

    def _text(self, text: str) -> None:
        self._add_text(len(text))
        if text != self.number == text.lstrip("0") and re.fullmatch("[0-9]+", self.number):
            rows = range(self.row - self.rows, self.row)
            self.codes[self.title].append(
                (rows, range(self.column - self.columns, self.column), text)
            )

    def _cell(self, given: dict[str, str]) -> None:
        self.number = given.get("office:value", "")
        valued = any(name.startswith("office:") for name in given)
        if not valued and "table:formula" not in given:
            return
        self.width = max(self.width, self.column)
        self.cells = self.cells_before + self.row * self.width
        check_cells(self.name, self.cells, MAX_CELLS)
        self._add_text(len(given.get("office:string-value", "") + given.get("table:formula", "")))
        down = int(given.get("table:number-rows-spanned", 1)) - 1
        across = int(given.get("table:number-columns-spanned", 1)) - 1
        if down or across:
            block = Merged(self.column, self.row, self.column + across, self.row + down)
            self.merged[self.title].append(block)

    def _add_text(self, length: int) -> None:
        self.characters += length * self.rows * self.columns
        self._check_bytes(self.characters)

    def _check_bytes(self, size: int) -> None:
        if size > MAX_BYTES:
            limit = f"{MAX_BYTES // 2**20} MB"
            raise InputError(f"{self.name} unpacks to over the limit of {limit}. Save it as CSV.")


class _OdsBook(Book):
    def __init__(self, file: InputFile) -> None:
        from python_calamine import CalamineError, CalamineWorkbook

        try:
            self.survey = _Survey(file)
            with file.open() as opened:
                self.book = CalamineWorkbook.from_filelike(opened)
        except InputError:
            raise
        except (CalamineError, expat.ExpatError, ValueError) as error:
            raise damaged(file.name, error) from None
        self.titles = self.book.sheet_names

    def rows(self, title: str) -> Iterator[Sequence[Any]]:
        sheet = self.book.get_sheet_by_name(title, load_merged_cells=False)  # the survey has them
        cells = sheet.to_python(skip_empty_area=False)
        for rows, columns, code in self.survey.codes[title]:
            for row, column in itertools.product(rows, columns):
                if row < len(cells) and column < len(cells[row]):
                    cells[row][column] = code
        return iter(cells)

    def merged(self, title: str) -> Sequence[Merged]:
        return self.survey.merged[title]


def _open(file: InputFile, options: ReadOptions) -> Spreadsheet:
    return Spreadsheet(_OdsBook(file), file.name, options)


ODS = Format(
    "ods",
    recognises=lambda file: ODS_PART in file.members,
    open=_open,
    options=("header_line", "sheet"),
)
