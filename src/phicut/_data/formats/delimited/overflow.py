"""Rows whose last column runs on over more cells, as in Percolator's lists of proteins."""

from collections.abc import Sequence

from phicut._data.cells.numbers import is_blank, is_number
from phicut._data.formats.layout import Row

_FEW = 10  # a column with more values than this says nothing about where a cell belongs


class Overflow:
    """Tells such a row from one with a stray separator, by what the regular rows hold."""

    def __init__(self, sample: Sequence[Row], width: int) -> None:
        self.width = width
        self.columns = list(zip(*(r.cells for r in sample if len(r.cells) == width), strict=True))
        self.known: dict[int, tuple[bool, set[str]]] = {}

    def spares(self, cells: Sequence[str], last_used: int) -> bool:
        """Whether the cells up to the last that is used are surely in their places.

        A stray separator moves all later cells to the right. There was none before a column
        whose own cell suits it, if no cell that it could have been moved to does.
        """
        extra = len(cells) - self.width
        return any(
            self._suits(at, cells[at])
            and not any(self._suits(at, c) or is_blank(c) for c in cells[at + 1 : at + 1 + extra])
            for at in reversed(range(last_used, len(self.columns) - 1))
        )

    def _suits(self, at: int, cell: str) -> bool:
        if at not in self.known:
            values = {value for value in self.columns[at] if not is_blank(value)}
            few = len(values) <= min(_FEW, len(self.columns[at]) / 2)
            self.known[at] = bool(values) and all(map(is_number, values)), values if few else set()
        numeric, values = self.known[at]
        return is_number(cell) if numeric else cell in values
