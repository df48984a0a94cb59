"""Exact answers to other questions about a source: a rule's counts, and which way scores run."""

import math

import numpy as np

from phicut._arrays import Array
from phicut._rules.threshold import ThresholdRule, limit_for
from phicut._search.cells import Cells
from phicut._search.grid import Grid, wide_type
from phicut._search.source import Source
from phicut.metrics._counts import Counts


def cells_around(source: Source, rule: ThresholdRule) -> Cells:
    """Count in one pass, in cells that the rule's threshold does not fall inside."""
    dtype = wide_type(source.dtype)
    integers = dtype.kind != "f"
    least, most = (np.iinfo(dtype).min, np.iinfo(dtype).max) if integers else (-math.inf, math.inf)

    def step(value: float, way: int) -> float:
        return value + way if integers else math.nextafter(value, way * math.inf)

    starts: set[float] = {least}
    if rule.threshold is not None:
        limit = limit_for(rule.threshold, rule.direction, integers=integers)
        starts.add(limit if rule.direction == "higher" else step(limit, 1))
    low = sorted(start for start in starts if least <= start <= most)
    high = [*(step(start, -1) for start in low[1:]), most]
    return source.count(Grid.over(np.array(low, dtype), np.array(high, dtype), np.ones(len(low))))


def split_counts(mass: Array, flagged: Array) -> Counts:
    (fp, tp), (tn, fn) = mass[..., flagged].sum(axis=-1), mass[..., ~flagged].sum(axis=-1)
    return Counts(tp, fp, fn, tn)


def runs_backwards(cells: Cells, direction: str) -> bool:
    """Whether a rank test shows the positives clearly on the side that is not flagged."""
    negatives, positives = cells.mass / cells.mass.sum(axis=1, keepdims=True)
    auc = float(positives @ (np.cumsum(negatives) - negatives / 2))
    shortfall = 0.5 - auc if direction == "higher" else auc - 0.5
    m, n = cells.rows.sum(axis=1)
    return bool(shortfall > max(0.05, 1.9 * math.sqrt((m + n + 1) / (12 * m * n))))
