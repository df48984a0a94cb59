"""The labelled rows from when the rule worked: how each class's scores fall, and their risks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from phicut._arrays import Array
from phicut._monitor.histograms import Binning, DecidedRows
from phicut._search.cells import Batch
from phicut._search.source import ArraySource
from phicut._stats.candidates import thinned
from phicut._stats.homogeneity import Shares, design_effect, normalised, shares_of
from phicut._stats.prevalence import mixture_bins
from phicut._stats.resampling import CountTable
from phicut._stats.risk_curve.fitting import CellRisks, bounded
from phicut._stats.study import Study

_MULTICLASS_CELLS, _MOST_MULTICLASS_BINS = 100, 6
_PRIOR_ROWS = 2  # that pull a cell's shares of several classes toward those of its outcome
_SCALING_ROUNDS = 50
_REFUTED = 0.02  # the p-value below which the scores are not taken for probabilities


@dataclass(frozen=True)
class Reference:
    """It holds counts, and none of the rows."""

    binning: Binning
    counts: CountTable  # of each class in each fine cell
    scored: CountTable  # in each coarse cell, as one class
    curve: CellRisks | None  # of the fine bins, if there are two classes
    means: Array  # each fine bin's mean score, as the rule's user knows it

    @classmethod
    def of(cls, rows: DecidedRows, n_outcomes: int, n_classes: int, direction_sign: int) -> Self:
        scores, design = rows.scores, rows.design
        if n_classes == 2:
            study = Study(ArraySource(Batch(scores, rows.classes == 1, design.weights)), design)
            bins = thinned(study.source.count(None, by_score=True), np.zeros(1, int))
            cuts, starts = bins.thresholds("higher", scores.dtype)[1:-1], mixture_bins(bins, study)
            curve = CellRisks(bins, study.sizes)
        else:
            count = int(np.clip(_MULTICLASS_CELLS // n_classes, 2, _MOST_MULTICLASS_BINS))
            cuts = np.unique(np.quantile(scores, np.arange(1, count) / count, method="higher"))
            starts, curve = np.arange(len(cuts) + 1), None
        binning = Binning(cuts, starts, (scores.min(), scores.max()), n_outcomes, n_classes)
        cells, width = binning.fine_cells(rows), binning.n_bins * n_outcomes
        counts = design.tabulate(rows.classes * width + cells, (n_classes, width))
        scored = design.tabulate(binning.coarse_cells[cells], (1, binning.n_coarse_cells))
        with np.errstate(all="ignore"):  # scores may be infinite
            weighted = scores if design.weights is None else scores * design.weights
            totals = np.bincount(cells // n_outcomes, weighted, binning.n_bins)
            means = totals / counts.mass.reshape(n_classes, -1, n_outcomes).sum(axis=(0, 2))
        return cls(binning, counts, scored, curve, direction_sign * means)

    @property
    def fine(self) -> Array:
        """The mass by class, fine bin and outcome."""
        return self.counts.mass.reshape(self.binning.n_classes, -1, self.binning.n_outcomes)

    @cached_property
    def coarse(self) -> CountTable:
        return self.counts.merged(self.binning.coarse_cells, self.binning.n_coarse_cells)

    @cached_property
    def by_bin(self) -> CountTable:
        bins = np.arange(self.binning.n_bins).repeat(self.binning.n_outcomes)
        return self.counts.merged(bins, self.binning.n_bins)

    @cached_property
    def by_outcome(self) -> CountTable:
        outcomes = np.tile(np.arange(self.binning.n_outcomes), self.binning.n_bins)
        return self.counts.merged(outcomes, self.binning.n_outcomes)

    @cached_property
    def prevalences(self) -> Array:
        return normalised(self.counts.mass.sum(axis=1))

    @cached_property
    def class_sizes(self) -> Array:
        """How many independent rows each class would be worth if there were no groups."""
        return self.by_outcome.merged(np.zeros(self.binning.n_outcomes, np.intp), 1).rows[:, 0]

    @cached_property
    def shares(self) -> Shares:
        return shares_of(self.scored)

    @cached_property
    def design_effect(self) -> float:
        """How many times groups multiply the variance of a figure."""
        return design_effect([self.shares], self.shares.shares[None]).scale

    @cached_property
    def risks(self) -> Array:
        """Each class's share of each fine cell: smooth, but true to the counts of each outcome.

        The counts matter where a decision tells more than the score does, as with segments.
        """
        mass, table = self.fine.sum(axis=0), self.by_outcome.ungrouped
        seen = mass.any(axis=0)
        # Jeffreys' half a row keeps a count of 0 from being certain.
        wanted = np.where(table.mass > 0, table.mass, table.unit_mass / len(table.mass))
        wanted = np.where(seen, wanted, 1)
        if self.curve is None:
            prior = _PRIOR_ROWS * table.unit_mass.mean(axis=0) * wanted / wanted.sum(axis=0)
            risks = self.fine + prior[:, None]
            return np.asarray(risks / risks.sum(axis=0))
        risks = self._in_each_outcome(self.curve.risks)
        for _ in range(_SCALING_ROUNDS):
            risks *= (wanted / np.where(seen, (risks * mass).sum(axis=1), 1))[:, None]
            risks /= risks.sum(axis=0)
        return risks

    @cached_property
    def stated_risks(self) -> Array | None:
        """The scores themselves, if they are probabilities that these rows do not refute.

        They then have no sampling error, which no curve that is fitted can match.
        """
        from scipy.special import chdtrc

        if self.curve is None or not ((self.means >= 0) & (self.means <= 1)).all():
            return None
        risks, mass = self._in_each_outcome(self.means), self.fine.sum(axis=0)
        excess = self.binning.coarse(self.fine[1] - mass * risks[1])
        variance = self.binning.coarse(mass * risks.prod(axis=0)) * self.scored.row_mass[0]
        for joined in (np.asarray, self.binning.by_outcome):
            present = joined(variance) > 0
            misfit = (joined(excess)[present] ** 2 / joined(variance)[present]).sum()
            if not chdtrc(present.sum(), misfit) >= _REFUTED:
                return None
        return risks

    @cached_property
    def smooth(self) -> Array:
        """Each class's mass in each coarse cell, as the risks expect it."""
        return self.binning.coarse(self.risks * self.fine.sum(axis=0))

    def risks_at(self, prevalences: Array) -> Array:
        """By Bayes' rule."""
        moved = self.risks * (prevalences / self.prevalences)[:, None, None]
        return np.asarray(moved / moved.sum(axis=0))

    def _in_each_outcome(self, positive: Array) -> Array:
        """Both classes' risks in each fine cell, from the positives' in each fine bin."""
        positive = bounded(positive)
        return np.array([1 - positive, positive])[..., None].repeat(self.binning.n_outcomes, axis=2)
