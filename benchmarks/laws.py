"""Pairs of score distributions, on which any threshold's population counts are known."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import optimize, special, stats

import phicut

Mixture = Sequence[tuple[float, Any]]


@dataclass(frozen=True)
class Law:
    negatives: Mixture
    positives: Mixture
    discrete: bool = False

    def draw_groups(
        self,
        positives: int,
        negatives: int,
        size: int,
        correlation: float,
        rng: np.random.Generator,
    ) -> tuple[Any, Any]:
        """Groups of one class each, whose rows a normal copula ties together."""
        x = []
        for groups, mixture in ((negatives, self.negatives), (positives, self.positives)):
            counts = rng.multinomial(groups, [share for share, _ in mixture])
            for count, (_, law) in zip(counts, mixture, strict=True):
                z = np.sqrt(correlation) * rng.normal(size=(count, 1))
                z = z + np.sqrt(1 - correlation) * rng.normal(size=(count, size))
                x.append(law.ppf(special.ndtr(z)).ravel())
        return np.repeat([False, True], [negatives * size, positives * size]), np.concatenate(x)

    def draw(self, positives: int, negatives: int, rng: np.random.Generator) -> tuple[Any, Any]:
        x = []
        for size, mixture in ((negatives, self.negatives), (positives, self.positives)):
            sizes = rng.multinomial(size, [share for share, _ in mixture])
            x += [
                law.rvs(size=n, random_state=rng)
                for n, (_, law) in zip(sizes, mixture, strict=True)
            ]
        return np.repeat([False, True], [negatives, positives]), np.concatenate(x).astype(float)

    def counts(self, cut: Any, prevalence: float) -> tuple[Any, ...]:
        """The population's shares when x >= cut is flagged."""
        cut = np.ceil(np.asarray(cut) - 1e-9) - 1 if self.discrete else cut
        fpr, tpr = (sum(w * law.sf(cut) for w, law in m) for m in (self.negatives, self.positives))
        p = prevalence
        return p * tpr, (1 - p) * fpr, p * (1 - tpr), (1 - p) * (1 - fpr)

    def mcc(self, cut: Any, prevalence: float) -> Any:
        return phicut.metrics.mcc(*self.counts(cut, prevalence))

    @cached_property
    def cuts(self) -> np.ndarray:
        return np.arange(40.0) if self.discrete else np.linspace(-5, 25, 30_001)

    def best_cut(self, prevalence: float) -> float:
        return float(self.cuts[self.mcc(self.cuts, prevalence).argmax()])


LAWS = {
    "binormal": Law([(1, stats.norm())], [(1, stats.norm(2))]),
    "unequal spread": Law([(1, stats.norm())], [(1, stats.norm(2.5, 2))]),
    "heavy tails": Law([(1, stats.t(3))], [(1, stats.t(3, 3.5))]),
    "skewed": Law([(1, stats.gamma(1.5))], [(1, stats.gamma(4, scale=1.4))]),
    "discrete": Law([(1, stats.poisson(3))], [(1, stats.poisson(8))], discrete=True),
    "two-humped": Law(
        [(1, stats.norm())], [(0.5, stats.norm(1.2, 0.7)), (0.5, stats.norm(4, 0.7))]
    ),
}


@dataclass(frozen=True)
class Link:
    """A rising map from x to the score that a model would print, and its inverse."""

    forward: Callable[[Any], Any]
    backward: Callable[[Any], Any]

    def cut(self, threshold: float | None) -> float:
        return np.inf if threshold is None else float(self.backward(threshold))


def links(law: Law, prevalence: float) -> dict[str, Link]:
    """The best logistic calibration of x, and an overconfident one that is off centre."""
    y, x = law.draw(20_000, 20_000, np.random.default_rng(0))
    weights, side = np.where(y, prevalence, 1 - prevalence), np.where(y, -1, 1)
    fit = optimize.minimize(lambda p: weights @ np.logaddexp(0, side * (p[0] * x + p[1])), [1, 0])

    def logistic(slope: float, shift: float) -> Link:
        return Link(
            lambda x: special.expit(slope * x + shift),
            lambda s: (special.logit(np.clip(s, 0, 1)) - shift) / slope,
        )

    slope, shift = fit.x
    return {
        "calibrated": logistic(slope, shift),
        "miscalibrated": logistic(2 * slope, 2 * shift + 3),
    }
