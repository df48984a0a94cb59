"""The joint search for one cut in each segment.

By the theorem the best cuts share one δ*, and a budget only moves it. So the search lowers one
common bar on what a further flagged row must yield, and judges every set of cuts on the way.
Arrays run over segment and cut, from fewest rows flagged to most.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from phicut._arrays import Array
from phicut._search.cells import run_starts
from phicut._search.goal import Goal
from phicut._stats.objective import FAR, best_feasible
from phicut._stats.scopes import holds, widest
from phicut.metrics._constraints import Constraint
from phicut.metrics._counts import Counts
from phicut.metrics._metric import ROUNDING

MOST_ENUMERATED = 2**17  # sets of cuts, which take about a hundredth of a second
_AT_ONCE = 2**13  # sets of cuts, whose counts then stay in the cache
_LARGEST_MERIT = 1e6  # a ratio may be infinite, and merits are summed
_MOST_MOVES = 100  # of one segment's cut at a time, after the exact search
_MOST_WINDOWS = 4096  # that are checked for a gap
_WINDOWS_TRIED = (12, 6, 4)  # in each round, with one gap, two, or more
_ROUNDS = 3  # each looks more finely around the best window of the last
# What adds up over the segments: the counts that the curves expect, those seen, and a metric.
_EXPECTED, _OBSERVED, _OWN_MERIT = slice(4), slice(4, 8), -1


class Found(NamedTuple):
    margin: float  # of the pooled constraints: 0 where they hold, and else below
    merit: float
    cuts: Array

    @property
    def rank(self) -> tuple[float, float]:
        return self.margin, self.merit


class GapLimit(NamedTuple):
    constraint: Constraint
    values: Array  # of its metric; NaN where it does not bind
    expected: Array  # the same by the curves

    def excess(self, cuts: Array) -> float:
        """How much wider than its limit the curves expect the gap to be, up to 1."""
        gap = float(widest(self.expected[np.arange(len(cuts)), cuts]))
        return min(max(gap - self.constraint.limit, 0), 1)


@dataclass(frozen=True)
class JointSearch:
    """Merit is judged on ``expected``, and the goal's constraints on ``observed``."""

    goal: Goal
    observed: Counts
    expected: Counts
    own_merits: Array | None  # for the macro average: their sum is the merit
    gaps: Sequence[GapLimit]
    exact: bool  # whether to try every set of cuts, or else to polish the best

    def best(self, allowed: Array, rival: Array) -> Found | None:
        """None if the gaps cannot be met. The ``rival`` cuts are kept only if better."""
        found = self._within(allowed, self.gaps)
        at = np.arange(len(rival)), rival
        if allowed[at].all() and all(holds(gap.constraint, gap.values[at]) for gap in self.gaps):
            return _better(found, self._at(rival))
        return found

    def best_of(self, allowed: Array) -> Found:
        """With no regard to the gaps."""
        return self._enumerated(allowed) or self._polished(allowed, self._on_the_path(allowed))

    def _within(self, allowed: Array, gaps: Sequence[GapLimit]) -> Found | None:
        """A gap is met if the metric lies in one window for all the segments."""
        if not gaps:
            return self.best_of(allowed)
        (constraint, values, _), floors = gaps[0], _window_floors(gaps[0], allowed)
        count = _WINDOWS_TRIED[min(len(self.gaps), 3) - 1] * (3 if self.exact else 1)
        tried: dict[int, Found | None] = {}
        first, last, best = 0, len(floors) - 1, None
        for _ in range(_ROUNDS if len(floors) else 0):
            places = np.unique(np.linspace(first, last, count).round()).astype(int).tolist()
            for at in (at for at in places if at not in tried):
                with np.errstate(invalid="ignore"):
                    inside = (values >= floors[at]) & constraint.admits(values - floors[at])
                tried[at] = self._within(allowed & (inside | np.isnan(values)), gaps[1:])
                if _better(best, tried[at]) is not best:
                    best, centre = tried[at], at
            if best is None:
                count *= 3
                continue
            reach = math.ceil((last - first) / (count - 1))
            first, last = max(centre - reach, 0), min(centre + reach, len(floors) - 1)
        return best

    def _on_the_path(self, allowed: Array) -> Found:
        segment, cut = np.nonzero(allowed)
        points = self._parts.reshape(len(self._parts), -1).compress(allowed.ravel(), axis=1)
        steps, starts = np.empty_like(points), run_starts(segment)
        np.subtract(points[:, 1:], points[:, :-1], out=steps[:, 1:])
        steps[:, starts] = points[:, starts]
        tp, fp, _, _ = steps[_EXPECTED]
        width = np.maximum(tp + fp, 1e-15 * self._total)
        yields = (tp if self.own_merits is None else steps[_OWN_MERIT]) / width
        # A poor step is worth taking if it leads to better ones: pool them, as a concave hull does.
        for start, end in zip(starts + 1, [*starts[1:], len(cut)], strict=True):
            if end - start > 1:
                own = slice(start, end)
                yields[own] = isotonic_regression(
                    yields[own], weights=width[own], increasing=False
                ).x
        yields[starts] = np.inf
        order = np.argsort(-yields, kind="stable")
        for row, total in zip(steps, points, strict=True):
            np.cumsum(row.take(order), out=total)
        totals = points[:, len(starts) - 1 :]
        taken = order[: len(starts) + self._choose(totals)]
        return self._at(cut[starts + np.bincount(segment[taken]) - 1])

    def _enumerated(self, allowed: Array) -> Found | None:
        sizes = allowed.sum(axis=1)
        if not self.exact or math.prod(sizes.tolist()) > MOST_ENUMERATED:
            return None
        cuts, free = allowed.argmax(axis=1), np.flatnonzero(sizes > 1)
        fixed = np.flatnonzero(sizes == 1)
        totals = self._parts[:, fixed, cuts[fixed]].sum(axis=1, keepdims=True)
        for at in free:
            totals = (totals[..., None] + self._parts[:, at][:, None, allowed[at]]).reshape(
                len(totals), -1
            )
        places = np.unravel_index(self._choose(totals), (*sizes[free], 1))
        for at, place in zip(free, places, strict=False):
            cuts[at] = np.flatnonzero(allowed[at])[place]
        return self._at(cuts)

    def _polished(self, allowed: Array, found: Found) -> Found:
        segment, cut = np.nonzero(allowed)
        for _ in range(_MOST_MOVES if self.exact else 0):
            now = self._parts[:, np.arange(len(allowed)), found.cuts]
            others = now.sum(axis=1, keepdims=True) - now
            move, cuts = (
                self._choose(others[:, segment] + self._parts[:, segment, cut]),
                found.cuts.copy(),
            )
            cuts[segment[move]] = cut[move]
            if _better(found, moved := self._at(cuts)) is found:
                break
            found = moved
        return found

    def _at(self, cuts: Array) -> Found:
        totals = self._parts[:, np.arange(len(cuts)), cuts].sum(axis=1, keepdims=True)
        merit, *margins = self._values(totals)[:, 0].tolist()
        # Counts that meet a gap only by luck will miss it on new rows, so prefer other cuts.
        merit -= abs(merit) * sum(gap.excess(cuts) for gap in self.gaps)
        return Found(min([0.0, *margins]), merit, cuts)

    def _choose(self, totals: Array) -> int:
        """Of those that are equal to within rounding, the one that flags the fewest."""
        starts = range(0, totals.shape[1], _AT_ONCE)
        values = np.hstack([self._values(totals[:, at : at + _AT_ONCE]) for at in starts])
        best = values[:, best_feasible(values)]
        level = values[0] >= best[0] - ROUNDING * abs(best[0])
        level &= values[1:].min(axis=0, initial=0) >= best[1:].min(initial=0)
        return int(np.where(level, totals[_EXPECTED][:2].sum(axis=0), np.inf).argmin())

    def _values(self, totals: Array) -> Array:
        """The merit, and then each constraint's margin."""
        counts = np.where(totals > 1e-13 * self._total, totals, 0)  # sums of differences
        goal, merit = self.goal, totals[_OWN_MERIT]
        if self.own_merits is None:
            merit = goal.sign * goal.metric(*counts[_EXPECTED])
        margins = (c.margin(c.metric(*counts[_OBSERVED])) for c in goal.constraints)
        return np.asarray(np.fmin(np.fmax([merit, *margins], -FAR), FAR))

    @cached_property
    def _parts(self) -> Array:
        """Only those that the goal needs."""
        parts = [*self.expected, *(self.observed if self.goal.constraints else ())]
        if self.own_merits is not None:
            parts.append(np.fmin(np.fmax(self.own_merits, -_LARGEST_MERIT), _LARGEST_MERIT))
        return np.array(parts)

    @cached_property
    def _total(self) -> float:
        return float(sum(count[:, 0].sum() for count in self.observed))


def _better(one: Found | None, other: Found | None) -> Found | None:
    """The first, unless the other is better by more than rounding."""
    if one is None or other is None:
        return one or other
    return other if other.rank > (one.margin, one.merit + ROUNDING * abs(one.merit)) else one


def _window_floors(gap: GapLimit, allowed: Array) -> Array:
    """The lower ends of the windows in which every segment has a cut."""
    floors = np.unique(gap.values[allowed & np.isfinite(gap.values)])
    if not len(floors):
        return np.zeros(int((allowed & np.isnan(gap.values)).any(axis=1).all()))
    floors = floors[np.linspace(0, len(floors) - 1, min(len(floors), _MOST_WINDOWS)).astype(int)]
    for values, own in zip(gap.values, allowed, strict=True):
        if not np.isnan(values := values[own]).any():
            values = np.append(np.sort(values), np.inf)
            floors = floors[gap.constraint.admits(values[np.searchsorted(values, floors)] - floors)]
    return np.asarray(floors)
