"""Whether a figure on new rows is clearly worse than was expected, allowing for both samples."""

import math
from statistics import NormalDist

import numpy as np

from phicut._arrays import Array
from phicut._rules.memory import Expected
from phicut._stats.binomial import normal_quantile

_NORMAL = NormalDist()


def error_toward(figure: Expected, side: int, confidence: float) -> float:
    """The standard error that one arm of an interval implies: the upper one if ``side`` is 1."""
    arm = figure.high - figure.estimate if side > 0 else figure.estimate - figure.low
    return arm / normal_quantile(confidence) if arm > 0 else 0.0


def chance_as_expected(draws: Array, expected: Expected, side: int, confidence: float) -> float:
    """The chance that the figure is no worse than was expected, from its replicates on new rows.

    ``side`` is 1 if more is better, and ``confidence`` is that of the expected interval. It serves
    as a one-sided p-value, and is NaN if no replicate has a value.
    """
    error = error_toward(expected, -side, confidence)
    leads = side * (draws[~np.isnan(draws)] - expected.estimate)
    return float(np.mean([_below(lead, error) for lead in leads])) if leads.size else math.nan


def chance_from_intervals(
    got: Expected, got_confidence: float, expected: Expected, side: int, confidence: float
) -> float:
    """`chance_as_expected` from an interval, whose facing arms combine as Newcombe's do."""
    errors = error_toward(got, side, got_confidence), error_toward(expected, -side, confidence)
    return _below(side * (got.estimate - expected.estimate), math.hypot(*errors))


def _below(lead: float, error: float) -> float:
    """The chance that noise with this standard error is no greater than ``lead``."""
    if math.isinf(lead) or not error:
        return float(lead >= 0)
    return _NORMAL.cdf(lead / error)
