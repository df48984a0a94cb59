"""Copying a workbook, with more cells."""

import posixpath
import re
import zipfile
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO
from xml.etree import ElementTree

from phicut._apply.cells import cell_xml
from phicut._errors import InputError

SHEET_COLUMNS = 2**14  # Excel's own limit
_ROW = re.compile(r"<((?:\w+:)?)row\b([^>]*?)(?:/>|>(.*?)</\1row>)", re.DOTALL)
_CELL = re.compile(r"<((?:\w+:)?)c\b([^>]*?)(?:/>|>(.*?)</\1c>)", re.DOTALL)
_PLACE = re.compile(r"""\br=["']([A-Z]*)(\d+)""")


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
    if last > SHEET_COLUMNS:
        raise InputError("The sheet has no room for another column. Write CSV instead.")

    def extend(row: re.Match[str]) -> str:
        nonlocal number
        number = int(place[2]) if (place := _PLACE.search(row[2])) else number + 1
        cells = {at: cell[0] for at, cell in _cells(row[3]).items()}
        for at, value in enumerate(added.get(number, ()), first):
            cells[at] = cell_xml(row[1], f"{get_column_letter(at)}{number}", value)
        attributes = re.sub(r"""\sspans=["'][^"']*["']""", "", row[2])
        body = "".join(cells[at] for at in sorted(cells))
        return f"<{row[1]}row{attributes}>{body}</{row[1]}row>"

    sheet = _ROW.sub(extend, sheet)
    span = f"A1:{get_column_letter(last)}{max(number, 1)}"
    return re.sub(r"""(<(?:\w+:)?dimension ref=)["'][^"']*["']""", rf'\1"{span}"', sheet, count=1)
