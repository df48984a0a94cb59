"""Finding the number of rows at which a simulated width or power reaches its target."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._stats.planning import FEWEST_PLANNED, MOST_PLANNED, fewest_rows

# A width or a power, from a number of rows and a number of studies to simulate.
Measure = Callable[[int, int], float]

_FACTORS = 2 ** np.array([-2, -1, -0.5, 0, 0.5, 1, 2])
_ROUGH = 5  # times fewer studies serve to find where the curve should lie


class Sizing(NamedTuple):
    """The rows needed, and the width or the power there and at other sizes."""

    rows: int
    value: float
    curve: dict[int, float]


def sizes_around(rows: int) -> Array:
    return np.unique(np.round(rows * _FACTORS).astype(np.int64).clip(min=1))


def for_width(measure: Measure, width: float, count: int) -> Sizing | None:
    """A parabola through the logarithms pools the studies of all the sizes."""
    rough = _roughly(lambda rows: measure(rows, count // _ROUGH) <= width)
    if rough is None:
        return None
    sizes = sizes_around(rough)
    widths = np.array([measure(rows, count) for rows in sizes.tolist()])
    known = np.isfinite(widths) & (widths > 0)
    if known.sum() < len(_FACTORS) - 3:
        return Sizing(rough, width, {rough: width})
    sizes, logs = sizes[known], np.log(widths[known])
    fitted = np.polynomial.Polynomial.fit(np.log(sizes), logs, 2)
    fine = np.unique(np.geomspace(sizes[0], sizes[-1], 4000).round())
    narrowing = np.exp(np.maximum.accumulate(fitted(np.log(fine))[::-1])[::-1])
    return _sizing(fine, narrowing, narrowing <= width)


def for_power(measure: Measure, power: float, count: int) -> Sizing | None:
    from scipy.optimize import isotonic_regression

    rough = _roughly(lambda rows: measure(rows, count // _ROUGH) >= power)
    if rough is None:
        return None
    # The power can be steep, so it is also measured close to the crossing.
    near = np.round(rough * 2 ** np.array([-0.25, 0.25])).astype(np.int64)
    sizes = np.union1d(sizes_around(rough), near)
    powers = isotonic_regression([measure(rows, count) for rows in sizes.tolist()]).x
    fine = np.unique(np.geomspace(sizes[0], sizes[-1], 4000).round())
    rising = np.interp(np.log(fine), np.log(sizes), powers)
    return _sizing(fine, rising, rising >= power)


def _roughly(enough: Callable[[int], bool]) -> int | None:
    return fewest_rows(enough, FEWEST_PLANNED, MOST_PLANNED, 1.2)


def _sizing(sizes: Array, values: Array, enough: Array) -> Sizing | None:
    if not enough.any():
        return None
    least = int(sizes[enough.argmax()])
    unit = 10 ** max(len(str(least)) - 3, 0)  # a simulation gives no more than three digits
    rows = math.ceil(least / unit) * unit
    shown = sizes_around(rows).clip(int(sizes[0]), max(int(sizes[-1]), rows)).tolist()
    curve = {n: float(np.interp(n, sizes, values)) for n in shown}
    return Sizing(rows, curve[rows], curve)
