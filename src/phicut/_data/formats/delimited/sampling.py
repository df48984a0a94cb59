"""The first lines of a file, from which its dialect and its header are guessed."""

import itertools
from collections.abc import Iterator, Sequence

from phicut._data.formats.delimited import dialect
from phicut._data.formats.layout import (
    Row,
    count_footnotes,
    is_comment,
    may_be_comment,
    numeric_columns,
    usual_width,
)
from phicut._data.formats.text import Text

SAMPLE_BYTES = 2**16  # read at a time, so that opening a large file is quick
_SAMPLE_LINES = 200  # more than any title takes
_COMMENTS_KEPT = 50  # of those above the table, since one of the last may be its header


class FirstLines:
    """Lines from the start of the table on, however many comments come before it."""

    def __init__(self, text: Text, header_line: int | None) -> None:
        self.header_line = header_line or 0
        self.skipped = 0 if header_line else max(_count_comments(text) - _COMMENTS_KEPT, 0)
        self.lines: list[str] = []
        size = 0
        for line in itertools.islice(_lines(text), self.skipped, None):
            self.lines.append(line)
            size += len(line)
            enough = size > 16 * SAMPLE_BYTES and len(self.lines) > 2
            if enough or len(self.lines) == _SAMPLE_LINES + self.header_line:
                break
        rows = (at for at, line in enumerate(self.lines) if not _is_remark(line))
        self.top = max(next(rows, 0), self.header_line)  # the lines before may hold the header

    def delimiter(self) -> str:
        rows = [line for line in self.lines[self.top :] if not may_be_comment(line)]
        if len(rows) < 2:
            return dialect.guess_delimiter(self.lines[max(self.header_line - 1, 0) :])
        return dialect.guess_delimiter([*self.lines[: self.top][-1:], *rows])

    def records(self, delimiter: str, *, quotes: bool) -> list[Row]:
        """The records that may be a title, the header or a row, with their lines in the file."""
        found = dialect.lenient_records(self.lines, delimiter, quotes=quotes)
        above = [record for record in found if record.first <= self.top]
        rest = [record for record in found[len(above) :] if record.filled]
        rows = [r for r in rest if not may_be_comment(self.lines[r.first - 1])]
        width, _ = usual_width(rows)
        numeric = numeric_columns(rows[1:] or rows)
        rest = [r for r in rest if not is_comment(self.lines[r.first - 1], r, width, numeric)]
        if rest and not self.header_line:
            above = [r for r in above[:-1] if len(r.cells) - r.spaced >= width] + above[-1:]
        kept: Sequence[Row] = above + rest[: len(rest) - count_footnotes(rest, width, numeric)]
        return [r._replace(first=r.first + self.skipped, last=r.last + self.skipped) for r in kept]


def _is_remark(line: str) -> bool:
    return line.isspace() or may_be_comment(line)


def _lines(text: Text) -> Iterator[str]:
    return (line for block in text.blocks(SAMPLE_BYTES) for line in dialect.split_lines(block))


def _count_comments(text: Text) -> int:
    """How many comments and blank lines come first. If nothing follows, they are the table."""
    return next((at for at, line in enumerate(_lines(text)) if not _is_remark(line)), 0)
