"""Some new rows beside the reference: what has changed, and what their classes probably are."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._monitor.histograms import Histogram
from phicut._monitor.reference import Reference
from phicut._stats.candidates import logit
from phicut._stats.homogeneity import Shares, is_testable, p_value, shares_of
from phicut._stats.intervals import population_tables
from phicut._stats.prevalence import Mixture, fit_mixture
from phicut._stats.resampling import CountTable, ratio

STATUSES = "stable", "prevalence", "drift"  # from the best to the worst
_CLEARLY = 2  # standard errors, for a gap that is to count as beyond the tolerance
_TINY = 1e-300


def worst(statuses: Iterable[str | None]) -> str | None:
    return max(filter(None, statuses), key=STATUSES.index, default=None)


class Estimate(NamedTuple):
    """Each class's mass in each outcome, and replicates of that along a first axis."""

    table: Array
    draws: Array


@dataclass(frozen=True)
class Shift:
    """How the rows of one histogram differ from the reference."""

    reference: Reference
    new: Histogram

    @cached_property
    def table(self) -> CountTable:
        return self.new.scored.completed()

    @cached_property
    def shares(self) -> Shares:
        return shares_of(self.table)

    @cached_property
    def mixture(self) -> Mixture:
        return fit_mixture(self.reference.coarse, self.reference.smooth, self.shares)

    def status(self, level: float, tolerance: float) -> str | None:
        """An alarm needs a change that is significant at this ``level``, and not slight."""
        if not is_testable(self.table):
            return None
        new, old, outcomes = self.shares, self.reference.shares, self._outcomes
        # The decisions get a test of their own, which is far stronger where they move.
        least = min(p_value(new, old), p_value(new.joined(outcomes), old.joined(outcomes)))
        if least >= level / 2 or not self._differs_from(old, tolerance):
            return "stable"
        if self.mixture.p_value < level and self._differs_from(self.mixture.shares, tolerance):
            return "drift"
        return "prevalence"

    @property
    def _outcomes(self) -> Array:
        """For each outcome, 1 in its coarse cells and 0 in the others."""
        binning = self.reference.binning
        return np.tile(np.eye(binning.n_outcomes), len(binning.starts))

    def _differs_from(self, old: Shares, tolerance: float) -> bool:
        """Whether the odds of some decision, or of a tail of the scores, are clearly far off."""
        binning, new = self.reference.binning, self.shares
        tails = np.tri(len(binning.starts))[:-1].repeat(binning.n_outcomes, axis=1)
        sets = np.vstack([self._outcomes, tails])
        now, before = ((sets @ sample.shares).clip(1e-15, 1 - 1e-15) for sample in (new, old))
        clear = np.abs(now - before) > _CLEARLY * np.sqrt(new.variance(sets) + old.variance(sets))
        return bool((clear & (np.abs(logit(now) - logit(before)) > np.log1p(tolerance))).any())

    def risks(self, status: str | None) -> Array:
        """Each class's share of each fine cell, as this status implies."""
        reference = self.reference
        if status == "prevalence":
            return reference.risks_at(self.mixture.prevalences)
        if status == "drift" and reference.stated_risks is not None:
            return reference.stated_risks
        return reference.risks

    def estimates(
        self, status: str | None, reference_draws: Array, rng: np.random.Generator
    ) -> list[Estimate]:
        """One for each assumption that the intervals must allow for, the likeliest first.

        ``reference_draws`` are replicates of the reference's smooth masses.
        """
        counted = self.table.with_design_effect(self.reference.design_effect)
        usual = self.reference.fine.sum(axis=0)
        # Each outcome's prior is spread over its bins as the reference's rows are.
        reachable = self.reference.binning.coarse(ratio(usual, usual.sum(axis=0)))
        masses = self._population(counted, reachable, len(reference_draws), rng)
        assumed: list[Mixture | None] = []
        if status != "prevalence":
            assumed.append(None)  # each score has kept its risk
        if status != "drift":
            assumed.append(self.mixture)  # with no alarm, it may have moved too little to be seen
        table, found = (self.risks(status) * self.new.fine).sum(axis=1), []
        for mixture in assumed:
            expected = masses * self._drawn_risks(mixture, reference_draws, masses)
            draws = _with_random_labels(expected, counted.unit_mass, rng)
            found.append(Estimate(table, self.reference.binning.by_outcome(draws)))
        return found

    def observed(self, count: int, rng: np.random.Generator) -> Estimate:
        """From those of the new rows that have labels."""
        table = self.new.labelled.completed().with_design_effect(self.reference.design_effect)
        reachable = np.asarray((self.reference.by_outcome.mass + table.mass).any(axis=0))
        return Estimate(table.mass, self._population(table, reachable, count, rng))

    def _population(
        self, table: CountTable, reachable: Array, count: int, rng: np.random.Generator
    ) -> Array:
        """Draws by replicate, class and cell. More classes share the prior that two would have."""
        reachable = reachable * 2 / self.reference.binning.n_classes
        _, draws = population_tables(table, table.replicates(count, rng), reachable, rng)
        return draws.swapaxes(0, 1)

    def _drawn_risks(self, mixture: Mixture | None, reference_draws: Array, masses: Array) -> Array:
        """Each class's share of each coarse cell, in each replicate of both samples."""
        reference, risks = self.reference, self.reference.risks
        factors = (reference_draws + _TINY) / (reference.smooth + _TINY)
        if mixture is not None:
            risks = reference.risks_at(mixture.prevalences)
            prevalences = mixture.refitted(reference_draws, masses[:, 0])
            growth = reference_draws.sum(axis=2) / reference.smooth.sum(axis=1)
            factors *= (prevalences / mixture.prevalences / growth)[..., None]
        # A cell with no new rows may still be drawn, and then holds rows like the reference's.
        usual = reference.fine.sum(axis=0)
        fine = self.new.fine / self.new.fine.sum() + 1e-12 * usual / usual.sum()
        factors *= reference.binning.coarse(risks * fine)
        return ratio(factors, factors.sum(axis=1, keepdims=True))


def _with_random_labels(expected: Array, unit_mass: Array, rng: np.random.Generator) -> Array:
    """Each replicate's masses, once the rows in each cell have got their classes by chance."""
    stacked = expected.reshape(-1, expected.shape[-1])
    table = CountTable(stacked, np.broadcast_to(unit_mass, stacked.shape))
    # In a cell that is worth a sliver of a row, every class's draw may come out as 0.
    draws = table.replicates(1, rng).reshape(expected.shape) + 1e-12 * expected
    shares = ratio(draws, draws.sum(axis=1, keepdims=True))
    return np.asarray(shares * expected.sum(axis=1, keepdims=True))
