"""One cell of a sheet as XML, holding exactly the value that it was given."""

import datetime
import re
from html import escape
from typing import Any

from phicut._errors import InputError, excerpt

_LONGEST_TEXT = 32_767  # Excel's limit, in UTF-16 units
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# Excel reads _x0041_ as "A", and not all readers undo its escape for that. Parted into two runs
# of text, it is the same to all.
_WITHIN_ESCAPE = re.compile(r"(?<=_x)(?=[0-9A-Fa-f]{4}_)")
_FIRST_DAY, _EPOCH = datetime.datetime(1900, 3, 1), datetime.datetime(1899, 12, 30)
DATE_STYLE, DATETIME_STYLE = 1, 2  # their places among a new workbook's styles


def cell_xml(prefix: str, place: str, value: Any) -> str:
    """``prefix`` is the sheet's XML namespace. What Excel would round is written as text."""
    if value is None:
        return f'<{prefix}c r="{place}"/>'
    if isinstance(value, bool):
        kind, number = 't="b"', float(value)
    elif isinstance(value, int | float) and abs(value) < 1e15:  # Excel shows 15 digits
        kind, number = 't="n"', value
    elif isinstance(value, datetime.date) and (days := _serial(value)) is not None:
        style = DATETIME_STYLE if isinstance(value, datetime.datetime) else DATE_STYLE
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
