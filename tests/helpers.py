"""Rows drawn from known laws, and the checks that a simulation on them must pass."""

import math
from pathlib import Path

import numpy as np
import polars as pl
from hypothesis import assume
from hypothesis import strategies as st
from scipy import special, stats

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "tests" / "samples"


def often_enough(held, chance=0.95):
    """Whether an event of this chance would hold this seldom in more than one simulation in 100."""
    return len(held) > 0 and np.sum(held) >= stats.binom.ppf(0.01, len(held), chance)


def covers(intervals, truths, estimates=None, *, confidence=0.95, slack=1.25):
    """Whether a simulation's intervals are finite, hold the truth often enough, and are not wide.

    They are wide if their mean width is over ``slack`` times what normal errors of the same size
    would need. The errors are those of the ``estimates``, or else of the intervals' midpoints.
    ``truths`` has one value for each run, or one for all. pytest shows the figures on a failure.
    """
    low, high = np.asarray(intervals, dtype=float).T
    if not np.isfinite([low, high]).all():
        print("An interval has an end that is infinite or undefined.")
        return False
    held, runs = (low <= truths) & (truths <= high), len(low)
    errors = np.subtract((low + high) / 2 if estimates is None else estimates, truths)
    needed = 2 * stats.norm.isf((1 - confidence) / 2) * np.sqrt(np.mean(errors**2))
    # Few runs can understate the errors by this factor, in one simulation in 100.
    widest = slack * needed * np.sqrt(runs / stats.chi2.ppf(0.01, runs))
    width = np.mean(high - low)
    print(
        f"{held.sum()} of {runs} cover. Width {width:.3g}: need {needed:.3g}, limit {widest:.3g}."
    )
    return bool(often_enough(held, confidence) and width <= widest)


def binormal(n=2000, prevalence=0.1, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.random(n) < prevalence
    return y, rng.normal(size=n) + 2 * y


AWKWARD = {
    "integers": lambda s: np.round(s).astype(int),
    "two values": lambda s: s > 1,
    "one value": np.zeros_like,
    "infinities": lambda s: np.where(abs(s - 1) > 1.5, np.sign(s - 1) * np.inf, s),
    "heavy tails": lambda s: np.exp(s**3),
    "crowded at 1": lambda s: special.expit(8 * s + 15),
    "crowded at 0": lambda s: special.expit(60 * s - 400),
    "huge": lambda s: s * 1e307,
    "float32": lambda s: s.astype(np.float32),
    "long integers": lambda s: (s * 100).astype(np.int64) + 2**62,
}


SCORES = {
    "float64": st.floats(allow_nan=False) | st.sampled_from([0.0, -0.0, 0.5, math.inf, -math.inf]),
    "float32": st.floats(allow_nan=False, width=32) | st.sampled_from([1.0, 1 + 2.0**-23]),
    "int8": st.integers(-3, 3),
    "int64": st.integers(-(2**63), 2**63 - 1) | st.integers(2**62, 2**62 + 3),
    "uint64": st.integers(2**64 - 4, 2**64 - 1) | st.integers(0, 3),
}


@st.composite
def problems(draw):
    dtype, size = draw(st.sampled_from(list(SCORES))), draw(st.integers(2, 24))

    def column(values):
        return draw(st.lists(values, min_size=size, max_size=size))

    labels, scores = column(st.integers(0, 1)), np.array(column(SCORES[dtype]), dtype=dtype)
    weights = column(st.sampled_from([0, 0.25, 1, 1, 3, 40])) if draw(st.booleans()) else None
    assume(len({y for row, y in enumerate(labels) if not weights or weights[row]}) == 2)
    return labels, scores, weights


def patients(n=200, seed=0):
    rng = np.random.default_rng(seed)
    sick = rng.random(n) < 0.25
    return pl.DataFrame(
        {
            "id": [f"{row:05}" for row in range(n)],
            "marker": (rng.normal(size=n) + 2 * sick).round(3),
            "age": [
                None if row % 9 == 0 else int(age) for row, age in enumerate(rng.normal(60, 9, n))
            ],
            "ward": np.where(rng.random(n) < 0.2 + 0.5 * sick, "east", "west"),
            "sick": np.where(sick, "yes", "no"),
        }
    )
