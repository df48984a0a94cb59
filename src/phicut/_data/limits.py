"""Cells beyond a detection limit, such as <15: their rank is known, and their value is not."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._errors import InputError, counted, listed
from phicut._rules.base import Rule

FAR = 1e300  # not infinity, which a weight of 0 would turn into NaN


class Limits(NamedTuple):
    """Each distinct such cell of a column."""

    cells: list[str]
    nearest: Array  # the value closest to the limit that the cell could have
    sides: Array  # -1 below a limit, 1 above
    rows: Array

    def merged(self, scores: Array, name: str) -> Array:
        """Tie all the scores beyond the innermost limits, so that no cut falls among them."""
        low = self.nearest[self.sides < 0].max(initial=-np.inf)
        high = self.nearest[self.sides > 0].min(initial=np.inf)
        if low >= high:
            raise InputError(
                f"The limits {listed(self.cells)} of column {name!r} overlap, so some cell could "
                "lie on either side of any cut. Correct them, or tune each assay's rows apart."
            )
        return np.asarray(np.ma.filled(scores.astype(np.float64), np.nan).clip(low, high))

    def told(self, name: str) -> str:
        return (
            f"Column {name!r} has {counted(self.rows.sum(), 'cell')} beyond a detection limit "
            f"({listed(self.cells)}), ranked just beyond it."
        )


class LimitsFound(Exception):
    """The rows must be read again, since earlier ones may lie beyond a limit that came later."""


def undecided(
    rule: Rule,
    scores: Sequence[Array],
    sides: Sequence[Array | None],
    extra_columns: Mapping[str, Array] = {},
) -> list[Array]:
    """For each of the rule's outputs, the rows where it depends on how far beyond a cell lies."""
    doubts = [np.zeros(len(scores[0]), bool) for _ in rule._outputs]
    for at, side in enumerate(sides):
        if side is not None:
            far = [*scores[:at], np.where(side, side * FAR, scores[at]), *scores[at + 1 :]]
            both = zip(
                rule._decide(scores, extra_columns), rule._decide(far, extra_columns), strict=True
            )
            doubts = [doubt | (a != b) for doubt, (a, b) in zip(doubts, both, strict=True)]
    return doubts


def doubt_told(rows: int) -> str:
    return (
        f"Warning: In {counted(rows, 'row')}, a cell beyond a detection limit could lie on either "
        "side of the rule's cut. Each counts as lying at its limit, so the figures may be off. "
        "Tune the rule on rows that have these limits."
    )
