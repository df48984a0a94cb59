"""Exact answers to other questions about a source: a rule's counts, and which way scores run."""

import math

import numpy as np

from phicut._arrays import Array
from phicut._rules.threshold import ThresholdRule, flags
from phicut._search.cells import Cells, run_starts
from phicut._search.source import Source
from phicut.metrics._counts import Counts


def cells_around(source: Source, rule: ThresholdRule) -> Cells:
    """A cell for the rows that the rule flags, and one for the rest, if there are any."""
    cells = source.survey
    while (astride := flags(rule, cells.low) != flags(rule, cells.high)).any():
        cells = source.split(cells, astride)
    return cells.join(run_starts(flags(rule, cells.low)))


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
