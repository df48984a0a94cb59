"""Rows whose labels `sample` asked for: what its record says of each."""

from dataclasses import replace

import numpy as np

from phicut._data.audit import has_label
from phicut._data.request import Columns, draw_in
from phicut._data.rows import LABELLED, POSITION, UNASKED, Rows
from phicut._errors import InputError
from phicut._stats.sampling import Draw, fingerprint


def without_draw(columns: Columns) -> tuple[Columns, Draw | None]:
    """The columns to read, and the record that ``label_chance`` is, if it is no column."""
    draw = draw_in(columns.extra_columns.get("label_chance"))
    return (columns if draw is None else columns.adding(label_chance=None)), draw


def drawn_by(draw: Draw, rows: Rows) -> int:
    """Which of the scores of all the rows they were drawn by. None is an error."""
    if len(rows) != draw.n_rows:
        raise InputError(
            f"The sampling was drawn from {draw.n_rows:,} rows, and these are {len(rows):,}. Give "
            "all the rows that it was drawn from, labelled or not, in the same order."
        )
    for at, scores in enumerate(rows.scores):
        if fingerprint(scores) == draw.fingerprint:
            return at
    raise InputError(
        "The sampling was drawn from other scores, or from these in another order. Give the "
        "scores that it was drawn from. For another model's scores of the same rows, give its "
        ".chance in its place."
    )


def with_draw(rows: Rows, draw: Draw, start: int = 0, score: int = 0) -> Rows:
    """Unchecked rows from the position ``start``, with their chances.

    A label that was not asked for is set aside, since nothing says why its row has one.
    """
    positions, chances = np.arange(start, start + len(rows)), draw.chance(rows.scores[score])
    extra = {**rows.extra_columns, "label_chance": chances, POSITION: positions}
    if len(rows.labels):
        given, asked = has_label(rows.labels[0]), draw.numbers(positions) < chances
        extra |= {LABELLED: given & asked, UNASKED: given & ~asked}
    return replace(rows, extra_columns=extra, origin=replace(rows.origin, draw=draw))
