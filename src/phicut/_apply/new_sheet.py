"""Writing any table as a new workbook."""

import datetime
import io
import itertools
import re
import zipfile
from collections.abc import Iterator
from typing import Any, BinaryIO

import polars as pl

from phicut import _files
from phicut._apply.cells import cell_xml
from phicut._apply.sheets import SHEET_COLUMNS
from phicut._data.table import Table
from phicut._errors import InputError
from phicut._labels import from_text

_SHEET_ROWS = 2**20  # Excel's own limit
_SHEET = "xl/worksheets/sheet1.xml"


def count_for_sheet(table: Table) -> None:
    """Refuse too many rows before any is decided or written."""
    for start, frame in table.numbered(table.columns[:1]):
        if start + frame.height >= _SHEET_ROWS:
            raise _too_large(f"{_SHEET_ROWS - 1:,} rows under its header")


def write_workbook(frames: Iterator[pl.DataFrame], out: BinaryIO) -> None:
    """openpyxl makes all but the cells, since it would round numbers and cut text in silence."""
    with _blank_workbook() as blank, zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as book:
        for name in blank.namelist():
            if name != _SHEET:
                book.writestr(name, blank.read(name))
        sheet = re.sub(rb"<dimension [^>]*>", b"", blank.read(_SHEET))
        before, after = re.split(rb"(?<=<sheetData>).*(?=</sheetData>)", sheet)
        with book.open(_SHEET, "w") as part:
            size = 0
            for piece in itertools.chain([before], _rows_xml(frames), [after]):
                if (size := size + len(piece)) >= _files.MAX_UNPACKED_BYTES:
                    raise _too_large(f"{_files.MAX_UNPACKED_BYTES // 2**30} GB")
                part.write(piece)


def _blank_workbook() -> zipfile.ZipFile:
    import openpyxl

    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active.append([datetime.date(2000, 1, 1), datetime.datetime(2000, 1, 1)])  # for the styles
    book.save(content)
    return zipfile.ZipFile(content)


def _rows_xml(frames: Iterator[pl.DataFrame]) -> Iterator[bytes]:
    from openpyxl.utils import get_column_letter

    first = next(frames)
    if first.width > SHEET_COLUMNS:
        raise _too_large(f"{SHEET_COLUMNS:,} columns")
    letters = [get_column_letter(at + 1) for at in range(first.width)]
    columns = (map(_values, frame) for frame in itertools.chain([first], frames))
    rows = (row for each in columns for row in zip(*each, strict=True))
    for number, row in enumerate(itertools.chain([first.columns], rows), 1):
        filled = ((at, value) for at, value in zip(letters, row, strict=True) if value is not None)
        cells = "".join(cell_xml("", f"{at}{number}", value) for at, value in filled)
        yield f'<row r="{number}">{cells}</row>'.encode()


def _values(column: pl.Series) -> list[Any]:
    if column.dtype == pl.String:
        return [text and _as_typed(text) for text in column]
    if column.dtype in (pl.Datetime, pl.Time) and (column.dt.nanosecond() % 1000 > 0).any():
        return column.dt.to_string().to_list()  # Python's own times have no nanoseconds
    return column.to_list()


def _as_typed(text: str) -> Any:
    """Text becomes a number only if that shows as it was typed."""
    number = from_text(text)
    return number if str(number) == text else text


def _too_large(limit: str) -> InputError:
    return InputError(
        f"The table is too large for a sheet, which holds {limit}. Write CSV or Parquet instead."
    )
