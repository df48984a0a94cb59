"""Exact tests on the labels that `sample` asked for, however its rounds were chosen or stopped.

Take the rows of any range of scores in the order of their random numbers. They are independent
draws from that range, and all of them were asked for up to the range's least chance. A likelihood
ratio along that order seldom grows large at any point (Ville, 1939), so it does not matter what
decided how far the labels go. docs/mathematics.md has the whole argument.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._stats.resampling import scrambled
from phicut.metrics._constraints import Constraint
from phicut.metrics._rates import PREDICTIVE, RATES

# The rates that are set against a limit, as shares of the way from it to 1, and their weights.
_GAINS = np.array([0.95, 0.55, 0.36, 0.22, 0.1, 0.04, 0.01])
_WEIGHTS = np.array([0.14, 0.25, 0.41, 0.12, 0.05, 0.02, 0.01])
_LOOKS = 8  # at the evidence, for each doubling of the labels
_START_EVIDENCE = 8  # the log of the evidence that the labels before a start can give
# The shares of the rows around which most starts lie, and the spread of their logs.
_USUAL_START, _USUAL_NPV_START, _START_SPREAD = 0.01, 0.25, 1.1
_ANYWHERE = 0.2  # of the error, which all the starts share equally
_TINY = 1e-300


class Claim(NamedTuple):
    """That a rate is above a limit. Its hits and misses are among tp, fp, fn and tn."""

    hits: list[int]
    misses: list[int]
    limit: float

    @classmethod
    def of(cls, constraint: Constraint) -> "Claim":
        (hits, misses), limit = RATES[constraint.metric.name], constraint.limit
        return cls(hits, misses, limit) if constraint.side > 0 else cls(misses, hits, 1 - limit)

    @property
    def counts_positives(self) -> bool:
        """For a rate within a class, whether that is the positive one."""
        return 0 in self.hits + self.misses

    def evidence(self, hits: Array, misses: Array) -> Array:
        """The log of a mean of likelihood ratios. It rises with hits, and falls with misses."""
        limit = min(max(self.limit, _TINY), 1.0)
        for_hit, for_miss = np.log1p(_GAINS * (1 - limit) / limit), np.log1p(-_GAINS)
        logs = np.multiply.outer(hits, for_hit) + np.multiply.outer(misses, for_miss)
        return np.asarray(np.logaddexp.reduce(logs + np.log(_WEIGHTS), axis=-1))

    def trials_needed(self, rate: float, error: float) -> float:
        """About how many show it, if they come at this ``rate``. Infinite if none would."""
        trials = np.unique(np.ceil(np.geomspace(1, 1e9, 600)))
        enough = self.evidence(rate * trials, (1 - rate) * trials) >= -math.log(error)
        return float(trials[enough].min(initial=math.inf))

    def fewest_and_useful_trials(self, error: float) -> tuple[float, float]:
        """Those needed by a cut that never errs, and by one that errs half as often as it may."""
        return self.trials_needed(1.0, error), self.trials_needed((1 + self.limit) / 2, error)

    def starts(self, rows: float) -> tuple[int, Array]:
        """The rows that are looked at before each start of a sequence, and its share of the error.

        Each lies about twice as deep as the last. The shares favour a rare positive class.
        """
        perfect = _START_EVIDENCE / -math.log(min(max(self.limit, _TINY), 1 - 1e-12))
        depth = max(math.ceil(min(perfect, rows / 2)), 1)
        depths = depth * 2.0 ** np.arange(max(int(math.log2(rows / depth)), 0) + 1)
        usual = _USUAL_START if self.hits[0] < 2 else _USUAL_NPV_START
        likely = np.exp(-0.5 * (np.log(depths / (usual * rows)) / _START_SPREAD) ** 2)
        return depth, (1 - _ANYWHERE) * likely / likely.sum() + _ANYWHERE / len(depths)


@dataclass(frozen=True, eq=False)
class DrawnRows:
    """All the rows that a draw was made from. One that was not asked for may stand for several."""

    scores: Array
    rows: Array
    chances: Array
    numbers: Array  # a row was asked for if its number is below its chance
    known: Array
    positive: Array

    @property
    def asked(self) -> Array:
        return np.flatnonzero(self.numbers < self.chances)

    def outcomes(self, claim: Claim, rows: Array, flagged: Array | bool) -> Array:
        """Whether each is a hit, and whether it is a miss. A blank is whichever is worse."""
        if_positive = np.where(flagged, 0, 2)
        either = [
            if_positive + ~np.where(self.known, self.positive, y)[rows] for y in (True, False)
        ]
        hit, miss = (np.isin(either, cells) for cells in (claim.hits, claim.misses))
        return np.array([hit.all(axis=0), miss.any(axis=0)])

    def fixed_counts(self, claim: Claim, flagged: Array) -> Array:
        """A fixed rule's hits and misses, after each row of the random sample that has them."""
        bearing = np.isin(np.where(flagged, 0, 1), np.array(claim.hits + claim.misses) // 2)
        rows = np.flatnonzero(bearing & (self.numbers < self.chances[bearing].min(initial=1)))
        rows = rows[np.argsort(self.numbers[rows])]
        return np.asarray(self.outcomes(claim, rows, flagged[rows]).cumsum(axis=1))

    def shown(self, constraint: Constraint, direction: str, error: float) -> Array:
        """The ranges of the number of rows flagged, in which a cut is shown to meet a constraint.

        It must be on a predictive value, or on a rate within a class.
        """
        name, claim, size = constraint.metric.name, Claim.of(constraint), float(self.rows.sum())
        # Rows join one side in turn, from its end of the scores.
        joins_flagged = name != "npv"
        ranks = np.unique(self.scores, return_inverse=True)[1]
        if (direction == "higher") == joins_flagged:
            ranks = ranks.max() - ranks
        rows, numbers, reach = self._in_turn(ranks)
        if name not in PREDICTIVE:
            reach[:] = reach[-1]
        joined = self.outcomes(claim, rows, joins_flagged)
        waiting = self.outcomes(claim, rows, not joins_flagged)
        evidence = _evidence_by_step(claim, joined, waiting, numbers, reach)
        if name in PREDICTIVE:
            passed = _in_sequences(evidence, list(_starts(claim, numbers, reach, size)), error)
        else:
            passed = evidence >= -math.log(error)
        before = np.append(0, np.cumsum(np.bincount(ranks, self.rows)))
        fewest, most = np.append(0, before[ranks[rows] + 1]), np.append(before[ranks[rows]], size)
        first, after = np.flatnonzero(np.diff(passed, prepend=False, append=False)).reshape(-1, 2).T
        ranges = np.column_stack([fewest[first], most[after - 1]])
        ranges = ranges[ranges[:, 0] <= ranges[:, 1]]
        return ranges if joins_flagged else size - ranges[::-1, ::-1]

    def _in_turn(self, ranks: Array) -> tuple[Array, Array, Array]:
        """The rows at which a test can change, their numbers, and the least chance at each step.

        Step i is for the cuts between the first i of these rows and the next. They are those that
        were asked for, and one with the number 1 wherever the least chance so far falls.
        """
        order = np.lexsort([self.chances, ranks])
        least = np.minimum.accumulate(self.chances[order])
        falls, asked = order[np.diff(least, prepend=2) < 0], self.asked
        rows, numbers = np.append(falls, asked), np.append(np.ones(len(falls)), self.numbers[asked])
        # Ties are broken at random, so that a rate passes through its limit and never jumps it.
        turns = np.lexsort([scrambled(numbers.view(np.uint64)), numbers < 1, ranks[rows]])
        reach = np.minimum.accumulate(np.append(1, self.chances[rows[turns]]))
        return rows[turns], numbers[turns], reach


def _evidence_by_step(
    claim: Claim, joined: Array, waiting: Array, numbers: Array, reach: Array
) -> Array:
    """The most at any look, where a look takes the rows whose numbers are below some chance."""
    halvings = np.arange(1 - _LOOKS * math.log2(numbers.min(initial=1))) / _LOOKS
    changes, evidence = joined.astype(np.intp) - waiting, np.full(len(reach), -np.inf)
    for chance in np.union1d(0.5**halvings, reach):
        if steps := np.count_nonzero(reach >= chance):  # which are the first, as the reach falls
            seen = numbers < chance
            counts = np.cumsum(np.c_[waiting[:, seen].sum(axis=1), changes[:, seen]], axis=1)
            passed_by = np.append(0, np.cumsum(seen))[:steps]
            found = claim.evidence(*counts[:, : passed_by[-1] + 1])[passed_by]
            evidence[:steps] = np.maximum(evidence[:steps], found)
    return evidence


def _starts(claim: Claim, numbers: Array, reach: Array, size: float) -> Iterator[tuple[int, float]]:
    """Each lies a fixed depth into the rows whose numbers are below 1, 1/2, 1/4 and so on.

    So no label has a say in where. One beyond the labels is lost, with its share of error.
    """
    depth, shares = claim.starts(size)
    for halvings, share in enumerate(shares):
        steps = np.flatnonzero(numbers < 0.5**halvings)
        if len(steps) > depth and reach[steps[depth]] >= 0.5**halvings:
            yield int(steps[depth]), share


def _in_sequences(evidence: Array, starts: list[tuple[int, float]], error: float) -> Array:
    """The steps that pass. Each start adds its share of the error, kept until a test fails."""
    passed, held = np.zeros(len(evidence), bool), 0.0
    for (start, share), (last, _) in pairwise([*sorted(starts), (len(evidence) - 1, 0.0)]):
        held += share * error
        unbroken = np.logical_and.accumulate(evidence[start : last + 1] >= -math.log(held))
        passed[start + 1 : last + 1] = unbroken[1:]  # a start speaks only for the cuts beyond it
        held *= unbroken[-1]
    return passed
