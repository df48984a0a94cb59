"""The theorem, applied: put the fitted η in place of the labels, and take the best cut."""

from typing import Any

import numpy as np

from phicut._arrays import Array
from phicut._search.exact import Cut
from phicut._search.lookup import split_counts
from phicut._stats.intervals import Posterior
from phicut._stats.objective import FAR, Objective, best_feasible
from phicut._stats.options import Options
from phicut._stats.risk_curve.fitting import CellRisks
from phicut._stats.study import Study
from phicut._threshold.bootstrap import Bootstrap

_MISFIT = 3.5  # standard errors; noise seldom goes so far in any of a few hundred stretches
_REFITS = 400  # replicates, which measure the optimism to about a tenth


def steadied(posterior: Posterior, cut: Cut, study: Study, options: Options) -> Posterior:
    """Where a few labels stand for most rows, the curve says more of those than the labels do."""
    if not study.design.is_aimed or options.method_used != "smooth" or options.prevalence:
        return posterior
    risks, below = CellRisks.of(study, cut.cells).risks, np.arange(len(cut.cells)) < cut.edge
    expected = cut.cells.mass.sum(axis=0) * np.array([1 - risks, risks])
    return posterior.drawn_toward(split_counts(expected, below == (cut.direction == "lower")))


class SmoothChoice:
    """Chooses by the curve. Whether a cut is allowed still rests on the counts."""

    def __init__(self, objective: Objective, values: Array, study: Study) -> None:
        """``values`` are the sample's merits and margins."""
        self.objective, self.values = objective, values
        self.fit = CellRisks.of(study, objective.cells)
        self.risks = self.fit.splines.mean_risks(self.fit.offset)

    def cut(self) -> int:
        """Where the rows between a cut and the exact one refute the curve, that cut is barred.

        So with many rows this nears the best cut, even if the curve cannot take η's form.
        """
        exact = int(best_feasible(self.values))
        counts = self.objective.counts(self.objective.cells.mass)
        if not counts.fp[exact] and not counts.fn[exact]:
            return exact
        excess, variance = (part[self.objective.edges] for part in self.fit.residuals())
        error = np.sqrt(np.abs(variance - variance[exact]) + 1)
        refuted = np.abs(excess - excess[exact]) > _MISFIT * error
        merits = self._merits(self.objective.cells.mass, self.risks, None)
        return int(best_feasible(np.vstack([np.where(refuted, -FAR, merits), self.values[1:]])))

    def optimism(self, cut: int, bootstrap: Bootstrap, prevalence: Any) -> Array:
        """Fit and choose again in each replicate, and see how its counts flatter its own cut."""
        mass = bootstrap.replicates[:, :_REFITS]
        values = self.values[:, None] + bootstrap.noise[:, :_REFITS]
        in_field = None if prevalence is None else prevalence[:_REFITS]
        values[0] = self._merits(mass, self.fit.refitted(self.risks, mass), in_field)
        cuts = best_feasible(values)
        # A fixed cut has no optimism, so what the replicates show there is their own noise.
        return np.asarray(
            bootstrap.optimism(cuts, cut) - bootstrap.optimism(np.full_like(cuts, cut), cut)
        )

    def _merits(self, mass: Array, risks: Array, prevalence: Any) -> Array:
        expected = mass.sum(axis=0) * np.array([1 - risks, risks])
        merits = self.objective.values(self.objective.counts(expected), prevalence)[0]
        return np.where(self.values[0] > -FAR, merits, -FAR)
