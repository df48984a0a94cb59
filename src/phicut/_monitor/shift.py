"""Some new rows beside the reference: what has changed, and what their classes probably are."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._monitor.evidence import population_draws
from phicut._monitor.histograms import Histogram
from phicut._monitor.reference import Reference
from phicut._stats.candidates import logit
from phicut._stats.homogeneity import Shares, is_testable, normalised, p_value, shares_of
from phicut._stats.prevalence import Mixture, SlidingFit, fit_mixture
from phicut._stats.resampling import CountTable, ratio

_CLEAR_ERRORS = 2  # standard errors by which a difference must exceed the tolerance
_PREVALENCE_ERRORS = 3  # standard errors by which a weak score's prevalence must have moved
_SLIGHT = 0.01  # of a class and of an outcome; a change of less than both cannot matter
_MOST_DOUBT = 0.5  # of the prevalence, that a slide may add to each side of its interval
_REFUTED = 0.001  # the p-value below which a mixture explains nothing
_SCALING_ROUNDS = 30
_TINY = 1e-300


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
    def unrounded(self) -> Histogram:
        return self.reference.binning.unrounded(self.new, self.reference.mass)

    @cached_property
    def table(self) -> CountTable:
        return self.unrounded.scored.completed()

    @cached_property
    def shares(self) -> Shares:
        return shares_of(self.table)

    @cached_property
    def mixture(self) -> Mixture:
        reference = self.reference
        effect = reference.stored_effects[0]
        return fit_mixture(reference.coarse, reference.smooth, self.shares, effect)

    @cached_property
    def sliding(self) -> SlidingFit | None:
        """The prevalence, if the scores may have slid too."""
        return self._with_slides(self.mixture)

    def _with_slides(self, mixture: Mixture) -> SlidingFit | None:
        slides = self.reference.slides
        return None if slides is None else mixture.with_slides(slides, self.reference.design_effect)

    def status(self, level: float, tolerance: float) -> str | None:
        """An alarm needs a change that is significant at this ``level``, and affects the rule."""
        if not is_testable(self.table):
            return None
        reference, new, old = self.reference, self.shares, self.reference.shares
        # The decisions get a test of their own, which is far stronger where they move.
        pairs = (new, old), (new.joined(self._outcomes), old.joined(self._outcomes))
        least = min(p_value(*pair, effect=reference.stored_effects[0]) for pair in pairs)
        if least >= level / 2 or not self._affects_the_rule(tolerance):
            return "stable"
        if not reference.labelled:
            return "drift"
        if self.mixture.p_value < level and self._mixture_fits_badly(tolerance):
            return "drift"
        return "drift" if self._may_be_a_slide() else "prevalence"

    def shows_prevalence(self, status: str | None) -> bool:
        """Whether the scores can tell the prevalence, in spite of a slide too small to detect."""
        usual, mixture = self.reference.prevalences, self.mixture
        if status != "prevalence":
            mixture = replace(mixture, solution=usual)
        fit, rarer = self._with_slides(mixture), max(usual.min(), mixture.prevalences.min())
        in_doubt = fit is not None and _CLEAR_ERRORS * fit.slide_error > _MOST_DOUBT * rarer
        return self.reference.labelled and not in_doubt

    @property
    def _outcomes(self) -> Array:
        """For each outcome, 1 in its coarse cells and 0 in the others."""
        binning = self.reference.binning
        return np.tile(np.eye(binning.n_outcomes), len(binning.starts))

    def _affects_the_rule(self, tolerance: float) -> bool:
        """Whether the decisions have moved, or the classes that the scores imply within them."""
        reference, old = self.reference, self.reference.shares
        if self._odds_differ(self._outcomes, old, tolerance).any():
            return True
        risks = ratio(reference.smooth, reference.smooth.sum(axis=0))
        # Rows in a cell that the reference never filled count only as decisions.
        for own, prevalence in zip(risks, reference.prevalences, strict=True):
            sets = own * self._outcomes
            now, before = sets @ self.shares.shares, sets @ old.shares
            # These are only implied, so they must be beyond the tolerance by a clear margin.
            error = np.sqrt(self.shares.variance(sets) + old.variance(sets))
            least = np.abs(now - before) - _CLEAR_ERRORS * error
            slight = _SLIGHT * np.minimum(prevalence, self._outcomes @ old.shares)
            if (least > np.maximum(tolerance * np.minimum(now, before), slight)).any():
                return True
        return False

    def _mixture_fits_badly(self, tolerance: float) -> bool:
        """Whether the mixture is far off for some decision, or for a tail of the scores."""
        binning = self.reference.binning
        tails = np.tri(len(binning.starts))[:-1].repeat(binning.n_outcomes, axis=1)
        sets = np.vstack([self._outcomes, tails])
        return bool(self._odds_differ(sets, self.mixture.shares, tolerance).any())

    def _odds_differ(self, sets: Array, old: Shares, tolerance: float) -> Array:
        """For each set of cells, whether its odds differ clearly, and by over the tolerance."""
        new = self.shares
        now, before = ((sets @ sample.shares).clip(1e-15, 1 - 1e-15) for sample in (new, old))
        clear = np.abs(now - before) > _CLEAR_ERRORS * np.sqrt(
            new.variance(sets) + old.variance(sets)
        )
        return np.asarray(clear & (np.abs(logit(now) - logit(before)) > np.log1p(tolerance)))

    def _may_be_a_slide(self) -> bool:
        """Whether the score is too weak to tell the mixture that fits from a slide."""
        if (fit := self.sliding) is None or self.shows_prevalence("stable"):
            return False
        near = abs(fit.share - self.reference.prevalences[1]) < _PREVALENCE_ERRORS * fit.error
        return bool(near or not self.shows_prevalence("prevalence"))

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
        """One for each explanation that the scores cannot rule out, the likeliest first.

        ``reference_draws`` are replicates of the reference's smooth masses.
        """
        counted = self.table.with_design_effect(self.reference.design_effect)
        usual = self.reference.mass
        # Each outcome's prior is spread over its bins as the reference's rows are.
        reachable = self.reference.binning.coarse(ratio(usual, usual.sum(axis=0)))
        masses = self._population(counted, reachable, len(reference_draws), rng)
        explained = []
        if status != "prevalence":  # each score has kept its risk
            explained.append(masses * self._drawn_risks(None, reference_draws, masses))
        if status != "drift":  # with no alarm, the prevalence may have moved too little to be seen
            explained.append(masses * self._drawn_risks(self.mixture, reference_draws, masses))
        if status == "drift" and self.sliding:  # the scores have moved, and the rows have not
            explained.append(_at_prevalences(explained[0], normalised(reference_draws.sum(axis=2))))
        mixed = status == "prevalence" or (status == "drift" and self.mixture.p_value > _REFUTED)
        if mixed and self.sliding:  # the prevalence has moved, and the scores may have slid too
            shares = rng.normal(self.sliding.share, self.sliding.error, len(masses))
            prevalences = np.column_stack([1 - shares, shares]).clip(1e-12, 1)
            explained.append(_at_prevalences(explained[0], prevalences))
        table = (self.risks(status) * self.unrounded.fine).sum(axis=1)
        drawn = (_with_random_labels(each, counted.unit_mass, rng) for each in explained)
        return [Estimate(table, self.reference.binning.by_outcome(each)) for each in drawn]

    def observed(self, count: int, rng: np.random.Generator) -> Estimate:
        """From those of the new rows that have labels."""
        table = self.new.labelled.completed().with_design_effect(self.reference.design_effect)
        reachable = np.asarray((self.reference.by_outcome.mass + table.mass).any(axis=0))
        return Estimate(table.mass, self._population(table, reachable, count, rng))

    def _population(
        self, table: CountTable, reachable: Array, count: int, rng: np.random.Generator
    ) -> Array:
        """More classes share the prior that two would have."""
        return population_draws(table, reachable * 2 / self.reference.binning.n_classes, count, rng)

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
        usual = reference.mass
        fine = self.unrounded.fine / self.new.fine.sum() + 1e-12 * usual / usual.sum()
        factors *= reference.binning.coarse(risks * fine)
        return ratio(factors, factors.sum(axis=1, keepdims=True))


def _at_prevalences(expected: Array, prevalences: Array) -> Array:
    """Each replicate's masses, with the odds in every cell moved alike to give these."""
    totals = expected.sum(axis=1, keepdims=True)
    for _ in range(_SCALING_ROUNDS):
        expected = expected * ratio(prevalences, normalised(expected.sum(axis=2)))[..., None]
        expected *= ratio(totals, expected.sum(axis=1, keepdims=True))
    return expected


def _with_random_labels(expected: Array, unit_mass: Array, rng: np.random.Generator) -> Array:
    """Each replicate's masses, once the rows in each cell have got their classes by chance."""
    stacked = expected.reshape(-1, expected.shape[-1])
    table = CountTable(stacked, np.broadcast_to(unit_mass, stacked.shape))
    # In a cell that is worth a tiny fraction of a row, every class's draw may come out as 0.
    draws = table.replicates(1, rng).reshape(expected.shape) + 1e-12 * expected
    shares = ratio(draws, draws.sum(axis=1, keepdims=True))
    return np.asarray(shares * expected.sum(axis=1, keepdims=True))
