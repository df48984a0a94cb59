"""How well scores serve as probabilities: the Brier score, and Cox's calibration figures."""

from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._search.cells import run_starts
from phicut._stats.candidates import expit, logit
from phicut._stats.distributions import Distributions

_MANY_SCORES, _POOLS = 2**12, 256  # pools in a unit of log odds, which moves a fit by about 1e-6
_COARSE = 0.01  # a mean width of the cells, beyond which their middles say too little


class Reliability(NamedTuple):
    """Each is None where it has no meaning. The last two leave out scores of exactly 0 and 1."""

    brier: float | None = None
    calibration_slope: float | None = None
    calibration_intercept: float | None = None  # with the slope held at 1


def reliability(classes: Distributions, prevalence: float | None) -> Reliability:
    both = classes[:2]
    if any(c.low[0] < 0 or c.high[-1] > 1 or c.shares @ (c.high - c.low) > _COARSE for c in both):
        return Reliability()
    if prevalence is None:
        prevalence = both[1].total / (both[0].total + both[1].total)
    brier, odds, masses = 0.0, [], []
    for truth, (each, weight) in enumerate(zip(both, (1 - prevalence, prevalence), strict=True)):
        scores = each.low if classes.exact else each.low / 2 + each.high / 2
        brier += weight * float(np.sum(each.shares * (scores - truth) ** 2))
        inner = slice(np.searchsorted(scores, 0, "right"), np.searchsorted(scores, 1))
        own, mass = _pooled(logit(scores[inner]), weight * each.shares[inner])
        odds.append(own)
        masses.append(mass)
    found = brier, *_cox(odds, masses)
    if classes.exact:
        return Reliability(*found)
    return Reliability(float(f"{brier:.3g}"), *(v and round(v, 2) + 0.0 for v in found[1:]))


def _pooled(odds: Array, mass: Array) -> tuple[Array, Array]:
    if len(odds) <= _MANY_SCORES:
        return odds, mass
    starts = run_starts(np.floor(odds * _POOLS))
    total = np.add.reduceat(mass, starts)
    return np.add.reduceat(mass * odds, starts) / total, total


def _cox(odds: list[Array], masses: list[Array]) -> tuple[float | None, float | None]:
    negatives, positives = odds
    if not len(negatives) or not len(positives):
        return None, None
    x, mass = np.concatenate(odds), np.concatenate(masses)
    truth = np.repeat([0, 1], [len(negatives), len(positives)])
    (intercept,) = _logistic(np.ones((1, len(x))), x, truth, mass)
    if negatives[-1] <= positives[0] or positives[-1] <= negatives[0]:
        return None, intercept  # the classes do not overlap, so no finite slope is best
    return _logistic(np.array([x, np.ones(len(x))]), np.zeros(len(x)), truth, mass)[0], intercept


def _logistic(features: Array, offset: Array, truth: Array, mass: Array) -> list[float]:
    """Newton's method, halving each step until it gains."""

    def loss(coefficients: Array) -> float:
        return float(mass @ np.logaddexp(0, (1 - 2 * truth) * (coefficients @ features + offset)))

    found, least = np.zeros(len(features)), loss(np.zeros(len(features)))
    for _ in range(100):
        fitted = expit(found @ features + offset)
        curvature = features * (mass * np.maximum(fitted * (1 - fitted), 1e-12)) @ features.T
        step = np.linalg.lstsq(curvature, features @ (mass * (truth - fitted)))[0].clip(-30, 30)
        while (tried := loss(found + step)) > least * (1 + 1e-12):
            step /= 2
        found, least = found + step, tried
        if np.abs(step).max() < 1e-7:
            break
    return found.tolist()
