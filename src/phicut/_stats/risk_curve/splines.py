"""Penalised logistic splines on a few hundred cells, averaged by their evidence.

Each fit has a scale, a penalty on bending, and a prior for its rise over the bulk of the scores.
The first axis of each array runs over the fits.

With log odds f = Bβ in cells of n rows and p positives, Newton's method maximises

    Σ [p f - n log(1 + exp f)] - (λ/2) Σ (second differences of β)² + log prior(rise, level).

The priors are vague, and matter only where the classes are perfectly apart. A probability gets one
more set of fits, which expect it to be nearly calibrated. By Laplace's approximation, a fit's log
evidence is that maximum plus (log det P - log det H) / 2, where P is the prior's precision and H
the posterior's curvature.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._stats.candidates import expit
from phicut._stats.risk_curve.scales import Scales

_FEWEST_SPLINES, _MOST_SPLINES = 14, 40
_RISE = 12.0  # log odds: the prior's standard deviation, which only perfect separation meets
_LEVEL = 30.0  # log odds: the same for the curve's height
# Most probabilities are a little too extreme. This is the slope to expect on their own log odds,
# its standard deviation, and how much likelier that is thought than any one other scale.
_USUAL_SLOPE, _SLOPE_SPREAD, _USUAL_ODDS = 0.85, 0.25, 10
_MOST_STEPS, _SETTLED = 60, 1e-5  # of Newton's method; the second is a gain in log likelihood
_MOST_MODERATION = 0.5  # log odds; in the far tail the approximation would multiply the risk
_NEGLIGIBLE = 1e-4  # share of the best fit's evidence
_CUBIC = np.array([[-1, 3, -3, 1], [3, -6, 3, 0], [-3, 0, 3, 0], [1, 4, 1, 0]]) / 6


class Splines(NamedTuple):
    """The posterior of each cell's log odds, by Laplace's approximation."""

    shares: Array  # by their evidence
    log_odds: Array
    variances: Array
    bases: Array
    covariances: Array  # of the coefficients

    def risks(self, offset: float = 0.0) -> Array:
        """The fits' modes, averaged, with ``offset`` added to the log odds.

        They expect as many positives as there are. The mean under Laplace's approximation would
        expect several times as many of a rare class, all among the rows that have none.
        """
        return np.asarray(self.shares @ expit(self.log_odds + offset))

    def mean_risks(self, offset: float) -> Array:
        """Nearer the posterior mean, by MacKay's approximation. A cut does better by these."""
        moderation = self.log_odds / np.sqrt(1 + np.pi * self.variances / 8) - self.log_odds
        moderation = moderation.clip(-_MOST_MODERATION, _MOST_MODERATION)
        return np.asarray(self.shares @ expit(self.log_odds + moderation + offset))

    def band(self, z: float) -> Array:
        """The log odds so many standard deviations down and up, within the fits and between."""
        centre = self.shares @ self.log_odds
        deviation = np.sqrt(self.shares @ (self.variances + (self.log_odds - centre) ** 2))
        return np.asarray(centre + z * np.outer([-1, 1], deviation))

    def refitting_shifts(self, change: Array) -> Array:
        """How each cell's log odds move when each replicate's ``change`` is added to the rows.

        Every fit takes one step of Newton's method, and the fits are weighed again. The choice
        among them follows the noise too, and makes a third of a cut's optimism.
        """
        positives, total = change[1], change.sum(axis=0)
        slopes = positives @ self.bases - total @ (expit(self.log_odds)[..., None] * self.bases)
        steps = slopes @ self.covariances
        evidence = self.log_odds @ positives.T - np.logaddexp(0, self.log_odds) @ total.T
        evidence += np.log(self.shares)[:, None] + (steps * slopes).sum(axis=2) / 2
        shares = np.exp(evidence - evidence.max(axis=0))
        shares /= shares.sum(axis=0)
        within = np.hstack(list(shares[..., None] * steps)) @ np.hstack(list(self.bases)).T
        return np.asarray(within + (shares.T - self.shares) @ self.log_odds)


class _Priors(NamedTuple):
    scales: Array
    means: Array
    precisions: Array
    log_odds: Array  # of each fit, before the rows are seen


def basis(places: Array, size: int) -> Array:
    """Cubic B-splines with even knots from 0 to 1, continued as straight lines beyond."""
    inside = places.clip(0, 1)
    first = np.minimum((inside * (size - 3)).astype(int), size - 4)
    t, beyond = inside * (size - 3) - first, (places - inside) * (size - 3)
    powers = np.array([t * t * (t + 3 * beyond), t * (t + 2 * beyond), t + beyond, np.ones(len(t))])
    found = np.zeros((len(places), size))
    starts = first + size * np.arange(len(places))
    for at, values in enumerate(_CUBIC.T @ powers):
        found.ravel()[starts + at] = values
    return found


def _priors(scales: Scales, rarer: float) -> _Priors:
    """With more rows of the ``rarer`` class, the curve may bend more often and more sharply."""
    size = int(np.clip(3.5 * rarer**0.2, _FEWEST_SPLINES, _MOST_SPLINES))
    least = -0.5 - min(math.floor(math.log10(max(rarer, 100) / 100)), 4)
    penalties = 10 ** np.arange(least, 4) * ((size - 3) / (_FEWEST_SPLINES - 3)) ** 3
    rises = [(scale, 0.0, _RISE, 0.0) for scale in range(len(scales.places))]
    if (span := scales.odds_range) is not None:
        spread = max(_SLOPE_SPREAD * span, 1e-3)
        rises.append((0, _USUAL_SLOPE * span, spread, math.log(_USUAL_ODDS)))
    bends = np.diff(np.eye(size), 2, axis=0)
    ramp = (np.arange(size) - 1) / (size - 3) - 0.5  # a straight line that rises by 1
    of_rise = np.outer(ramp, ramp) / (ramp @ ramp) ** 2
    fits = [
        (scale, rise * ramp, penalty * bends.T @ bends + of_rise / spread**2, odds)
        for (scale, rise, spread, odds), penalty in itertools.product(rises, penalties)
    ]
    priors = _Priors(*map(np.array, zip(*fits, strict=True)))
    return priors._replace(precisions=priors.precisions + 1 / (_LEVEL * size) ** 2)


def fit_splines(scales: Scales, rows: Array) -> Splines:
    """``rows`` are each cell's negatives and positives, as numbers of independent rows."""
    total, positives = rows.sum(axis=0), rows[1]
    priors = _priors(scales, rows.sum(axis=1).min())
    size = priors.means.shape[1]
    bases = np.array([basis(places, size) for places in scales.places])[priors.scales]

    def judged(coefficients: Array) -> tuple[Array, Array, Array]:
        """The log posterior, each cell's log odds, and the prior's pull."""
        odds = (bases @ coefficients[..., None])[..., 0]
        pull = (priors.precisions @ (coefficients - priors.means)[..., None])[..., 0]
        likelihood = odds @ positives - np.logaddexp(0, odds) @ total
        return likelihood - (pull * (coefficients - priors.means)).sum(axis=1) / 2, odds, pull

    def curvature_at(weights: Array) -> Array:
        return np.asarray((bases.mT * weights[..., None, :]) @ bases + priors.precisions)

    # Least squares on the cells' own log odds start near the top, however many rows there are.
    padded = rows + rows.sum(axis=1, keepdims=True) / rows.sum()
    weights = padded[1] / padded.sum(axis=0) * padded[0] * total / (total + 1)
    drawn = (weights * np.log(padded[1] / padded[0])) @ bases
    drawn = drawn[..., None] + priors.precisions @ priors.means[..., None]
    found = np.linalg.solve(curvature_at(weights), drawn)[..., 0]
    value, odds, pull = judged(found)
    for _ in range(_MOST_STEPS):
        risks = expit(odds)
        curvature = curvature_at(total * risks * (1 - risks))
        slope = (bases.mT @ (positives - total * risks)[..., None])[..., 0] - pull
        step = np.linalg.solve(curvature, slope[..., None])[..., 0]
        if (step * slope).sum(axis=1).max() < _SETTLED:
            break
        for _ in range(_MOST_STEPS):
            tried, odds, pull = judged(found + step)
            if not (worse := tried < value - 1e-10 * np.abs(value)).any():
                break
            step[worse] /= 2
        found, value = found + step, tried
    volumes = np.linalg.slogdet(priors.precisions)[1] - np.linalg.slogdet(curvature)[1]
    evidence = priors.log_odds + value + volumes / 2
    shares = np.exp(evidence - evidence.max())
    kept = shares > _NEGLIGIBLE
    bases, covariances = bases[kept], np.linalg.inv(curvature[kept])
    variances = ((bases @ covariances) * bases).sum(axis=2).clip(min=0)
    return Splines(shares[kept] / shares[kept].sum(), odds[kept], variances, bases, covariances)
