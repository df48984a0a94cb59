"""Whether the rows show beyond doubt that risk does not rise with the score as a rule assumes."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._search.cells import Cells, run_starts, runs_backwards
from phicut._stats.binomial import normal_quantile
from phicut._stats.options import Options
from phicut._stats.study import Study

_FALSE_ALARM = 1e-4  # the chance that noise is taken for a score that clearly runs backwards

_RUNS = 40  # at most, of cells, between which a turn is sought
_DEVIANCE = 22  # of each side of a turn, which noise reaches once in 700,000 tries
# A side matters if it misplaces this share of the rarer class at this ratio of odds, or else a
# smaller share at a large difference in risk.
_MISPLACED, _ODDS_RATIO = 0.04, 2
_FEW_MISPLACED, _DIFFERENCE = 0.005, 0.4
_ERRORS_WITHIN = 4  # standard errors, by which the segments must bear out a turn of all the rows


def clearly_backwards(study: Study, options: Options, n_tests: int = 1) -> bool:
    """Whether the positives lie on the side that is not flagged, in one of ``n_tests`` scores."""
    if not study.masses.all():
        return False
    if not runs_backwards(study.source.survey, options.direction_used, errors=0):
        return False  # which spares a pass over the groups
    errors = normal_quantile(1 - 2 * _FALSE_ALARM / n_tests)
    return runs_backwards(study.source.survey, options.direction_used, errors, study.sizes)


class Turn(NamedTuple):
    """Three ranges of scores, the middle one of which has the least risk or the greatest."""

    starts: Array  # the least score of the middle range, and of the last
    risks: Array
    at_both_ends: bool  # whether the outermost scores differ from the middle in the same way too

    @property
    def dips(self) -> bool:
        return bool(self.risks[1] < self.risks[0])


def turn_of(cells: Cells, study: Study) -> Turn | None:
    """The clearest turn in the risk, if no monotone curve comes near it."""
    rarer = cells.mass.sum(axis=1).min()
    if not rarer:
        return None
    starts = _coarse_starts(cells)
    with np.errstate(all="ignore"):
        squares = np.nan_to_num(cells.mass**2 / study.effective_rows(cells))
        runs = np.add.reduceat(np.array([cells.mass, squares]), starts, axis=-1)
        below = np.cumsum(runs, axis=-1)
        first, last = np.triu_indices(len(starts) - 1, 1)
        low, middle = below[..., first], below[..., last] - below[..., first]
        high = below[..., -1:] - below[..., last]
        one_row = cells.mass.sum(axis=1, keepdims=True) / study.sizes[:, None]
        rows = (each[0] / one_row for each in (low, middle, high))
        if not _may_turn(*rows):
            return None
        left, right = (_evidence(end, middle, one_row, rarer) for end in (low, high))
    evidence = np.where(np.sign(left) == np.sign(right), np.minimum(abs(left), abs(right)), 0)
    if not (evidence > _DEVIANCE).any():
        return None
    best = int(np.where(evidence > _DEVIANCE, abs(left) + abs(right), 0).argmax())
    risks = _risk(np.column_stack([each[0, :, best] for each in (low, middle, high)]))
    sides = runs[0, :, : first[best] + 1], runs[0, :, : last[best] : -1]
    outermost = np.array([_outermost_risk(side) for side in sides])
    at_both_ends = bool(((outermost - risks[1]) / (risks[::2] - risks[1]) > 0.25).all())
    return Turn(cells.low[starts[[first[best] + 1, last[best] + 1]]], risks, at_both_ends)


def confirmed_within(turn: Turn, segments: Iterable[Study]) -> bool:
    """Whether it holds within the segments too, by the test of Mantel and Haenszel (1959).

    Segments whose scores lie apart can make a turn in all the rows together that none of them has.
    """
    excess, variance = np.zeros((2, 2))
    for segment in segments:
        cells, sizes = segment.source.survey, segment.sizes
        ranges = np.searchsorted(turn.starts, cells.low, side="right")
        mass = np.array([np.bincount(ranges, own, 3) for own in cells.mass])
        with np.errstate(all="ignore"):
            rows = mass * (sizes / mass.sum(axis=1))[:, None]
            ends, both = rows[:, ::2], rows[:, ::2] + rows[:, 1:2]
            share, risk = ends.sum(axis=0) / both.sum(axis=0), _risk(both)
            excess += np.nan_to_num(ends[1] - share * both[1])
            variance += np.nan_to_num(share * (1 - share) * risk * both[0])
    return bool(((excess if turn.dips else -excess) > _ERRORS_WITHIN * np.sqrt(variance)).all())


def _coarse_starts(cells: Cells) -> Array:
    """Runs that are short in the tails, where a few rows can hold much of a class."""
    shares = (cells.mass / cells.mass.sum(axis=1, keepdims=True)).mean(axis=0)
    ranks = (np.cumsum(shares) - shares / 2).clip(0, 1)
    return run_starts(np.floor(np.arccos(1 - 2 * ranks) / np.pi * _RUNS))


def _may_turn(low: Array, middle: Array, high: Array) -> bool:
    """A quick test of these numbers of rows: a deviance is at most twice Pearson's statistic."""
    sides = []
    for end in low, high:
        both, excess = end + middle, end[1] * middle[0] - end[0] * middle[1]
        margins = both[0] * both[1] * (end[0] + end[1]) * (middle[0] + middle[1])
        ruled_out = 2 * (both[0] + both[1]) * excess**2 <= _DEVIANCE * margins
        sides.append(np.where(ruled_out & np.isfinite(margins), 0, np.sign(excess)))
    return not (sides[0] * sides[1] <= 0).all()


def _evidence(end: Array, middle: Array, one_row: Array, rarer: float) -> Array:
    """The deviance of one risk for both, signed as the end's excess, or 0 if that is trifling.

    Each holds the classes' masses, and the sums of the squares of their rows' weights.
    """
    mass, squares = np.stack([end, middle], axis=2)  # by class, then end or middle
    # Heavy weights may gather in one range, where a row then counts for more than on average.
    rows = mass / np.fmax(one_row, np.fmax.reduce(squares / mass, axis=1))[:, None]
    expected = rows.sum(axis=0) * rows.sum(axis=1, keepdims=True) / rows.sum(axis=(0, 1))
    deviance = 2 * np.nansum(rows * np.log(rows / expected), axis=(0, 1))
    (own, other), totals = _risk(mass), mass.sum(axis=0)
    misplaced = abs(own - other) / (1 / totals).sum(axis=0) / rarer
    log_odds = abs(np.log(own / other * (1 - other) / (1 - own)))
    matters = (misplaced > _MISPLACED) & (log_odds > np.log(_ODDS_RATIO))
    matters |= (misplaced > _FEW_MISPLACED) & (abs(own - other) > _DIFFERENCE)
    return np.where(matters, np.sign(own - other) * deviance, 0)


def _outermost_risk(mass: Array) -> float:
    """Of the first fifth of these runs' rows."""
    within = np.cumsum(mass, axis=1)
    totals = within.sum(axis=0)
    return float(_risk(within[:, np.searchsorted(totals, totals[-1] / 5)]))


def _risk(mass: Array) -> Array:
    return np.asarray(mass[1] / mass.sum(axis=0))
