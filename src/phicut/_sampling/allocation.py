"""Where labels are worth most: a weight for each stratum, to which its chance is in proportion."""

import numpy as np

from phicut._arrays import Array
from phicut._stats.options import Options
from phicut._stats.sampling import Aim, Asked, Draw


def for_metric(draw: Draw, asked: Asked, count: int, aim: Aim, options: Options) -> Array:
    sizes = np.array(draw.sizes, float)
    below = np.cumsum(sizes) - sizes / 2
    return np.asarray((below if aim.direction == "lower" else sizes.sum() - below) ** -0.5)
