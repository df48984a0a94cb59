"""How often the intervals of a centre's calibration hold the truth, and how wide they are.

A width is a multiple of the central 95% range of the estimates, so 1 is as narrow as can be.
"""

import argparse

import numpy as np
from scipy.special import expit

import phicut

NAMES = "calibration_slope", "calibration_intercept", "observed_to_expected"
RULE = phicut.ThresholdRule(0.3)
# Each design's numbers of rows. About a fifth are positive.
SIZES = {"plain": (50, 125, 500)} | dict.fromkeys(
    ("weights", "groups", "case-control", "partial labels", "follow-up"), (500,)
)


def population(size, rng, shared=0.0):
    """The scores are too extreme, too low, and not linear in the true log odds."""
    x = rng.normal(size=size)
    noise = rng.logistic(size=size)
    if shared:  # five rows of a group have one draw of the noise, and alike scores
        noise = noise[::5].repeat(5)
        x = shared * x[::5].repeat(5) + np.sqrt(1 - shared**2) * rng.normal(size=size)
    return 1.2 * x + 0.1 * x**2 - 1.9 > noise, expit(1.5 * x - 2.3)


def study(design, size, rng, prevalence):
    y, p = population(size, rng, 0.7 * (design == "groups"))
    if design == "groups":
        return y, p, {"groups": np.arange(size) // 5}
    if design == "weights":
        y, p = population(3 * size, rng)
        chance = np.where(y, 0.7, 0.25)
        kept = rng.random(len(y)) < chance
        return y[kept], p[kept], {"sample_weight": 1 / chance[kept]}
    if design == "case-control":
        y, p = population(6 * size, rng)
        kept = np.concatenate([np.flatnonzero(own)[: size // 2] for own in (y, ~y)])
        return y[kept], p[kept], {"prevalence": prevalence}
    if design == "partial labels":
        return np.where(rng.random(size) < 0.3 + 0.6 * p, y, np.nan), p, {"partial_labels": True}
    if design == "follow-up":
        event, left = np.where(y, rng.random(size), 9), rng.uniform(0, 3, size)
        return event <= left, p, {"follow_up": np.minimum(event, left), "horizon": 1}
    return y, p, {}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--designs", nargs="+", choices=SIZES, default=list(SIZES))
    asked, rng = parser.parse_args(), np.random.default_rng(0)
    y, p = population(1_000_000, rng)
    truth = phicut.evaluate(RULE, y, p, n_resamples=0)
    print(f"{'design':15} rows", *(f"{name:>24}" for name in NAMES))
    for design in asked.designs:
        for size in SIZES[design]:
            studies = (study(design, size, rng, y.mean()) for _ in range(asked.runs))
            seen = [phicut.evaluate(RULE, *own[:2], n_resamples=0, **own[2]) for own in studies]
            print(f"{design:15} {size:4}", *(judged(seen, truth, name) for name in NAMES))


def judged(seen, truth, name):
    given = [each for each in seen if getattr(each, f"{name}_interval")]
    low, high = np.transpose([getattr(each, f"{name}_interval") for each in given])
    held = np.mean((low <= getattr(truth, name)) & (getattr(truth, name) <= high))
    needed = np.ptp(np.quantile([getattr(each, name) for each in given], [0.025, 0.975]))
    return f"{held:.1%}, width {np.median(high - low) / needed:.2f}".rjust(24)


if __name__ == "__main__":
    main()
