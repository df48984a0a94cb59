"""Choosing among the candidate cuts, and estimating the optimism of that choice.

Bagging measures how far the replicates' best cuts spread, on the peak of the sample's own. A
sample's peak is sharper than the population's, so each cell's share of positives is smoothed by a
kernel in proportion to that spread. Each replicate's noise is added to the smoothed objective, a
little enlarged because optima gather too near the sample's own, and the best cuts of those sums are
averaged. For the optimism, each of some replicates is taken for the sample and bagged in turn.
"""

from typing import Any, NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._stats.candidates import below, log_odds_of_rank
from phicut._stats.objective import Objective, best_feasible
from phicut._stats.optimism import bootstrap_optimism
from phicut._threshold.bagging import Bagger

# A sample's peak is sharper than the population's, so plain bootstrap optima gather too near it.
# A little smoothing and a little more noise both spread them out.
SMOOTHING = 0.5  # the kernel's width, in standard deviations of the plain optima
NOISE = 1.25  # multiplies the deviations of the replicates whose optima are bagged
_CLEARLY_WORSE = 4  # standard errors; noise alone seldom makes so deep a dip
_OUTER, _INNER = 200, 24  # replicates of the double bootstrap, whose cost is their product
_STRIDE = 37  # between inner replicates; a prime, so that they seldom repeat on wrapping round
_UNDEFINED = 1e290  # only `FAR`, which marks an undefined metric, gives a value beyond it


class Choice(NamedTuple):
    """The chosen cut, and what the bootstrap says of that choice."""

    cut: int
    optima: Array  # each replicate's best cut
    optimism: Array  # by how much the chosen cut's table of counts is expected to be off


class Bootstrap:
    """A smoothed bootstrap of the choice of cut.

    ``population`` is the smoothed objective, which is taken for the truth. ``noise`` is each
    replicate's deviation from the sample. The best cuts of their sums show how the choice varies,
    and how optimistic a cut's counts are on the rows that chose it.
    """

    def __init__(
        self,
        objective: Objective,
        values: Array,
        replicates: Array,
        size: float,
        prevalence: Any,
    ) -> None:
        """``values`` are the sample's; their margins may be stricter than the goal's own."""
        self.objective, self.values, self.replicates = objective, values, replicates
        self.observed = objective.counts(objective.cells.mass)
        self.counts = objective.counts(replicates)
        plain = objective.values(self.observed)
        self.noise = objective.values(self.counts, prevalence) - plain[:, None]
        self.noise[np.abs(self.noise) > _UNDEFINED] = 0
        mass_below = below(objective.cells)
        self.bagger = Bagger(objective, log_odds_of_rank(mass_below, mass_below[-1], size))
        self.kernel = self._kernel()
        smooth = self._smooth_merit(objective.cells.mass)
        self.population = np.concatenate([smooth[None], values[1:]])
        self.population[0, values[0] < -_UNDEFINED] = values[0].min()

    def choose(self, exact: int | None) -> Choice:
        """Bag the optima, or else keep the ``exact`` cut."""
        if exact is None and self.objective.goal.seeks_a_quantile:
            return self._at_the_limit()
        optima = best_feasible(self.population[:, None] + self.noise)
        if exact is not None:
            return Choice(exact, optima, self.optimism(optima, exact))
        spread = best_feasible(self.population[:, None] + NOISE * self.noise)
        feasible = (self.values[1:] >= 0).all(axis=0) & (self.values[0] > -_UNDEFINED)
        cut = self.bagger.centre(spread[None], self.population[:1], feasible[None])[0]
        return Choice(int(cut), optima, self.optimism(self._bagged_again(), int(cut)))

    def _at_the_limit(self) -> Choice:
        """Go as far as the constraints allow, unless the metric is already at its best.

        A stretch in which the sample gains nothing would still gain on the population.
        """
        tie_broken = self.values.copy()
        for side in np.unique(self.objective.sides):
            cuts = np.flatnonzero(self.objective.sides == side)
            merit = self.values[0, cuts]
            tops = cuts[merit >= merit.max() - 1e-12]
            first_top = tops[0] if merit[0] < merit[-1] else tops[-1]
            tie_broken[0, cuts] -= 1e-11 * np.abs(cuts - first_top)
        optima = best_feasible(tie_broken[:, None] + self.noise)
        cut = int(best_feasible(tie_broken))
        return Choice(cut, optima, self.optimism(optima, cut))

    def _bagged_again(self) -> Array:
        """The double bootstrap: take each of some replicates for the sample, and bag it."""
        total = self.noise.shape[1]
        outer = np.arange(min(total, _OUTER))
        samples = self.population[:, None] + self.noise[:, outer]
        samples[0] = self._smooth_merit(self.replicates[:, outer])
        inner = ((outer + 1 + _STRIDE * step) % total for step in range(_INNER))
        optima = np.column_stack([best_feasible(samples + NOISE * self.noise[:, i]) for i in inner])
        margin = samples[1:].min(axis=0, initial=0)
        return self.bagger.centre(optima, samples[0], margin >= margin.max(axis=1, keepdims=True))

    def optimism(self, cuts: Array, chosen: int) -> Array:
        """That of the ``chosen`` cut, if the first replicates would choose these."""
        return bootstrap_optimism(self.counts, self.observed, np.arange(len(cuts)), cuts, chosen)

    def _kernel(self) -> Array:
        """Row i says how the labels of the cells near cell i are averaged for it.

        The quantiles 0.16 and 0.84 lie two standard deviations apart, and resist outliers.
        """
        ranks = self.bagger.ranks
        optima = self._on_the_best_peak(best_feasible(self.values[:, None] + self.noise))
        low, high = np.quantile(ranks[self.objective.edges[optima]], [0.16, 0.84])
        width = max(min(SMOOTHING * (high - low) / 2, 0.5), 1e-9)
        middles = (ranks[1:] + ranks[:-1]) / 2
        distance = np.minimum(np.abs(middles[:, None] - middles) / width, 20)
        return np.where(distance < 6, np.exp(-(distance**2) / 2), 0.0)

    def _on_the_best_peak(self, optima: Array) -> Array:
        """The distance between two peaks says nothing of how sharp each is."""
        best = best_feasible(self.values)
        error = (self.noise[0, :_OUTER] - self.noise[0, :_OUTER, best, None]).std(axis=0)
        peaks = np.cumsum(self.values[0, best] - self.values[0] > _CLEARLY_WORSE * error)
        return np.append(optima[peaks[optima] == peaks[best]], best)

    def _smooth_merit(self, mass: Array) -> Array:
        nearby = mass @ self.kernel
        smooth = mass.sum(axis=0) * (nearby / np.maximum(nearby.sum(axis=0), 5e-324))
        return np.asarray(self.objective.values(self.objective.counts(smooth))[0])
