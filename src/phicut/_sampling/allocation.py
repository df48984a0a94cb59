"""Where labels are worth most: a weight for each stratum, to which its chance is in proportion."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._sampling.curves import Curves, ranks_of
from phicut._search.goal import Goal, fewest_first
from phicut._stats.candidates import logit
from phicut._stats.resampling import ratio
from phicut._stats.sampling import Asked, Draw
from phicut.metrics._catalog import precision, recall
from phicut.metrics._counts import pick
from phicut.metrics._metric import Metric

_EVENLY, _NEAR_THE_CUT = 0.1, 0.25  # shares of the labels; the rest are for the estimate
_REACH = 0.4  # of those near the cut, in the log odds of the rank
_STEP = 1e-4  # of the two counts that a changed label moves a row between


class Allocation(NamedTuple):
    """What the strata's chances should be in proportion to, after a round."""

    weights: Array
    # By class and stratum, what the weight would be if one such label had not been seen.
    without_one: Array | None = None


def for_a_cut(draw: Draw, asked: Asked, goal: Goal) -> Allocation:
    """To find the best cut, and to measure it."""
    each = []
    for direction in goal.directions:
        curves = Curves.given(draw, asked, direction)
        # Where no cut meets the constraints, the first rows to be flagged come nearest to it.
        cuts = goal.merit(curves.counts).argmax(axis=1).clip(1, max(len(curves.sizes) - 1, 1))
        aimed = (1 - _NEAR_THE_CUT) * _for_estimates(curves, [cuts], _metrics_of(goal))
        aimed += _NEAR_THE_CUT * curves.beliefs @ _near(curves.sizes, cuts)
        each.append(_with_floor(aimed, curves.sizes, direction))
    found = np.mean(each, axis=0)
    return Allocation(found[0], found[1:])


def for_an_audit(draw: Draw, asked: Asked, goal: Goal, edges: Sequence[float]) -> Allocation:
    """To measure fixed cuts, each of which lies just above one of these edges of the strata."""
    (direction,) = goal.directions
    curves = Curves.given(draw, asked, direction)
    cuts = [_fixed_cut(draw, curves, edge, direction) for edge in edges]
    # An audit is read for its precision and recall too, whatever the rule was tuned for.
    aimed = _for_estimates(curves, cuts, [*_metrics_of(goal) * 2, precision, recall])
    found = _with_floor(aimed, curves.sizes, direction)
    return Allocation(found[0], found[1:])


def label_variances(draw: Draw, asked: Asked, metric: Metric, edge: float, direction: str) -> Array:
    """What a row of each stratum adds to the variance of the metric, for a cut near this edge."""
    curves = Curves.given(draw, asked, direction)
    each = _label_variances(curves, _fixed_cut(draw, curves, edge, direction), metric)
    return np.asarray(curves.beliefs[0] @ each)[fewest_first(direction)]


def _fixed_cut(draw: Draw, curves: Curves, edge: float, direction: str) -> Array:
    """How many strata it flags, for each curve."""
    below = np.searchsorted(draw.edges, edge, "right")
    return np.full(len(curves.risks), below if direction == "lower" else len(draw.sizes) - below)


def _metrics_of(goal: Goal) -> list[Metric]:
    return [goal.metric, *(constraint.metric for constraint in goal.constraints)]


def _for_estimates(curves: Curves, cuts: Sequence[Array], metrics: Sequence[Metric]) -> Array:
    """Neyman's (1934) allocation for each belief, for the sum of the metrics' variances.

    Each variance is taken as a multiple of the least that it could be, so no scale matters.
    """
    total = np.zeros_like(curves.risks)
    for own in (_label_variances(curves, cut, metric) for cut in cuts for metric in metrics):
        total += ratio(own, (np.sqrt(own) @ curves.sizes)[:, None] ** 2)
    return _as_shares(np.sqrt(curves.beliefs @ total), curves.sizes)


def _label_variances(curves: Curves, cuts: Array, metric: Metric) -> Array:
    """What one row's label adds to the metric's variance, by curve and stratum."""
    counts = np.array(pick(curves.counts, (np.arange(len(cuts)), cuts)))
    flagged = np.arange(len(curves.sizes)) < cuts[:, None]
    of_flagged, of_passed = (_slope(metric, counts, at)[:, None] for at in (0, 2))
    slopes = np.where(flagged, of_flagged, of_passed)
    return np.asarray(slopes**2 * curves.risks * (1 - curves.risks))


@np.errstate(all="ignore")
def _slope(metric: Metric, counts: Array, positives: int) -> Array:
    """As a negative turns positive, on the side of the cut that has this count of positives."""
    step = np.zeros_like(counts)
    step[positives] = _STEP * counts[positives : positives + 2].min(axis=0)
    step[positives + 1] = -step[positives]
    before, after = metric(*counts), metric(*counts + step)
    moved = np.isfinite(after - before) & ~np.isclose(after, before, rtol=1e-14, atol=0)
    return np.where(moved, (after - before) / step[positives], 0)


def _near(sizes: Array, cuts: Array) -> Array:
    """For each cut, shares that fall away on both sides of it."""
    places = logit(ranks_of(sizes))
    ends = np.append(places, places[-1])
    distances = np.abs(places - (ends[:-1] + ends[1:])[:, None] / 2) / _REACH
    kernels = np.exp((distances.min(axis=1, keepdims=True) ** 2 - distances**2) / 2)
    return np.asarray(_as_shares(kernels, sizes)[cuts - 1])


def _as_shares(weights: Array, sizes: Array) -> Array:
    """Each row's share of the labels, by stratum."""
    return ratio(weights, (weights @ sizes)[:, None])


def _with_floor(aimed: Array, sizes: Array, direction: str) -> Array:
    """From shares for each belief: the weights, and those without a negative and a positive."""
    weights = (1 - _EVENLY) * aimed + _EVENLY / sizes.sum()
    without = (np.diagonal(own) for own in np.split(weights[1:], 2))
    return np.array([weights[0], *without])[:, fewest_first(direction)]
