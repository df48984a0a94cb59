"""What the search is after, and how good a cut, or any cut inside a cell, can be."""

from dataclasses import dataclass

import numpy as np

from phicut._arrays import Array
from phicut.metrics._catalog import peaks_at_corners
from phicut.metrics._constraints import Constraint
from phicut.metrics._counts import Counts, at_prevalence, pick
from phicut.metrics._metric import Metric, sign

DIRECTIONS = {"higher": ("higher",), "lower": ("lower",), "auto": ("higher", "lower")}
_WORST = np.finfo(np.float64).min


@dataclass(frozen=True)
class Goal:
    """The metric to optimise, with the directions, constraints and prevalence that apply.

    A cut's merit is its metric, signed so that more is better.
    """

    metric: Metric
    directions: tuple[str, ...] = ("higher",)
    constraints: tuple[Constraint, ...] = ()
    prevalence: float | None = None
    flipped: bool = False  # seek the metric's worst value

    @property
    def sign(self) -> int:
        return -sign(self.metric) if self.flipped else sign(self.metric)

    @property
    def constraints_text(self) -> str:
        """Such as ``recall>=0.9 and precision>=0.5``."""
        return " and ".join(constraint.text for constraint in self.constraints)

    @property
    def seeks_a_quantile(self) -> bool:
        """Whether all its metrics move one way with the cut, so that a limit settles it."""
        names = {self.metric.name, *(constraint.metric.name for constraint in self.constraints)}
        one_way = {"recall", "specificity", "fpr", "fnr", "flag_rate"}
        return bool(self.constraints) and names <= one_way

    def value(self, counts: Counts) -> Array:
        return self.metric(*at_prevalence(counts, self.prevalence))

    def feasible(self, counts: Counts) -> Array:
        in_field = at_prevalence(counts, self.prevalence)
        met = np.ones(np.shape(counts.tp), dtype=bool)
        for constraint in self.constraints:
            met &= constraint.admits(constraint.metric(*in_field))
        return met

    def merit(self, counts: Counts) -> Array:
        """More is better; -inf where the cut is infeasible or the metric undefined."""
        merit = np.maximum(self.sign * self.value(counts), _WORST)
        return np.where(self.feasible(counts) & ~np.isnan(merit), merit, -np.inf)

    def upper_bound(self, counts: Counts) -> Array:
        """The most merit between each two edges, given in order of more rows flagged."""
        return self.upper_bound_between(pick(counts, slice(-1)), pick(counts, slice(1, None)))

    def upper_bound_between(self, fewer: Counts, more: Counts) -> Array:
        fewer, more = at_prevalence(fewer, self.prevalence), at_prevalence(more, self.prevalence)
        bound = np.maximum(peak(self.metric, self.sign, fewer, more), _WORST)
        for constraint in self.constraints:
            nearest = constraint.side * peak(constraint.metric, constraint.side, fewer, more)
            bound[~constraint.admits(nearest)] = -np.inf
        return bound


def fewest_first(direction: str) -> slice:
    """The order of edges or cells in which ever more rows are flagged."""
    return slice(None, None, -1 if direction == "higher" else 1)


def peak(metric: Metric, side: int, fewer: Counts, more: Counts) -> Array:
    """The greatest ``side * metric`` in the box that two confusion matrices span."""
    if not peaks_at_corners(metric):
        return np.full(np.shape(fewer.tp), np.inf)
    best = Counts(more.tp, fewer.fp, more.fn, fewer.tn)
    worst = Counts(fewer.tp, more.fp, fewer.fn, more.tn)
    if metric.monotone:
        values = side * metric(*(best if side == sign(metric) else worst))
    else:
        values = np.max([side * metric(*corner) for corner in (best, worst, fewer, more)], axis=0)
    return np.where(np.isnan(values), np.inf, values)
