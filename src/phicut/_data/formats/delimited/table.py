"""CSV and its kin.

Polars parses each block that is plainly one row a line. Any other block goes through the
standard library's parser, which knows the line of every row and of every fault.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import polars as pl

from phicut import _progress
from phicut._data.cells.numbers import evident_mark, is_number
from phicut._data.formats.annotations import is_dashes, may_end_in_totals
from phicut._data.formats.delimited import dialect
from phicut._data.formats.delimited.overflow import Overflow
from phicut._data.formats.delimited.sampling import SAMPLE_BYTES, FirstLines
from phicut._data.formats.delimited.writing import csv_cells, escape_formulas
from phicut._data.formats.layout import (
    Row,
    count_footnotes,
    find_layout,
    footnotes_told,
    is_comment,
    numeric_columns,
)
from phicut._data.formats.text import MAX_LINE_BYTES, Text
from phicut._data.table import Decide, Format, ReadOptions, Table
from phicut._errors import InputError, counted, excerpt, refusal
from phicut._messages import Message


class Chunk(NamedTuple):
    """Some lines of the file, and the rows that they hold."""

    text: bytes
    first_line: int
    frame: pl.DataFrame
    records: list[Row] | None  # None where each line is one row
    notes: Sequence[Row] = ()  # above or below the rows


class Delimited(Table):
    """A CSV file in any dialect, which is read block by block and never held whole."""

    text: Text
    on_unknown = Message(" If those are not the names, give {delimiter} or {header_line}.")

    def __init__(self, text: Text, options: ReadOptions) -> None:
        self.text = text
        sample = FirstLines(text, options.header_line)
        if options.delimiter is None:
            self.delimiter = sample.delimiter()
        else:
            self.delimiter = dialect.named_delimiter(options.delimiter)
        records = sample.records(self.delimiter, quotes=not options.no_quotes)
        # Elsewhere a row with one cell too many is more likely a mistake.
        like_r = self.delimiter in " \t" or all(line.startswith('"') for line in sample.lines[:2])
        self.layout = find_layout(records, options, text.name, row_names=like_r)
        super().__init__(text.name, self.layout.columns, options)
        if self.layout.header is None:
            hint = " {} seems to have no header; if it has, give {header_line}."
            self.headless, self.on_unknown = True, Message(hint, self.name)
        body = [record for record in records if record.first >= self.layout.first_line]
        some = (r.cells[:100] for r in body if r.first <= records[:50][-1].first)
        evident = options.decimal or evident_mark(cell for cells in some for cell in cells)
        # Semicolons go with decimal commas, and commas with points; a stray cell may say otherwise.
        self.mark_is_evident = evident is not None and self.delimiter + evident not in (";.", ",,")
        self.decimal = evident or (None if self.delimiter == ";" else ".")
        columns = zip(self.columns, zip(*(r.cells for r in body), strict=False), strict=False)
        self.flags = {name for name, cells in columns if set(cells) <= {"0", "1", "-1"}}
        if options.delimiter is None and self.delimiter != "," and len(self.columns) > 1:
            self.guess("{} between cells ({delimiter})", dialect.DELIMITERS[self.delimiter])
        self.guesses |= dict.fromkeys(self.layout.guesses)
        self.first_rows = body
        self.overflow = Overflow(body, len(self.columns))
        # The lines that were passed over or cut short, which each pass meets again.
        self.comments: set[int] = set()
        self.footnotes: Sequence[Row] = ()
        self.overflows = False

    def frames(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        return (block.frame for block in self._blocks(names, numeric) if block.frame.height)

    def locate(self, row: int) -> str:
        for block in self._blocks(self.columns[:1]):
            if row < block.frame.height:
                line = block.first_line + row if block.records is None else block.records[row].first
                return f"line {line:,} of {self.name}"
            row -= block.frame.height
        return f"the end of {self.name}"

    def guessed(self) -> list[str]:
        found = super().guessed()
        if self.comments:
            found.append(f"{counted(len(self.comments), 'comment')} among the rows left out")
        if self.footnotes:
            found.append(footnotes_told(self.footnotes))
        if self.overflows:
            found.append(f"the cells beyond the header as more of {self.columns[-1]!r}")
        return found

    def suits(self, suffix: str) -> bool:
        return suffix != ".tsv" or self.delimiter == "\t"

    def copy_adding(self, out: BinaryIO, needed: Sequence[str], decide: Decide) -> None:
        needed = needed or self.columns[:1]
        added = decide(self.blank(needed), 0).columns
        if self.text.encoding is None:
            # A byte far down the file may yet show how the added text must be encoded.
            for _ in self.text.blocks():
                pass
        out.write(self.text.mark)
        start, header = 0, self.layout.header
        for block in self._blocks(needed, {*needed} - self.codes if len(added) == 1 else ()):
            lines = block.text.splitlines(keepends=True)
            if block.first_line >= self.layout.first_line and block.frame.height:
                added_cells = csv_cells(decide(block.frame, start), self.delimiter, self.decimal)
                self._append(lines, block, added_cells)
                start += block.frame.height
                _progress.tick(f"Decided {start:,} rows of {self.name}")
            elif header and 0 <= header.last - block.first_line < len(lines):
                names = pl.DataFrame({name: [name] for name in added})
                titled = block._replace(records=[header])
                self._append(lines, titled, csv_cells(names, self.delimiter))
            self._pad(lines, block, len(added))
            out.write(self.text.encode(b"".join(lines)))

    @cached_property
    def _numeric(self) -> list[int]:
        return numeric_columns(self.first_rows)

    def _append(self, lines: list[bytes], block: Chunk, additions: list[bytes]) -> None:
        separator = self.delimiter.encode()
        for row, addition in enumerate(additions):
            record = None if block.records is None else block.records[row]
            if record and "".join(record.cells[len(self.columns) :]).strip():
                raise InputError(
                    f"Line {record.first:,} of {self.name} is ragged: its last column runs on, so "
                    "an added column would not line up. Quote those cells as one, or remove them."
                )
            at = row if record is None else record.last - block.first_line
            body = lines[at].rstrip(b"\r\n")
            ending = lines[at][len(body) :]
            for _ in range(0 if record is None else len(record.cells) - len(self.columns)):
                body = body.rstrip(b" ") if separator == b" " else body.rpartition(separator)[0]
            lines[at] = body + separator + addition + ending

    def _pad(self, lines: list[bytes], block: Chunk, n_added: int) -> None:
        """Give empty cells to the notes that lie in the columns. Prose stays as it is."""
        empty = self.delimiter.encode() + (b'""' if self.delimiter == " " else b"")
        for note in block.notes:
            at, lacking = note.last - block.first_line, len(self.columns) - len(note.cells)
            figures = not note.spaced and any(map(is_number, note.cells[1:]))
            if 0 <= at < len(lines) and (not lacking or figures or is_dashes(note.cells)):
                body = lines[at].rstrip(b"\r\n")
                lines[at] = body + empty * (lacking + n_added) + lines[at][len(body) :]

    def _blocks(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[Chunk]:
        wanted = {name: self.places[name] for name in names}
        line, unfinished = 1, b""
        for text in self.text.blocks():
            if line < self.layout.first_line:
                above, text = _take_lines(text, self.layout.first_line - line)
                yield Chunk(b"".join(above), line, pl.DataFrame(), [], self.layout.annotations)
                line += len(above)
            text = unfinished + text if unfinished else text
            if not text:
                continue
            doubtful = unfinished or self._may_end_in_notes(text)
            frame = None if doubtful else self._parse_plain(text, wanted, numeric)
            if frame is not None:
                yield Chunk(text, line, frame, None)
                line += frame.height
            else:
                block, n_lines = self._parse_carefully(text, line, wanted)
                unfinished, line = text[len(block.text) :], line + n_lines
                if len(unfinished) > MAX_LINE_BYTES:
                    raise self.text.line_too_long(f"The row at line {line:,}")
                yield block
        if unfinished:
            yield self._parse_carefully(unfinished, line, wanted, final=True)[0]

    def _may_end_in_notes(self, text: bytes) -> bool:
        last = text[text.rfind(b"\n", 0, -1) + 1 :].decode()
        found = dialect.lenient_records([last], self.delimiter) if "\r" not in last.rstrip() else []
        return any(may_end_in_totals(record.cells) for record in found)

    def _parse_plain(
        self, text: bytes, wanted: dict[str, int], numeric: Collection[str]
    ) -> pl.DataFrame | None:
        """Parse with Polars, or return None unless each line is surely one whole row."""
        width, separator = len(self.columns), self.delimiter.encode()
        octets = np.frombuffer(text, np.uint8)
        n_lines = _count(octets, b"\n") + (not text.endswith(b"\n"))
        lone_cr = width == 1 and text.count(b"\r") != text.count(b"\r\n")
        if lone_cr or _count(octets, separator) != n_lines * (width - 1):
            return None
        if b"#" in text and (text.startswith(b"# ") or b"\n# " in text):
            return None
        if b'"' in text and (self.options.no_quotes or b' "' in text or _count(octets, b'"') % 2):
            return None
        # Polars' own floats will do only where a point cannot be a thousands mark.
        trusted = self.decimal == "." and self.options.missing is None
        for floats in dict.fromkeys([tuple(wanted[name] for name in numeric if trusted), ()]):
            kinds = {at: pl.Int8 if self.columns[at] in self.flags else pl.Float64 for at in floats}
            schema = {str(at): kinds.get(at, pl.String) for at in range(width)}
            try:
                frame = pl.read_csv(
                    text,
                    has_header=False,
                    separator=self.delimiter,
                    schema=schema,
                    columns=sorted({*wanted.values(), width - 1}),
                )
            except pl.exceptions.PolarsError:
                continue
            if any(_has_long_numbers(frame[str(at)]) for at in floats):
                continue
            # With the separators all counted, a long row implies a short one, which ends in null.
            if frame.height != n_lines or frame[str(width - 1)].has_nulls():
                return None
            return frame.select(pl.col(str(at)).alias(name) for name, at in wanted.items())
        return None

    def _parse_carefully(
        self, text: bytes, line: int, wanted: dict[str, int], *, final: bool = False
    ) -> tuple[Chunk, int]:
        """Return the whole records at the start of the text, and how many lines they take.

        What may prove to be the end of the table is left over, unless the text is ``final``.
        """
        lines, width = dialect.split_lines(text), len(self.columns)
        rows, end, fault = [], len(lines), None
        # In one column, an empty line is an empty cell, unless only such lines follow it.
        while width == 1 and end and lines[end - 1].isspace():
            end -= 1
        quotes = not self.options.no_quotes
        try:
            for record in dialect.records(lines[:end], self.delimiter, line, quotes=quotes):
                if not "".join(record.cells).strip():
                    if width == 1:
                        rows.append(record._replace(cells=[""]))
                elif is_comment(lines[record.first - line], record, width, self._numeric):
                    self.comments.add(record.first)
                else:
                    rows.append(record)
        except dialect.OpenQuoteError as error:
            end = error.index
            if final or not error.at_end:
                fault = self._stray_quote(line + end, lines[end])
        before = Row(line - 1, line - 1, ["0"])  # stands for the last row of the block before
        n_rows = len(rows) - count_footnotes([before, *rows], width, self._numeric, self.first_rows)
        rows, notes = rows[:n_rows], rows[n_rows:]
        if final:
            end, self.footnotes = len(lines), notes
        elif notes or (rows and width > 1):
            # A gap is left over too, since it shows that what follows may be a note.
            last = rows[-1].last + 1 - line if rows else 0
            end = last if notes else min(end, max(last, end - 1))
        last_used = max(wanted.values(), default=0)
        for record in rows:
            if len(record.cells) != width or record.last > record.first:
                self._check(record, lines[record.first - line : record.last - line + 1], last_used)
        if fault:
            raise fault
        cells = {name: [row.cells[at] for row in rows] for name, at in wanted.items()}
        frame = pl.DataFrame(cells, schema=dict.fromkeys(wanted, pl.String))
        text = text if end == len(lines) else "".join(lines[:end]).encode()
        return Chunk(text, line, frame, rows, notes if final else ()), end

    def _check(self, record: Row, own: Sequence[str], last_used: int) -> None:
        """Refuse a record, whose lines are ``own``, unless its cells are in their columns."""
        width = len(self.columns)
        # A quote that joins lines which are each a whole row is surely a stray one.
        if own[1:] and width > 1 and {x.count(self.delimiter) for x in own} == {width - 1}:
            raise self._stray_quote(record.first, own[0])
        beyond = "".join(record.cells[width:]).strip()
        if beyond and self.overflow.spares(record.cells, last_used):
            self.overflows = True
        elif beyond or len(record.cells) < width:
            raise refusal(
                f"Line {record.first:,} of {self.name} is ragged: it has "
                f"{counted(len(record.cells), 'cell')} for {counted(width, 'column')}: "
                f"{excerpt(own[0].rstrip())}.",
                "Correct or remove it, or give {delimiter} or {header_line}.",
            )

    def _stray_quote(self, line: int, text: str) -> InputError:
        cause = f"Line {line:,} of {self.name} opens a quote that is not properly closed"
        remedy = "Close it, or give {no_quotes} if quotes are plain text."
        return refusal(f"{cause}: {excerpt(text.rstrip())}.", remedy)


def _take_lines(text: bytes, count: int) -> tuple[list[bytes], bytes]:
    size = SAMPLE_BYTES
    while len(lines := text[:size].splitlines(keepends=True)) <= count and size < len(text):
        size *= 4
    return lines[:count], text[sum(map(len, lines[:count])) :]


def _count(octets: np.ndarray, byte: bytes) -> int:
    step = 2**18  # the comparison's result stays in cache
    pieces = (octets[at : at + step] for at in range(0, len(octets), step))
    return sum(int(np.count_nonzero(piece == byte[0])) for piece in pieces)


def _has_long_numbers(cells: pl.Series) -> bool:
    ends: list[Any] = [cells.min(), cells.max()]
    return any(abs(end or 0) >= 2**53 for end in ends)


def _write(frames: Iterator[pl.DataFrame], out: BinaryIO, suffix: str) -> None:
    separator = "\t" if suffix == ".tsv" else ","
    for index, frame in enumerate(frames):
        out.write(frame.write_csv(include_header=index == 0, separator=separator).encode())


CSV = Format(
    "csv",
    recognises=lambda lines: False,  # it is what any other text is taken for
    open=Delimited,
    options=("encoding", "delimiter", "no_quotes", "header_line"),
    suffixes=(".csv", ".tsv", ".txt"),
    write=_write,
    escape=escape_formulas,
    copied=True,
    kept_for=("file", "stdout"),
)
