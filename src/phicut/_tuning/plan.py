"""How sampling error is to be measured."""

import numbers
from dataclasses import dataclass

import numpy as np

from phicut._arrays import Array
from phicut._errors import InputError, check_choice, check_share, excerpt

Seed = int | np.random.Generator | np.random.RandomState | None

RESAMPLES = range(20, 20_001)


@dataclass(frozen=True)
class Plan:
    confidence: float = 0.95
    weight_kind: str = "importance"
    n_resamples: int = 1000
    random_state: Seed = 0

    def __post_init__(self) -> None:
        check_share("confidence", self.confidence)
        check_choice("weight_kind", self.weight_kind, ("importance", "frequency"))
        count = self.n_resamples
        if not isinstance(count, numbers.Integral) or (count and int(count) not in RESAMPLES):
            raise InputError(
                f"n_resamples must be 0, or from {RESAMPLES[0]} to {RESAMPLES[-1]:,}, "
                f"not {excerpt(count)}."
            )
        seed = self.random_state
        stateful = isinstance(seed, np.random.Generator | np.random.RandomState | None)
        if not stateful and not (isinstance(seed, numbers.Integral) and int(seed) >= 0):
            raise InputError(f"random_state must be a whole number from 0, not {excerpt(seed)}.")

    def generator(self) -> np.random.Generator:
        if isinstance(self.random_state, np.random.RandomState):
            return np.random.default_rng(self.random_state.randint(2**31))
        return np.random.default_rng(self.random_state)

    def span(self, draws: Array) -> Array:
        """The central share of the draws along their first axis, as its two ends."""
        tail = (1 - self.confidence) / 2
        quantile = np.nanquantile if np.isnan(draws).any() else np.quantile
        if np.isnan(draws).all(axis=0).any():
            draws = np.where(np.isnan(draws).all(axis=0), np.inf, draws)
        with np.errstate(invalid="ignore"):
            return np.asarray(quantile(draws, [tail, 1 - tail], axis=0))
