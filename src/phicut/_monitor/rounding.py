"""New scores that were logged to a few decimals, put back where they probably lay.

Otherwise they would crowd into some of the reference's bins, and leave the others empty.
"""

import numpy as np

from phicut._arrays import Array
from phicut._stats.resampling import ratio

_MOST_DECIMALS = 6
_LARGEST = 1e300
_FIRST_FEW = 64  # scores are checked first, since they nearly always rule a step out
_NOISE = 2e-7  # float32's rounding error, as a share of a score
_MOST_NOISE = 0.01  # as a share of a step


def step_of(scores: Array) -> float:
    """The power of ten, from 1 down, of which every score is a multiple, or else 0."""
    steps = (10.0**-decimals for decimals in range(_MOST_DECIMALS + 1))
    samples = scores[:_FIRST_FEW], scores
    return next((s for s in steps if all(_are_multiples(own, s) for own in samples)), 0.0)


@np.errstate(all="ignore")  # scores may be infinite
def _are_multiples(scores: Array, step: float) -> bool:
    steps = scores / step
    return not (np.abs(steps - steps.round()) > (_NOISE * np.abs(steps)).clip(0, _MOST_NOISE)).any()


@np.errstate(all="ignore")
def origins(edges: Array, usual: Array, step: float) -> Array:
    """For each outcome, and each bin of rounded scores, the share of them that came from each bin.

    A bin's multiples of the step stand for all the scores that round to them. Those are taken to
    fall as the ``usual`` masses do, by bin and outcome. No row changes its outcome.
    """
    edges = edges.clip(-_LARGEST, _LARGEST)
    cuts = (np.ceil(edges[1:-1] / step - 1e-6) - 0.5) * step
    # The share of each bin that rounds to below each cut.
    below = np.nan_to_num((cuts[:, None] - edges[:-1]) / np.diff(edges), nan=0).clip(0, 1)
    below = np.maximum.accumulate(np.vstack([np.zeros(len(usual)), below, np.ones(len(usual))]))
    mass = np.diff(below, axis=0).round(9) * usual.T[:, None]
    totals = mass.sum(axis=2, keepdims=True)
    return np.where(totals > 0, ratio(mass, totals), np.eye(len(usual)))
