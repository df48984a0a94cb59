"""Guessing, from a sample, which scores are too far from the best cut to need bins.

With rare positives that is most of them. A wrong guess costs one more pass, and nothing else.
"""

from typing import Any

import numpy as np

from phicut._search.cells import Cells
from phicut._search.goal import Goal, fewest_first
from phicut.metrics._counts import pick

_FEWEST_OF_A_CLASS = 30
_LEAST_DOUBT = 0.12  # a large sample is of a large source, where a wrong guess costs most


def bulk_of(sample: Cells, goal: Goal) -> tuple[Any, Any] | None:
    """The sample's least and greatest score in the widest hopeless stretch at the far end."""
    rarer = sample.rows.sum(axis=1).min()
    if len(goal.directions) > 1 or rarer < _FEWEST_OF_A_CLASS or sample.holds_nan:
        return None
    order = fewest_first(goal.directions[0])
    counts = pick(sample.counts(goal.directions[0]), order)
    best = goal.merit(counts).max()
    if not np.isfinite(best):
        return None
    ceiling = goal.ceiling_between(pick(counts, slice(-1)), pick(counts, np.full(len(sample), -1)))
    doubt = max(3 / np.sqrt(rarer), _LEAST_DOUBT)
    hopeless = (ceiling < best - doubt * abs(best))[order]
    if sample.rows[:, hopeless].sum() < sample.rows.sum() / 2:
        return None
    return sample.low[hopeless].min(), sample.high[hopeless].max()
