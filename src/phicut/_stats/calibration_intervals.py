"""Intervals for the calibration slope, its intercept and the observed-to-expected ratio.

To first order each figure is a sum over the rows, so the study design gives its variance. That is
the sandwich estimate, which holds even where the logistic line does not fit.
"""

import math

import numpy as np

from phicut._arrays import Array
from phicut._stats.binomial import normal_quantile
from phicut._stats.candidates import expit
from phicut._stats.intervals import Interval
from phicut._stats.reliability import Reliability, log_odds
from phicut._stats.resampling import ratio
from phicut._stats.study import Study

_DIGITS = 8  # of an interval's half-width; later ones would depend on the order of the rows


def calibration_intervals(
    fit: Reliability, study: Study, confidence: float
) -> tuple[Interval | None, Interval | None, Interval | None]:
    """Of the slope, the intercept and the ratio. Some score must be above 0."""
    odds, truth, mass, squares = fit.points
    shares = np.array([1 - fit.prevalence, fit.prevalence])
    influences = _influences(fit, odds, truth)
    centres, from_prevalence = np.zeros((3, 2)), np.zeros(3)
    if (given := study.design.prevalence) is not None:  # then the classes' sizes say nothing
        centres = np.array([np.bincount(truth, mass * row) for row in influences]) / shares
        from_prevalence = (np.diff(centres)[:, 0] * shares.prod() * max(given.errors)) ** 2
    parts = squares * (influences - centres[:, truth]) ** 2
    if study.design.is_tallied:
        size = study.row_sizes.sum()
        variances = parts.sum(axis=1) * size / (size - 1)
    else:
        scores, positive, weights = study.source.batch
        classes = positive.view(np.int8)
        terms = _influences(fit, log_odds(scores.astype(float)), classes) - centres[:, classes]
        terms *= (shares / study.masses)[classes] * (1.0 if weights is None else weights)
        variances = study.design.covariance(terms, None if given is None else positive).diagonal()
    # Satterthwaite's degrees of freedom, which are few where a few rows make most of a variance.
    rows = mass**2 / squares
    spread = np.sum(parts**2 / rows, axis=1) - parts.sum(axis=1) ** 2 / rows.sum()
    freedom = 2 * parts.sum(axis=1) ** 2 / spread.clip(min=np.finfo(float).tiny ** 0.5)
    freedom *= ratio(parts.sum(axis=1), variances).clip(max=1)  # alike rows of a group count less
    freedom = freedom.clip(1, max((study.design.n_groups or rows.sum()) - 1, 1))
    reaches = _t_quantile(confidence, freedom) * np.sqrt(variances + from_prevalence)

    def around(value: float | None, reach: float) -> Interval | None:
        if value is None or not reach > 0:
            return None
        reach = float(f"{reach:.{_DIGITS}g}")
        return value - reach, value + reach

    of_log = around(math.log(fit.prevalence / fit.expected), reaches[2])
    return (
        around(None if fit.line is None else fit.line[0], reaches[0]),
        around(fit.intercept, reaches[1]),
        of_log and (math.exp(of_log[0]), math.exp(of_log[1])),
    )


def _influences(fit: Reliability, odds: Array, truth: Array) -> Array:
    """How mass at each of these log odds moves the slope, the intercept and the log ratio."""
    found = np.zeros((3, len(odds)))
    inner, fitted = np.isfinite(odds), np.isfinite(fit.points.odds)
    x, y = odds[inner], truth[inner]
    known, mass = fit.points.odds[fitted], fit.points.mass[fitted]
    if fit.line is not None:
        information = mass * _variance(np.polyval(fit.line, known))
        centre = np.average(known, weights=information)
        residuals = y - expit(np.polyval(fit.line, x))
        found[0, inner] = (x - centre) * residuals / (information @ (known - centre) ** 2)
    if fit.intercept is not None:
        found[1, inner] = (y - expit(x + fit.intercept)) / (mass @ _variance(known + fit.intercept))
    found[2] = truth / fit.prevalence - expit(odds) / fit.expected
    return found


def _variance(odds: Array) -> Array:
    """Of an outcome with these log odds."""
    return np.asarray(expit(odds) * expit(-odds))


def _t_quantile(confidence: float, freedom: Array) -> Array:
    """Student's, by Fisher's series, since loading SciPy would add a fifth to a command's time."""
    z = normal_quantile(confidence)
    terms = [
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    ]
    return np.asarray(np.polyval(terms[::-1], 1 / freedom))
