"""What `evaluate` would find for a fixed rule, in a study of so many random rows."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from phicut._arrays import Array
from phicut._stats.guarantee import fixed_rule_bound
from phicut._stats.intervals import posterior_of
from phicut._stats.options import Options
from phicut._stats.planning import MOST_PLANNED, fewest_rows
from phicut._stats.resampling import CountTable
from phicut.metrics._constraints import Constraint
from phicut.metrics._counts import Counts, as_table
from phicut.metrics._metric import Metric
from phicut.metrics._rates import PREDICTIVE, RATES, WITHIN_A_CLASS, hits_and_trials

_REACH = 7  # standard deviations of a binomial count, beyond which its chance is negligible
_MOST_TERMS = 400_000  # of the sums in one scan of the sizes


def interval_widths(
    shares: Counts,
    metrics: Sequence[Metric],
    options: Options,
    rows: int,
    count: int,
    rng: np.random.Generator,
) -> Array:
    """The median width of each metric's interval in ``count`` studies."""
    widths = []
    for counts in rng.multinomial(rows, shares, count):
        mass = as_table(counts)
        table = CountTable(mass, 1.0 * (mass > 0))
        own = Options().generator()  # as in `evaluate`, whose seed moves a width by a few percent
        replicates = table.replicates(options.n_resamples, own)
        posterior = posterior_of(table, replicates, None, own, constant=False)
        widths.append([high - low for low, high in posterior.intervals(metrics, options).values()])
    return np.asarray(np.median(np.where(np.isnan(widths), np.inf, widths), axis=0))


def simulated_power(
    shares: Counts, options: Options, rows: int, count: int, rng: np.random.Generator
) -> float:
    tables, copies = np.unique(rng.multinomial(rows, shares, count), axis=0, return_counts=True)
    counts, error = Counts(*tables.T.astype(np.float64)), 1 - options.confidence
    passes = [c.admits(fixed_rule_bound(c, counts, None, error)) for c in options.goal.constraints]
    return float(copies @ np.all(passes, axis=0) / count)


class ExactPower:
    """For rates that are independent binomials, given how the rows fall into two parts.

    The parts are the classes or the sides of the cut. One may be empty, for a share of all rows.
    """

    def __init__(self, shares: Counts, options: Options) -> None:
        self.shares, self.error = shares, 1 - options.confidence
        self.parts: dict[frozenset[int], list[Constraint]] = {}
        for constraint in options.goal.constraints:
            hits, misses = RATES[constraint.metric.name]
            self.parts.setdefault(frozenset(hits + misses), []).append(constraint)
        self.share = min(sum(shares[at] for at in next(iter(self.parts))), 1.0)

    @staticmethod
    def applies(constraints: Iterable[Constraint]) -> bool:
        names = {constraint.metric.name for constraint in constraints}
        one_rate = len(names) == 1 and names <= RATES.keys()
        return one_rate or names <= WITHIN_A_CLASS.keys() or names <= PREDICTIVE.keys()

    def __call__(self, sizes: Array) -> Array:
        from scipy.stats import binom

        rows, reach = sizes[:, None], self._reach(sizes.max())
        first = np.round(rows * self.share).astype(np.int64) + np.arange(-reach, reach + 1)
        chances = binom.pmf(first, rows, self.share)
        for constraints, trials in zip(self.parts.values(), (first, rows - first), strict=False):
            distinct, places = np.unique(trials.clip(min=0), return_inverse=True)
            chances *= self._passing(constraints, distinct)[places].reshape(trials.shape)
        return np.asarray(chances.sum(axis=1).clip(max=1))

    def fewest_rows(self, power: float) -> int | None:
        """The size from which the power stays high enough, since it rises in saw teeth."""

        def enough(rows: int) -> bool:
            return bool(self(np.array([rows]))[0] >= power)

        powers_of_ten = (10**digits for digits in range(1, len(str(MOST_PLANNED))))
        high = next(filter(enough, powers_of_ten), None)
        found = high and fewest_rows(enough, 0, high, 1)
        while found:
            count = max(_MOST_TERMS // (2 * self._reach(2 * found)), 8)
            # They are densest near the crossing, where a tooth is likeliest to reach below.
            sizes = np.unique(found + (found * np.linspace(0, 1, count) ** 2).astype(np.int64))
            short = np.flatnonzero(self(sizes) < power)
            if not len(short):
                break
            last = int(sizes[short[-1]])
            found = fewest_rows(enough, last, int(np.append(sizes, 2 * last)[short[-1] + 1]), 1)
        return found

    def _reach(self, rows: int) -> int:
        return math.ceil(_REACH * (math.sqrt(rows * self.share * (1 - self.share)) + 1))

    def _passing(self, constraints: Sequence[Constraint], trials: Array) -> Array:
        """The chance that a part of each of these sizes passes all of its constraints."""
        from scipy.stats import binom

        name, least, most = constraints[0].metric.name, np.zeros(len(trials)), trials
        for constraint in constraints:
            floor = constraint.side > 0
            limit = constraint.limit if floor else 1 - constraint.limit
            fewest = binom.isf(self.error, trials, limit) + 1 if limit else 1 * constraint.strict
            if floor == (RATES[constraint.metric.name] == RATES[name]):
                least = np.maximum(least, fewest)
            else:
                most = np.minimum(most, trials - fewest)
        hits, total = hits_and_trials(name, self.shares)
        upper, lower = (binom.cdf(n, trials, min(hits / total, 1)) for n in (most, least - 1))
        return np.where(trials > 0, (upper - lower).clip(min=0), 0)
