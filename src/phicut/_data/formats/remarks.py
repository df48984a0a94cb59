"""Lines that are not rows: comments, and notes below a table."""

import re
from collections.abc import Collection, Sequence

from phicut._data.cells.numbers import is_blank, is_number
from phicut._data.formats.layout import Row

# In "#12,…" and "#CHROM<tab>…" the mark belongs to a cell.
_COMMENT = re.compile(r"#(?!\d|[^\s,;|=:]*[\t,;|])")
_WORDS = re.compile(r"[^\W\d_]{2}.*[\s:]|\s.*[^\W\d_]{2}")
_LABELLED = re.compile(r"[*†(]|[^\W\d_][^:\d]*:(\s|$)")  # as in "* fasting" and "Source: …"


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


def count_footnotes(records: Sequence[Row], width: int, numeric: Collection[int]) -> int:
    """How many of the last records, none of which is blank, are notes below the table.

    Notes are prose that does not fill a row. The first follows a gap, or says that it is one.
    A note with a row's width, as a spreadsheet saves it, needs the gap, and a table of numbers.
    """
    count = 0
    for at in reversed(range(1, len(records) if width > 1 else 0)):
        record = records[at]
        text = (" ".join(record.cells) if record.spaced else record.cells[0]).strip()
        misfit = len(record.cells) != width if record.spaced else len(record.cells) < width
        labelled = misfit and _LABELLED.match(text) is not None
        alone = record.filled == 1 and (misfit or bool(numeric))
        if not (_WORDS.search(text[:200]) and (alone or labelled)):
            break
        if labelled or record.first > records[at - 1].last + 1:
            count = len(records) - at
    return count
