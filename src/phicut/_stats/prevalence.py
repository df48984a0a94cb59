"""Each class's share of some unlabelled scores, from how the classes' own scores fall."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phicut._arrays import Array
from phicut._search.cells import Cells
from phicut._stats.binomial import normal_quantile
from phicut._stats.candidates import expit, quantile_cells
from phicut._stats.design import StudyDesign
from phicut._stats.homogeneity import Shares, mixed_shares, normalised, p_value, shares_of
from phicut._stats.resampling import CountTable, ratio
from phicut._stats.risk_curve.fitting import CellRisks, bounded
from phicut._stats.study import Study

_ROWS_PER_BIN, _FEWEST_BINS, _MOST_BINS = 8, 3, 16  # a test needs several rows of the rarer class
_REWEIGHTINGS = 4
_CANDIDATES = np.concatenate([[0], expit(np.linspace(-14, 14, 14_001)), [1]])  # from about 1e-6


@dataclass(frozen=True)
class Mixture:
    """The mixture of the classes' histograms that best explains a new one, by weighted moments."""

    classes: CountTable
    smooth: Array  # the classes' masses, as a smooth curve of the risk expects them
    new: Shares
    solution: Array  # each class's share, which may be 0
    # The moments' weights. They come from `smooth`, since the counts' noise would bias the shares.
    instruments: Array

    @cached_property
    def prevalences(self) -> Array:
        """The solution, with at least half a row of each class to keep its rates defined."""
        return normalised(self.solution.clip(min=self.new.row_share.mean() / 2))

    @cached_property
    def shares(self) -> Shares:
        return mixed_shares(self.classes, self.prevalences, self.smooth)

    @property
    def p_value(self) -> float:
        """Of the hypothesis that some mixture made the new scores."""
        return p_value(self.new, self.shares, normalised(self.classes.mass))

    @property
    def unexplained(self) -> float:
        """The share of the new scores that would have to move for the mixture to fit."""
        return float(np.abs(self.new.shares - self.shares.shares).sum() / 2)

    def refitted(self, smooth: Array, new: Array) -> Array:
        """The prevalences in each replicate of the smooth masses and of the new ones."""
        classes = normalised(self.classes.mass) + normalised(smooth) - normalised(self.smooth)
        return normalised(_solve(self.instruments, classes, normalised(new)).clip(min=1e-12))

    def interval(self, confidence: float) -> tuple[float, float]:
        """Fieller's interval for the share of positives, among independent rows of two classes."""
        contrast, table = self.instruments[1] - self.instruments[0], self.classes
        # One more row, spread over the cells, keeps those that a class missed from being certain.
        expected = normalised(self.smooth + table.unit_mass / len(contrast))
        row_shares = table.unit_mass / table.mass.sum(axis=1, keepdims=True)
        variances = [
            Shares(*own, None).variance(contrast) for own in zip(expected, row_shares, strict=True)
        ]
        candidates = np.column_stack([1 - _CANDIDATES, _CANDIDATES])
        gaps = (self.new.shares - candidates @ normalised(table.mass)) @ contrast
        # As in Wilson's interval, the new rows' variance is what each candidate expects.
        means, squares = (candidates @ (expected @ contrast**power) for power in (1, 2))
        of_new = (squares - means**2) * (self.new.row_share @ self.new.shares)
        misfit = ratio(gaps**2, of_new + candidates**2 @ variances)
        inside = _CANDIDATES[misfit <= misfit.min() + normal_quantile(confidence) ** 2]
        return float(min(inside[0], self.solution[1])), float(max(inside[-1], self.solution[1]))


def fit_mixture(classes: CountTable, smooth: Array, new: Shares) -> Mixture:
    """The weights allow for the sampling error of every histogram, and so are found by turns."""
    counted, expected = normalised(classes.mass), normalised(smooth)
    solution = normalised(classes.mass.sum(axis=1))
    for _ in range(_REWEIGHTINGS):
        row_share = new.row_share + mixed_shares(classes.ungrouped, solution, smooth).row_share
        instruments = expected / ((solution @ expected + row_share / 2) * row_share)
        found = _solve(instruments, counted, new.shares)
        while (found < 0).any():
            kept, found = found > 0, np.zeros(len(found))
            if kept.any():
                found[kept] = _solve(instruments[kept], counted[kept], new.shares)
        solution = normalised(found) if found.any() else solution
    return Mixture(classes, smooth, new, solution, instruments)


def fit_to_scores(study: Study, new_scores: Array) -> Mixture:
    """`fit_mixture`, for two classes and the scores of independent new rows."""
    cells = quantile_cells(study.source, study.row_sizes.sum())
    starts, risks = mixture_bins(cells, study), bounded(CellRisks(cells, study.sizes).risks)
    bins = cells.join(starts)
    smooth = np.add.reduceat(np.array([1 - risks, risks]) * cells.mass.sum(axis=0), starts, axis=1)
    cuts = bins.thresholds("higher", study.source.dtype)[1:-1].astype(np.float64)
    new = StudyDesign().tabulate(np.searchsorted(cuts, new_scores, side="right"), (1, len(bins)))
    return fit_mixture(study.tabulate(bins), smooth, shares_of(new))


def mixture_bins(cells: Cells, study: Study) -> Array:
    """The first of these cells in each bin of the histograms that a mixture is fitted to."""
    count = np.clip(study.row_sizes.min() // _ROWS_PER_BIN, _FEWEST_BINS, _MOST_BINS)
    return cells.balanced_starts(int(count))


def _solve(instruments: Array, classes: Array, new: Array) -> Array:
    system = instruments @ classes.mT
    # The slight ridge settles classes whose scores fall alike.
    ridge = 1e-9 * np.abs(system).max() * np.eye(len(instruments))
    return np.asarray(np.linalg.solve(system + ridge, (new @ instruments.T)[..., None])[..., 0])
