"""The scales on which the log odds of a positive may be nearly straight."""

from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._search.cells import Cells
from phicut._stats.candidates import below, log_odds_of_rank, logit, within_unit

_TAIL = 0.01  # of the two classes taken equally, at each end, which lies beyond the knots
_BEYOND = 0.15  # of the knots' range: how soon distances beyond it begin to be compressed
_LARGEST = 4e307  # so that no difference between two scores overflows


class Scales(NamedTuple):
    """Where each cell lies on each scale, with the bulk of the scores between 0 and 1."""

    places: Array  # a row for the score (as log odds, if it could be a probability), rank and root
    odds_range: float | None  # for a probability, the log odds that the bulk spans


def middles(cells: Cells) -> Array:
    """Each cell's middle. An infinite score lies as far beyond the rest as they are wide."""
    ends = np.array([cells.low, cells.high], np.float64)
    finite = ends[np.isfinite(ends)].clip(-_LARGEST, _LARGEST)
    least, most = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
    width = min(most - least, _LARGEST) or abs(most) or 1.0
    ends = np.where(np.isinf(ends), ends, ends.clip(least, most))
    return np.asarray(ends.clip(least - width, most + width).mean(axis=0))


def own_scale(cells: Cells) -> tuple[Array, bool]:
    """Each cell's log odds, if the scores could be probabilities, and whether they could."""
    scores = middles(cells)
    inner = scores[(scores > 0) & (scores < 1)]
    if not (within_unit(cells) and len(inner)):
        return scores / (np.abs(scores).max() or 1), False
    # An exact 0 or 1 lies a little beyond the nearest other score.
    return logit(scores.clip(max(inner[0] / 2, 1e-300), min((1 + inner[-1]) / 2, 1 - 2**-53))), True


def scales_of(cells: Cells, size: float) -> Scales:
    """``size`` is the number of independent rows."""
    scores, edges = middles(cells), below(cells)
    own, is_probability = own_scale(cells)
    ranks = log_odds_of_rank(edges[:-1] / 2 + edges[1:] / 2, edges[-1], size)
    roots = np.sqrt(scores - min(scores[0], 0))
    places, spans = zip(*(placed(scale, cells.mass) for scale in (own, ranks, roots)), strict=True)
    return Scales(np.array(places), spans[0] if is_probability else None)


def placed(scale: Array, mass: Array) -> tuple[Array, float]:
    """Rising values, moved so that their bulk lies between 0 and 1; and how wide that bulk was."""
    shares = (mass / mass.sum(axis=1, keepdims=True)).mean(axis=0)
    low, high = np.interp([_TAIL, 1 - _TAIL], np.cumsum(shares) - shares / 2, scale)
    span = float(high - low) or 1.0
    with np.errstate(over="ignore"):
        place = ((scale - low) / span).clip(-1e100, 1e100)
    # One outlier must not steer the curve.
    return place.clip(0, 1) + _BEYOND * np.arcsinh((place - place.clip(0, 1)) / _BEYOND), span
