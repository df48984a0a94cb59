"""Each class's share of some unlabelled scores, from how the classes' own scores fall."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._search.cells import Batch, Cells, run_starts
from phicut._search.source import ArraySource
from phicut._stats.binomial import normal_quantile
from phicut._stats.candidates import expit, quantile_cells
from phicut._stats.design import StudyDesign
from phicut._stats.homogeneity import Shares, mixed_shares, normalised, p_value, shares_of
from phicut._stats.resampling import CountTable, ratio
from phicut._stats.risk_curve.fitting import CellRisks, bounded
from phicut._stats.study import Study

_ROWS_PER_BIN, _FEWEST_BINS, _MOST_BINS = 8, 3, 16  # a test needs several rows of the rarer class
_MULTICLASS_CELLS, _MOST_MULTICLASS_BINS = 100, 6
_REWEIGHTINGS = 4
_CANDIDATES = np.concatenate([[0], expit(np.linspace(-14, 14, 14_001)), [1]])  # from about 1e-6
_USUAL_SLIDE = 0.2  # the prior's spread for each kind of slide, in the scores' standard deviations
_MISFIT = 0.05  # the share of each cell by which a drift may differ from any slide


class SlidingFit(NamedTuple):
    """The share of positives, if the scores may also have slid."""

    share: float  # which may lie outside 0 to 1
    error: float  # standard
    slide_error: float  # the part of that which is owed to the slide


@dataclass(frozen=True)
class Mixture:
    """The mixture of the classes' histograms that best explains a new one, by weighted moments."""

    classes: CountTable
    smooth: Array  # the classes' masses, as a smooth curve of the risk expects them
    new: Shares
    solution: Array  # each class's share, which may be 0
    # The moments' weights. They come from `smooth`, since the counts' noise would bias the shares.
    instruments: Array
    effect: float = 1.0  # of groups that neither histogram shows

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
        return p_value(self.new, self.shares, normalised(self.classes.mass), self.effect)

    @property
    def unexplained(self) -> float:
        """The share of the new scores that would have to move for the mixture to fit."""
        return float(np.abs(self.new.shares - self.shares.shares).sum() / 2)

    def refitted(self, smooth: Array, new: Array) -> Array:
        """The prevalences in each replicate of the smooth masses and of the new ones."""
        classes = normalised(self.classes.mass) + normalised(smooth) - normalised(self.smooth)
        return normalised(_solve(self.instruments, classes, normalised(new)).clip(min=1e-12))

    def with_slides(self, slides: Array, effect: float) -> SlidingFit:
        """Fit some slides of both classes' scores as well, by generalised least squares.

        With a weak score a slide looks much like a change of prevalence, and so adds much error.
        ``slides`` are slopes by kind, class and cell. Groups multiply variances by ``effect``.
        """
        expected = normalised(self.smooth)
        row_share = effect * (self.new.row_share + self.shares.row_share)
        shares = self.prevalences @ expected + row_share / 2
        terms = np.vstack([expected[1] - expected[0], self.prevalences @ slides])
        weighted = terms / (shares * row_share + (_MISFIT * shares) ** 2)
        information = weighted @ terms.T + np.diag([1e-9, *[_USUAL_SLIDE**-2] * len(slides)])
        covariance = np.linalg.inv(information)
        change = covariance @ weighted @ (self.new.shares - self.shares.shares)
        variances = covariance[0, 0], max(covariance[0, 0] - 1 / information[0, 0], 0)
        return SlidingFit(float(self.prevalences[1] + change[0]), *np.sqrt(variances).tolist())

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


def fit_mixture(classes: CountTable, smooth: Array, new: Shares, effect: float = 1.0) -> Mixture:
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
    return Mixture(classes, smooth, new, solution, instruments, effect)


def fit_to_scores(study: Study, new_scores: Array) -> Mixture:
    """`fit_mixture`, for two classes and the scores of independent new rows."""
    cells = quantile_cells(study.source, study.row_sizes.sum())
    starts, risks = (
        mixture_bins(cells, study.row_sizes),
        bounded(CellRisks(cells, study.sizes).risks),
    )
    bins = cells.join(starts)
    smooth = np.add.reduceat(np.array([1 - risks, risks]) * cells.mass.sum(axis=0), starts, axis=1)
    cuts = bins.thresholds("higher", study.source.dtype)[1:-1].astype(np.float64)
    new = StudyDesign().tabulate(np.searchsorted(cuts, new_scores, side="right"), (1, len(bins)))
    return fit_mixture(study.tabulate(bins), smooth, shares_of(new))


def mixture_bins(cells: Cells, row_sizes: Array) -> Array:
    """The first of these cells in each bin of the histograms that a mixture is fitted to."""
    count = np.clip(row_sizes.min() // _ROWS_PER_BIN, _FEWEST_BINS, _MOST_BINS)
    return cells.balanced_starts(int(count))


def bins_of_classes(scores: Array, n_classes: int) -> Cells:
    """The bins for a mixture of more than two classes, which hold about as many rows each."""
    count = int(np.clip(_MULTICLASS_CELLS // n_classes, 2, _MOST_MULTICLASS_BINS))
    cells = ArraySource(Batch(scores, np.zeros(len(scores), bool))).survey
    rows = cells.rows[0]
    return cells.join(run_starts(np.floor((rows.cumsum() - rows / 2) / rows.sum() * count)))


def slopes_of_slides(mass: Array, scores: Array, starts: Array) -> Array:
    """How each class's share of each run of bins changes as its scores rise by one deviation.

    They may slide on their own scale or on that of their normal scores, which goes by ranks and so
    suits any other. ``mass`` is by class and bin, and the slopes by kind, class and run.
    """
    from scipy.special import ndtri

    shares = normalised(mass)
    ranks = shares.cumsum(axis=1) - shares / 2
    at_edges = shares.cumsum(axis=1)[:, starts[1:] - 1].clip(0, 1)
    normal = np.exp(-(ndtri(at_edges) ** 2) / 2) / np.sqrt(2 * np.pi)
    # Half the range of the middle 68%, which no outlier can stretch.
    deviation = np.mean([np.diff(np.interp([0.16, 0.84], own, scores)) / 2 for own in ranks])
    edges = (scores[starts[1:] - 1] + scores[starts[1:]]) / 2
    around = edges + _USUAL_SLIDE * deviation * np.c_[[-1, 1]]
    plain = [
        np.diff(np.interp(around, scores, own), axis=0)[0] / (2 * _USUAL_SLIDE) for own in ranks
    ]
    kinds = [normal, plain] if len(scores) > 2 else [normal]  # a yes or a no has no scale
    return np.asarray(-np.diff(np.array(kinds), prepend=0, append=0))


def _solve(instruments: Array, classes: Array, new: Array) -> Array:
    system = instruments @ classes.mT
    # The slight ridge settles classes whose scores fall alike.
    ridge = 1e-9 * np.abs(system).max() * np.eye(len(instruments))
    return np.asarray(np.linalg.solve(system + ridge, (new @ instruments.T)[..., None])[..., 0])
