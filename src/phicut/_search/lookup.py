"""A fixed rule's exact counts on a source."""

from dataclasses import replace
from typing import Any

import numpy as np

from phicut._arrays import Array
from phicut._rules.threshold import ThresholdRule
from phicut._rules.triage import TriageRule
from phicut._search.cells import Cells
from phicut._search.midpoints import roundest_between
from phicut._search.source import Source
from phicut.metrics._counts import Counts


def cells_split_by(source: Source, rule: ThresholdRule | TriageRule) -> Cells:
    """Cells of which the rule flags each whole or not at all."""
    cells, rule = source.survey, rule._exact_for(source.dtype)
    while (astride := rule._flags(cells.low) != rule._flags(cells.high)).any():
        cells = source.split(cells, astride)
    return cells


def edge_of(rule: ThresholdRule, cells: Cells) -> int:
    """Where the rule cuts cells that it parts."""
    flagged = int(rule._flags(cells.low).sum())
    return len(cells) - flagged if rule.direction == "higher" else flagged


def between_cells(rule: ThresholdRule, cells: Cells, dtype: np.dtype[Any]) -> ThresholdRule:
    """The rule that decides each whole cell as this one does its least score."""
    exact = rule._exact_for(dtype)
    if np.array_equal(exact._flags(cells.low), exact._flags(cells.high)):
        return rule
    edge = edge_of(exact, cells)
    if dtype.kind == "f" and 0 < edge < len(cells):
        gap = float(cells.high[edge - 1]), float(cells.low[edge])
        if shortest := roundest_between(*gap, dtype):
            return replace(rule, threshold=shortest[1])
    return replace(rule, threshold=cells.threshold(edge, rule.direction, dtype))


def split_counts(mass: Array, flagged: Array) -> Counts:
    (fp, tp), (tn, fn) = mass[..., flagged].sum(axis=-1), mass[..., ~flagged].sum(axis=-1)
    return Counts(tp, fp, fn, tn)
