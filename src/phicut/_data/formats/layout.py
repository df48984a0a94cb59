"""Finding the table in a sheet of cells: its header, its width and its first row."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from phicut._data.cells.numbers import is_blank, is_number
from phicut._data.formats.annotations import is_dashes, is_spread, is_total, is_units
from phicut._data.table import ReadOptions, folded, unnamed
from phicut._errors import InputError, counted, excerpt, refusal
from phicut._messages import Message

# In "#12,…" and "#CHROM<tab>…" the mark belongs to a cell.
_COMMENT = re.compile(r"#(?!\d|[^\s,;|=:]*[\t,;|])")
_WORDS = re.compile(r"[^\W\d_]{2}.*[\s:]|\s.*[^\W\d_]{2}")
_LABELLED = re.compile(r"[*†(]|[^\W\d_][^:\d]*:(\s|$)")  # as in "* fasting" and "Source: …"
_MOST_TOTALS = 12  # lines from the end, among which a total is sought


class Row(NamedTuple):
    """The cells of one record, which may take several lines."""

    first: int  # its lines, counting from 1
    last: int
    cells: list[str]
    spaced: bool = False  # whether spaces separate them

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


class Layout(NamedTuple):
    """Where the table is among the records, and what was guessed to find it."""

    columns: list[str]
    header: Row | None
    first_line: int  # where the rows begin
    guesses: Sequence[str]
    annotations: Sequence[Row] = ()  # units and dashes, between the header and the rows


def usual_width(records: Sequence[Row]) -> tuple[int, int]:
    """The commonest number of cells, and how many records have it. Later records break ties."""
    widths = Counter(len(r.cells) for r in reversed(records) if any(map(str.strip, r.cells)))
    return widths.most_common(1)[0] if widths else (0, 0)


def find_layout(
    records: Sequence[Row], options: ReadOptions, name: str, *, row_names: bool = False
) -> Layout:
    """``row_names`` allows a first column with no heading, as R writes it."""
    records, header_line = [record for record in records if record.filled], options.header_line
    if header_line:
        records = [record for record in records if record.first >= header_line]
        if not records or records[0].first != header_line:
            raise refusal(f"Line {header_line} of {name} holds no names.", "Check {header_line}.")
    if not records:
        raise InputError(f"{name} is empty. Give a table with a header and rows.")
    expected = set(map(folded, options.expected))
    heads = (at for at, r in enumerate(records) if expected <= {*map(folded, _unmarked(r).cells)})
    named = next(heads, None) if any(not name.isdecimal() for name in expected) else None
    titles = 0 if header_line is not None else _count_titles(records) if named is None else named
    top, *body = _unmarked(records[titles]), *records[titles + 1 :]
    width = max((_used_width(record) for record in [top, *body] if _alike(record, body)), default=0)
    if header_line == 0 or (header_line is None and named is None and _is_data(top, body, name)):
        guess = Message("no header, so columns are named by number ({header_line})")
        columns = [unnamed(at) for at in range(width)]
        return Layout(columns, None, top.first, [guess] if header_line is None else [])
    names = [cell.strip() for cell in top.cells[: max(width, _used_width(top))]]
    guesses: list[str] = []
    if titles:
        guesses.append(Message("the header on line {} ({header_line})", top.first))
    annotations: list[Row] = []
    while len(annotations) < 2 and body and (kind := _annotation(body[0], body[1:])):
        annotations.append(body.pop(0))
        guesses.append(f"the {kind} under the header left out")
    uneven = any(len(record.cells) == len(top.cells) for record in body)
    if row_names and width == len(top.cells) + 1 and not uneven and _begin_with_row_names(body):
        names.insert(0, "")
        guesses.append("a first column of row names, as R writes (add a heading if it is not)")
    columns = [name or unnamed(at) for at, name in enumerate(names)]
    return Layout(columns, top, [top, *annotations][-1].last + 1, guesses, annotations)


def _annotation(record: Row, body: Sequence[Row]) -> str:
    """What a record above the rows is, if it is no row."""
    if is_dashes(record.cells):
        return "dashes"
    if any(map(is_number, record.cells)):  # as most rows show at once
        return ""
    rows = [row for row in body[:200] if not is_dashes(row.cells)]
    if is_units(record.cells, [row.cells for row in rows], numeric_columns(rows)):
        return f"units ({excerpt(next(c for c in record.cells[::-1] if not is_blank(c)))})"
    return ""


def _unmarked(record: Row) -> Row:
    """NumPy writes its header as a comment."""
    first, *rest = record.cells
    if record.spaced and first == "#" and rest:
        return record._replace(cells=rest)
    return record._replace(cells=[first.removeprefix("# "), *rest])


def _alike(record: Row, body: Sequence[Row]) -> bool:
    return not body or len(record.cells) == usual_width(body[:50])[0]


def _used_width(record: Row) -> int:
    return max(at + 1 for at, cell in enumerate(record.cells) if cell.strip())


def _begin_with_row_names(body: Sequence[Row]) -> bool:
    """R's write.table gives each row a distinct name, and no heading for them."""
    return len({record.cells[0] for record in body}) == len(body)


def _count_titles(records: Sequence[Row]) -> int:
    """How many records, such as titles and comments, come before the table."""
    typical = sorted(_used_width(record) for record in records)[len(records) // 2]
    for at, record in enumerate(records[:-1]):
        below, body = records[at + 1], records[at + 2 :]
        if record.cells[0].startswith("#") and _heads(below, body, or_comment=True):
            continue
        lone = record.filled == 1 and record.cells[0].strip() and typical > 1
        if lone and not (typical == 2 and _begin_r_table(record, records[at + 1 :])):
            continue
        if record.filled >= typical and _annotation(below, body):
            return at
        if _used_width(record) < typical - 1 or _heads(below, body):
            if any(map(is_number, record.cells[1:])) and _used_width(record) >= typical:
                return at
            continue
        return at
    return 0


def _begin_r_table(record: Row, body: Sequence[Row]) -> bool:
    return len(record.cells) == 1 and [r.cells[0] for r in body[:2]] == ["1", "2"]


def numeric_columns(body: Sequence[Row]) -> list[int]:
    """The columns that mostly hold numbers: a few cells such as ``<0.1`` must not hide one."""
    numeric = []
    for at, column in enumerate(zip(*(r.cells for r in body[:50] if _alike(r, body)), strict=True)):
        filled = [cell for cell in column if not is_blank(cell)]
        if filled and sum(map(is_number, filled)) > 0.7 * len(filled):
            numeric.append(at)
    return numeric


def _heads(record: Row, body: Sequence[Row], *, or_comment: bool = False) -> bool:
    """Whether each of its cells is a word that the column below it never holds."""
    if or_comment and record.cells[0].startswith("#"):
        return True
    if not body or not _alike(record, body) or record.filled < max(_used_width(body[0]) - 1, 2):
        return False
    if not numeric_columns(body) or any(is_number(cell) for cell in record.cells):
        return False
    return not any(
        cell.strip()
        and (is_blank(cell) or any(cell == r.cells[at] for r in body if _alike(r, body)))
        for at, cell in enumerate(record.cells[:20])
    ) and all(record.cells[at].strip() for at in numeric_columns(body) if at)


def _is_data(top: Row, body: Sequence[Row], name: str) -> bool:
    """Whether the first record is a row like the others, and so no header."""
    cells = [cell.strip() for cell in top.cells]
    numeric = [cells[at] for at in numeric_columns(body or [top]) if at < len(cells)]
    if not any(map(is_number, numeric)) or not all(is_number(c) or is_blank(c) for c in numeric):
        return False
    counting = [str(at) for at in range(len(cells))]
    if cells[0] == "" and cells[1:] == counting[:-1]:
        return False
    if cells == counting and len(cells) < 3:
        cause = f"Line {top.first} of {name} may be a row, or pandas' names for the columns."
        raise refusal(cause, "Say which with {header_line:0} (no header) or {header_line:1}.")
    # Columns named by number: by pandas, or after the classes whose scores they hold.
    words = [(at, cell) for at, cell in enumerate(cells) if not (is_number(cell) or is_blank(cell))]
    named = any(
        len(column := [r.cells[at].strip() for r in body if at < len(r.cells)]) > 2 * len({*column})
        and word not in column
        for at, word in words[:20]
    )
    return cells != counting and not (named and len(numeric) > 1 and "".join(numeric).isdecimal())


def footnotes_told(notes: Sequence[Row]) -> str:
    words = (cell.strip() for note in notes for cell in note.cells if re.search(r"[^\W\d_]", cell))
    example = next((f" ({excerpt(word)})" for word in words), "")
    return f"{counted(len(notes), 'note')} below the table left out{example}"


def may_be_comment(line: str) -> bool:
    return _COMMENT.match(line) is not None


def is_comment(line: str, record: Row, width: int, numeric: Collection[int]) -> bool:
    """A line as wide as a row is a row, unless it has no number where ``numeric`` columns do."""
    if not may_be_comment(line):
        return False
    if len(record.cells) != width:
        return True
    if not line.startswith("# "):
        return False
    prose = any(not is_blank(record.cells[at]) for at in numeric if at < width)
    wordy = prose or (bool(numeric) and record.filled == 1)
    return record.spaced or (wordy and not any(map(is_number, record.cells)))


def count_footnotes(
    records: Sequence[Row], width: int, numeric: Collection[int], earlier: Sequence[Row] = ()
) -> int:
    """How many of the last records, none of which is blank, are notes below the table.

    Notes are prose that does not fill a row. The first follows a gap, or says that it is one.
    A note with a row's width, as a spreadsheet saves it, needs the gap, and a table of numbers.
    Totals are notes too, and are told from rows by the other records and by ``earlier`` ones.
    """
    count = 0
    for at in reversed(range(1, len(records) if width > 1 else 0)):
        record = records[at]
        if len(records) - at <= _MOST_TOTALS:
            above = (*earlier, *records[max(at - 1000, 1) : at])
            if is_dashes(record.cells) or is_total(record.cells, [r.cells for r in above]):
                count = len(records) - at
                continue
            if is_spread(record.cells):
                continue
        text = (" ".join(record.cells) if record.spaced else record.cells[0]).strip()
        misfit = len(record.cells) != width if record.spaced else len(record.cells) < width
        labelled = misfit and _LABELLED.match(text) is not None
        alone = record.filled == 1 and (misfit or bool(numeric))
        if not (_WORDS.search(text[:200]) and (alone or labelled)):
            break
        if labelled or record.first > records[at - 1].last + 1:
            count = len(records) - at
    return count
