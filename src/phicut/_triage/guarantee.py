"""Exact tests that the constraints of both cuts hold on the population, together.

Each cut has a fixed share of the allowed chance of error, which its constraints split. Then:

- A rate that moves one way with the cut needs one binomial test. Given the classes' sizes, those
  within a class may pool their shares: the scarcer class takes more, and hands on what its
  discrete test cannot spend.
- Precision for ruling in, and NPV for ruling out, are tested in fixed sequences. Each starts at a
  rank set in advance, and widens the tail until a test fails. To end on a tail that breaks the
  limit, it must pass the first such tail from its start. If that is the start, its rows are an
  independent sample of it. If not, the start says only that few of its rows lie in a narrower
  tail that meets the limit, which cannot raise its hits. So a sequence errs no more often than one
  test, and only the few starts need Bonferroni's correction.
- Any other metric is taken at its worst within bands, as for one cut.
"""

import bisect
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from phicut._arrays import Array
from phicut._errors import InfeasibleError
from phicut._search.cells import Cells
from phicut._search.goal import Goal, fewest_first
from phicut._search.source import Source
from phicut._stats.candidates import quantile_cells
from phicut._stats.drawn_guarantee import SLACK, DrawnGuarantee
from phicut._stats.guarantee import Guarantee
from phicut._stats.planning import advice_on_rows, counts_at
from phicut._stats.sequential import DrawnRows
from phicut.metrics._catalog import recall, specificity
from phicut.metrics._constraints import Constraint
from phicut.metrics._counts import Counts, pick
from phicut.metrics._rates import PREDICTIVE, RATES, WITHIN_A_CLASS, hits_and_trials

TAILS = "npv", "precision"  # of the cut that rules out, and of the one that rules in
# Of the chance of error. Where positives are rare, most rows lie near the cut that rules out.
_SHARES = 0.75, 0.25
_START_RATIO = 2  # between the ranks at which sequences start; each start costs a share of error


@dataclass(frozen=True)
class RangeTest:
    """Passes where a sum of some of the four counts, which moves one way, lies in a range."""

    summed: Sequence[int]
    ranges: Sequence[tuple[float, float]]
    tail: str | None = None  # the predictive value that it is for

    def passes(self, counts: Counts) -> Array:
        return self.may_pass(counts, counts)

    def may_pass(self, fewer: Counts, more: Counts) -> Array:
        one, other = (sum(counts[at] for at in self.summed) for counts in (fewer, more))
        least, most = np.minimum(one, other), np.maximum(one, other)
        met = np.zeros(np.shape(least), dtype=bool)
        for first, last in self.ranges:
            met |= (first <= most) & (least <= last)
        return met

    def past_the_starts(self) -> Self:
        """Without the cuts at which only one end of the gap between two scores was tested."""
        return replace(self, ranges=[(first + 1, last) for first, last in self.ranges])


@dataclass(frozen=True)
class BandTest:
    """Passes where the metric's worst value within the bands does."""

    guarantee: Guarantee
    tail = None

    def passes(self, counts: Counts) -> Array:
        return np.asarray(self.guarantee.margins_of(counts)[0] >= 0)

    def may_pass(self, fewer: Counts, more: Counts) -> Array:
        corners = itertools.product((fewer, more), repeat=2)
        passed = [self.passes(Counts(p.tp, n.fp, p.fn, n.tn)) for p, n in corners]
        return np.asarray(np.any(passed, axis=0))


Test = RangeTest | BandTest
Split = Callable[[Cells, Array], Cells]


@dataclass(frozen=True)
class GuardedGoal(Goal):
    """A goal whose cuts must also pass a test for each constraint, if it has tests."""

    tests: tuple[Test, ...] = ()

    @classmethod
    def of(cls, goal: Goal, tests: Sequence[Test] = ()) -> Self:
        return cls(
            goal.metric, goal.directions, goal.constraints, goal.prevalence, False, (*tests,)
        )

    @property
    def tail(self) -> str | None:
        """The last predictive value that is tested. A threshold can suit only one."""
        return next((test.tail for test in reversed(self.tests) if test.tail), None)

    def along_with(self, ruling_in: Self) -> Self:
        """For one cut that rules out as this goal asks, and rules in as that one does."""
        own = (t.past_the_starts() if t.tail and ruling_in.tail else t for t in self.tests)
        constraints = self.constraints + ruling_in.constraints
        return replace(self, constraints=constraints, tests=(*own, *ruling_in.tests))

    def feasible(self, counts: Counts) -> Array:
        met = super().feasible(counts)
        for test in self.tests:
            met &= test.passes(counts)
        return met

    def upper_bound_between(self, fewer: Counts, more: Counts) -> Array:
        bound = super().upper_bound_between(fewer, more)
        for test in self.tests:
            bound[~test.may_pass(fewer, more)] = -np.inf
        return bound


def guarded_goals(source: Source, goals: Sequence[Goal], confidence: float) -> list[GuardedGoal]:
    """The goals for ruling out and for ruling in, with their tests."""
    return _guarded(source.survey, source.split, goals, confidence)


def advice_for(source: Source, goals: Sequence[Goal], confidence: float) -> str:
    """On the rows at which each cut would settle a useful share of those that it could."""

    def passes_in(cells: Cells, cuts: Sequence[Array]) -> list[Array]:
        tested = _guarded(cells, source.split, goals, confidence)  # they have no cell to split
        return [g.feasible(counts_at(cells, g, at)) for g, at in zip(tested, cuts, strict=True)]

    aims = [replace(g, metric=m) for g, m in zip(goals, (specificity, recall), strict=True)]
    return advice_on_rows(quantile_cells(source, source.survey.mass.sum()), aims, passes_in)


def _guarded(
    cells: Cells, split: Split, goals: Sequence[Goal], confidence: float
) -> list[GuardedGoal]:
    negatives, positives = cells.mass.sum(axis=1).tolist()
    asked = [(side, c) for side, goal in enumerate(goals) for c in goal.constraints]
    size, goal, left = round(negatives + positives), goals[0], 0.0
    tests: dict[tuple[int, Constraint], Test] = {}
    pooled = {}
    for side, constraint in asked:
        name, as_sampled = constraint.metric.name, goal.prevalence is None
        share = (1 - confidence) * _SHARES[side] / len(goals[side].constraints)
        if name in WITHIN_A_CLASS:
            left += share
            pooled[side, constraint] = int(positives if name in ("recall", "fnr") else negatives)
        elif name == "flag_rate" and as_sampled:
            tests[side, constraint] = _rate_test(constraint, size, share)[0]
        elif name == TAILS[side] and constraint.side > 0 and as_sampled:
            tests[side, constraint] = _tail_test(
                cells, split, constraint, goal.directions[0], share
            )
        else:
            alone = replace(goal, constraints=(constraint,))
            tests[side, constraint] = BandTest(Guarantee(alone, 1 - share, size, at_any_rank=True))
    scarcest_first = sorted(pooled, key=pooled.__getitem__)
    for at, key in enumerate(scarcest_first):
        weight = 1 / sum(pooled[key] / pooled[other] for other in scarcest_first[at:])
        tests[key], spent = _rate_test(key[1], pooled[key], left * weight)
        left -= spent
    return [
        GuardedGoal.of(goal, [tests[side, constraint] for constraint in goal.constraints])
        for side, goal in enumerate(goals)
    ]


def guarded_by_draw(
    drawn: DrawnRows, goals: Sequence[Goal], confidence: float
) -> list[GuardedGoal]:
    """`guarded_goals`, where `sample` chose the rows to label."""
    found = []
    for goal, share in zip(goals, _SHARES, strict=True):
        tests = []
        if goal.constraints:
            own = DrawnGuarantee(goal, 1 - (1 - confidence) * share, drawn.rows.sum(), drawn=drawn)
            for ranges in own.ranges[goal.directions[0]]:
                if not len(ranges):
                    raise InfeasibleError(own.why_not(confidence))
                widened = [(first - SLACK, last + SLACK) for first, last in ranges]
                tests.append(RangeTest(RATES["flag_rate"][0], widened))
        found.append(GuardedGoal.of(goal, tests))
    return found


def _p_value(hits: Any, misses: Any, limit: float) -> Array:
    """The chance of so many hits or more, at a rate of ``limit``."""
    from scipy.special import betainc

    return np.where(hits > 0, betainc(np.maximum(hits, 1), misses + 1, limit), 1.0)


def _rate_test(constraint: Constraint, trials: int, error: float) -> tuple[RangeTest, float]:
    """The test, and the chance of error that it really takes."""
    floor = constraint.side > 0
    limit = constraint.limit if floor else 1 - constraint.limit
    fewest = bisect.bisect(
        range(trials + 1), False, key=lambda n: bool(_p_value(n, trials - n, limit) <= error)
    )
    spent = float(_p_value(fewest, trials - fewest, limit)) if fewest <= trials else 0.0
    return RangeTest(RATES[constraint.metric.name][not floor], [(fewest, math.inf)]), spent


def _start_ranks(size: float, limit: float, error: float) -> list[int]:
    """From the shortest tail that could pass, with the error shared among them all."""
    count = 1
    while limit < 1:
        rank = math.ceil(math.log(error / count) / math.log(limit)) if limit > 0 else 1
        ranks = [math.ceil(rank * _START_RATIO**at) for at in range(count + 1)]
        if ranks[-1] >= size:
            return [rank for rank in ranks if rank < size]
        count += 1
    return []


def _tail_test(
    cells: Cells, split: Split, constraint: Constraint, direction: str, error: float
) -> RangeTest:
    name, limit = constraint.metric.name, constraint.limit
    starts = _start_ranks(cells.mass.sum(), limit, error)
    error /= max(len(starts), 1)
    order = fewest_first(direction)
    if name == "npv":
        order = slice(None, None, -order.step)
    while True:
        hits, trials = hits_and_trials(name, pick(cells.counts(direction), order))
        misses, hiding = trials - hits, ~cells.is_atom[order]
        passes = np.append(_p_value(hits, misses, limit) <= error, False)
        wanted, crossed, ranges = np.zeros_like(hiding), np.zeros_like(hiding), []
        for first in np.searchsorted(trials, starts, side="right") - 1:
            wanted[first] = hiding[first]
            if passes[first]:
                failing = first + passes[first:].argmin()
                crossed[first:failing] = True
                ranges.append((trials[first], trials[failing - 1]))
        # A cell hides no failure if the test would pass even with all its misses coming first.
        at = np.flatnonzero(crossed & hiding)
        wanted[at] |= _p_value(hits[at], misses[at + 1], limit) > error
        if not wanted.any():
            return RangeTest([*itertools.chain(*PREDICTIVE[name])], ranges, name)
        cells = split(cells, wanted[order])
