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
    factor = _tukey(len(values), confidence)

    def greatest(upper: Array, lower: Array, sign: int) -> float:
        """Over the pairs of two segments, of their difference and so many times its reach."""
        first, second = _unbeaten(values, sign * upper), _unbeaten(-values, sign * lower)
        reach = factor * np.sqrt(upper[first, None] + lower[second])
        ends = values[first, None] - values[second] + sign * reach
        return float(np.where(first[:, None] == second, -np.inf, ends).max())

    return greatest(under, over, -1), greatest(over, under, 1)


def _unbeaten(one: Array, other: Array) -> Array:
    """The segments that are not behind two others in both. A pair can use up only one of those."""
    left, found = np.lexsort((-other, -one)), []
    for _ in range(2):
        ahead = np.maximum.accumulate(np.append(-np.inf, other[left]))[:-1]
        behind = other[left] <= ahead
        behind[:1] = False
        found.append(left[~behind])
        left = left[behind]
    return np.concatenate(found)


@functools.cache
def _tukey(count: int, confidence: float) -> float:
    """How much wider than one pair's interval those of all pairs must be."""
    if count == 2:
        return 1.0
    from scipy.stats import studentized_range

    quantile = float(studentized_range.ppf(confidence, count, math.inf))
    return quantile / (math.sqrt(2) * normal_quantile(confidence))
