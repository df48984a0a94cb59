"""An interval for the largest difference between segments, from each segment's own interval.

For two segments it is Newcombe's (1998) square-and-add interval. For more, every pair's is
widened as in Tukey's method, so that it holds for the pair that happens to differ most.
"""

import functools
import math

import numpy as np

from phicut._arrays import Array
from phicut._stats.binomial import normal_quantile
from phicut._stats.intervals import Interval


def widest_gap(values: Array, intervals: Array, confidence: float) -> Interval:
    """``intervals`` has a row for each segment. A lower end below 0 means that none is shown."""
    under, over = (intervals.T - values) ** 2
    reach = _tukey(len(values), confidence) * np.sqrt(under[:, None] + over)
    differences = values[:, None] - values
    np.fill_diagonal(differences, -np.inf)
    return float((differences - reach).max()), float((differences + reach.T).max())


@functools.cache
def _tukey(count: int, confidence: float) -> float:
    """How much wider than one pair's interval those of all pairs must be."""
    if count == 2:
        return 1.0
    from scipy.stats import studentized_range

    quantile = float(studentized_range.ppf(confidence, count, math.inf))
    return quantile / (math.sqrt(2) * normal_quantile(confidence))
