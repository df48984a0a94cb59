"""How well scores serve as probabilities: the Brier score, and Cox's calibration figures."""

from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._search.cells import run_starts
from phicut._stats.candidates import expit, logit
from phicut._stats.distributions import Distributions

_MANY_SCORES, _POOLS = 2**12, 256  # pools in a unit of log odds, which moves a fit by about 1e-6
_COARSE = 0.01  # a mean width of the cells, beyond which their middles say too little
_SETTLED = 1e-5  # a step of Newton's, which leaves an error of about its square


class DistinctScores(NamedTuple):
    """The distinct scores of the negatives and then of the positives. Close ones may be pooled."""

    odds: Array  # their logarithms, which are infinite at scores of 0 and 1
    truth: Array
    mass: Array  # of all the rows' 1
    squares: Array  # the sum of the squares of its rows' masses


class Reliability(NamedTuple):
    """The two fits leave out scores of exactly 0 and 1, and are None where none is finite."""

    points: DistinctScores
    prevalence: float
    expected: float  # the mean score
    brier: float
    line: list[float] | None  # the slope and the intercept of the logistic recalibration
    intercept: float | None  # with the slope held at 1
    exact: bool

    @classmethod
    def of(cls, classes: Distributions, prevalence: float | None) -> "Reliability | None":
        """None unless the scores could be probabilities, and are known closely enough."""
        both = classes[:2]
        if any(
            c.low[0] < 0 or c.high[-1] > 1 or c.shares @ (c.high - c.low) > _COARSE for c in both
        ):
            return None
        if prevalence is None:
            prevalence = both[1].total / (both[0].total + both[1].total)
        brier, expected, parts = 0.0, 0.0, []
        for truth, (each, weight) in enumerate(
            zip(both, (1 - prevalence, prevalence), strict=True)
        ):
            scores = each.low if classes.exact else each.low / 2 + each.high / 2
            brier += weight * float(np.sum(each.shares * (scores - truth) ** 2))
            expected += weight * float(np.sum(each.shares * scores))
            odds, mass, squares = _pooled(log_odds(scores), each.shares, each.squares)
            parts.append((odds, np.full(len(odds), truth), weight * mass, weight**2 * squares))
        points = DistinctScores(*map(np.concatenate, zip(*parts, strict=True)))
        return cls(points, prevalence, expected, brier, *_cox(points), classes.exact)

    def figures(self) -> dict[str, float | None]:
        """By the names that results give them."""
        return {
            "brier": self.brier if self.exact else float(f"{self.brier:.3g}"),
            "calibration_slope": None if self.line is None else self.rounded(self.line[0]),
            "calibration_intercept": self.intercept and self.rounded(self.intercept),
        }

    def rounded(self, value: float) -> float:
        """Without the digits that would depend on how the scores were binned."""
        return value if self.exact else round(value, 2) + 0.0


def log_odds(scores: Array) -> Array:
    with np.errstate(divide="ignore"):
        return logit(scores)


def _pooled(odds: Array, mass: Array, squares: Array) -> tuple[Array, Array, Array]:
    if len(odds) <= _MANY_SCORES:
        return odds, mass, squares
    starts = run_starts(np.floor(odds * _POOLS))
    moments, mass, squares = (np.add.reduceat(own, starts) for own in (mass * odds, mass, squares))
    return moments / mass, mass, squares


def _cox(points: DistinctScores) -> tuple[list[float] | None, float | None]:
    x, truth, mass, _ = (column[np.isfinite(points.odds)] for column in points)
    negatives, positives = x[truth == 0], x[truth == 1]
    if not len(negatives) or not len(positives):
        return None, None
    (intercept,) = _logistic(np.ones((1, len(x))), x, truth, mass)
    if negatives[-1] <= positives[0] or positives[-1] <= negatives[0]:
        return None, intercept  # the classes do not overlap, so no finite slope is best
    return _logistic(np.array([x, np.ones(len(x))]), np.zeros(len(x)), truth, mass), intercept


def _logistic(features: Array, offset: Array, truth: Array, mass: Array) -> list[float]:
    """Newton's method, halving each step until it gains."""

    def loss(coefficients: Array) -> float:
        return float(mass @ np.logaddexp(0, signs * (coefficients @ features + offset)))

    signs, found = 1 - 2 * truth, np.zeros(len(features))
    least = loss(found)
    for _ in range(100):
        fitted = expit(found @ features + offset)
        curvature = features * (mass * np.maximum(fitted * (1 - fitted), 1e-12)) @ features.T
        step = np.linalg.lstsq(curvature, features @ (mass * (truth - fitted)))[0].clip(-30, 30)
        if np.abs(step).max() < _SETTLED:
            return list((found + step).tolist())
        while (tried := loss(found + step)) > least * (1 + 1e-12):
            step /= 2
        found, least = found + step, tried
        if np.abs(step).max() < 1e-7:  # halving found no gain
            break
    return found.tolist()
