"""The summary that a suggested rule carries, so that it can be monitored with no reference."""

import numpy as np

from phicut._monitor.observed import TalliedRows
from phicut._monitor.reference import Reference
from phicut._results.reference import summary_of
from phicut._rules.base import Rule
from phicut._rules.reference import ReferenceSummary
from phicut._search.cells import Cells

_GAP = 1e-3  # of a bin's width, within which its edge may move to a rounder number


def summary_at(
    rule: Rule, cut: float, rows: TalliedRows, reference: Reference
) -> ReferenceSummary | None:
    """Count these rows in the reference's bins, flagging those whose rank reaches ``cut``."""
    sample, binning, sign = rows.sample, reference.binning, rows.output.sign
    bins = binning.bins_of(sample.extra_columns["score"])
    # In the order of the scores as the user knows them.
    filled, cells = np.unique(sign * bins, return_inverse=True)
    low, high = np.sort(sign * binning.edges[[sign * filled, sign * filled + 1]], axis=0)
    if not np.isfinite(high - low).all():
        return None
    width = 2 * len(filled)
    places = sample.source.batch.positive * width + 2 * cells + rows.outcomes(cut)
    table = sample.design.tabulate(places, (2, width))
    gaps, counts = _GAP * (high - low), table.rows.reshape(2, -1, 2).sum(axis=2)
    bins_with_gaps = Cells(low + gaps, high - gaps, counts)
    return summary_of(rule, table, bins_with_gaps, sample.design, np.dtype(float), None)
