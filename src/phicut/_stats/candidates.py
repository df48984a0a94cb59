"""Candidate cuts: a few hundred quantiles of the scores, which stand for all the cuts.

They depend on ranks and scores alone, so they are the same however the rows were binned or shared
out. Among very many rows, finding a rank exactly costs passes. Candidates far from the best cut
then take the roundest key near their rank, where a bin of the first pass nearly always begins.
"""

import numpy as np

from phicut._arrays import Array
from phicut._search.cells import Cells
from phicut._search.exact import Cut
from phicut._search.focus import REACH
from phicut._search.goal import Goal
from phicut._search.grid import roundest, to_keys
from phicut._search.source import Source
from phicut._search.steps import Step, cells_between

_EVERYWHERE, _NEAR_THE_BEST = 161, 96  # cuts; a replicate's cost grows with their number
_NONE = np.empty(0)
_MANY_ROWS, _MANY_OF_A_CLASS = 2**20, 1000  # past both, exact ranks are not worth a pass
_OFF_CENTRE = 1e-3  # at exactly half the mass, the rounding of sums would choose the row
_FAR_TAIL = 7  # log odds of rank, beyond which many rows get cuts only near the best one


def logit(share: Array) -> Array:
    return np.asarray(np.log(share) - np.log1p(-share))


def expit(odds: Array) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -odds)))


def below(cells: Cells) -> Array:
    """The mass below each edge."""
    return np.append(0, np.cumsum(cells.mass.sum(axis=0)))


def log_odds_of_rank(mass_below: Array, total: float, size: float) -> Array:
    """A scale on which the cuts of both tails have room. ``size`` is the number of rows."""
    size = min(size, 1e15)
    return logit((np.minimum(mass_below / total, 1) * size + 0.5) / (size + 1))


def within_unit(cells: Cells) -> bool:
    """Whether the scores could be probabilities."""
    return bool(cells.low[0] >= 0 and cells.high[-1] <= 1)


def candidate_cuts(source: Source, best: Cut, sizes: Array, pinned: Array) -> Cells:
    """Cells whose edges are the candidates. These include the best cut, and are denser near it."""
    mass_below = below(best.cells)
    centre = log_odds_of_rank(mass_below[best.edge], mass_below[-1], sizes.sum())
    near = expit(centre + np.linspace(-REACH, REACH, _NEAR_THE_BEST) / np.cbrt(sizes.min()))
    scores = best.cells.low[best.edge : best.edge + 1]
    if source.dtype.kind == "f" and within_unit(best.cells):
        scores = np.append(scores, 0.5)  # the usual cut, to compare with
    if sizes.sum() <= _MANY_ROWS or sizes.min() < _MANY_OF_A_CLASS:
        first = last = _everywhere(sizes.sum())
    else:
        ends = min(float(centre) - 3, -_FAR_TAIL), max(float(centre) + 3, _FAR_TAIL)
        bounds = expit(np.linspace(*ends, _EVERYWHERE) + _OFF_CENTRE)
        first, last = bounds[:-1], bounds[1:]
    return _cut_cells(source, np.append(first, near), np.append(last, near), pinned, scores)


def candidate_multiples(source: Source, best: Cut, sizes: Array, goal: Goal, step: Step) -> Cells:
    """`candidate_cuts`, each moved to the multiples of the step on its two sides."""
    usual = candidate_cuts(source, best, sizes, _NONE)
    nearest = step.nearest(np.concatenate([usual.low[1:], usual.high[:-1]]).astype(np.float64))
    if len(np.unique(nearest)) < _NEAR_THE_BEST:
        nearest = np.append(nearest, step.nearest(nearest + np.c_[[-step.size, step.size]]))
    else:
        nearest = nearest[: len(usual) - 1]
    own = [step.threshold(best)] if 0 < best.edge < len(best.cells) else []
    marks = step.as_compared(np.array([*nearest, *own, 0.5]))
    return cells_between(source, np.unique(marks), goal.directions)


def quantile_cells(source: Source, size: float) -> Cells:
    """Cells between quantiles that favour no cut."""
    shares = _everywhere(size)
    return _cut_cells(source, shares, shares, _NONE, _NONE)


def thinned(cells: Cells, kept: Array) -> Cells:
    """A few hundred of the edges, with the ``kept`` ones among them. It reads no rows."""
    if len(cells) <= _EVERYWHERE + _NEAR_THE_BEST:
        return cells
    edges = below(cells)
    by_rank = _holding(edges, edges[-1] * _everywhere(cells.rows.sum()))
    return cells.join(np.unique([*kept, *by_rank, *cells.balanced_starts(_NEAR_THE_BEST)]))


def _everywhere(size: float) -> Array:
    shares = expit(np.linspace(-1, 1, _EVERYWHERE) * np.log(size + 1) + _OFF_CENTRE)
    if size > _EVERYWHERE + _NEAR_THE_BEST:
        return shares
    return np.append(shares, (np.arange(size) + 0.01) / size)


def _cut_cells(source: Source, first: Array, last: Array, pinned: Array, scores: Array) -> Cells:
    """Cells whose edges are the cuts asked for.

    One lies between each ``first`` and ``last`` share of the mass, or else as near as ties allow.
    There are more on both sides of the score at each ``pinned`` share, and just below ``scores``.
    """
    cells = source.survey
    first, last = (cells.mass.sum() * np.append(pinned, shares) for shares in (first, last))
    while True:
        edges, lows, highs = below(cells), to_keys(cells.low), to_keys(cells.high)
        start, end = _holding(edges, first), _holding(edges, last)
        cuts = np.append(roundest(lows[start], highs[end]), to_keys(scores))
        found = np.searchsorted(highs, cuts)
        astride = np.isin(np.arange(len(cells)), found[lows.take(found, mode="clip") < cuts])
        if not astride.any():
            break
        cells = source.split(cells, astride)
    nearer_the_next = (start == end) & (first - edges[start] > edges[start + 1] - first)
    found[: len(first)] += nearer_the_next
    at_pins = start[: len(pinned)]
    starts = np.unique(np.concatenate([[0], found, at_pins, at_pins + 1]))
    return cells.join(starts[starts < len(cells)])


def _holding(edges: Array, positions: Array) -> Array:
    return np.clip(np.searchsorted(edges, positions, side="right") - 1, 0, len(edges) - 2)
