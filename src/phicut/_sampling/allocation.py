"""Where labels are worth most: a weight for each stratum, to which its chance is in proportion."""

from collections.abc import Sequence

import numpy as np

from phicut._arrays import Array
from phicut._sampling.curves import Curves, ranks_of
from phicut._search.goal import Goal, fewest_first
from phicut._stats.candidates import logit
from phicut._stats.resampling import ratio
from phicut._stats.sampling import Aim, Asked, Draw
from phicut.metrics._counts import Counts, pick
from phicut.metrics._metric import Metric

_EVENLY, _NEAR_THE_CUT = 0.1, 0.25  # shares of the labels; the rest are for the estimate
_REACH = 0.4  # of those near the cut, in the log odds of the rank
_STEP = 1e-4  # of the two counts that a changed label moves a row between


def for_metric(draw: Draw, asked: Asked, aim: Aim, goal: Goal) -> Array:
    """To find the best cut, and to measure it."""
    order = fewest_first(aim.direction)
    curves = Curves.given(draw, asked, order)
    merits = goal.merit(curves.counts())
    # Where no cut meets the constraints, the first rows to be flagged come nearest to showing it.
    cuts = merits.argmax(axis=1).clip(1, max(len(curves.sizes) - 1, 1))
    metrics = [goal.metric, *(constraint.metric for constraint in goal.constraints)]
    parts = _for_estimates(curves, cuts, metrics), _near(curves.sizes, cuts)
    return _mixed(curves.sizes, parts, (1 - _NEAR_THE_CUT, _NEAR_THE_CUT))[order]


def _for_estimates(curves: Curves, cuts: Array, metrics: Sequence[Metric]) -> Array:
    """Neyman's (1934) allocation, for the sum of the metrics' variances, each on its own scale."""
    variances = [ratio(own, (np.sqrt(own) @ curves.sizes)[:, None] ** 2) for own in (
        label_variances(curves, cuts, metric) for metric in metrics
    )]
    return np.asarray(np.sqrt(np.mean(variances, axis=(0, 1))))


def label_variances(curves: Curves, cuts: Array, metric: Metric) -> Array:
    """What one row's label adds to the metric's variance, by curve and stratum."""
    counts = np.array(pick(curves.counts(), (np.arange(len(cuts)), cuts)))
    flagged = np.arange(len(curves.sizes)) < cuts[:, None]
    above, below = (_slope(metric, counts, at)[:, None] for at in (0, 2))
    return np.asarray(np.where(flagged, above, below) ** 2 * curves.risks * (1 - curves.risks))


@np.errstate(all="ignore")
def _slope(metric: Metric, counts: Array, positives: int) -> Array:
    """As a negative turns positive, on the side of the cut that has this count of positives."""
    step = np.zeros_like(counts)
    step[positives] = _STEP * counts[positives : positives + 2].min(axis=0)
    step[positives + 1] = -step[positives]
    slope = (metric(*Counts(*counts + step)) - metric(*Counts(*counts))) / step[positives]
    return np.where(np.isfinite(slope), slope, 0)


def _near(sizes: Array, cuts: Array) -> Array:
    places = logit(ranks_of(sizes))
    at_cuts = (places[cuts - 1] + places[cuts.clip(max=len(sizes) - 1)]) / 2
    distances = np.abs(places - at_cuts[:, None]) / _REACH
    kernels = np.exp((distances.min(axis=1, keepdims=True) ** 2 - distances**2) / 2)
    return np.asarray(ratio(kernels, (kernels @ sizes)[:, None]).mean(axis=0))


def _mixed(sizes: Array, parts: Sequence[Array], shares: Sequence[float]) -> Array:
    """Each part gets its share of the labels, after those that are spread evenly."""
    aimed = sum(share * ratio(part, part @ sizes) for part, share in zip(parts, shares, strict=True))
    return np.asarray((1 - _EVENLY) * aimed + _EVENLY / sizes.sum())
