"""Guessing, from a sample, where the first pass should look closely and where it need not.

A wrong guess costs one more pass, and nothing else.
"""

from typing import Any, NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._search.cells import Cells, runs_backwards
from phicut._search.goal import Goal, fewest_first
from phicut._search.grid import LAST_KEY, to_keys
from phicut.metrics._counts import pick

# The best cut wanders by up to so much in log odds of rank, over the cube root of the rarer class.
REACH = 5
_FEWEST_OF_A_CLASS = 30  # with fewer, the sample's best cut is too noisy to go by
_LEAST_MARGIN = 0.12  # a large sample is of a large source, where a wrong guess costs most
_WIDEST = 0.02  # of the rows, on each side of the best cut; it bounds what is kept


class Focus(NamedTuple):
    """What will be asked of a source. It changes the time that answers take, not the answers."""

    goal: Goal | None = None  # its best cut
    only_best: bool = False  # and no other
    threshold: float | None = None  # the counts on its two sides, with no goal


def bulk_of(sample: Cells, goal: Goal) -> tuple[Any, Any] | None:
    """The least and greatest sampled score of the bulk: the tail that cannot hold the best cut.

    With rare positives that is most of the rows, and one bin will do for them.
    """
    rarer = sample.rows.sum(axis=1).min()
    if len(goal.directions) > 1 or rarer < _FEWEST_OF_A_CLASS or sample.holds_nan:
        return None
    if runs_backwards(sample, goal.directions[0]):
        return None  # one bin would hide that from the warning
    order = fewest_first(goal.directions[0])
    counts = pick(sample.counts(goal.directions[0]), order)
    best = goal.merit(counts).max()
    if not np.isfinite(best):
        return None
    every_row = pick(counts, np.full(len(sample), -1))
    bound = goal.upper_bound_between(pick(counts, slice(-1)), every_row)
    margin = max(3 / np.sqrt(rarer), _LEAST_MARGIN)
    dominated = (bound < best - margin * abs(best))[order]
    if sample.rows[:, dominated].sum() < sample.rows.sum() / 2:
        return None
    return sample.low[dominated].min(), sample.high[dominated].max()


def span_of_candidates(survey: Cells, low: Any, high: Any, room: int) -> slice | None:
    """The cells that hold the close candidates, if the best cut lies between these scores.

    It is None if they hold more rows than ``room``.
    """
    first, last = np.searchsorted(survey.low, [low, high], side="right") - 1
    below = np.append(0, np.cumsum(survey.mass.sum(axis=0))) / survey.mass.sum()
    ends = below[[first, last + 1]].clip(1e-15, 1 - 1e-15)
    growth = np.exp(np.array([-1.1, 1.1]) * REACH / np.cbrt(survey.rows.sum(axis=1).min()))
    start, stop = np.searchsorted(below, ends * growth / (ends * growth + 1 - ends))
    span = slice(min(max(start - 1, 0), first), min(max(stop, last + 1), len(survey)))
    return span if survey.rows[:, span].sum() <= room else None


@np.errstate(over="ignore")
def spans_near_best(sample: Cells, goal: Goal, bulk: tuple[Any, Any] | None) -> Array:
    """Ever narrower spans around the sample's best cut, for a `Window`. None reaches the bulk."""
    sizes = sample.rows.sum(axis=1)
    if not sizes.min() or sample.holds_nan or not 1e-305 < sample.mass.sum() < np.inf:
        return np.empty((0, 2), np.uint64)
    merit = np.max([goal.merit(sample.counts(side)) for side in goal.directions], axis=0)
    shares = np.append(0, np.cumsum(sample.rows.sum(axis=0))) / sizes.sum()
    centre = shares[merit.argmax()]
    # On the scale of log odds, the best cut wanders by about the cube root of the rarer class.
    growth = np.expm1(6 / np.cbrt(sizes.min()) + 0.15)
    widest = min(growth * max(centre * (1 - centre), 1 / sizes.sum()), _WIDEST)
    reaches = widest / 1.5 ** np.arange(12)
    first = np.searchsorted(shares[1:], centre - reaches).clip(max=len(sample) - 1)
    last = np.searchsorted(shares[1:], centre + reaches).clip(max=len(sample) - 1)
    low = np.append(np.uint64(0), to_keys(sample.low[1:]))[first]
    high = np.append(to_keys(sample.high[:-1]), np.uint64(LAST_KEY - 1))[last]
    spans = np.column_stack([low, high - low + np.uint64(1)])
    if bulk is None:
        return spans
    ends = to_keys(np.array(bulk, sample.low.dtype))
    return np.asarray(spans[(high < ends[0]) | (low > ends[1])])
