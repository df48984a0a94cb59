"""What the labelled rows teach: how each class's scores fall, and each cell's risks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phicut._arrays import Array
from phicut._monitor.histograms import Binning, CellMasses, DecidedRows
from phicut._search.cells import Cells, run_starts
from phicut._stats.candidates import thinned
from phicut._stats.risk_curve.fitting import CellRisks, bounded

_ROWS_OF_A_RUN, _FEWEST_RUNS, _MOST_RUNS = 8, 3, 16  # a test needs several rows of the rarer class
_CELLS_OF_CLASSES, _MOST_RUNS_OF_CLASSES = 100, 6
_PRIOR_ROWS = 2  # that pull a cell's shares of several classes toward those of its outcome
_SCALING_ROUNDS = 50
_REFUTED = 0.02  # the p-value below which the scores are not taken for probabilities


@dataclass(frozen=True)
class Reference:
    """The rows from when the rule was known to work."""

    layout: Binning
    fine: Array  # each class's mass in each bin and outcome
    tally: CellMasses  # the same, in coarse cells
    curve: CellRisks | None  # of the bins, if there are two classes
    means: Array  # each bin's mean score, in the rule's own direction

    @cached_property
    def prevalences(self) -> Array:
        return np.asarray(self.tally.mass.sum(axis=1) / self.tally.mass.sum())

    @cached_property
    def table(self) -> Array:
        """Each class's mass in each outcome."""
        return np.asarray(self.fine.sum(axis=1))

    @cached_property
    def risks(self) -> Array:
        """Each class's share of each fine cell: smooth, but true to the counts of each outcome.

        The counts matter where a decision tells more than the score does, as with segments.
        """
        mass, one_row = self.fine.sum(axis=0), self.tally.one_row.mean(axis=1, keepdims=True)
        # Jeffreys' half a row keeps a count of 0 from being certain.
        wanted = np.where(self.table > 0, self.table, one_row / len(self.table))
        wanted = np.where(mass.any(axis=0), wanted, 1)
        if self.curve is None:
            usual = (wanted / wanted.sum(axis=0))[:, None]
            risks = self.fine + _PRIOR_ROWS * one_row.mean() * usual
            return np.asarray(risks / risks.sum(axis=0))
        positive = bounded(self.curve.risks)
        risks = np.array([1 - positive, positive])[..., None] * np.ones(self.layout.n_outcomes)
        for _ in range(_SCALING_ROUNDS):
            risks *= (wanted / np.where(mass.any(axis=0), (risks * mass).sum(axis=1), 1))[:, None]
            risks /= risks.sum(axis=0)
        return np.asarray(risks)

    @cached_property
    def stated_risks(self) -> Array | None:
        """The scores themselves, if they are probabilities that these rows do not refute.

        They then have no sampling error, which no curve that is fitted can match.
        """
        from scipy.special import chdtrc

        if self.curve is None or not ((self.means >= 0) & (self.means <= 1)).all():
            return None
        positive = bounded(self.means)[:, None] * np.ones(self.layout.n_outcomes)
        mass, one_row = self.fine.sum(axis=0), self.tally.pooled().one_row[0]
        excess = self.layout.coarse(self.fine[1] - mass * positive)
        variance = self.layout.coarse(mass * positive * (1 - positive)) * one_row
        for joined in (np.asarray, self.layout.by_outcome):
            present = joined(variance) > 0
            misfit = (joined(excess)[present] ** 2 / joined(variance)[present]).sum()
            if not chdtrc(present.sum(), misfit) >= _REFUTED:
                return None
        return np.array([1 - positive, positive])

    @cached_property
    def smooth(self) -> Array:
        """Each class's mass in each coarse cell, as the risks expect it."""
        return self.layout.coarse(self.risks * self.fine.sum(axis=0))


def learn(
    rows: DecidedRows, n_outcomes: int, n_classes: int, way: int, *, importance: bool
) -> Reference:
    """``way`` is -1 if the scores were turned round to rise toward the flagged side."""
    assert rows.classes is not None
    weights = np.ones(len(rows.scores)) if rows.weights is None else rows.weights
    totals = np.bincount(rows.classes, weights, n_classes)
    sizes = totals**2 / np.bincount(rows.classes, weights**2, n_classes) if importance else totals
    cells = None
    if n_classes == 2:
        cells = _bins(rows.scores, rows.classes, weights)
        n_runs = int(np.clip(sizes.min() // _ROWS_OF_A_RUN, _FEWEST_RUNS, _MOST_RUNS))
        cuts = cells.thresholds("higher", rows.scores.dtype)[1:-1]
        starts = cells.balanced_starts(n_runs)
    else:
        n_runs = int(np.clip(_CELLS_OF_CLASSES // n_classes, 2, _MOST_RUNS_OF_CLASSES))
        cuts = np.unique(np.quantile(rows.scores, np.arange(1, n_runs) / n_runs, method="higher"))
        starts = np.arange(len(cuts) + 1)
    extremes = rows.scores.min(), rows.scores.max()
    layout = Binning(cuts, starts, extremes, n_outcomes, n_classes, importance)
    (fine, coarse), n_bins = layout.cells_of(rows), len(cuts) + 1
    places, shape = rows.classes * layout.n_cells + coarse, (n_classes, layout.n_cells)
    size = n_bins * n_outcomes
    mass = np.bincount(rows.classes * size + fine, weights, n_classes * size)
    mass = mass.reshape(n_classes, n_bins, n_outcomes)
    with np.errstate(all="ignore"):
        means = np.bincount(fine // n_outcomes, weights * rows.scores, n_bins) / mass.sum((0, 2))
    curve = None if cells is None else CellRisks(cells, sizes)
    tally = CellMasses.of(rows, places, shape, importance=importance)
    return Reference(layout, mass, tally, curve, way * means)


def _bins(scores: Array, classes: Array, weights: Array) -> Cells:
    order = np.argsort(scores)
    scores, own = scores[order], classes[order] == np.c_[[0, 1]]
    each_row = Cells(scores, scores, np.vstack([own * weights[order], own]))
    return thinned(each_row.join(run_starts(scores)), np.zeros(1, int))
