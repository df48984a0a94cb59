"""JSON objects, one a line or in an array. Numbers are kept as typed, and read like any file's."""

import json
import re
from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from phicut._data.formats.loaded import Loaded
from phicut._data.formats.text import Text
from phicut._data.table import Decide, Format, ReadOptions, batch_rows, check_width
from phicut._errors import InputError, excerpt
from phicut._files import distinct_entries

MAX_CELLS = 2**28  # absent ones too, since they take memory once their columns are read
MAX_ARRAY_BYTES = 2**28  # an array's text is held whole
_AFTER_ITEM = re.compile(r"\s*(?:,\s*|(\]\s*\Z))")


class _Number(str):
    """A number as it was typed."""

    __slots__ = ()


def _start(lines: Sequence[str]) -> str:
    return "".join("".join(line[:1000] for line in lines[:5]).split())


_DECODER = json.JSONDecoder(
    object_pairs_hook=distinct_entries,
    parse_float=_Number,
    parse_int=_Number,
    parse_constant=_Number,
)


_Row = dict[str, str | None]


class _Objects(Loaded):
    """A column for each name that any object has. Only the cells that are given are held."""

    text: Text

    def __init__(self, text: Text, options: ReadOptions, rows: Iterable[tuple[int, _Row]]) -> None:
        self.text = text
        lines: list[int] = []
        cells: dict[str, tuple[array[int], list[str | None]]] = {}
        for number, row in rows:
            for name, value in row.items():
                if name not in cells:
                    cells[name] = array("q"), []
                places, values = cells[name]
                places.append(len(lines))
                values.append(value)
            lines.append(number)
            check_width(text.name, len(cells))
            if len(cells) * len(lines) > MAX_CELLS:
                raise InputError(
                    f"{text.name} is over the limit of {MAX_CELLS:,} cells, with {len(cells):,} "
                    "different names. Keep those that you need, or save it as Parquet."
                )
        super().__init__(text.name, list(cells), options, cells.values(), lines)

    def _stored(self, cells: Any, height: int) -> Any:
        return [(np.asarray(at), pl.Series(values=given, dtype=pl.String)) for at, given in cells]

    def frames(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        size = batch_rows(len(names))
        for start in range(0, len(self.lines), size):
            stop = min(start + size, len(self.lines))
            yield pl.DataFrame({name: self._column(name, start, stop) for name in names})

    def _column(self, name: str, start: int, stop: int) -> pl.Series:
        places, values = self.cells[self.places[name]]
        first, end = np.searchsorted(places, [start, stop]).tolist()
        given: pl.Series = values[first:end]
        if len(given) == stop - start:
            return given
        blank = given.clear(stop - start)
        return blank.scatter(places[first:end] - start, given) if len(given) else blank


class JsonArray(_Objects):
    """An array of objects, as pandas writes with ``orient="records"``."""

    unit = "object"

    def __init__(self, text: Text, options: ReadOptions) -> None:
        content = bytearray()
        for block in text.blocks():
            content += block
            if len(content) > MAX_ARRAY_BYTES:
                limit = f"the limit of {MAX_ARRAY_BYTES // 2**20} MB for a JSON array"
                raise InputError(f"{text.name} is over {limit}. Save it as JSON Lines or Parquet.")
        rows = _items(content.decode(), text.name, options.decimal or ".")
        super().__init__(text, options, enumerate(rows, 1))


class JsonLines(_Objects):
    """One object a line."""

    def __init__(self, text: Text, options: ReadOptions) -> None:
        decimal = options.decimal or "."
        filled = ((number, line) for number, line in text.lines() if line.strip())
        rows = ((n, _line(line, f"Line {n:,} of {text.name}", decimal)) for n, line in filled)
        super().__init__(text, options, rows)

    def copy_adding(self, out: BinaryIO, needed: Sequence[str], decide: Decide) -> None:
        added = self.decided(needed, decide).iter_rows(named=True)
        out.write(self.text.mark)
        for _, line in self.text.lines():
            if body := line.rstrip():
                comma = ", " if body.strip("{ \t}") else ""
                line = body[:-1] + comma + json.dumps(next(added))[1:] + line[len(body) :]
            out.write(self.text.encode(line.encode()))


def _row(entries: Any, source: str, decimal: str) -> _Row:
    """The cells of the object that was decoded from ``source``."""

    def text_of(name: str, value: Any) -> str | None:
        if isinstance(value, _Number):
            return value.replace(".", decimal)
        if value is None or isinstance(value, str):
            return value
        return json.dumps(json.loads(source)[name] if isinstance(value, list | dict) else value)

    if not isinstance(entries, dict):
        raise ValueError("it is no object")
    if "\\u" in source:
        json.dumps(entries, ensure_ascii=False).encode()  # half a surrogate pair is no text
    return {name: text_of(name, value) for name, value in entries.items()}


def _items(content: str, name: str, decimal: str) -> Iterator[_Row]:
    opening = re.match(r"\s*\[\s*", content)
    at = opening.end() if opening else 0
    try:
        while True:
            entries, end = _DECODER.raw_decode(content, at)
            if not opening or not (after := _AFTER_ITEM.match(content, end)):
                raise ValueError("no comma or final bracket follows an object")
            yield _row(entries, content[at:end], decimal)
            if after[1]:
                return
            at = after.end()
    except (ValueError, RecursionError) as error:
        line = content.count("\n", 0, at) + 1
        raise InputError(
            f"{name} is not one array of JSON objects ({getattr(error, 'msg', error)}), at line "
            f"{line:,}: {excerpt(content[at : at + 200])}. Check that the file is whole."
        ) from None


def _line(line: str, where: str, decimal: str) -> _Row:
    try:
        return _row(_DECODER.decode(line), line, decimal)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{where} is not one JSON object ({getattr(error, 'msg', error)}): "
            f"{excerpt(line.strip())}. Save the file as JSON Lines, with one row a line."
        ) from None


JSON = Format(
    "json",
    recognises=lambda lines: _start(lines).startswith('[{"'),
    open=JsonArray,
    options=("encoding",),
)
JSONL = Format(
    "jsonl",
    recognises=lambda lines: _start(lines).startswith(('{"', "{}")),
    open=JsonLines,
    options=("encoding",),
    suffixes=(".jsonl", ".ndjson"),
    write=lambda frames, out, _: out.writelines(each.write_ndjson().encode() for each in frames),
    holds=lambda kind: kind != pl.Binary,
    copied=True,
    kept_for=("file", "stdout"),
)
