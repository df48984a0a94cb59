"""From counted cells to each one's η, and to a monotone curve."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from phicut._arrays import Array
from phicut._errors import InputError
from phicut._rules.risks import RiskCurve
from phicut._search.cells import Cells, rank_lead
from phicut._stats.binomial import normal_quantile
from phicut._stats.candidates import expit, logit, quantile_cells
from phicut._stats.options import Options
from phicut._stats.risk_curve.scales import middles, scales_of
from phicut._stats.risk_curve.splines import Splines, fit_splines
from phicut._stats.study import Study

_SURE = 2**-52  # the nearest that a risk comes to 0 or 1
_LEAST_GAP = 1e-300  # between knots, so that no slope overflows
MOST_ROWS = 1e12  # beyond which rounding would swamp the prior


@dataclass(frozen=True)
class CellRisks:
    """η in each cell, at the cells' own prevalence. It need not be monotone.

    Each class is counted as the independent rows that it is worth, its ``sizes``. That changes
    the prevalence, which adds a constant to the log odds, and `offset` takes it off again.
    """

    cells: Cells
    sizes: Array
    label_weights: Array | float = 1.0  # of each cell, which change what it says and not its risk

    @classmethod
    def of(cls, study: Study, cells: Cells) -> "CellRisks":
        if study.design.row_masses is None:
            return cls(cells, study.sizes)
        weights = study.label_weights(cells)
        labels = (cells.mass / weights).sum(axis=1)
        return cls(cells, labels * (study.sizes / study.row_sizes).clip(max=1), weights)

    @cached_property
    def rows(self) -> Array:
        return np.asarray(self.cells.mass / self.label_weights / self._mass_of_a_row[:, None])

    @cached_property
    def splines(self) -> Splines:
        return fit_splines(scales_of(self.cells, self.rows.sum()), self.rows)

    @cached_property
    def risks(self) -> Array:
        return self.splines.risks(self.offset)

    @property
    def offset(self) -> float:
        negative, positive = np.log(self._mass_of_a_row)
        return float(positive - negative)

    def refitted(self, risks: Array, mass: Array) -> Array:
        """Each replicate's ``risks``, by one step of Newton's method from the sample's."""
        change = mass / self.label_weights / self._mass_of_a_row[:, None, None] - self.rows[:, None]
        return shifted(risks, self.splines.refitting_shifts(change))

    def residuals(self) -> tuple[Array, Array]:
        """The positives beyond those expected below each edge, and the variance of that."""
        total, risks = self.rows.sum(axis=0), self.splines.risks()
        parts = self.rows[1] - total * risks, total * risks * (1 - risks)
        excess, variance = (np.append(0, np.cumsum(part)) for part in parts)
        return excess, variance

    @cached_property
    def _mass_of_a_row(self) -> Array:
        return np.asarray(
            (self.cells.mass / self.label_weights).sum(axis=1) / self.sizes.clip(1, MOST_ROWS)
        )


@dataclass(frozen=True)
class FittedCurve:
    """A monotone η, at the ``prevalence`` in the field."""

    own: CellRisks
    directions: tuple[str, ...]
    prevalence: float | None

    @property
    def cells(self) -> Cells:
        return self.own.cells

    @cached_property
    def direction(self) -> str:
        """The side on which positives are likelier."""
        return self.directions[0 if rank_lead(self.cells) >= 0 else -1]

    @cached_property
    def risks(self) -> Array:
        return self._monotone(shifted(self.own.risks, self._shift))

    @cached_property
    def curve(self) -> RiskCurve:
        return knotted(middles(self.cells), self.risks)

    def band(self, confidence: float) -> list[RiskCurve]:
        """The two ends of each score's interval."""
        odds = self.own.splines.band(normal_quantile(confidence)) + self.own.offset + self._shift
        return banded(middles(self.cells), self.risks, odds, self.direction)

    def refitted(self, mass: Array) -> Array:
        return self.own.refitted(self.risks, mass)

    @property
    def _shift(self) -> float:
        """Bayes' rule: another prevalence adds a constant to the log odds."""
        if self.prevalence is None:
            return 0.0
        negatives, positives = np.log(self.cells.mass.sum(axis=1))
        return float(math.log(self.prevalence / (1 - self.prevalence)) - positives + negatives)

    def _monotone(self, risks: Array) -> Array:
        return monotone(risks, self.own.rows.sum(axis=0), self.direction)


def fit_curve(study: Study, options: Options) -> FittedCurve:
    source, sizes, goal = study.source, study.sizes, options.goal
    own = CellRisks.of(study, quantile_cells(source, sizes.sum()))
    if source.dtype.kind != "f" and len(np.unique(middles(own.cells))) < len(own.cells) / 2:
        raise InputError(
            "These integer scores are so long and so close that a curve cannot tell them apart. "
            "Subtract the least from them all."
        )
    return FittedCurve(own, goal.directions, goal.prevalence)


def banded(scores: Array, risks: Array, ends: Array, direction: str) -> list[RiskCurve]:
    """Two monotone curves around ``risks``, from the two ``ends`` of each one's log odds."""
    # A risk is no less than any before it, and no more than any after it.
    rising = slice(None, None, 1 if direction == "higher" else -1)
    low, high = expit(ends)[:, rising]
    low = np.maximum.accumulate(low)[rising]
    high = np.minimum.accumulate(high[::-1])[::-1][rising]
    return [knotted(scores, end) for end in (np.minimum(low, risks), np.maximum(high, risks))]


def bounded(risks: Array) -> Array:
    return np.asarray(risks.clip(_SURE**2, 1 - _SURE))


def shifted(risks: Array, log_odds: Array | float) -> Array:
    return bounded(expit(logit(bounded(risks)) + log_odds))


def monotone(risks: Array, weights: Array, direction: str) -> Array:
    """The nearest that only rise, or only fall."""
    if ((1 if direction == "higher" else -1) * np.diff(risks) >= 0).all():
        return risks
    from scipy.optimize import isotonic_regression

    weights = weights.clip(min=1e-12 * weights.max())
    return np.asarray(
        isotonic_regression(risks, weights=weights, increasing=direction == "higher").x
    )


def knotted(scores: Array, risks: Array) -> RiskCurve:
    kept = np.append(True, np.diff(scores) > _LEAST_GAP)
    return RiskCurve(tuple(scores[kept].tolist()), tuple(risks[kept].tolist()))
