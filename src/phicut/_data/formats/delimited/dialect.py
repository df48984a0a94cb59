"""Splitting lines into cells, and guessing what separates them."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import Any

from phicut._data.cells.numbers import is_blank
from phicut._data.formats.layout import Row, usual_width
from phicut._data.formats.text import MAX_LINE_BYTES
from phicut._errors import InputError
from phicut._messages import Message

# A comma comes late, since it may be a decimal mark; a space last, since text holds them.
DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "bar": "|"}
_COMMA_NUMBER = re.compile(r"\s*-?\d+(,\d+)?(e[+-]?\d+)?\s?%?\s*", re.IGNORECASE)


class OpenQuoteError(Exception):
    """The lines from this index on do not make a whole record."""

    def __init__(self, index: int, at_end: bool) -> None:
        self.index, self.at_end = index, at_end


def named_delimiter(name: str) -> str:
    delimiter = _NAMES.get(name, name)
    if len(delimiter.encode()) != 1 or delimiter in '"\r\n\0':
        template = "{delimiter} must be one character, tab or space, not {!r}."
        raise InputError(Message(template, name))
    return delimiter


def split_lines(block: bytes) -> list[str]:
    # str.splitlines would also break at form feeds and Unicode separators.
    return [line.decode() for line in block.splitlines(keepends=True)]


def records(
    lines: Sequence[str], delimiter: str, first_line: int, *, quotes: bool = True
) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    dialect: Any = {"delimiter": delimiter, "skipinitialspace": True}
    reader = csv.reader(lines, **dialect, quotechar='"' if quotes else None, strict=True)
    done = 0
    while True:
        try:
            cells = next(reader, None)
        except csv.Error as error:
            line = lines[done]
            if (
                reader.line_num > done + 1
                or line.count('"') % 2
                or "expected after" not in str(error)
            ):
                raise OpenQuoteError(done, "end of data" in str(error)) from None
            # Text or padding after a closing quote, all on one line, can be read only one way.
            cells = next(csv.reader([line], **dialect))
        if cells is None:
            return
        yield Row(first_line + done, first_line + reader.line_num - 1, cells, delimiter == " ")
        done = reader.line_num


def lenient_records(lines: Sequence[str], delimiter: str, *, quotes: bool = True) -> list[Row]:
    """For guessing: a line with a stray quote, as a title may have, is split plainly."""
    found: list[Row] = []
    start = 0
    while True:
        try:
            found.extend(records(lines[start:], delimiter, start + 1, quotes=quotes))
        except OpenQuoteError as error:
            start += error.index + 1
            found.append(Row(start, start, lines[start - 1].rstrip().split(delimiter)))
        else:
            return found


def guess_delimiter(lines: Sequence[str]) -> str:
    """The delimiter under which the most lines have the same number of cells."""
    filled = [line for line in lines if line.strip()]
    numeric = (_COMMA_NUMBER.fullmatch(line) or is_blank(line) for line in filled[1:])
    if len(filled) > 1 and "," not in filled[0] and all(numeric):
        return ";"  # one column of numbers
    agreement = {}
    for delimiter in DELIMITERS:
        found = [record for record in lenient_records(lines, delimiter) if record.filled]
        width, agreeing = usual_width(found)
        if width > 1:
            # A header may lack R's row-name column, or the rows' trailing separator.
            near = 1 < len(found[0].cells) == width - 1 and delimiter != ","
            agreement[delimiter] = (agreeing + near) / len(found)
    if not agreement:
        return ","
    best = max(agreement, key=agreement.__getitem__)
    in_header = (d for d in agreement if d != " " and d in "".join(filled[:1]))
    if best == " " and any(agreement[d] > 0.5 for d in in_header):
        del agreement[best]
    return max(agreement, key=agreement.__getitem__)
