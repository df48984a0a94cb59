"""Bounds and intervals for a share of independent rows."""

import math
from statistics import NormalDist

import numpy as np

from phicut._arrays import Array


def normal_quantile(confidence: float) -> float:
    """How many standard errors a central interval reaches."""
    return NormalDist().inv_cdf((1 + confidence) / 2)


def binomial_bound(hits: Array, trials: Array, side: int, error: float) -> Array:
    """Clopper and Pearson's lower (``side`` 1) or upper (-1) bound."""
    from scipy.special import betaincinv

    if side < 0:
        return 1 - binomial_bound(trials - hits, trials, 1, error)
    return np.where(hits > 0, betaincinv(np.maximum(hits, 1e-9), trials - hits + 1, error), 0.0)


def clopper_pearson(hits: float, trials: float, confidence: float) -> tuple[float, float]:
    counts, error = (np.array(hits), np.array(trials)), (1 - confidence) / 2
    return float(binomial_bound(*counts, 1, error)), float(binomial_bound(*counts, -1, error))


def wilson(hits: float, trials: float, confidence: float) -> tuple[float, float]:
    z = normal_quantile(confidence)
    centre, total = hits + z**2 / 2, trials + z**2
    reach = z * math.sqrt(hits * (trials - hits) / trials + z**2 / 4)
    low, high = (centre - reach) / total, (centre + reach) / total
    return low if hits > 0 else 0.0, high if hits < trials else 1.0


INTERVALS = {"wilson": wilson, "exact": clopper_pearson}
