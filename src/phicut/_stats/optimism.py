"""By how much the rows that chose a rule flatter its counts.

Tables run over the true class first and the rule's outcome last.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from phicut._arrays import Array
from phicut._stats.resampling import ratio
from phicut.metrics._counts import Counts, as_table, pick

_FOR_A_SPREAD = 200  # replicates
MOST_ERRORS = 1.5  # times the chosen cut's standard error, up to which another's luck counts whole


class Optimism(NamedTuple):
    """What to subtract from a table of counts, and how well that is known."""

    counts: Array
    errors: Array = np.empty(0)  # tables, each of which is one independent standard error

    @classmethod
    def on_average(cls, counts: Array) -> Self:
        """One that is known only on average. From sample to sample it varies by about its size."""
        return cls(counts, counts[None])

    def added_to(self, draws: Array, rng: np.random.Generator) -> Array:
        """Replicates of the flattened table, with the error of this estimate added to each."""
        if not len(self.errors):
            return draws
        steps = rng.standard_normal((len(draws), len(self.errors)))
        noise = steps @ self.errors.reshape(len(self.errors), -1)
        return np.asarray(draws + noise.clip(-draws, draws))  # on both sides, to add no bias


def bootstrap_optimism(
    replicated: Counts, observed: Counts, replicates: Array, cuts: Array, chosen: int
) -> Array:
    """Efron's (1983) estimate for the ``chosen`` cut, from the ``cuts`` that ``replicates`` chose.

    The counts run over every cut. They are compared as rates, so that the classes' totals stay as
    observed. A replicate may choose a cut whose counts vary far more than the chosen one's do, as
    among heavier rows. Its luck is then scaled down to what the chosen cut could have had.
    """
    used, places = np.unique(np.append(cuts, chosen), return_inverse=True)
    seen = as_table(pick(observed, used))
    totals = seen[:, :1].sum(axis=-1)

    def surplus(index: Any, among: Any) -> Array:
        tp, fp, fn, tn = pick(replicated, index)
        rates = np.array([ratio(fp, fp + tn), ratio(tp, tp + fn)])
        return np.asarray(rates - ratio(seen[..., 1], totals)[among])

    variances = np.mean(surplus(np.s_[:_FOR_A_SPREAD, used], np.s_[:, None]) ** 2, axis=1)
    least = np.where(variances > 1e-24, variances, np.inf).min(axis=1, keepdims=True)
    errors = np.sqrt(variances + np.where(np.isfinite(least), least, 1))
    scales = np.minimum(MOST_ERRORS * errors[:, places[-1:]] / errors[:, places[:-1]], 1)
    luck = scales * surplus((replicates, cuts), np.s_[:, places[:-1]])
    return np.asarray(totals * luck.mean(axis=1, keepdims=True) * [-1, 1])


def cross_validated_optimism(surpluses: Array, repeats: int, spread: float = 1.0) -> Optimism:
    """From each fold's surplus, in so many ``repeats`` of the cross-validation.

    A surplus is what the rule that was chosen without the fold counts on an equal amount of the
    rows that chose it, less what it counts on the fold. How the folds disagree shows the error,
    or one ``spread``-th of it.
    """
    errors = spread * (surpluses - surpluses.mean(axis=0)) / np.sqrt(repeats)
    return Optimism(surpluses.sum(axis=0) / repeats, errors)


def corrected(table: Array, optimism: Array) -> Array:
    """The counts to expect on new rows: none below 0, and each class's total as it was."""
    left = (table - optimism).clip(min=0)
    totals = table.sum(axis=-1, keepdims=True)
    return np.asarray(left * ratio(totals, left.sum(axis=-1, keepdims=True)))


def corrected_replicates(
    draws: Array, seen: Array, expected: Array, unit_mass: Array, rng: np.random.Generator
) -> Array:
    """Replicates of the counts ``seen``, made to vary as those ``expected`` would.

    The arrays run over the flattened cells, and ``draws`` over the replicates first. The mass of
    n rows is Gamma(n), so a Beta share of it is that of fewer, and a Gamma adds more.
    """
    change = ((expected - seen) / unit_mass).round(7)
    fewer, more = np.flatnonzero(change < 0), np.flatnonzero(change > 0)
    kept, draws = (expected / unit_mass)[fewer].round(7).clip(min=1e-9), draws.copy()
    draws[:, fewer] *= rng.beta(kept, -change[fewer], (len(draws), len(fewer)))
    draws[:, more] += unit_mass[more] * rng.standard_gamma(change[more], (len(draws), len(more)))
    return draws
