"""The labelled rows from when the rule worked: how each class's scores fall, and their risks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from phicut._arrays import Array
from phicut._monitor.histograms import Binning, DecidedRows
from phicut._rules.base import Rule
from phicut._rules.monitoring import MonitoredOutput, monitored_outputs
from phicut._rules.reference import ReferenceSummary
from phicut._search.cells import Batch, Cells
from phicut._search.source import ArraySource
from phicut._stats.candidates import thinned
from phicut._stats.homogeneity import Shares, design_effect_of, normalised, shares_of
from phicut._stats.prevalence import bins_of_classes, mixture_bins, slopes_of_slides
from phicut._stats.resampling import CountTable, ratio
from phicut._stats.risk_curve.fitting import CellRisks, bounded
from phicut._stats.risk_curve.scales import own_scale
from phicut._stats.study import Study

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
    labelled: bool = True  # if not, the classes are placeholders that share each cell equally
    stored_effects: tuple[float, float] = (1.0, 1.0)  # of groups that the counts no longer show

    @classmethod
    def of(cls, rows: DecidedRows, n_outcomes: int, n_classes: int, direction_sign: int) -> Self:
        scores, design = rows.scores, rows.design
        if n_classes == 2:
            study = Study(ArraySource(Batch(scores, rows.classes == 1, design.weights)), design)
            bins = thinned(study.source.count(None, by_score=True), np.zeros(1, int))
            cuts = bins.thresholds("higher", scores.dtype)[1:-1]
            starts, curve = mixture_bins(bins, study.row_sizes), CellRisks(bins, study.sizes)
        else:
            cuts = bins_of_classes(scores, n_classes).thresholds("higher", scores.dtype)[1:-1]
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

    @classmethod
    def stored(cls, rule: Rule, at: int) -> Self | None:
        """From the rule's summary for this output, if it has one that fits it."""
        output = monitored_outputs(rule)[at]
        summary: ReferenceSummary | None = rule._reference[at] if rule._reference else None
        if summary is None or not _describes(summary, output):
            return None
        n_classes, n_bins, n_outcomes = len(output.classes), *summary.mass.shape[1:]
        mass, row_mass = (own.reshape(len(own), -1) for own in (summary.mass, summary.row_mass))
        labelled = len(mass) == n_classes
        if not labelled:
            mass, row_mass = (own.repeat(n_classes, axis=0) for own in (mass / n_classes, row_mass))
        counts, starts, curve = CountTable(mass, row_mass), np.arange(n_bins), None
        if n_classes == 2:
            bins = Cells(summary.means, summary.means, mass.reshape(2, n_bins, -1).sum(axis=2))
            sizes = counts.merged(np.zeros(mass.shape[1], np.intp), 1).rows[:, 0]
            starts = mixture_bins(bins, sizes)
            curve = CellRisks(bins, sizes / summary.design_effects[1])
        least, most = summary.edges[[0, -1]].tolist()
        binning = Binning(summary.edges[1:-1], starts, (least, most), n_outcomes, n_classes)
        cells = np.tile(binning.coarse_cells, n_classes)
        scored = counts.flattened(np.arange(mass.size)).merged(cells, binning.n_coarse_cells)
        if summary.scored_row_mass is not None:
            scored = CountTable(scored.mass, summary.scored_row_mass * (scored.mass > 0))
        means = output.sign * summary.means
        return cls(binning, counts, scored, curve, means, labelled, summary.design_effects)

    def draws(self, count: int, rng: np.random.Generator) -> Array:
        """Replicates of the `smooth` masses, along a first axis."""
        table = self.coarse.with_design_effect(self.stored_effects[1])
        return table.replicates_around(self.smooth, count, rng).swapaxes(0, 1)

    @property
    def fine(self) -> Array:
        """The mass by class, fine bin and outcome."""
        return self.counts.mass.reshape(self.binning.n_classes, -1, self.binning.n_outcomes)

    @cached_property
    def mass(self) -> Array:
        """Of all classes together, by fine bin and outcome."""
        return np.asarray(self.fine.sum(axis=0))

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
        return design_effect_of(self.scored) * self.stored_effects[0]

    @cached_property
    def risks(self) -> Array:
        """Each class's share of each fine cell: smooth, but true to the counts of each outcome.

        The counts matter where a decision tells more than the score does, as with segments.
        """
        table, seen = self.by_outcome.ungrouped, self.mass.any(axis=0)
        # Jeffreys' half a row keeps a count of 0 from being certain.
        wanted = np.where(table.mass > 0, table.mass, table.unit_mass / len(table.mass))
        wanted = np.where(seen, wanted, 1)
        if self.curve is None:
            prior = _PRIOR_ROWS * table.unit_mass.mean(axis=0) * wanted / wanted.sum(axis=0)
            risks = self.fine + prior[:, None]
            return np.asarray(risks / risks.sum(axis=0))
        risks = self._in_each_outcome(self.curve.risks)
        for _ in range(_SCALING_ROUNDS):
            risks *= (wanted / np.where(seen, (risks * self.mass).sum(axis=1), 1))[:, None]
            risks /= risks.sum(axis=0)
        return risks

    @cached_property
    def stated_risks(self) -> Array | None:
        """The scores themselves, if they are probabilities that these rows do not refute.

        They then have no sampling error, which no curve that is fitted can match.
        """
        from scipy.special import chdtrc

        are_probabilities = ((self.means >= 0) & (self.means <= 1)).all()
        if self.curve is None or not self.labelled or not are_probabilities:
            return None
        risks, mass = self._in_each_outcome(self.means), self.mass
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
        return self.binning.coarse(self.risks * self.mass)

    @cached_property
    def slides(self) -> Array | None:
        """How each class's share of each coarse cell changes as the scores slide, by kind of slide.

        Only two classes have a score that could.
        """
        if self.curve is None:
            return None
        smooth, scores = self.risks * self.mass, own_scale(self.curve.cells)[0]
        slopes = slopes_of_slides(smooth.sum(axis=2), scores, self.binning.starts)
        by_outcome = self.smooth.reshape(2, -1, self.binning.n_outcomes)
        spread = slopes[..., None] * ratio(by_outcome, by_outcome.sum(axis=2, keepdims=True))
        return np.asarray(spread.reshape(len(slopes), 2, -1))

    def risks_at(self, prevalences: Array) -> Array:
        """By Bayes' rule."""
        moved = self.risks * (prevalences / self.prevalences)[:, None, None]
        return np.asarray(moved / moved.sum(axis=0))

    def _in_each_outcome(self, positive: Array) -> Array:
        """Both classes' risks in each fine cell, from the positives' in each fine bin."""
        positive = bounded(positive)
        return np.array([1 - positive, positive])[..., None].repeat(self.binning.n_outcomes, axis=2)


def _describes(summary: ReferenceSummary, output: MonitoredOutput) -> bool:
    """One that was made for other decisions, as before a file was edited, is of no use."""
    n_classes, _, n_outcomes = summary.mass.shape
    return (
        n_classes in (1, len(output.classes))
        and n_outcomes == len(output.output.outcomes)
        and summary.thresholds == tuple(cut.threshold for cut in output.rule._cuts)
    )
