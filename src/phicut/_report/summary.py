"""The one form that every summary takes, and its two renderings."""

import html
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

_WIDTH = 88  # of a paragraph, which then fits a usual terminal or notebook cell
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class TextTable(NamedTuple):
    """The first row heads the columns, and each row's first cell names it."""

    rows: Sequence[Sequence[str]]
    whole: Sequence[Sequence[str]] | None = None  # for the page, where the rows are abridged
    folded_under: str = ""  # a title: a page then folds the table away, and text leaves it out


class Lead(str):
    """A paragraph that the reader must not miss."""

    __slots__ = ()


class Omission(str):
    """Says what an abridged table leaves out. The page has the whole table, and omits this."""

    __slots__ = ()


Block = str | TextTable


class Sections:
    """Blocks under names, in order, so that a subclass can change one part of its base's text."""

    def __init__(self, **sections: Iterable[Block]) -> None:
        self._blocks = {name: list(blocks) for name, blocks in sections.items()}

    def __iter__(self) -> Iterator[Block]:
        return (block for blocks in self._blocks.values() for block in blocks)

    def replacing(self, **sections: Iterable[Block]) -> Self:
        """With other blocks under some of its names."""
        if unknown := sections.keys() - self._blocks.keys():
            raise KeyError(unknown)
        return type(self)(**self._blocks | sections)

    def adding(self, after: str, **sections: Iterable[Block]) -> Self:
        """With these sections next after one of its own. Any that it has already is moved."""
        kept = [(name, blocks) for name, blocks in self._blocks.items() if name not in sections]
        at = [name for name, _ in kept].index(after) + 1
        return type(self)(**dict([*kept[:at], *sections.items(), *kept[at:]]))


def printable(text: str) -> str:
    """Show control characters in users' text, so that a terminal does not obey them."""
    return _CONTROLS.sub(lambda found: repr(found[0])[1:-1], text)


def as_text(blocks: Iterable[Block]) -> str:
    return "\n\n".join(
        _text_table(block)
        if isinstance(block, TextTable)
        else textwrap.fill(printable(block), _WIDTH, break_long_words=False, break_on_hyphens=False)
        for block in blocks
        if not (isinstance(block, TextTable) and block.folded_under)
    )


def _text_table(table: TextTable) -> str:
    rows = [[printable(cell) for cell in row] for row in table.rows]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = (
        "   ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows
    )
    return "\n".join(f"  {line}".rstrip() for line in lines)


def as_html(blocks: Iterable[Block]) -> str:
    return "\n".join(map(_html_block, blocks))


def _html_block(block: Block) -> str:
    if isinstance(block, Lead):
        return f"<p><strong>{html.escape(block)}</strong></p>"
    if isinstance(block, str):
        return f"<p>{html.escape(block)}</p>"
    head, *body = ([html.escape(cell) for cell in row] for row in block.rows)
    lines = ["".join(f'<th scope="col">{cell}</th>' if cell else "<td></td>" for cell in head)]
    for name, *cells in body:
        lines.append(f'<th scope="row">{name}</th>' + "".join(f"<td>{c}</td>" for c in cells))
    first, *rest = (f"<tr>{line}</tr>" for line in lines)
    table = f"<table><thead>{first}</thead>{''.join(rest)}</table>"
    if not block.folded_under:
        return table
    return f"<details><summary>{html.escape(block.folded_under)}</summary>{table}</details>"
