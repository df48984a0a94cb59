"""Two tests on the same independent rows, of which only the discordant ones tell them apart."""

from typing import Any, NamedTuple

import numpy as np

from phicut._stats.binomial import normal_quantile

MOST_ENUMERATED = 300  # rows, beyond which the score statistic is near enough to normal


class Discordance(NamedTuple):
    """Of so many rows, those that only the first test gets right, and only the second."""

    first: int
    second: int
    rows: int

    def reversed(self) -> "Discordance":
        return Discordance(self.second, self.first, self.rows)

    def mcnemar(self) -> float:
        """The exact two-sided p-value, for the two tests' being right equally often."""
        from scipy.special import betainc

        fewer, more = sorted((self.first, self.second))
        return min(2 * float(betainc(more, fewer + 1, 0.5)), 1.0) if more else 1.0

    def tango(self, confidence: float) -> tuple[float, float]:
        """Tango's (1998) score interval, for the first's share less the second's."""
        reach = normal_quantile(confidence)
        return self._lower_bound(reach), -self.reversed()._lower_bound(reach)

    def is_non_inferior(self, margin: float, confidence: float) -> bool:
        """Whether the first's share is shown to be less than ``margin`` below the second's.

        Tango's bound alone errs up to half as often again as it should on few rows. So the exact
        chance of its statistic must be small too, at the likeliest shares on the margin.
        """
        from scipy.special import gammaln, xlogy

        seen = _score(*self, -margin)
        if seen <= normal_quantile(confidence):
            return False
        if self.rows > MOST_ENUMERATED:
            return True
        first, discordant = np.triu_indices(self.rows + 1)
        counts = np.array([first, discordant - first, self.rows - discordant])
        counts = counts[:, _score(counts[0], counts[1], self.rows, -margin) >= seen - 1e-9]
        share = _likeliest_second(*self, -margin)
        shares = np.clip([[share - margin], [share], [1 - 2 * share + margin]], 0, 1)
        logs = gammaln(self.rows + 1) + (xlogy(counts, shares) - gammaln(counts + 1)).sum(axis=0)
        return bool(np.exp(logs).sum() <= (1 - confidence) / 2)

    def _lower_bound(self, reach: float) -> float:
        from scipy.optimize import brentq

        if self.second == self.rows:
            return -1.0
        estimate, edge = (self.first - self.second) / self.rows, 1e-3 * reach**2 / (self.rows + 9)
        ends = -1 + 1e-15, estimate - edge  # at the estimate itself the statistic may be 0 / 0
        return float(brentq(lambda gap: _score(*self, gap) - reach, *ends, xtol=1e-15))


def _likeliest_second(first: Any, second: Any, rows: int, gap: float) -> Any:
    """The share that only the second gets right, if the first's is greater by ``gap``."""
    slope = first + second - (2 * rows - first + second) * gap
    square = slope**2 + 8.0 * rows * second * gap * (1 - gap)
    return (slope + np.sqrt(np.maximum(square, 0))) / (4 * rows)


def _score(first: Any, second: Any, rows: int, gap: float) -> Any:
    """By how many standard errors the difference that was seen exceeds ``gap``."""
    variance = 2 * _likeliest_second(first, second, rows, gap) + gap * (1 - gap)
    return (first - second - rows * gap) / np.sqrt(rows * np.maximum(variance, 1e-300))
