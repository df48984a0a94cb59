"""A few hundred cuts that stand for all of them.

Rungs sit at fixed ranks, so the ladder is the same however the rows were binned or shared out.
"""

import numpy as np

from phicut._arrays import Array
from phicut._search.cells import Cells
from phicut._search.exact import Cut
from phicut._search.source import Source

_EVERYWHERE, _NEAR_THE_BEST = 161, 96
_NONE = np.empty(0)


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


def build_ladder(source: Source, best: Cut, sizes: Array, pinned: Array) -> Cells:
    """A ladder that has the best cut for a rung, and is finer around it."""
    mass_below = below(best.cells)
    centre = log_odds_of_rank(mass_below[best.edge], mass_below[-1], sizes.sum())
    # The best cut wanders by about the cube root of the rarer class's size.
    near = centre + np.linspace(-5, 5, _NEAR_THE_BEST) / np.cbrt(sizes.min())
    scores = best.cells.low[best.edge : best.edge + 1]
    if source.dtype.kind == "f" and within_unit(best.cells):
        scores = np.append(scores, 0.5)  # the usual cut, to compare with
    return ladder_at(source, sizes.sum(), near, pinned, scores)


def ladder_at(
    source: Source,
    size: float,
    extra: Array = _NONE,
    pinned: Array = _NONE,
    scores: Array = _NONE,
) -> Cells:
    """Cells whose edges are the rungs.

    There are more at the ``extra`` log odds of rank, on both sides of the score at each
    ``pinned`` share of the mass, and just below each of ``scores``.
    """
    total = source.survey.mass.sum()
    everywhere = np.linspace(-1, 1, _EVERYWHERE) * np.log(size + 1) + 1e-3
    wanted, pins = total * expit(np.concatenate([everywhere, extra])), total * pinned
    if size <= _EVERYWHERE + _NEAR_THE_BEST:
        wanted = np.append(wanted, total * (np.arange(size) + 0.01) / size)
    cells = _opened(source, np.concatenate([wanted, pins]), scores)
    edges = below(cells)
    inside, at_pins = _holding(edges, wanted), _holding(edges, pins)
    nearest = inside + (wanted - edges[inside] > edges[inside + 1] - wanted)
    at_scores = np.searchsorted(cells.low, scores)
    starts = np.unique(np.concatenate([[0], at_scores, nearest, at_pins, at_pins + 1]))
    return cells.join(starts[starts < len(cells)])


def _holding(edges: Array, positions: Array) -> Array:
    return np.clip(np.searchsorted(edges, positions, side="right") - 1, 0, len(edges) - 2)


def _opened(source: Source, positions: Array, scores: Array) -> Cells:
    """Split cells until each position lies in an atom, and each of ``scores`` begins a cell."""
    cells = source.survey
    while True:
        wanted = np.zeros(len(cells), dtype=bool)
        wanted[_holding(below(cells), positions)] = True
        for score in scores:
            wanted |= (cells.low < score) & (score <= cells.high)
        wanted &= ~cells.is_atom
        if not wanted.any():
            return cells
        cells = source.split(cells, wanted)
