"""Writing a table as a new workbook, or copying a workbook with more cells."""

import datetime
import io
import itertools
import posixpath
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import Any, BinaryIO
from xml.etree import ElementTree

import polars as pl

from phicut import _files
from phicut._data.request import ROW, WORKSHEET
from phicut._data.table import Table
from phicut._errors import InputError, excerpt
from phicut._labels import from_text

_SHEET_ROWS, _SHEET_COLUMNS = 2**20, 2**14  # Excel's own limits
_SHEET = "xl/worksheets/sheet1.xml"
_ROW = re.compile(r"<((?:\w+:)?)row\b([^>]*?)(?:/>|>(.*?)</\1row>)", re.DOTALL)
_CELL = re.compile(r"<((?:\w+:)?)c\b([^>]*?)(?:/>|>(.*?)</\1c>)", re.DOTALL)
_PLACE = re.compile(r"""\br=["']([A-Z]*)(\d+)""")
_LONGEST_TEXT = 32_767  # Excel's limit, in UTF-16 units
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# Excel reads _x0041_ as "A", and not all readers undo its escape for that. Parted into two runs
# of text, it is the same to all.
_WITHIN_ESCAPE = re.compile(r"(?<=_x)(?=[0-9A-Fa-f]{4}_)")
_FIRST_DAY, _EPOCH = datetime.datetime(1900, 3, 1), datetime.datetime(1899, 12, 30)
_DATE_STYLE, _DATETIME_STYLE = 1, 2  # their places among a new workbook's styles


def count_for_sheet(table: Table) -> None:
    """Refuse too many rows before any is decided or written."""
    for start, frame in table.numbered(table.columns[:1]):
        if start + frame.height >= _SHEET_ROWS:
            raise _too_large(f"{_SHEET_ROWS - 1:,} rows under its header")


def write_workbook(frames: Iterator[pl.DataFrame], out: BinaryIO) -> None:
    """openpyxl makes all but the cells, since it would round numbers and cut text in silence."""
    first = next(frames)
    frames, title = itertools.chain([first], frames), WORKSHEET if ROW in first else "Sheet"
    with _blank_workbook(title) as blank, zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as book:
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


def _blank_workbook(title: str) -> zipfile.ZipFile:
    import openpyxl

    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active.title = title
    book.active.append([datetime.date(2000, 1, 1), datetime.datetime(2000, 1, 1)])  # for the styles
    book.save(content)
    return zipfile.ZipFile(content)


def _rows_xml(frames: Iterator[pl.DataFrame]) -> Iterator[bytes]:
    from openpyxl.utils import get_column_letter

    first = next(frames)
    if first.width > _SHEET_COLUMNS:
        raise _too_large(f"{_SHEET_COLUMNS:,} columns")
    letters = [get_column_letter(at + 1) for at in range(first.width)]
    columns = (map(_values, frame) for frame in itertools.chain([first], frames))
    rows = (row for each in columns for row in zip(*each, strict=True))
    for number, row in enumerate(itertools.chain([first.columns], rows), 1):
        filled = ((at, value) for at, value in zip(letters, row, strict=True) if value is not None)
        cells = "".join(_cell_xml("", f"{at}{number}", value) for at, value in filled)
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


def own_suffix(book: zipfile.ZipFile) -> str:
    """Excel opens a workbook that may hold macros only as .xlsm, and no other as that."""
    return ".xlsm" if b"sheet.macroEnabled.main" in book.read("[Content_Types].xml") else ".xlsx"


def copy_with_cells(
    source: zipfile.ZipFile, title: str, added: Mapping[int, Sequence[Any]], out: BinaryIO
) -> None:
    """Add cells to the right of one sheet's rows.

    Its XML is edited as text, since openpyxl would drop charts, and each formula or its value.
    """
    part = part_of(source, title)
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as copy:
        for name in source.namelist():
            content = source.read(name)
            copy.writestr(name, _extended(content.decode(), added) if name == part else content)


def part_of(book: zipfile.ZipFile, title: str) -> str:
    def targets(part: str) -> dict[str, tuple[str, str]]:
        folder, name = posixpath.split(part)
        links = ElementTree.fromstring(book.read(posixpath.join(folder, "_rels", f"{name}.rels")))
        paths = (posixpath.normpath(posixpath.join(folder, x.attrib["Target"])) for x in links)
        pairs = zip(links, paths, strict=True)
        return {x.attrib["Id"]: (x.attrib["Type"], path.lstrip("/")) for x, path in pairs}

    main = next(path for kind, path in targets("").values() if kind.endswith("officeDocument"))
    sheets = ElementTree.fromstring(book.read(main)).findall("{*}sheets/{*}sheet")
    sheet = next(sheet for sheet in sheets if sheet.get("name") == title)
    return targets(main)[next(v for k, v in sheet.attrib.items() if k.endswith("}id"))][1]


def _cells(row: str | None) -> dict[int, re.Match[str]]:
    from openpyxl.utils import column_index_from_string

    cells, column = {}, 0
    for cell in _CELL.finditer(row or ""):
        place = _PLACE.search(cell[2])
        column = column_index_from_string(place[1]) if place else column + 1
        cells[column] = cell
    return cells


def _extended(sheet: str, added: Mapping[int, Sequence[Any]]) -> str:
    from openpyxl.utils import get_column_letter

    used = (at for row in _ROW.finditer(sheet) for at, cell in _cells(row[3]).items() if cell[3])
    first, number = max(used, default=0) + 1, 0
    last = first + max(map(len, added.values()), default=1) - 1
    if last > _SHEET_COLUMNS:
        raise InputError("The sheet has no room for another column. Write CSV instead.")

    def extend(row: re.Match[str]) -> str:
        nonlocal number
        number = int(place[2]) if (place := _PLACE.search(row[2])) else number + 1
        cells = {at: cell[0] for at, cell in _cells(row[3]).items()}
        for at, value in enumerate(added.get(number, ()), first):
            cells[at] = _cell_xml(row[1], f"{get_column_letter(at)}{number}", value)
        attributes = re.sub(r"""\sspans=["'][^"']*["']""", "", row[2])
        body = "".join(cells[at] for at in sorted(cells))
        return f"<{row[1]}row{attributes}>{body}</{row[1]}row>"

    sheet = _ROW.sub(extend, sheet)
    span = f"A1:{get_column_letter(last)}{max(number, 1)}"
    return re.sub(r"""(<(?:\w+:)?dimension ref=)["'][^"']*["']""", rf'\1"{span}"', sheet, count=1)


def _cell_xml(prefix: str, place: str, value: Any) -> str:
    """One cell, holding exactly its value.

    ``prefix`` is the sheet's XML namespace. What Excel would round is written as text.
    """
    if value is None:
        return f'<{prefix}c r="{place}"/>'
    if isinstance(value, bool):
        kind, number = 't="b"', float(value)
    elif isinstance(value, int | float) and abs(value) < 1e15:  # Excel shows 15 digits
        kind, number = 't="n"', value
    elif isinstance(value, datetime.date) and (days := _serial(value)) is not None:
        style = _DATETIME_STYLE if isinstance(value, datetime.datetime) else _DATE_STYLE
        kind, number = f's="{style}"', days
    else:
        text = _text_xml(prefix, place, str(value))
        return f'<{prefix}c r="{place}" t="inlineStr"><{prefix}is>{text}</{prefix}is></{prefix}c>'
    digits = repr(number).removesuffix(".0")
    return f'<{prefix}c r="{place}" {kind}><{prefix}v>{digits}</{prefix}v></{prefix}c>'


def _serial(moment: datetime.date) -> float | None:
    """Excel's count of days, if it can hold this moment: it has no zones, nor microseconds."""
    if not isinstance(moment, datetime.datetime):
        moment = datetime.datetime.combine(moment, datetime.time())
    if moment.tzinfo or moment.microsecond % 1000 or moment < _FIRST_DAY:
        return None
    return (moment - _EPOCH) / datetime.timedelta(days=1)


def _text_xml(prefix: str, place: str, text: str) -> str:
    if found := _NOT_IN_XML.search(text):
        raise InputError(
            f"A workbook cannot hold the character U+{ord(found[0]):04X} of {excerpt(text)}, for "
            f"cell {place}. Write CSV or Parquet instead."
        )
    if (length := len(text.encode("utf-16-le")) // 2) > _LONGEST_TEXT:
        raise InputError(
            f"A workbook's cell holds {_LONGEST_TEXT:,} characters, and {excerpt(text)}, for cell "
            f"{place}, has {length:,}. Write CSV or Parquet instead."
        )
    # A bare carriage return would be read as a line feed.
    pieces = (escape(piece).replace("\r", "&#13;") for piece in _WITHIN_ESCAPE.split(text))
    runs = [f'<{prefix}t xml:space="preserve">{piece}</{prefix}t>' for piece in pieces]
    return runs[0] if len(runs) == 1 else "".join(f"<{prefix}r>{run}</{prefix}r>" for run in runs)
