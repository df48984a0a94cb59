"""Workbooks of Excel 97 to 2003, read by xlrd."""

import io
from collections.abc import Iterator, Sequence
from typing import Any

from phicut._data.formats.file import InputFile
from phicut._data.formats.spreadsheet import Book, Merged, Spreadsheet, as_shown
from phicut._data.table import Format, ReadOptions
from phicut._errors import InputError, as_input_error

MAX_BYTES = 2**28  # the file is held in memory, and a full sheet takes less


class _XlsBook(Book):
    def __init__(self, file: InputFile) -> None:
        import xlrd

        if file.path.stat().st_size > MAX_BYTES:
            limit = f"{MAX_BYTES // 2**20} MB"
            raise InputError(f"{file.name} is over the limit of {limit}. Save the sheet as CSV.")

        def unreadable(error: Exception) -> InputError:
            return InputError(
                f"{file.name} is encrypted, damaged or no workbook: {error}. "
                "Save it again with no password, or as CSV."
            )

        with as_input_error(unreadable):
            self.book = xlrd.open_workbook(
                file_contents=file.path.read_bytes(),
                logfile=io.StringIO(),  # or else it prints among the output
                formatting_info=True,
                on_demand=True,
                ragged_rows=True,
            )
        self.titles = self.book.sheet_names()

    def rows(self, title: str) -> Iterator[Sequence[Any]]:
        return (list(map(self._value, row)) for row in self.book.sheet_by_name(title).get_rows())

    def merged(self, title: str) -> Sequence[Merged]:
        blocks = self.book.sheet_by_name(title).merged_cells
        return [Merged(left + 1, top + 1, right, bottom) for top, bottom, left, right in blocks]

    def _value(self, cell: Any) -> Any:
        import xlrd

        if cell.ctype == xlrd.XL_CELL_DATE:
            moment = xlrd.xldate_as_datetime(cell.value, self.book.datemode)
            return moment.time() if 0 <= cell.value < 1 else moment
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return bool(cell.value)
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
        if cell.ctype == xlrd.XL_CELL_NUMBER and cell.value.is_integer():
            shown = self.book.format_map[self.book.xf_list[cell.xf_index].format_key]
            return as_shown(int(cell.value), shown.format_str or "General")
        return cell.value


def _open(file: InputFile, options: ReadOptions) -> Spreadsheet:
    return Spreadsheet(_XlsBook(file), file.name, options)


XLS = Format(
    "xls",
    recognises=lambda file: file.starts_with(b"\xd0\xcf\x11\xe0"),
    open=_open,
    options=("header_line", "sheet"),
)
