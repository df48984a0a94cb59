"""Giving a table's batches their chances of a label, if its scores are those that were sampled."""

from collections.abc import Callable, Iterator

import numpy as np

from phicut._arrays import Array
from phicut._data.drawn import with_draw
from phicut._data.rows import Rows
from phicut._data.table import Table
from phicut._errors import InputError, listed
from phicut._stats.sampling import Draw, as_floats, fingerprint

Batches = Iterator[tuple[int, Rows]]

_MOST_OUT_OF_ORDER = 2  # copies of scores, which a slip of the hand can explain


def drawn_batches(
    read: Callable[[], Batches], table: Table, names: list[str], draw: Draw
) -> Batches:
    """Several scores need a pass to tell which drew the rows. One is checked as it is read."""
    score = 0
    if len(names) > 1:
        prints = _Fingerprints(draw, names)
        for start, rows in read():
            prints.add(start, rows)
        score = prints.match(table)
    prints = _Fingerprints(draw, names)
    true = [np.full(len(copies.rows), np.nan) for copies in table.copied_scores]
    for start, rows in read():
        prints.add(start, rows)
        for copies, found in zip(table.copied_scores, true, strict=True):
            here = slice(*np.searchsorted(copies.rows, [start, start + len(rows)]).tolist())
            found[here] = as_floats(rows.scores[score][copies.rows[here] - start])
        yield start, with_draw(rows, draw, start, score)
    prints.match(table)
    for copies, found in zip(table.copied_scores, true, strict=True):
        _check_kept_together(copies.file, copies.scores, found)


class _Fingerprints:
    """Of each score, on as many rows as the draw had."""

    def __init__(self, draw: Draw, names: list[str]) -> None:
        self._draw, self._names, self._n_rows, self._prints = draw, names, 0, [0] * len(names)

    def add(self, start: int, rows: Rows) -> None:
        left, self._n_rows = max(self._draw.n_rows - start, 0), start + len(rows)
        pairs = zip(rows.scores, self._prints, strict=True)
        self._prints = [fingerprint(scores[:left], start, before) for scores, before in pairs]

    def match(self, table: Table) -> int:
        """Which of the scores drew the rows. None is an error."""
        draw, n_rows = self._draw, self._n_rows
        begins_alike = draw.fingerprint in self._prints
        if begins_alike and n_rows == draw.n_rows:
            return self._prints.index(draw.fingerprint)
        cause = (
            f"The sampling was drawn from {draw.n_rows:,} rows, and {table.name} has {n_rows:,}."
        )
        remedy = "Give the file just as it was then, or draw a new sample from this one."
        if begins_alike and n_rows > draw.n_rows:
            remedy = f"The added rows had no chance of a label. Keep the first {draw.n_rows:,}."
        elif n_rows == draw.n_rows:
            cause = (
                f"The sampling was not drawn from {listed(self._names)} of {table.name}: those are "
                "other scores, or in another order."
            )
            if table.drawn_by not in (None, *self._names):
                remedy = (
                    f"Its rows were chosen by a column called {table.drawn_by!r}. Use that score, "
                    "or judge another beside it with compare."
                )
        raise InputError(f"{cause} {remedy}")


def _check_kept_together(file: str, copied: Array, true: Array) -> None:
    """A spreadsheet may round the scores or show them as percentages, but keeps their order."""
    in_order = copied[np.lexsort([copied, true])]
    if np.count_nonzero(in_order[1:] < in_order[:-1]) > _MOST_OUT_OF_ORDER:
        raise InputError(
            f"The scores in {file} are not those of the rows that it names, as if only some of "
            "its columns were sorted. Undo that, so that each label is on its own row. If you "
            "only changed the scores, delete their column there."
        )
