"""Weka's ARFF, dense or sparse, and KEEL's dialect of it."""

import re
from collections.abc import Iterator, Sequence
from typing import BinaryIO, NoReturn

import numpy as np
import polars as pl

from phicut._data.formats.loaded import Loaded, Sparse
from phicut._data.formats.text import Text
from phicut._data.table import Decide, Format, ReadOptions, Table, check_width, folded
from phicut._errors import InputError, counted, excerpt, listed, refusal

_QUOTED = r"""'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*\""""
_VALUE = re.compile(rf"""\s*(?:({_QUOTED})\s*|([^\s,'"][^,]*))?(,|$)""")
_SPACED_VALUE = re.compile(rf"""({_QUOTED}|[^\s,'"][^\s,]*)(?:\s*,\s*|\s+|$)""")
_ENTRY = re.compile(rf"""([0-9]{{1,9}})\s+(?:({_QUOTED})\s*|([^\s,'"][^,]*))(?:,\s*|$)""")
_COMMENT = re.compile(rf"""(?<![^\s,{{])(?:{_QUOTED})|(%)""")
_WEIGHT = re.compile(r"\{\s*((?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)\s*\}")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_NUMERIC = ("numeric", "real", "integer")
_Row = dict[int, str | None] | list[str | None]  # sparse or dense
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def is_arff(lines: Sequence[str]) -> bool:
    return any(re.match(r"@(relation|attribute)\s", x.strip(), re.IGNORECASE) for x in lines[:1])


class _Parser:
    """Reads the declarations at once. ``lines`` then yields the rows, for it to split."""

    def __init__(self, text: Text) -> None:
        self.name, self.number, self.line = text.name, 0, ""
        self.columns: list[str] = []
        self.levels: dict[int, list[str]] = {}  # of the nominal and the text columns
        self.lists: dict[str, list[str]] = {}  # KEEL's, under @input and @output
        self.lines = self._content(text)
        for line in self.lines:
            keyword, *rest = line.split(None, 1)
            if keyword.lower() == "@data" and not self.columns:
                self.refuse("comes before any @attribute")
            if keyword.lower() == "@data":
                return
            if keyword.lower() == "@attribute":
                self._declare(line)
            elif keyword.lower() in ("@input", "@inputs", "@output", "@outputs"):
                names = _split("".join(rest)) or []
                self.lists.setdefault(keyword.lower().rstrip("s"), []).extend(filter(None, names))
            elif keyword.lower() != "@relation":
                self.refuse("is no declaration, and comes before @data")
        raise InputError(f"{self.name} has no @data line. Check that the file is whole.")

    def refuse(self, cause: str) -> NoReturn:
        told = f"Line {self.number:,} of {self.name} {cause}: {excerpt(self.line)}."
        raise refusal(told, "Correct it, or give {format} if the file is not ARFF.")

    def listed(self, keyword: str) -> tuple[list[str], list[str]]:
        """The columns that a list names, and its names that are no column's."""
        known = {folded(name): name for name in self.columns} | {n: n for n in self.columns}
        given = self.lists.get(keyword, [])
        names = [part for n in given for part in ([n] if folded(n) in known else n.split())]
        found = {name: known.get(name) or known.get(folded(name)) for name in names}
        return [c for c in found.values() if c], [n for n, c in found.items() if not c]

    def values(self, line: str, wanted: int | None = None) -> list[str | None]:
        cells = _split(line)
        # Weka takes tabs and spaces for separators too, but KEEL's values may hold spaces.
        if cells is None or (len(cells) != wanted if wanted else "," not in line):
            spaced = _split_at_spaces(line.strip())
            if spaced is not None and (not cells or "," not in line or len(spaced) == wanted):
                return spaced
        if cells is None:
            self.refuse("has a quote that is not properly closed")
        return cells

    def dense_row(self, line: str) -> list[str | None]:
        cells = self.values(line, len(self.columns))
        if len(cells) != len(self.columns):
            wanted = counted(len(self.columns), "attribute")
            self.refuse(f"is ragged: it has {counted(len(cells), 'value')} for {wanted}")
        return cells

    def sparse_row(self, line: str) -> dict[int, str | None]:
        body, at = line[1:-1].strip(), 0
        row: dict[int, str | None] = {}
        while at < len(body) or not line.endswith("}"):
            found = _ENTRY.match(body, at) if line.endswith("}") else None
            if not found or int(found[1]) >= len(self.columns) or int(found[1]) in row:
                self.refuse("is not a sparse row such as {0 1.5, 3 yes}, with each attribute once")
            row[int(found[1])], at = _unquoted(found[2] or found[3]), found.end()
        return row

    def _content(self, text: Text) -> Iterator[str]:
        for self.number, line in text.lines():
            self.line = line.strip()
            if self.line and not self.line.startswith("%"):
                yield self.line

    def _declare(self, line: str) -> None:
        found = _ATTRIBUTE.fullmatch(line)
        if not found:
            self.refuse("needs a name and a type")
        kind, at = found[2], len(self.columns)
        if kind.startswith("{") and "}" in kind:
            self.levels[at] = [level or "?" for level in self.values(kind[1 : kind.rindex("}")])]
        elif kind.lower().startswith(("string", "date")):
            self.levels[at] = [""]
        elif not kind.lower().startswith(_NUMERIC):
            self.refuse("has a type other than numeric, nominal, string or date")
        self.columns.append(_unquoted(found[1]) or "?")
        check_width(self.name, len(self.columns))


def _split(line: str) -> list[str | None] | None:
    """The values between commas, or None if the quotes do not allow that."""
    if "'" not in line and '"' not in line:
        return list(map(_unquoted, line.split(",")))
    cells, at = [], 0
    while found := _VALUE.match(line, at):
        cells.append(_unquoted(found[1] or found[2] or ""))
        if not found[3]:
            return cells
        at = found.end()
    return None


def _split_at_spaces(line: str) -> list[str | None] | None:
    cells, at = [], 0
    while found := _SPACED_VALUE.match(line, at):
        cells.append(_unquoted(found[1]))
        at = found.end()
    return cells if at == len(line) else None


def _row_of(line: str) -> tuple[str, str | None]:
    """A line up to the end of its values, without a comment, and the weight that follows them."""
    if "%" in line:
        before = line[: next((m.start() for m in _COMMENT.finditer(line) if m[1]), None)]
        in_sparse_row = before.lstrip().startswith("{") and "}" not in before
        line = line if in_sparse_row else before
    line = line.rstrip()
    start = line.rfind("{")
    values = line[:start].rstrip()
    apart = values and start > 0 and line[start - 1] in " \t,}'\""
    if apart and (weight := _WEIGHT.fullmatch(line, start)):
        return values.removesuffix(",").rstrip(), weight[1]
    return line, None


def _unquoted(cell: str) -> str | None:
    cell = cell.strip()
    if cell[:1] in ("'", '"'):
        return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), cell[1:-1])
    return None if cell in ("?", "<null>", "") else cell


def _quoted(value: object) -> str:
    escapes = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r"}
    if isinstance(value, float) or value is None:
        return "?" if value is None else repr(value)
    return "'" + str(value).translate(str.maketrans(escapes)) + "'"


class _Arff(Loaded):
    """A file of dense rows."""

    mark_is_evident = True
    text: Text

    def copy_adding(self, out: BinaryIO, needed: Sequence[str], decide: Decide) -> None:
        added = self.decided(needed, decide)
        rows = dict(zip(self.lines, added.iter_rows(), strict=True))
        declared, width = False, len(self.columns) - (self.weight is not None)
        out.write(self.text.mark)
        for number, line in self.text.lines():
            body = _row_of(line)[0]
            ending = line[len(line.rstrip("\r\n")) :]
            if not declared and re.match(r"\s*@(data|input|output)", line, re.IGNORECASE):
                line = "".join(_declaration(column) + (ending or "\n") for column in added) + line
                declared = True
            elif number in rows and body.lstrip().startswith("{"):
                placed = enumerate(map(_quoted, rows[number]), width)
                comma = "," if body.strip("{ }") else ""
                entries = ",".join(f"{at} {value}" for at, value in placed)
                line = body[:-1] + comma + entries + line[len(body) - 1 :]
            elif number in rows:
                separator = "," if len(_split(body) or ()) == width else " "
                cells = (separator + _quoted(value) for value in rows[number])
                line = body + "".join(cells) + line[len(body) :]
            out.write(self.text.encode(line.encode()))


class _SparseArff(_Arff, Sparse):
    """A file with at least one sparse row."""


def _declaration(column: pl.Series) -> str:
    levels = ",".join(map(_quoted, column.drop_nulls().unique().sort()))
    kind = "real" if column.dtype.is_float() else f"{{{levels}}}"
    return f"@attribute {_quoted(column.name)} {kind}"


def read_arff(text: Text, options: ReadOptions) -> Table:
    parser = _Parser(text)
    rows: list[_Row] = []
    lines, weights = [], []
    for line in parser.lines:
        body, weight = _row_of(line)
        rows.append(parser.sparse_row(body) if body.startswith("{") else parser.dense_row(body))
        lines.append(parser.number)
        weights.append(weight)
    # Unless others are declared, Weka and KEEL both take the last attribute for the class.
    last = parser.columns[-1:] if len(parser.columns) - 1 in parser.levels else []
    (inputs, unknown), (outputs, _) = parser.listed("@input"), parser.listed("@output")
    unlisted = set(parser.columns) - set(inputs) if inputs and not unknown else set(outputs)
    weight_name = _add_weights(parser.columns, rows, weights) if any(weights) else None
    table: _Arff
    if any(isinstance(row, dict) for row in rows):
        values = _sparse_values(parser, rows, lines)
        table = _SparseArff(text.name, parser.columns, options, values, lines)
        table.levels = parser.levels
    else:
        cells = [[row[at] for row in rows] for at in range(len(parser.columns))]
        table = _Arff(text.name, parser.columns, options, cells, lines)
    table.text, table.labels, table.weight = text, outputs or last, weight_name
    table.not_features = unlisted
    if unknown:
        table.guess("@inputs ignored, since no attribute is called {}", listed(unknown))
    table.categories = {parser.columns[at] for at in parser.levels}
    table.numbers = set(parser.columns) - table.categories
    return table


def _add_weights(columns: list[str], rows: Sequence[_Row], weights: Sequence[str | None]) -> str:
    """Make the rows' weights one more column, and return its name. An absent weight is 1."""
    name, taken = "weight", set(map(folded, columns))
    while name in taken:
        name = f"row_{name}"
    for row, weight in zip(rows, weights, strict=True):
        if isinstance(row, dict):
            row[len(columns)] = weight or "1"
        else:
            row.append(weight or "1")
    columns.append(name)
    return name


def _sparse_values(parser: _Parser, rows: Sequence[_Row], lines: list[int]) -> tuple[object, ...]:
    """An omitted nominal value is its first level, which is at position 0."""
    known = {
        at: {v: i for i, v in enumerate(dict.fromkeys(vs))} for at, vs in parser.levels.items()
    }
    values, columns, starts = [], [], [0]
    for parser.number, row in zip(lines, rows, strict=True):
        for at, cell in row.items() if isinstance(row, dict) else enumerate(row):
            try:
                if cell is not None and at in known:
                    values.append(float(known[at].setdefault(cell, len(known[at]))))
                else:
                    values.append(np.nan if cell is None else float(cell))
            except ValueError:
                parser.line = str(cell)
                parser.refuse(f"has no number for {parser.columns[at]!r}")
            columns.append(at)
        starts.append(len(values))
    parser.levels = {at: list(levels) or [""] for at, levels in known.items()}
    return np.array(values), np.array(columns, dtype=np.int32), starts


ARFF = Format(
    "arff",
    recognises=is_arff,
    open=read_arff,
    options=("encoding",),
    suffixes=(".arff",),
    copied=True,
    kept_for=("file",),
)
